// What a journal says has happened so far. It is worked out from events alone, and on purpose shares no
// code with the core: a fault there must not be able to vouch for itself here.
import type { Event, Fork } from "../core/events.ts";
import type { Flow, Plan, Spend } from "../core/plan.ts";
import type { Ref } from "../core/ref.ts";
import { add, amountsOf, type Frame, type Sending, type Stay, upFrom } from "./frame.ts";

/** Follows one run's events. */
export class Trail {
  readonly plan: Plan;
  readonly open = new Map<string, Frame>();
  readonly keys = new Set<string>();
  /** The key of the effect that holds each resource. */
  readonly holders = new Map<string, string>();
  /** The names of the signals that no wait has taken, by number. */
  readonly signals = new Map<number, string>();
  readonly signalKeys = new Set<string>();
  #signalCount = 0;
  fork?: Fork;
  attempts = 0;
  ending?: string;
  readonly #positions = new Map<Flow, Map<string, number>>();

  constructor(plan: Plan) {
    this.plan = plan;
  }

  /** The place of a node in its flow, or -1. */
  indexOf(flow: Flow, name: string): number {
    const positions =
      this.#positions.get(flow) ?? new Map(flow.nodes.map(({ name }, index) => [name, index]));
    this.#positions.set(flow, positions);
    return positions.get(name) ?? -1;
  }

  /** The open scope that an event happens in or, if it opens one, under. */
  frameOf(event: Event): Frame | undefined {
    return this.open.get(event.type === "scope.opened" ? event.parent : event.scope);
  }

  follow(event: Event): void {
    const frame = this.frameOf(event);
    if (event.type === "run.started") {
      this.fork = event.fork;
      this.#open("", 0, event.input, event.limit);
    } else if (frame) {
      this.#followScope(frame, event);
      if (!frame.stay) return;
      followTask(frame, frame.stay, event);
      followNode(this, frame, frame.stay, event);
      if (frame.stay.effect) this.#followEffect(frame, frame.stay, frame.stay.effect, event);
    }
  }

  #open(id: string, index: number, input: Ref | undefined, limit: Spend | undefined): Frame {
    const frame: Frame = {
      id,
      flow: this.plan.flows[index] ?? { name: "?", nodes: [] },
      children: new Set(),
      visits: new Map(),
      values: new Map(input ? [["input", input]] : []),
      passes: new Map(),
      returns: new Map(),
      sentUnder: -1,
      limit: limit && { ...limit },
      reserved: {},
    };
    this.open.set(id, frame);
    return frame;
  }

  #followScope(frame: Frame, event: Event): void {
    const { stay } = frame;
    switch (event.type) {
      case "scope.opened": {
        const shared = stay?.result?.value ?? frame.values.get("input");
        const input = event.input ?? (shared && "items" in shared ? shared.items[event.branch ?? 0] : shared);
        const child = this.#open(event.scope, event.flow, input, event.limit);
        Object.assign(child, { parent: frame, opener: stay, branch: event.branch });
        frame.children.add(child);
        if (stay && !stay.route?.startsWith("on ")) stay.opened++;
        stay?.finished.delete("until");
        return;
      }
      case "scope.ended": {
        this.open.delete(frame.id);
        frame.parent?.children.delete(frame);
        if (!frame.parent) this.ending = event.ending.status;
        const fan = frame.opener?.fan;
        if (!fan || fan.closed || frame.branch === undefined) return;
        fan.endings[frame.branch] = event.ending;
        fan.ended++;
        if (event.ending.status === "done") fan.succeeded++;
        return;
      }
      case "signal.received":
        this.signals.set(++this.#signalCount, event.name);
        if (event.key !== undefined) this.signalKeys.add(`${event.name}:${event.key}`);
        return;
      case "scope.stopping":
        frame.stopping = true;
        if (stay) stay.starved = false;
        return;
      case "scope.admitted":
        frame.limit = event.limit && { ...event.limit };
        frame.stay = undefined;
        return;
      case "budget.widened":
        for (const [resource, amount] of amountsOf(event.amount)) add(frame.limit ?? {}, resource, amount);
        return;
      case "scope.rewound":
        for (const { name } of frame.flow.nodes.slice(this.indexOf(frame.flow, event.to))) {
          frame.values.delete(name);
          frame.passes.delete(name);
        }
        if (event.allowance !== undefined) {
          const route = `${stay?.node.name}:${stay?.route}`;
          frame.returns.set(route, (frame.returns.get(route) ?? 0) + 1);
        }
        frame.mayReturn = false;
        if (stay) stay.rewoundTo = event.to;
        return;
      case "node.entered": {
        const index = this.indexOf(frame.flow, event.node);
        const node = frame.flow.nodes[index];
        const count = (frame.visits.get(event.node) ?? 0) + 1;
        frame.visits.set(event.node, count);
        const id = `${frame.id}/${event.node}${count > 1 ? `@${count}` : ""}`;
        frame.stay = node && {
          id,
          node,
          index,
          task: event.role,
          failures: 0,
          finished: new Set(),
          opened: 0,
        };
        return;
      }
      default:
    }
  }

  #followEffect(frame: Frame, stay: Stay, effect: Sending, event: Event): void {
    const { key, digest, resource } = effect.intent;
    switch (event.type) {
      case "effect.acquired":
        effect.holds = true;
        if (resource !== undefined) this.holders.set(resource, key);
        return;
      case "effect.sending":
        effect.sends.add(event.attempt);
        effect.doubtful.add(event.attempt);
        for (const { parent, opener } of upFrom(frame))
          if (parent && opener) parent.sentUnder = Math.max(parent.sentUnder, opener.index);
        frame.sentUnder = stay.index;
        return;
      case "attempt.failed":
        if (event.unsent) effect.doubtful.delete(event.attempt);
        return;
      case "attempt.succeeded":
      case "attempt.late":
        if (effect.sends.has(event.attempt)) effect.answered = true;
        return;
      case "effect.unknown":
        effect.waiting = event.id;
        return;
      case "effect.resolved":
        effect.resolution = event.resolution;
        effect.waiting = undefined;
        return;
      case "effect.cleared":
        effect.doubtful.clear();
        effect.waiting = effect.resolution = undefined;
        // A person who says that it did not happen asks for one more try.
        if (event.source === "person") stay.failures = 0;
        return;
      case "effect.confirmed": {
        const record: Record<string, Ref> = { key: { json: key }, digest: { json: digest } };
        record.source = { json: event.source };
        if (event.by !== undefined) record.by = { json: event.by };
        if (event.value) record.value = event.value;
        complete(frame, stay, { record });
        break;
      }
      case "effect.abandoned":
        for (const above of upFrom(frame)) above.abandoned = true;
        break;
      case "effect.rejected":
        break;
      default:
        return;
    }
    effect.settled = true;
    if (resource !== undefined && this.holders.get(resource) === key) this.holders.delete(resource);
  }
}

function complete(frame: Frame, stay: Stay, value: Ref): void {
  frame.values.set(stay.node.name, value);
  stay.completed = true;
}

function followTask(frame: Frame, stay: Stay, event: Event): void {
  switch (event.type) {
    case "task.scheduled":
      stay.task = event.role;
      stay.starved = false;
      return;
    case "budget.starved":
      stay.task = undefined;
      stay.starved = true;
      return;
    case "attempt.started":
      stay.attempt = { number: event.attempt, reserved: {} };
      return;
    case "budget.reserved":
      for (const [resource, amount] of amountsOf(event.amount)) {
        add(stay.attempt?.reserved ?? {}, resource, amount);
        for (const above of upFrom(frame)) add(above.reserved, resource, amount);
      }
      return;
    case "attempt.succeeded":
      stay.result = { ...event, role: stay.task };
      if (stay.task) stay.finished.add(stay.task);
      if (stay.task !== "lookup") stay.failures = 0;
      if (stay.task === "run" && event.value) complete(frame, stay, event.value);
      break;
    case "attempt.failed":
      if (stay.task !== "lookup") stay.failures++;
      break;
    case "attempt.lost":
    case "attempt.paused":
    case "task.withdrawn":
      break;
    default:
      return;
  }
  for (const [resource, amount] of amountsOf(stay.attempt?.reserved)) {
    const unused = amount - Math.min(amount, event.spent?.[resource] ?? 0);
    for (const above of upFrom(frame)) add(above.reserved, resource, -unused);
  }
  stay.task = stay.attempt = undefined;
}

function followNode(trail: Trail, frame: Frame, stay: Stay, event: Event): void {
  switch (event.type) {
    case "attempt.started":
      trail.attempts = event.attempt;
      return;
    case "node.routed":
      stay.route = event.label;
      return;
    case "node.completed":
    case "node.replayed":
      complete(frame, stay, event.value);
      return;
    case "wait.opened":
      stay.wait = { ...event };
      return;
    case "wait.rang":
      if (stay.wait) stay.wait.rung = true;
      return;
    case "wait.closed":
      stay.wait = undefined;
      for (const number of event.taken ?? []) trail.signals.delete(number);
      return;
    case "fan.opened":
      stay.fan = { size: event.size, deadline: event.deadline, ended: 0, succeeded: 0, endings: [] };
      return;
    case "join.closed": {
      if (!stay.fan) return;
      stay.fan.closed = true;
      const { size, endings } = stay.fan;
      const labels = stay.node.kind === "parallel" ? stay.node.branches.map(({ label }) => label) : undefined;
      const join = {
        visit: stay.id,
        labels,
        size,
        opened: stay.opened,
        endings,
        unfinished: event.unfinished,
      };
      if (event.fired) complete(frame, stay, { join });
      return;
    }
    case "guard.passed":
      frame.passes.set(stay.node.name, { record: event.pass, subject: frame.values.get(event.pass.of) });
      complete(frame, stay, { json: event.pass });
      return;
    case "review.opened":
      stay.review = { digest: event.digest, revision: event.revision, open: true };
      if (stay.index >= (frame.unedited?.review ?? 0)) frame.unedited = undefined;
      return;
    case "review.answered":
      if (stay.review) stay.review.open = false;
      if (stay.review && event.answer === "approve") stay.review.approvedBy = event.by;
      frame.mayReturn = event.answer === "deny";
      // In a fork, an effect that a person lets through is prepared again.
      stay.finished.delete("prepare");
      return;
    case "review.edited": {
      const review = trail.indexOf(frame.flow, event.review.slice(frame.id.length + 1).replace(/@\d+$/, ""));
      const value = frame.unedited?.of === event.of ? frame.unedited.value : frame.values.get(event.of);
      frame.unedited = { of: event.of, value, review };
      frame.values.set(event.of, event.value);
      frame.mayReturn = true;
      return;
    }
    case "review.edit_refused":
      if (frame.unedited?.value) frame.values.set(frame.unedited.of, frame.unedited.value);
      frame.mayReturn = frame.unedited !== undefined;
      frame.unedited = undefined;
      return;
    case "review.closed":
      if (stay.review) stay.review.open = false;
      return;
    case "effect.intended":
      stay.effect = { intent: event, sends: new Set(), doubtful: new Set() };
      trail.keys.add(event.key);
      for (const { guard, review } of event.passes) {
        const pass = frame.passes.get(guard);
        if (pass && review !== undefined) pass.spent = true;
      }
      return;
    default:
  }
}
