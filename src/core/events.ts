import type { Pair } from "./counterparts.ts";
import type { Flow, Limits, Spend } from "./plan.ts";
import type { Ending, Failure, Fault, JoinReport, Json, Ref } from "./ref.ts";
import type { PlannedStep, StepProblem } from "./steps.ts";

/** Which piece of a node's user code a task runs. */
export type Role = "run" | "prepare" | "choose" | "until" | "check" | "send" | "lookup" | "evidence";

/** What an attempt hands back. Which fields are set depends on its role. */
export interface TaskResult {
  value?: Ref;
  label?: string;
  digest?: string;
  key?: string;
  resource?: string;
  idempotent?: true;
  /** When each timer of a wait is due. */
  times?: number[];
  /** The steps of a plan that arrived as data, and what is wrong with its form. */
  steps?: PlannedStep[];
  problems?: StepProblem[];
  /** A validator's findings, or why the receipt of an effect that did happen could not be stored. */
  fault?: Fault;
}

/** A guard's word on one revision of one node's value. */
export type PassRecord = {
  guard: string;
  of: string;
  digest: string;
  revision: number;
  /** The rest is set when a person approved. */
  review?: string;
  by?: string;
  role?: string;
  note?: string;
};

export type ReceiptSource = "response" | "lookup" | "person";
export type Resolution = "happened" | "absent" | "abandon";

/** The envelope that a scope is given. */
export interface Envelope {
  limit?: Spend;
  deadline?: number;
  waits?: true;
}

/** What an attempt used. `calls` has an entry, which the core does not read, for each model call. */
export interface Use {
  spent?: Spend;
  calls?: Json[];
}

/** A worker has taken a task from its mailbox. `delay` says why that was not at once. */
export interface Claimed {
  worker: string;
  dueSince: number;
  delay?: string;
  /** A limit held it back, and not the lack of a worker. */
  limited?: true;
}

/** A signal for the waits in or beneath the scope `to`. */
export interface SentSignal {
  to: string;
  name: string;
  value: Ref;
  digest: string;
  key?: string;
  by: string;
  note?: string;
}

/** An effect that the source of a fork sent, or may have. */
export interface Sent {
  key: string;
  digest: string;
  /** Its workflow's name and its own. */
  effect: string;
  /** The top-level node that it was under. */
  under: string;
  receipt?: { source: ReceiptSource; value?: Ref; by?: string };
  /** The fork has taken its receipt, or replayed the node that it was under. */
  used?: true;
}

/** What a run takes over from the run that it is forked from. */
export interface Fork {
  of: string;
  from: string;
  /** The values of top-level nodes, by name. Null for a node that the source skipped. */
  recorded: Record<string, Ref | null>;
  sent: Sent[];
  /** The source had not ended, so it may yet send anything. */
  unfinished: boolean;
  /** Whoever forked it asked for effects to be sent again. */
  repeats: boolean;
}

/**
 * The facts of a run. Each belongs to a scope (the root's id is "") and, unless it is about the scope
 * itself, to the node that the scope last entered.
 */
export type Event = { scope: string } & (
  | ({ type: "run.started"; input: Ref; fork?: Fork } & Envelope)
  | { type: "run.stranded"; difference: string }
  | { type: "run.resumed" }
  | {
      type: "run.migrated";
      difference: string;
      /** The plan from here on. A number stands for the flow that had that place before. */
      flows: (Flow | number)[];
      pairs: Pair[];
      /** Every open scope, with its new flow, and the node that it enters next unless it stays where it is. */
      scopes: { id: string; flow: number; enters?: string }[];
      /** The approvals that no longer count. */
      dropped: { review: string; by: string }[];
      /** For the run's record. */
      shape: string;
      origin?: string;
      by: string;
      note?: string;
    }
  | ({ type: "run.claimed" } & Claimed)
  | ({ type: "signal.received" } & SentSignal)
  | { type: "wait.opened"; signals: string[]; timer?: { name: string; at: number }; deadline?: number }
  | { type: "wait.rang" }
  /** `taken` has the numbers of the signals that it took, counted from 1 in the order in which they came. */
  | { type: "wait.closed"; reason: "met" | "expired" | "withdrawn"; taken?: number[] }
  | ({
      type: "scope.opened";
      parent: string;
      flow: number;
      /** Absent for the branches of a fan, whose input follows from `branch`. */
      input?: Ref;
      branch?: number;
      /** The visit whose work it undoes. Its input is that of the deed. */
      undoes?: string;
    } & Envelope)
  | ({ type: "scope.admitted" } & Envelope)
  | { type: "scope.rewound"; to: string; allowance?: string; fault?: Fault; previous?: Ref }
  | { type: "scope.stopping"; ending: Failure; by?: string }
  | { type: "scope.undoing"; deeds: number }
  | { type: "scope.ended"; ending: Ending; spent?: Spend; late?: true }
  | { type: "node.entered"; node: string; role?: Role }
  | { type: "node.routed"; label: string }
  | { type: "node.completed" | "node.replayed"; value: Ref }
  | { type: "task.scheduled"; role: Role; notBefore?: number; booked?: true }
  | { type: "task.due" }
  | { type: "task.withdrawn"; attempt?: number; spent?: Spend }
  | { type: "attempt.started"; attempt: number }
  | ({ type: "attempt.succeeded"; attempt: number } & Use & TaskResult)
  /** `unsent` is proof that a send which had leave to call the target did not happen. */
  | ({ type: "attempt.failed"; attempt: number; fault: Fault; unsent?: true } & Use)
  | ({ type: "attempt.paused"; attempt: number } & Use)
  | { type: "attempt.emitted"; attempt: number; chunks: Ref }
  | { type: "attempt.lost"; attempt: number; spent?: Spend }
  | ({ type: "attempt.late"; attempt: number; visit: string } & TaskResult)
  | { type: "budget.reserved"; attempt: number; amount: Spend; call?: Json }
  | { type: "budget.starved"; envelope: string; reason: string; role?: Role; admit?: Limits }
  | { type: "budget.raised"; id: string; amount: Limits; deadline?: number; by: string; note?: string }
  | { type: "budget.widened"; amount: Spend }
  | { type: "plan.refused"; problems: StepProblem[] }
  | { type: "fan.opened"; size: number; deadline?: number }
  | { type: "join.closed"; fired: boolean; succeeded: number; unfinished: JoinReport["unfinished"] }
  | { type: "guard.passed"; pass: PassRecord }
  | { type: "review.opened"; digest: string; revision: number; expiresAt?: number; preview?: Ref }
  | {
      type: "review.answered";
      review: string;
      answer: "approve" | "deny";
      digest: string;
      by: string;
      note?: string;
    }
  | {
      type: "review.edited";
      review: string;
      of: string;
      value: Ref;
      digest: string;
      by: string;
      note?: string;
    }
  | { type: "review.edit_refused"; fault: Fault }
  | { type: "review.closed"; review: string; reason: "expired" | "withdrawn" }
  | {
      type: "effect.intended";
      key: string;
      digest: string;
      passes: PassRecord[];
      resource?: string;
      idempotent?: true;
    }
  | { type: "effect.blocked"; heldBy: string }
  | { type: "effect.unblocked" }
  | { type: "effect.acquired"; key: string }
  | { type: "effect.sending"; attempt: number }
  | { type: "effect.doubted"; fault: Fault }
  | { type: "effect.cleared"; key: string; source: "lookup" | "person" }
  | { type: "effect.unknown"; key: string; id: string }
  | { type: "effect.resolved"; id: string; resolution: Resolution; by: string; note?: string }
  | { type: "effect.confirmed"; key: string; source: ReceiptSource; value?: Ref; by?: string; reused?: true }
  | { type: "effect.rejected"; key: string; fault: Fault }
  | { type: "effect.abandoned"; key: string }
);

export type EventOf<Type extends Event["type"]> = Extract<Event, { type: Type }>;

/** Whether the world may see or act on an event, so that the journal must reach the disk first. */
export function needsSync(event: Event): boolean {
  switch (event.type) {
    case "budget.reserved":
      return event.amount.bytes === undefined;
    case "scope.ended":
      return event.scope === "";
    case "wait.opened":
      return event.signals.length > 0;
    case "budget.starved":
    case "review.opened":
    case "effect.sending":
    case "effect.unknown":
    case "effect.confirmed":
      return true;
    default:
      return false;
  }
}
