import type { Joined } from "../../index.ts";
import { type Critique, refusal } from "./critique.ts";

export type Verdicts = Readonly<Record<string, Critique>>;

/** Each critic's word, from a join of them. One that gave none has not passed the draft. */
export function verdictsIn({ branches }: Joined<unknown, Critique>, labels?: readonly string[]): Verdicts {
  return Object.fromEntries(
    branches.map((branch, index) => {
      const label = labels?.[index] ?? branch.name;
      if (branch.status === "done") return [label, branch.value];
      return [label, { ...refusal(`"${label}" gave no verdict: ${branch.reason}`), missing: branch.reason }];
    }),
  );
}

/** The score that at least `count` critics gave or bettered. Those that passed the draft count first. */
export function scoreOf(verdicts: Verdicts, count: number): number {
  const ranked = Object.values(verdicts).sort(
    (a, b) => Number(b.passed) - Number(a.passed) || b.score - a.score,
  );
  return Math.min(...ranked.slice(0, count).map(({ score }) => score));
}

/** Several critiques as one. An outvoted blocker stays as a minor issue, and as it was in `verdicts`. */
export function merged(verdicts: Verdicts, passed: boolean, score: number): Critique {
  const each = Object.entries(verdicts);
  const issues = each.flatMap(([critic, { issues }]) =>
    issues.map((issue) => ({
      ...issue,
      critic: issue.critic === undefined ? critic : `${critic}/${issue.critic}`,
      severity: passed ? ("minor" as const) : issue.severity,
    })),
  );
  const unexplained = !passed && each.every(([, verdict]) => verdict.passed);
  return {
    passed,
    score,
    issues: unexplained ? [...issues, ...refusal("The critics' policy did not pass it.").issues] : issues,
    proposals: each.flatMap(([, { proposals }]) => proposals),
    verdicts,
  };
}
