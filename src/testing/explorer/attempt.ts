import type { Input, Outcome } from "../../core/inputs.ts";
import { known, type PlanNode } from "../../core/plan.ts";
import { flowOf, nodeOf, parentOf, type Scope, visitOf } from "../../core/state.ts";
import type { Cast } from "./cast.ts";
import type { Option } from "./choices.ts";
import { CANCELS, type Venue } from "./people.ts";
import type { Performance, Performer } from "./performer.ts";
import type { Suspicions } from "./suspicions.ts";
import { Take } from "./take.ts";

const DIES_BEFORE = "the worker dies before it runs";
const THROWS_ONCE = "it throws once";
const FAILS = "it fails for good";
const HANGS = "it times out";
const DIES_UNSTORED = "the worker dies before its result is stored";
const DIES_STORED = "the worker dies once its result is stored";
const THROWS_AFTER = "it does its work, and then throws";
const TIMES_OUT_AFTER = "it does its work, and then times out";
const SLOW = "it is slower than all else";
const DEADLINE = "a deadline passes while it runs";

/** What an attempt needs of its path. */
export interface Course extends Venue {
  readonly suspicions: Suspicions;
  /** Counts the attempts at a task, and gives this one's number. */
  count(task: string): number;
  /** Holds something back until nothing else can move. `attempt` counts as running until then. */
  defer(deliver: () => void, attempt?: number): void;
}

/** Runs the started attempt of one scope, with all that may befall it before and after its code. */
export class Attempt {
  readonly #cast: Cast;
  readonly #course: Course;
  readonly #scope: Scope;
  readonly #node: PlanNode;
  readonly #take: Take;
  readonly #id: { scope: string; attempt: number };
  readonly #visit: string;
  /** The user's own code, or a tool. Keelson's own is not made to fail. */
  readonly #mayFail: boolean;
  readonly #isGlue: boolean;

  constructor(cast: Cast, course: Course, scope: Scope) {
    const { plan } = cast;
    const { state, choices } = course;
    const visit = visitOf(scope);
    const { role, attempt } = known(visit.task, "a task");
    const flow = flowOf(plan, scope);
    this.#cast = cast;
    this.#course = course;
    this.#scope = scope;
    this.#node = nodeOf(plan, scope);
    this.#visit = visit.id;
    this.#id = { scope: scope.id, attempt: known(attempt, "an attempt") };
    this.#take = new Take(cast, choices, {
      node: (flow.inline ? scope.id : visit.id).slice(1),
      site: `${scope.flow}.${visit.node} ${role}`,
      role,
      number: course.count(`${visit.id} ${role}`),
      names: cast.namesAt(state, scope),
      failsForGood: !course.isCovered(scope),
    });
    const { kind, on } = this.#node;
    const works = role !== "send" && role !== "lookup" && role !== "evidence";
    const reads = flow.agent?.part === "read" && kind === "step";
    const own =
      kind === "step" || flow.inline || (kind !== "review" && (on?.error ?? on?.timeout) !== undefined);
    this.#isGlue =
      cast.plumbing.has(scope.flow) && !["step", "effect", "review"].includes(kind) && role !== "evidence";
    this.#mayFail = reads || (works && own === true && !cast.plumbing.has(scope.flow));
  }

  /** `accompanied` says that other attempts are running. It gives a promise only if code has to run. */
  play(performer: Performer, accompanied: boolean): Promise<void> | undefined {
    const course = this.#course;
    const take = this.#take;
    const options = this.#optionsBefore();
    const before = options.length > 0 ? course.choices.pick(take.pointAt("before", options)) : undefined;
    const recalled = before === undefined && performer.recall(course, this.#scope, take);
    if (recalled) this.#conclude(recalled, accompanied);
    else if (before === DIES_BEFORE) course.crash();
    else if (before) this.#finish(this.#failure(before === HANGS, before !== FAILS));
    else
      return performer.perform(course, this.#scope, take).then((done) => this.#conclude(done, accompanied));
    return undefined;
  }

  #conclude({ outcome, conduct }: Performance, accompanied: boolean): void {
    const course = this.#course;
    const { place, landsLate } = this.#take;
    course.suspicions.attempted(course.state, this.#scope, place, conduct, outcome);
    if (!outcome) {
      course.crash();
    } else if (landsLate) {
      this.#finish(this.#failure(true, true));
      course.defer(() => {
        const known = conduct.breaches.length;
        landsLate();
        for (const breach of conduct.breaches.slice(known))
          course.suspicions.add({ ...breach, node: place.node });
        this.#finish(outcome);
      });
    } else {
      const impure =
        conduct.touched ||
        conduct.indexes === "written" ||
        place.role === "send" ||
        (this.#mayFail && !!this.#cast.options.check);
      this.#deliver(outcome, impure, accompanied);
    }
  }

  #deliver(outcome: Outcome, impure: boolean, accompanied: boolean): void {
    const course = this.#course;
    const deadline = this.#deadline();
    const after = course.choices.pick(
      this.#take.pointAt("after", this.#optionsAfter(impure, accompanied, deadline)),
    );
    if (after === CANCELS) course.give({ type: "cancel", id: "", by: "someone" });
    if (after === DEADLINE) course.passTime(deadline);
    if (after === SLOW) course.defer(() => this.#finish(outcome), this.#id.attempt);
    else if (after === THROWS_AFTER || after === TIMES_OUT_AFTER)
      this.#finish({ ...this.#failure(after === TIMES_OUT_AFTER, true), spent: outcome.spent });
    else if (after !== DIES_UNSTORED) this.#finish(outcome);
    if (after === DIES_UNSTORED || after === DIES_STORED) course.crash();
  }

  #optionsBefore(): Option[] {
    // Any other attempt is lost in the same way whether or not its code ran.
    const options: Option[] = this.#take.place.role === "send" ? [{ what: DIES_BEFORE, lone: true }] : [];
    const { failsForGood: lone } = this.#take.place;
    const { retry, timeoutMs, idleMs, on } = this.#node;
    const retries = (retry?.attempts ?? 1) > 1;
    const returns = Object.values(on ?? {}).some((target) => "max" in target);
    if (this.#mayFail) options.push({ what: FAILS, lone, lasts: returns });
    if (this.#mayFail && retries) options.push({ what: THROWS_ONCE, lone: true });
    const replies = flowOf(this.#cast.plan, this.#scope).agent?.part === "turn" && this.#node.kind === "step";
    // Where nothing tells a timeout from an error, it is one more way to fail.
    if ((this.#mayFail || replies) && (timeoutMs ?? idleMs) !== undefined)
      options.push({
        what: HANGS,
        lone: !this.#above((node) => node.on?.timeout !== undefined),
        lasts: retries || returns,
      });
    return options;
  }

  #optionsAfter(impure: boolean, accompanied: boolean, deadline: number): Option[] {
    const { state } = this.#course;
    const { place } = this.#take;
    const sending = Object.values(state.scopes).some(
      ({ visit }) => visit?.effect?.inFlight || visit?.effect?.doubt,
    );
    // Between an agent's model call and its tools, only Keelson's own code runs.
    if (this.#isGlue && !(sending && accompanied)) return [];
    const options: Option[] = [
      { what: DIES_UNSTORED, lone: !impure && !(sending && accompanied) },
      { what: DIES_STORED, lone: !(sending && accompanied) },
    ];
    if (!state.scopes[""]?.stopping) options.push({ what: CANCELS, lone: !sending });
    if (impure && this.#mayFail) options.push({ what: THROWS_AFTER });
    if (impure && this.#node.timeoutMs !== undefined && this.#mayFail)
      options.push({ what: TIMES_OUT_AFTER });
    // For code that only computes, being slow is one of the orders of its join.
    if (accompanied && impure) options.push({ what: SLOW });
    if (deadline < Infinity) options.push({ what: DEADLINE, lone: place.failsForGood && !sending });
    return options;
  }

  #above(test: (node: PlanNode) => boolean): boolean {
    for (let at: Scope | undefined = this.#scope; at; at = parentOf(this.#course.state, at))
      if (test(nodeOf(this.#cast.plan, at))) return true;
    return false;
  }

  /** The nearest deadline of a budget or a join that is still to come. */
  #deadline(): number {
    let nearest = Infinity;
    for (let at: Scope | undefined = this.#scope; at; at = parentOf(this.#course.state, at)) {
      for (const time of [at.deadline, at.visit?.fan?.deadline])
        if (time !== undefined && time > this.#course.now && !at.stopping) nearest = Math.min(nearest, time);
    }
    return nearest;
  }

  #failure(timedOut: boolean, passing: boolean): Outcome {
    const { node } = this.#take.place;
    const error = timedOut
      ? { name: "KeelsonError", code: "timeout", message: "It did not finish in time." }
      : { name: "Error", message: "The explorer made it fail." };
    let retryable = passing;
    try {
      const when = this.#cast.code[this.#scope.flow]?.[visitOf(this.#scope).node]?.retryWhen;
      retryable &&= when?.(Object.assign(new Error(), error)) ?? true;
    } catch {
      retryable = false;
    }
    return { kind: "failed", fault: { ...error, at: `/${node}` }, retryable };
  }

  #finish(outcome: Outcome): void {
    const { role } = this.#take.place;
    const refused = this.#course.give({ type: "finish", ...this.#id, outcome });
    if (!refused || outcome.kind !== "succeeded" || (role !== "run" && role !== "send")) return;
    const late: Input = { type: "late", ...this.#id, visit: this.#visit, result: outcome.result };
    this.#course.give(late);
  }
}
