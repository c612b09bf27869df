// All that this exports runs in a browser: nothing beneath it imports a module of Node's.
export type { RouteName } from "../api/addresses.ts";
export type {
  EffectDetail,
  InboxItem,
  MissingBranch,
  ReviewDetail,
  Source,
  WaitingDetail,
} from "../api/inbox-shapes.ts";
export type { ReplyOf, RequestOf } from "../api/routes.ts";
export type {
  Artifact,
  Pass,
  Receipts,
  Run,
  RunSummary,
  Status,
  StreamItem,
  Usage,
  UsageReport,
  Waiting,
} from "../api/run-shapes.ts";
export type { Identity, MailboxInfo, WorkflowInfo } from "../api/server-shapes.ts";
export type {
  Attempt,
  Graph,
  Message,
  NestedRun,
  Task,
  TaskDetail,
  TaskStatus,
  Timeline,
} from "../api/task-shapes.ts";
export { type ErrorCode, KeelsonError } from "../core/error.ts";
export type { Json } from "../core/ref.ts";
export { decode } from "../values/decode.ts";
export { encode } from "../values/encode.ts";
export { type CallOptions, type Client, type ClientOptions, createClient } from "./client.ts";
