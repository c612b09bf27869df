import type { Environment } from "../../executor/assignment.ts";
import { MemorySpace } from "../../executor/memory.ts";
import type { SearchStore } from "../../ports/search.ts";
import { StoredIndex } from "../../retrieval/stored-index.ts";
import type { Sql } from "../../stores/sqlite/connection.ts";
import { SqliteMemory } from "../../stores/sqlite/memory.ts";
import { IN_MEMORY, openDatabase } from "../../stores/sqlite/open.ts";
import { SqliteSearch } from "../../stores/sqlite/search.ts";
import { sha256 } from "../../values/digest.ts";
import { EPOCH } from "../timeline.ts";
import type { Cast } from "./cast.ts";
import type { Outside } from "./outside.ts";
import { SEARCH_STAND_INS } from "./search-stand-ins.ts";
import type { Take } from "./take.ts";

type Stores = Pick<Environment, "memory" | "search">;

const SEARCH_WRITES = new Set(["put", "remove", "clear", "useModel"]);

/** The same database, with transactions that nest inside one that is never committed. */
function nested(db: Sql): Sql {
  const transaction: Sql["transaction"] = (_, work) => {
    db.run("SAVEPOINT change");
    try {
      return work();
    } catch (error) {
      db.run("ROLLBACK TO change");
      throw error;
    } finally {
      db.run("RELEASE change");
    }
  };
  return new Proxy(db, {
    get: (_, name) => (name === "transaction" ? transaction : Reflect.get(db, name).bind(db)),
  });
}

/** Memory and indexes for explored code: a real database, seeded once, and rolled back to that for each path. */
export class Recollection {
  readonly #cast: Cast;
  #opening?: Promise<{ db: Sql; stores: Stores }>;
  #path?: Outside;
  #now = EPOCH;

  constructor(cast: Cast) {
    this.#cast = cast;
  }

  /** Opens it at once if it has a seed, whose code may reach what explored code may not. */
  async seed(): Promise<void> {
    if (this.#cast.options.remember) await this.#open();
  }

  storesFor(take: Take, outside: Outside, now: number): Stores {
    const reach = async (change?: string): Promise<Stores> => {
      const { db, stores } = await this.#open();
      if (take.dead) take.die();
      take.conduct.touched = true;
      if (this.#path !== outside) db.run("ROLLBACK TO seeded");
      this.#path = outside;
      this.#now = now;
      // Two paths are gone on from as one only if they have written the same.
      if (change !== undefined) outside.writes.push({ take, call: "memory", content: change });
      return stores;
    };
    const search = new Proxy({} as SearchStore, {
      get:
        (_, name: keyof SearchStore) =>
        async (...given: unknown[]) => {
          const { search } = await reach(
            SEARCH_WRITES.has(name) ? sha256(JSON.stringify([name, given])) : undefined,
          );
          return Reflect.apply(search[name], search, given);
        },
    });
    return {
      search,
      memory: {
        get: async (...given) => (await reach()).memory.get(...given),
        list: async (...given) => (await reach()).memory.list(...given),
        change: async (space, key, ...rest) => {
          const text = await (await reach()).memory.change(space, key, ...rest);
          await reach(JSON.stringify([space, key, text]));
          return text;
        },
      },
    };
  }

  async close(): Promise<void> {
    (await this.#opening?.catch(() => undefined))?.db.close();
  }

  #open(): Promise<{ db: Sql; stores: Stores }> {
    this.#opening ??= openDatabase(IN_MEMORY).then(async (connection) => {
      const { options, vault } = this.#cast;
      const db = nested(connection);
      const now = (): number => this.#now;
      const stores = { memory: new SqliteMemory(db, now), search: new SqliteSearch(db) };
      const means = { store: stores.memory, secrets: vault.secrets, now };
      await options.remember?.({
        memory: (space) => new MemorySpace(space, means),
        index: (name, given = {}) =>
          new StoredIndex(name, given, { ...means, store: stores.search, models: SEARCH_STAND_INS }),
      });
      db.run("SAVEPOINT seeded");
      return { db, stores };
    });
    return this.#opening;
  }
}
