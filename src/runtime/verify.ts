import { KeelsonError, messageOf } from "../core/error.ts";
import { hasEnded } from "../core/ref.ts";
import { copyValue } from "../executor/resolve.ts";
import type { TraceEvent, Verification } from "../ports/host.ts";
import type { RunRecord } from "../ports/store.ts";
import { digestOf } from "../values/digest.ts";
import { Audit } from "../verify/audit.ts";
import type { Invariants } from "../verify/invariants.ts";
import type { Violation } from "../verify/rule.ts";
import type { Runs } from "./runs.ts";

function damage(invariant: string, message: string, seq: number): Violation {
  return { invariant, guarantee: "durable", message, node: "", seq };
}

/** Checks a stored run: its hash chain, its events, its values, and that what is shown of it is what they say. */
export async function verify(
  runs: Runs,
  record: RunRecord,
  invariants: Invariants,
  onEvent?: (event: TraceEvent) => void,
): Promise<Verification> {
  const { id, workflow } = record;
  let audit: Audit | undefined;
  let events = 0;
  let last: { seq: number; ending?: string } = { seq: 0 };
  let violations: Violation[];
  try {
    audit = new Audit(await runs.plan(record.plan), invariants);
    for await (const event of runs.events(record)) {
      audit.see(event);
      onEvent?.(event);
      events++;
      const ending =
        event.type === "scope.ended" && event.scope === "" ? digestOf(event.ending) : last.ending;
      last = { seq: event.seq, ending };
    }
    // The run may have moved on since its record was read.
    if (
      last.seq === record.seq &&
      (audit.trail.ending ?? "open") !== (hasEnded(record.status) ? record.status : "open")
    ) {
      const message = `It is listed as ${record.status}, and its journal says ${audit.trail.ending ?? "that it has not ended"}.`;
      audit.report(damage("record-matches-journal", message, last.seq));
    }
    const snapshot = last.ending !== undefined && (await runs.store.snapshot(id));
    if (snapshot && digestOf((await runs.load(record)).state.ending) !== last.ending)
      audit.report(
        damage("record-matches-journal", "Its snapshot has another ending than its journal.", last.seq),
      );
    violations = await audit.finish({
      blob: (hash) => runs.vault.blob(hash),
      read: (ref) => copyValue(runs.vault, id, ref, true),
    });
  } catch (error) {
    const ours = error instanceof KeelsonError;
    if (ours && error.code !== "database_corrupt") throw error;
    violations = [damage(ours ? "hash-chain" : "journal-readable", messageOf(error), last.seq + 1)];
  }
  return { id, workflow, events, violations, holds: [...(audit?.holds.values() ?? [])] };
}
