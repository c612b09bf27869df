import type { Status } from "../core/ref.ts";

/** What is fixed when a run is created. Only a migration changes `shape` and `origin`. */
export interface RunIdentity {
  id: string;
  workflow: string;
  /** A key is unique within one workflow and one tenant. */
  tenant?: string;
  key?: string;
  inputDigest?: string;
  /** The blob that holds the plan that it began with. */
  plan: string;
  shape: string;
  /** Text that the starter wants back later, such as where the workflow's file is. */
  origin?: string;
  /** Set for a task. Only its mailbox hands it to a worker. */
  mailbox?: string;
  priority?: number;
  correlation?: string;
  /** The run that handed it on. It is not created once that run has been cancelled. */
  parent?: string;
  createdAt: number;
}

export interface RunRecord extends RunIdentity {
  status: Status;
  /** 0 once it has been pruned. Only a run with a key is still known then. */
  seq: number;
  head: string;
  updatedAt: number;
  owner?: string;
  /** When the owner's lease ends or, with no owner, when the run next needs a worker. */
  dueAt?: number;
}

export interface RunFilter {
  /** "" is for runs that have none. */
  tenant?: string;
  mailbox?: string;
  correlation?: string;
  parent?: string;
  /** Only runs that are older than this one. */
  before?: string;
  status?: Status;
  workflow?: string;
  key?: string;
  owner?: string;
  /** Text that its id, workflow, key or correlation id holds. The case of A to Z does not count. */
  search?: string;
  /** Only runs that are running or waiting. */
  active?: boolean;
  updatedSince?: number;
  limit?: number;
}
