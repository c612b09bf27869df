import type { Space } from "../../ports/memory.ts";
import type {
  Counts,
  RankedChunk,
  SearchStore,
  Selection,
  SourceRecord,
  SourceToIndex,
  Terms,
  WholeSource,
} from "../../ports/search.ts";
import { present } from "../run-rows.ts";
import { assertFits, type IndexRow } from "../vector-fit.ts";
import { begin, COMMIT, type Connections, type Parameter, type Row, SLOW_MS } from "./connections.ts";
import { allowedBy, type Bind } from "./search-filter.ts";
import { changeIndex, LEXEME, putSources, removeSources, THE_INDEX } from "./search-writer.ts";

const NUMBER = `(SELECT n FROM ${THE_INDEX})`;

/** The schema that pgvector is in, if this database has it. */
const PGVECTOR = `SELECT nspname::text FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
  WHERE extname = 'vector' AND has_schema_privilege(n.oid, 'USAGE')`;

/**
 * For each of the terms `$2` (with `$3`, as prefixes), the chunks that hold it and how many times. Stored terms each have
 * a space on both sides. OFFSET 0 keeps it to one look into the full-text index for each term.
 */
const HITS = `SELECT place, chunk, source, length, times
  FROM unnest($2::text[]) WITH ORDINALITY AS asked(term, place),
    LATERAL (SELECT ' ' || term || CASE WHEN $3 THEN '' ELSE ' ' END) AS sought(needle),
    LATERAL (SELECT chunk, source, length,
        (octet_length(terms) - octet_length(replace(terms, needle, ''))) / octet_length(needle) AS times
      FROM keelson.search_terms WHERE lexemes @@ (quote_literal(${LEXEME}) || CASE WHEN $3 THEN ':*' ELSE '' END)::tsquery
      OFFSET 0) AS found
  WHERE times > 0`;

/** BM25 with the constants of SQLite's FTS5, so that both stores rank alike. `ts_rank` knows nothing of how rare a term is. */
const bm25 = (allowed: string): string => `SELECT chunk AS id, sum(
    greatest(ln((chunks - holders + 0.5)::float8 / (holders + 0.5)), 1e-6)
    * times * 2.2 / (times + 1.2 * (0.25 + 0.75 * length::float8 * chunks / terms)) ORDER BY place) AS score
  FROM (SELECT *, count(*) OVER (PARTITION BY place) AS holders FROM (${HITS}) AS hits) AS counted,
    (SELECT chunks, terms FROM keelson.search_indexes WHERE n = $1) AS totals
  WHERE ${allowed} GROUP BY chunk`;

const EMBED = `UPDATE keelson.search_vectors SET embedded = true, vector = given::real[]
  FROM unnest($2::bigint[], $3::text[]) AS c(id, given) WHERE chunk = ANY($2) AND chunk = id AND idx = $1 AND NOT embedded`;

/** Scaled to length 1, so that a dot product is a cosine. A vector of zeros is like no other. */
function unitOf(vector: Float32Array): string | undefined {
  const length = Math.sqrt(vector.reduce((sum, part) => sum + part * part, 0));
  return length > 0 ? `{${vector.map((part) => part / length)}}` : undefined;
}

/** Vectors are plain arrays, so pgvector may be added or removed at any time. It only makes the same sum faster. */
function dotProduct(query: string, pgvector: unknown): string {
  if (typeof pgvector !== "string")
    return `(SELECT sum(a * b) FROM (SELECT unnest(vector)::float8 AS a, unnest(${query}::real[]) AS b) AS pairs)`;
  const home = `"${pgvector.replaceAll('"', '""')}"`;
  return `${home}.inner_product(vector::${home}.vector, (SELECT ${query}::real[]::${home}.vector))`;
}

/** Search on a full-text index and, where the database has it, pgvector. Both searches are exact. */
export class PostgresSearch implements SearchStore {
  readonly #db: Connections;

  constructor(db: Connections) {
    this.#db = db;
  }

  async indexes(): ReturnType<SearchStore["indexes"]> {
    return (await this.#db.all("SELECT tenant, name, model FROM keelson.search_indexes ORDER BY n")).map(
      present<Space>,
    );
  }

  async whole({ tenant, name }: Space, source: string): Promise<WholeSource | undefined> {
    const sql = `SELECT version, note, metadata, digest, start, stop AS "end", line, page, paragraph, heading, text,
        replace(trim(t.terms), '  ', ' ') AS terms, vector
      FROM keelson.search_sources s LEFT JOIN keelson.search_chunks c ON c.source = n
        LEFT JOIN keelson.search_terms t ON t.chunk = id LEFT JOIN keelson.search_vectors v ON v.chunk = id
      WHERE s.idx = ${NUMBER} AND name = $3 ORDER BY start, id`;
    const rows = await this.#db.all(sql, tenant, name, source);
    const [{ version, note, metadata } = {}] = rows;
    if (version === undefined) return undefined;
    const chunks = rows
      .filter(({ digest }) => digest !== null)
      .map(({ version: _, note: __, metadata: ___, vector, ...chunk }) =>
        present<WholeSource["chunks"][number]>({
          ...chunk,
          vector: vector && Float32Array.from(vector as Uint8Array),
        }),
      );
    return present<WholeSource>({ source, version, note, metadata: JSON.parse(String(metadata)), chunks });
  }

  async sources({ tenant, name }: Space, names?: readonly string[]): Promise<SourceRecord[]> {
    const sql = `SELECT name AS source, version, note FROM keelson.search_sources
      WHERE idx = ${NUMBER} AND ($3::text[] IS NULL OR name = ANY($3)) ORDER BY name`;
    return (await this.#db.all(sql, tenant, name, names)).map(present<SourceRecord>);
  }

  put(index: Space, sources: readonly SourceToIndex[]): Promise<void> {
    return putSources(this.#db, index, sources);
  }

  async remove(index: Space, sources: readonly string[]): Promise<void> {
    if (sources.length > 0 && (await this.#row(index))) await removeSources(this.#db, index, sources);
  }

  clear(index: Space): Promise<void> {
    return changeIndex(this.#db, index, (n) => [["DELETE FROM keelson.search_indexes WHERE n = $1", n]]);
  }

  async match(index: Space, { terms, prefixes }: Terms, selection: Selection): Promise<RankedChunk[]> {
    const row = await this.#row(index);
    if (!row) return [];
    return this.#best([row.n, terms, prefixes], selection, (bind) => bm25(allowedBy(selection, bind)));
  }

  async count(index: Space, terms?: Terms): Promise<Counts> {
    const row = await this.#row(index);
    const sql = `SELECT count(DISTINCT source) AS sources, count(DISTINCT chunk) AS chunks FROM (${HITS}) AS hits`;
    const [counts] = row && terms ? await this.#search(sql, [row.n, terms.terms, terms.prefixes]) : [row];
    return { sources: Number(counts?.sources ?? 0), chunks: Number(counts?.chunks ?? 0) };
  }

  async model(index: Space): Promise<string | undefined> {
    return (await this.#row(index))?.model ?? undefined;
  }

  useModel(index: Space, model: string): Promise<void> {
    const sql = `WITH changed AS (UPDATE keelson.search_indexes SET model = $2, dimensions = NULL
        WHERE n = $1 AND model IS DISTINCT FROM $2 RETURNING n)
      UPDATE keelson.search_vectors SET embedded = false, vector = NULL WHERE idx = (TABLE changed) AND embedded`;
    return changeIndex(this.#db, index, (n) => [[sql, n, model]]);
  }

  async unembedded(
    { tenant, name }: Space,
    after: number,
    limit: number,
  ): ReturnType<SearchStore["unembedded"]> {
    const sql = `SELECT id, heading, text FROM keelson.search_chunks WHERE id = ANY(ARRAY(
      SELECT chunk FROM keelson.search_vectors WHERE idx = ${NUMBER} AND NOT embedded AND chunk > $3
      ORDER BY chunk LIMIT $4)) ORDER BY id`;
    const rows = await this.#db.all(sql, tenant, name, after, limit);
    return rows.map(present<{ id: number; heading: string; text: string }>);
  }

  async embed(index: Space, model: string, vectors: Parameters<SearchStore["embed"]>[2]): Promise<void> {
    const length = vectors[0]?.vector.length;
    if (length === undefined) return;
    const columns = [vectors.map(({ id }) => id), vectors.map(({ vector }) => unitOf(vector))];
    await changeIndex(this.#db, index, (n, _, row) => {
      assertFits(index, row, model, length);
      return [
        ["UPDATE keelson.search_indexes SET dimensions = $2 WHERE n = $1 AND dimensions IS NULL", n, length],
        [EMBED, n, ...columns],
      ];
    });
  }

  async nearest(
    index: Space,
    model: string,
    vector: Float32Array,
    selection: Selection,
  ): Promise<RankedChunk[]> {
    const row = await this.#row(index);
    const { n, dimensions } = assertFits(index, row, model, vector.length);
    const unit = unitOf(vector);
    if (dimensions === null || !unit) return [];
    return this.#best(
      [n, unit, model],
      selection,
      (bind) => `SELECT chunk AS id, ${dotProduct("$2", row?.pgvector)} AS score FROM keelson.search_vectors
        WHERE idx = $1 AND embedded AND vector IS NOT NULL AND ${allowedBy(selection, bind)}
          AND EXISTS (SELECT FROM keelson.search_indexes WHERE n = $1 AND model = $3)`,
    );
  }

  async #row({ tenant, name }: Space): Promise<(IndexRow & Row) | undefined> {
    const sql = `SELECT n, model, dimensions, sources, chunks, (${PGVECTOR}) AS pgvector FROM ${THE_INDEX}`;
    return (await this.#db.all(sql, tenant, name))[0] as (IndexRow & Row) | undefined;
  }

  /** The first chunks of a query that gives ids and scores. */
  async #best(
    values: Parameter[],
    { limit }: Selection,
    ranking: (bind: Bind) => string,
  ): Promise<RankedChunk[]> {
    const bind: Bind = (value) => `$${values.push(value)}`;
    const sql = `SELECT best.id, name AS source, heading, text, start, stop AS "end", line, page, paragraph, metadata, score
      FROM (${ranking(bind)} ORDER BY score DESC, id LIMIT ${bind(limit)}) AS best,
        LATERAL (SELECT * FROM keelson.search_chunks WHERE id = best.id OFFSET 0) AS chunk,
        LATERAL (SELECT name, metadata FROM keelson.search_sources WHERE n = chunk.source OFFSET 0) AS owner
      ORDER BY score DESC, name, start`;
    return (await this.#search(sql, values)).map((row) => ({
      ...present<RankedChunk>(row),
      metadata: JSON.parse(String(row.metadata)),
    }));
  }

  /** The planner cannot know how rare a term is. It would read every index's chunks, or spend longer compiling than searching. */
  async #search(sql: string, values: Parameter[]): Promise<Row[]> {
    const plainly = "SET LOCAL jit = off; SET LOCAL enable_seqscan = off; SET LOCAL work_mem = '32MB'";
    const results = await this.#db.session(
      (send) => send([begin(false), [plainly], [sql, ...values], COMMIT]),
      SLOW_MS,
    );
    return results[2] ?? [];
  }
}
