// An invented lender's credit policy. Each concern names the section of the policy folder that it rests on.
import type { Dossier, Facts, Scored } from "./facts.ts";

/** From the most lenient to the least. */
export const RECOMMENDATIONS = ["approve", "refer", "decline"] as const;
export type Recommendation = (typeof RECOMMENDATIONS)[number];

export interface Concern {
  topic: string;
  reason: string;
  weight: number;
}

const [REFER_AT, DECLINE_AT] = [3, 6];
const FAST_TRACK = { dossier: 50_000, application: 4000 };
const YEARLY_RATE = 0.09;

function concern(holds: boolean, weight: number, topic: string, reason: string): Concern[] {
  return holds ? [{ topic, reason, weight }] : [];
}

function ofDossier({ application: asked, latest, bank, taxRevenue }: Dossier): Concern[] {
  const rate = YEARLY_RATE / 12;
  const yearly = ((asked.amount * rate) / (1 - (1 + rate) ** -asked.months)) * Math.min(12, asked.months);
  const cover = latest.profit / (yearly + Math.max(asked.debtPayments, bank?.debtPayments ?? 0));
  return [
    ...concern(
      cover < 1.25,
      cover < 1 ? DECLINE_AT : REFER_AT,
      "Debt service",
      `Profit covers debt payments ${cover.toFixed(2)} times, and 1.25 is needed.`,
    ),
    ...concern(
      latest.liabilities + asked.amount > 4 * latest.equity,
      REFER_AT,
      "Leverage",
      "Debts would be over four times equity.",
    ),
    ...concern(
      asked.amount > FAST_TRACK.dossier && asked.collateral < asked.amount / 2,
      REFER_AT,
      "Collateral",
      "Collateral covers under half of the loan.",
    ),
    ...concern(
      asked.yearsTrading < 2,
      REFER_AT,
      "Trading record",
      "The business has traded for under two years.",
    ),
    ...concern(!bank, REFER_AT, "Missing documents", "There is no bank statement."),
    ...concern(
      taxRevenue === undefined,
      REFER_AT,
      "Missing documents",
      `There is no tax return for ${latest.year}.`,
    ),
  ];
}

function ofApplication({
  account,
  history,
  savings,
  months,
  amount,
  burden,
  guarantor,
  property,
  otherPlans,
}: Scored): Concern[] {
  const isShort = account === "overdrawn" || account === "low";
  return [
    ...concern(isShort, account === "overdrawn" ? 3 : 2, "Liquidity", `The current account is ${account}.`),
    ...concern(savings === "little", 1, "Liquidity", "There are almost no savings."),
    ...concern(
      history === "late" || history === "critical",
      1,
      "Credit history",
      "There are late payments or debts elsewhere.",
    ),
    ...concern(months > 24, months > 36 ? 2 : 1, "Term", `The term is ${months} months.`),
    ...concern(amount > 7500 && !guarantor && !property, 1, "Collateral", "The loan is large and unsecured."),
    ...concern(
      burden === 4 && otherPlans,
      1,
      "Debt service",
      "The instalment is high, beside other instalment plans.",
    ),
  ];
}

export function concernsOf(facts: Facts): Concern[] {
  return facts.kind === "dossier" ? ofDossier(facts) : ofApplication(facts);
}

/** An inconsistency goes to an officer, since it may be a slip. It never declines by itself. */
export function recommendationFor(concerns: readonly Concern[], inconsistencies: number): Recommendation {
  const weight = concerns.reduce((sum, each) => sum + each.weight, 0);
  return weight >= DECLINE_AT ? "decline" : weight >= REFER_AT || inconsistencies > 0 ? "refer" : "approve";
}

export function isSimple(facts: Facts): boolean {
  const { amount } = facts.kind === "dossier" ? facts.application : facts;
  return amount <= FAST_TRACK[facts.kind] && recommendationFor(concernsOf(facts), 0) === "approve";
}
