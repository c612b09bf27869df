import type { Conflict, Resolved, Settlement } from "./assertions.ts";
import type { Awaitable, Effect, Receipt } from "./effect.ts";
import type {
  Accepted,
  Aheads,
  At,
  Claimed,
  Closed,
  Fed,
  Finished,
  Fresh,
  Get,
  Guards,
  Handlers,
  Having,
  Mistake,
  Needs,
  OutputOf,
  Present,
  Results,
  Unaccepted,
  Wanted,
} from "./inference.ts";
import type { Asserting, Joined } from "./joined.ts";
import type {
  ChildOptions,
  DoneOptions,
  EffectOptions,
  JoinOptions,
  Jump,
  LoopOptions,
  ParallelOptions,
  Pass,
  Reader,
  ReviewOptions,
  Routes,
  StepOptions,
  Undo,
  ValidateOptions,
  Verdict,
  Worker,
} from "./options.ts";
import type { OrchestrateOptions, PlanTools } from "./orchestration.ts";
import type { PlanData } from "./planned-steps.ts";
import type { Workflow } from "./program.ts";
import type { Schema } from "./schema.ts";
import type { Came, Signal, Time, WaitOptions } from "./waits.ts";

/**
 * The builder after a node. The scope only ever grows by one intersection and is never mapped again,
 * which keeps a workflow of a hundred nodes quick to check.
 */
type Then<In, Out, S, J, E, N extends string, Value, O, Known, B = never> = [
  Exclude<keyof O, keyof Known>,
] extends [never]
  ? Builder<
      In,
      Out,
      S & { [K in N]: Value | OutputOf<Handlers<O>> },
      Exclude<J, { to: N }> | Aheads<B | Handlers<O>, S>,
      E | Unaccepted<B | Handlers<O>>
    >
  : Mistake<`unknown option: ${Exclude<keyof O, keyof Known> & string}`>;

type Sent<In, Out, S, J, N extends string, Value, O> = Then<
  In,
  Out,
  S,
  J,
  true,
  N,
  Value,
  O,
  EffectOptions<S, N, never> & { of: 0; undo: 0 }
>;

/**
 * A workflow being written. Each method adds one node and gives a new builder.
 * `S` is the scope so far, `J` the forward routes still open, and `E` is `true` once there is an effect.
 */
export interface Builder<In, Out, S, J = never, E = never> {
  /** Runs a function. It may run more than once, so it must be safe to repeat. */
  step<N extends string, Value, O extends StepOptions<At<S, J, N>, N>>(
    name: N & Fresh<S, N>,
    run: Reader<At<S, J, N>, Value>,
    options?: O & { undo?: Undo<Get<S, "input">, Awaited<NoInfer<Value>>> },
  ): Then<
    In,
    Out,
    At<S, J, N>,
    J,
    E,
    N,
    O extends { output: infer Checked } ? Finished<Checked, Value> : Awaited<Value>,
    O,
    StepOptions<S, N> & { undo: 0 }
  >;

  /** Runs the one branch whose label `choose` returns. Any other label is an error. */
  route<
    N extends string,
    B extends Record<string, Reader<At<S, J, N>> | Workflow | Jump<At<S, J, N>, N>>,
    Label extends string,
    O extends ChildOptions<At<S, J, N>, N, Needs<B[keyof B]>>,
  >(
    name: N & Fresh<S, N>,
    choose: Reader<At<S, J, N>, Awaitable<Label>>,
    branches: B,
    options?: O,
  ): string extends keyof B
    ? Then<In, Out, At<S, J, N>, J, E, N, OutputOf<B[keyof B]>, O, ChildOptions<S, N, never>, B[keyof B]>
    : [Label] extends [keyof B]
      ? Fed<
          S,
          O,
          B[keyof B],
          Then<In, Out, At<S, J, N>, J, E, N, OutputOf<B[keyof B]>, O, ChildOptions<S, N, never>, B[keyof B]>
        >
      : Mistake<`the router can return a label that has no branch: ${Exclude<Label, keyof B>}`>;

  /** Runs another workflow, or an agent, as a nested run inside this one's envelope. */
  child<N extends string, B extends Workflow, O extends ChildOptions<At<S, J, N>, N, Needs<B>>>(
    name: N & Fresh<S, N>,
    workflow: B,
    options?: O & { undo?: Undo<Needs<B>, OutputOf<B>> },
  ): Fed<
    S,
    O,
    B,
    Then<In, Out, At<S, J, N>, J, E, N, OutputOf<B>, O, ChildOptions<S, N, never> & { undo: 0 }, B>
  >;

  /** Runs named branches at once, and joins them. */
  parallel<
    N extends string,
    B extends Record<string, Reader<At<S, J, N>> | Workflow>,
    O extends ParallelOptions<At<S, J, N>, N, Needs<B[keyof B]>>,
  >(
    name: N & Fresh<S, N>,
    branches: B,
    options?: O,
  ): Fed<
    S,
    O,
    B[keyof B],
    Then<
      In,
      Out,
      At<S, J, N>,
      J,
      E,
      N,
      Joined<
        Results<O, { [K in keyof B]: OutputOf<B[K]> }, { [K in keyof B]?: OutputOf<B[K]> }>,
        OutputOf<B[keyof B]>
      >,
      O,
      ParallelOptions<S, N, never>,
      B[keyof B]
    >
  >;

  /** Runs one branch for each item of a list, and joins them. */
  map<N extends string, B extends Workflow, O extends JoinOptions<At<S, J, N>, N>>(
    name: N & Fresh<S, N>,
    items: Reader<At<S, J, N>, Awaitable<Iterable<Needs<B>>>>,
    each: B,
    options?: O,
  ): Then<
    In,
    Out,
    At<S, J, N>,
    J,
    E,
    N,
    Joined<readonly OutputOf<B>[], OutputOf<B>>,
    O,
    JoinOptions<S, N>,
    B
  >;
  map<N extends string, Item, Value, O extends JoinOptions<At<S, J, N>, N>>(
    name: N & Fresh<S, N>,
    items: Reader<At<S, J, N>, Awaitable<Iterable<Item>>>,
    each: Worker<Item, At<S, J, N>, Value>,
    options?: O,
  ): Then<
    In,
    Out,
    At<S, J, N>,
    J,
    E,
    N,
    Joined<readonly Awaited<Value>[], Awaited<Value>>,
    O,
    JoinOptions<S, N>
  >;

  /** Runs `body` on the starting value, then on its own output, until `until` holds. */
  loop<N extends string, B extends Workflow, O extends LoopOptions<At<S, J, N>, N, OutputOf<B>>>(
    name: N & Fresh<S, N>,
    start: Reader<At<S, J, N>, Awaitable<Needs<B>>>,
    body: B,
    options: O,
  ): [OutputOf<B>] extends [Needs<B>]
    ? Then<In, Out, At<S, J, N>, J, E, N, OutputOf<B>, O, LoopOptions<S, N, never>, B>
    : Mistake<"a loop's body must accept its own output">;
  loop<N extends string, Value, O extends LoopOptions<At<S, J, N>, N, Value>>(
    name: N & Fresh<S, N>,
    start: Reader<At<S, J, N>, Awaitable<Value>>,
    body: Worker<Value, At<S, J, N>, Awaitable<NoInfer<Value>>>,
    options: O,
  ): Then<In, Out, At<S, J, N>, J, E, N, Value, O, LoopOptions<S, N, Value>>;

  /** Checks a plan that arrives as data, and runs its steps as their needs are met. The output has each one's by its id. */
  orchestrate<N extends string, Tools extends PlanTools, O extends OrchestrateOptions<At<S, J, N>, N>>(
    name: N & Fresh<S, N>,
    plan: Reader<At<S, J, N>, Awaitable<PlanData>>,
    tools: Tools,
    options?: O,
  ): Then<
    In,
    Out,
    At<S, J, N>,
    J,
    E,
    N,
    Readonly<Record<string, unknown>>,
    O,
    OrchestrateOptions<S, N>,
    Tools[keyof Tools]
  >;

  /** Settles the assertions of a join. `by` is asked about each conflict, and may leave it standing. */
  resolve<
    N extends string,
    Of extends Having<At<S, J, N>, Joined<unknown, Asserting>>,
    O extends Routes<At<S, J, N>, N>,
  >(
    name: N & Fresh<S, N>,
    options: O & {
      of: Of;
      by: Worker<
        Conflict<Claimed<Get<S, Of>>>,
        At<S, J, N>,
        Awaitable<Settlement<Claimed<Get<S, Of>>> | undefined>
      >;
    },
  ): Then<In, Out, At<S, J, N>, J, E, N, Resolved<Claimed<Get<S, Of>>>, O, Routes<S, N> & { of: 0; by: 0 }>;

  /** A guard: checks an earlier node's value with a function or a schema. */
  validate<N extends string, Of extends Present<At<S, J, N>>, O extends ValidateOptions<At<S, J, N>, N>>(
    name: N & Fresh<S, N>,
    options: O & { of: Of; check: Worker<Get<S, Of>, At<S, J, N>, Awaitable<Verdict>> | Schema },
  ): Then<In, Out, At<S, J, N>, J, E, N, Pass<Of>, O, ValidateOptions<S, N> & { of: 0; check: 0 }>;

  /** A guard: waits for a person to approve an earlier node's value, by its digest. */
  review<
    N extends string,
    Of extends Present<At<S, J, N>>,
    O extends ReviewOptions<At<S, J, N>, N, Get<S, Of>>,
  >(
    name: N & Fresh<S, N>,
    options: O & { of: Of },
  ): Then<In, Out, At<S, J, N>, J, E, N, Pass<Of>, O, ReviewOptions<S, N, never> & { of: 0 }>;

  /** Sends an earlier node's value to the world, at most once unless the target deduplicates. */
  effect<
    N extends string,
    Of extends Present<At<S, J, N>>,
    Value,
    O extends EffectOptions<At<S, J, N>, N, Guards<At<S, J, N>, Of>>,
  >(
    name: N & Fresh<S, N>,
    action: Effect<Get<S, Of>, Value> | Effect<Get<S, Of>, Value>["send"],
    options: O & { of: Of; undo?: Undo<Get<S, Of>, Receipt<NoInfer<Value>>> },
  ): unknown extends Value
    ? Sent<In, Out, At<S, J, N>, J, N, Receipt<Value, Get<S, Of>>, O>
    : [Extract<Value, Response>] extends [never]
      ? Sent<In, Out, At<S, J, N>, J, N, Receipt<Value, Get<S, Of>>, O>
      : Mistake<"a Response cannot be stored as a receipt: check its status, and return its body">;

  /** Waits on a durable timer. A long sleep holds no worker and no memory. */
  sleep<N extends string>(
    name: N & Fresh<S, N>,
    time: Time<At<S, J, N>>,
  ): Then<In, Out, At<S, J, N>, J, E, N, { until: number }, object, object>;

  /** Waits for the first, or all, of some signals and timers. A signal that came earlier has been kept. */
  wait<
    N extends string,
    Things extends Record<string, Signal | Time<At<S, J, N>>>,
    O extends WaitOptions<At<S, J, N>, N> = object,
  >(
    name: N & Fresh<S, N>,
    things: Things,
    options?: O,
  ): Then<In, Out, At<S, J, N>, J, E, N, Came<Things, O>, O, WaitOptions<S, N>>;

  /** Forgets the types of the nodes so far, so that a graph can be built in a loop. The plan checks still hold. */
  open(): OpenBuilder<In, Get<S, "input">, Out>;

  /** Gives the output, and checks the whole plan. After an effect it needs `evidence`. */
  done<Value extends Wanted<Out>>(
    output: Reader<At<S, J, "done">, Value> &
      Closed<J> &
      Accepted<E, Mistake<"after an effect, done needs { evidence }">>,
  ): Workflow<In, Finished<Out, Value>, false, At<S, J, "done">>;
  done<Value extends Wanted<Out>>(
    output: Reader<At<S, J, "done">, Value> & Closed<J>,
    options: DoneOptions<S, never> & { evidence: "caller" },
  ): Workflow<In, Finished<Out, Value>, [E] extends [never] ? false : true, At<S, J, "done">>;
  done<Value extends Wanted<Out>>(
    output: Reader<At<S, J, "done">, Value> & Closed<J>,
    options: DoneOptions<At<S, J, "done">, Finished<Out, Value>> & Accepted<E, { evidence: unknown }>,
  ): Workflow<In, Finished<Out, Value>, false, At<S, J, "done">>;
}

/** A builder whose nodes are known only when it runs. */
export type OpenBuilder<In, Input = In, Out = undefined> = Builder<
  In,
  Out,
  { input: Input } & Record<string, unknown>
>;
