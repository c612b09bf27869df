import type { SearchIndex } from "keelson";
import { type ListedFile, listFolder } from "keelson/documents";
import { indexOf, type Library } from "./library.ts";
import type { Query, Term } from "./query.ts";
import { spell } from "./thesaurus.ts";

/** How many chunks are read closely, however large the folder. */
const MAX_CHUNKS = 2000;
/** The index knows no compounds, so a folder this small is read whole for a question in another language. */
const FEW_CHUNKS = 500;

/** Characters `[start, end)` of a file, and how well the index ranks them: 1 for its best. */
export interface Stretch {
  readonly start: number;
  readonly end: number;
  readonly score: number;
}

type Counts = Awaited<ReturnType<SearchIndex["count"]>>;

/** What the index finds for a query. Plain data. */
export interface Shortlist {
  readonly root: string;
  /** In the folder's order, each with its stretches in the file's order. */
  readonly files: readonly (ListedFile & { readonly stretches: readonly Stretch[] })[];
  readonly whole: Counts;
  /** How much of the folder has each term. It is left at 0 where the list shows as much. */
  readonly counts: readonly Counts[];
}

/** A term's words, and the beginnings of those that may count as kindred to it. */
function wordingOf({ word, key, synonyms, paraphrases }: Term, { language }: Query): string[] {
  if (language !== "en") return [word.slice(0, Math.max(4, word.length - 3))];
  return [word, `non${word}`, ...[key, ...synonyms, ...paraphrases].map(spell)];
}

/** Asks the folder's index for the chunks that are most worth reading. */
export async function shortlistOf(folder: string, query: Query, library: Library): Promise<Shortlist> {
  const { signal } = library;
  const index = await indexOf(folder, library);
  const { root, files } = await listFolder(folder, { signal });
  const whole = await index.count();
  if (query.language !== "en" && whole.chunks <= FEW_CHUNKS) {
    const stretches = [{ start: 0, end: Number.MAX_SAFE_INTEGER, score: 1 }];
    return { root, files: files.map((file) => ({ ...file, stretches })), whole, counts: [] };
  }
  const asked = query.terms.filter(({ role }) => role !== "frame").flatMap((term) => wordingOf(term, query));
  const chunks = await index.search([...asked, ...query.extra].join(" "), {
    limit: MAX_CHUNKS,
    prefixes: true,
    signal,
  });
  const byFile = new Map<string, Stretch[]>();
  for (const { source, start, end, score } of chunks.toSorted((a, b) => a.start - b.start)) {
    const stretches = byFile.get(source) ?? [];
    stretches.push({ start, end, score: score / (chunks[0]?.score ?? 1) });
    byFile.set(source, stretches);
  }
  const counts: Counts[] = [];
  for (const term of query.terms) {
    const isCut = chunks.length === MAX_CHUNKS || term.role === "frame";
    counts.push(isCut ? await index.count(wordingOf(term, query).join(" ")) : { sources: 0, chunks: 0 });
  }
  const listed = files.flatMap((file) => {
    const stretches = byFile.get(file.file);
    return stretches ? [{ ...file, stretches }] : [];
  });
  return { root, files: listed, whole, counts };
}
