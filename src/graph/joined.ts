import type { RunError } from "../ports/host.ts";

/** Where something came from: a file, a URL, a tool's output. It may carry more fields. */
export interface Source {
  uri: string;
  position?: string;
  quote?: string;
}

/** A claim that a branch makes. Two claims conflict when they share a subject and differ in value. */
export interface Assertion<Value = unknown> {
  subject: string;
  value: Value;
  sources: readonly Source[];
}

interface BranchFacts {
  /** Its label, or its index in a map. */
  name: string;
  /** Its nested run id. A branch that never started has none. */
  run?: string;
  /** The `sources` of its output and of the assertions in it. */
  sources: readonly Source[];
}

export interface FinishedBranch<Value> extends BranchFacts {
  status: "done";
  value: Value;
}

export interface MissingBranch extends BranchFacts {
  /** `running` is a loser that was kept; `skipped` never started, or skipped itself. */
  status: "failed" | "denied" | "exhausted" | "cancelled" | "timed_out" | "skipped" | "running";
  reason: string;
  error?: RunError;
}

/** The output of a join. Everything in it is in declared order, whichever branch finished first. */
export interface Joined<Results, Value = unknown> {
  /** Whether every branch gave a result. */
  complete: boolean;
  results: Results;
  branches: readonly (FinishedBranch<Value> | MissingBranch)[];
  missing: readonly MissingBranch[];
}

/** An output that makes claims: a list of assertions, or an object with one. */
export type Asserting<Value = unknown> =
  readonly Assertion<Value>[] | { assertions: readonly Assertion<Value>[] };

function listIn(output: unknown, field: string): unknown[] {
  const list: unknown =
    typeof output === "object" && output !== null ? Reflect.get(output, field) : undefined;
  return Array.isArray(list) ? list : [];
}

function isAssertion(item: unknown): item is Assertion {
  const { subject, sources } = (item ?? {}) as Partial<Assertion>;
  return typeof subject === "string" && Array.isArray(sources) && "value" in (item as object);
}

export function assertionsOf(output: unknown): Assertion[] {
  return (Array.isArray(output) ? output : listIn(output, "assertions")).filter(isAssertion);
}

export function sourcesOf(output: unknown): Source[] {
  const all = [...listIn(output, "sources"), ...assertionsOf(output).flatMap(({ sources }) => sources)];
  return all.flatMap((source) => {
    if (typeof source === "string") return [{ uri: source }];
    return typeof (source as Partial<Source> | null)?.uri === "string" ? [source as Source] : [];
  });
}
