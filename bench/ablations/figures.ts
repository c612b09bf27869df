import { rateInterval, total } from "../../src/eval/statistics.ts";

/** What every ablation is given. `folder` is its own, and is removed afterwards. */
export interface Terms {
  folder: string;
  trials: number;
  model?: string;
  contextTokens: number;
  data?: string;
}

/** Rows of figures, by arm and then by measure. `basis` says what stood for the model, and what was injected. */
export interface Findings {
  basis: string;
  rows: Record<string, Record<string, string>>;
}

const shown = (figure: number): string => Number(figure.toPrecision(3)).toLocaleString("en");

/** A share, with Wilson's 95% interval. */
export function share(flags: boolean[]): string {
  const rate = flags.filter(Boolean).length / flags.length;
  const [low, high] = rateInterval(rate, flags.length).map((end) => Math.round(100 * end));
  return `${Math.round(100 * rate)}% (${low}-${high})`;
}

/** A mean, with the reach of its 95% interval by Student's t. */
export function mean(values: number[]): string {
  const { length } = values;
  const middle = total(values) / length;
  const variance = total(values.map((value) => (value - middle) ** 2)) / Math.max(1, length - 1);
  const t = 1.96 + 2.4 / (length - 1) + 3 / (length - 1) ** 2;
  return variance === 0
    ? shown(middle)
    : `${shown(middle)} ± ${Number((t * Math.sqrt(variance / length)).toPrecision(2)).toLocaleString("en")}`;
}

export async function timed<T>(work: () => Promise<T>): Promise<[T, number]> {
  const began = performance.now();
  return [await work(), performance.now() - began];
}

/** Gives each case to every arm in turn, so that a drift of the machine falls on all alike. */
export async function interleaved<Case, Result>(
  cases: Case[],
  arms: Record<string, (given: Case, index: number) => Promise<Result>>,
) {
  const results = Object.fromEntries(Object.keys(arms).map((arm) => [arm, [] as Result[]]));
  for (const [index, given] of cases.entries())
    for (const [arm, run] of Object.entries(arms)) results[arm].push(await run(given, index));
  return Object.entries(results);
}
