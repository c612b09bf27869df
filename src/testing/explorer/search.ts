import type { Random } from "../random.ts";
import { LASTING, type Offer, type Surprise } from "./choices.ts";
import type { Start, Walk, Walker } from "./walker.ts";

/** How many more surprises than the bound a sampled path may have. */
const MAX_EXTRA = 4;

/** The third try, turn or item is taken to be like the second. */
const MAX_REPEATS = 2;

/** A path from which a search of its own sets out. */
interface Root {
  start: Start;
  /** The ways in which guesses have sent it, by site. */
  ways: Set<string>;
  /** For each guess that has been tried, whether it added a way. */
  guesses: Map<string, boolean>;
  /** What surprises at each node have led to, and the surprises that led to nothing new. */
  outcomes: Set<string>;
  twins: Set<string>;
}

/** A path that has been walked, and the surprises with which it can go on. */
interface Fork {
  root: Root;
  surprises: Surprise[];
  way: string;
  fingerprint: string;
  passed: ReadonlySet<string>;
  offers: Offer[];
  /** With those that the exhaustive search leaves out. */
  all: Offer[];
}

/** Takes every path with one surprise, then every path with two, and so on; and then some with more. */
export class Search {
  /** The most surprises for which every path has been taken. */
  finished = -1;
  sampled = 0;
  readonly #walker: Walker;
  readonly #landmarks: Set<string>;
  readonly #hasTime: () => boolean;
  /** By how many surprises count against them. */
  readonly #forks: Fork[][] = [[]];
  /** How many forks of each level have been followed. */
  readonly #cursors: number[] = [];
  readonly #ways = new Set<string>();
  /** The surprises that have been tried, by site, and the pairs of them within one node. */
  readonly #tried = new Set<string>();
  /** For each way in which a run has stood, the fewest surprises that it took to get there. */
  readonly #standings = new Map<string, number>();

  constructor(walker: Walker, landmarks: Set<string>, hasTime: () => boolean) {
    this.#walker = walker;
    this.#landmarks = landmarks;
    this.#hasTime = hasTime;
  }

  /** Walks an input's usual path. Surprises follow only if it was given, or goes a way that no other has. */
  async begin(start: Start, given: boolean): Promise<void> {
    const walk = await this.#walker.walk(start, []);
    if (!given && this.#ways.has(walk.way)) return;
    this.#ways.add(walk.way);
    this.#discovers(walk);
    this.#add(0, { start, ways: new Set(), guesses: new Map(), outcomes: new Set(), twins: new Set() }, walk);
  }

  async exhaust(bound: number): Promise<void> {
    this.finished = 0;
    for (let depth = 0; depth < bound; depth++) {
      // A new root may turn up at any depth, and is then searched before the rest goes on.
      for (let next = this.#shallowest(depth); next; next = this.#shallowest(depth)) {
        const [level, fork] = next;
        this.finished = level;
        for (const offer of fork.offers.splice(0)) {
          if (!this.#hasTime()) return;
          await this.#follow(level, fork, offer, bound);
        }
      }
      this.finished = depth + 1;
    }
  }

  async sample(count: number, bound: number, random: Random): Promise<void> {
    const roots = (this.#forks[0] ?? []).filter(({ all }) => all.length > 0);
    const deepest = this.#forks.findLast((level) => level.some(({ all }) => all.length > 0)) ?? roots;
    const forks = deepest.filter(({ all }) => all.length > 0);
    for (let tries = 0; this.sampled < count && tries < 4 * count && forks.length > 0; tries++) {
      const { root, ...fork } = random.pick(forks);
      let { surprises, all } = fork;
      for (
        let extra = random.between(1, MAX_EXTRA);
        extra > 0 && all.length > 0 && this.sampled < count;
        extra--
      ) {
        if (!this.#hasTime()) return;
        const { at, what } = random.pick(all);
        const walk = await this.#walker.walk(root.start, [...surprises, { at, what }]);
        [surprises, all] = [walk.surprises, walk.offers()];
        if (surprises.length > bound) this.sampled++;
      }
    }
  }

  #shallowest(depth: number): [number, Fork] | undefined {
    for (let level = 0; level <= depth; level++) {
      const fork = this.#forks[level]?.[this.#cursors[level] ?? 0];
      if (!fork) continue;
      this.#cursors[level] = (this.#cursors[level] ?? 0) + 1;
      return [level, fork];
    }
    return undefined;
  }

  /** For a surprise that comes every time, `once` holds the points that its coming once has already led to. */
  async #follow(
    level: number,
    fork: Fork,
    offer: Offer,
    bound: number,
    once?: ReadonlySet<string>,
  ): Promise<void> {
    const { root } = fork;
    const { at, site, what, lone, lasts, steers, guess } = offer;
    const key = site + what;
    if (root.guesses.get(key) === false || (lone && this.#tried.has(key)) || this.#isKnownPair(fork, offer))
      return;
    const [node] = at.split(" ", 1);
    if (level > 0 && root.twins.has(key) && !fork.surprises.at(-1)?.at.startsWith(`${node} `)) return;
    this.#tried.add(key);
    const walk = await this.#walker.walk(root.start, [...fork.surprises, { at, what }]);
    if (guess && !root.guesses.has(key)) {
      const way = `${site} ${walk.way}`;
      const adds = !root.ways.has(way) && !(steers && walk.way === fork.way);
      root.guesses.set(key, adds);
      root.ways.add(way);
      if (!adds) return;
    }
    if (fork.surprises.length === 0 && !steers) {
      const outcome = `${node} ${walk.fingerprint()}`;
      if (root.outcomes.has(outcome) || walk.fingerprint() === fork.fingerprint) root.twins.add(key);
      root.outcomes.add(outcome);
    }
    if (steers && this.#discovers(walk)) {
      this.#add(0, root, walk);
    } else if (level + 1 < bound || this.#isWorthKeeping(level + 1)) {
      // A lone surprise, or one that changed nothing, is combined only with what it alone makes possible.
      const absorbed = lone || walk.fingerprint() === fork.fingerprint;
      this.#add(level + 1, root, walk, once ?? (absorbed ? fork.passed : undefined));
    }
    if (lasts && walk.offersAgain(offer))
      await this.#follow(level, fork, { at, site, what: what + LASTING, lone }, bound, walk.passed);
  }

  /** How two faults of one send bear on each other does not hang on what came before it. */
  #isKnownPair({ surprises, all }: Fork, { at, what }: Offer): boolean {
    const last = surprises.at(-1);
    const [node, role] = last?.at.split(" ") ?? [];
    if (
      !last ||
      role !== "send" ||
      !at.startsWith(`${node} `) ||
      all.some(({ site }) => site.includes(" call"))
    )
      return false;
    const pair = [last.at, last.what, all.length, at, what].join("\n");
    return this.#tried.size === this.#tried.add(pair).size;
  }

  /** The paths at the bound are needed only to sample from, so a thinning share of them is kept. */
  #isWorthKeeping(level: number): boolean {
    const kept = this.#forks[level]?.length ?? 0;
    return this.#walker.paths % 2 ** Math.floor(kept / 256) === 0;
  }

  #discovers({ marks }: Walk): boolean {
    return [...marks].filter((mark) => this.#landmarks.delete(mark)).length > 0;
  }

  #add(level: number, root: Root, walk: Walk, known?: ReadonlySet<string>): void {
    const { surprises, way, passed, sound } = walk;
    // What is wrong on a path is wrong on most that go on from it, which would only say so again at more length.
    if (!sound && level > 0) return;
    const all = walk.offers();
    // Paths that have come to the same values go on as one.
    const met = new Set(
      all.flatMap(({ since }) => (since && (this.#standings.get(since) ?? Infinity) <= level ? since : [])),
    );
    for (const { since } of all) if (since && !met.has(since)) this.#standings.set(since, level);
    const repeats = new Map<string, number>();
    const offers = all
      .map((offer) => {
        const count = (repeats.get(offer.site + offer.what) ?? 0) + 1;
        repeats.set(offer.site + offer.what, count);
        return count > MAX_REPEATS ? { ...offer, lone: true } : offer;
      })
      .filter(({ at, since = "" }) => !known?.has(at) && !met.has(since));
    this.#forks[level] ??= [];
    this.#forks[level].push({ root, surprises, way, fingerprint: walk.fingerprint(), passed, offers, all });
  }
}
