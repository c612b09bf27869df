import { type Pace, pacer } from "../documents/pace.ts";
import type { IndexContent, IndexDocument, SyncReport } from "../graph/search.ts";
import type { Settings } from "../graph/settings.ts";
import type { Space } from "../ports/memory.ts";
import type { ChunkToIndex, SearchStore, SourceRecord, SourceToIndex } from "../ports/search.ts";
import { sha256 } from "../values/digest.ts";
import type { Secrets } from "../values/secrets.ts";
import { type Chunking, chunksOf } from "./chunks.ts";
import { checkMetadata } from "./metadata.ts";
import { type Offer, offersOf } from "./offers.ts";
import { type Embedder, shownOf } from "./relevance.ts";
import { ANALYSIS, analyser } from "./terms.ts";

/** Sources are looked up, and chunks written, in batches of about these sizes. */
const SOURCES_AT_ONCE = 200;
const CHUNKS_AT_ONCE = 500;
const EMBEDDED_AT_ONCE = 64;

/** An index, as those who write it need it. */
export interface Target {
  store: SearchStore;
  index: Space;
  chunking: Chunking;
  embedder?: Embedder;
  secrets: Secrets;
  settings: Settings;
  sourceName(name: unknown): string;
}

function describeTextless(pages: readonly number[] = []): string | undefined {
  if (pages.length === 0) return undefined;
  const shown = pages.slice(0, 10).join(", ") + (pages.length > 10 ? ` and ${pages.length - 10} more` : "");
  return `no text was found on ${pages.length === 1 ? "page" : "pages"} ${shown}; the rest was read`;
}

/**
 * One pass that brings an index up to date. Text goes in first and vectors after, and each says in the store what is
 * still to do, so a pass that is cut short anywhere is finished by the next.
 */
export class Sync {
  readonly #target: Target;
  readonly #signal?: AbortSignal;
  readonly #pace: Pace;
  readonly #termsOf = analyser();
  readonly #report: SyncReport = { added: 0, changed: 0, unchanged: 0, removed: 0, embedded: 0, unread: [] };
  readonly #seen = new Set<string>();
  readonly #gone: string[] = [];

  constructor(target: Target, signal?: AbortSignal) {
    this.#target = target;
    this.#signal = signal;
    this.#pace = pacer(signal);
  }

  /** With `exclusive`, sources that the content lacks are removed, but only once all of it has been read. */
  async run(content: IndexContent, exclusive: boolean): Promise<SyncReport> {
    const { store, index, settings, sourceName, embedder } = this.#target;
    const report = this.#report;
    const offers: Offer[] = [];
    for await (const offer of offersOf(content, settings, this.#signal)) {
      await this.#pace();
      if ("reason" in offer) {
        report.unread.push(offer);
        continue;
      }
      if (this.#seen.has(sourceName(offer.source)))
        settings.refuse(`two documents have the source ${JSON.stringify(offer.source)}.`);
      this.#seen.add(offer.source);
      if (offers.push(offer) === SOURCES_AT_ONCE) await this.#take(offers.splice(0));
    }
    await this.#take(offers);
    for (const { source } of exclusive ? await store.sources(index) : [])
      if (!this.#seen.has(source)) this.#gone.push(source);
    await this.#pace();
    if (this.#gone.length > 0) await store.remove(index, this.#gone);
    report.removed = this.#gone.length;
    if (embedder) await this.#embed(embedder);
    report.unread.sort((a, b) => (a.file < b.file ? -1 : 1));
    return report;
  }

  async #take(offers: Offer[]): Promise<void> {
    const { store, index } = this.#target;
    const records = await store.sources(
      index,
      offers.map(({ source }) => source),
    );
    const known = new Map(records.map((record) => [record.source, record]));
    const ready: SourceToIndex[] = [];
    let chunks = 0;
    for (const offer of offers) {
      const source = await this.#prepare(offer, known.get(offer.source));
      if (!source) continue;
      ready.push(source);
      chunks += source.chunks.length;
      if (chunks < CHUNKS_AT_ONCE) continue;
      await store.put(index, ready.splice(0));
      chunks = 0;
    }
    if (ready.length > 0) await store.put(index, ready);
  }

  /** Nothing if it is unchanged, or cannot be read. */
  async #prepare(offer: Offer, known: SourceRecord | undefined): Promise<SourceToIndex | undefined> {
    const { chunking, secrets, settings } = this.#target;
    const { source, stamp } = offer;
    const report = this.#report;
    await this.#pace();
    const metadata = checkMetadata(offer.metadata ?? {}, settings, secrets);
    const version = sha256(JSON.stringify([ANALYSIS, chunking, stamp, metadata])).slice(0, 32);
    if (known?.version === version) {
      report.unchanged++;
      if (known.note) report.unread.push({ file: source, reason: known.note });
      return undefined;
    }
    const document = await offer.read();
    const note = typeof document === "string" ? document : describeTextless(document.pagesWithoutText);
    if (note) report.unread.push({ file: source, reason: note });
    if (typeof document === "string") {
      if (known) this.#gone.push(source);
      return undefined;
    }
    report[known ? "changed" : "added"]++;
    return { source, version, note, metadata, chunks: await this.#chunks(document) };
  }

  async #chunks(given: Omit<IndexDocument, "source">): Promise<ChunkToIndex[]> {
    const { chunking, secrets } = this.#target;
    // Each change keeps the length, so that offsets stay those of the source.
    const storable = (text: string): string => secrets.mask(text).toWellFormed().replaceAll("\0", " ");
    const { format = "text", anchors = [], headings = [], title = "" } = given;
    const document = { format, anchors, headings, text: storable(given.text) };
    const chunks: ChunkToIndex[] = [];
    const repeats = new Map<string, number>();
    for (const passage of chunksOf(document, storable(title), chunking)) {
      await this.#pace();
      const shown = shownOf(passage);
      const digest = sha256(`${ANALYSIS} ${shown}`).slice(0, 24);
      const repeat = repeats.get(digest) ?? 0;
      repeats.set(digest, repeat + 1);
      chunks.push({ ...passage, digest: digest + repeat, terms: this.#termsOf(shown.normalize("NFC")) });
    }
    return chunks;
  }

  async #embed(embedder: Embedder): Promise<void> {
    const { store, index } = this.#target;
    const signal = this.#signal;
    const stored = await store.model(index);
    const model = await embedder.identity(stored, signal);
    if (model !== stored) {
      // A misspelled model must not cost the vectors that have been paid for.
      if (stored !== undefined) await embedder.embed(["test"], { purpose: "document", signal });
      await store.useModel(index, model);
    }
    for (let after = 0; ; ) {
      await this.#pace();
      const chunks = await store.unembedded(index, after, EMBEDDED_AT_ONCE);
      if (chunks.length === 0) return;
      const vectors = await embedder.embed(chunks.map(shownOf), { purpose: "document", signal });
      await store.embed(
        index,
        model,
        chunks.map(({ id }, at) => ({ id, vector: vectors[at] as Float32Array })),
      );
      this.#report.embedded += chunks.length;
      after = chunks.at(-1)?.id ?? Infinity;
    }
  }
}
