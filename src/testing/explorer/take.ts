import type { Role } from "../../core/events.ts";
import type { Spend } from "../../core/plan.ts";
import type { Json } from "../../core/ref.ts";
import type { SearchStore } from "../../ports/search.ts";
import type { Cast } from "./cast.ts";
import type { Choices, Option, Point } from "./choices.ts";
import type { Breach } from "./options.ts";

/** Thrown into code whose worker is taken to have died. Whatever it does from then on is ignored. */
class Death extends Error {}

/** Something that a stand-in does to the world, on whichever path it is. */
export type Deed = (take: Take, outside: Targets) => void;

/** A call that changed an index, which can be made again. */
export interface IndexWrite {
  name: keyof SearchStore;
  given: unknown[];
  digest: string;
}

/** The part of a path's world on which effects land. */
export interface Targets {
  readonly keys: ReadonlySet<string>;
  land(take: Take, key: string, payload: unknown, deduplicates: boolean): void;
  noteWrite(take: Take, call: string, content: string): void;
  noteIndexWrite(take: Take, write: IndexWrite): void;
}

/** What an attempt did beside giving its outcome, which is all that is needed to do it again without its code. */
export interface Conduct {
  /** Its forks, its reservations, its leave to send and what a stand-in did for it, in order. */
  steps: ({ point: Point; chosen?: string } | { amount: Spend; call?: Json } | "send" | Deed)[];
  /** The nodes whose values it read. */
  read: Set<string>;
  /** The joins of which it asked what is missing. */
  heeded: Set<string>;
  /** What it had a blank for, since the options give no stand-in. */
  blanks: Set<string>;
  breaches: Omit<Breach, "node">[];
  /** It called something that keeps state, so it may do otherwise the next time. */
  touched: boolean;
  /** What it did to the indexes, on whose content its outcome then hangs. */
  indexes?: "read" | "written";
  /** It looked at what its envelope has left. */
  counted: boolean;
}

export interface Place {
  /** The path of its node, as people read it. */
  node: string;
  /** Its node and role in the plan, the same on every visit. */
  site: string;
  role: Role;
  /** 1 for the first attempt at this visit and role. */
  number: number;
  names: string[];
  /** No route or join above it could make up for its failure. */
  failsForGood: boolean;
}

/** One attempt on one path. */
export class Take {
  readonly cast: Cast;
  readonly place: Place;
  dead = false;
  /** Its call has reached the target. */
  wrote = false;
  /** Lands its send, if that is to come only after the attempt has timed out. */
  landsLate?: () => void;
  readonly #choices: Choices;
  #conduct?: Conduct;
  readonly #counts = new Map<string, number>();

  constructor(cast: Cast, choices: Choices, place: Place) {
    this.cast = cast;
    this.#choices = choices;
    this.place = place;
  }

  /** Made on first use, since most attempts are recalled and never need their own. */
  get conduct(): Conduct {
    this.#conduct ??= {
      steps: [],
      read: new Set(),
      heeded: new Set(),
      blanks: new Set(),
      breaches: [],
      touched: false,
      counted: false,
    };
    return this.#conduct;
  }

  pointAt(moment: string, options: readonly Option[]): Point {
    const { node, site, role, number } = this.place;
    const count = (this.#counts.get(moment) ?? 0) + 1;
    this.#counts.set(moment, count);
    const name = count > 1 ? `${moment} ${count}` : moment;
    return { at: `${node} ${role} ${number} ${name}`, site: `${site} ${name}`, options };
  }

  /** A fork in the middle of the attempt's code. */
  pick(moment: string, options: readonly Option[]): string | undefined {
    if (this.dead) throw new Death();
    const point = this.pointAt(moment, options);
    const chosen = this.#choices.pick(point);
    this.conduct.steps.push({ point, chosen });
    return chosen;
  }

  die(): never {
    this.dead = true;
    throw new Death();
  }

  stopped(deed: string): void {
    const remedy = deed.startsWith("write ") ? "name the folder in writable" : "reach it through services";
    this.conduct.breaches.push({
      rule: "reaches-outside",
      message: `It tried to ${deed}, and was stopped. To explore past it, give it standIns, or ${remedy}.`,
    });
  }
}
