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
import type { Deed, Take } from "./take.ts";

type Stores = Pick<Environment, "memory" | "search">;

const SEARCH_WRITES = new Set(["put", "remove", "clear", "useModel", "embed"]);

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
  /** How many of that path's writes to indexes the database has. */
  #written = 0;
  #turn: Promise<unknown> = Promise.resolve();
  #now = EPOCH;

  constructor(cast: Cast) {
    this.#cast = cast;
  }

  /** Opens it at once if it has a seed, whose code may reach what explored code may not. */
  async seed(): Promise<void> {
    if (this.#cast.options.remember) await this.#open();
  }

  storesFor(take: Take, outside: Outside, now: number): Stores {
    const enter = async (): Promise<Stores> => {
      const { db, stores } = await this.#open();
      if (take.dead) take.die();
      if (this.#path !== outside) {
        db.run("ROLLBACK TO seeded");
        this.#written = 0;
      }
      this.#path = outside;
      this.#now = now;
      return stores;
    };
    const reach = async (change?: string): Promise<Stores> => {
      const stores = await enter();
      take.conduct.touched = true;
      // Two paths are gone on from as one only if they have written the same.
      if (change !== undefined) outside.writes.push({ take, call: "memory", content: change });
      return stores;
    };
    const call = async (name: keyof SearchStore, given: unknown[]): Promise<unknown> => {
      const { search } = await enter();
      // An attempt that is recalled only notes its writes. They are made when code next needs the index.
      for (const missed of outside.indexWrites.slice(this.#written))
        await Reflect.apply(search[missed.name], search, missed.given).catch(() => {});
      take.conduct.indexes ??= "read";
      if (SEARCH_WRITES.has(name)) {
        const write = { name, given, digest: sha256(JSON.stringify([name, given])) };
        const deed: Deed = (by, world) => world.noteIndexWrite(by, write);
        take.conduct.indexes = "written";
        take.conduct.steps.push(deed);
        deed(take, outside);
      }
      this.#written = outside.indexWrites.length;
      return Reflect.apply(search[name], search, given);
    };
    const search = new Proxy({} as SearchStore, {
      get:
        (_, name: keyof SearchStore) =>
        (...given: unknown[]) => {
          // One at a time, so that the same writes in the same order give the same index.
          const made = this.#turn.then(() => call(name, given));
          this.#turn = made.catch(() => {});
          return made;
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
