/** The ends of a 95% interval. */
export type Interval = [low: number, high: number];

const Z = 1.959964;

export function total(numbers: readonly number[]): number {
  return numbers.reduce((sum, each) => sum + each, 0);
}

/** By nearest rank, so it is always a value that was seen. */
export function percentile(values: readonly number[], percent: number): number | null {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? null;
}

/** Wilson's score interval for a rate. */
export function rateInterval(rate: number, count: number): Interval {
  const middle = rate + Z ** 2 / (2 * count);
  const reach = Z * Math.sqrt((rate * (1 - rate)) / count + Z ** 2 / (4 * count ** 2));
  const scale = 1 + Z ** 2 / count;
  return [rate === 0 ? 0 : (middle - reach) / scale, rate === 1 ? 1 : (middle + reach) / scale];
}

/**
 * Agresti and Min's interval for the mean of paired differences, each from -1 to 1. It adds half a case to
 * each of the four ways that a pair can go, so a few cases that all agree do not look like certainty.
 */
export function differenceInterval(differences: readonly number[]): Interval {
  const count = differences.length + 2;
  const mean = total(differences) / count;
  const variance = (total(differences.map((each) => each ** 2)) + 1) / count - mean ** 2;
  const reach = Z * Math.sqrt(variance / count);
  return [Math.max(-1, mean - reach), Math.min(1, mean + reach)];
}

/**
 * The exact two-sided chance of a total this uneven, if each whole-number difference were as likely to have
 * the other sign. For differences of 1 and -1 it is McNemar's exact test.
 */
export function signFlipTest(differences: readonly number[]): number {
  const sizes = differences.map(Math.abs).filter((size) => size > 0);
  const lesserSide = (total(sizes) - Math.abs(total(differences))) / 2;
  // The chance that the differences so far put each sum on one side.
  const chances = new Float64Array(lesserSide + 1).fill(1, 0, 1);
  for (const size of sizes) {
    for (let sum = lesserSide; sum >= 0; sum--)
      chances[sum] = ((chances[sum] ?? 0) + (sum < size ? 0 : (chances[sum - size] ?? 0))) / 2;
  }
  return Math.min(1, 2 * total([...chances]));
}
