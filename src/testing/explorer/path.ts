import { apply } from "../../core/apply.ts";
import { decide } from "../../core/decide.ts";
import type { Input, Refusal } from "../../core/inputs.ts";
import { commandOf, overdue, wakeTimeOf } from "../../core/pending.ts";
import type { Ref } from "../../core/ref.ts";
import { emptyState, nodeOf, parentOf, type Scope, type State } from "../../core/state.ts";
import type { Placed } from "../../verify/frame.ts";
import { EPOCH } from "../timeline.ts";
import { Attempt, type Course } from "./attempt.ts";
import type { Cast } from "./cast.ts";
import { Choices, type Surprise } from "./choices.ts";
import { Outside } from "./outside.ts";
import { type People, waitsForPerson } from "./people.ts";
import type { Performer } from "./performer.ts";
import { Suspicions } from "./suspicions.ts";

export const MAX_MOVES = 20_000;
/** How many branches of a join, beside the first, are tried as the next to move. */
const MAX_RIVALS = 4;

/** One run from its input to its ending, on a host that does one thing at a time and can be told which. */
export class Path implements Course {
  state: State = emptyState();
  now = EPOCH;
  readonly hasModel: boolean;
  readonly choices: Choices;
  readonly outside: Outside;
  readonly suspicions: Suspicions;
  readonly events: Placed[] = [];
  /** Each surprise, with how many events had come before it. */
  readonly surprises: [Surprise, number][] = [];
  /** It was given up for its length. */
  cut = false;
  readonly #cast: Cast;
  readonly #counts = new Map<string, number>();
  /** The branch that has the floor, by the visit of its join. */
  readonly #leading = new Map<string, string>();
  #deferred: { deliver(): void; attempt?: number }[] = [];
  #seq = 0;

  constructor(cast: Cast, hasModel: boolean, surprises: readonly Surprise[]) {
    this.#cast = cast;
    this.hasModel = hasModel;
    this.choices = new Choices(surprises, (surprise) => this.surprises.push([surprise, this.events.length]));
    this.outside = new Outside(cast.options);
    this.suspicions = new Suspicions(cast);
  }

  async play(input: Ref, performer: Performer, people: People): Promise<void> {
    this.give({ type: "begin", input });
    for (let moves = 0; !this.state.ending; moves++) {
      this.cut = moves === MAX_MOVES;
      if (this.cut) return;
      const scopes = this.#startAll();
      const running = scopes.filter(({ visit }) => {
        const attempt = visit?.task?.attempt;
        return attempt !== undefined && !this.#deferred.some((held) => held.attempt === attempt);
      });
      const retry = Math.min(...scopes.map(({ visit }) => visit?.task?.notBefore ?? Infinity));
      const waiting = scopes.filter(waitsForPerson);
      if (running.length > 0) {
        const playing = new Attempt(this.#cast, this, this.#next(running)).play(
          performer,
          running.length > 1,
        );
        if (playing) await playing;
      } else if (retry < Infinity) {
        this.passTime(retry);
      } else if (this.#deferred.length > 0) {
        this.#deferred.shift()?.deliver();
      } else if (waiting.length > 0) {
        await people.answer(this, this.#next(waiting));
      } else {
        break;
      }
    }
    for (const { deliver } of this.#deferred.splice(0)) deliver();
  }

  give(input: Input): Refusal | undefined {
    const decided = decide(this.#cast.plan, this.state, input, this.now);
    if (!Array.isArray(decided)) return decided;
    this.#seq++;
    for (const event of decided) {
      this.events.push(Object.assign(event, { seq: this.#seq, at: this.now }));
      this.suspicions.see(event);
    }
    if (decided.some(({ type, scope }) => type === "node.entered" && scope === "")) this.#noteStanding();
    return undefined;
  }

  count(task: string): number {
    const count = (this.#counts.get(task) ?? 0) + 1;
    this.#counts.set(task, count);
    return count;
  }

  defer(deliver: () => void, attempt?: number): void {
    this.#deferred.push({ deliver, attempt });
  }

  /** Moves the clock on, stopping at each timer on the way. */
  passTime(until: number): void {
    while (this.now < until) {
      const times = Object.values(this.state.scopes).map(wakeTimeOf);
      this.now = Math.min(until, ...times.filter((time) => time > this.now));
      for (const tick of overdue(this.state, this.now)) this.give(tick);
    }
  }

  /** All in memory is lost, and a new worker has only the journal. A request that is on its way still arrives. */
  crash(): void {
    this.state = emptyState();
    for (const event of this.events) apply(this.#cast.plan, this.state, event);
    this.#deferred = this.#deferred.filter(({ attempt }) => attempt === undefined);
    this.give({ type: "resume" });
    for (const { id, visit } of Object.values(this.state.scopes)) {
      const attempt = visit?.task?.attempt;
      if (attempt !== undefined) this.give({ type: "lose", scope: id, attempt });
    }
  }

  isCovered(scope: Scope): boolean {
    for (let at: Scope | undefined = scope; at; at = parentOf(this.state, at)) {
      const node = nodeOf(this.#cast.plan, at);
      if (node.on || at.waits || at.deeds?.length || ("join" in node && node.join.kind !== "all"))
        return true;
    }
    return false;
  }

  /** Sums up what the rest of the run hangs on, unless something is still going on from earlier. */
  #noteStanding(): void {
    const { numberOf, options } = this.#cast;
    const { choices, outside } = this;
    const root = this.state.scopes[""];
    const earlier = Object.values(this.state.scopes).some(
      (scope) => scope !== root && !scope.id.startsWith(root?.visit?.id ?? ""),
    );
    if (!root || earlier || this.#deferred.length > 0 || options.check) {
      choices.since = undefined;
      return;
    }
    // Most paths are never gone on from, so the sum is worked out only when it is asked for.
    const [values, writes] = [[...root.values], outside.writes.length];
    const { returns, rework, edit, visit } = root;
    const rest = [
      visit?.id,
      { ...returns },
      rework,
      edit,
      outside.landed.length,
      choices.lasting,
      this.hasModel,
    ];
    let standing: string | undefined;
    choices.since = () => {
      const world = outside.writes.slice(0, writes).map(({ call, content }) => call + content);
      standing ??= String(numberOf([values.map(numberOf), world, rest]));
      return standing;
    };
  }

  /** Starts all that can start, as a worker does, and gives the open scopes. */
  #startAll(): Scope[] {
    for (const tick of overdue(this.state, this.now)) this.give(tick);
    const scopes = Object.values(this.state.scopes);
    for (const scope of scopes) {
      const command = commandOf(scope);
      if (command?.type === "acquire") {
        const { resource, key } = command;
        const held = scopes.some(({ visit }) => visit?.effect?.held && visit.effect.resource === resource);
        if (!held) this.give({ type: "acquired", scope: scope.id, key });
      }
      if (commandOf(scope)?.type === "start") this.give({ type: "start", scope: scope.id });
    }
    return scopes;
  }

  /** The scope to move next. A branch that has the floor keeps it for as long as it can move. */
  #next(ready: Scope[]): Scope {
    if (ready.length === 1) return ready[0] as Scope;
    const below = new Map<Scope, Set<Scope>>();
    for (const scope of ready) {
      for (let at = scope, up = parentOf(this.state, at); up; at = up, up = parentOf(this.state, at))
        below.set(up, (below.get(up) ?? new Set()).add(at));
    }
    let at = this.state.scopes[""] as Scope;
    while (!ready.includes(at)) {
      const children = [...(below.get(at) ?? [])];
      // A loser that was kept comes after whatever its parent has gone on to.
      const present = children.filter(({ opener }) => opener?.id === at.visit?.id);
      at = this.#lead(at, present.length > 0 ? present : children);
    }
    return at;
  }

  #lead(parent: Scope, [first, ...rivals]: Scope[]): Scope {
    const join = first?.opener?.id ?? "";
    const leader = [first, ...rivals].find((scope) => scope?.id === this.#leading.get(join));
    if (leader || rivals.length === 0) return (leader ?? first) as Scope;
    const tried =
      rivals.length > MAX_RIVALS ? [...rivals.slice(0, MAX_RIVALS - 1), ...rivals.slice(-1)] : rivals;
    const turn = this.count(`${join} order`);
    const options = tried.map(({ id }) => ({
      what: `"${id.slice(join.length + 1)}" goes next`,
      lone: turn > MAX_RIVALS,
    }));
    const site = `${parent.flow}.${first?.opener?.node} order`;
    const chosen = this.choices.pick({ at: `${join.slice(1)} order ${turn}`, site, options });
    const next = tried[options.findIndex(({ what }) => what === chosen)] ?? (first as Scope);
    this.#leading.set(join, next.id);
    return next;
  }
}
