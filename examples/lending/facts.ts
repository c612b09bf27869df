// All that a rule or a model can learn of an applicant. It has numbers and fixed words alone, so nothing that says
// who the applicant is can be in it: a field that is not named here is dropped as the files are read.
import { z } from "zod";

const money = z.number();
const held = z.number().nonnegative();

export const Application = z.object({
  amount: z.number().positive(),
  months: z.int().positive(),
  /** What the applicant says of the last year. */
  revenue: held,
  debtPayments: held,
  collateral: held,
  yearsTrading: held,
});

export const Accounts = z.object({
  year: z.int(),
  revenue: held,
  costs: held,
  profit: money,
  cash: money,
  receivables: held,
  assets: held,
  liabilities: held,
  equity: money,
});

const Bank = z.object({
  /** Money in, less loans and transfers, over the year of the latest accounts. */
  receipts: money,
  debtPayments: money,
  closing: money,
  /** The sum of the jumps in the running balance that no line explains. */
  unexplained: held,
});

export const Dossier = z.object({
  kind: z.literal("dossier"),
  application: Application,
  latest: Accounts,
  before: Accounts.optional(),
  taxRevenue: held.optional(),
  bank: Bank.optional(),
});
export type Dossier = z.infer<typeof Dossier>;

export const Scored = z.object({
  kind: z.literal("application"),
  amount: z.number().positive(),
  months: z.int().positive(),
  account: z.enum(["overdrawn", "low", "healthy", "none"]),
  history: z.enum(["clear", "paying", "late", "critical"]),
  savings: z.enum(["little", "some", "ample", "unknown"]),
  /** The instalment's share of income, in bands from 1 to 4. */
  burden: z.int().min(1).max(4),
  guarantor: z.boolean(),
  property: z.boolean(),
  otherPlans: z.boolean(),
});
export type Scored = z.infer<typeof Scored>;

export const Facts = z.discriminatedUnion("kind", [Dossier, Scored]);
export type Facts = z.infer<typeof Facts>;
