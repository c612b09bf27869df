import type { Status } from "../core/ref.ts";
import type { Artifact } from "../values/artifact.ts";

/**
 * A timed step of one attempt. They come in this order: `queued`, `claimed`, `reported`, and then one verdict.
 * An attempt whose worker never reported goes from `claimed` to `lost` or `unknown`.
 */
export interface TaskReceipt {
  state:
    | "queued"
    | "claimed"
    | "reported"
    | "verified"
    | "refuted"
    | "failed"
    | "blocked"
    | "lost"
    | "unknown"
    | "cancelled";
  at: number;
  /** The `keelson work` process, as `machine:pid:…`, and the process that it started for the task. */
  worker?: string;
  pid?: number;
  /** Why the claim was slow, what the worker said, or what the evidence showed. */
  note?: string;
}

export interface TaskAttempt {
  number: number;
  /** What its worker was given as the attempt's id. */
  id?: string;
  receipts: TaskReceipt[];
  /** Its standard output and error, and the files that it asked to have kept. */
  artifacts: Record<string, Artifact>;
}

export interface TaskReceipts {
  id: string;
  mailbox: string;
  correlation: string;
  status: Status;
  attempts: TaskAttempt[];
}

export interface MailboxSummary {
  mailbox: string;
  queued: number;
  running: number;
  waiting: number;
}
