import { messageOf } from "../../core/error.ts";
import type { Json, Ref } from "../../core/ref.ts";
import { inspect } from "../../graph/schema.ts";
import { encode } from "../../values/encode.ts";
import type { Cast } from "./cast.ts";
import type { Offer, Surprise } from "./choices.ts";
import { Tracks } from "./coverage.ts";
import { within } from "./fence.ts";
import { breachesOn, fingerprintOf, siteOf } from "./judge.ts";
import type { Breach, Finding } from "./options.ts";
import { MAX_MOVES, Path } from "./path.ts";
import { People } from "./people.ts";
import { Performer } from "./performer.ts";
import { storyOf } from "./story.ts";

const MAX_FINDINGS = 20;

/** An input that its schema took, with or without a model. */
export interface Start {
  /** As it was given, in its stored form. */
  given: Json;
  input: Ref;
  model: boolean;
  /** It is of the wrong kind, and no schema was there to refuse it. */
  bad: boolean;
}

/** What the search needs to know of a path that has been walked. */
export interface Walk {
  surprises: Surprise[];
  offers(): Offer[];
  offersAgain(offer: Offer): boolean;
  passed: ReadonlySet<string>;
  marks: ReadonlySet<string>;
  /** Equal for two paths through the same nodes, edges and forks, whatever their values. */
  way: string;
  fingerprint(): string;
  /** Nothing is wrong on it. */
  sound: boolean;
}

function keyOf({ rule, node }: Breach): string {
  return `${rule} ${siteOf(node)}`;
}

/** Walks paths, and keeps count of them and of what they find. */
export class Walker {
  readonly findings = new Map<string, Finding>();
  readonly marks = new Set<string>();
  readonly endings: Record<string, number> = {};
  paths = 0;
  readonly #cast: Cast;
  readonly #performer: Performer;
  readonly #people: People;

  constructor(cast: Cast) {
    this.#cast = cast;
    this.#performer = new Performer(cast);
    this.#people = new People(cast);
  }

  seed(): Promise<void> {
    return this.#performer.recollection.seed();
  }

  /** Checks an input as a runtime would, and says why if it is refused. */
  async admit(value: unknown, bad: boolean): Promise<Start | string> {
    const { code, vault } = this.#cast;
    const schema = code[0]?.[0]?.schema;
    const keeper = { writable: [], fetch: async () => Response.json({}), stopped: () => {} };
    try {
      const result = schema ? await within(keeper, () => inspect(schema, value)) : { value };
      if ("issues" in result)
        return result.issues.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join("; ");
      const { ref: input, blobs } = vault.pack(result.value, "input");
      this.#cast.keep(blobs);
      return { given: encode(value), input, model: true, bad: bad && !schema };
    } catch (error) {
      return messageOf(error);
    }
  }

  async walk(start: Start, surprises: readonly Surprise[]): Promise<Walk> {
    const [path, breaches] = await this.#play(start, surprises);
    const tracks = new Tracks(this.#cast.plan);
    for (const event of path.events) tracks.see(event);
    for (const mark of tracks.marks) this.marks.add(mark);
    const ending = path.state.ending?.status ?? "unfinished";
    this.endings[ending] = (this.endings[ending] ?? 0) + 1;
    this.paths++;
    if (path.cut) this.#cast.notes.add(`Some paths were left after ${MAX_MOVES} moves.`);
    for (const breach of breaches) {
      const earlier = this.findings.get(keyOf(breach));
      const shorter = earlier && path.choices.fired.length < earlier.counterexample.surprises.length;
      if (shorter || (!earlier && this.findings.size < MAX_FINDINGS))
        this.findings.set(keyOf(breach), await this.#shrink(start, path, breach));
    }
    const { choices } = path;
    let fingerprint: string | undefined;
    return {
      surprises: choices.fired,
      offers: () => choices.offers,
      offersAgain: (offer) => choices.offersAgain(offer),
      passed: choices.passed,
      marks: tracks.marks,
      way: `${ending} ${choices.passed.size} ${[...tracks.marks].sort()}`,
      fingerprint: () => {
        fingerprint ??= fingerprintOf(this.#cast, path);
        return fingerprint;
      },
      sound: breaches.length === 0,
    };
  }

  close(): Promise<void> {
    return this.#performer.close();
  }

  async #play({ input, model, bad }: Start, surprises: readonly Surprise[]): Promise<[Path, Breach[]]> {
    const path = new Path(this.#cast, model, surprises);
    await path.play(input, this.#performer, this.#people);
    const breaches = await breachesOn(this.#cast, path, input);
    return [path, breaches.filter(({ rule }) => !(bad && rule === "code-trips"))];
  }

  /** Drops each surprise without which the same thing still goes wrong. */
  async #shrink(start: Start, path: Path, breach: Breach): Promise<Finding> {
    const { fired } = path.choices;
    for (const dropped of fired) {
      const [shorter, breaches] = await this.#play(
        start,
        fired.filter((other) => other !== dropped),
      );
      const same = breaches.find((other) => keyOf(other) === keyOf(breach));
      if (same) return this.#shrink(start, shorter, same);
    }
    const counterexample = {
      workflow: this.#cast.plan.flows[0]?.name ?? "",
      input: start.given,
      model: start.model,
      surprises: fired,
    };
    return { ...breach, story: storyOf(this.#cast, path), counterexample };
  }
}
