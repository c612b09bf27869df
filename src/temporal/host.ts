import { KeelsonError } from "../core/error.ts";
import type { RemoteHost } from "../runtime/remote.ts";
import { checked, type TemporalOptions } from "./options.ts";

const PACKAGES = ["activity", "client", "worker", "workflow"].map((name) => `@temporalio/${name}`);

/** Loads a module that needs Temporal's SDK, which is no dependency of this package. */
export async function withSdk<Module>(load: () => Promise<Module>): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    const { code, message } = Object(cause);
    if (code !== "MODULE_NOT_FOUND" || !String(message).includes("@temporalio/")) throw cause;
    const remedy = `Temporal's SDK is not installed. Install it: npm install ${PACKAGES.join(" ")}`;
    throw new KeelsonError("host_unavailable", remedy, { cause });
  }
}

function placeOf(name: string): TemporalOptions {
  const [, namespace, taskQueue] = /^temporal:(.+)\/(.+)$/.exec(name) ?? [];
  if (namespace) return { namespace, taskQueue };
  throw new KeelsonError(
    "host_unavailable",
    `This version of Keelson knows no host ${JSON.stringify(name)}.`,
  );
}

/**
 * A Temporal cluster, as the `host` of `createRuntime` or a configuration. The text form is
 * `HOST:PORT[/NAMESPACE[/QUEUE]]`. Nothing is loaded or connected until a runtime opens.
 */
export function temporal(given: string | TemporalOptions = {}): RemoteHost {
  const options = checked(given);
  return {
    name: `temporal:${options.namespace}/${options.taskQueue}`,
    connect: async (base, name) => {
      const { TemporalLink } = await withSdk(() => import("./link.ts"));
      const place = placeOf(name);
      // Another namespace may be on another cluster, where this one's address and credentials do not belong.
      const shared = place.namespace === options.namespace ? options : {};
      return TemporalLink.open(base, name, checked({ ...shared, ...place }));
    },
  };
}

/** The host that a run's summary names. */
export function hostNamed(name: string): RemoteHost {
  return temporal(placeOf(name));
}
