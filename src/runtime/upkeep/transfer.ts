import { rm } from "node:fs/promises";
import { KeelsonError } from "../../core/error.ts";
import { hasEnded, type Status } from "../../core/ref.ts";
import type { Space } from "../../ports/memory.ts";
import type { ChunkToIndex, SearchStore, SourceToIndex } from "../../ports/search.ts";
import type { Store } from "../../ports/store.ts";
import { type Cell, type Rows, TABLES, type Table } from "../../ports/upkeep.ts";
import { createWhole, readArchive, writeArchive } from "./archive-file.ts";

/** What an export holds. */
export interface Transferred {
  runs: number;
  /** Of those runs. */
  unfinished: number;
  blobs: number;
  memories: number;
  /** Of search indexes. */
  sources: number;
}

/** Bytes and vectors are Base64. */
type Source = Omit<SourceToIndex, "chunks"> & { chunks: (ChunkToIndex & { vector?: string })[] };
type Record = Rows | { index: Space & { model?: string }; source: Source };

const SOURCE_LINE = '{"index":';
const [STATUS, SEQ] = (["status", "seq"] as const).map((name) => TABLES.runs.indexOf(name)) as [
  number,
  number,
];
const EMBEDDED_AT_ONCE = 500;

const base64Of = ({ buffer, byteOffset, byteLength }: ArrayBufferView): string =>
  Buffer.from(buffer, byteOffset, byteLength).toString("base64");

function tally(counts: Transferred, record: Record): void {
  if ("source" in record) counts.sources++;
  else if (record.table === "blobs" || record.table === "memories")
    counts[record.table] += record.rows.length;
  else if (record.table === "runs") {
    counts.runs += record.rows.filter((row) => row[SEQ] !== 0).length;
    counts.unfinished += record.rows.filter((row) => !hasEnded(row[STATUS] as Status)).length;
  }
}

const nothing = (): Transferred => ({ runs: 0, unfinished: 0, blobs: 0, memories: 0, sources: 0 });

/** Writes all that a store holds to a file that any store can import. */
export async function exportTo({ upkeep, search }: Store, path: string): Promise<Transferred> {
  const counts = nothing();
  await writeArchive(path, async (write) => {
    const add = (record: Record): Promise<void> => {
      tally(counts, record);
      return write(record);
    };
    await upkeep.dump(Object.keys(TABLES) as Table[], ({ table, rows }) =>
      add({
        table,
        rows:
          table === "blobs"
            ? rows.map(([hash, bytes]) => [hash as Cell, base64Of(bytes as Uint8Array)])
            : rows,
      }),
    );
    for (const index of await search.indexes()) {
      for (const { source: name } of await search.sources(index)) {
        const source = await search.whole(index, name);
        const chunks = source?.chunks.map(({ vector, ...chunk }) => ({
          ...chunk,
          vector: vector && base64Of(vector),
        }));
        if (source && chunks) await add({ index, source: { ...source, chunks } });
      }
    }
  });
  return counts;
}

/** `reached` is the id up to which each index's chunks have been seen. */
async function putSource(
  search: SearchStore,
  record: Exclude<Record, Rows>,
  reached: Map<string, number>,
): Promise<void> {
  const { model, ...index } = record.index;
  const place = JSON.stringify(index);
  if (model !== undefined && !reached.has(place)) await search.useModel(index, model);
  await search.put(index, [record.source]);
  if (model === undefined) return;
  const vectors = new Map(
    record.source.chunks.map(({ heading, text, vector }) => [`${heading}\0${text}`, vector]),
  );
  for (reached.set(place, reached.get(place) ?? 0); ; ) {
    const chunks = await search.unembedded(index, reached.get(place) ?? 0, EMBEDDED_AT_ONCE);
    if (chunks.length === 0) return;
    const known = chunks.flatMap(({ id, heading, text }) => {
      const vector = vectors.get(`${heading}\0${text}`);
      return vector
        ? { id, vector: new Float32Array(Uint8Array.from(Buffer.from(vector, "base64")).buffer) }
        : [];
    });
    await search.embed(index, model, known);
    reached.set(place, chunks.at(-1)?.id ?? 0);
  }
}

/** Fills an empty store. The file is checked whole first, and runs go in last and all at once, so it can be tried again. */
export async function importFrom({ upkeep, search }: Store, path: string): Promise<Transferred> {
  const load = async (batches: AsyncIterable<Rows>): Promise<void> => {
    if (await upkeep.load(batches)) return;
    const message =
      "The database already holds runs, notes or memory, and an import needs an empty one. It was not changed.";
    throw new KeelsonError("invalid_option", message);
  };
  for await (const _ of readArchive(path));
  await load((async function* () {})());

  const counts = nothing();
  async function* records(sources: boolean): AsyncGenerator<Record> {
    for await (const line of readArchive(path)) {
      if (line.startsWith(SOURCE_LINE) !== sources) continue;
      const record: Record = JSON.parse(line);
      tally(counts, record);
      yield record;
    }
  }
  const reached = new Map<string, number>();
  for await (const record of records(true)) if ("source" in record) await putSource(search, record, reached);
  await load(
    (async function* (): AsyncGenerator<Rows> {
      for await (const { table, rows } of records(false) as AsyncIterable<Rows>) {
        if (!Object.hasOwn(TABLES, table))
          throw new KeelsonError("invalid_input", `${path} has a table that Keelson does not.`);
        yield {
          table,
          rows:
            table === "blobs"
              ? rows.map(([hash, text]) => [hash as Cell, Buffer.from(String(text), "base64")])
              : rows,
        };
      }
    })(),
  );
  return counts;
}

/** Writes a SQLite database that holds all that the store does. `open` makes an empty one. */
export function backUp(store: Store, path: string, open: (path: string) => Promise<Store>): Promise<void> {
  return createWhole(path, async (temporary) => {
    if (store.upkeep.copyTo) return store.upkeep.copyTo(temporary);
    const archive = `${temporary}.gz`;
    const copy = await open(temporary);
    try {
      await exportTo(store, archive);
      await importFrom(copy, archive);
    } finally {
      await copy.close();
      await rm(archive, { force: true });
    }
  });
}
