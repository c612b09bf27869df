import { KeelsonError } from "../core/error.ts";
import type {
  IndexContent,
  IndexOptions,
  SearchIndex,
  SearchOptions,
  SearchResult,
  SyncReport,
} from "../graph/search.ts";
import { Settings } from "../graph/settings.ts";
import { storedName } from "../graph/stored-name.ts";
import type { Counts, RankedChunk, SearchStore, Selection } from "../ports/search.ts";
import type { Secrets } from "../values/secrets.ts";
import { fuseRanks } from "./fusion.ts";
import { conditionsOf } from "./metadata.ts";
import { embedderOf, rerankerOf, type SearchModels, shownOf } from "./relevance.ts";
import type { Target } from "./sync.ts";
import { queryTerms } from "./terms.ts";

const MAX_SOURCE_BYTES = 1024;
const MAX_CHUNK_CHARS = 32_000;
const MAX_QUERY_CHARS = 32_000;
const MAX_RESULTS = 4000;
/** The least that each side brings to a fusion, and that a reranker is shown. */
const FUSED = 100;
const RERANKED = 50;

export interface IndexMeans {
  store: SearchStore;
  secrets: Secrets;
  models: SearchModels;
  tenant?: string;
  /** Inside a node, the attempt's. */
  signal?: AbortSignal;
}

/** One index: it checks what it is given, and ranks what the store finds. */
export class StoredIndex implements SearchIndex {
  readonly #target: Target;
  readonly #rerank?: ReturnType<typeof rerankerOf>;
  readonly #signal?: AbortSignal;

  constructor(
    name: string,
    options: IndexOptions,
    { store, secrets, models, tenant = "", signal }: IndexMeans,
  ) {
    storedName(name, "its name", new Settings("An index", "invalid_option"), secrets);
    const settings = new Settings(`The index "${name}"`, "invalid_option");
    settings.only(options, ["embedding", "reranker", "chunkSize", "chunkOverlap"]);
    const { embedding, reranker, chunkSize = 1600, chunkOverlap = 0 } = options;
    const size = settings.count(chunkSize, "chunkSize", 20);
    const overlap = settings.count(chunkOverlap, "chunkOverlap", 0);
    if (size > MAX_CHUNK_CHARS || overlap > size / 2)
      settings.refuse(`chunkSize may be ${MAX_CHUNK_CHARS} at most, and chunkOverlap half of it.`);
    this.#target = {
      store,
      secrets,
      settings,
      index: { tenant, name },
      chunking: { size, overlap },
      embedder: embedding === undefined ? undefined : embedderOf(embedding, models, settings),
      sourceName: (source) => storedName(source, "a source", settings, secrets, MAX_SOURCE_BYTES),
    };
    this.#rerank = reranker === undefined ? undefined : rerankerOf(reranker, models, settings);
    this.#signal = signal;
  }

  sync(content: IndexContent, options: { signal?: AbortSignal } = {}): Promise<SyncReport> {
    return this.#write(content, options, true);
  }

  add(content: IndexContent, options: { signal?: AbortSignal } = {}): Promise<SyncReport> {
    return this.#write(content, options, false);
  }

  async remove(sources: readonly string[]): Promise<void> {
    this.#signal?.throwIfAborted();
    await this.#target.store.remove(this.#target.index, this.#names(sources));
  }

  async clear(): Promise<void> {
    this.#signal?.throwIfAborted();
    await this.#target.store.clear(this.#target.index);
  }

  async count(query?: string): Promise<Counts> {
    const { store, index } = this.#target;
    if (query === undefined) return store.count(index);
    const terms = queryTerms(this.#query(query));
    return terms.length > 0 ? store.count(index, { terms, prefixes: false }) : { sources: 0, chunks: 0 };
  }

  async search(query: string, options: SearchOptions = {}): Promise<SearchResult[]> {
    const { store, index, settings, embedder } = this.#target;
    settings.only(options, ["limit", "where", "sources", "mode", "prefixes", "signal"]);
    const {
      limit = 10,
      where = {},
      sources,
      prefixes = false,
      mode = embedder ? "fused" : "lexical",
    } = options;
    if (settings.count(limit, "limit") > MAX_RESULTS) settings.refuse(`limit may be ${MAX_RESULTS} at most.`);
    if (!["lexical", "vector", "fused"].includes(mode))
      settings.refuse('mode must be "lexical", "vector" or "fused".');
    if (mode !== "lexical" && !embedder) settings.refuse(`a ${mode} search needs the embedding option.`);
    const signal = this.#either(options.signal);
    const wanted = this.#rerank ? Math.max(limit, RERANKED) : limit;
    const selection = {
      sources: sources === undefined ? sources : this.#names(sources),
      conditions: conditionsOf(where, settings),
      limit: mode === "fused" ? Math.max(wanted, FUSED) : wanted,
    };
    if (this.#query(query).trim() === "") return [];
    const terms = mode === "vector" ? [] : queryTerms(query);
    // The query is on its way to the model while the words are looked up.
    const [byMeaning, byWords] = await Promise.all([
      mode === "lexical" ? [] : this.#nearest(query, selection, signal),
      terms.length > 0 ? store.match(index, { terms, prefixes }, selection) : [],
    ]);
    const ranked =
      mode === "fused"
        ? fuseRanks([byWords, byMeaning], ({ id }) => id).map(({ item, score }) => ({ ...item, score }))
        : [...byWords, ...byMeaning];
    const best = await this.#reranked(query, ranked.slice(0, wanted), signal);
    return best.slice(0, limit).map(({ id: _, ...result }) => result);
  }

  async #nearest(query: string, selection: Selection, signal?: AbortSignal): Promise<RankedChunk[]> {
    const { store, index, embedder } = this.#target;
    const stored = await store.model(index);
    const model = await embedder?.identity(stored, signal);
    if (model === undefined || model !== stored) {
      if ((await store.count(index)).chunks === 0) return [];
      const problem = stored === undefined ? "has no vectors" : "was embedded with another model";
      const message = `The index "${index.name}" ${problem}. Sync it with this one, or search with mode: "lexical".`;
      throw new KeelsonError("index_mismatch", message);
    }
    const [vector] = (await embedder?.embed([query], { purpose: "query", signal })) ?? [];
    return store.nearest(index, model, vector as Float32Array, selection);
  }

  async #reranked(query: string, chunks: RankedChunk[], signal?: AbortSignal): Promise<RankedChunk[]> {
    if (!this.#rerank || chunks.length === 0) return chunks;
    const scores = await this.#rerank(query, chunks.map(shownOf), { signal });
    return chunks
      .map((chunk, at) => ({ ...chunk, score: scores[at] ?? 0 }))
      .sort((a, b) => b.score - a.score);
  }

  async #write(
    content: IndexContent,
    options: { signal?: AbortSignal },
    exclusive: boolean,
  ): Promise<SyncReport> {
    this.#target.settings.only(options, ["signal"]);
    const { Sync } = await import("./sync.ts");
    return new Sync(this.#target, this.#either(options.signal)).run(content, exclusive);
  }

  #query(query: string): string {
    if (typeof query === "string" && query.length <= MAX_QUERY_CHARS) return query;
    return this.#target.settings.refuse(`a query must be text of at most ${MAX_QUERY_CHARS} characters.`);
  }

  #names(sources: readonly string[]): string[] {
    if (!Array.isArray(sources)) this.#target.settings.refuse("sources must be a list of names.");
    return sources.map(this.#target.sourceName);
  }

  #either(given?: AbortSignal): AbortSignal | undefined {
    const signal = given && this.#signal ? AbortSignal.any([given, this.#signal]) : (given ?? this.#signal);
    signal?.throwIfAborted();
    return signal;
  }
}
