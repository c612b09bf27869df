// What a journal says has happened so far. It is worked out from events alone, and on purpose shares no
// code with the core: a fault there must not be able to vouch for itself here.
import type { Envelope, Event, Fork } from "../core/events.ts";
import type { Flow, Plan } from "../core/plan.ts";
import type { Ref } from "../core/ref.ts";
import { Deeds } from "./deeds.ts";
import { type Migrated, moveFrame } from "./follow-migration.ts";
import { complete, followNode, followTask } from "./follow-node.ts";
import { add, amountsOf, type Frame, receiptOf, type Sending, type Stay, upFrom } from "./frame.ts";

const NO_FLOW: Flow = { name: "?", nodes: [] };

/** What a child that is opened with no input of its own is given. */
function inputOf({ stay, values }: Frame, branch = 0): Ref | undefined {
  const shared = stay?.result?.value ?? values.get("input");
  const item = shared && "items" in shared ? shared.items[branch] : shared;
  const needs = stay?.result?.steps?.[branch]?.needs;
  if (!item || !needs) return item;
  const outputs = needs.flatMap((id): [string, Ref][] => {
    const ending = stay.fan?.endings[stay.fan.places.get(id) ?? -1];
    return ending?.status === "done" ? [[id, ending.output]] : [];
  });
  return { record: { planned: item, outputs: { record: Object.fromEntries(outputs) } } };
}

/** Follows one run's events. */
export class Trail {
  plan: Plan;
  readonly open = new Map<string, Frame>();
  readonly deeds = new Deeds();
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
      this.#open("", 0, event.input, event);
    } else if (event.type === "run.migrated") {
      this.#migrate(event);
    } else if (frame) {
      this.deeds.follow(frame, event);
      this.#followScope(frame, event);
      if (!frame.stay) return;
      followTask(frame, frame.stay, event);
      followNode(this, frame, frame.stay, event);
      if (frame.stay.effect) this.#followEffect(frame, frame.stay, frame.stay.effect, event);
    }
  }

  #migrate(event: Migrated): void {
    const flows = event.flows.map((flow) =>
      typeof flow === "number" ? (this.plan.flows[flow] ?? NO_FLOW) : flow,
    );
    this.plan = { flows };
    for (const scope of event.scopes) {
      const frame = this.open.get(scope.id);
      const flow = flows[scope.flow] ?? NO_FLOW;
      if (!frame) continue;
      moveFrame(frame, event, scope, flow, (name) => this.indexOf(flow, name));
      this.deeds.migrate(frame, event);
    }
  }

  #open(id: string, index: number, input: Ref | undefined, { limit, waits }: Envelope): Frame {
    const frame: Frame = {
      id,
      flow: this.plan.flows[index] ?? NO_FLOW,
      flowIndex: index,
      children: new Set(),
      visits: new Map(),
      values: new Map(input ? [["input", input]] : []),
      passes: new Map(),
      returns: new Map(),
      sentUnder: -1,
      limit: limit && { ...limit },
      waits,
      reserved: {},
    };
    this.open.set(id, frame);
    return frame;
  }

  #followScope(frame: Frame, event: Event): void {
    const { stay } = frame;
    switch (event.type) {
      case "scope.opened": {
        const input =
          event.input ??
          (event.undoes === undefined ? inputOf(frame, event.branch) : this.deeds.inputOf(event.undoes));
        const child = this.#open(event.scope, event.flow, input, event);
        frame.children.add(child);
        Object.assign(child, { parent: frame, undoes: event.undoes });
        if (event.undoes !== undefined) return;
        Object.assign(child, { opener: stay, branch: event.branch });
        if (event.branch !== undefined) stay?.fan?.started.add(event.branch);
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
        frame.waits = event.waits;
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
      case "effect.confirmed":
        complete(frame, stay, receiptOf(event, digest));
        break;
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
