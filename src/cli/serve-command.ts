import { messageOf } from "../core/error.ts";
import { type Duration, Settings } from "../graph/settings.ts";
import { systemUser } from "../runtime/this-machine.ts";
import { isLoopback } from "../server/browser-guards.ts";
import type { ServerOptions } from "../server/options.ts";
import { createServer, signInLink } from "../server/server.ts";
import { loadCode, usualConfig, workflowsIn } from "./config-file.ts";
import type { Invocation } from "./invocation.ts";

export interface ServeFlags {
  port?: number;
  host?: string;
  origin?: string[];
  webhook?: string[];
  link: boolean;
  grace: Duration;
  model?: string[];
}

export async function serve(invocation: Invocation, given: string, flags: ServeFlags): Promise<number> {
  const { terminal, hint } = invocation;
  const settings = new Settings("serve", "invalid_option");
  const grace = settings.duration(flags.grace, "--grace");
  const webhooks = flags.webhook?.map((url) => ({
    url,
    secret:
      process.env.KEELSON_WEBHOOK_SECRET?.trim().split(/\s+/) ??
      settings.refuse(
        "--webhook needs a secret to sign with: export KEELSON_WEBHOOK_SECRET=whsec_$(openssl rand -base64 32)",
      ),
  }));
  const name = given || usualConfig();
  const file = name === undefined ? { path: "", options: {}, exported: {} } : await loadCode(name);
  const own: ServerOptions = Object(file.exported).server ?? {};
  const workflows = own.workflows ?? workflowsIn(file);
  const { mailboxes = {} }: Pick<ServerOptions, "mailboxes"> = file.options;
  const runtime = await invocation.worker(file, flags.model, () => {});
  const told = new Promise<void>((resolve) => {
    invocation.onStop = resolve;
  });
  const server = createServer(runtime, {
    mailboxes,
    runOrigin: name && JSON.stringify(invocation.origin),
    onError: (error) => terminal.note(`warning: ${messageOf(error)}`),
    ...own,
    workflows,
    origins: flags.origin ?? own.origins,
    webhooks: webhooks ?? own.webhooks,
  });
  try {
    const url = await server.listen({ port: flags.port, host: flags.host });
    if (Object.keys(mailboxes).length > 0) await runtime.work();
    // Whoever reads this output can follow the link, so it is printed only where they must also be on this machine.
    const isPrivate =
      isLoopback(new URL(url).hostname) && !(flags.origin ?? own.origins)?.length && !own.authenticate;
    const user = systemUser();
    const link =
      flags.link && isPrivate
        ? signInLink(url, await runtime.tokens.createCode({ name: user, roles: ["admin"] }))
        : undefined;
    const served = {
      workflows: workflows.map((workflow) => workflow.name),
      mailboxes: Object.keys(mailboxes),
    };
    const all = [...served.workflows, ...served.mailboxes].join(", ");
    terminal.result({ url, link, pid: process.pid, ...served }, () =>
      [
        all
          ? `Serving ${all} at ${url}`
          : `Serving the stored runs at ${url}\nNo file was named, so answers are recorded here and no run is carried on.`,
        link
          ? `Open the console as ${user}, an admin. The link works once, within 15 minutes:\n\n  ${link}`
          : !own.authenticate && `For a sign-in link: ${hint("token", "link", "--url", url)}`,
        "Ctrl-C or SIGTERM stops it.",
      ]
        .filter(Boolean)
        .join("\n\n"),
    );
    await told;
    terminal.note(`Stopping: running attempts have ${flags.grace} to end. Ask again to stop at once.`);
  } finally {
    await server.close();
  }
  await runtime.close({ grace });
  return 0;
}
