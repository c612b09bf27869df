import type { Route } from "../api/routes.ts";
import { KeelsonError, messageOf } from "../core/error.ts";
import { Settings } from "../graph/settings.ts";
import { type Identity, identityIn } from "../identity/identity.ts";
import { permits, rolesFor } from "../identity/roles.ts";
import { isTokenSecret, type Token } from "../identity/tokens.ts";
import type { Host, RunSummary } from "../ports/host.ts";
import { splitId } from "../values/run-id.ts";
import type { Site } from "./options.ts";

export interface Caller extends Identity {
  /** Absent if the `authenticate` hook vouched for them. */
  token?: Token;
  /** What their limits are counted under. */
  key: string;
}

export async function callerOf(
  { runtime, authenticate }: Site,
  request: Request,
): Promise<Caller | undefined> {
  const secret = /^Bearer +(\S+)$/i.exec(request.headers.get("Authorization") ?? "")?.[1] ?? "";
  if (isTokenSecret(secret)) {
    const token = await runtime.tokens.verify(secret);
    return token && { name: token.name, roles: token.roles, tenant: token.tenant, token, key: token.id };
  }
  let identity: Identity;
  try {
    const given = await authenticate?.(request);
    if (!given) return undefined;
    identity = identityIn(given, new Settings("What it returned"));
  } catch (cause) {
    throw new Error(`The authenticate hook failed. ${messageOf(cause)}`, { cause });
  }
  await runtime.tokens.follow(identity);
  return { ...identity, key: JSON.stringify([identity.tenant, identity.name]) };
}

export function checkRole({ name, roles, tenant }: Identity, { needs, acrossTenants }: Route): void {
  if (needs !== "identity" && needs !== "anyone" && !permits(roles, needs))
    throw new KeelsonError(
      "forbidden",
      `This needs one of the roles ${rolesFor(needs).join(", ")}, and ${name} has none of them.`,
    );
  if (acrossTenants && tenant !== undefined)
    throw new KeelsonError("forbidden", `This tells of every tenant, and ${name} is confined to one.`);
}

/** The root run of an id. Another tenant's is refused in the very words that are used for one that does not exist. */
export async function visibleRun(
  host: Host,
  { tenant }: Pick<Identity, "tenant">,
  id: string,
): Promise<RunSummary> {
  const { run } = splitId(id);
  const summary = await host
    .summary(run)
    .catch((error: unknown) => (Object(error).code === "not_found" ? undefined : Promise.reject(error)));
  if (summary && (tenant === undefined || summary.tenant === tenant)) return summary;
  throw new KeelsonError("not_found", `There is no run ${JSON.stringify(run)}.`);
}

/** The tenant that a request is about: the caller's own if they have one, or else the one that they ask for. */
export function tenantFor({ name, tenant }: Identity, asked: string | undefined): string | undefined {
  if (tenant !== undefined && asked !== undefined && asked !== tenant)
    throw new KeelsonError("forbidden", `${name} is confined to the tenant ${JSON.stringify(tenant)}.`);
  return tenant ?? asked;
}
