import type { TaskResult } from "../core/events.ts";
import type { Outcome, Refusal } from "../core/inputs.ts";
import type { Plan, Resource, Spend } from "../core/plan.ts";
import type { Scope, State } from "../core/state.ts";
import type { Services } from "../graph/context.ts";
import type { NodeCode } from "../graph/program.ts";
import type { Model } from "../ports/model.ts";
import type { Blob, Vault } from "../values/vault.ts";

/** What a worker lends to every attempt. None of it is journaled. */
export interface Environment {
  vault: Vault;
  services: Services;
  model?: Model;
}

/** What a running attempt may ask of its host. Each promise settles once the answer is committed. */
export interface HostLine {
  available(resource: Resource): number;
  reserve(amount: Spend): Promise<Refusal | undefined>;
  write(blob: Blob): Promise<void>;
  /** Journals that the effect is about to be sent. On success the lease is good until `leaseEnds`. */
  permitSend(): Promise<Refusal | { leaseEnds: number }>;
  /** Takes the receipt of a send that had already been reported as timed out. */
  late(result: TaskResult, blobs: Blob[]): void;
}

/** One attempt to run: the task of `scope`, which must be open and started. */
export interface Assignment {
  run: string;
  plan: Plan;
  code: NodeCode[][];
  state: State;
  scope: Scope;
  host: HostLine;
  environment: Environment;
}

/** An outcome, and the blobs that must be committed with it. */
export interface Report {
  outcome: Outcome;
  blobs: Blob[];
}
