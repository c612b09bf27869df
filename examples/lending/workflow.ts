// Lending: each case is assessed, an officer decides, and the decisions are filed.
import { readFile, stat } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import { effect, invariantsOf, Rejected, workflow } from "keelson";
import { csvText, writeWhole } from "keelson/documents";
import { approvalGate } from "keelson/patterns";
import type { ExploreOptions } from "keelson/testing";
import { z } from "zod";
import { assessment, indexOf } from "./assessment.ts";
import { readApplications, readDossiers } from "./intake.ts";
import { RECOMMENDATIONS } from "./rules.ts";

const Path = z
  .string()
  .min(1)
  .transform((path) => resolve(path));
const Request = z
  .strictObject({
    /** A dossier's folder, a folder of them, or a table of applications. */
    cases: Path,
    decisionsTo: Path,
    /** It is needed only if a column's numbers, such as 1.250, could be read in two ways. */
    decimal: z.enum([".", ","]).optional(),
    policy: Path.default(join(import.meta.dirname, "policy")),
  })
  .refine(({ cases, decisionsTo }) => !`${decisionsTo}${sep}`.startsWith(join(cases, sep)), {
    path: ["decisionsTo"],
    error: "must be outside the cases, or it would replace one or be read as one",
  });

const Decisions = z.object({
  file: z.string(),
  method: z.string(),
  decisions: z.array(
    z.object({
      reference: z.string(),
      decision: z.enum(RECOMMENDATIONS),
      reasons: z.array(z.string()),
      cites: z.array(z.string()),
    }),
  ),
});
type Decisions = z.infer<typeof Decisions>;

function csvOf({ decisions }: Decisions): string {
  const rows = decisions.map(({ reference, decision, reasons, cites }) => [
    reference,
    decision,
    reasons.join(" "),
    cites.join("; "),
  ]);
  return csvText([["reference", "decision", "reasons", "policy"], ...rows]);
}

// The officer may edit any decision, and the edit faces the deny rule too.
const deciding = approvalGate<Decisions, void>("officer", {
  input: Decisions,
  mode: "ask-always",
  deny: {
    unexplained: ({ decisions }) =>
      decisions.some(({ decision, reasons }) => decision !== "approve" && reasons.join("").trim() === ""),
  },
  approvers: {
    role: "loan officer",
    preview: ({ file, method, decisions }) =>
      [
        method,
        ...decisions.map(
          ({ reference, decision, reasons }) => `${reference}: ${decision}. ${reasons.join(" ")}`,
        ),
        `To be filed in ${file}`,
      ].join("\n"),
  },
  action: effect({
    send: (payload: Decisions) =>
      writeWhole(payload.file, csvOf(payload)).catch((error: Error) => {
        throw new Rejected(error.message);
      }),
    idempotent: true,
  }),
  evidence: async ({ payload }) => (await readFile(payload.file, "utf8")) === csvOf(payload),
});

const lending = workflow("lending", { input: Request })
  .step("intake", async ({ input: { cases, decimal } }) => {
    const found = await stat(cases).catch(() => undefined);
    return found?.isDirectory() ? readDossiers(cases, decimal) : readApplications(cases, decimal);
  })
  .step(
    "policy",
    async ({ input }, context) =>
      (await context.index(indexOf(input.policy)).sync({ folder: input.policy })).unread,
  )
  .map(
    "assessed",
    ({ input, intake }) => intake.cases.map(({ facts }) => ({ facts, index: indexOf(input.policy) })),
    assessment,
    { join: "partial", concurrency: 8 },
  )
  .step("cases", ({ intake, assessed }) => {
    const referred = (reason: string) => ({
      recommendation: "refer" as const,
      reasons: [`It was not assessed. ${reason}`],
      cites: [],
      track: "none",
      inconsistencies: [],
      caveats: [],
    });
    return [
      ...assessed.branches.map((branch, index) => ({
        reference: intake.cases[index]?.reference ?? "",
        ...(branch.status === "done" ? branch.value : referred(branch.reason)),
      })),
      ...intake.unread.map(({ reference, reason }) => ({ reference, ...referred(reason) })),
    ];
  })
  .step(
    "proposed",
    ({ input, policy, cases }, { model }): Decisions => ({
      file: input.decisionsTo,
      method: [
        model
          ? `Memos off the fast track are by the model ${model.modelId}.`
          : "No model was used: rules and retrieval alone.",
        ...policy.map(({ file, reason }) => `The policy's ${file} was not read: ${reason}.`),
      ].join(" "),
      decisions: cases.map(({ reference, recommendation, reasons, caveats, cites }) => ({
        reference,
        decision: recommendation,
        reasons: [...reasons, ...caveats],
        cites,
      })),
    }),
  )
  .child("decided", deciding, { input: ({ proposed }) => proposed })
  .done(({ cases, decided }) => ({ ...decided.payload, officer: decided.approvedBy[0], assessments: cases }));

export default lending;

export const invariants = invariantsOf(lending, ({ always, ended, finished }) => ({
  "an officer decides": always(ended("done"), ({ officer }) => officer !== undefined),
  "no case with an inconsistency is recommended": always(finished("cases"), (cases) =>
    cases.every(
      ({ inconsistencies, recommendation }) => inconsistencies.length === 0 || recommendation !== "approve",
    ),
  ),
}));

export const exploration: ExploreOptions = {
  inputs: ["bakery", "printer"].map((name) => ({
    cases: join(import.meta.dirname, "sample", name),
    decisionsTo: "decisions.csv",
  })),
  madeInputs: 0,
  bound: 1,
  samples: 10,
};
