import type { Unread } from "../../documents/index.ts";
import {
  type Attempts,
  type Awaitable,
  type Budget,
  type Context,
  type IndexContent,
  type IndexDocument,
  type IndexOptions,
  type MetadataFilter,
  type SearchIndex,
  Settings,
  type Workflow,
  workflow,
} from "../../index.ts";
import { instructionsOf } from "../instructions.ts";
import type { Judge } from "../judgement.ts";
import { judgementOrRule } from "../judgement-or-rule.ts";
import {
  CITED_ANSWER,
  type CitedAnswer,
  faultsOf,
  fitted,
  type RetrievedChunk,
  type ShownChunk,
  shownOf,
} from "./citations.ts";

/** What an answerer is given. The best chunk is first. */
export interface RagRequest {
  question: string;
  chunks: readonly ShownChunk[];
}

export interface RagPipelineOptions<Input> extends IndexOptions, Pick<Attempts, "retry" | "timeout"> {
  /** The index's name; the pattern's unless set. */
  index?: string | ((input: Input) => string);
  /**
   * What each run brings the index up to date with. A function is given the index's name and not the input, since
   * runs share an index. Without this, the index is searched as it stands.
   */
  content?:
    | readonly IndexDocument[]
    | Extract<IndexContent, { folder: string }>
    | ((index: string, context: Context) => Awaitable<IndexContent>);
  /** It is needed unless the input is text. */
  question?: (input: Input) => string;
  /** Which sources this input may see. */
  where?: (input: Input, context: Context) => Awaitable<MetadataFilter>;
  /** The most chunks that are retrieved; 20 unless set. */
  limit?: number;
  /** The room for those that are kept; 4,000 unless set. */
  tokens?: number;
  /** The runtime's model unless set. With no model, the answer is the best chunk. */
  answer?: Judge<RagRequest, CitedAnswer>;
  instructions?: string;
  /** How many more tries wrong citations may ask for; 2 unless set. */
  maxRetries?: number;
  budget?: Budget;
}

export interface RagResult {
  /** `null` if nothing was found, or what was found does not answer the question. */
  answer: string | null;
  citations: (RetrievedChunk & { quote: string })[];
  /** Those that the answerer saw. */
  chunks: readonly RetrievedChunk[];
  /** How many more were retrieved. */
  dropped: number;
  /** What of the content is not searched. */
  unread: readonly Unread[];
}

const INDEXING = ["index", "content", "embedding", "reranker", "chunkSize", "chunkOverlap"];
const ASKING = ["question", "where", "limit", "tokens", "answer", "instructions", "maxRetries"];
const ANSWERING =
  "Answer `question` from `chunks` alone. After each claim put the id of its chunk, as in [c1]. In `citations`, give " +
  "each such id with the words that bear the claim out, copied exactly. If the chunks do not answer it, give null.";
/** What a prompt may take beside its chunks. */
const OTHER_TOKENS = 100_000;

/** Quotes the best chunk as it stands. As `answer`, it keeps the runtime's model out of the pipeline. */
export function bestChunk({ chunks }: RagRequest): CitedAnswer {
  const citations = chunks.slice(0, 1).map(({ id, text }) => ({ id, quote: text }));
  return { answer: citations[0]?.quote ?? null, citations };
}

/** Indexes what changed, retrieves, and answers from the chunks that fit. Each citation is checked against them. */
export function ragPipeline<Input = string>(
  name: string,
  given: RagPipelineOptions<Input> = {},
): Workflow<Input, RagResult> {
  const where = `The RAG pipeline "${String(name)}"`;
  const [settings, inputs] = [new Settings(where), new Settings(where, "invalid_input")];
  settings.only(given, [...INDEXING, ...ASKING, "retry", "timeout", "budget"]);
  const options = given as RagPipelineOptions<unknown>;
  const { index = name, content, embedding, reranker, chunkSize, chunkOverlap, retry, timeout } = options;
  for (const part of ["question", "where"] as const)
    if (options[part] !== undefined) settings.function(options[part], part);
  // An iterator would be spent by the first run, and the second would then empty the index.
  if (
    !["undefined", "function"].includes(typeof content) &&
    !Array.isArray(content) &&
    !Object(content).folder
  )
    settings.refuse("content must be a list of documents, { folder }, or a function that gives them.");
  const limit = settings.count(options.limit ?? 20, "limit");
  const tokens = settings.count(options.tokens ?? 4000, "tokens");
  const max = settings.count(options.maxRetries ?? 2, "maxRetries", 0);

  const nameFor = (input: unknown): string => (typeof index === "function" ? index(input) : index);
  const open = (input: unknown, context: Context): SearchIndex =>
    context.index(nameFor(input), { embedding, reranker, chunkSize, chunkOverlap });
  const answerer = judgementOrRule(`${name}-answer`, options.answer, bestChunk, {
    instructions: instructionsOf(options.instructions, ANSWERING),
    output: CITED_ANSWER,
    contextTokens: tokens + OTHER_TOKENS,
    retry,
    timeout,
  });
  const answering = workflow<RagRequest>(`${name}-answering`)
    .child("draft", answerer)
    .validate("cited", {
      of: "draft",
      check: (draft, { input }) => faultsOf(draft, input.chunks),
      rework: max > 0 ? { to: "draft", max } : undefined,
    })
    .done(({ draft }) => draft, { evidence: "caller" });

  return workflow<unknown>(name, { pattern: "rag-pipeline", budget: options.budget })
    .step("question", ({ input }): string => {
      const question = options.question ? options.question(input) : input;
      if (typeof question === "string" && question.trim() !== "") return question;
      return inputs.refuse("the question must be text that is not empty. For other inputs, set question.");
    })
    .step(
      "indexed",
      async ({ input }, context) =>
        content &&
        open(input, context).sync(
          typeof content === "function" ? await content(nameFor(input), context) : content,
        ),
      { retry },
    )
    .step(
      "retrieved",
      async ({ input, question }, context) => {
        // A filter that comes to nothing is refused by the index, and not taken as no filter.
        const where = options.where ? ((await options.where(input, context)) ?? null) : {};
        const results = await open(input, context).search(question, {
          limit,
          where: where as MetadataFilter,
        });
        const chunks = fitted(results, tokens);
        return { chunks, dropped: results.length - chunks.length };
      },
      { retry, timeout },
    )
    .route(
      "answered",
      ({ retrieved }) => (retrieved.chunks.length > 0 ? "some" : "none"),
      { some: answering, none: (): CitedAnswer => ({ answer: null, citations: [] }) },
      { input: ({ question, retrieved }) => ({ question, chunks: retrieved.chunks.map(shownOf) }) },
    )
    .done(
      ({ indexed, retrieved, answered }): RagResult => ({
        answer: answered.answer,
        citations: answered.citations.flatMap(({ id, quote }) =>
          retrieved.chunks.filter((chunk) => chunk.id === id).map((chunk) => ({ ...chunk, quote })),
        ),
        ...retrieved,
        unread: indexed?.unread ?? [],
      }),
      { evidence: "caller" },
    ) as Workflow<Input, RagResult>;
}
