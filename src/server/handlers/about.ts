import { ROUTES } from "../../api/routes.ts";
import { KeelsonError } from "../../core/error.ts";
import { permits } from "../../identity/roles.ts";
import type { Metrics } from "../metrics.ts";
import { openApiDocument } from "../openapi.ts";
import type { Site } from "../options.ts";
import { describeMailbox, describeWorkflow } from "../views/offers.ts";
import type { Handlers } from "./handler.ts";

type About = "health" | "metrics" | "openapi" | "signIn" | "signOut" | "me" | "workflows" | "mailboxes";

/** The routes about the server itself, and about its caller. */
export function about({ runtime, workflows, mailboxes }: Site, metrics: Metrics): Handlers<About> {
  return {
    async health() {
      await runtime.list({ limit: 1 });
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
