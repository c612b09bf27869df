import {
  type AuthorizeRequest,
  type Context,
  KeelsonError,
  type RunError,
  type Workflow,
} from "../../../index.ts";
import type { Approvers } from "./sign-off.ts";

/** One layer's word on a payload. `withhold` sends nothing, and is no failure. */
export interface Finding<Facts = unknown> {
  verdict: "allow" | "ask" | "withhold" | "deny";
  reason: string;
  facts?: Facts;
}

/** What a layer's later workflows are given. */
export interface Passage<Facts = unknown> {
  /** Names this one passage through the gate. */
  id: string;
  payload: unknown;
  /** From the layer's own finding on this very payload. */
  facts: Facts;
  /** The rest is set after the send. */
  value?: unknown;
  edited?: boolean;
}

/** What one pattern puts around an action. Its parts run in the order in which they stand here. */
export interface Layer<Facts = unknown> {
  name: string;
  examine?: Workflow<unknown, Finding<Facts>>;
  /** Runs in place of all the rest, if `examine` withholds. */
  withhold?: Workflow<Passage<Facts>>;
  /** Who answers if `examine` asks. */
  approvers?: Approvers<unknown>;
  /** It never allows, so the plan has no way to the action without its review. */
  asksAlways?: boolean;
  /** Who asked for a payload. They may approve it at none of the gate's reviews. */
  requester?(payload: unknown): string;
  /** Runs only after a wait for a person, in which the world may have changed. */
  recheck?: Workflow<Passage<Facts>, Finding>;
  reserve?: Workflow<Passage<Facts>, Finding>;
  /** Asked just before each send. It gives the reason if it refuses. */
  permit?(request: AuthorizeRequest<unknown>, id: string, context: Context): Promise<string | undefined>;
  /** Called when it is certain that nothing was sent, or will be. */
  release?(payload: unknown, id: string, context: Context): Promise<void>;
  /** Records that it was sent. */
  record?: Workflow<Passage<Facts>>;
  /** Checks what the send did. */
  verify?: Workflow<Passage<Facts>, Finding>;
  /** Hears that the passage failed or was denied. */
  trouble?(error: RunError, facts: Facts, context: Context): Promise<void>;
}

/** The finding of a layer that does not look at a payload before the send. */
export const UNEXAMINED: Finding = { verdict: "allow", reason: "It is checked after the action." };

export function stops({ verdict }: Finding): boolean {
  return verdict === "deny" || verdict === "withhold";
}

/** The error that ends a node `denied`. */
export function denial(layer: string, reason: string): KeelsonError {
  return new KeelsonError("unauthorized", `Denied by "${layer}": ${reason}`, { details: { by: layer } });
}
