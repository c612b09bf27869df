// The shapes of what is said about the inside of a run.
import * as z from "zod";
import type { PlanNode } from "../core/plan.ts";
import { Artifact, passedOn, Status, Time, TraceEvent, Usage, Value } from "./run-shapes.ts";

export const TaskStatus = z.enum([...Status.options, "sleeping"]).meta({
  id: "TaskStatus",
  description:
    "`waiting` needs a person or a signal, `sleeping` a time, and `queued` a worker or a resource.",
});

export const Task = z
  .object({
    id: z.string().describe("The run's id and the path of one visit to a node"),
    run: z.string().describe("The run or nested run that it is in"),
    node: z.string(),
    kind: z.string().describe("Its node's kind, such as step, map, review or effect"),
    status: TaskStatus,
    voided: z.boolean().describe("Rework or an edit went back over it"),
    route: z.string().optional().describe("The label of the route that it took"),
    error: z.string().optional(),
    startedAt: Time,
    endedAt: Time.optional(),
    attempts: z.number(),
    usage: Usage.describe("With all beneath it"),
    nested: z.partialRecord(Status, z.number()).describe("How many runs it has opened, by status"),
  })
  .meta({ id: "Task" });

export const NestedRun = z
  .object({
    id: z.string(),
    workflow: z.string(),
    kind: z.enum(["workflow", "agent", "function"]).describe("An agent has a transcript"),
    pattern: z.string().optional(),
    task: z.string().optional().describe("The task that opened it"),
    status: Status,
    error: z.string().optional(),
    startedAt: Time,
    endedAt: Time.optional(),
    usage: Usage,
  })
  .meta({ id: "NestedRun" });

export const Graph = z.object({
  run: NestedRun,
  parents: z.array(NestedRun).describe("The runs around it, from the root down"),
  input: Value,
  nodes: z.array(
    z.object({
      name: z.string(),
      definition: passedOn<PlanNode>("The node as the plan has it"),
      visits: z.number(),
      task: Task.optional().describe("Its latest visit. Absent if the run has not come to it."),
      nested: z.array(NestedRun).describe("The first 12 runs that this visit opened"),
    }),
  ),
  edges: z.array(
    z.object({
      from: z.string(),
      to: z.string(),
      kind: z.enum(["onward", "return", "requires"]),
      label: z.string().optional(),
      taken: z.boolean(),
    }),
  ),
  cursor: z.string().describe("Follow the events from here to learn when this is out of date"),
});

export const Attempt = z
  .object({
    role: z.string().describe("What it ran: run, check, send, lookup, evidence and so on"),
    startedAt: Time,
    endedAt: Time.optional(),
    outcome: z.enum(["running", "succeeded", "failed", "paused", "lost", "withdrawn"]),
    sent: z.boolean().describe("It had leave to call an effect's target"),
    finding: z.string().optional().describe("A look-up's found, not_found or never, or a route's label"),
    error: z.string().optional(),
    stack: z.string().optional(),
  })
  .meta({ id: "Attempt" });

export const TaskDetail = z.object({
  task: Task,
  output: Value.optional(),
  error: Value.optional(),
  attempts: z.array(Attempt),
  artifacts: z.array(Artifact).describe("Those in its output"),
  events: z.array(TraceEvent).describe("The last 200"),
});

const TimeKind = z.enum(["queue", "pickup", "model", "tool", "human", "runtime", "step", "timer"]);

export const Timeline = z.object({
  startedAt: Time,
  wallMs: z.number(),
  finished: z.boolean(),
  split: z
    .record(TimeKind, z.number())
    .describe("The critical path's milliseconds by kind. They add up to wallMs."),
  chain: z
    .array(
      z.object({
        task: z.string(),
        node: z.string(),
        kind: TimeKind,
        startMs: z.number(),
        ms: z.number(),
        cause: z.string().optional(),
      }),
    )
    .describe("The 200 longest stretches of the critical path, in order. `task` is a path in the root run."),
  whatIf: z.array(
    z.object({
      faster: z.record(z.string(), z.number()),
      wallMs: z.number(),
      savedMs: z.number(),
      atLeast: z.boolean(),
    }),
  ),
  tasks: z
    .array(
      Task.extend({
        label: z.string().describe("Its path from this run"),
        depth: z.number(),
        critical: z.boolean().describe("It is on the critical path, or something beneath it is"),
        slackMs: z
          .number()
          .optional()
          .describe("It could have taken this much longer without delaying the outcome"),
      }),
    )
    .describe("One page. Each task is followed by those beneath it."),
  total: z.number(),
});

const Part = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text", "reasoning"]), text: z.string() }),
  z.object({ type: z.literal("tool-call"), id: z.string(), tool: z.string(), input: Value }),
  z.object({
    type: z.literal("tool-result"),
    id: z.string(),
    tool: z.string(),
    failed: z.boolean(),
    shown: z.string().describe("Exactly the text that the model was shown"),
    stored: Artifact.optional().describe("The whole output"),
    files: z.array(Artifact),
  }),
  z.object({
    type: z.literal("file"),
    mediaType: z.string(),
    filename: z.string().optional(),
    stored: Artifact.optional(),
  }),
]);

export const Message = z
  .object({
    role: z.enum(["user", "assistant", "tool"]),
    note: z.boolean().describe("It is from Keelson, such as why an answer was sent back"),
    parts: z.array(Part),
  })
  .meta({ id: "Message" });

export type TaskStatus = z.infer<typeof TaskStatus>;
export type Task = z.infer<typeof Task>;
export type NestedRun = z.infer<typeof NestedRun>;
export type Graph = z.infer<typeof Graph>;
export type Attempt = z.infer<typeof Attempt>;
export type TaskDetail = z.infer<typeof TaskDetail>;
export type Timeline = z.infer<typeof Timeline>;
export type Message = z.infer<typeof Message>;
