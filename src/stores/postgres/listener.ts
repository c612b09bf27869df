import pg from "pg";
import type { Address } from "./address.ts";
import { clientConfig, type Statement, socketOf } from "./connections.ts";

const CHECK_MS = 5000;

/** Tells the listeners of a schema, once the transaction commits. */
export function notify({ schema }: Address): Statement {
  return [`NOTIFY "${schema}"`];
}

/** Hears of commits sooner than a poll would. Nothing depends on it, so it reports no failure and just tries again. */
export class Listener {
  readonly #address: Address;
  readonly #changed: () => void;
  readonly #timer: NodeJS.Timeout;
  #client?: pg.Client;
  #answered = false;

  constructor(address: Address, changed: () => void) {
    this.#address = address;
    this.#changed = changed;
    this.#timer = setInterval(() => this.#check(), CHECK_MS).unref();
    this.#check();
  }

  close(): void {
    clearInterval(this.#timer);
    void this.#client?.end();
    this.#drop();
  }

  #drop(): void {
    if (this.#client) socketOf(this.#client).destroy();
    this.#client = undefined;
  }

  /** A connection that has not answered since the last check is replaced, even if it seems open. */
  #check(): void {
    if (!this.#answered) this.#drop();
    this.#answered = false;
    (this.#client?.query("SELECT") ?? this.#connect()).then(
      () => {
        this.#answered = true;
      },
      () => {},
    );
  }

  async #connect(): Promise<void> {
    const client = new pg.Client(clientConfig(this.#address));
    this.#client = client.on("error", () => {}).on("notification", () => this.#changed());
    await client.connect();
    const { rows } = await client.query<{ pid: number }>("SELECT pg_backend_pid() AS pid");
    // A pooler makes up a process id. Behind one, LISTEN would stay on a connection that others are given.
    if (rows[0]?.pid !== Reflect.get(client, "processID")) return this.close();
    await client.query(`LISTEN "${this.#address.schema}"`);
    socketOf(client).unref();
    this.#changed();
  }
}
