export { agent, generate } from "./agent/agent.ts";
export { excerpt } from "./agent/governor/excerpt.ts";
export { type OutputPart, type ToolOutput, toolOutput } from "./agent/governor/output.ts";
export { jsonSchemaOf } from "./agent/json-schema.ts";
export {
  type AgentView,
  type Conversation,
  conversation,
  type FilePart,
  type Message,
  type ReplyPart,
  type ToolResult,
  type UserContent,
} from "./agent/message.ts";
export { tokensIn as estimateTokens } from "./agent/models/estimate.ts";
export type {
  AgentOptions,
  AgentResult,
  GenerateOptions,
  Instructions,
  ToolSource,
} from "./agent/options.ts";
export type { AgentTurn, ProposedCall, Steering, TurnAdvice } from "./agent/steering.ts";
export { type Thread, type ThreadOptions, thread } from "./agent/thread.ts";
export { type CommandOptions, type CommandResult, runCommand } from "./agent/tools/command.ts";
export { type McpCall, type McpOptions, type McpServer, mcp } from "./agent/tools/mcp.ts";
export type { McpAddress } from "./agent/tools/mcp-connection.ts";
export type { ToolSet } from "./agent/tools/registry.ts";
export { type ShellCall, type ShellOptions, shell } from "./agent/tools/shell.ts";
export {
  type EffectTool,
  type ReadTool,
  type SdkTool,
  type Tool,
  type ToolReview,
  tool,
  type WorkflowTool,
} from "./agent/tools/tool.ts";
export type { ToolFacts } from "./agent/tools/toolbox.ts";
export { type Toolkit, type ToolkitOptions, type ToolRequest, toolkit } from "./agent/tools/toolkit.ts";
export { uiMessageResponse } from "./agent/ui-stream.ts";
export { type AgentSight, type Reshaping, tokensInView } from "./agent/view.ts";
export type { Problem } from "./core/check.ts";
export { type ErrorCode, KeelsonError } from "./core/error.ts";
export type { Event, Resolution } from "./core/events.ts";
export type { Plan } from "./core/plan.ts";
export type { Ref, Status, StepStatus, UndoReport } from "./core/ref.ts";
export type { StepProblem } from "./core/steps.ts";
export type { RuntimeOptions } from "./create-runtime.ts";
export { createRuntime, defineConfig } from "./create-runtime.ts";
export { issuesIn } from "./executor/roles.ts";
export type { Claim, Conflict, Fact, Resolved, Settlement } from "./graph/assertions.ts";
export type { Builder, OpenBuilder } from "./graph/builder.ts";
export type { Amounts, Context, Reservation, Rework, Services } from "./graph/context.ts";
export {
  type AuthorizeRequest,
  type Awaitable,
  type Effect,
  effect,
  type Lookup,
  type Receipt,
  Rejected,
} from "./graph/effect.ts";
export type { Mistake } from "./graph/inference.ts";
export type { Assertion, FinishedBranch, Joined, MissingBranch, Source } from "./graph/joined.ts";
export type {
  Memory,
  MemoryEntry,
  MemoryExpiry,
  MemoryPage,
  MemoryRange,
  TenantOption,
} from "./graph/memory.ts";
export {
  type Attempts,
  type Deed,
  goto,
  type Pass,
  quorum,
  type Undo,
  type Verdict,
} from "./graph/options.ts";
export { inputSchemaOf, type PlanTool, type PlanTools, planTool } from "./graph/orchestration.ts";
export type { PlanData, PlanStep } from "./graph/planned-steps.ts";
export { isWorkflow, type Workflow } from "./graph/program.ts";
export type { Issue, Schema } from "./graph/schema.ts";
export type {
  EmbedFunction,
  IndexContent,
  IndexDocument,
  IndexOptions,
  MetadataFilter,
  RerankFunction,
  SearchIndex,
  SearchOptions,
  SearchResult,
  SyncReport,
} from "./graph/search.ts";
export { type Budget, type Duration, type Retry, Settings } from "./graph/settings.ts";
export { invariantsOf, type Vocabulary, type When } from "./graph/vocabulary.ts";
export { type Signal, signal } from "./graph/waits.ts";
export { workflow } from "./graph/workflow.ts";
export {
  type Claim as WorkClaim,
  type CommandMailbox,
  type Evidence,
  type Exception,
  type Judgement,
  type Mailbox,
  mailbox,
  type WorkflowMailbox,
} from "./mailboxes/mailbox.ts";
export type { ReportMessage, TaskMessage } from "./mailboxes/protocol.ts";
export type { ItemResult, ReadRequest, SourceItem, SourceWindow, TaskSource } from "./mailboxes/source.ts";
export * from "./mailboxes/sources/index.ts";
export type { BucketCredentials, BucketOptions } from "./ports/bucket.ts";
export type {
  Answered,
  Chunk,
  ForkOptions,
  Host,
  ListFilter,
  Raise,
  RunError,
  RunResult,
  RunSummary,
  SignalOptions,
  StreamItem,
  StreamOptions,
  TokenCause,
  TraceEvent,
  Usage,
  UsageReport,
  Verification,
  Waiting,
  WaitingBudget,
  WaitingEffect,
  WaitingResource,
  WaitingReview,
  WaitingSignal,
  WaitingVersion,
} from "./ports/host.ts";
export type {
  EmbeddingModel,
  MeteredModel,
  Model,
  ModelChoice,
  Price,
  RateLimit,
  RerankingModel,
  SearchModel,
} from "./ports/model.ts";
export type { Notes, NotesChange, Submitted } from "./ports/post.ts";
export type { Metadata } from "./ports/search.ts";
export type { MailboxSummary, TaskAttempt, TaskReceipt, TaskReceipts } from "./ports/task.ts";
export {
  describeExit,
  type Exit,
  narrow as narrowSandbox,
  type Sandbox,
  type Size,
} from "./process/index.ts";
export { fuseRanks } from "./retrieval/fusion.ts";
export type { StoredAnswer } from "./runtime/answers.ts";
export {
  type CriticalPath,
  type CriticalPathOptions,
  criticalPath,
  type Gate,
  type Link,
  type Slack,
  type TimeKind,
  type WhatIf,
} from "./runtime/critical-path/critical-path.ts";
export type { MigrateOptions, Migration } from "./runtime/migrate.ts";
export type { RunOptions, Runtime, SubmitOptions, WorkOptions } from "./runtime/options.ts";
export { SpanFold, spansOf } from "./runtime/spans/fold.ts";
export type { Span, SpanModelCall } from "./runtime/spans/span.ts";
export type { Pruned, PruneOptions } from "./runtime/upkeep/prune.ts";
export type { Transferred } from "./runtime/upkeep/transfer.ts";
export { runIds } from "./telemetry/ids.ts";
export type { TelemetryOptions } from "./telemetry/options.ts";
export type { Artifact } from "./values/artifact.ts";
export { digestOf } from "./values/digest.ts";
export { List } from "./values/list.ts";
export type { Invariant, Invariants } from "./verify/invariants.ts";
export type { Guarantee, Violation } from "./verify/rule.ts";
