import { randomUUID } from "node:crypto";
import { KeelsonError } from "../../core/error.ts";
import { hasEnded, type Status } from "../../core/ref.ts";
import { DEED_KEPT_MS, type Kept, type MemoryStore, type Space, type Writer } from "../../ports/memory.ts";
import { REVIEW_MS, SWEPT } from "../memory-upkeep.ts";
import { present, UNFINISHED } from "../run-rows.ts";
import { wholeMs } from "./columns.ts";
import { begin, COMMIT, type Connections, exclusively, NOW, type Statement } from "./connections.ts";
import { matches } from "./migrations.ts";

/** Longer than a change goes on trying. */
const RETRIES_END_MS = 300_000;

const SPACE = "keelson.digest($1) || keelson.digest($2)";
const IN_SPACE = `keelson.memories WHERE keelson.digest(tenant) || keelson.digest(space) = ${SPACE}`;
const LIVE = `SELECT key, text, expires_at AS "expiresAt" FROM ${IN_SPACE} AND (expires_at IS NULL OR expires_at > ${NOW})`;
const GET = `${LIVE} AND key = $3`;
// Keys are bytes. No UTF-8 holds 0xff, so it sorts after whatever may follow the prefix.
const RANGE = `${LIVE} AND key >= $3 AND key > $4 AND key < $3 || decode('ff', 'hex') ORDER BY key LIMIT $5`;
const REMOVE = `DELETE FROM ${IN_SPACE} AND key = $3`;
const PUT = `INSERT INTO keelson.memories VALUES ($1, $2, $3, $4, $5)
  ON CONFLICT ((keelson.digest(tenant) || keelson.digest(space)), key) DO UPDATE SET expires_at = $4, text = $5`;

const SWEEP = `WITH expired AS (DELETE FROM keelson.memories WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM keelson.memories WHERE expires_at <= ${NOW} ORDER BY expires_at LIMIT ${SWEPT} FOR UPDATE SKIP LOCKED))),
  due AS (SELECT ctid AS place, run = '' OR coalesce((SELECT NOT ${UNFINISHED} FROM keelson.runs WHERE id = run),
      made_at <= ${NOW} - ${DEED_KEPT_MS}) AS spent
    FROM keelson.memory_deeds WHERE review_at <= ${NOW} ORDER BY review_at LIMIT ${SWEPT} FOR UPDATE SKIP LOCKED),
  forgotten AS (DELETE FROM keelson.memory_deeds WHERE ctid = ANY(ARRAY(SELECT place FROM due WHERE spent)))
  -- An old deed is asked less often, so that those of long runs do not crowd out the rest.
  UPDATE keelson.memory_deeds SET review_at = 2 * ${NOW} - made_at
  WHERE ctid = ANY(ARRAY(SELECT place FROM due WHERE NOT spent))`;
const ADD_DEED = `INSERT INTO keelson.memory_deeds VALUES ($1, $2, ${NOW}, ${NOW} + $3, $4)`;

export class PostgresMemory implements MemoryStore {
  readonly #db: Connections;

  constructor(db: Connections) {
    this.#db = db;
  }

  async get({ tenant, name }: Space, key: string): Promise<Kept | undefined> {
    return (await this.#db.all(GET, tenant, name, Buffer.from(key))).map(({ key: _, ...kept }) =>
      present<Kept>(kept),
    )[0];
  }

  async list(
    { tenant, name }: Space,
    { prefix, after, limit }: Parameters<MemoryStore["list"]>[1],
  ): ReturnType<MemoryStore["list"]> {
    const rows = await this.#db.all(RANGE, tenant, name, Buffer.from(prefix), Buffer.from(after), limit);
    return rows.map((row) => ({ ...present<Kept>(row), key: String(row.key) }));
  }

  /**
   * It always syncs, since a run outlives a crash of the server and would not make a lost change again. A change with
   * no deed is given one for a while, so that it is not made twice if its reply is lost.
   */
  change(
    { tenant, name }: Space,
    key: string,
    next: (present: Kept | undefined) => Kept | undefined,
    writer?: Writer,
  ): Promise<string | undefined> {
    const place = [tenant, name, Buffer.from(key)];
    const deed = writer?.deed || randomUUID();
    let kept: Kept | undefined;
    return this.#db.session(async (send) => {
      const [, , [run] = [], [made] = [], [row] = []] = await send([
        begin(true),
        exclusively(`memory ${JSON.stringify([tenant, name, key])}`),
        ["SELECT status FROM keelson.runs WHERE id = $1", writer?.run],
        [`SELECT text FROM keelson.memory_deeds WHERE ${matches("deed", "$1")}`, deed],
        [GET, ...place],
      ]);
      if (run && hasEnded(run.status as Status)) throw new KeelsonError("cancelled", "The run has ended.");
      if (made) {
        await send([COMMIT]);
        return writer?.deed ? ((made.text as string | null) ?? undefined) : kept?.text;
      }
      kept = next(row && present<Kept>({ text: row.text, expiresAt: row.expiresAt }));
      const expiresAt = wholeMs(kept?.expiresAt);
      const record: Statement = writer?.deed
        ? [ADD_DEED, deed, writer.run, REVIEW_MS, kept?.text]
        : [ADD_DEED, deed, "", RETRIES_END_MS, null];
      await send([
        kept ? [PUT, ...place, expiresAt, kept.text] : [REMOVE, ...place],
        record,
        [SWEEP],
        COMMIT,
      ]);
      return kept?.text;
    });
  }
}
