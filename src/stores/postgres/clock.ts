import { type Connections, NOW } from "./connections.ts";

const STALE_MS = 2000;

/** The database's time, kept as a correction to this machine's clock. A clock that agrees is left alone. */
export class DatabaseClock {
  readonly #db: Connections;
  #offsetMs = 0;
  #askedAt = -Infinity;

  constructor(db: Connections) {
    this.#db = db;
    db.onUse = () => {
      // Whoever is using the database hears of a failure.
      if (performance.now() - this.#askedAt > STALE_MS) this.compare().catch(() => {});
    };
  }

  readonly now = (): number => Date.now() + this.#offsetMs;

  /** The database read its clock between the question and the answer, which bounds the correction on both sides. */
  async compare(): Promise<void> {
    this.#askedAt = Infinity;
    try {
      await this.#db.session(async (send) => {
        const before = Date.now();
        const theirs = Number((await send([[`SELECT ${NOW} AS now`]]))[0]?.[0]?.now);
        this.#offsetMs = Math.min(Math.max(this.#offsetMs, theirs - Date.now()), theirs - before);
      });
    } finally {
      this.#askedAt = performance.now();
    }
  }
}
