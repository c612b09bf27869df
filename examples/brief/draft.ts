import { digestOf, type Issue, type MissingBranch, type Source } from "keelson";
import { z } from "zod";
import type { Cited, Writing } from "./agents.ts";
import {
  checkQuotations,
  contradictions,
  describePosition,
  type Hit,
  locate,
  type Query,
  Quotation,
  type Survey,
  select,
} from "./evidence/index.ts";
import { Destination, type Request } from "./request.ts";

/** The brief as it is checked, reviewed and published. It names its destination, so an approval covers that too. */
export const Draft = z.object({
  question: z.string(),
  publishTo: Destination,
  /** The model that wrote the answer, or null if none was used. */
  model: z.string().nullable(),
  answer: z.string(),
  quotations: z.array(Quotation),
  contradictions: z.array(z.object({ about: z.string(), sides: z.array(Quotation).min(2) })),
  filesRead: z.int().nonnegative(),
  unread: z.array(z.object({ file: z.string(), reason: z.string() })),
  notSearched: z.array(z.object({ search: z.string(), reason: z.string() })),
  /** How many more files match than are quoted. */
  omitted: z.int().nonnegative(),
});
export type Draft = z.infer<typeof Draft>;

/** The passages that answer, and those among them that disagree. */
export type Passages = Pick<Draft, "quotations" | "contradictions" | "omitted">;

const NO_ANSWER = "The folder holds no answer that these searches can find.";
const QUOTED =
  /"([^"]{1,2000})"|[“„]([^“”]{1,2000})[”“]|«([^«»]{1,2000})»|(?<![\p{L}\p{N}])['‘]([^'‘’]{1,2000})['’](?![\p{L}\p{N}])/gu;

function distinct(quotations: readonly Quotation[]): Quotation[] {
  return [...new Map(quotations.map((each) => [digestOf(each), each])).values()];
}

/** Fuses the searches, and adds those of the gatherer's leads that are really in their files. */
export async function choosePassages(
  folder: string,
  query: Query,
  hits: Record<string, Hit[]>,
  leads: readonly Cited[],
): Promise<Passages & { sources: Source[] }> {
  const { quotations: ranked, omitted } = select(query, hits);
  const found = await Promise.all(leads.map(({ file, quote }) => locate(folder, file, quote)));
  const quotations = distinct([...ranked, ...found.filter((each) => each !== undefined)]);
  const disputes = contradictions(query, quotations).map(({ message, sides }) => ({ about: message, sides }));
  // A reviewer is shown the `sources` of each step before the review.
  const sources = quotations.map((each) => ({
    uri: each.file,
    position: describePosition(each),
    quote: each.quote,
  }));
  return { quotations, contradictions: disputes, omitted, sources };
}

function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

function withoutModel({
  quotations,
  contradictions,
}: Passages): Pick<Draft, "answer" | "quotations" | "contradictions"> {
  const files = new Set(quotations.map(({ file }) => file)).size;
  const found = `Found ${plural(quotations.length, "matching passage")} in ${plural(files, "file")}, quoted below, best first.`;
  return { answer: quotations.length > 0 ? found : NO_ANSWER, quotations, contradictions };
}

async function fromWriting(
  folder: string,
  writing: Writing,
  passages: Passages,
): Promise<ReturnType<typeof withoutModel>> {
  const level = (text: string): string => text.replace(/\s+/g, " ").trim();
  // A quotation that cannot be found stays in the draft, so that the check fails and says why.
  const place = async ({ file, quote }: Cited): Promise<Quotation> =>
    passages.quotations.find((each) => each.file === file && level(each.quote) === level(quote)) ??
    (await locate(folder, file, quote)) ?? { file, quote, line: 1, start: 0, end: quote.length };
  const quotations = distinct(await Promise.all(writing.quotations.map(place)));
  const own = await Promise.all(
    writing.contradictions.map(async ({ about, sides }) => ({
      about,
      sides: await Promise.all(sides.map(place)),
    })),
  );
  const filesOf = ({ sides }: { sides: Quotation[] }): string => String(sides.map(({ file }) => file).sort());
  // A model may add contradictions, and may not drop one that the rules found.
  const dropped = passages.contradictions.filter(
    (found) => !own.some((each) => filesOf(each) === filesOf(found)),
  );
  const all = [...own, ...dropped];
  return {
    answer: quotations.length + all.length > 0 ? writing.answer : NO_ANSWER,
    quotations,
    contradictions: all,
  };
}

export interface Materials {
  request: Request;
  survey: Survey;
  missing: readonly MissingBranch[];
  passages: Passages;
  writing?: Writing;
  model?: string;
  /** What the searches cannot do for this question. */
  caveat?: string;
}

export async function compose({
  request,
  survey,
  missing,
  passages,
  writing,
  model,
  caveat,
}: Materials): Promise<Draft> {
  const body = writing ? await fromWriting(request.folder, writing, passages) : withoutModel(passages);
  const unread = survey.unread.length;
  const doubt =
    body.answer === NO_ANSWER && unread > 0
      ? ` It may be in what could not be read: ${plural(unread, "file")}, listed below.`
      : "";
  return {
    question: request.question,
    publishTo: request.publishTo,
    model: model ?? null,
    ...body,
    answer: [caveat, body.answer + doubt].filter(Boolean).join("\n\n"),
    filesRead: survey.read,
    unread: survey.unread,
    notSearched: missing.map(({ name, status, reason }) => ({
      search: name,
      reason: status === "cancelled" ? "two other searches finished first, and were enough." : reason,
    })),
    omitted: passages.omitted,
  };
}

/** Checks each quotation against its file, and that the prose quotes nothing else. */
export async function checkDraft(draft: Draft, folder: string, signal: AbortSignal): Promise<Issue[]> {
  const quotations = distinct([...draft.quotations, ...draft.contradictions.flatMap(({ sides }) => sides)]);
  const issues = await checkQuotations(folder, quotations, signal);
  const level = (text: string): string =>
    text
      .replace(/[^\p{L}\p{N}]+/gu, " ")
      .trim()
      .toLowerCase();
  const known = [draft.question, ...quotations.flatMap(({ file, quote }) => [file, quote])].map(level);
  for (const prose of [draft.answer, ...draft.contradictions.map(({ about }) => about)]) {
    for (const match of prose.matchAll(QUOTED)) {
      const quoted = match.slice(1).find(Boolean) ?? "";
      if (known.some((text) => text.includes(level(quoted)))) continue;
      issues.push({ message: `The answer quotes “${quoted}”, which is in none of its quotations.` });
    }
  }
  return issues;
}
