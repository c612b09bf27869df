import { planAfter } from "../../core/apply-migration.ts";
import type { Role } from "../../core/events.ts";
import { type Flow, known, type Plan, type PlanNode, positionOf } from "../../core/plan.ts";
import type { PlannedStep } from "../../core/steps.ts";
import type { TraceEvent } from "../../ports/host.ts";
import { AFTER_TIMER, DEAD_WORKER, Pickups } from "./pickups.ts";
import type { Drain, Fanning, Nesting, Place, Span, TimeKind, Track } from "./schedule.ts";

/** What a scope is spending its time on. From `due` on, it only lacks a worker, for the reason `late`. */
interface Activity extends Pick<Span, "kind" | "cause" | "own"> {
  type: "activity";
  due?: number;
  late?: string;
}

/** Where the reading of one open scope stands. */
interface Cursor {
  track: Track;
  parent?: Cursor;
  flow: Flow;
  /** The path of its nodes, without numbers. */
  prefix: string;
  visits: Map<string, number>;
  place: Place;
  node?: PlanNode;
  role?: Role;
  since: number;
  /** Absent between one thing and the next. */
  doing?: Activity | Nesting | Fanning | Drain;
  /** The last time that its running attempt was heard from. */
  heardAt: number;
  timerAt?: number;
  /** Its effect waits for a person, also between look-ups. */
  unknown?: boolean;
  fanned?: boolean;
  /** Those of the plan that it runs. */
  steps?: PlannedStep[];
}

function activity(kind: TimeKind, more: Partial<Activity> = {}): Activity {
  return { type: "activity", kind, own: true, ...more };
}

function person(cause: string, due?: number): Activity {
  return activity("human", { cause, due, late: AFTER_TIMER });
}

const UNKNOWN = person("an unknown effect");

function kindOfAttempt({ flow, node, role }: Cursor): TimeKind {
  if (role === "send" || role === "lookup" || (node?.kind === "step" && node.tool !== undefined))
    return "tool";
  return flow.agent && role !== "check" ? "runtime" : "step";
}

/** Turns a journal into tracks, in one pass. */
export class ScheduleReader {
  readonly tracks = new Map<string, Track>();
  #plan: Plan;
  readonly #open = new Map<string, Cursor>();
  readonly #pickups = new Pickups();
  #now = -Infinity;
  #previous?: TraceEvent["type"];

  constructor(plan: Plan) {
    this.#plan = plan;
  }

  see(event: TraceEvent): void {
    // Clocks step back, and those of two machines differ. No span may be negative.
    this.#now = Math.max(this.#now, event.at);
    this.#pickups.see(event, this.#now);
    if (event.type === "run.started") this.#begin("", 0, "");
    else if (event.type === "scope.opened") this.#openChild(event);
    else if (event.type === "run.migrated") {
      this.#plan = planAfter(this.#plan, event);
      for (const { id, flow } of event.scopes)
        known(this.#open.get(id), "a migrated scope").flow = known(this.#plan.flows[flow], "a scope's flow");
    } else {
      const cursor = this.#open.get(event.scope);
      if (cursor) {
        this.#seeScope(cursor, event);
        this.#seeTask(cursor, event);
        this.#seeWait(cursor, event);
      }
    }
    this.#previous = event.type;
  }

  /** Ends the scopes that are still open at `now`. */
  finish(now: number): void {
    this.#now = Math.max(this.#now, now);
    for (const cursor of this.#open.values()) {
      const { doing, track } = cursor;
      if (doing?.type === "drain")
        doing.last = track.stages
          .flatMap((stage) => (stage.type === "fan" ? stage.branches : []))
          .find(({ status }) => status === undefined);
      this.#turn(cursor);
      track.to = this.#now;
    }
  }

  #begin(id: string, flow: number, prefix: string, parent?: Cursor): Track {
    const since = this.#now;
    const track: Track = { id, from: since, to: since, stages: [] };
    this.tracks.set(id, track);
    this.#open.set(id, {
      track,
      parent,
      flow: known(this.#plan.flows[flow], "a scope's flow"),
      prefix,
      visits: new Map(),
      place: { task: id, node: prefix },
      since,
      heardAt: since,
    });
    return track;
  }

  #openChild({
    scope,
    parent: id,
    flow,
    branch,
    undoes,
  }: Extract<TraceEvent, { type: "scope.opened" }>): void {
    const parent = known(this.#open.get(id), "a scope's parent");
    const { place, node, doing } = parent;
    const suffix = scope.slice(place.task.length);
    const numbered = (node?.kind === "map" || node?.kind === "loop") && suffix.startsWith(".");
    const prefix =
      undoes !== undefined ? `${parent.prefix}/undo` : numbered ? place.node : place.node + suffix;
    const child = this.#begin(scope, flow, prefix, parent);
    if (branch !== undefined && doing?.type === "fan") {
      child.fan = doing;
      child.needs = parent.steps?.[branch]?.needs.flatMap(
        (need) => this.tracks.get(`${place.task}.${need}`) ?? [],
      );
      if (child.needs || branch >= doing.node.concurrency) child.after = doing.arrived.at(-1);
      doing.branches.push(child);
    } else {
      this.#turn(parent, { type: "child", child, ...this.#instant });
    }
  }

  get #instant(): { from: number; to: number } {
    return { from: this.#now, to: this.#now };
  }

  /** Closes what a scope was doing, and starts the next thing. */
  #turn(cursor: Cursor, next?: Cursor["doing"]): void {
    const { doing = activity("runtime"), since: from, place, track } = cursor;
    const to = this.#now;
    cursor.doing = next;
    cursor.since = to;
    if (doing.type !== "activity") {
      doing.to = to;
      track.stages.push(doing);
      return;
    }
    const { kind, cause, own, late } = doing;
    const due = Math.min(to, Math.max(from, doing.due ?? to));
    if (due > from) track.stages.push({ type: "span", place, from, to: due, kind, cause, own });
    for (const part of due < to ? this.#pickups.explain(due, to, late) : [])
      if (part.to > part.from) track.stages.push({ type: "span", place, ...part });
  }

  #ready(cursor: Cursor): void {
    this.#turn(cursor, activity("runtime", { due: this.#now, late: this.#pickups.waking }));
  }

  #seeScope(cursor: Cursor, event: TraceEvent): void {
    const { track, flow, doing, node, parent } = cursor;
    switch (event.type) {
      case "node.entered": {
        this.#turn(cursor);
        const count = (cursor.visits.get(event.node) ?? 0) + 1;
        cursor.visits.set(event.node, count);
        cursor.node = flow.nodes[positionOf(flow, event.node)];
        cursor.role = event.role;
        // A function that is used as a branch goes by the branch's name.
        if (!flow.inline) {
          const task = `${track.id}/${event.node}${count === 1 ? "" : `@${count}`}`;
          cursor.place = { task, node: `${cursor.prefix}/${event.node}` };
        }
        if (cursor.node?.kind === "done" && cursor.fanned)
          this.#turn(cursor, { type: "drain", stopping: false, ...this.#instant });
        if (event.role) this.#ready(cursor);
        return;
      }
      case "attempt.succeeded":
        cursor.steps = event.steps;
        return;
      case "fan.opened": {
        if (!node || !("join" in node)) return;
        const { size, deadline } = event;
        const fan = { place: cursor.place, node, size, deadline, branches: [], arrived: [] };
        cursor.fanned = true;
        this.#turn(cursor, { type: "fan", ...fan, ...this.#instant });
        return;
      }
      case "join.closed":
        if (doing?.type !== "fan") return;
        if (event.unfinished === "timed_out") doing.closedBy = "deadline";
        else
          doing.closedBy = !event.fired ? "failure" : doing.node.join.kind === "quorum" ? "quorum" : "last";
        this.#turn(cursor);
        return;
      case "scope.stopping":
        if (doing) track.cutAt ??= this.#now;
        else if (cursor.fanned) this.#turn(cursor, { type: "drain", stopping: true, ...this.#instant });
        return;
      case "scope.ended":
        this.#turn(cursor);
        track.to = this.#now;
        track.status = event.ending.status;
        this.#open.delete(track.id);
        if (parent) this.#tell(parent, track);
        return;
      default:
    }
  }

  #tell(parent: Cursor, ended: Track): void {
    const { doing } = parent;
    if (doing?.type === "child" && doing.child === ended) this.#turn(parent);
    else if (doing?.type === "drain") doing.last = ended;
    else if (doing?.type === "fan" && doing === ended.fan) {
      ended.arrived = true;
      doing.arrived.push(ended);
    }
  }

  #seeTask(cursor: Cursor, event: TraceEvent): void {
    switch (event.type) {
      case "task.scheduled": {
        cursor.role = event.role;
        const wait = { own: false, due: event.notBefore, late: AFTER_TIMER };
        if (event.notBefore === undefined) this.#ready(cursor);
        else if (event.booked) this.#turn(cursor, activity("queue", { ...wait, cause: "a rate limit" }));
        else this.#turn(cursor, activity("timer", { ...wait, cause: "backoff before another attempt" }));
        return;
      }
      case "attempt.started":
        cursor.heardAt = this.#now;
        this.#turn(cursor, activity(kindOfAttempt(cursor)));
        return;
      case "budget.reserved":
        cursor.heardAt = this.#now;
        // A tool that calls a model is a model's time from there on, like any other step.
        if (event.call) this.#turn(cursor, activity(Object(event.call).outside ? "tool" : "model"));
        return;
      case "attempt.emitted":
      case "effect.sending":
        cursor.heardAt = this.#now;
        return;
      case "attempt.lost":
        if (cursor.doing?.type === "activity")
          cursor.doing = { ...cursor.doing, due: cursor.heardAt, late: DEAD_WORKER };
        this.#turn(cursor, cursor.unknown ? UNKNOWN : undefined);
        return;
      case "attempt.succeeded":
      case "attempt.failed":
      case "attempt.paused":
      case "task.withdrawn":
        this.#turn(cursor, cursor.unknown ? UNKNOWN : undefined);
        return;
      default:
    }
  }

  #seeWait(cursor: Cursor, event: TraceEvent): void {
    const forAll = cursor.node?.kind === "wait" && cursor.node.for === "all";
    switch (event.type) {
      case "wait.opened": {
        const { signals, timer, deadline = Infinity } = event;
        cursor.timerAt = timer?.at;
        const due = Math.min(deadline, timer && !(forAll && signals.length > 0) ? timer.at : Infinity);
        const sleep = activity("timer", { due, late: AFTER_TIMER });
        this.#turn(cursor, signals.length > 0 ? person("a signal", due) : sleep);
        return;
      }
      case "wait.closed":
        if (forAll && this.#previous === "wait.rang")
          cursor.doing = activity("timer", { due: cursor.timerAt, late: AFTER_TIMER });
        break;
      case "review.opened":
        this.#turn(cursor, person("a review", event.expiresAt));
        return;
      case "budget.starved":
        this.#turn(cursor, person("a raise of its budget"));
        return;
      case "effect.intended":
        if (event.resource !== undefined)
          this.#turn(cursor, activity("queue", { own: false, cause: `the resource ${event.resource}` }));
        return;
      case "effect.unknown":
        cursor.unknown = true;
        this.#turn(cursor, UNKNOWN);
        return;
      case "effect.resolved":
      case "effect.cleared":
      case "effect.confirmed":
      case "effect.rejected":
        cursor.unknown = false;
        break;
      case "review.answered":
      case "review.closed":
        break;
      default:
        return;
    }
    this.#turn(cursor);
  }
}
