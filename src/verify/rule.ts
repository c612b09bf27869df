import type { Event } from "../core/events.ts";
import type { Frame, Placed, Stay } from "./frame.ts";
import type { Trail } from "./trail.ts";

export type Guarantee =
  | "durable"
  | "honest effects"
  | "bound approval"
  | "no bypass"
  | "earned endings"
  | "bounded work"
  | "explicit joins"
  | "evidence kept, context bounded"
  | "one owner"
  | "agents hold no authority";

/** A place where a run broke an invariant. */
export interface Violation {
  invariant: string;
  /** Absent for a user's own invariant. */
  guarantee?: Guarantee;
  message: string;
  /** The path of the node concerned, within the run. */
  node: string;
  /** The journal entry in which it happened. */
  seq: number;
}

/** Where an event happens, as things stood just before it. */
export interface Scene {
  trail: Trail;
  frame: Frame;
  stay?: Stay;
}

/** What is wrong, or something falsy. */
export type Complaint = string | false | undefined;

/** A built-in invariant: what it has to say about each kind of event. */
export interface Rule {
  name: string;
  guarantee: Guarantee;
  on: { [Type in Event["type"]]?: (event: Extract<Placed, { type: Type }>, scene: Scene) => Complaint };
}

export function shortDigest(digest: string | undefined): string {
  return digest?.slice(0, 12) ?? "none";
}
