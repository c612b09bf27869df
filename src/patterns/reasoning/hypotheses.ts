import { KeelsonError } from "../../index.ts";

/** An explanation to test. `prior` ranks it until there is evidence. */
export interface ProposedHypothesis {
  id: string;
  statement: string;
  prior?: number;
}

/** What one observation means for one hypothesis. */
export interface HypothesisFinding {
  hypothesis: string;
  effect: "supports" | "refutes";
  reason: string;
}

/** One that is refuted stays so, whatever supported it. */
export interface Hypothesis extends ProposedHypothesis {
  status: "standing" | "refuted";
  /** `observation` is an index into the observations. */
  evidence: readonly (Omit<HypothesisFinding, "hypothesis"> & { observation: number })[];
}

const MOST_HYPOTHESES = 1000;

/** Adds those that are new. An id that is taken keeps its record, so nothing refuted comes back. */
export function withProposed(
  known: readonly Hypothesis[],
  proposed: readonly ProposedHypothesis[],
): Hypothesis[] {
  const all = new Map(known.map((hypothesis) => [hypothesis.id, hypothesis]));
  for (const each of proposed)
    if (!all.has(each.id)) all.set(each.id, { ...each, status: "standing", evidence: [] });
  if (all.size > MOST_HYPOTHESES)
    throw new KeelsonError("invalid_output", `There may be at most ${MOST_HYPOTHESES} hypotheses.`);
  return [...all.values()];
}

export function withFindings(
  known: readonly Hypothesis[],
  findings: readonly HypothesisFinding[],
  observation: number,
): Hypothesis[] {
  return known.map((hypothesis) => {
    const added = findings.filter((finding) => finding.hypothesis === hypothesis.id);
    return {
      ...hypothesis,
      status: added.some(({ effect }) => effect === "refutes") ? "refuted" : hypothesis.status,
      evidence: [
        ...hypothesis.evidence,
        ...added.map(({ effect, reason }) => ({ effect, reason, observation })),
      ],
    };
  });
}

/** Those that stand, the favourite first: by evidence, then by prior, then in the order given. */
export function standing(hypotheses: readonly Hypothesis[]): Hypothesis[] {
  return hypotheses
    .filter(({ status }) => status === "standing")
    .sort((a, b) => b.evidence.length - a.evidence.length || (b.prior ?? 0) - (a.prior ?? 0));
}

/** The only one that stands, once something supports it. Being the last one left is not enough. */
export function winnerOf(hypotheses: readonly Hypothesis[]): Hypothesis | undefined {
  const [favourite, rival] = standing(hypotheses);
  return !rival && favourite?.evidence.length ? favourite : undefined;
}
