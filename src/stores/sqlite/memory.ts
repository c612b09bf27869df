import { KeelsonError } from "../../core/error.ts";
import { hasEnded, type Status } from "../../core/ref.ts";
import { DEED_KEPT_MS, type Kept, type MemoryStore, type Space, type Writer } from "../../ports/memory.ts";
import { REVIEW_MS, SWEPT } from "../memory-upkeep.ts";
import type { Row, Sql } from "./connection.ts";

const LIVE = `SELECT key, text, expires_at FROM memories
  WHERE tenant = ?1 AND space = ?2 AND (expires_at IS NULL OR expires_at > ?3)`;
// No UTF-8 holds the byte 0xff, so it sorts after whatever may follow the prefix.
const RANGE = `${LIVE} AND key >= max(?4, ?5) AND key <> ?5 AND key < ?4 || x'ff'
  ORDER BY key LIMIT CAST(?6 AS INTEGER)`;
const DROP_EXPIRED = `DELETE FROM memories WHERE rowid IN
  (SELECT rowid FROM memories WHERE expires_at <= CAST(? AS INTEGER) LIMIT ${SWEPT})`;
const DEEDS_DUE = `SELECT deed, made_at, status FROM memory_deeds LEFT JOIN runs ON runs.id = run
  WHERE review_at <= ? ORDER BY review_at LIMIT ${SWEPT}`;

function keptOf({ text, expires_at: expiresAt }: Row): Kept {
  return expiresAt === null ? { text: String(text) } : { text: String(text), expiresAt: Number(expiresAt) };
}

export class SqliteMemory implements MemoryStore {
  readonly #db: Sql;
  readonly #now: () => number;

  constructor(db: Sql, now: () => number) {
    this.#db = db;
    this.#now = now;
  }

  async get(space: Space, key: string): Promise<Kept | undefined> {
    return this.#get(space, key);
  }

  async list(
    { tenant, name }: Space,
    { prefix, after, limit }: Parameters<MemoryStore["list"]>[1],
  ): ReturnType<MemoryStore["list"]> {
    return this.#db
      .all(RANGE, tenant, name, this.#now(), prefix, after, limit)
      .map((row) => ({ key: String(row.key), ...keptOf(row) }));
  }

  async change(
    space: Space,
    key: string,
    next: (present: Kept | undefined) => Kept | undefined,
    writer?: Writer,
  ): Promise<string | undefined> {
    const db = this.#db;
    const statusOf = (): Status | undefined =>
      writer && (db.value("SELECT status FROM runs WHERE id = ?", writer.run) as Status | undefined);
    return db.transaction(statusOf() === undefined, () => {
      const status = statusOf();
      if (status && hasEnded(status)) throw new KeelsonError("cancelled", "The run has ended.");
      const [made] = writer?.deed ? db.all("SELECT text FROM memory_deeds WHERE deed = ?", writer.deed) : [];
      if (made) return made.text === null ? undefined : String(made.text);
      const kept = next(this.#get(space, key));
      const place = [space.tenant, space.name, key];
      if (kept)
        db.run(
          "INSERT OR REPLACE INTO memories VALUES (?, ?, ?, ?, ?)",
          ...place,
          kept.expiresAt ?? null,
          kept.text,
        );
      else db.run("DELETE FROM memories WHERE tenant = ? AND space = ? AND key = ?", ...place);
      const now = this.#now();
      if (writer?.deed) {
        const deed = [writer.deed, writer.run, now, now + REVIEW_MS, kept?.text ?? null];
        db.run("INSERT INTO memory_deeds VALUES (?, ?, ?, ?, ?)", ...deed);
      }
      this.#sweep(now);
      return kept?.text;
    });
  }

  #get({ tenant, name }: Space, key: string): Kept | undefined {
    return this.#db.all(`${LIVE} AND key = ?4`, tenant, name, this.#now(), key).map(keptOf)[0];
  }

  #sweep(now: number): void {
    const db = this.#db;
    db.run(DROP_EXPIRED, now);
    for (const { deed, made_at: madeAt, status } of db.all(DEEDS_DUE, now)) {
      const age = now - Number(madeAt);
      if (status === null ? age >= DEED_KEPT_MS : hasEnded(status as Status))
        db.run("DELETE FROM memory_deeds WHERE deed = ?", String(deed));
      // An old deed is asked less often, so that those of long runs do not crowd out the rest.
      else db.run("UPDATE memory_deeds SET review_at = ? WHERE deed = ?", now + age, String(deed));
    }
  }
}
