import type { Flow, Plan, PlanNode } from "../core/plan.ts";
import type { Ref } from "../core/ref.ts";
import { type Frame, type Placed, type Stay, upFrom } from "./frame.ts";
import { encloses, placesOf } from "./places.ts";
import type { Scene, Violation } from "./rule.ts";

export type MomentKind =
  | "entered"
  | "finished"
  | "failed"
  | "routed"
  | "passed"
  | "approved"
  | "denied"
  | "sent"
  | "confirmed"
  | "called"
  | "ended";

/** Something that a user's invariant can speak of. */
export interface Moment {
  readonly kind: MomentKind;
  /** A node, as `name` or `workflow/name`; a tool; or a run's status. */
  readonly subject: string;
  /** For `routed`, the route that `where` picks out. */
  readonly label?: string;
  readonly where?: (value: never, scope: never) => boolean;
}

/** One time that a moment came. */
export interface Occurrence extends Pick<Violation, "node" | "seq"> {
  kind: MomentKind;
  order: number;
  /** The scopes that it was in, innermost first, each with the place of the node that it was under. */
  within: { frame: Frame; index: number }[];
  value?: Ref;
  scope: [string, Ref][];
  /** When rework or an edit undid it. */
  voidedAt?: number;
  /**
   * It did not come here, and only stands in for one that did: a reviewer put a value in the place of a
   * node's own, or a fork took over a part of its source, where the moment is judged.
   */
  standsIn?: "edit" | "fork";
}

const LASTING = new Set<MomentKind>(["failed", "denied"]);

/** What an event amounts to at one stay. */
interface Sighting {
  kind: MomentKind;
  frame: Frame;
  stay: Stay;
  value?: Ref;
  standsIn?: Occurrence["standsIn"];
}

/** It is asked after the event has been followed. */
function sightingsOf(event: Placed, frame: Frame, stay: Stay): Sighting[] {
  const { node } = stay;
  const own = frame.values.get(node.name);
  const subject = "of" in node ? frame.values.get(node.of ?? "") : undefined;
  const here = (kind: MomentKind, value?: Ref): Sighting => ({ kind, frame, stay, value });
  switch (event.type) {
    case "node.entered":
      return [here("entered")];
    case "attempt.started":
      return node.kind === "step" ? [here("called", frame.values.get("input"))] : [];
    case "scope.opened":
      return node.kind === "child" && event.undoes === undefined
        ? [here("called", frame.values.get("arguments"))]
        : [];
    case "attempt.succeeded":
      if (event.fault?.code === "invalid") return [here("failed", { fault: event.fault })];
      return node.kind === "step" ? [here("finished", own)] : [];
    case "attempt.failed":
      return [here("failed", { fault: event.fault })];
    case "node.completed":
    case "node.replayed":
      return [here("finished", own)];
    case "join.closed":
      return event.fired ? [here("finished", own)] : [];
    case "node.routed":
      return [here("routed", { json: event.label })];
    case "guard.passed":
      return [here("passed", subject), here("finished", own)];
    case "review.answered":
      return [here(event.answer === "approve" ? "approved" : "denied", subject)];
    case "effect.sending":
      return [here("sent", subject), here("called", subject)];
    case "effect.confirmed": {
      const inherited = event.reused ? [here("sent"), here("called")] : [];
      return [
        ...inherited.map((each): Sighting => ({ ...each, standsIn: "fork" })),
        here("confirmed", subject),
        here("finished", own),
      ];
    }
    default:
      return [];
  }
}

/** A workflow's `done` has finished only once its acceptance check has passed, and a child's failure is its node's. */
function sightingsAtEnd({ ending }: Extract<Placed, { type: "scope.ended" }>, frame: Frame): Sighting[] {
  const { stay, parent, opener } = frame;
  if (ending.status === "done") return stay ? [{ kind: "finished", frame, stay, value: ending.output }] : [];
  if (!parent || !opener || ending.status === "cancelled" || ending.fault.code === "skipped") return [];
  return [{ kind: "failed", frame: parent, stay: opener, value: { fault: ending.fault } }];
}

/** Notes each time that one of some moments comes. */
export class Diary {
  readonly plan: Plan;
  readonly #times = new Map<Moment, Occurrence[]>();
  readonly #places = new Map<Moment, Map<PlanNode, Flow>>();
  /** What rework in a scope could undo. */
  readonly #standing = new Map<Frame, [Occurrence, index: number][]>();
  /** The node whose value a reviewer last replaced. */
  readonly #edited = new Map<Frame, string>();
  #order = 0;

  constructor(plan: Plan, moments: Iterable<Moment>) {
    this.plan = plan;
    for (const moment of moments) {
      this.#times.set(moment, []);
      this.#places.set(moment, placesOf(plan, moment));
    }
  }

  timesOf(moment: Moment): Occurrence[] {
    return this.#times.get(moment) ?? [];
  }

  see(event: Placed, { trail, frame, stay }: Scene): void {
    this.#order++;
    const sightings =
      event.type === "scope.ended"
        ? sightingsAtEnd(event, frame)
        : stay
          ? sightingsOf(event, frame, stay)
          : [];
    if (event.type === "scope.rewound") {
      const to = trail.indexOf(frame.flow, event.to);
      // Going back undoes neither the trouble that called for it, nor the going back itself.
      const isReturn = ({ kind, order }: Occurrence): boolean =>
        kind === "routed" && order === this.#order - 1;
      this.#void(frame, (time, index) => index >= to && !LASTING.has(time.kind) && !isReturn(time));
      this.#standing.set(frame, this.#standing.get(frame)?.filter(([time]) => !isReturn(time)) ?? []);
    }
    if (event.type === "review.edited") this.#edited.set(frame, event.of);
    if (stay && (event.type === "review.edited" || event.type === "review.edit_refused")) {
      const index = trail.indexOf(frame.flow, this.#edited.get(frame) ?? "");
      const node = frame.flow.nodes[index];
      this.#void(
        frame,
        (time, at) => at === index && time.kind === "finished" && time.within[0]?.frame === frame,
      );
      const value = node && frame.values.get(node.name);
      if (node)
        sightings.push({ kind: "finished", frame, stay: { ...stay, node, index }, value, standsIn: "edit" });
    }
    for (const [moment, places] of this.#places) {
      const { kind } = moment;
      for (const sighting of sightings)
        if (sighting.kind === kind && places.has(sighting.stay.node)) this.#note(moment, event, sighting);
      if (event.type === "node.replayed" && stay && encloses(this.plan, stay.node, places)) {
        const seen = places.has(stay.node) && (kind === "entered" || kind === "finished");
        if (!seen) this.#note(moment, event, { kind, frame, stay, standsIn: "fork" });
      }
      if (kind === "ended" && event.type === "scope.ended" && !frame.parent) {
        const { ending } = event;
        const value = ending.status === "done" ? ending.output : { fault: ending.fault };
        if (ending.status === moment.subject) this.#note(moment, event, { kind, frame, stay, value });
      }
    }
  }

  #void(frame: Frame, undone: (time: Occurrence, index: number) => boolean): void {
    for (const [time, index] of this.#standing.get(frame) ?? [])
      if (undone(time, index)) time.voidedAt ??= this.#order;
  }

  #note(
    moment: Moment,
    { seq }: Placed,
    { frame, stay, ...rest }: Omit<Sighting, "stay"> & { stay?: Stay },
  ): void {
    const within = [{ frame, index: stay?.index ?? 0 }];
    for (const { parent, opener } of upFrom(frame))
      if (parent && opener) within.push({ frame: parent, index: opener.index });
    const node = (stay?.id ?? frame.id).slice(1);
    const time = { ...rest, node, seq, order: this.#order, within, scope: [...frame.values] };
    this.timesOf(moment).push(time);
    for (const { frame: around, index } of within) {
      const standing = this.#standing.get(around) ?? [];
      standing.push([time, index]);
      this.#standing.set(around, standing);
    }
  }
}
