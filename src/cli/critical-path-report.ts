import type { CriticalPath, Gate, Link, WhatIf } from "../runtime/critical-path/critical-path.ts";
import { oneLine } from "../values/one-line.ts";
import { indent, table } from "./terminal.ts";

const LINKS_SHOWN = 15;
const ROWS_SHOWN = 5;
/** A quicker pick-up needs no excuse. */
const SLOW_PICKUP_MS = 250;

const GATES: Record<Gate["by"], string> = {
  last: "waited for its last branch,",
  quorum: "reached its quorum with",
  failure: "failed with",
  deadline: "closed at its deadline, still without",
  kept: "held up the end with a branch that outlived it,",
  open: "did not close; it was waiting for",
};

function time(ms: number): string {
  if (ms < 1000) return `${ms} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(3)} s`;
  return ms < 7_200_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

function share(ms: number, wallMs: number): string {
  return `${wallMs === 0 ? 0 : Math.round((100 * ms) / wallMs)}%`;
}

function label(kind: string): string {
  return kind === "pickup" ? "pick-up" : kind;
}

function section(heading: string, rows: string[][], most = rows.length): string {
  const more = rows.length > most ? `\nand ${rows.length - most} more` : "";
  return rows.length === 0 ? "" : `${heading}\n${indent(table(rows.slice(0, most)) + more)}`;
}

/** One link for each node, kind and cause, in the order in which they first came. */
function byNode(chain: Link[]): Link[] {
  const groups = new Map<string, Link & { count: number }>();
  for (const link of chain) {
    const key = `${link.node} ${link.kind} ${link.cause}`;
    const group = groups.get(key) ?? { ...link, ms: 0, count: 0 };
    groups.set(key, { ...group, ms: group.ms + link.ms, count: group.count + 1 });
  }
  return [...groups.values()].map((group) =>
    group.count === 1 ? group : { ...group, task: `${group.node} (${group.count} times)` },
  );
}

function describeChain({ chain, wallMs }: CriticalPath): string {
  const links = chain.length > LINKS_SHOWN ? byNode(chain) : chain;
  const longest = new Set(links.toSorted((a, b) => b.ms - a.ms).slice(0, LINKS_SHOWN));
  const rows = links
    .filter((link) => longest.has(link))
    .map(({ startMs, ms, kind, task, cause = "" }) => [
      `+${time(startMs)}`,
      time(ms),
      label(kind),
      task,
      kind === "pickup" && ms < SLOW_PICKUP_MS ? "" : oneLine(cause),
    ]);
  const restMs = [...longest].reduce((left, { ms }) => left - ms, wallMs);
  if (restMs > 0)
    rows.push(["", time(restMs), "", `in ${links.length - longest.size} shorter stretches`, ""]);
  return section("The chain that gated it", rows);
}

function describeGate({ join, by, branch, behind }: Gate): string[] {
  const queued = behind
    ? `, which started after ${behind.branches} more in its slot (concurrency ${behind.concurrency})`
    : "";
  return [`${join} ${GATES[by]} ${branch}${queued}`];
}

function describeWhatIf({ faster, wallMs, savedMs, atLeast }: WhatIf): string[] {
  return [
    Object.entries(faster)
      .map(([node, factor]) => `${node} ${factor === 2 ? "twice" : `${factor} times`} as fast`)
      .join(" and "),
    time(wallMs),
    `saves ${time(savedMs)} (${share(savedMs, wallMs + savedMs)})${atLeast ? ", or more: some of it was cut short" : ""}`,
  ];
}

/** A report that stays short however large the run is. */
export function describeCriticalPath(path: CriticalPath): string {
  const { id, finished, wallMs, split, gates, slack, whatIf } = path;
  const kinds = Object.entries(split).map(([kind, ms]) => [label(kind), time(ms), share(ms, wallMs)]);
  const others = slack.map(({ task, ms, slackMs }) => [
    task,
    `took ${time(ms)}`,
    slackMs === null ? "nothing waited for it" : `slack ${time(slackMs)}`,
  ]);
  return [
    section(finished ? `${id} took ${time(wallMs)}` : `${id} has taken ${time(wallMs)} so far`, kinds),
    describeChain(path),
    section("Joins", gates.map(describeGate), ROWS_SHOWN),
    section("Other tasks, tightest first", others, ROWS_SHOWN),
    section("What if", whatIf.map(describeWhatIf)),
  ]
    .filter(Boolean)
    .join("\n\n");
}
