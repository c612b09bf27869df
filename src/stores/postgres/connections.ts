import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { KeelsonError } from "../../core/error.ts";
import { fromStored, toStored } from "../text.ts";
import type { Address } from "./address.ts";
import { explain, isDisconnection, isPassing, isReadOnly } from "./failures.ts";

type Scalar = string | number | boolean | Uint8Array | null | undefined;
export type Parameter = Scalar | readonly Scalar[];
export type Row = Record<string, string | number | boolean | Uint8Array | null>;
/** In its text, `keelson.` stands for the schema. */
export type Statement = readonly [text: string, ...parameters: Parameter[]];

/** Sends statements together, in one round trip, and gives the rows of each. */
export type Send = (statements: readonly Statement[]) => Promise<Row[][]>;

/** The database's time, in milliseconds. */
export const NOW = "floor(date_part('epoch', statement_timestamp()) * 1000)::bigint";
export const COMMIT: Statement = ["COMMIT"];

/** How long an outage is waited out. */
const PATIENCE_MS = 60_000;
const CONNECT_MS = 10_000;
/** A connection that owes an answer, and is silent for this long, is given up. */
const SILENCE_MS = 30_000;
/** The same, for work that grows with the data. */
export const SLOW_MS = 600_000;

/**
 * Each statement must see what was committed while the one before waited for a lock. A process that freezes must not
 * keep its locks. A server's stronger setting for syncing, such as `remote_apply`, stays.
 */
export function begin(sync: boolean): Statement {
  const syncing = sync
    ? "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
    : "SET LOCAL synchronous_commit = off";
  return [
    `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'; ${syncing}`,
  ];
}

/** Until the transaction ends, no other passes this with the same name. */
export function exclusively(name: string): Statement {
  return ["SELECT pg_advisory_xact_lock(hashtextextended('keelson.' || $1, 0))", name];
}

const { INT8, TEXT } = pg.types.builtins;
/** The application may have set parsers of its own for the driver. */
const TYPES = {
  getTypeParser: (oid: number) =>
    oid === INT8 ? Number : oid === TEXT ? fromStored : pg.types.getTypeParser(oid),
} as pg.CustomTypesConfig;

function stored(parameter: Parameter): unknown {
  if (typeof parameter === "string") return toStored(parameter);
  return Array.isArray(parameter) ? parameter.map(stored) : parameter;
}

/** Tells the driver's failures from those of a caller's own code, which pass through untouched. */
class DriverFailure extends Error {}

function fromDriver(cause: unknown): never {
  throw new DriverFailure("", { cause });
}

export function socketOf(client: pg.Client): Socket {
  return client.connection.stream as Socket;
}

export function clientConfig({ connectionString }: Address): pg.ClientConfig {
  return {
    connectionString,
    fallback_application_name: "keelson",
    connectionTimeoutMillis: CONNECT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: SILENCE_MS,
    types: TYPES,
  };
}

/**
 * The connections to one schema. Nothing outlives a transaction on any of them: no prepared statement, setting or
 * lock. So a transaction pooler may stand in between.
 */
export class Connections {
  readonly address: Address;
  /** Called whenever the database is about to be used. */
  onUse?: () => void;
  readonly #pool: pg.Pool;
  /** Until the database has answered once, a failure to reach it is more likely a wrong URL than an outage. */
  #reached = false;
  #downSince?: number;

  constructor(address: Address) {
    this.address = address;
    const config = {
      ...clientConfig(address),
      max: address.connections,
      pipeline: true,
      allowExitOnIdle: true,
    };
    // A failure reaches whoever is using the connection. An idle one is just dropped.
    this.#pool = new pg.Pool(config).on("error", () => {});
    this.#pool.on("connect", (client) => {
      client.on("error", () => {});
      const socket = socketOf(client as pg.PoolClient & pg.Client);
      socket.on("timeout", () => socket.destroy());
    });
  }

  /** One statement that only reads. */
  async all(...statement: Statement): Promise<Row[]> {
    return (await this.session((send) => send([statement])))[0] ?? [];
  }

  /** One transaction, in one round trip. It may be made twice, so that must be harmless. */
  async write(sync: boolean, statements: readonly Statement[]): Promise<Row[][]> {
    return (await this.session((send) => send([begin(sync), ...statements, COMMIT]))).slice(1, -1);
  }

  /**
   * Has one connection for `work`, which starts `again` on another if that fails. Its last commit may then have been
   * made or not.
   */
  async session<T>(work: (send: Send, again: boolean) => Promise<T>, silenceMs = SILENCE_MS): Promise<T> {
    this.onUse?.();
    let failingSince: number | undefined;
    for (let tries = 0; ; tries++) {
      if (this.#pool.ending) throw new KeelsonError("runtime_closed", "The runtime is closed.");
      try {
        const result = await this.#borrow((send) => work(send, tries > 0), silenceMs);
        this.#reached = true;
        this.#downSince = undefined;
        return result;
      } catch (error) {
        if (!(error instanceof DriverFailure)) throw error;
        // Other work may be getting through while this alone fails, again and again.
        failingSince ??= performance.now();
        if (!this.#isWorthWaiting(error.cause) || performance.now() - failingSince > PATIENCE_MS)
          throw explain(error.cause, this.address.shown);
        await sleep(Math.min(250, 5 * 2 ** tries) * (0.5 + Math.random()));
      }
    }
  }

  async close(): Promise<void> {
    if (!this.#pool.ending) await this.#pool.end();
  }

  #isWorthWaiting(error: unknown): boolean {
    if (!isPassing(error) && !(this.#reached && (isDisconnection(error) || isReadOnly(error)))) return false;
    this.#downSince ??= performance.now();
    return performance.now() - this.#downSince < PATIENCE_MS;
  }

  /** The driver throws at once if it cannot read a certificate that the URL names. */
  async #connect(): Promise<pg.PoolClient> {
    return this.#pool.connect();
  }

  async #borrow<T>(work: (send: Send) => Promise<T>, silenceMs: number): Promise<T> {
    const client = (await this.#connect().catch(fromDriver)) as pg.PoolClient & pg.Client;
    const socket = socketOf(client).setTimeout(silenceMs);
    const schema = `"${this.address.schema}".`;
    try {
      const result = await work(async (statements) => {
        socket.cork();
        const results = statements.map(([text, ...parameters]) =>
          client.query<Row>(text.replaceAll("keelson.", schema), parameters.map(stored)),
        );
        socket.uncork();
        return (await Promise.all(results).catch(fromDriver)).map(({ rows = [] }) => rows);
      });
      socket.setTimeout(0);
      client.release();
      return result;
    } catch (error) {
      // It may be in the middle of a transaction.
      socket.destroy();
      client.release(true);
      throw error;
    }
  }
}
