import type { Input } from "../core/inputs.ts";
import type { Catalog, Served } from "./catalog.ts";
import type { Helm, Station } from "./driver.ts";
import type { Replica } from "./replica.ts";
import type { Amended } from "./runs.ts";

/** Something other than the database that orders runs' inputs. Their journals are still kept in the database. */
export interface RemoteHost {
  /** Each run that it orders carries this name for good. */
  readonly name: string;
  /** Connects to itself or, to pass an answer on, to another host of its kind. */
  connect(base: Base, name: string): Promise<Link>;
}

/** What a process lends to a remote host. */
export interface Base extends Station {
  catalog: Catalog;
  adopt: boolean;
  report(error: unknown): void;
}

/** One process's connection to a remote host. */
export interface Link {
  /** Starts doing its share of the host's work. */
  serve(): Promise<void>;
  drive(replica: Replica, served: Served): Helm;
  /** Has inputs decided and journaled. Nothing if the run has ended, and so has left its journal to the database. */
  tell(run: string, inputs: Input[]): Promise<Amended | undefined>;
  /** Takes no more attempts, and gives up those that have not ended after `graceMs`. */
  drain(graceMs: number): Promise<void>;
  close(): Promise<void>;
}

/** A process's links: that of its own host, if it has one, and those that its answers have needed. */
export class Links {
  own?: Link;
  readonly #base: Base;
  readonly #hostFor: (name: string) => Promise<RemoteHost>;
  readonly #links = new Map<string, Promise<Link>>();

  constructor(base: Base, hostFor: (name: string) => Promise<RemoteHost>) {
    this.#base = base;
    this.#hostFor = hostFor;
  }

  async join(name: string): Promise<void> {
    this.own = await this.to(name);
    await this.own.serve();
  }

  to(name: string): Promise<Link> {
    let link = this.#links.get(name);
    if (!link) {
      link = this.#hostFor(name).then((host) => host.connect(this.#base, name));
      link.catch(() => this.#links.delete(name));
      this.#links.set(name, link);
    }
    return link;
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#links.values()].map(async (link) => (await link).close()));
  }
}
