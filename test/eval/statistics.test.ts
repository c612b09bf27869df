import fc from "fast-check";
import { expect, test } from "vitest";
import { latencyOf } from "../../src/eval/latency.ts";
import {
  differenceInterval,
  percentile,
  rateInterval,
  signFlipTest,
  total,
} from "../../src/eval/statistics.ts";

const pairs = (gains, losses, ties) => [
  ...Array(gains).fill(1),
  ...Array(losses).fill(-1),
  ...Array(ties).fill(0),
];
const close = (...numbers) => numbers.map((number) => expect.closeTo(number, 4));

test("with one run a case, the paired test is McNemar's exact test", () => {
  expect(signFlipTest(pairs(6, 0, 10))).toBe(2 / 2 ** 6);
  expect(signFlipTest(pairs(2, 8, 0))).toBe((2 * (1 + 10 + 45)) / 2 ** 10);
  expect(signFlipTest(pairs(0, 0, 5))).toBe(1);
  // Here 2 ** -n underflows. The normal approximation gives 0.0707.
  expect(signFlipTest(pairs(1550, 1450, 0))).toBeCloseTo(0.0707, 3);
});

test("with repeats, it agrees with trying every choice of signs", () => {
  fc.assert(
    fc.property(fc.array(fc.integer({ min: -3, max: 3 }), { maxLength: 9 }), (differences) => {
      const sums = differences.reduce((all, each) => all.flatMap((sum) => [sum + each, sum - each]), [0]);
      const asUneven = sums.filter((sum) => Math.abs(sum) >= Math.abs(total(differences)));
      expect(signFlipTest(differences)).toBeCloseTo(asUneven.length / sums.length, 12);
    }),
  );
});

test("intervals and percentiles", () => {
  expect(rateInterval(0.8, 10)).toEqual(close(0.4902, 0.9433));
  expect(rateInterval(1, 5)).toEqual(close(0.5655, 1));
  const reach = (1.959964 * Math.sqrt(12.5 + 4.5 - 8 ** 2 / 52)) / 52;
  expect(differenceInterval(pairs(12, 4, 34))).toEqual(close(8 / 52 - reach, 8 / 52 + reach));
  const values = Array.from({ length: 20 }, (_, index) => 20 - index);
  expect([percentile(values, 50), percentile(values, 95), percentile([], 50)]).toEqual([10, 19, null]);
});

test("latency counts attempts and delays, but no interruption or review", async () => {
  async function* journal() {
    yield* [
      { at: 0, type: "attempt.started", attempt: 1 },
      { at: 100, type: "attempt.failed", attempt: 1 },
      { at: 100, type: "task.scheduled", notBefore: 300 },
      { at: 9000, type: "attempt.started", attempt: 2 },
      { at: 50_000, type: "attempt.lost", attempt: 2 },
      { at: 50_000, type: "attempt.started", attempt: 3 },
      { at: 50_010, type: "attempt.started", attempt: 4 },
      { at: 50_030, type: "attempt.succeeded", attempt: 3 },
      { at: 50_040, type: "attempt.succeeded", attempt: 4 },
      { at: 90_000, type: "review.answered" },
    ];
  }
  expect(await latencyOf(journal())).toBe(100 + 200 + 40);
});
