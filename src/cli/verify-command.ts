import { KeelsonError } from "../core/error.ts";
import { hasEnded } from "../core/ref.ts";
import type { Host, ListFilter, RunSummary } from "../ports/host.ts";
import { counted } from "../values/one-line.ts";
import type { Hold } from "../verify/audit.ts";
import { everyRun } from "./every-run.ts";
import type { Hint } from "./hints.ts";
import type { Invocation } from "./invocation.ts";
import { type Finding, overlapsIn } from "./overlaps.ts";
import { claimsIn, RunInvariants } from "./run-invariants.ts";
import { indent } from "./terminal.ts";

export interface VerifyFlags {
  file?: string;
}

/** For the runs of one workflow, the user's invariants that were checked, or why none were. */
type Coverage = { workflow: string; runs: number } & ({ checked: string[] } | { unchecked: string });

interface Report {
  runs: number;
  events: number;
  violations: Finding[];
  userInvariants: Coverage[];
}

/** After one of these, a user's conditions are not asked, since they read the run's values. */
const UNREADABLE = new Set(["hash-chain", "journal-readable", "values-kept"]);

/** Adds the holds of the runs that were alive while one run held something. */
async function addNeighbours(host: Host, holds: Map<string, Hold[]>): Promise<void> {
  const own = [...holds.values()].flat();
  if (own.length === 0) return;
  for await (const run of everyRun(host)) {
    const end = hasEnded(run.status) ? run.updatedAt : Infinity;
    if (!holds.has(run.id) && own.some(({ from, until = Infinity }) => from <= end && run.createdAt <= until))
      holds.set(run.id, (await host.verify(run.id)).holds);
  }
}

/** Workers may be running, so a hold that was open when it was read may have ended before the next began. */
async function overlaps(host: Host, holds: Map<string, Hold[]>): Promise<Finding[]> {
  for (const id of new Set(overlapsIn(holds).flatMap(({ other }) => other ?? []))) {
    const earlier = holds.get(id) ?? [];
    if (earlier.every(({ until }) => until !== undefined)) continue;
    const now = await host.verify(id);
    holds.set(id, now.holds.slice(0, earlier.length));
  }
  return overlapsIn(holds);
}

function describe({ runs, events, violations, userInvariants }: Report, hint: Hint): string {
  const found = violations.map(({ run, invariant, guarantee, message, node, seq }) => {
    const place = `run ${run}${node ? `, node ${node}` : ""}, entry ${seq}`;
    const title = `${invariant} (${guarantee ?? "your invariant"})`;
    return `${title}\n${indent([place, message, `Look: ${hint("trace", run)}`].join("\n"))}\n`;
  });
  const own = userInvariants.map((each) => {
    const those = `${counted(each.runs, "run")} of "${each.workflow}"`;
    return "checked" in each
      ? `Checked ${counted(each.checked.length, "invariant")} of your own on ${those}.`
      : `Your own invariants were not checked on ${those}: ${each.unchecked}`;
  });
  const verdict = violations.length > 0 ? counted(violations.length, "violation") : "No violation";
  return [...found, `${verdict} in ${counted(runs, "run")} (${counted(events, "event")}).`, ...own].join(
    "\n",
  );
}

/** Why a workflow's invariants have nothing to do with the runs to be checked, if they have not. */
async function mismatchOf(host: Host, workflow: string, only?: RunSummary): Promise<string | undefined> {
  if (only) return only.workflow === workflow ? undefined : `${only.id} is a run of "${only.workflow}"`;
  const has = async (filter: ListFilter): Promise<boolean> =>
    (await host.list({ ...filter, limit: 1 })).length > 0;
  return (await has({})) && !(await has({ workflow })) ? "the database has no run of it" : undefined;
}

export async function verify(
  invocation: Invocation,
  id: string | undefined,
  { file }: VerifyFlags,
): Promise<number> {
  const host = await invocation.reader();
  const named = file === undefined ? undefined : await claimsIn(file);
  const only = id === undefined ? undefined : await host.summary(id);
  const mismatch = named && (await mismatchOf(host, named.workflow, only));
  if (mismatch)
    throw new KeelsonError(
      "invalid_option",
      `${file} holds the workflow "${named.workflow}", and ${mismatch}.`,
    );
  const finder = new RunInvariants(host, named);
  const coverage = new Map<string, Coverage>();
  const holds = new Map<string, Hold[]>();
  const report: Report = { runs: 0, events: 0, violations: [], userInvariants: [] };
  // Runs come newest first, and the report tells of the oldest first.
  for await (const run of only ? [only] : everyRun(host)) {
    let own = await finder.for(run);
    const found = await host.verify(run.id, typeof own === "string" ? undefined : own);
    if (typeof own !== "string" && found.violations.some(({ invariant }) => UNREADABLE.has(invariant)))
      own = "the journal or its values are damaged.";
    const facts = {
      workflow: run.workflow,
      ...(typeof own === "string" ? { unchecked: own } : { checked: Object.keys(own) }),
    };
    const key = JSON.stringify(facts);
    const runs = (coverage.get(key)?.runs ?? 0) + 1;
    coverage.delete(key);
    coverage.set(key, { ...facts, runs });
    report.runs++;
    report.events += found.events;
    report.violations.push(...found.violations.map((violation) => ({ run: run.id, ...violation })).reverse());
    if (found.holds.length > 0) holds.set(run.id, found.holds);
  }
  report.violations.reverse();
  if (only) await addNeighbours(host, holds);
  for (const overlap of await overlaps(host, new Map([...holds].reverse())))
    if (!only || [overlap.run, overlap.other].includes(only.id)) report.violations.push(overlap);
  report.userInvariants = [...coverage.values()].reverse();
  invocation.terminal.result(report, () => describe(report, invocation.hint));
  return report.violations.length > 0 ? 1 : 0;
}
