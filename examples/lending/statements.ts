// Figures that should agree, and the innocent reasons why they might not.
import { iterativeHypothesisTesting } from "keelson/patterns";
import type { Dossier } from "./facts.ts";

const EXPLANATIONS = {
  rounding: "The figures were rounded.",
  timing: "Customers had not yet paid.",
  salesTax: "The receipts include sales tax.",
};
type Explanation = keyof typeof EXPLANATIONS;

export interface Discrepancy {
  check: string;
  says: string;
  found: number;
  /** The range in which each explanation would put the figure that was found. */
  ranges: Partial<Record<Explanation, [least: number, most: number]>>;
}

const HIGHEST_SALES_TAX = 0.27;

function around(value: number, margin: number): [number, number] {
  return [value - Math.abs(margin), value + Math.abs(margin)];
}

export function discrepanciesIn({ application, latest, before, taxRevenue, bank }: Dossier): Discrepancy[] {
  const all: Discrepancy[] = [];
  const compare = (
    check: string,
    [name, found]: [string, number],
    [other, expected]: [string, number],
    margin: number,
    more: Discrepancy["ranges"] = {},
  ): void => {
    if (Math.abs(found - expected) < 0.5) return;
    const says = `${name}: ${Math.round(found)}. ${other}: ${Math.round(expected)}.`;
    all.push({
      check,
      says,
      found,
      ranges: { rounding: around(expected, Math.max(2, Math.abs(margin))), ...more },
    });
  };
  for (const { year, assets, liabilities, equity, profit, revenue, costs } of before
    ? [latest, before]
    : [latest]) {
    compare(
      "balance sheet",
      [`Assets in ${year}`, assets],
      ["Liabilities and equity", liabilities + equity],
      assets * 0.001,
    );
    compare(
      "profit",
      [`Profit in ${year}`, profit],
      ["Revenue less costs", revenue - costs],
      revenue * 0.001,
    );
  }
  const booked: [string, number] = ["Revenue in the accounts", latest.revenue];
  compare(
    "stated revenue",
    ["Revenue on the application", application.revenue],
    booked,
    latest.revenue * 0.05,
  );
  if (taxRevenue !== undefined)
    compare("tax return", ["Revenue on the tax return", taxRevenue], booked, latest.revenue * 0.02);
  if (!bank) return all;
  const margin = latest.revenue * 0.02;
  const collected = latest.revenue - (latest.receivables - (before ?? latest).receivables);
  const [timing, rounding] = [around(collected, margin), around(latest.revenue, margin)];
  compare("bank receipts", ["Trade receipts at the bank", bank.receipts], booked, margin, {
    timing,
    salesTax: [timing[1], timing[1] + rounding[1] * HIGHEST_SALES_TAX],
  });
  compare(
    "cash",
    ["Cash in the accounts", latest.cash],
    ["The bank's closing balance", bank.closing],
    latest.revenue * 0.005,
  );
  compare(
    "running balance",
    ["Jumps in the bank's balance", bank.unexplained],
    ["Explained by its lines", 0],
    0,
  );
  if (bank.debtPayments > application.debtPayments)
    compare(
      "undeclared debt",
      ["Debt payments at the bank", bank.debtPayments],
      ["Declared", application.debtPayments],
      application.debtPayments * 0.05,
    );
  return all;
}

export function isExplainedBy(explanation: Explanation, { found, ranges }: Discrepancy): boolean {
  const range = ranges[explanation];
  return range !== undefined && range[0] <= found && found <= range[1];
}

export const MISSTATED = "misstated";

/** A figure is called misstated only once every innocent explanation has been tried and has failed. */
export const probing = iterativeHypothesisTesting<Discrepancy, boolean>("discrepancy", {
  propose: ({ ranges }) => [
    ...Object.keys(ranges).map((id) => ({ id, statement: EXPLANATIONS[id as Explanation], prior: 0.3 })),
    { id: MISSTATED, statement: "A figure is misstated.", prior: 0.1 },
  ],
  probes: Object.fromEntries(
    Object.keys(EXPLANATIONS).map((id) => [
      id,
      {
        tests: [id],
        run: ({ task }: { task: Discrepancy }) => isExplainedBy(id as Explanation, task),
      },
    ]),
  ),
  assess: ({ standing, observation: { target, value: fits } }) => ({
    findings: standing
      .filter(({ id }) => fits || id === target || id === MISSTATED)
      .map(({ id }) => ({
        hypothesis: id,
        effect: (id === target) === fits ? "supports" : "refutes",
        reason: `The gap is ${fits ? "within" : "beyond"} what ${target} explains.`,
      })),
  }),
  otherwise: "return",
});
