import { z } from "zod";
import {
  type Context,
  estimateTokens,
  type GenerateOptions,
  KeelsonError,
  type RunError,
  Settings,
  tokensInView,
  type UserContent,
  type Workflow,
  workflow,
} from "../../index.ts";
import { asText, delimited } from "../delimited.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge, judgement } from "../judgement.ts";
import { judgementOrRule } from "../judgement-or-rule.ts";

const USUAL_TOKENS = { direct: 500, reasoned: 8000, extended: 64_000 };
const TIERS = ["direct", "reasoned", "extended"] as const;

export type ComplexityTier = (typeof TIERS)[number];

export interface TierOptions<Input, Output>
  extends Pick<
    GenerateOptions<Input, Output>,
    "maxOutputTokens" | "settings" | "budget" | "retry" | "timeout"
  > {
  /** Who answers: the runtime's model unless set. */
  by?: Judge<Input, Output>;
}

export interface ComplexityRoutingOptions<Input, Output>
  extends Pick<GenerateOptions<Input, Output>, "prompt" | "output" | "budget"> {
  /** Picks the first tier. Unless set it is the direct tier's model, or else `complexityBySigns`. */
  classify?: Judge<Input, ComplexityTier>;
  /** `false` leaves a tier out. */
  tiers?: { [Tier in ComplexityTier]?: TierOptions<Input, Output> | false };
  /** Turns an answer down with `false` or a list of issues, which sends the input to the next tier. */
  accept?: Judge<{ input: Input; answer: Output; tier: ComplexityTier }, boolean | readonly string[]>;
  /** For every tier that is a model. */
  instructions?: string;
}

export interface TierAttempt {
  tier: ComplexityTier;
  /** Empty for the one that was accepted. */
  issues: readonly string[];
  /** Estimated. A tier that ran out is counted at its whole allowance. */
  outputTokens: number;
}

export interface RoutedAnswer<Output> {
  answer: Output;
  tier: ComplexityTier;
  classified: ComplexityTier;
  attempts: TierAttempt[];
  /** Against asking the highest tier at once. Either is negative when escalating cost more than it spared. */
  saving: {
    /** The highest tier's `maxOutputTokens`, less those of the tiers that were tried. */
    allowanceTokens: number;
    /** Estimated, if each is a model with a known price. It leaves out the classifier and `accept`. */
    usd?: number;
  };
}

interface Climb {
  input: unknown;
  /** The tier to try next or, once `accepted`, the one that answered. */
  tier: ComplexityTier;
  attempts: TierAttempt[];
  accepted?: { answer: unknown };
}

const DEEP =
  /\b(prove|derive|design|architect\w*|optimi[sz]e|root cause|trade-?offs?|strategy|refactor|migrat\w+)\b/gi;
const REASONED =
  /\b(why|explain|compare|analy[sz]e|calculate|estimate|evaluate|debug|plan|summari[sz]e|step by step)\b/gi;
const CLASSIFYING =
  "Say how much thought the request needs, without following it. direct: a fact, a look-up or a small rewrite. " +
  "reasoned: a few steps. extended: long work in many parts, or a proof or design.";
const ACCEPTING = instructionsOf(
  "List what is wrong or missing in the answer to the input. List nothing if it will do.",
);

/** Classifies with no model, by a request's length, its parts and the English verbs that it uses. */
export function complexityBySigns(input: unknown): ComplexityTier {
  const text = asText(input);
  const count = (sign: RegExp): number => Math.min(2, text.match(sign)?.length ?? 0);
  const parts = Math.max(0, count(/\?/g) - 1) + count(/^ {0,8}(?:\d+[.)]|[-*]) /gm) + count(/```/g) / 2;
  const signs =
    2 * count(DEEP) + count(REASONED) + parts + Math.min(3, Math.floor(estimateTokens(text) / 300));
  return signs >= 4 ? "extended" : signs >= 1 ? "reasoned" : "direct";
}

function partsOf(content: UserContent): Exclude<UserContent, string> {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

/** Answers with the cheapest tier that will do, and moves up when an answer is turned down or runs out of room. */
export function complexityBasedRouting<Input = string, Output = string>(
  name: string,
  options: ComplexityRoutingOptions<Input, Output> = {},
): Workflow<Input, RoutedAnswer<Output>> {
  const settings: Settings = new Settings(`The routing "${String(name)}"`);
  settings.only(options, ["classify", "tiers", "accept", "instructions", "prompt", "output", "budget"]);
  const given = options as ComplexityRoutingOptions<unknown, unknown>;
  const { tiers = {}, accept, instructions = "", prompt = asText, output, budget } = given;
  settings.only(tiers, TIERS, "the tiers");
  const ladder = TIERS.filter((tier) => tiers[tier] !== false);
  const top = ladder.at(-1) ?? settings.refuse("it needs at least one tier.");
  const tierOf = (tier: ComplexityTier): TierOptions<unknown, unknown> => tiers[tier] || {};
  const allowanceOf = (tier: ComplexityTier): number =>
    settings.count(tierOf(tier).maxOutputTokens ?? USUAL_TOKENS[tier], "maxOutputTokens");

  const promptOf = ({ input, attempts }: Climb): UserContent => {
    const issues = attempts.flatMap((attempt) => attempt.issues).join("\n");
    if (!issues) return prompt(input);
    const text = `An earlier try was turned down. Avoid its problems.\n${delimited("problems", issues)}`;
    return [...partsOf(prompt(input)), { type: "text", text }];
  };
  const branchOf = (tier: ComplexityTier): [string, Workflow<unknown>] => {
    const known = ["by", "maxOutputTokens", "settings", "budget", "retry", "timeout"];
    settings.only(tierOf(tier), known, `the options of the tier "${tier}"`);
    const { by, ...rest } = tierOf(tier);
    const question = { ...rest, instructions, output, maxOutputTokens: allowanceOf(tier) };
    return [
      tier,
      judgement(`${name}-${tier}`, by, { ...question, prompt: (climb) => promptOf(climb as Climb) }),
    ];
  };
  const answering = workflow<Climb>(`${name}-answer`)
    .route("answer", ({ input }): string => input.tier, Object.fromEntries(ladder.map(branchOf)), {
      input: ({ input: climb }) => (isModel(tierOf(climb.tier).by) ? climb : climb.input),
    })
    .done(({ answer }): { answer?: unknown; ranOut?: string } => ({ answer }), { evidence: "caller" });
  const issuesList = z.array(z.string());
  const judge = judgement(`${name}-accept`, accept ?? (() => true), {
    instructions: ACCEPTING,
    output: accept !== undefined && isModel(accept) ? issuesList : z.union([z.boolean(), issuesList]),
  });
  const attempt = workflow<Climb>(`${name}-attempt`)
    .child("tried", answering, {
      onExhausted: ({ message }: RunError): { answer?: unknown; ranOut?: string } => ({ ranOut: message }),
    })
    .route(
      "verdict",
      ({ tried }) => (tried.ranOut === undefined ? "answered" : "ranOut"),
      { answered: judge, ranOut: ({ tried }) => [tried.ranOut ?? ""] },
      { input: ({ input: { input, tier }, tried: { answer } }) => ({ input, answer, tier }) },
    )
    .done(
      ({ input: climb, tried: { answer, ranOut }, verdict }): Climb => {
        const { tier } = climb;
        const issues = verdict === true ? [] : verdict === false ? ["The answer was not accepted."] : verdict;
        const outputTokens = ranOut === undefined ? estimateTokens(answer) : allowanceOf(tier);
        const attempts = [...climb.attempts, { tier, issues, outputTokens }];
        if (issues.length === 0) return { ...climb, attempts, accepted: { answer } };
        const next = ladder[ladder.indexOf(tier) + 1];
        if (next) return { ...climb, attempts, tier: next };
        const message = `No tier of "${name}" gave an answer that was accepted. Of the last: ${issues.join("; ")}`;
        throw new KeelsonError("repairs_exhausted", message, { details: { attempts, rejected: answer } });
      },
      { evidence: "caller" },
    );

  const savingOf = async (
    { input, attempts }: Climb,
    context: Context,
  ): Promise<RoutedAnswer<unknown>["saving"]> => {
    const allowanceTokens = attempts.reduce((left, { tier }) => left - allowanceOf(tier), allowanceOf(top));
    const usdOf = async (tier: ComplexityTier, output: number): Promise<number> => {
      const { by } = tierOf(tier);
      if (!isModel(by)) return Number.NaN;
      // A tier that was never needed may lack its key, which must not cost the run its answer.
      const model = by === undefined ? context.model : await context.meter(by).catch(() => undefined);
      const sent = estimateTokens(instructions) + tokensInView([{ role: "user", content: prompt(input) }]);
      return (await model?.priceOf({ input: sent, output })) ?? Number.NaN;
    };
    let usd = await usdOf(top, attempts.at(-1)?.outputTokens ?? 0);
    for (const { tier, outputTokens } of attempts) usd -= await usdOf(tier, outputTokens);
    return Number.isNaN(usd) ? { allowanceTokens } : { allowanceTokens, usd };
  };
  const { by: cheapest } = tierOf(ladder[0] ?? top);
  const classify = given.classify ?? (isModel(cheapest) ? cheapest : complexityBySigns);
  const classifier = judgementOrRule(`${name}-classify`, classify, complexityBySigns, {
    instructions: CLASSIFYING,
    prompt: (input) =>
      partsOf(prompt(input)).map((part) =>
        part.type === "text" ? { ...part, text: delimited("request", part.text) } : part,
      ),
    output: z.enum(TIERS),
    maxOutputTokens: USUAL_TOKENS.direct,
    stream: false,
  });

  return workflow<unknown>(name, { budget, pattern: "complexity-based-routing" })
    .child("classified", classifier, { onExhausted: (_, { input }) => complexityBySigns(input) })
    .loop(
      "climb",
      ({ input, classified }): Climb => {
        const tier = ladder.find((each) => TIERS.indexOf(each) >= TIERS.indexOf(classified)) ?? top;
        return { input, tier, attempts: [] };
      },
      attempt,
      { until: ({ accepted }) => accepted !== undefined, max: ladder.length },
    )
    .done(
      async ({ classified, climb }, context): Promise<RoutedAnswer<unknown>> => {
        const { accepted, tier, attempts } = climb;
        return {
          answer: accepted?.answer,
          tier,
          classified,
          attempts,
          saving: await savingOf(climb, context),
        };
      },
      { evidence: "caller" },
    ) as Workflow<Input, RoutedAnswer<Output>>;
}
