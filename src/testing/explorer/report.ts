import { counted } from "../../values/one-line.ts";
import type { Covered } from "./coverage.ts";
import { siteOf } from "./judge.ts";
import type { Exploration, Finding } from "./options.ts";
import { SUSPICIONS } from "./suspicions.ts";

const MAX_MISSED = 20;

function reachOf({ exhaustive, exhaustiveTo, bound, sampled, seed }: Exploration): string {
  const past = sampled > 0 ? `, and ${counted(sampled, "path")} past that picked by seed ${seed}` : "";
  if (exhaustive) return `Exhaustive up to ${counted(bound, "surprise")} on a path${past}.`;
  return exhaustiveTo < 0
    ? "Not exhaustive."
    : `Not exhaustive up to ${counted(bound, "surprise")}: only up to ${exhaustiveTo}.`;
}

function missedOf(noun: string, { missed }: Covered): string[] {
  const more = missed.length > MAX_MISSED ? [`  and ${missed.length - MAX_MISSED} more`] : [];
  return missed.length === 0
    ? []
    : [`${noun} never reached:`, ...missed.slice(0, MAX_MISSED).map((name) => `  ${name}`), ...more];
}

/** A finding in words. `replay` is the line that says how to take its path again. */
function describeFinding({ rule, guarantee, node, message, story }: Finding, replay?: string): string {
  const allowance = node ? `${rule}:${siteOf(node)}` : rule;
  return [
    `${rule}${guarantee ? ` (${guarantee})` : ""}${node ? ` at ${node}` : ""}`,
    `  ${message}`,
    "",
    ...story.map((line) => `  ${line}`),
    ...(replay || SUSPICIONS.includes(rule) ? [""] : []),
    ...(SUSPICIONS.includes(rule) ? [`  If this is meant, add "${allowance}" to allow.`] : []),
    ...(replay ? [`  ${replay}`] : []),
  ].join("\n");
}

/** An exploration in words, as `keelson explore` prints it. */
export function describeExploration(exploration: Exploration, replays: readonly string[] = []): string {
  const { workflow, findings, paths, inputs, endings, coverage, notes } = exploration;
  const { nodes, edges } = coverage;
  const ended = Object.entries(endings).map(([status, count]) => `${count.toLocaleString("en")} ${status}`);
  const summary = [
    `${workflow}: ${findings.length === 0 ? "nothing found" : counted(findings.length, "finding")} on ${counted(paths, "path")} (${ended.join(", ")}).`,
    reachOf(exploration),
    `${counted(inputs.tried, "input")}, of which the schema refused ${inputs.refused}.`,
    `Covered ${nodes.covered} of ${counted(nodes.total, "node")}${edges.total > 0 ? ` and ${edges.covered} of ${counted(edges.total, "edge")}` : ""}.`,
    ...missedOf("Nodes", nodes),
    ...missedOf("Edges", edges),
    ...notes.map((note) => `Note: ${note}`),
  ];
  return [
    ...findings.map((finding, index) => describeFinding(finding, replays[index])),
    summary.join("\n"),
  ].join("\n\n");
}
