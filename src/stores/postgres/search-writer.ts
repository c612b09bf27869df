import type { Space } from "../../ports/memory.ts";
import type { ChunkToIndex, Scalar, SourceToIndex } from "../../ports/search.ts";
import type { IndexRow } from "../vector-fit.ts";
import { tableOf } from "./columns.ts";
import { begin, COMMIT, type Connections, type Send, SLOW_MS, type Statement } from "./connections.ts";

const CHUNKS_AT_ONCE = 200;

const SPACE = "(keelson.digest(tenant) || keelson.digest(name))";
export const THE_INDEX = `keelson.search_indexes WHERE ${SPACE} = keelson.digest($1) || keelson.digest($2)`;

/** Every change to an index first locks its row, so its writers take turns and its totals stay true. */
const LOCK_INDEX = `INSERT INTO keelson.search_indexes (tenant, name) VALUES ($1, $2)
  ON CONFLICT (${SPACE}) DO UPDATE SET model = search_indexes.model RETURNING n, model, dimensions`;

/** How the full-text index spells a term of the index `$1`. It only finds candidates, so the start of a long one will do. */
export const LEXEME = "$1::bigint || ':' || left(term, 200)";

const termsIn = ({ terms }: ChunkToIndex): number => (terms === "" ? 0 : terms.split(" ").length);

const NAMED = "keelson.search_sources WHERE idx = $1 AND name = ANY($2)";
const total = (sign: "+" | "-"): string => `UPDATE keelson.search_indexes i
  SET (sources, chunks, terms) = (SELECT i.sources ${sign} count(*), i.chunks ${sign} coalesce(sum(chunks), 0),
    i.terms ${sign} coalesce(sum(terms), 0) FROM ${NAMED}) WHERE n = $1`;

const SOURCES = tableOf<SourceToIndex>(
  [
    ["name", "text", ({ source }) => source],
    ["version", "text", ({ version }) => version],
    ["note", "text", ({ note }) => note],
    ["metadata", "text", ({ metadata }) => JSON.stringify(metadata)],
    ["chunks", "int", ({ chunks }) => chunks.length],
  ],
  2,
);
const PUT_SOURCES = `INSERT INTO keelson.search_sources (idx, name, version, note, metadata, chunks)
  SELECT $1, name, version, note, metadata, chunks FROM ${SOURCES.from} ORDER BY place
  ON CONFLICT (idx, name) DO UPDATE SET (version, note, metadata, chunks, terms) =
    (excluded.version, excluded.note, excluded.metadata, excluded.chunks, 0) RETURNING n, name`;

const FIELDS = tableOf<{ source: number; field: string; value: Scalar }>(
  [
    ["source", "bigint", ({ source }) => source],
    ["field", "text", ({ field }) => field],
    ["type", "text", ({ value }) => typeof value],
    ["text", "text", ({ value }) => String(value)],
    ["number", "float8", ({ value }) => (typeof value === "number" ? value : null)],
  ],
  2,
);
const DROP_FIELDS = "DELETE FROM keelson.search_fields WHERE source = ANY($1)";
const ADD_FIELDS = `INSERT INTO keelson.search_fields SELECT $1, source, field, type, text, number FROM ${FIELDS.from}`;

const STORED_CHUNKS = "SELECT id, source, digest FROM keelson.search_chunks WHERE source = ANY($1)";
const DROP_CHUNKS = "DELETE FROM keelson.search_chunks WHERE id = ANY($1)";

const CHUNKS = tableOf<{ source: number; chunk: ChunkToIndex }>(
  [
    ["source", "bigint", ({ source }) => source],
    ["digest", "text", ({ chunk }) => chunk.digest],
    ["start", "int", ({ chunk }) => chunk.start],
    ["stop", "int", ({ chunk }) => chunk.end],
    ["line", "int", ({ chunk }) => chunk.line],
    ["page", "int", ({ chunk }) => chunk.page],
    ["paragraph", "int", ({ chunk }) => chunk.paragraph],
    ["heading", "text", ({ chunk }) => chunk.heading],
    ["text", "text", ({ chunk }) => chunk.text],
    ["terms", "text", ({ chunk }) => chunk.terms],
    ["length", "int", ({ chunk }) => termsIn(chunk)],
  ],
  2,
);
const CHUNK = "source, digest, start, stop, line, page, paragraph, heading, text";
const placeIn = (row: string): string =>
  `(${row}.start, ${row}.stop, ${row}.line, ${row}.page, ${row}.paragraph)`;
const PUT_CHUNKS = `WITH c AS (SELECT * FROM ${CHUNKS.from}),
  put AS (INSERT INTO keelson.search_chunks AS k (${CHUNK}) SELECT ${CHUNK} FROM c ORDER BY place
    ON CONFLICT (source, digest) DO UPDATE SET (start, stop, line, page, paragraph) = ${placeIn("excluded")}
    WHERE ${placeIn("k")} IS DISTINCT FROM ${placeIn("excluded")} RETURNING id, source, digest),
  found AS (INSERT INTO keelson.search_terms
    SELECT id, source, length, ' ' || replace(terms, ' ', '  ') || ' ',
      array_to_tsvector(ARRAY(SELECT ${LEXEME} FROM unnest(string_to_array(terms, ' ')) AS term))
    FROM put JOIN c USING (source, digest) ON CONFLICT DO NOTHING),
  due AS (INSERT INTO keelson.search_vectors SELECT id, $1, source FROM put ON CONFLICT DO NOTHING)
  UPDATE keelson.search_sources SET terms = terms + added
  FROM (SELECT source, sum(length) AS added FROM c GROUP BY source) AS sums WHERE n = source`;

/**
 * Changes an index in one transaction, which may be made twice. It syncs, since a crash of the server would otherwise
 * give out again the ids of chunks that a worker is still embedding.
 */
export function changeIndex(
  db: Connections,
  { tenant, name }: Space,
  change: (n: number, send: Send, row: IndexRow) => Promise<Statement[]> | Statement[],
): Promise<void> {
  return db.session(async (send) => {
    const [, [row] = []] = await send([begin(true), [LOCK_INDEX, tenant, name]]);
    await send([...(await change(Number(row?.n), send, row as unknown as IndexRow)), COMMIT]);
  }, SLOW_MS);
}

export function putSources(db: Connections, index: Space, given: readonly SourceToIndex[]): Promise<void> {
  const byName = new Map(given.map((each) => [each.source, each]));
  const [names, sources] = [[...byName.keys()], [...byName.values()]];
  return changeIndex(db, index, async (n, send) => {
    const [, rows = []] = await send([
      [total("-"), n, names],
      [PUT_SOURCES, n, ...SOURCES.of(sources)],
    ]);
    const numbers = new Map(rows.map((row) => [row.name, Number(row.n)]));
    const numbered = sources.map((each) => ({ ...each, source: numbers.get(each.source) ?? 0 }));
    const chunks = numbered.flatMap(({ source, chunks }) => chunks.map((chunk) => ({ source, chunk })));
    const fields = numbered.flatMap(({ source, metadata }) =>
      Object.entries(metadata).flatMap(([field, values]) =>
        [values].flat().map((value) => ({ source, field, value })),
      ),
    );
    const all = [...numbers.values()];
    const [stored = []] = await send([
      [STORED_CHUNKS, all],
      [DROP_FIELDS, all],
      [ADD_FIELDS, n, ...FIELDS.of(fields)],
    ]);
    const wanted = new Set(chunks.map(({ source, chunk }) => `${source} ${chunk.digest}`));
    const gone = stored.filter(({ source, digest }) => !wanted.has(`${source} ${digest}`));
    for (let at = 0; at < chunks.length; at += CHUNKS_AT_ONCE)
      await send([[PUT_CHUNKS, n, ...CHUNKS.of(chunks.slice(at, at + CHUNKS_AT_ONCE))]]);
    return [
      [DROP_CHUNKS, gone.map(({ id }) => id)],
      [total("+"), n, names],
    ];
  });
}

export function removeSources(db: Connections, index: Space, names: readonly string[]): Promise<void> {
  return changeIndex(db, index, (n) => [
    [total("-"), n, names],
    [`DELETE FROM ${NAMED}`, n, names],
  ]);
}
