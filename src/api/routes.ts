import * as z from "zod";
import type { Permission } from "../identity/roles.ts";
import type { RouteName } from "./addresses.ts";
import { InboxItem, InboxKind, WaitingDetail } from "./inbox-shapes.ts";
import { Receipts, Run, RunSummary, Status, StreamItem, UsageReport, Value } from "./run-shapes.ts";
import { Identity, MailboxInfo, WorkflowInfo } from "./server-shapes.ts";
import { Graph, Message, NestedRun, TaskDetail, Timeline } from "./task-shapes.ts";

export interface Route {
  summary: string;
  /** `anyone` needs no identity, and `identity` no role. */
  needs: Permission | "identity" | "anyone";
  /** It tells of every tenant, so it refuses whoever is confined to one. */
  acrossTenants?: true;
  /** A field named `id` is a run's, or starts with one, and the caller must be allowed to see that run. */
  request: z.ZodObject;
  /** Fields of the request that may also come as headers. */
  headers?: Record<string, string>;
  reply: z.ZodType;
  /** The reply's media type, unless it is JSON. Of an event stream, `reply` is each event's data. */
  media?: string;
}

// PostgreSQL's text cannot hold U+0000, so no stored name has it.
const text = z
  .string()
  .min(1)
  .max(4096)
  .refine((given) => !given.includes("\0"), "It may not hold U+0000");
const id = text.describe("A nested run's id holds slashes. Write them as %2F.");
const digest = z.string().describe("That of the payload which was read");
const note = z.string().max(8000).optional();
const key = text.optional().describe("Sent again with the same key, it is done once");
const offset = z.int().min(0).default(0);
const limit = (usual: number, most: number): z.ZodDefault<z.ZodInt> =>
  z.int().min(1).max(most).default(usual);
const amount = z.number().positive().optional();
const request = z.strictObject;

const KEYED = { key: "Idempotency-Key" };
const Answered = z.object({
  run: z.string(),
  recorded: z.boolean().describe("False when the very same answer was already stored"),
});
const Started = z.object({ id: z.string() });
const starting = {
  input: Value.optional(),
  key,
  correlation: text.optional(),
  tenant: text.optional().describe("The caller's own, if they are confined to one"),
};

/** Every route. Validation, permissions, the OpenAPI document and the client's types all come from here. */
export const ROUTES = {
  health: {
    summary: "Says whether the server can reach its database",
    needs: "anyone",
    request: request({}),
    reply: z.object({ status: z.literal("ok") }),
  },
  metrics: {
    summary: "Gives metrics for Prometheus",
    needs: "read",
    acrossTenants: true,
    request: request({}),
    reply: z.string(),
    media: "text/plain; version=0.0.4; charset=utf-8",
  },
  openapi: {
    summary: "Gives this API as an OpenAPI 3.1 document",
    needs: "read",
    request: request({}),
    reply: z.record(z.string(), z.unknown()),
  },
  signIn: {
    summary: "Trades the code of a sign-in link, once, for a token",
    needs: "anyone",
    request: request({ code: text }),
    reply: z.object({ token: z.string(), identity: Identity }),
  },
  signOut: {
    summary: "Ends a token that came from a sign-in link. What was approved with it stands.",
    needs: "identity",
    request: request({}),
    reply: z.object({ ended: z.boolean() }),
  },
  me: {
    summary: "Says who the caller is, and what they may do",
    needs: "identity",
    request: request({}),
    reply: Identity.extend({
      may: z.object({ read: z.boolean(), review: z.boolean(), operate: z.boolean() }),
    }),
  },
  workflows: {
    summary: "Lists the workflows that can be started here",
    needs: "read",
    request: request({}),
    reply: z.object({ workflows: z.array(WorkflowInfo) }),
  },
  start: {
    summary: "Starts a run, and answers once it is on disk",
    needs: "operate",
    request: request({ workflow: text, ...starting }),
    headers: KEYED,
    reply: Started,
  },
  runs: {
    summary: "Lists runs, newest first",
    needs: "read",
    request: request({
      search: text.optional().describe("Text that the id, workflow, key or correlation id holds"),
      status: Status.optional(),
      workflow: text.optional(),
      key: text.optional(),
      mailbox: text.optional(),
      correlation: text.optional(),
      parent: text.optional(),
      tenant: text.optional(),
      before: text.optional().describe("The `next` of the page before"),
      limit: limit(50, 500),
    }),
    reply: z.object({ runs: z.array(RunSummary), next: z.string().optional() }),
  },
  run: {
    summary: "Shows where a run or nested run stands",
    needs: "read",
    request: request({ id }),
    reply: Run,
  },
  events: {
    summary: "Follows a run's events and tokens until it ends. The last event is named `end`.",
    needs: "read",
    request: request({ id, cursor: text.optional().describe("Start after the item that had this cursor") }),
    headers: { cursor: "Last-Event-ID" },
    reply: StreamItem,
    media: "text/event-stream",
  },
  graph: {
    summary: "Gives the nodes of a run or nested run, each with its present state",
    needs: "read",
    request: request({ id }),
    reply: Graph,
  },
  nested: {
    summary: "Lists the runs beneath a run or a task, at any depth",
    needs: "read",
    request: request({
      id,
      direct: z.boolean().default(false).describe("Only those that it opened itself"),
      kind: NestedRun.shape.kind.optional(),
      status: Status.optional(),
      offset,
      limit: limit(100, 1000),
    }),
    reply: z.object({ runs: z.array(NestedRun), total: z.number() }),
  },
  timeline: {
    summary: "Gives a run's tasks in time, and its critical path",
    needs: "read",
    request: request({
      id,
      critical: z.boolean().default(false).describe("Only the tasks on the critical path"),
      depth: z.int().min(0).optional().describe("Only tasks this many runs down, or fewer"),
      offset,
      limit: limit(200, 2000),
    }),
    reply: Timeline,
  },
  transcript: {
    summary: "Gives an agent's messages so far",
    needs: "read",
    request: request({ id, offset, limit: limit(100, 1000) }),
    reply: z.object({ messages: z.array(Message), total: z.number() }),
  },
  usage: {
    summary: "Says where a run's tokens and money went",
    needs: "read",
    request: request({ id }),
    reply: UsageReport,
  },
  receipts: {
    summary: "Gives the attempts at a mailbox's task, each with its receipts",
    needs: "read",
    request: request({ id }),
    reply: Receipts,
  },
  artifact: {
    summary: "Reads an artifact of a run, whole or by range",
    needs: "read",
    request: request({
      id,
      digest: z.string().regex(/^[0-9a-f]{64}$/),
      range: z.string().optional().describe("As in bytes=0-999"),
    }),
    headers: { range: "Range" },
    reply: z.string().meta({ format: "binary" }),
    media: "application/octet-stream",
  },
  signal: {
    summary: "Sends a signal to a run or nested run",
    needs: "operate",
    request: request({ id, name: text, value: Value.optional(), key, note }),
    headers: KEYED,
    reply: Answered,
  },
  cancel: {
    summary: "Cancels a run or nested run, and the tasks that it has handed on",
    needs: "operate",
    request: request({ id, note }),
    reply: Answered,
  },
  fork: {
    summary: "Starts a new run from a top-level node, on this one's recorded results",
    needs: "operate",
    request: request({ id, from: text, repeatEffects: z.boolean().optional() }),
    reply: Started,
  },
  task: {
    summary: "Shows one visit to a node, with its output, attempts and events",
    needs: "read",
    request: request({ id }),
    reply: TaskDetail,
  },
  inbox: {
    summary: "Lists the reviews, unknown effects and budgets that wait for a person, newest run first",
    needs: "read",
    request: request({
      kind: InboxKind.optional(),
      workflow: text.optional(),
      run: text.optional(),
      mine: z.boolean().default(false).describe("Only those that the caller may answer"),
      after: text
        .optional()
        .describe("The `next` of the page before. A page may be short, and still have one."),
      limit: limit(50, 200),
    }),
    reply: z.object({ items: z.array(InboxItem), next: z.string().optional() }),
  },
  waiting: {
    summary: "Shows all that a person needs to answer one of them",
    needs: "read",
    request: request({ id }),
    reply: WaitingDetail,
  },
  approve: {
    summary: "Approves a review",
    needs: "review",
    request: request({ id, digest, note }),
    reply: Answered,
  },
  deny: {
    summary: "Denies a review",
    needs: "review",
    request: request({ id, digest: digest.optional(), note }),
    reply: Answered,
  },
  revise: {
    summary:
      "Replaces the payload of a review. It faces every guard again, and the review opens under a new id.",
    needs: "review",
    request: request({ id, value: Value, digest, note }),
    reply: Answered,
  },
  resolve: {
    summary: "Says what became of an unknown effect",
    needs: "operate",
    request: request({
      id,
      resolution: z.enum(["happened", "absent", "abandon"]),
      receipt: Value.optional(),
      note,
    }),
    reply: Answered,
  },
  raise: {
    summary: "Adds to a budget that has run out and waits",
    needs: "operate",
    request: request({ id, tokens: amount, usd: amount, calls: amount, bytes: amount, timeMs: amount, note }),
    reply: Answered,
  },
  mailboxes: {
    summary: "Gives each mailbox's depth and pick-up latency",
    needs: "read",
    acrossTenants: true,
    request: request({}),
    reply: z.object({ mailboxes: z.array(MailboxInfo) }),
  },
  submit: {
    summary: "Hands a task to a mailbox, and answers once it is on disk",
    needs: "operate",
    request: request({ mailbox: text, ...starting, priority: z.int().optional() }),
    headers: KEYED,
    reply: Started.extend({
      created: z.boolean().describe("False when its key already named this very task"),
    }),
  },
} satisfies Record<RouteName, Route>;

type Routes = typeof ROUTES;

/** What a caller gives a route. */
export type RequestOf<Name extends RouteName> = z.input<Routes[Name]["request"]>;
/** The same, checked and with its defaults. */
export type CheckedRequestOf<Name extends RouteName> = z.output<Routes[Name]["request"]>;
export type ReplyOf<Name extends RouteName> = z.output<Routes[Name]["reply"]>;
/** The routes whose reply is not JSON. */
export type RawRouteName = {
  [Name in RouteName]: Routes[Name] extends { media: string } ? Name : never;
}[RouteName];
