import type { EventOf, Fork, PassRecord, Role, SentSignal } from "./events.ts";
import { type Flow, known, type Limits, type Plan, type PlanNode, type Spend } from "./plan.ts";
import {
  type Ending,
  eachStored,
  type Failure,
  type Fault,
  type Ref,
  refOf,
  type StoredRef,
  type UndoReport,
} from "./ref.ts";
import type { PlannedStep, StepOrder } from "./steps.ts";

/** What the events of a run add up to. It is plain JSON, so a snapshot is its text. */
export interface State {
  /** The scopes that are open, by path. One that ends folds into its parent. */
  scopes: Record<string, Scope>;
  attempts: number;
  /** The plan that it has been migrated to. */
  plan?: Plan;
  /** How many scopes can make progress without a person. */
  busy: number;
  /** How many deeds there have been. */
  deeds?: number;
  spent?: Spend;
  ending?: Ending;
  stranded?: string;
  /** How many have come, those that no wait has taken, and what was sent under each key. */
  signals?: { count: number; kept: Signal[]; keys: Record<string, string> };
  fork?: Pick<Fork, "of" | "recorded" | "sent" | "unfinished" | "repeats">;
}

export interface Signal extends Pick<SentSignal, "to" | "name" | "value" | "by"> {
  number: number;
}

/** One execution of a flow: the root, a child, a branch, a handler or a pass of a loop. */
export interface Scope {
  id: string;
  flow: number;
  parent?: string;
  /** The visit of the parent that opened it. */
  opener?: { id: string; node: number };
  branch?: number;
  visit?: Visit;
  /** These four are indexed by node. */
  values: (Ref | null)[];
  revisions: (number | null)[];
  visits: (number | null)[];
  passes?: (Pass | null)[];
  /** The visits of nodes that a migration took away, by name. */
  formerVisits?: Record<string, number>;
  children?: Record<string, true>;
  childCount: number;
  /** How much of each allowance is used. Nothing ever gives any back. */
  returns?: Record<string, number>;
  rework?: Rework;
  /** A reviewer's edit that has not yet passed the guards before that review. */
  edit?: { of: number; review: number; previous: Ref };
  /** What the next reviewer should know about the last round. */
  notice?: ReviewNotice;
  limit?: Spend;
  /** Spent, reserved, or set aside for children. */
  committed?: Spend;
  spent?: Spend;
  deadline?: number;
  waits?: true;
  raises?: number;
  stopping?: Failure;
  /** What it must undo unless it ends done. Once it is undoing, the latest is last. */
  deeds?: Deed[];
  /** How many undos it has begun. */
  undoing?: number;
  undone?: UndoReport[];
  /** The visit whose work this scope undoes. No deadline above it binds it. */
  undoes?: string;
}

/** Finished work that has an undo. */
export interface Deed {
  at: string;
  order: number;
  flow: number;
  input: Ref;
}

export interface Pass {
  record: PassRecord;
  /** The key of the effect that an approval was spent on. */
  spentOn?: string;
}

export interface Rework {
  from: number;
  round: number;
  fault?: Fault;
  previous?: Ref;
}

export interface ReviewNotice {
  denial?: { by: string; note?: string };
  refusedEdit?: string;
}

/** A scope's stay at one node. */
export interface Visit {
  id: string;
  node: number;
  task?: Task;
  /** Failed and lost attempts of the present task. */
  failures: number;
  losses: number;
  /** The one child that the node is waiting for. */
  child?: string;
  /** The child is a handler, whose output stands in for the node's. */
  handling?: true;
  loop?: { passes: number; last: Ref };
  /** The input of a fan that is about to open. */
  prepared?: Ref;
  /** The steps of a plan that is about to open. */
  planned?: PlannedStep[];
  fan?: Fan;
  review?: { digest: string; revision: number; expiresAt?: number; preview?: Ref; notice?: ReviewNotice };
  effect?: Effect;
  wait?: Pick<EventOf<"wait.opened">, "signals" | "timer" | "deadline"> & { rung?: true };
  /** In a fork, a person has said that this effect may be sent. */
  mayRepeat?: true;
  /** The envelope that it waits on, and the task to run or the envelope to take once that is raised. */
  starved?: { envelope: string; reason: string; role?: Role; admit?: Limits };
}

export interface Task {
  role: Role;
  notBefore?: number;
  /** It has waited for its turn under a rate limit. */
  booked?: true;
  /** Set while an attempt runs. */
  attempt?: number;
  reserved?: Spend;
}

export interface Fan {
  input: Ref;
  size: number;
  opened: number;
  ended: number;
  succeeded: number;
  endings: (Ending | null)[];
  /** The first branch that did not end `done`. */
  firstMiss?: number;
  /** Set when the branches are the steps of a plan. */
  planned?: { steps: PlannedStep[]; order: StepOrder };
  deadline?: number;
}

/** An effect from its intent until it is confirmed, rejected or abandoned. */
export interface Effect {
  key: string;
  digest: string;
  passes: PassRecord[];
  /** The target deduplicates by key, so sending again is harmless. */
  idempotent?: true;
  resource?: string;
  held?: true;
  blockedBy?: string;
  /** The attempts that were given leave to call the target. */
  sends: number[];
  inFlight?: true;
  /** Why an earlier send may have landed. It stays set until there is proof either way. */
  doubt?: Fault;
  lookups: number;
  unknowns: number;
  /** The id under which it waits for a person. */
  waiting?: string;
}

export function emptyState(): State {
  return { scopes: {}, attempts: 0, busy: 0 };
}

/** The plan that a run follows now. */
export function planOf(begun: Plan, state: State): Plan {
  return state.plan ?? begun;
}

export function flowOf(plan: Plan, scope: Scope): Flow {
  return known(plan.flows[scope.flow], "a scope's flow");
}

export function visitOf(scope: Scope): Visit {
  return known(scope.visit, "a scope's visit");
}

export function nodeOf(plan: Plan, scope: Scope): PlanNode {
  return known(flowOf(plan, scope).nodes[visitOf(scope).node], "a visit's node");
}

export function parentOf(state: State, scope: Scope): Scope | undefined {
  return scope.parent === undefined ? undefined : state.scopes[scope.parent];
}

/** The next scope up whose deadline binds this one. */
export function timekeeperOf(state: State, scope: Scope): Scope | undefined {
  return scope.undoes === undefined ? parentOf(state, scope) : undefined;
}

/** The scope that a visit, review or unknown effect belongs to, if it is still open. */
export function scopeAround(state: State, id: string): Scope | undefined {
  return id.startsWith("/") ? state.scopes[id.slice(0, id.lastIndexOf("/"))] : undefined;
}

/** Calls `found` with every stored value that a run may still read. */
export function eachLiveValue(state: State, found: (stored: StoredRef) => void): void {
  for (const ref of Object.values(state.fork?.recorded ?? {})) eachStored(ref, found);
  for (const { value } of state.signals?.kept ?? []) eachStored(value, found);
  for (const { receipt } of state.fork?.sent ?? []) eachStored(receipt?.value, found);
  for (const { values, visit, rework, edit, stopping, deeds = [] } of Object.values(state.scopes)) {
    const faults = [rework?.fault, stopping?.fault, visit?.effect?.doubt];
    const refs = [
      ...values,
      ...deeds.map(({ input }) => input),
      ...faults.map((fault) => fault && { fault }),
      ...(visit?.fan?.endings ?? []).map((ending) => ending && refOf(ending)),
      visit?.fan?.input,
      visit?.loop?.last,
      rework?.previous,
      edit?.previous,
    ];
    for (const ref of refs) eachStored(ref, found);
  }
}

/** The name of the node in a visit's id. */
export function nodeNamedBy(visit: string): string {
  return visit.slice(visit.lastIndexOf("/") + 1).replace(/@\d+$/, "");
}

/** Gives a node a value, as its next revision. */
export function write(scope: Scope, node: number, value: Ref): void {
  scope.values[node] = value;
  scope.revisions[node] = (scope.revisions[node] ?? 0) + 1;
}
