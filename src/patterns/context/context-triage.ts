import { z } from "zod";
import {
  type AgentOptions,
  type AgentResult,
  agent,
  type Budget,
  type Context,
  excerpt,
  List,
  Settings,
  tool,
  type Workflow,
  workflow,
} from "../../index.ts";
import { asText } from "../delimited.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge } from "../judgement.ts";
import { judgementOrRule } from "../judgement-or-rule.ts";
import { rankByKeywords } from "../keywords.ts";
import { pack, type TriageDecision, type TriagedContext, type Weighed } from "./context-packet.ts";
import {
  type ContextPriority,
  type ContextSource,
  checkSources,
  type InstructionLayers,
  layersOf,
  PRIORITIES,
  textOfFile,
} from "./context-sources.ts";

/** What `relevant` is asked. A model sees only an excerpt of each text. */
export interface RelevanceQuestion {
  query: string;
  sources: readonly { name: string; description?: string; text: string }[];
}

export interface ContextTriageOptions<Input> {
  sources:
    | readonly ContextSource[]
    | ((input: Input, context: Context) => readonly ContextSource[] | PromiseLike<readonly ContextSource[]>);
  /** The most that the prefix and the body may take together. */
  tokens: number;
  /** The task. It is needed unless the input is text, since no other part of an input is shown to a model. */
  query?: (input: Input) => string;
  layers?: InstructionLayers | ((input: Input) => InstructionLayers);
  /** Fetches a source that has neither text nor a file. What is not text is shown as JSON. */
  load?: (name: string, input: Input, context: Context) => unknown;
  /** Classes a source that has no priority, before it is loaded. With no model, it is P1. */
  classify?: Judge<{ query: string; name: string; description?: string }, ContextPriority>;
  /** Names the P1 sources that bear on the query, best first. With no model, it is `relevantByKeywords`. */
  relevant?: Judge<RelevanceQuestion, readonly string[]>;
  budget?: Budget;
}

/** The options of an agent that works from a triaged context. Its read tools get the input as `shared.input`. */
export interface TriagedAgentOptions<Input, Output>
  extends Omit<AgentOptions<never, Output, { input: Input }>, "instructions" | "prompt" | "shared"> {
  instructions?: string;
}

export interface ContextTriage<Input> {
  workflow: Workflow<Input, TriagedContext>;
  /** Triage, and then an agent that has the context and a tool to load what is on demand. */
  agent<Output = string>(
    name: string,
    options?: TriagedAgentOptions<Input, Output>,
  ): Workflow<Input, AgentResult<Output> & { decisions: TriageDecision[] }>;
}

interface Triaged {
  input: unknown;
  packet: TriagedContext;
  onDemand: List<ContextSource>;
}

/** The excerpts that a model ranks take about this many tokens in all. */
const RANKING_TOKENS = 20_000;
const PATTERN = "context-triage";
const CLASSIFYING = instructionsOf(
  "Class the source of context for the query. P0: the task cannot be done safely without it. P1: it may be relevant. " +
    "P2: it is seldom needed. P3: it must not be shown, as with secrets.",
);
const RANKING = instructionsOf("List the names of the sources that bear on the query, best first.");

/** Ranks sources with no model, by the keywords that they share with the query. */
export function relevantByKeywords({ query, sources }: RelevanceQuestion): string[] {
  const ranked = rankByKeywords(
    query,
    sources,
    ({ name, description = "", text }) => `${name} ${description} ${text}`,
  );
  return ranked.map(({ name }) => name);
}

/** Decides what a model is told, within a budget of tokens, and records why. */
export function contextTriage<Input = string>(
  name: string,
  options: ContextTriageOptions<Input>,
): ContextTriage<Input> {
  const where = `The context triage "${String(name)}"`;
  const settings = new Settings(where);
  const inputs: Settings = new Settings(where, "invalid_input");
  settings.only(options, ["sources", "tokens", "query", "layers", "load", "classify", "relevant", "budget"]);
  const { sources, query, layers, load, classify, relevant, budget } =
    options as ContextTriageOptions<unknown>;
  const tokens = settings.count(options.tokens, "tokens");
  for (const [option, given] of Object.entries({ query, load }))
    if (given !== undefined) settings.function(given, option);
  if (typeof sources !== "function") checkSources(sources, load !== undefined, settings);

  const list = async (input: unknown, context: Context): Promise<(ContextSource & { layer?: boolean })[]> => {
    const files = layers ? await layersOf(typeof layers === "function" ? layers(input) : layers, inputs) : [];
    const own =
      typeof sources === "function"
        ? await sources(input, context)
        : sources.map((each) => ({ stable: (each.text ?? each.file) !== undefined, ...each }));
    const all = checkSources(Array.isArray(own) ? [...files, ...own] : own, load !== undefined, inputs);
    return all.map((source, place) => (place < files.length ? { ...source, layer: true } : source));
  };
  const textOf = async (
    { name, text, file }: ContextSource,
    input: unknown,
    context: Context,
  ): Promise<string> => {
    if (text !== undefined) return text;
    if (file !== undefined) return textOfFile(file, context.signal);
    const loaded = await load?.(name, input, context);
    return loaded === undefined ? inputs.refuse(`load gave nothing for "${name}".`) : asText(loaded);
  };
  const classifier = judgementOrRule(`${name}-classify`, classify, (): ContextPriority => "P1", {
    instructions: CLASSIFYING,
    output: z.enum(PRIORITIES),
    maxOutputTokens: 512,
    stream: false,
  });
  const ranker = judgementOrRule<RelevanceQuestion, readonly string[]>(
    `${name}-relevant`,
    relevant,
    relevantByKeywords,
    {
      instructions: RANKING,
      output: z.array(z.string()),
      stream: false,
    },
  );
  const toFetch = (all: readonly Weighed[]): Weighed[] =>
    all.filter(({ priority, text }) => text === undefined && (priority === "P0" || priority === "P1"));
  const rankable = (all: readonly Weighed[]): Weighed[] =>
    all.filter(({ priority, problem }) => priority === "P1" && problem === undefined);

  const triage = workflow<unknown>(`${name}-triage`, { budget, pattern: PATTERN })
    .step("query", ({ input }) => {
      const text = query ? query(input) : input;
      return typeof text === "string"
        ? text
        : inputs.refuse("its input is not text, so it needs a query that gives text.");
    })
    .step("listed", ({ input }, context) => list(input, context))
    .map(
      "classes",
      ({ query, listed }) =>
        listed.flatMap(({ name, description, priority }) => (priority ? [] : { query, name, description })),
      classifier,
    )
    .step("classed", ({ listed, classes }): Weighed[] => {
      const given = classes.results.values();
      return listed.map((source) => ({ ...source, priority: source.priority ?? given.next().value ?? "P3" }));
    })
    .map(
      "texts",
      ({ classed }) => toFetch(classed),
      (source, { input }, context) => textOf(source, input, context),
      {
        join: "partial",
        retry: 2,
      },
    )
    .step("weighed", ({ classed, texts }): Weighed[] => {
      const branches = new Map(toFetch(classed).map(({ name }, place) => [name, texts.branches[place]]));
      return classed.map((source) => {
        const branch = branches.get(source.name);
        if (!branch) return source;
        return branch.status === "done"
          ? { ...source, text: branch.value }
          : { ...source, problem: branch.reason };
      });
    })
    .route(
      "ranked",
      ({ weighed }) => (rankable(weighed).length > 0 ? "some" : "none"),
      { some: ranker, none: (): readonly string[] => [] },
      {
        input: async ({ query, weighed }, context): Promise<RelevanceQuestion> => {
          const all = rankable(weighed);
          const byModel = relevant === undefined ? context.model !== undefined : isModel(relevant);
          const each = byModel ? Math.min(500, Math.floor(RANKING_TOKENS / all.length)) : Infinity;
          const shown = all.map(async ({ name, description, text = "" }) => ({
            name,
            description,
            text: await excerpt(text, each),
          }));
          return { query, sources: await Promise.all(shown) };
        },
      },
    )
    .done(
      ({ query, weighed, ranked }): Omit<Triaged, "input"> => {
        const packet = pack(query, weighed, ranked, tokens);
        const onDemand = weighed.filter((_, place) => packet.decisions[place]?.outcome === "on-demand");
        return { packet, onDemand: List.from(onDemand) };
      },
      { evidence: "caller" },
    );

  const loader = tool({
    kind: "read",
    description: "Loads a source that is listed as not loaded, by its name.",
    input: z.object({ name: z.string() }),
    pattern: PATTERN,
    execute: (asked, context, { input, onDemand }: Omit<Triaged, "packet">) => {
      const source = onDemand.toArray().find((each) => each.name === asked.name);
      if (source) return textOf(source, input, context);
      throw new Error(
        `No such source is on demand. These are: ${Array.from(onDemand, (each) => each.name).join(", ")}.`,
      );
    },
  });
  const withAgent = (
    agentName: string,
    given: TriagedAgentOptions<unknown, unknown> = {},
  ): Workflow<unknown> => {
    const { instructions, steering = [], ...rest } = given;
    const answerer = agent<Triaged, unknown, Omit<Triaged, "packet">>(`${agentName}-agent`, {
      ...rest,
      instructions: ({ packet }) => ({ stable: [instructions, packet.prefix].filter(Boolean).join("\n\n") }),
      prompt: ({ packet }) => [packet.body, packet.query].filter(Boolean).join("\n\n"),
      shared: ({ input, onDemand }) => ({ input, onDemand }),
      steering: [...steering, { tools: { load_source: loader } }],
    });
    return workflow<unknown>(agentName, { pattern: PATTERN })
      .child("triaged", triage)
      .child("answer", answerer, { input: ({ input, triaged }): Triaged => ({ input, ...triaged }) })
      .done(({ answer, triaged }) => ({ ...answer, decisions: triaged.packet.decisions }), {
        evidence: "caller",
      });
  };
  return {
    workflow: workflow<unknown>(name, { pattern: PATTERN })
      .child("triaged", triage)
      .done(({ triaged }) => triaged.packet, { evidence: "caller" }),
    agent: withAgent as ContextTriage<Input>["agent"],
  };
}
