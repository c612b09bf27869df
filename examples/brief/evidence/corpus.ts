import type { Document, Pace } from "keelson/documents";
import { readListed } from "./library.ts";
import { MARGIN_CHARS, type Range, type SplitText, splitText } from "./sentences.ts";
import type { Shortlist, Stretch } from "./shortlist.ts";
import { Vocabulary } from "./vocabulary.ts";

/** A file's opening says what it is, and whose. */
const OPENING_CHARS = 2000;
/** The size and number of the pieces that show how the folder is usually worded. */
const SAMPLE_CHARS = 2500;
const SAMPLES = 300;

/** A file, with the sentences of it that are read closely. */
export interface Source extends SplitText {
  readonly file: string;
  readonly document: Document;
  readonly stretches: readonly Stretch[];
}

/** The part of a folder that is read closely for one query. */
export interface Corpus {
  readonly sources: readonly Source[];
  readonly vocabulary: Vocabulary;
  /** Sentences from all over those files, whatever the query. What the index found would be a biased sample. */
  readonly sample: readonly SplitText[];
  /** About how many sentences the whole folder has. */
  readonly sentenceCount: number;
}

/** The opening, the headings, and each stretch with its margins. */
function rangesOf(document: Document, stretches: readonly Stretch[]): Range[] {
  const wanted: Range[] = [
    [0, OPENING_CHARS],
    ...document.headings.map(({ start, end }): Range => [start, end]),
    ...stretches.map(({ start, end }): Range => [Math.max(0, start - MARGIN_CHARS), end + MARGIN_CHARS]),
  ];
  return merged(wanted, document);
}

/** In order, apart from each other, and within the text. */
function merged(wanted: Range[], { text }: Document): Range[] {
  const ranges: Range[] = [];
  for (const [from, to] of wanted.sort((a, b) => a[0] - b[0])) {
    const last = ranges.at(-1);
    if (last !== undefined && from <= last[1]) last[1] = Math.max(last[1], Math.min(to, text.length));
    else if (from < text.length) ranges.push([from, Math.min(to, text.length)]);
  }
  return ranges;
}

async function sampleOf(
  sources: readonly Source[],
  vocabulary: Vocabulary,
  pace: Pace,
): Promise<SplitText[]> {
  const chars = sources.reduce((sum, { document }) => sum + document.text.length, 0);
  const stride = Math.max(SAMPLE_CHARS, Math.ceil(chars / SAMPLES));
  const sample: SplitText[] = [];
  let at = 0;
  for (const { document } of sources) {
    const ranges: Range[] = [];
    for (; at < document.text.length; at += stride) ranges.push([at, at + SAMPLE_CHARS]);
    at -= document.text.length;
    if (ranges.length > 0) sample.push(await splitText(document, merged(ranges, document), vocabulary, pace));
  }
  return sample;
}

/** Reads what is on a shortlist from the files as they are now, so that every quotation is true to its file. */
export async function corpusOf({ root, files, whole }: Shortlist, pace: Pace): Promise<Corpus> {
  const vocabulary = new Vocabulary();
  const sources: Source[] = [];
  let sentences = 0;
  for (const listed of files) {
    const reading = await readListed(root, listed);
    if (reading.status === "unread") continue;
    const { document } = reading;
    const ranges = rangesOf(document, listed.stretches);
    const split = await splitText(document, ranges, vocabulary, pace);
    sources.push({ file: listed.file, document, stretches: listed.stretches, ...split });
    const read = ranges.reduce((sum, [from, to]) => sum + to - from, 0);
    sentences += (split.sentences.length * document.text.length) / read;
  }
  const sentenceCount = (sentences * whole.sources) / Math.max(1, sources.length);
  return { sources, vocabulary, sample: await sampleOf(sources, vocabulary, pace), sentenceCount };
}
