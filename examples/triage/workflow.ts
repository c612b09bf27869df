// A second opinion on a nurse's triage level, which can only raise it. Not for clinical use.
import { join, resolve } from "node:path";
import { invariantsOf, workflow } from "keelson";
import { approvalGate } from "keelson/patterns";
import type { ExploreOptions } from "keelson/testing";
import { z } from "zod";
import { indexProtocol, opinion } from "./opinion.ts";
import { BIASES } from "./rules.ts";
import { readVisits, type Unassessed, Visit } from "./visit.ts";

const NOTICE = "Not for clinical use. This is a software example, and no medical device.";

const Path = z
  .string()
  .min(1)
  .transform((path) => resolve(path));
const Request = z.strictObject({
  /** A table's path, or the visits themselves. */
  visits: z.union([Path, z.array(Visit).min(1)]),
  bias: z.enum(BIASES).default("high"),
  protocol: Path.default(join(import.meta.dirname, "protocol")),
});

interface Advice {
  notice: string;
  method: string;
  opinions: {
    id: string;
    nurseLevel: number;
    level: number;
    reasons: string[];
    missing: string[];
    caveats: string[];
  }[];
  unassessed: Unassessed[];
}

function preview({ notice, method, opinions, unassessed }: Advice): string {
  const lines = opinions.map(({ id, nurseLevel, level, reasons, missing, caveats }) =>
    [
      `${id}: ${level < nurseLevel ? `raise from ${nurseLevel} to ${level}` : `no reason found to raise ${level}`}.`,
      ...reasons,
      ...(missing.length > 0 ? [`Not recorded: ${missing.join(", ")}.`] : []),
      ...caveats,
    ].join(" "),
  );
  return [
    notice,
    method,
    ...lines,
    ...unassessed.map(({ id, reason }) => `${id}: not assessed. ${reason}`),
  ].join("\n");
}

const signOff = approvalGate<Advice>("nurse", {
  deny: { lowers: ({ opinions }) => opinions.some(({ level, nurseLevel }) => level > nurseLevel) },
  allow: {
    agreesOnWholeChart: ({ opinions, unassessed }) =>
      unassessed.length === 0 &&
      opinions.every(
        ({ level, nurseLevel, missing, caveats }) =>
          level === nurseLevel && missing.length + caveats.length === 0,
      ),
  },
  approvers: { role: "triage nurse", preview },
});

const triage = workflow("triage", { input: Request })
  .step("read", ({ input: { visits } }) =>
    typeof visits === "string"
      ? readVisits(visits)
      : {
          visits: visits.map((visit, index) => ({ ...visit, id: visit.id ?? `visit ${index + 1}` })),
          unassessed: [],
        },
  )
  .step("unread", ({ input }, context) => indexProtocol(input.protocol, context))
  .map(
    "seen",
    ({ input: { bias, protocol }, read }) => read.visits.map((visit) => ({ visit, bias, protocol })),
    opinion,
    {
      join: "partial",
      concurrency: 8,
    },
  )
  .step("advice", ({ read, unread, seen }, { model }) => ({
    notice: NOTICE,
    method: [
      model
        ? `Rules, retrieval and the model ${model.modelId}.`
        : "No model was used: rules and retrieval alone.",
      ...unread.map((file) => `Left out of the protocol: ${file}.`),
    ].join(" "),
    opinions: [...seen.results],
    unassessed: [
      ...read.unassessed,
      ...seen.missing.map(({ name, reason }) => ({ id: read.visits[Number(name)]?.id ?? name, reason })),
    ],
  }))
  .child("signed", signOff, { input: ({ advice }) => advice })
  .done(({ advice, signed }) => ({ ...advice, approvedBy: signed.approvedBy }));

export default triage;

export const invariants = invariantsOf(triage, ({ always, finished }) => ({
  "urgency is never lowered": always(finished("advice"), ({ opinions }) =>
    opinions.every(({ level, nurseLevel }) => level <= nurseLevel),
  ),
  "every visit is accounted for": always(
    finished("advice"),
    ({ opinions, unassessed }, { read }) =>
      !!read && opinions.length + unassessed.length === read.visits.length + read.unassessed.length,
  ),
}));

const calm = {
  age: 40,
  alertness: 1,
  pain: 2,
  systolic: 120,
  pulse: 70,
  breaths: 16,
  celsius: 36.8,
  saturation: 99,
};
const holding = (visit: Visit): unknown => ({ visits: [visit], unassessed: [] });
export const exploration: ExploreOptions = {
  inputs: [{ visits: "visits.csv" }],
  standIns: {
    read: [
      holding({ ...calm, nurseLevel: 4, complaint: "chest pain" }),
      holding({ ...calm, nurseLevel: 1, complaint: "cut finger" }),
      holding({ nurseLevel: 5, complaint: "" }),
    ],
    "level-think": [{ steps: ["The pain may be cardiac."], ready: true }],
  },
  madeInputs: 0,
  bound: 1,
  samples: 10,
};
