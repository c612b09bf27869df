import type { PlanNode } from "../../core/plan.ts";
import type { Ending, Fault, Ref } from "../../core/ref.ts";
import type { Usage } from "../../ports/host.ts";
import type { CallUse } from "../../ports/model.ts";

/** One model call. It lasts from its reservation to the end of the attempt that made it. */
export interface SpanModelCall {
  model: string;
  attempt: number;
  startedAt: number;
  endedAt?: number;
  /** Absent while it runs, and if it was cut off before it could say. */
  use?: CallUse;
}

/** One execution of a workflow, or one visit to a node. Times are milliseconds since 1970. */
export interface Span {
  /** Unique across runs, and the same however often the journal is read. */
  id: string;
  /** A node's parent is its workflow, and a workflow's is the node that opened it. */
  parent?: string;
  /** The id of the run, or nested run. */
  run: string;
  kind: "workflow" | PlanNode["kind"];
  name: string;
  /** That of its own workflow, or else of the nearest one around it that names one. */
  pattern?: string;
  /** Set on the one span that stands for a whole tool call. */
  tool?: string;
  /** Set on the workflow of an agent or of a `generate`. */
  agent?: string;
  startedAt: number;
  endedAt?: number;
  /** A node that went wrong says so even if a route carried the run on. */
  status: "open" | Ending["status"];
  error?: Pick<Fault, "name" | "message" | "code">;
  /** The label of the route that it took. */
  route?: string;
  /** How many of its attempts failed or were lost. */
  failures: number;
  /** What its own attempts spent, so the spans of a run add up to the run's usage. */
  usage: Usage;
  modelCalls: SpanModelCall[];
  /** Read these with `host.value`. */
  input?: Ref;
  output?: Ref;
  review?: {
    digest: string;
    outcome: "open" | "approved" | "denied" | "edited" | "expired" | "withdrawn";
    by?: string;
    note?: string;
  };
  effect?: {
    key: string;
    digest: string;
    outcome: "intended" | "confirmed" | "rejected" | "unknown" | "abandoned";
    sends: number;
    /** The guards that passed its payload. */
    guards: string[];
  };
}
