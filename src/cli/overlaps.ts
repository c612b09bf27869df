import type { Hold } from "../verify/audit.ts";
import type { Violation } from "../verify/rule.ts";

/** A violation in one of several runs. `other` is a second run that has a part in it. */
export type Finding = Violation & { run: string; other?: string };

/** Each time that an effect took a resource which an effect of another run still held. */
export function overlapsIn(holdsByRun: ReadonlyMap<string, readonly Hold[]>): Finding[] {
  const holds = [...holdsByRun]
    .flatMap(([run, each]) => each.map((hold) => ({ ...hold, run, until: hold.until ?? Infinity })))
    .sort((a, b) => a.from - b.from || (a.until < b.until ? -1 : Number(a.until > b.until)));
  const latest = new Map<string, (typeof holds)[number]>();
  const findings: Finding[] = [];
  for (const hold of holds) {
    const { run, resource, node, seq } = hold;
    const before = latest.get(resource);
    // Within one run, the order of events has already said it.
    if (before && hold.from < before.until && before.run !== run) {
      const message = `It took "${resource}" while ${before.run}/${before.node} held it.`;
      findings.push({
        run,
        other: before.run,
        invariant: "one-holder",
        guarantee: "one owner",
        message,
        node,
        seq,
      });
    }
    if (!before || hold.until > before.until) latest.set(resource, hold);
  }
  return findings;
}
