import type { Amounts, Context } from "../graph/context.ts";
import type { Awaitable } from "../graph/effect.ts";
import type { Verdict } from "../graph/options.ts";
import type { Workflow } from "../graph/program.ts";
import type { Schema } from "../graph/schema.ts";
import type { Budget, Duration } from "../graph/settings.ts";
import type { Sandbox } from "../process/index.ts";
import type { TaskSource } from "./source.ts";

/** What a worker says that it has done. It is only a claim until the evidence bears it out. */
export interface Claim<Input = unknown> {
  input: Input;
  output: unknown;
  /** The idempotency key that the worker was given. */
  key: string;
  /** Its scratch folder, which is kept until the verdict. A workflow has none. */
  scratch?: string;
}

// A method's parameters may be narrowed, so a mailbox of any input fits among the others.
type Given<Input, T> = T | { of(claim: Claim<Input>): T }["of"];

/** One thing that must hold before a task counts as done. */
export type Evidence<Input = unknown> =
  /** The output fits a schema. */
  | Schema
  /** The file is not empty, and was written after the task was first claimed. */
  | { file: Given<Input, string>; contains?: Given<Input, string> }
  /** The command exits 0. It gets the claim on standard input, and the worker's sandbox with nothing writable. */
  | { command: readonly string[]; timeout?: Duration }
  /** A GET is answered with `status`, or else with any 2xx. */
  | { url: Given<Input, string>; status?: number; contains?: Given<Input, string> }
  | { check(claim: Claim<Input>, context: Context): Awaitable<Verdict> }["check"];

/** A task whose attempts have run out, as a person or an agent is shown it. */
export interface Exception<Input = unknown> {
  mailbox: string;
  input: Input;
  /** What went wrong with the latest attempts, oldest first. */
  attempts: { number: number; problems: string[]; output?: unknown; log?: string }[];
}

/** What a judge may decide. Any other output is taken as advice to a person. */
export type Judgement = { action: "retry"; advice?: string } | { action: "fail" | "person"; reason?: string };

interface Common<Input> {
  /** The most tasks in hand at once, over all processes; 4 unless set. */
  concurrency?: number;
  /** Starts are spaced evenly to stay under it, over all processes. */
  rateLimit?: { tasks: number; per: Duration };
  /** Its share of a busy process: one of 3 gets three turns for each that one of 1 gets. 1 unless set. */
  priority?: number;
  /** The envelope of each task. */
  budget?: Budget;
  sources?: readonly TaskSource[];
  /** How often a task is tried before it fails or is escalated: 3 for a command, 1 for a workflow. */
  attempts?: number;
  /** Before the second attempt, and doubled for each one after; 1 s unless set. */
  retryDelay?: Duration;
  /** Who gets a task whose attempts have run out. */
  escalate?: "person" | Workflow<Exception<Input>> | Workflow<never>;
}

export interface WorkflowMailbox<Input = unknown> extends Common<Input> {
  workflow: Workflow<never>;
  /** Beside the workflow's own. */
  evidence?: Evidence<Input> | readonly Evidence<Input>[];
}

export interface CommandMailbox<Input = unknown> extends Common<Input> {
  /** A program and its arguments. No shell reads them. */
  command: readonly string[];
  input?: Schema<unknown, Input>;
  evidence: Evidence<Input> | readonly Evidence<Input>[];
  /** `effect` unless set: work that must not be repeated unless it provably did not happen. */
  work?: "read" | "idempotent" | "effect";
  cwd?: string;
  /** All that the worker gets beside a bare environment. A function can read secrets. */
  env?: Readonly<Record<string, string>> | ((context: Context) => Readonly<Record<string, string>>);
  /** Unless set, the worker can read `cwd`, write its scratch folder, and reach no network. */
  sandbox?: Sandbox | false;
  /** For each attempt; one hour unless set. */
  timeout?: Duration;
  /** Keeps workers running from one task to the next. */
  resident?: boolean;
  /** Whose notes its workers get and change; the mailbox's name unless set. */
  role?: string;
  /** What the notes say of the role until that is changed. */
  instructions?: string;
  /** The mailboxes to which its workers may hand tasks. */
  handsTo?: readonly string[];
  /** Set aside for each attempt, and charged if it reports no usage. Unless set, an even share of the budget. */
  reserve?: Omit<Amounts, "calls">;
  /** Tasks that name one resource are worked on one at a time. */
  resource?: string | { of(input: Input): string }["of"];
}

export type Mailbox<Input = unknown> = CommandMailbox<Input> | WorkflowMailbox<Input>;

/** Declares a mailbox, inferring the type of its input for its evidence. */
export function mailbox<Input = unknown>(definition: Mailbox<Input>): Mailbox {
  return definition as Mailbox;
}
