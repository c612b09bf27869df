import type { Holder, Ledger, Page, PageTerms } from "../../ports/ledger.ts";
import type { Change } from "../../ports/store.ts";
import { GRANTED, JOURNALED } from "../resource-claims.ts";
import type { Sql } from "./connection.ts";
import { pageOf, turnPage } from "./pages.ts";

export function nextTurn(db: Sql, limit: string, now: number): number {
  return Math.max(now, Number(db.value("SELECT next_turn FROM rate_limits WHERE name = ?", limit) ?? 0));
}

export function bookTurn(db: Sql, limit: string, gapMs: number, now: number): number {
  const turn = nextTurn(db, limit, now);
  db.run("INSERT OR REPLACE INTO rate_limits VALUES (?, ?)", limit, Math.ceil(turn + gapMs));
  return turn;
}

/** Within the transaction that journals the same news. */
export function recordEffects(db: Sql, effects: Change["effects"]): void {
  const mark = `UPDATE resource_claims SET held = ${JOURNALED}, unknown = ? WHERE effect = ? AND held > 0`;
  for (const { key, now } of effects) {
    if (now === "settled") db.run("DELETE FROM resource_claims WHERE effect = ?", key);
    else db.run(mark, Number(now === "unknown"), key);
  }
}

/** The ledger's tables in a SQLite file. */
export class SqliteLedger implements Ledger {
  readonly #db: Sql;
  readonly #now: () => number;

  constructor(db: Sql, now: () => number) {
    this.#db = db;
    this.#now = now;
  }

  async acquire(resource: string, { key, run }: Holder, head: string): Promise<Holder | undefined> {
    const db = this.#db;
    return db.transaction(false, () => {
      if (db.value("SELECT head FROM runs WHERE id = ?", run) !== head) return undefined;
      db.run(
        "INSERT OR IGNORE INTO resource_claims (effect, resource, run) VALUES (?, ?, ?)",
        key,
        resource,
        run,
      );
      db.run("UPDATE OR IGNORE resource_claims SET held = ? WHERE effect = ? AND held = 0", GRANTED, key);
      return this.#holder(resource);
    });
  }

  async holder(resource: string): Promise<Holder | undefined> {
    return this.#holder(resource);
  }

  async book(limit: string, gapMs: number): Promise<number> {
    const db = this.#db;
    if (gapMs === 0) return nextTurn(db, limit, this.#now());
    return db.transaction(false, () => bookTurn(db, limit, gapMs, this.#now()));
  }

  async page(book: string, version?: number): Promise<Page | undefined> {
    return pageOf(this.#db, book, version);
  }

  async turnPage(book: string, page: Page, terms: PageTerms): Promise<boolean> {
    return turnPage(this.#db, book, page, terms);
  }

  async holdOff(limit: string, until: number): Promise<void> {
    const sql =
      "INSERT INTO rate_limits VALUES (?1, ?2) ON CONFLICT DO UPDATE SET next_turn = max(next_turn, ?2)";
    this.#db.transaction(false, () => this.#db.run(sql, limit, Math.ceil(until)));
  }

  #holder(resource: string): Holder | undefined {
    const [holder] = this.#db.all(
      "SELECT effect, run, unknown FROM resource_claims WHERE resource = ? AND held > 0",
      resource,
    );
    return holder && { key: String(holder.effect), run: String(holder.run), unknown: holder.unknown === 1 };
  }
}
