import { z } from "zod";
import {
  type Artifact,
  type Budget,
  estimateTokens,
  excerpt,
  List,
  Settings,
  type Workflow,
  workflow,
} from "../../index.ts";
import { asText } from "../delimited.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge } from "../judgement.ts";
import { judgementOrRule } from "../judgement-or-rule.ts";
import { keywordsOf, rankByKeywords, termsIn } from "../keywords.ts";
import type { DiscoverySource } from "./discovery-source.ts";

/** What `assess` is asked after each cycle's reading. */
export interface DiscoveryReading {
  question: string;
  /** Every search so far. */
  queries: readonly string[];
  /** The ids of what earlier cycles kept. */
  kept: readonly string[];
  /** A long text is cut to the passages nearest the question. Only references that are unread are listed. */
  items: readonly { id: string; text: string; references: readonly string[] }[];
}

export interface DiscoveryAssessment {
  /** The ids of the items that bear on the question. */
  keep?: readonly string[];
  /** The references to read next, best first. */
  follow?: readonly string[];
  /** A better search. */
  query?: string | null;
  /** What has been kept answers the question. */
  enough: boolean;
}

export interface ProgressiveDiscoveryOptions<Input> {
  source: DiscoverySource | ((input: Input) => DiscoverySource);
  /** The input as text unless set. */
  question?: (input: Input) => string;
  /** With no model, it is `assessByKeywords`. */
  assess?: Judge<DiscoveryReading, DiscoveryAssessment>;
  /** 5 unless set. */
  maxCycles?: number;
  /** How many items each cycle reads; 3 unless set. */
  breadth?: number;
  /** The most of one item that `assess` sees; 2,000 unless set. */
  itemTokens?: number;
  budget?: Budget;
}

export interface DiscoveredItem {
  id: string;
  /** The item that referred to it, unless a scan found it. */
  via?: string;
  /** What `assess` saw of it. */
  text: string;
  stored: Artifact;
}

export interface Discovery {
  /** False if the leads or the cycles ran out first. */
  found: boolean;
  items: DiscoveredItem[];
  /** The ids of all that was read or tried, in order. */
  read: string[];
  failed: { id: string; reason: string }[];
  /** The leads that were left. */
  unread: string[];
  queries: string[];
}

type Lead = Pick<DiscoveredItem, "id" | "via">;

interface Search {
  input: unknown;
  question: string;
  queries: List<string>;
  /** The search that the next cycle makes, if any. */
  query?: string;
  leads: Lead[];
  items: List<DiscoveredItem>;
  read: List<string>;
  failed: List<Discovery["failed"][number]>;
  found: boolean;
  cyclesLeft: number;
}

const MAX_LEADS = 100;
const PASSAGE = /.{1,600}(?:\n|$)|.{1,600}\s|.{1,600}/gsu;
const IDS = z.array(z.string());
const ASSESSMENT = z.object({ keep: IDS, follow: IDS, query: z.string().nullable(), enough: z.boolean() });
const ASSESSING = instructionsOf(
  "You are given a question, the searches made, and items just read. keep: the ids of the items that bear on the " +
    "question. follow: those of their references worth reading, best first. query: better words to search for, or " +
    "null. enough: whether what is kept answers the question.",
);

/** Assesses with no model. An item is enough if it holds every keyword of the question, and the next search is for those not met. */
export function assessByKeywords({ question, items }: DiscoveryReading): DiscoveryAssessment {
  const wanted = [...keywordsOf(question)];
  const held = items.map(({ id, text }) => new Set(termsIn(`${id} ${text}`)));
  const relevant = rankByKeywords(question, items, ({ id, text }) => `${id} ${text}`);
  const references = [...relevant, ...items].flatMap((item) => item.references);
  return {
    keep: relevant.map(({ id }) => id),
    follow: [...rankByKeywords(question, references, String), ...references],
    query: wanted.flatMap(([term, word]) => (held.some((terms) => terms.has(term)) ? [] : word)).join(" "),
    enough: held.some((terms) => wanted.every(([term]) => terms.has(term))),
  };
}

/** The passages of a text that are nearest a query and fit, in their own order. */
async function passagesOf(text: string, query: string, tokens: number): Promise<string> {
  if (estimateTokens(text) <= tokens) return text;
  const passages = [...(text.match(PASSAGE) ?? []).entries()];
  const chosen: typeof passages = [];
  let left = tokens;
  for (const passage of rankByKeywords(query, passages, ([, each]) => each)) {
    left -= estimateTokens(passage[1]);
    if (left < 0) break;
    chosen.push(passage);
  }
  if (chosen.length === 0) return excerpt(text, tokens);
  return chosen
    .sort(([a], [b]) => a - b)
    .map(([, each]) => each)
    .join("[…]\n");
}

function unread(leads: readonly Lead[], read: Iterable<string>): Lead[] {
  const seen = new Set(read);
  return leads.filter(({ id }) => !seen.has(id) && seen.add(id)).slice(0, MAX_LEADS);
}

/** Searches a source that has no index: it scans, reads the best, follows references and searches again. */
export function progressiveDiscovery<Input = string>(
  name: string,
  options: ProgressiveDiscoveryOptions<Input>,
): Workflow<Input, Discovery> {
  const settings: Settings = new Settings(`The discovery "${String(name)}"`);
  settings.only(options, ["source", "question", "assess", "maxCycles", "breadth", "itemTokens", "budget"]);
  const { source, assess, budget, ...given } = options as ProgressiveDiscoveryOptions<unknown>;
  if (typeof source !== "function")
    for (const part of ["scan", "read"] as const) settings.function(source?.[part], `source.${part}`);
  const sourceFor = (input: unknown): DiscoverySource =>
    typeof source === "function" ? source(input) : source;
  const questionOf = settings.function(given.question ?? asText, "question");
  const maxCycles = settings.count(given.maxCycles ?? 5, "maxCycles");
  const breadth = settings.count(given.breadth ?? 3, "breadth");
  const itemTokens = settings.count(given.itemTokens ?? 2000, "itemTokens", 50);
  const assessor = judgementOrRule<DiscoveryReading, DiscoveryAssessment>(
    `${name}-assess`,
    assess,
    assessByKeywords,
    {
      instructions: ASSESSING,
      output: isModel(assess) ? ASSESSMENT : ASSESSMENT.partial({ keep: true, follow: true, query: true }),
      stream: false,
    },
  );

  const cycle = workflow<Search>(`${name}-cycle`)
    .step(
      "leads",
      async ({ input: { input, query, leads, read } }, context) => {
        const scanned = query === undefined ? [] : await sourceFor(input).scan(query, context);
        if (!Array.isArray(scanned) || scanned.some((id) => typeof id !== "string"))
          settings.refuse("source.scan must give a list of ids, each a text.");
        const [followed, older] = [
          leads.filter(({ via }) => via !== undefined),
          leads.filter(({ via }) => via === undefined),
        ];
        const fresh = unread(
          scanned.map((id) => ({ id })),
          read,
        );
        // References lead, but a page of many must not starve a new search.
        return unread(
          [
            ...followed.slice(0, Math.max(1, breadth - 1)),
            ...fresh.slice(0, 1),
            ...followed,
            ...fresh,
            ...older,
          ],
          read,
        );
      },
      { retry: 2 },
    )
    .map(
      "readings",
      ({ leads }) => leads.slice(0, breadth),
      async (lead, { input: { input, question, query = "", read } }, context) => {
        const { text, references = [] } = (await sourceFor(input).read(lead.id, context)) ?? {};
        if (typeof text !== "string") settings.refuse("source.read must give { text, references }.");
        const item = {
          ...lead,
          text: await passagesOf(text, `${question} ${query}`, itemTokens),
          stored: await context.store(text),
        };
        return {
          item,
          references: unread(
            references.map((id) => ({ id, via: lead.id })),
            [...read, lead.id],
          ),
        };
      },
      { join: "partial", retry: 2 },
    )
    .child("assessed", assessor, {
      input: ({ input: { question, queries, items }, readings }): DiscoveryReading => ({
        question,
        queries: queries.toArray(),
        kept: Array.from(items, ({ id }) => id),
        items: readings.results.map(({ item: { id, text }, references }) => ({
          id,
          text,
          references: references.map((lead) => lead.id),
        })),
      }),
    })
    .done(
      ({
        input: search,
        leads,
        readings: { results, missing },
        assessed: { keep = [], follow = [], query, enough },
      }): Search => {
        const read = search.read.concat(leads.slice(0, breadth).map(({ id }) => id));
        const items = search.items.concat(
          results.flatMap(({ item }) => (keep.includes(item.id) ? item : [])),
        );
        // Only what an item really refers to is followed, so a judge cannot send the reader elsewhere.
        const references = results.flatMap((result) => result.references);
        const followed = follow.flatMap((id) => references.find((lead) => lead.id === id) ?? []);
        const found = enough && items.length > 0;
        const next =
          found || search.queries.toArray().includes(query?.trim() ?? "")
            ? undefined
            : query?.trim() || undefined;
        return {
          ...search,
          queries: next === undefined ? search.queries : search.queries.append(next),
          query: next,
          leads: unread([...followed, ...leads], read),
          items,
          read,
          failed: search.failed.concat(
            missing.map(({ name: place, reason }) => ({ id: leads[Number(place)]?.id ?? "", reason })),
          ),
          found,
          cyclesLeft: search.cyclesLeft - 1,
        };
      },
      { evidence: "caller" },
    );

  const start = ({ input }: { input: unknown }): Search => {
    const question = questionOf(input);
    const lists = {
      queries: List.of(question),
      items: List.of<never>(),
      read: List.of<never>(),
      failed: List.of<never>(),
    };
    return { input, question, query: question, leads: [], found: false, cyclesLeft: maxCycles, ...lists };
  };
  return workflow<unknown>(name, { budget, pattern: "progressive-discovery" })
    .loop("cycles", start, cycle, {
      until: ({ found, leads, query, cyclesLeft }) =>
        found || cyclesLeft === 0 || (leads.length === 0 && query === undefined),
      max: maxCycles,
    })
    .done(
      ({ cycles: { found, items, read, failed, leads, queries } }): Discovery => ({
        found,
        items: [...items],
        read: [...read],
        failed: [...failed],
        unread: leads.map(({ id }) => id),
        queries: [...queries],
      }),
      { evidence: "caller" },
    );
}
