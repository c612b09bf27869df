// The shapes of what is said about the server and its callers.
import * as z from "zod";

export const Identity = z
  .object({
    name: z.string().describe("Answers are recorded under it"),
    roles: z.array(z.string()).readonly(),
    tenant: z.string().optional().describe("The only tenant whose runs they can see and start"),
  })
  .meta({ id: "Identity" });

const InputSchema = z
  .record(z.string(), z.unknown())
  .optional()
  .describe("JSON Schema, if it has an input schema that can be told as one");

export const WorkflowInfo = z
  .object({
    name: z.string(),
    input: InputSchema,
    nodes: z.array(z.object({ name: z.string(), kind: z.string() })).describe("Its top-level nodes"),
    patterns: z
      .array(z.object({ pattern: z.string(), workflows: z.array(z.string()) }))
      .describe("The patterns that it or anything beneath it names"),
    effects: z.boolean().describe("Whether it may change the world"),
  })
  .meta({ id: "WorkflowInfo" });

export const MailboxInfo = z
  .object({
    mailbox: z.string(),
    input: InputSchema,
    queued: z.number(),
    running: z.number(),
    waiting: z.number(),
    pickup: z
      .object({ tasks: z.number(), medianMs: z.number(), p95Ms: z.number(), maxMs: z.number() })
      .optional()
      .describe("From being handed in to being claimed, over the latest tasks that were claimed"),
  })
  .meta({ id: "MailboxInfo" });

export const Problem = z
  .object({
    error: z.object({
      code: z.string(),
      message: z.string(),
      details: z.record(z.string(), z.unknown()).optional(),
    }),
  })
  .meta({ id: "Problem" });

export type Identity = z.infer<typeof Identity>;
export type WorkflowInfo = z.infer<typeof WorkflowInfo>;
export type MailboxInfo = z.infer<typeof MailboxInfo>;
export type Problem = z.infer<typeof Problem>;
