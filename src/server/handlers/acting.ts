import { KeelsonError } from "../../core/error.ts";
import { mayReview } from "../../identity/roles.ts";
import type { Span } from "../../runtime/spans/span.ts";
import { splitId } from "../../values/run-id.ts";
import { type Caller, tenantFor } from "../access.ts";
import type { Site } from "../options.ts";
import { Outline } from "../views/outline.ts";
import { valueFrom } from "../wire.ts";
import type { Handlers } from "./handler.ts";

type Acting =
  "start" | "submit" | "signal" | "cancel" | "fork" | "approve" | "deny" | "revise" | "resolve" | "raise";

/** The routes that change something. Each answer is recorded under the caller, and no request can name anyone else. */
export function acting({ runtime, workflows, runOrigin: origin }: Site): Handlers<Acting> {
  /** Goes by the journal and not by what waits now, so that a review which opens or closes this instant is covered too. */
  const checkReviewer = async ({ name, roles }: Caller, id: string): Promise<Span["review"]> => {
    const stay = (await Outline.of(runtime, id)).stays.get(splitId(id).path);
    if (!stay?.span.review)
      throw new KeelsonError("not_found", `There is no review with the id ${JSON.stringify(id)}.`);
    const role = stay.node.kind === "review" ? stay.node.role : undefined;
    if (!mayReview(roles, role))
      throw new KeelsonError(
        "forbidden",
        `This review needs the role ${JSON.stringify(role)}, which ${name} lacks.`,
      );
    return stay.span.review;
  };

  return {
    async start({ workflow: name, input, tenant, ...options }, { caller }) {
      const workflow = workflows.get(name);
      if (!workflow) {
        const offered = [...workflows.keys()].join(", ") || "none";
        throw new KeelsonError(
          "not_found",
          `This server has no workflow ${JSON.stringify(name)}. It has: ${offered}.`,
        );
      }
      return {
        id: await runtime.start(workflow, valueFrom(input, "input") as never, {
          ...options,
          origin,
          tenant: tenantFor(caller, tenant),
        }),
      };
    },
    submit: async ({ mailbox, input, tenant, ...options }, { caller }) =>
      runtime.submit(mailbox, valueFrom(input, "input"), {
        ...options,
        origin,
        tenant: tenantFor(caller, tenant),
      }),
    signal: async ({ id, name, value, ...options }, { caller }) =>
      runtime.signal(id, name, valueFrom(value, "value"), { ...options, by: caller.name }),
    cancel: ({ id, note }, { caller }) => runtime.cancel(id, { note, by: caller.name }),
    fork: async ({ id, ...options }) => ({ id: await runtime.fork(id, options) }),
    async approve({ id, digest, note }, { caller }) {
      const review = await checkReviewer(caller, id);
      if (review?.outcome === "open" && review.digest === digest)
        await runtime.tokens.tie(splitId(id).run + splitId(id).path, digest, caller, caller.token);
      return runtime.approve(id, { digest, note, by: caller.name });
    },
    async deny({ id, digest, note }, { caller }) {
      await checkReviewer(caller, id);
      return runtime.deny(id, { digest, note, by: caller.name });
    },
    async revise({ id, value, digest, note }, { caller }) {
      await checkReviewer(caller, id);
      return runtime.revise(id, { value: valueFrom(value, "value"), digest, note, by: caller.name });
    },
    resolve: async ({ id, resolution, receipt, note }, { caller }) =>
      runtime.resolve(id, { resolution, receipt: valueFrom(receipt, "receipt"), note, by: caller.name }),
    raise: ({ id, timeMs, ...more }, { caller }) =>
      runtime.raise(id, { ...more, time: timeMs, by: caller.name }),
  };
}
