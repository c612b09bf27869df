import type { Flow, Plan } from "../core/plan.ts";
import type { Ref } from "../core/ref.ts";
import { type Frame, type Placed, upFrom } from "./frame.ts";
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
  readonly where?: (value: never, scope: never) => boolean;
}

/** One time that a moment came. */
export interface Occurrence extends Pick<Violation, "node" | "seq"> {
  order: number;
  /** The scopes that it was in, innermost first, each with the place of the node that it was under. */
  within: { frame: Frame; index: number }[];
  value?: Ref;
  scope: [string, Ref][];
  /** When rework or an edit undid it. */
  voidedAt?: number;
}

/** The flows that have the node which a moment names, and that node's own name. */
export function locate(plan: Plan, subject: string): { flows: Flow[]; name: string } {
  const cut = subject.lastIndexOf("/");
  const name = subject.slice(cut + 1);
  const named =
    cut < 0 ? plan.flows.slice(0, 1) : plan.flows.filter((flow) => flow.name === subject.slice(0, cut));
  return { flows: named.filter(({ nodes }) => nodes.some((node) => node.name === name)), name };
}

/** The kinds of moment that an event is, each with its value. It is asked after the event has been followed. */
function kindsOf(event: Placed, { frame, stay }: Scene): [MomentKind, Ref | undefined][] {
  const own = stay && frame.values.get(stay.node.name);
  const subject = stay && "of" in stay.node ? frame.values.get(stay.node.of ?? "") : undefined;
  switch (event.type) {
    case "node.entered":
      return [["entered", undefined]];
    case "attempt.started":
      return stay?.node.kind === "step" ? [["called", frame.values.get("input")]] : [];
    case "attempt.succeeded":
      if (event.fault?.code === "invalid") return [["failed", { fault: event.fault }]];
      return stay?.result?.role === "run" ? [["finished", own]] : [];
    case "attempt.failed":
      return [["failed", { fault: event.fault }]];
    case "node.completed":
    case "node.replayed":
      return [["finished", own]];
    case "join.closed":
      return event.fired ? [["finished", own]] : [];
    case "node.routed":
      return [["routed", { json: event.label }]];
    case "guard.passed":
      return [
        ["passed", subject],
        ["finished", own],
      ];
    case "review.answered":
      return [[event.answer === "approve" ? "approved" : "denied", subject]];
    case "effect.sending":
      return [
        ["sent", subject],
        ["called", subject],
      ];
    case "effect.confirmed":
      return [
        ["confirmed", subject],
        ["finished", own],
      ];
    default:
      return [];
  }
}

/** Notes each time that one of some moments comes. */
export class Diary {
  readonly #times = new Map<Moment, Occurrence[]>();
  readonly #places = new Map<Moment, ReturnType<typeof locate>>();
  /** What rework in a scope could undo. */
  readonly #standing = new Map<Frame, [Occurrence, index: number][]>();
  #order = 0;

  constructor(plan: Plan, moments: Iterable<Moment>) {
    for (const moment of moments) {
      this.#times.set(moment, []);
      this.#places.set(moment, locate(plan, moment.subject));
    }
  }

  timesOf(moment: Moment): Occurrence[] {
    return this.#times.get(moment) ?? [];
  }

  see(event: Placed, scene: Scene): void {
    const { trail, frame, stay } = scene;
    this.#order++;
    if (event.type === "scope.rewound") {
      const to = trail.indexOf(frame.flow, event.to);
      for (const [time, index] of this.#standing.get(frame) ?? [])
        if (index >= to) time.voidedAt ??= this.#order;
    }
    const kinds = kindsOf(event, scene);
    for (const [moment, { flows, name }] of this.#places) {
      if (moment.kind === "ended" && event.type === "scope.ended" && !frame.parent) {
        const { ending } = event;
        const value = ending.status === "done" ? ending.output : { fault: ending.fault };
        if (ending.status === moment.subject) this.#note(moment, event, frame, value);
      }
      const found = kinds.find(([kind]) => kind === moment.kind);
      if (!found || !stay) continue;
      const { node } = stay;
      // An agent's tool is called by its read or its effect, and not by the step that only holds its arguments.
      const calls = "tool" in node && frame.flow.agent === undefined ? node.tool : toolOf(frame, node.kind);
      if (
        moment.kind === "called" ? calls === moment.subject : node.name === name && flows.includes(frame.flow)
      )
        this.#note(moment, event, frame, found[1]);
    }
  }

  #note(moment: Moment, { seq }: Placed, frame: Frame, value: Ref | undefined): void {
    const within = [{ frame, index: frame.stay?.index ?? 0 }];
    for (const { parent, opener } of upFrom(frame))
      if (parent && opener) within.push({ frame: parent, index: opener.index });
    const scope = [...frame.values];
    const time = {
      node: (frame.stay?.id ?? frame.id).slice(1),
      seq,
      order: this.#order,
      within,
      value,
      scope,
    };
    this.timesOf(moment).push(time);
    for (const { frame: around, index } of within) {
      const standing = this.#standing.get(around) ?? [];
      standing.push([time, index]);
      this.#standing.set(around, standing);
    }
  }
}

function toolOf({ flow }: Frame, kind: string): string | undefined {
  const part = flow.agent?.part;
  return part === "read" || part === "workflow" || (part === "effect" && kind === "effect")
    ? flow.name
    : undefined;
}
