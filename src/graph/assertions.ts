import { KeelsonError } from "../core/error.ts";
import { digestOf } from "../values/digest.ts";
import type { Awaitable } from "./effect.ts";
import { type Assertion, assertionsOf, type Joined } from "./joined.ts";

/** An assertion with the branch and nested run that made it. */
export interface Claim<Value> extends Assertion<Value> {
  origin: { branch: string; run?: string };
}

/** Every claim about one subject. */
export interface Conflict<Value> {
  subject: string;
  claims: readonly Claim<Value>[];
}

export interface Settlement<Value> {
  value: Value;
  reason: string;
}

export interface Fact<Value> extends Conflict<Value>, Settlement<Value> {
  /** Whether the claims differed. The ones that lost are still in `claims`. */
  contested: boolean;
}

/** The output of a resolving node. */
export interface Resolved<Value> {
  facts: readonly Fact<Value>[];
  /** The conflicts that the resolver left standing. */
  conflicts: readonly Conflict<Value>[];
}

/** Groups a join's assertions by subject, and asks `settle` about each subject whose claims differ. */
export async function resolveClaims(
  joined: Joined<unknown>,
  settle: (conflict: Conflict<unknown>) => Awaitable<Settlement<unknown> | undefined>,
): Promise<Resolved<unknown>> {
  const bySubject = new Map<string, Claim<unknown>[]>();
  for (const branch of joined.branches) {
    if (branch.status !== "done") continue;
    const listed: unknown = Array.isArray(branch.value) ? branch.value : Object(branch.value).assertions;
    const assertions = assertionsOf(branch.value);
    if (!Array.isArray(listed) || listed.length !== assertions.length) {
      const message = `The branch "${branch.name}" must return assertions, each with a subject, a value and sources.`;
      throw new KeelsonError("invalid_output", message);
    }
    for (const assertion of assertions) {
      const claims = bySubject.get(assertion.subject) ?? [];
      claims.push({ ...assertion, origin: { branch: branch.name, run: branch.run } });
      bySubject.set(assertion.subject, claims);
    }
  }
  const facts: Fact<unknown>[] = [];
  const conflicts: Conflict<unknown>[] = [];
  for (const [subject, claims] of bySubject) {
    const contested = new Set(claims.map(({ value }) => digestOf(value))).size > 1;
    const settlement = contested
      ? await settle({ subject, claims })
      : { value: claims[0]?.value, reason: "No claim differs." };
    if (settlement)
      facts.push({ subject, value: settlement.value, reason: settlement.reason, contested, claims });
    else conflicts.push({ subject, claims });
  }
  return { facts, conflicts };
}
