import { KeelsonError } from "../core/error.ts";
import { flowsOf, type Plan, type PlanNode, routesOf } from "../core/plan.ts";
import type { RunError } from "../ports/host.ts";
import type { Invariant, Invariants } from "../verify/invariants.ts";
import type { Moment, MomentKind } from "../verify/moments.ts";
import { placesOf, toolAt } from "../verify/places.ts";
import type { Receipt } from "./effect.ts";
import type { Having } from "./inference.ts";
import type { Pass } from "./options.ts";
import { isWorkflow, type Workflow } from "./program.ts";

declare const SEEN: unique symbol;

/** A moment, with the types of what its conditions are given. */
export interface When<Value, S> extends Moment {
  readonly [SEEN]: (value: Value, scope: S) => void;
}

/** `scope` holds the values that the node's own workflow had at that moment. */
type Condition<Value, S> = (value: Value, scope: S) => boolean;

/** A node of a child, a branch or a tool, as `workflow/node`. */
type Nested = `${string}/${string}`;
type ScopeAt<S, N> = N extends Nested ? Record<string, unknown> : Partial<S> & Pick<S, "input" & keyof S>;
type ValueOf<S, N> = N extends keyof S ? Exclude<S[N], undefined> : unknown;
type SubjectOf<S, N> = ValueOf<S, N> extends Pass<infer Of> ? ValueOf<S, Of> : unknown;
type PayloadOf<S, N> =
  ValueOf<S, N> extends infer R ? (R extends Receipt<unknown, infer Payload> ? Payload : never) : never;
type Names<S, Shape> = { [K in keyof S]-?: [Extract<S[K], Shape>] extends [never] ? never : K }[keyof S] &
  string;
type AnyNode<S> = Exclude<Having<S, unknown>, "input"> | "done" | Nested;
/** An open builder's scope says nothing of its nodes, so any name is taken, and checked against the plan. */
type Unchecked<S> = string extends keyof S ? string : Nested;
type Guard<S> = Names<S, Pass> | Unchecked<S>;
type Sender<S> = Names<S, Receipt<unknown>> | Unchecked<S>;
type Payload<S, N> = N extends Unchecked<S> ? unknown : PayloadOf<S, N>;

/** The words in which invariants are written. Each moment takes a condition, which narrows it. */
export interface Vocabulary<S, Output> {
  /** With a condition: it holds each time the moment comes. With none: the moment comes in every run that ends done. */
  always<Value, Scope>(moment: When<Value, Scope>, holds?: Condition<Value, Scope>): Invariant;
  never(moment: Moment): Invariant;
  /** Each `then` has a `first` before it, which no rework or edit has undone. */
  precedes(first: Moment, then: Moment): Invariant;
  /** In one run. */
  atMost(count: number, moment: Moment): Invariant;

  entered<N extends AnyNode<S>>(
    node: N,
    where?: Condition<undefined, ScopeAt<S, N>>,
  ): When<undefined, ScopeAt<S, N>>;
  finished<N extends AnyNode<S>>(
    node: N,
    where?: Condition<ValueOf<S & { done: Output }, N>, ScopeAt<S, N>>,
  ): When<ValueOf<S & { done: Output }, N>, ScopeAt<S, N>>;
  /** An attempt failed, a validation found issues, or a child or branch ended failed, denied or exhausted. */
  failed<N extends AnyNode<S>>(
    node: N,
    where?: Condition<RunError, ScopeAt<S, N>>,
  ): When<RunError, ScopeAt<S, N>>;
  /** It took a route: a branch's label, or `on error` and the like. */
  routed<N extends AnyNode<S>>(node: N, label?: string): When<string, ScopeAt<S, N>>;
  passed<N extends Guard<S>>(
    guard: N,
    where?: Condition<SubjectOf<S, N>, ScopeAt<S, N>>,
  ): When<SubjectOf<S, N>, ScopeAt<S, N>>;
  approved<N extends Guard<S>>(
    review: N,
    where?: Condition<SubjectOf<S, N>, ScopeAt<S, N>>,
  ): When<SubjectOf<S, N>, ScopeAt<S, N>>;
  denied<N extends Guard<S>>(
    review: N,
    where?: Condition<SubjectOf<S, N>, ScopeAt<S, N>>,
  ): When<SubjectOf<S, N>, ScopeAt<S, N>>;
  /** An attempt had leave to call the target. The condition is given the payload. */
  sent<N extends Sender<S>>(
    effect: N,
    where?: Condition<Payload<S, N>, ScopeAt<S, N>>,
  ): When<Payload<S, N>, ScopeAt<S, N>>;
  confirmed<N extends Sender<S>>(
    effect: N,
    where?: Condition<Payload<S, N>, ScopeAt<S, N>>,
  ): When<Payload<S, N>, ScopeAt<S, N>>;
  /** An attempt at an agent's tool, or at a node that is marked as that tool. */
  called(
    tool: string,
    where?: Condition<unknown, Record<string, unknown>>,
  ): When<unknown, Record<string, unknown>>;
  ended(status: "done", where?: Condition<Output, S>): When<Output, S>;
  ended(
    status: "failed" | "denied" | "exhausted" | "cancelled" | "unknown",
    where?: Condition<RunError, ScopeAt<S, "">>,
  ): When<RunError, ScopeAt<S, "">>;
}

const KINDS: Partial<Record<MomentKind, PlanNode["kind"][]>> = {
  passed: ["validate", "review"],
  approved: ["review"],
  denied: ["review"],
  sent: ["effect"],
  confirmed: ["effect"],
};
const ENDINGS = ["done", "failed", "denied", "exhausted", "cancelled", "unknown"];

function refuse(problem: string): never {
  throw new KeelsonError("invalid_option", `An invariant is refused: ${problem}`);
}

/** Whether a moment of some kind can come at a node. */
function canCome(kind: MomentKind, node: PlanNode): boolean {
  // A router that only jumps never has a value.
  if (kind === "finished" && node.kind === "route") return flowsOf(node).length > 0;
  return KINDS[kind]?.includes(node.kind) ?? true;
}

/** What a moment of one kind may name. */
function subjectsOf(plan: Plan, kind: MomentKind): string[] {
  if (kind === "ended") {
    const sends = plan.flows.some(({ nodes }) => nodes.some((node) => node.kind === "effect"));
    return ENDINGS.filter((status) => sends || status !== "unknown");
  }
  const names = plan.flows.flatMap((flow, index) =>
    flow.nodes.slice(1).flatMap((node) => {
      if (kind === "called") return toolAt(flow, node) ?? [];
      if (flow.inline || !canCome(kind, node)) return [];
      return [`${flow.name}/${node.name}`, ...(index === 0 ? [node.name] : [])];
    }),
  );
  return [...new Set(names)];
}

/** A moment that can never come would make `never` and `atMost` pass for nothing, so it is refused. */
function momentOf(plan: Plan, kind: MomentKind, subject: string, where: unknown): Moment {
  const subjects = subjectsOf(plan, kind);
  if (!subjects.includes(subject)) {
    const choices = subjects.filter((name) => !name.startsWith(`${plan.flows[0]?.name}/`)).slice(0, 30);
    refuse(
      `${kind}(${JSON.stringify(subject)}) can never happen. It may name: ${choices.join(", ") || "nothing in this workflow"}.`,
    );
  }
  if (kind === "routed") {
    const routes = [...placesOf(plan, { kind, subject }).keys()].flatMap(routesOf);
    const labels = [...new Set(routes.map(({ label }) => label))];
    if (where === undefined ? labels.length === 0 : !labels.includes(where as string))
      refuse(
        `"${subject}" has no route ${JSON.stringify(where) ?? "at all"}. It has: ${labels.join(", ") || "none"}.`,
      );
    return typeof where === "string"
      ? { kind, subject, label: where, where: (label) => label === where }
      : { kind, subject };
  }
  return { kind, subject, where: conditionOf(where) };
}

function conditionOf(given: unknown): Moment["where"] {
  if (given !== undefined && typeof given !== "function") refuse("a condition must be a function.");
  return given as Moment["where"];
}

function checked(moment: Moment): Moment {
  return typeof moment?.subject === "string" ? moment : refuse('it needs a moment, such as sent("paid").');
}

/** Refuses anything that `invariantsOf` did not make. */
export function assertInvariants(given: unknown): asserts given is Invariants {
  if (typeof given !== "object" || given === null || Array.isArray(given))
    refuse("invariants must be an object with a name for each, made by invariantsOf().");
  for (const [name, invariant] of Object.entries(given))
    if (!["always", "atMost", "precedes"].includes(invariant?.form))
      refuse(`"${name}" must be made with always, never, precedes or atMost.`);
}

/** States what must hold in every run of a workflow, for `explore` and `verify`. */
export function invariantsOf<Output, S>(
  workflow: Workflow<never, Output, boolean, S>,
  define: (words: Vocabulary<S, Output>) => Invariants,
): Invariants {
  if (!isWorkflow(workflow)) refuse("invariantsOf needs a workflow that ends with .done().");
  const kinds: MomentKind[] = [
    "entered",
    "finished",
    "failed",
    "routed",
    "passed",
    "approved",
    "denied",
    "sent",
    "confirmed",
    "called",
    "ended",
  ];
  const moments = kinds.map((kind) => [
    kind,
    (subject: string, where: unknown) => momentOf(workflow.plan, kind, subject, where),
  ]);
  const forms: Pick<Vocabulary<S, Output>, "always" | "never" | "precedes" | "atMost"> = {
    always: (moment, holds) => ({ form: "always", moment: checked(moment), holds: conditionOf(holds) }),
    never: (moment) => ({ form: "atMost", count: 0, moment: checked(moment) }),
    precedes: (first, then) => ({ form: "precedes", first: checked(first), moment: checked(then) }),
    atMost: (count, moment) => {
      if (!Number.isInteger(count) || count < 0) refuse("atMost needs a whole number first.");
      return { form: "atMost", count, moment: checked(moment) };
    },
  };
  const invariants = define({ ...forms, ...Object.fromEntries(moments) });
  assertInvariants(invariants);
  return invariants;
}
