// One patient, in a minute: chart, protocol, signs, and a critic of the nurse's level.
import { type Context, digestOf, workflow } from "keelson";
import {
  bestChunk,
  chainOfThought,
  contextTriage,
  type FusedContext,
  generatorCritic,
  judgementOrRule,
  multiModalFusion,
  type PromptChain,
  promptChaining,
  type RagResult,
  ragPipeline,
  relevantByKeywords,
  type Submission,
} from "keelson/patterns";
import { type Bias, floorsFor } from "./rules.ts";
import { levelled, type SignName, Signs, signsIn } from "./signs.ts";
import { Level, missingFrom, plausible, READINGS, type Visit } from "./visit.ts";

export interface Case {
  visit: Visit;
  bias: Bias;
  /** The folder of the department's protocol. */
  protocol: string;
}

const SCALE =
  "Levels: 1 resuscitation, 2 emergent, 3 urgent, 4 less urgent, 5 not urgent. Alertness: 1 alert, 2 responds to voice, " +
  "3 responds to pain, 4 unresponsive. A reading that is not recorded may be abnormal. A missed emergency costs most.";

const indexOf = (folder: string): string => `protocol-${digestOf(folder).slice(-16)}`;

/** Once for all the visits of a run. It gives the files that could not be read. */
export async function indexProtocol(folder: string, context: Context): Promise<string[]> {
  const { unread } = await context.index(indexOf(folder)).sync({ folder });
  return unread.map(({ file, reason }) => `${file}: ${reason}`);
}

const charting = multiModalFusion<Case>("chart", {
  inputs: ({ visit }) => [
    {
      name: "readings",
      data: [Object.fromEntries(READINGS.map((name) => [name, plausible(visit)[name] ?? "not recorded"]))],
    },
    { name: "complaint", text: visit.complaint.trim() || "Not recorded." },
    ...(visit.attachments ?? []),
  ],
  tokens: 8000,
  within: "10s",
});

/** What the chart says in words, apart from the readings. */
function notesOf({ parts }: FusedContext): string {
  return parts
    .slice(1)
    .flatMap((part) => (part.status === "failed" ? [] : part.text))
    .join("\n");
}

const noticing = promptChaining("signs", {
  maxRetries: 1,
  steps: (chain: PromptChain<FusedContext>) =>
    chain
      .step("noticed", {
        by: judgementOrRule<{ input: FusedContext }, Signs>("notice", undefined, () => [], {
          instructions:
            "List the signs that this triage chart reports, in any language, each with the chart's own words for it. Leave out what it denies.",
          prompt: ({ input }) => input.content,
          output: Signs,
        }),
        check: (signs, { input }) => {
          const hasPictures = input.parts.some(({ status }) => status === "attached");
          const notes = levelled(notesOf(input));
          return signs
            .filter(({ words }) => !hasPictures && !notes.includes(levelled(words)))
            .map(({ words }) => `The chart does not say "${words}".`);
        },
      })
      .step("all", { by: ({ input, noticed }): Signs => [...signsIn(notesOf(input)), ...noticed] }),
});

const consulting = ragPipeline<Case & { signs: Signs }>("protocol", {
  index: ({ protocol }) => indexOf(protocol),
  question: ({ visit, signs }) =>
    [visit.complaint, ...signs.map(({ words }) => words)].join(" ").trim() || "missing",
  limit: 3,
  // The minute has no room for a model here. The best passage is quoted as it stands.
  answer: bestChunk,
});

const briefing = contextTriage<{ complaint: string; chart: FusedContext; guidance: RagResult }>("brief", {
  tokens: 10_000,
  query: ({ complaint }) => complaint.trim() || "triage",
  relevant: relevantByKeywords,
  sources: ({ chart, guidance }) => [
    { name: "scale", priority: "P0", text: SCALE, stable: true },
    {
      name: "chart",
      priority: "P0",
      text: chart.content.map((part) => (part.type === "text" ? part.text : "")).join("\n"),
    },
    ...guidance.chunks.map(({ id, source, text }) => ({
      name: `${source} ${id}`,
      priority: "P1" as const,
      text,
    })),
  ],
});

interface Facts {
  visit: Visit;
  bias: Bias;
  signs: SignName[];
  brief: string;
}

interface Draft {
  level: number;
  reasons: string[];
  /** Why a reviewer was not heard. */
  unheard: string[];
}

const byRules = chainOfThought<Facts, number>("by-rules", {
  think: ({ problem: { visit, signs, bias } }) => {
    const steps = floorsFor(visit, signs, bias).map(
      ({ level, reason }) => `${reason}: level ${level} at least.`,
    );
    return { steps: steps.length > 0 ? steps : ["No rule sets a floor."], ready: true };
  },
  conclude: ({ problem: { visit, signs, bias } }) => floorsFor(visit, signs, bias)[0]?.level ?? 5,
  maxSteps: 50,
  maxRounds: 1,
});

// It is not told the nurse's level, which it would only echo.
const byModel = workflow<Facts>("by-model")
  .route(
    "thought",
    (_, { model }) => (model ? "model" : "none"),
    {
      model: chainOfThought<string, number>("level", {
        effort: "low",
        instructions: "Give this patient's triage level.",
        output: Level,
      }),
      none: () => ({ answer: 5, steps: [] as string[] }),
    },
    { input: ({ input }) => input.brief },
  )
  .done(({ thought }) => thought);

// A model that is late or fails must not take the rules' word with it.
const reviewers = workflow<Submission<Facts, Draft>>("reviewers")
  .parallel(
    "heard",
    { rules: byRules, model: byModel },
    { join: "partial", within: "25s", input: ({ input }) => input.task },
  )
  .done(({ input: { draft }, heard }) => {
    const higher = Object.values(heard.results).filter(({ answer }) => answer < draft.level);
    const unheard = heard.missing.map(({ name, reason }) => `${name}: ${reason}`);
    const reasons = higher.flatMap(({ steps }) => steps);
    if (higher.length + unheard.length === 0) return { passed: true };
    const level = Math.min(draft.level, ...higher.map(({ answer }) => answer));
    return { issues: [...reasons, ...unheard], proposals: [{ level, reasons, unheard }] };
  });

const checking = generatorCritic<Facts, Draft>("urgency", {
  generator: ({ task }) => ({ level: task.visit.nurseLevel, reasons: [], unheard: [] }),
  critic: reviewers,
  bias: { rank: ({ level }) => -level, toward: "higher urgency" },
  maxRounds: 1,
  within: "30s",
  otherwise: "return",
});

export const opinion = workflow<Case>("opinion", { budget: { time: "60s", calls: 12 } })
  .child("chart", charting)
  .parallel("noticed", { noticing }, { join: "partial", within: "15s", input: ({ chart }) => chart })
  .step("signs", ({ chart, noticed }) => noticed.results.noticing ?? signsIn(notesOf(chart)))
  .child("guidance", consulting, { input: ({ input, signs }) => ({ ...input, signs }) })
  .child("brief", briefing.workflow, {
    input: ({ input, chart, guidance }) => ({ complaint: input.visit.complaint, chart, guidance }),
  })
  .child("checked", checking, {
    input: ({ input, signs, brief }) => ({
      visit: plausible(input.visit),
      bias: input.bias,
      signs: signs.map(({ sign }) => sign),
      brief: `${brief.prefix}\n${brief.body}`,
    }),
  })
  .done(({ input: { visit }, chart, noticed, guidance, checked: { draft, stopped } }) => ({
    id: visit.id ?? "",
    nurseLevel: visit.nurseLevel,
    level: draft.level,
    reasons: draft.reasons,
    missing: missingFrom(plausible(visit)),
    /** Whatever else limits the worth of this opinion. */
    caveats: [
      ...((visit.age ?? 15) < 15 ? ["The rules are for adults."] : []),
      ...(/\p{L}/u.test(visit.complaint) ? [] : ["The complaint is missing or illegible."]),
      ...chart.parts.flatMap((part) =>
        part.status === "failed" ? `${part.name} was not read: ${part.reason}` : [],
      ),
      ...noticed.missing.map(({ reason }) => `Only rules read the notes: ${reason}`),
      ...draft.unheard.map((reason) => `Not heard from the ${reason}`),
      ...(stopped === "deadline" || stopped === "failure" ? ["The check did not finish."] : []),
    ],
    protocol: guidance.citations.map(({ source, quote }) => ({ source, quote })),
  }));
