import type { Event, EventOf, PassRecord, Resolution, Role } from "../core/events.ts";
import type { Flow, PlanNode, Spend } from "../core/plan.ts";
import type { JoinReport, Ref } from "../core/ref.ts";

/** An event with its place in a journal. */
export type Placed = Event & { seq: number; at: number };

/** A scope, from its opening on. */
export interface Frame {
  id: string;
  flow: Flow;
  flowIndex: number;
  parent?: Frame;
  /** The parent's stay that opened it. */
  opener?: Stay;
  branch?: number;
  undoes?: string;
  children: Set<Frame>;
  stay?: Stay;
  visits: Map<string, number>;
  values: Map<string, Ref>;
  passes: Map<string, { record: PassRecord; subject?: Ref; spent?: boolean }>;
  /** How often each route back has been taken. */
  returns: Map<string, number>;
  /** A person has just said something that lets the scope go back with no allowance. */
  mayReturn?: boolean;
  /** The payload as it was before an edit that is still facing the guards. */
  unedited?: { of: string; value?: Ref; review: number };
  /** The last node under which something was sent. */
  sentUnder: number;
  limit?: Spend;
  /** Its envelope waits to be raised. */
  waits?: true;
  /** What it and all beneath it have reserved, less what was handed back. */
  reserved: Spend;
  stopping?: boolean;
  abandoned?: boolean;
}

/** A scope's stay at one node. */
export interface Stay {
  id: string;
  node: PlanNode;
  index: number;
  task?: Role;
  attempt?: { number: number; reserved: Spend };
  failures: number;
  finished: Set<Role>;
  result?: EventOf<"attempt.succeeded"> & { role?: Role };
  /** The node has its value. */
  completed?: boolean;
  route?: string;
  rewoundTo?: string;
  starved?: boolean;
  /** How many children it has opened, not counting a handler. */
  opened: number;
  fan?: {
    size: number;
    ended: number;
    succeeded: number;
    deadline?: number;
    closed?: boolean;
    endings: JoinReport["endings"];
    started: Set<number>;
    /** The places of a plan's steps, by id. */
    places: Map<string, number>;
  };
  review?: { digest: string; revision: number; open: boolean; approvedBy?: string };
  effect?: Sending;
  /** While it is open. */
  wait?: EventOf<"wait.opened"> & { rung?: boolean };
}

export interface Sending {
  intent: EventOf<"effect.intended">;
  /** The attempts that had leave to call the target. */
  sends: Set<number>;
  /** Those of them that may have landed. */
  doubtful: Set<number>;
  answered?: boolean;
  holds?: boolean;
  waiting?: string;
  resolution?: Resolution;
  settled?: boolean;
}

export function* upFrom(frame: Frame | undefined): Generator<Frame> {
  for (let at = frame; at; at = at.parent) yield at;
}

export function amountsOf(spend: Spend | undefined): [keyof Spend, number][] {
  return Object.entries(spend ?? {}) as [keyof Spend, number][];
}

export function add(to: Spend, resource: keyof Spend, amount: number): void {
  to[resource] = (to[resource] ?? 0) + amount;
}

export function receiptOf({ key, source, by, value }: EventOf<"effect.confirmed">, digest: string): Ref {
  const record: Record<string, Ref> = {
    key: { json: key },
    digest: { json: digest },
    source: { json: source },
  };
  if (by !== undefined) record.by = { json: by };
  if (value) record.value = value;
  return { record };
}
