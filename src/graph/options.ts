import type { PassRecord } from "../core/events.ts";
import type { RunError } from "../ports/host.ts";
import type { Context } from "./context.ts";
import type { Awaitable, Effect } from "./effect.ts";
import type { Workflow } from "./program.ts";
import type { Issue, Schema } from "./schema.ts";
import type { Budget, Duration, Retry } from "./settings.ts";

/** A route to a later node. The nodes between are skipped, and later code sees them as optional. */
export interface Forward<To extends string = string> {
  readonly goto: To;
  readonly max?: undefined;
}

/** A route to an earlier node, which may be taken `max` times. */
export interface Back<To = string> {
  readonly goto: To;
  readonly max: number;
}

/** Routes to another node of the same workflow. Going back needs an allowance. */
export function goto<const To extends string>(to: To): Forward<To>;
export function goto<const To extends string>(to: To, allowance: { max: number }): Back<To>;
export function goto(to: string, allowance?: { max: number }): Forward | Back {
  return allowance ? { goto: to, max: allowance.max } : { goto: to };
}

export interface Quorum {
  readonly quorum: number;
}

/** A join that fires as soon as `count` branches are done, and fails as soon as they cannot be. */
export function quorum(count: number): Quorum {
  return { quorum: count };
}

/** `true` or no issues passes; `false` or any issue fails. */
export type Verdict = boolean | readonly (string | Issue)[];

/** The output of a validation or review: its word on one revision of the node `Of`. */
export type Pass<Of = string> = PassRecord & { of: Of };

export type Reader<S, Output = unknown> = (scope: S, context: Context) => Output;
export type Worker<Value, S, Output = unknown> = (value: Value, scope: S, context: Context) => Output;

export type Earlier<S> = Exclude<keyof S, "input"> & string;
export type Jump<S, Name> = Forward | Back<Earlier<S> | Name>;

/** Where a node goes when it goes wrong. A function's or workflow's output stands in for the node's. */
export type Handler<S, Name> = Worker<RunError, S> | Workflow<RunError> | Jump<S, Name>;

/** Finished work, as its undo is given it. `input` is an effect's payload, a child's input, or for a step its workflow's. */
export interface Deed<Input, Output> {
  input: Input;
  output: Output;
}

/** Takes finished work back. A function is the `send` of an effect. */
export type Undo<Input, Output> =
  Effect<Deed<Input, Output>> | Effect<Deed<Input, Output>>["send"] | Workflow<Deed<Input, Output>>;

export interface Attempts {
  /** How many attempts in all, or the whole policy. */
  retry?: number | Retry;
  /** For each attempt. */
  timeout?: Duration;
  /** The longest that an attempt may go without `context.progress()` or a token from a model. */
  idleTimeout?: Duration;
}

export interface Routes<S, Name> extends Attempts {
  /** After the last attempt. It also takes timeouts, unless `onTimeout` is given. */
  onError?: Handler<S, Name>;
  /** An attempt's timeout, a join's deadline, or a review's expiry. */
  onTimeout?: Handler<S, Name>;
  /** A budget or an allowance ran out, here or in a child. */
  onExhausted?: Handler<S, Name>;
}

export interface DenialRoutes<S, Name> extends Routes<S, Name> {
  onDeny?: Handler<S, Name>;
}

export interface StepOptions<S, Name> extends Routes<S, Name> {
  output?: Schema;
  /** Marks the node as a tool, which an envelope's `tools` must then allow. */
  tool?: string;
}

export interface ChildOptions<S, Name, Input> extends DenialRoutes<S, Name> {
  /** The input for workflows beneath this node. Without it they get this workflow's input. */
  input?: Reader<S, Awaitable<Input>>;
  /** The envelope of each child. */
  budget?: Budget;
}

export interface JoinOptions<S, Name> extends DenialRoutes<S, Name> {
  /** `all` unless set. `partial` waits for every branch, or the deadline, and takes what there is. */
  join?: "all" | "partial" | Quorum;
  within?: Duration;
  /** What becomes of branches still running when the join fires. The workflow outlasts those it keeps. */
  losers?: "cancel" | "keep";
  /** 16 for a map unless set; named branches all start at once. */
  concurrency?: number;
  /** The envelope of each branch. */
  budget?: Budget;
}

export interface ParallelOptions<S, Name, Input> extends JoinOptions<S, Name>, ChildOptions<S, Name, Input> {}

export interface LoopOptions<S, Name, Value> extends DenialRoutes<S, Name> {
  /** Asked after each pass, with that pass's output. */
  until: Worker<Value, S, Awaitable<boolean>>;
  /** The most passes. A loop that needs more ends `exhausted`. */
  max: number;
  /** The envelope of each pass. */
  budget?: Budget;
}

export interface ValidateOptions<S, Name> extends Routes<S, Name> {
  /** Where a failed check returns to, handing its issues over as `context.rework`. */
  rework?: { to: Earlier<S>; max: number };
  /** Where a failed check goes when there is no rework. */
  onInvalid?: Handler<S, Name>;
}

export interface ReviewOptions<S, Name, Payload> extends Pick<Routes<S, Name>, "onTimeout" | "onExhausted"> {
  /** Who should answer. It is shown with the review and given to `authorize`. */
  role?: string;
  /** An expired review is a denial, unless `onTimeout` is given. */
  expires?: Duration;
  /** Puts the payload into words for the reviewer. The approval is still of the payload itself. */
  preview?: (payload: Payload) => string;
  /** Lets a reviewer replace the payload with any value that this schema accepts. */
  edit?: Schema<unknown, Payload>;
  /** `end` unless set. `pause` keeps the run waiting, with the review open again under a new id. */
  onDeny?: "end" | "pause" | Handler<S, Name>;
}

export interface EffectOptions<S, Name, Guard> extends DenialRoutes<S, Name> {
  /** The validations and reviews of the payload that must have passed. */
  requires?: readonly Guard[];
  /** The longest time from asking `authorize` to calling `send`; 10 s unless set. */
  sendWithin?: Duration;
  /** Marks the node as a tool, which an envelope's `tools` must then allow. */
  tool?: string;
}

export interface DoneOptions<S, Output> extends Attempts {
  /** The acceptance check, such as reading a publication back. `caller` leaves it to the parent workflow. */
  evidence?: Worker<Output, S, Awaitable<Verdict>> | "caller";
  /** Once this workflow is done, nothing in it is undone, whatever becomes of its parent. */
  final?: boolean;
}

export interface WorkflowOptions<InputSchema, OutputSchema> {
  input?: InputSchema;
  output?: OutputSchema;
  budget?: Budget;
  /** Runs stay with the version that they began on. It is needed only to set apart code that has the same nodes. */
  version?: string | number;
  /** The pattern that it is an instance of, such as `generator-critic`. Runs record it for each of its nodes. */
  pattern?: string;
}
