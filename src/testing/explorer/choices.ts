/** One departure from the path on which all goes well. It names its place, so it survives a change of code elsewhere. */
export interface Surprise {
  at: string;
  what: string;
}

export interface Option {
  what: string;
  /** It can only cut the run short or repeat pure code, so trying it once at each node says all there is. */
  lone?: boolean;
  /** It may also happen each time that its node is reached. */
  lasts?: boolean;
  /** It is ordinary data and no fault, so where it opens up new nodes it does not count against the bound. */
  steers?: boolean;
  /** It is data that the explorer made up. Of those that send the run the same way, only the first is combined. */
  guess?: boolean;
}

/** A surprise that could have come. `site` is its place in the plan, the same on every visit. */
export interface Offer extends Surprise, Option {
  site: string;
  /** How the run stood when it last began a top-level node, if that was after the last surprise. */
  since?: string;
}

/** A place where the path may fork. */
export interface Point {
  at: string;
  site: string;
  options: readonly Option[];
}

export const LASTING = ", every time";

/** Decides each fork of one path, and notes the ways not taken since the last surprise. */
export class Choices {
  /** Every point that was passed. */
  readonly passed = new Set<string>();
  readonly fired: Surprise[] = [];
  /** See `Offer.since`. */
  since?: () => string;
  #points: [Point, since?: () => string][] = [];
  readonly #planned: Map<string, string>;
  readonly #lasting = new Map<string, string>();
  readonly #onFire: (surprise: Surprise) => void;

  constructor(surprises: readonly Surprise[], onFire: (surprise: Surprise) => void) {
    this.#planned = new Map(surprises.map(({ at, what }) => [at, what]));
    this.#onFire = onFire;
  }

  /** Whether a surprise could come again, later on the path. */
  offersAgain({ site, what }: Offer): boolean {
    return this.#points.some(
      ([point]) => point.site === site && point.options.some((option) => option.what === what),
    );
  }

  /** The surprises that go on happening. */
  get lasting(): string[] {
    return [...this.#lasting].flat();
  }

  get offers(): Offer[] {
    return this.#points.flatMap(([{ at, site, options }, since]) =>
      options.map(({ what, lone, lasts, steers, guess }) => ({
        at,
        site,
        since: since?.(),
        what,
        lone,
        lasts,
        steers,
        guess,
      })),
    );
  }

  /** What `pick` would say. */
  peek({ at, site, options }: Point): string | undefined {
    const planned = this.#lasting.get(site) ?? this.#planned.get(at);
    return planned && options.find(({ what }) => planned === what || planned === what + LASTING)?.what;
  }

  /** The surprise that comes here, or nothing if all goes as usual. */
  pick(point: Point): string | undefined {
    const { at, site } = point;
    const chosen = this.peek(point);
    this.passed.add(at);
    if (chosen === undefined) {
      this.#points.push([point, this.since]);
    } else if (!this.#lasting.has(site)) {
      const surprise = { at, what: this.#planned.get(at) ?? chosen };
      if (surprise.what !== chosen) this.#lasting.set(site, chosen);
      this.fired.push(surprise);
      this.#onFire(surprise);
      // Whatever came before is combined with this one by the path that starts from there.
      this.#points = [];
      this.since = undefined;
    }
    return chosen;
  }
}
