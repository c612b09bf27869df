// The shapes of what is said about a run as a whole.
import * as z from "zod";
import type { Event } from "../core/events.ts";
import type { Json } from "../core/ref.ts";

/** A type that the core defines, and that the API passes on as it is. */
export function passedOn<T>(description: string): z.ZodType<T> {
  return z.looseObject({}).describe(description) as z.ZodType as z.ZodType<T>;
}

export const Value = z.unknown().meta({
  id: "Value",
  description:
    'A workflow\'s value. Plain JSON is itself, and { "$k": type, "v": … } stands for what JSON lacks.',
}) as z.ZodType<Json, Json>;

export const Time = z.number().describe("Milliseconds since 1970");

export const Status = z
  .enum(["queued", "running", "waiting", "done", "failed", "denied", "exhausted", "cancelled", "unknown"])
  .meta({ id: "Status" });

export const Usage = z
  .object({ tokens: z.number(), usd: z.number(), calls: z.number(), bytes: z.number() })
  .meta({ id: "Usage" });

export const Artifact = z
  .object({ digest: z.string(), bytes: z.number(), mediaType: z.string(), truncated: z.boolean() })
  .meta({ id: "Artifact", description: "Stored content. Read it from its run, by its digest." });

export const Pass = z
  .object({
    guard: z.string(),
    of: z.string(),
    digest: z.string(),
    revision: z.number(),
    review: z.string().optional(),
    by: z.string().optional(),
    role: z.string().optional(),
    note: z.string().optional(),
  })
  .meta({ id: "Pass", description: "A guard's word on one revision. It has `by` if a person approved." });

export const TraceEvent = passedOn<Event & { run: string; seq: number; at: number }>(
  "An event of the journal",
);

export const RunSummary = z
  .object({
    id: z.string(),
    workflow: z.string(),
    status: Status,
    key: z.string().optional(),
    mailbox: z.string().optional(),
    correlation: z.string().optional(),
    parent: z.string().optional().describe("The run that handed this task on"),
    tenant: z.string().optional(),
    attended: z.boolean().describe("Whether a live worker holds it"),
    createdAt: Time,
    updatedAt: Time,
  })
  .meta({ id: "RunSummary" });

export const WaitingReview = z.object({
  id: z.string(),
  kind: z.literal("review"),
  digest: z.string().describe("An approval must name it"),
  revision: z.number(),
  payload: Value,
  preview: z.string().optional(),
  editable: z.boolean(),
  role: z.string().optional(),
  expiresAt: Time.optional(),
  denial: z.object({ by: z.string(), note: z.string().optional() }).optional(),
  refusedEdit: z.string().optional().describe("Why the last edit did not pass the guards"),
  mayRepeat: z.string().optional().describe("In a fork, the run whose effect this one may repeat"),
});

export const WaitingEffect = z.object({
  id: z.string(),
  kind: z.literal("effect"),
  key: z.string(),
  digest: z.string(),
  payload: Value,
  passes: z.array(Pass),
  reason: z.string().describe("Why its outcome is not known"),
  sends: z.number(),
  lookups: z.number(),
  resource: z.string().optional(),
});

/** The kinds of waiting that have no payload. */
export const OTHER_WAITING = [
  z.object({
    id: z.string(),
    kind: z.literal("budget"),
    reason: z.string(),
    limit: Usage.partial(),
    spent: Usage,
    deadline: Time.optional(),
  }),
  z.object({
    id: z.string(),
    kind: z.literal("signal"),
    for: z.enum(["first", "all"]),
    signals: z.array(z.string()),
    until: Time.optional(),
  }),
  z.object({ id: z.string(), kind: z.literal("resource"), resource: z.string(), heldBy: z.string() }),
  z.object({ id: z.string(), kind: z.literal("version"), difference: z.string() }),
] as const;

export const Waiting = z
  .discriminatedUnion("kind", [WaitingReview, WaitingEffect, ...OTHER_WAITING])
  .meta({ id: "Waiting" });

export const Run = z
  .object({
    id: z.string(),
    workflow: z.string(),
    status: Status,
    output: Value.optional(),
    error: Value.optional(),
    waiting: z.array(Waiting).describe("The first 100. The inbox has the rest."),
    waitingCount: z.number(),
    usage: Usage,
    root: RunSummary.describe("The run itself, or the one that it is nested in"),
  })
  .meta({ id: "Run" });

export const UsageReport = z.object({
  id: z.string(),
  ...Usage.shape,
  modelCalls: z.number(),
  input: z.number(),
  prepared: z.number().describe("Input tokens that were sent for the first time"),
  resent: z.number(),
  cached: z.number(),
  output: z.number(),
  outputUsd: z.number(),
  reasoning: z.number(),
  estimated: z.number(),
  unpricedCalls: z.number(),
  unreported: z.number(),
  causes: z.array(z.object({ cause: z.string(), first: z.number(), again: z.number(), usd: z.number() })),
  models: z.array(z.object({ model: z.string(), calls: z.number(), tokens: z.number(), usd: z.number() })),
  nodes: z
    .array(z.object({ node: z.string(), ...Usage.shape }))
    .describe("The 50 nodes that used most, with all beneath them"),
});

const place = { cursor: z.string(), run: z.string() };
const emitted = { ...place, attempt: z.number() };

export const StreamItem = z
  .discriminatedUnion("type", [
    z.object({ type: z.literal("event"), ...place, event: TraceEvent }),
    z.object({ type: z.enum(["text", "reasoning"]), ...emitted, text: z.string() }),
    z.object({ type: z.literal("tool-call"), ...emitted, id: z.string(), tool: z.string(), input: Value }),
    z.object({
      type: z.literal("tool-result"),
      ...emitted,
      id: z.string(),
      tool: z.string(),
      shown: z.string(),
      failed: z.boolean(),
    }),
    z.object({ type: z.literal("data"), ...emitted, data: Value }),
  ])
  .meta({ id: "StreamItem" });

export const Receipts = z.object({
  id: z.string(),
  mailbox: z.string(),
  correlation: z.string(),
  status: Status,
  attempts: z.array(
    z.object({
      number: z.number(),
      id: z.string().optional(),
      receipts: z.array(
        z.object({
          state: z.string(),
          at: Time,
          worker: z.string().optional(),
          pid: z.number().optional(),
          note: z.string().optional(),
        }),
      ),
      artifacts: z.record(z.string(), Artifact),
    }),
  ),
});

export type Status = z.infer<typeof Status>;
export type Usage = z.infer<typeof Usage>;
export type Artifact = z.infer<typeof Artifact>;
export type Pass = z.infer<typeof Pass>;
export type RunSummary = z.infer<typeof RunSummary>;
export type Waiting = z.infer<typeof Waiting>;
export type Run = z.infer<typeof Run>;
export type UsageReport = z.infer<typeof UsageReport>;
export type StreamItem = z.infer<typeof StreamItem>;
export type Receipts = z.infer<typeof Receipts>;
