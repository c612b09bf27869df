// The shapes of what a person is asked.
import * as z from "zod";
import { OTHER_WAITING, Pass, RunSummary, Time, Value, WaitingEffect, WaitingReview } from "./run-shapes.ts";
import { Attempt } from "./task-shapes.ts";

export const InboxKind = z.enum(["review", "effect", "budget"]);

const context = {
  run: RunSummary,
  mayAnswer: z.boolean().describe("Whether the caller's roles let them answer it"),
};

export const InboxItem = z
  .object({
    id: z.string(),
    kind: InboxKind,
    node: z.string().describe("Its path in its run"),
    gist: z.string().describe("The start of its preview, its payload or its reason, on one line"),
    role: z.string().optional(),
    expiresAt: Time.optional(),
    ...context,
  })
  .meta({ id: "InboxItem" });

export const Source = z.object({
  uri: z.string(),
  position: z.string().optional(),
  quote: z.string().optional(),
  from: z.string().describe("The path of the node or branch that named it"),
});

export const MissingBranch = z.object({
  join: z.string().describe("The join's path"),
  name: z.string(),
  run: z.string().optional(),
  status: z.string(),
  reason: z.string(),
});

export const ReviewDetail = WaitingReview.extend({
  ...context,
  since: Time,
  previous: z
    .object({ revision: z.number(), digest: z.string(), payload: Value })
    .optional()
    .describe("The revision before this one"),
  editedBy: z.string().optional().describe("Who made this revision, if a person did"),
  passes: z.array(Pass).describe("The guards that this revision has passed"),
  unlocks: z.array(z.string()).describe("The effects that require this approval"),
  sources: z.array(Source).describe("The first 200, the payload's own first"),
  missing: z.array(MissingBranch).describe("The first 200 branches that joins before it went on without"),
  omitted: z.object({ sources: z.number(), missing: z.number() }),
  history: z.array(
    z.object({
      answer: z.enum(["approve", "deny", "revise"]),
      by: z.string(),
      at: Time,
      note: z.string().optional(),
    }),
  ),
});

export const EffectDetail = WaitingEffect.extend({
  ...context,
  since: Time,
  intendedAt: Time,
  idempotent: z.boolean(),
  looksUp: z.boolean().describe("Whether the effect declares a look-up"),
  attempts: z.array(Attempt).describe("Its sends and look-ups, in order"),
});

export const WaitingDetail = z.discriminatedUnion("kind", [
  ReviewDetail,
  EffectDetail,
  OTHER_WAITING[0].extend(context),
]);

export type InboxItem = z.infer<typeof InboxItem>;
export type Source = z.infer<typeof Source>;
export type MissingBranch = z.infer<typeof MissingBranch>;
export type ReviewDetail = z.infer<typeof ReviewDetail>;
export type EffectDetail = z.infer<typeof EffectDetail>;
export type WaitingDetail = z.infer<typeof WaitingDetail>;
