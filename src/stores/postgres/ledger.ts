import type { Holder, Ledger, Page, PageTerms } from "../../ports/ledger.ts";
import { GRANTED } from "../resource-claims.ts";
import { wholeMs } from "./columns.ts";
import {
  begin,
  COMMIT,
  type Connections,
  exclusively,
  NOW,
  type Row,
  type Statement,
} from "./connections.ts";
import { matches } from "./migrations.ts";

export function nextTurn(limit: string): string {
  return `greatest(${NOW}, (SELECT next_turn FROM keelson.rate_limits WHERE ${matches("name", limit)}))`;
}

const ON_LIMIT = "ON CONFLICT (keelson.digest(name)) DO UPDATE SET next_turn";

export function booking(limit: string, gapMs: string, when = ""): string {
  const gap = `ceil(${gapMs}::float8)::bigint`;
  return `INSERT INTO keelson.rate_limits AS l SELECT ${limit}::text, ${NOW} + ${gap} ${when}
    ${ON_LIMIT} = greatest(l.next_turn, ${NOW}) + ${gap} RETURNING next_turn - ${gap} AS turn`;
}

const HOLD_OFF = `INSERT INTO keelson.rate_limits AS l VALUES ($1, $2) ${ON_LIMIT} = greatest(l.next_turn, $2)`;

const HOLDER = `SELECT effect AS key, run, unknown FROM keelson.resource_claims WHERE ${matches("resource", "$1")} AND held > 0`;
/** The run stays locked, so a commit that withdraws the effect either comes first or finds its claim. */
const STANDS = "SELECT FROM keelson.runs WHERE id = $1 AND head = $2 FOR SHARE";
const ASK = `INSERT INTO keelson.resource_claims AS asker (effect, resource, run, held)
  SELECT $3::text, $4::text, $1, CASE WHEN EXISTS (${HOLDER.replace("$1", "$4")}) THEN 0 ELSE ${GRANTED} END
  WHERE EXISTS (${STANDS})
  ON CONFLICT (keelson.digest(effect)) DO UPDATE SET held = excluded.held WHERE asker.held < excluded.held`;

const IN_BOOK = `keelson.pages WHERE ${matches("book", "$1")}`;
const TURN = `WITH seen AS (SELECT FROM ${IN_BOOK} AND ${matches("key", "$3")}),
  added AS (INSERT INTO keelson.pages SELECT $1, $2, $3, $4
    WHERE NOT EXISTS (TABLE seen) AND coalesce((SELECT max(version) FROM ${IN_BOOK}), 0) = $2::bigint - 1 RETURNING 1),
  -- A key must be remembered for longer than its page.
  dropped AS (DELETE FROM ${IN_BOOK} AND version = $5 AND key IS NULL AND EXISTS (TABLE added)),
  emptied AS (UPDATE keelson.pages SET text = NULL
    WHERE ${matches("book", "$1")} AND version = $5 AND key IS NOT NULL AND EXISTS (TABLE added))
  SELECT EXISTS (TABLE seen) OR EXISTS (TABLE added)
    OR $6 AND EXISTS (SELECT FROM ${IN_BOOK} AND version = $2 AND text = $4) AS written`;

function holderIn([row]: Row[] = []): Holder | undefined {
  return row as Holder | undefined;
}

/** The ledger's tables in a PostgreSQL schema. */
export class PostgresLedger implements Ledger {
  readonly #db: Connections;

  constructor(db: Connections) {
    this.#db = db;
  }

  /** It syncs, since a worker outlives a crash of the server and would act on a grant that was lost in it. */
  async acquire(resource: string, { key, run }: Holder, head: string): Promise<Holder | undefined> {
    const [stands = [], , , holder] = await this.#db.write(true, [
      [STANDS, run, head],
      exclusively(`resource ${resource}`),
      [ASK, run, head, key, resource],
      [HOLDER, resource],
    ]);
    return stands.length > 0 ? holderIn(holder) : undefined;
  }

  async holder(resource: string): Promise<Holder | undefined> {
    return holderIn(await this.#db.all(HOLDER, resource));
  }

  /** If the reply is lost, a turn goes unused. */
  async book(limit: string, gapMs: number): Promise<number> {
    if (gapMs === 0) return Number((await this.#db.all(`SELECT ${nextTurn("$1")} AS turn`, limit))[0]?.turn);
    return Number((await this.#db.write(false, [[booking("$1", "$2"), limit, gapMs]]))[0]?.[0]?.turn);
  }

  async holdOff(limit: string, until: number): Promise<void> {
    await this.#db.write(false, [[HOLD_OFF, limit, wholeMs(until)]]);
  }

  async page(book: string, version = Number.MAX_SAFE_INTEGER): Promise<Page | undefined> {
    const sql = `SELECT version, text FROM ${IN_BOOK} AND version <= $2::float8 ORDER BY version DESC LIMIT 1`;
    const [row] = await this.#db.all(sql, book, version);
    return typeof row?.text === "string" ? { version: Number(row.version), text: row.text } : undefined;
  }

  turnPage(book: string, { version, text }: Page, { key, keep, sync }: PageTerms): Promise<boolean> {
    return this.#db.session(async (send, again) => {
      // After a lost reply, the page that is in the way may be this one.
      const turn: Statement = [TURN, book, version, key, text, version - keep, again];
      const [, , [row] = []] = await send([begin(sync), exclusively(`book ${book}`), turn, COMMIT]);
      return row?.written === true;
    });
  }
}
