import type { Host } from "keelson";
import { observabilityHarness, type RunReport } from "keelson/patterns";
import { invariants } from "./workflow.ts";

const harness = observabilityHarness("lending", {
  invariants: { lending: invariants },
  alerts: { undecided: ({ status }) => status !== "done" && `The run is ${status}.` },
});

/** What was recommended, what was decided and by whom, and every step, from a journal that has been verified. */
export async function auditOf(host: Host, run: string): Promise<RunReport & { outcome: unknown }> {
  return { outcome: (await host.show(run)).output, ...(await harness.inspect(host, run)) };
}
