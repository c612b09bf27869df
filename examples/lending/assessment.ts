// One case, from its facts to a memo. It is not told whose case it is.
import { digestOf, workflow } from "keelson";
import {
  bestChunk,
  complexityBasedRouting,
  contextTriage,
  type DraftRequest,
  generatorCritic,
  judgementOrRule,
  type RagResult,
  ragPipeline,
  relevantByKeywords,
} from "keelson/patterns";
import { z } from "zod";
import { Facts } from "./facts.ts";
import { type Concern, concernsOf, isSimple, RECOMMENDATIONS, recommendationFor } from "./rules.ts";
import { discrepanciesIn, isExplainedBy, MISSTATED, probing } from "./statements.ts";

const Case = z.object({ facts: Facts, index: z.string() });
type Case = z.infer<typeof Case>;

export const indexOf = (policy: string): string => `policy-${digestOf(policy).slice(-16)}`;

const Memo = z.object({
  recommendation: z.enum(RECOMMENDATIONS),
  reasons: z.array(z.string().min(1)),
  /** Headings of the policy. */
  cites: z.array(z.string()),
});
type Memo = z.infer<typeof Memo>;

export interface Assessment extends Memo {
  track: "fast" | "full";
  inconsistencies: { check: string; says: string }[];
  caveats: string[];
}

type Examined = Case & { concerns: Concern[]; inconsistencies: Assessment["inconsistencies"] };

function topicsOf({ concerns, inconsistencies }: Examined): string {
  return (
    [
      ...new Set([
        ...concerns.map(({ topic }) => topic),
        ...(inconsistencies.length > 0 ? ["Inconsistent statements"] : []),
      ]),
    ].join(". ") || "Approval"
  );
}

const consulting = ragPipeline<Examined>("policy", {
  index: ({ index }) => index,
  question: topicsOf,
  limit: 8,
  // The memo does the reading, so no model is asked here.
  answer: bestChunk,
});

const FAIRNESS =
  "Judge only the ability to repay. Never guess at or mention an applicant's sex, age, marital status, race, religion, " +
  "national origin or receipt of public assistance. Give the specific reasons for anything but an approval.";
const PROTECTED =
  /\b(sex|gender|(fe)?male|wom[ae]n|age|aged|elderly|married|marital|divorced|widow\w*|race|racial|ethnic\w*|religio\w+|nationality|national origin|foreign\w*|immigra\w+|pregnan\w+|disab\w+|public assistance)\b/i;

const sectionOf = ({ heading, source }: { heading?: string; source: string }): string =>
  heading?.split(" > ").at(-1) ?? source;

const briefing = contextTriage<Examined & { policy: RagResult }>("brief", {
  tokens: 4000,
  query: topicsOf,
  relevant: relevantByKeywords,
  sources: ({ facts, concerns, inconsistencies, policy }) => [
    { name: "fair lending", priority: "P0", text: FAIRNESS, stable: true },
    { name: "case", priority: "P0", text: JSON.stringify({ facts, concerns, inconsistencies }) },
    ...policy.chunks.map((chunk) => ({
      name: `policy ${chunk.id}`,
      priority: "P1" as const,
      text: `Heading: ${sectionOf(chunk)}\n${chunk.text}`,
    })),
    { name: "the applicant's identity", priority: "P3" },
  ],
});

type Briefed = Examined & { brief: string; sections: string[] };

function memoByRules({ concerns, inconsistencies, sections, ...rest }: Briefed): Memo {
  const topics = topicsOf({ ...rest, concerns, inconsistencies });
  const named = sections.filter((section) => topics.includes(section));
  return {
    recommendation: recommendationFor(concerns, inconsistencies.length),
    reasons: [
      ...inconsistencies.map(({ says }) => `The statements disagree. ${says}`),
      ...concerns.map(({ reason }) => reason),
    ],
    cites: named.length > 0 ? named : sections.slice(0, 1),
  };
}

const complying = generatorCritic<Briefed, Memo>("compliance", {
  generator: judgementOrRule<DraftRequest<Briefed, Memo>, Memo>(
    "memo",
    undefined,
    ({ task }) => memoByRules(task),
    {
      instructions:
        "Write the credit memo for a loan officer. Give the main reasons in plain words, with any risk that the rules missed. Cite the policy by its headings.",
      prompt: ({ task, issues }) =>
        [task.brief, ...issues.map(({ message }) => `Your last memo was sent back: ${message}`)].join("\n"),
      output: Memo,
    },
  ),
  critic: ({ task, draft: { recommendation, reasons, cites } }) => {
    const least = recommendationFor(task.concerns, task.inconsistencies.length);
    return [
      RECOMMENDATIONS.indexOf(recommendation) < RECOMMENDATIONS.indexOf(least) &&
        `The policy allows nothing more lenient than "${least}".`,
      recommendation !== "approve" &&
        reasons.length === 0 &&
        "An adverse recommendation needs specific reasons.",
      reasons.some((reason) => PROTECTED.test(reason)) && "A reason speaks of a protected attribute.",
      cites.length === 0 && task.sections.length > 0 && "It cites no policy.",
      ...cites.map(
        (heading) =>
          !task.sections.includes(heading) && `The policy that was retrieved has no heading "${heading}".`,
      ),
    ].filter((issue) => issue !== false);
  },
  maxRounds: 3,
  within: "5m",
});

const full = workflow<Case>("full")
  .step("discrepancies", ({ input: { facts } }) => (facts.kind === "dossier" ? discrepanciesIn(facts) : []))
  .map("probed", ({ discrepancies }) => discrepancies, probing)
  .step(
    "examined",
    ({ input, discrepancies, probed }): Examined => ({
      ...input,
      concerns: concernsOf(input.facts),
      inconsistencies: discrepancies
        .filter((_, index) => (probed.results[index]?.winner?.id ?? MISSTATED) === MISSTATED)
        .map(({ check, says }) => ({ check, says })),
    }),
  )
  .child("policy", consulting, { input: ({ examined }) => examined })
  .child("brief", briefing.workflow, { input: ({ examined, policy }) => ({ ...examined, policy }) })
  .step(
    "briefed",
    ({ examined, policy, brief }): Briefed => ({
      ...examined,
      brief: `${brief.prefix}\n${brief.body}`,
      sections: [...new Set(policy.chunks.map(sectionOf))],
    }),
  )
  .child("memo", complying, {
    input: ({ briefed }) => briefed,
    onError: () => undefined,
    onExhausted: () => undefined,
  })
  .done(
    ({ briefed, memo }): Assessment => ({
      ...(memo?.draft ?? memoByRules(briefed)),
      track: "full",
      inconsistencies: briefed.inconsistencies,
      caveats: memo ? [] : ["No memo passed the compliance check, so this one is the rules' own."],
    }),
  );

const routing = complexityBasedRouting<Case, Assessment>("track", {
  classify: ({ facts }) => (isSimple(facts) ? "direct" : "reasoned"),
  tiers: {
    direct: {
      by: ({ facts }) => ({
        recommendation: "approve",
        reasons: concernsOf(facts).map(({ reason }) => reason),
        cites: [],
        track: "fast",
        inconsistencies: [],
        caveats: [],
      }),
    },
    reasoned: { by: full },
    extended: false,
  },
  // A small loan is no simple case if its figures differ by more than rounding.
  accept: ({ input: { facts }, tier }) =>
    tier !== "direct" ||
    facts.kind !== "dossier" ||
    discrepanciesIn(facts).every((each) => isExplainedBy("rounding", each)),
});

export const assessment = workflow("assessment", { input: Case, budget: { time: "4h", calls: 12 } })
  .child("routed", routing)
  .done(({ routed }) => routed.answer);
