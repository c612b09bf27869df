import {
  differenceInterval,
  type Interval,
  percentile,
  rateInterval,
  signFlipTest,
  total,
} from "./statistics.ts";
import { OUTCOMES, type Outcome, type Trial, totalUsd } from "./trial.ts";

/** How one variant did. A cost is null if it is not known. */
export interface VariantSummary {
  name: string;
  trials: number;
  outcomes: Record<Outcome, number>;
  /** The share of all its trials that were accepted. */
  acceptedRate: number;
  interval: Interval;
  /** `mean` is over the runs that the scorer gave a score. */
  scorers: Record<string, { passed: number; failed: number; errors: number; mean: number | null }>;
  usd: number | null;
  /** The cost of all its trials, over those accepted. Null too if none was. */
  usdPerAccepted: number | null;
  scoringUsd: number | null;
  tokens: number;
  models: string[];
  /** Of the runs that ended `done`, so that failing fast does not look quick. */
  latencyMs: { p50: number | null; p95: number | null };
}

/** The second variant against the first, case by case. */
export interface Comparison {
  /** In accepted rate. Above zero, the second is better. */
  difference: number;
  interval: Interval;
  /** Of the exact paired test, two-sided. */
  pValue: number;
  /** The second's cost for an accepted outcome, over the first's. */
  costRatio: number | null;
  /** The median of how much longer the second took, over the pairs of runs that both ended `done`. */
  latencyDifferenceMs: number | null;
  /** The cases that one had accepted more often than the other, with both counts. Losses come first. */
  changed: { case: string; accepted: [first: number, second: number] }[];
}

function endedDone({ outcome }: Trial): boolean {
  return outcome === "accepted" || outcome === "wrong" || outcome === "scorer_error";
}

export function summarise(
  name: string,
  trials: readonly Trial[],
  scorers: readonly string[],
): VariantSummary {
  const counted = (outcome: Outcome): number => trials.filter((trial) => trial.outcome === outcome).length;
  const tally = (scorer: string): VariantSummary["scorers"][string] => {
    const scores = trials.flatMap((trial) => trial.scores[scorer] ?? []);
    const numbers = scores.flatMap(({ score }) => score ?? []);
    const passed = scores.filter(({ status }) => status === "passed").length;
    return {
      passed,
      failed: numbers.length - passed,
      errors: scores.length - numbers.length,
      mean: numbers.length > 0 ? total(numbers) / numbers.length : null,
    };
  };
  const accepted = counted("accepted");
  const acceptedRate = accepted / trials.length;
  const usd = totalUsd(trials.map((trial) => trial.usd));
  const latencies = trials.filter(endedDone).map(({ latencyMs }) => latencyMs);
  return {
    name,
    trials: trials.length,
    outcomes: Object.fromEntries(OUTCOMES.map((outcome) => [outcome, counted(outcome)])) as Record<
      Outcome,
      number
    >,
    acceptedRate,
    // Repeats of a case are not independent, so they do not narrow it.
    interval: rateInterval(acceptedRate, new Set(trials.map((trial) => trial.case)).size),
    scorers: Object.fromEntries(scorers.map((scorer) => [scorer, tally(scorer)])),
    usd,
    usdPerAccepted: usd === null || accepted === 0 ? null : usd / accepted,
    scoringUsd: totalUsd(trials.map((trial) => trial.scoringUsd)),
    tokens: total(trials.map(({ tokens }) => tokens)),
    models: [...new Set(trials.flatMap(({ models }) => models))].sort(),
    latencyMs: { p50: percentile(latencies, 50), p95: percentile(latencies, 95) },
  };
}

/** The case is the unit, however often it was repeated. Both variants' trials must be in the same order. */
export function compare(first: VariantSummary, second: VariantSummary, trials: readonly Trial[]): Comparison {
  const [before = [], after = []] = [first, second].map(({ name }) =>
    trials.filter(({ variant }) => variant === name),
  );
  const cases = new Map<string, [number, number]>();
  const delays: number[] = [];
  for (const [index, one] of before.entries()) {
    const other = after[index] as Trial;
    const [a, b] = cases.get(one.case) ?? [0, 0];
    cases.set(one.case, [a + Number(one.outcome === "accepted"), b + Number(other.outcome === "accepted")]);
    if (endedDone(one) && endedDone(other)) delays.push(other.latencyMs - one.latencyMs);
  }
  const gain = ([a, b]: [number, number]): number => b - a;
  const gains = [...cases.values()].map(gain);
  const repeats = before.length / cases.size;
  return {
    difference: total(gains) / before.length,
    interval: differenceInterval(gains.map((each) => each / repeats)),
    pValue: signFlipTest(gains),
    costRatio:
      first.usdPerAccepted && second.usdPerAccepted !== null
        ? second.usdPerAccepted / first.usdPerAccepted
        : null,
    latencyDifferenceMs: percentile(delays, 50),
    changed: [...cases]
      .filter(([, accepted]) => gain(accepted) !== 0)
      .sort(([, a], [, b]) => gain(a) - gain(b))
      .map(([id, accepted]) => ({ case: id, accepted })),
  };
}
