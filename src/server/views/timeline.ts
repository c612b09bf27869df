import type { CheckedRequestOf } from "../../api/routes.ts";
import type { Timeline } from "../../api/task-shapes.ts";
import type { Host } from "../../ports/host.ts";
import { criticalPath } from "../../runtime/critical-path/critical-path.ts";
import { type Outline, type Stay, staysIn } from "./outline.ts";

const LINKS_SHOWN = 200;

/** A function that is used as a branch goes by the branch's name, as it does on the critical path. */
function placeOf({ nest, path }: Stay): string {
  return nest.flow.inline ? nest.path : path;
}

export async function timelineOf(
  host: Host,
  outline: Outline,
  { id, critical: onlyCritical, depth: deepest = Infinity, offset, limit }: CheckedRequestOf<"timeline">,
): Promise<Timeline> {
  const nest = outline.nest(id);
  const { startedAt, wallMs, finished, split, chain, slack, whatIf } = await criticalPath(
    { summary: (run) => host.summary(run), plan: (run) => host.plan(run), trace: () => outline.events },
    id,
  );
  const onChain = new Set(chain.map(({ task }) => `/${task}`));
  const slacks = new Map(slack.map(({ task, slackMs }) => [`/${task}`, slackMs ?? undefined]));
  const all = [...staysIn(nest)];
  const critical = new Set<Stay>();
  for (const [stay] of all) {
    if (!onChain.has(placeOf(stay))) continue;
    for (let at: Stay | undefined = stay; at && !critical.has(at); at = at.nest.opener) critical.add(at);
  }
  const rows = all.filter(([stay, depth]) => depth <= deepest && (!onlyCritical || critical.has(stay)));
  const tasks = rows.slice(offset, offset + limit).map(([stay, depth]) => ({
    ...outline.describeStay(stay),
    label: placeOf(stay).slice(nest.path.length + 1) || nest.flow.name,
    depth,
    critical: critical.has(stay),
    slackMs: slacks.get(placeOf(stay)),
  }));
  const longest = new Set(chain.toSorted((a, b) => b.ms - a.ms).slice(0, LINKS_SHOWN));
  return {
    startedAt,
    wallMs,
    finished,
    split,
    chain: chain.filter((link) => longest.has(link)),
    whatIf,
    tasks,
    total: rows.length,
  };
}
