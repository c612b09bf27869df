import { ROUTES } from "../../api/routes.ts";
import { KeelsonError } from "../../core/error.ts";
import { permits } from "../../identity/roles.ts";
import type { Metrics } from "../metrics.ts";
import { openApiDocument } from "../openapi.ts";
import type { Site } from "../options.ts";
import { describeMailbox, describeWorkflow } from "../views/offers.ts";
import type { Handlers } from "./handler.ts";

type About = "health" | "metrics" | "openapi" | "signIn" | "signOut" | "me" | "workflows" | "mailboxes";

/** A store waits out an outage for a minute, which is longer than any probe will. */
const HEALTH_MS = 2000;

/** The routes about the server itself, and about its caller. */
export function about({ runtime, workflows, mailboxes }: Site, metrics: Metrics): Handlers<About> {
  // Probes share one query, so that an outage does not pile them up.
  let asking: Promise<unknown> | undefined;
  return {
    async health() {
      asking ??= runtime.list({ limit: 1 }).finally(() => {
        asking = undefined;
      });
      let timer: NodeJS.Timeout | undefined;
      const late = new Promise((_, reject) => {
        const silence = `The database did not answer a health check within ${HEALTH_MS} ms.`;
        timer = setTimeout(() => reject(new KeelsonError("database_unavailable", silence)), HEALTH_MS);
      });
      await Promise.race([asking, late]).finally(() => clearTimeout(timer));
      return { status: "ok" };
    },
    metrics: async () =>
      new Response(await metrics.text(runtime), { headers: { "Content-Type": ROUTES.metrics.media } }),
    openapi: async () => openApiDocument(),
    async signIn({ code }) {
      const issued = await runtime.tokens.redeem(code);
      if (!issued)
        throw new KeelsonError(
          "unauthenticated",
          "This sign-in link has been used, or is too old. Get another with: keelson token link",
        );
      const { name, roles, tenant } = issued.token;
      return { token: issued.secret, identity: { name, roles, tenant } };
    },
    async signOut(_, { caller: { token } }) {
      if (token?.session) await runtime.tokens.expire(token.id);
      return { ended: token?.session === true };
    },
    me: async (_, { caller: { name, roles, tenant } }) => ({
      name,
      roles,
      tenant,
      may: {
        read: permits(roles, "read"),
        review: permits(roles, "review"),
        operate: permits(roles, "operate"),
      },
    }),
    workflows: async () => ({ workflows: await Promise.all([...workflows.values()].map(describeWorkflow)) }),
    mailboxes: async () => ({
      mailboxes: await Promise.all(
        (await runtime.mailboxes()).map((each) =>
          describeMailbox(runtime, each, mailboxes.get(each.mailbox)),
        ),
      ),
    }),
  };
}
