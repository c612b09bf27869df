import type { Advice } from "../advisor/advise.ts";
import { CATALOGUE, FUNCTIONS, type PatternId, TOPOLOGIES } from "../advisor/catalogue.ts";
import type { Impact } from "../advisor/impact.ts";
import { dollars, LAWS, spanOf } from "../advisor/laws.ts";
import { literal } from "../advisor/scaffold.ts";
import { indent, table } from "./terminal.ts";

const capital = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);
const nameOf = (id: PatternId): string => CATALOGUE.find((entry) => entry.id === id)?.name ?? id;
const spelled = ({ calls, timeMs, usd }: Impact): string =>
  calls === 0
    ? "no model calls"
    : `${calls.toLocaleString("en")} model call${calls === 1 ? "" : "s"}, ${spanOf(timeMs)}, ${dollars(usd)}`;

/** The matrix. Too wide for a screen, it is a list of its filled cells. */
export function describeMatrix(columns: number): string {
  const cell = (cognitive: string, topology: string): string[] =>
    CATALOGUE.filter((entry) => entry.function === cognitive && entry.topology === topology).map(
      ({ name, added }) => name + (added ? " +" : ""),
    );
  const grid = table([
    ["", ...TOPOLOGIES.map(capital)],
    ...FUNCTIONS.flatMap((cognitive) => {
      const cells = TOPOLOGIES.map((topology) => cell(cognitive, topology));
      return Array.from({ length: Math.max(...cells.map(({ length }) => length)) }, (_, line) => [
        line === 0 ? capital(cognitive) : "",
        ...cells.map((names) => names[line] ?? (line === 0 ? "·" : "")),
      ]);
    }),
  ]);
  const list = table(
    CATALOGUE.map((entry, index) => [
      entry.function === CATALOGUE[index - 1]?.function ? "" : capital(entry.function),
      capital(entry.topology),
      entry.name + (entry.added ? " +" : ""),
    ]),
  );
  const fits = grid.split("\n").every(({ length }) => length <= columns);
  return `${fits ? grid : list}\n\nThe matrix is from Huang and Zhou, arXiv 2605.13850; + marks an addition. To choose among them: keelson advise`;
}

function describeOverrun({ job, over }: Advice): string[] {
  if (!over) return [];
  const passed = [over.time && spanOf(job.timeMs), over.usd && dollars(job.usd ?? 0)]
    .filter(Boolean)
    .join(" and ");
  const remedy =
    over.drop.length === 0
      ? "No pattern can be dropped."
      : `Drop ${over.drop.map(nameOf).join(", then ")}, which leaves ${spelled(over.without)}.`;
  return [`Over the budget of ${passed}. ${remedy}`];
}

export function describeAdvice(advice: Advice): string {
  const { job, topology, patterns, estimate, warnings } = advice;
  const also = topology.also.length > 0 ? `, with ${topology.also.map(capital).join(" and ")} inside` : "";
  const choices = patterns.map(
    ({ name, exported, parameters, law, because, impact, fails, function: serves }) => {
      const details = [
        `Law ${law}: ${because}`,
        ...(Object.keys(parameters).length > 0 ? [`${exported}: ${literal(parameters)}`] : []),
        `Adds ${spelled(impact)}. ${fails}`,
      ];
      return `${name} (${serves})\n${indent(details.join("\n"))}`;
    },
  );
  const stream =
    estimate.workers === undefined
      ? ""
      : ` for each item. At ${job.rate} a minute that needs ${estimate.workers} at once`;
  const cited = [...new Set([topology.law, ...patterns.map(({ law }) => law)])].sort();
  return [
    `Topology: ${capital(topology.main)}${also}\n${indent(`Law ${topology.law}: ${topology.because}`)}`,
    `${patterns.length} patterns:\n${indent(choices.join("\n"))}`,
    `Estimate: ${spelled(estimate)}${stream}.\n${indent(
      `That is if a model makes every judgement, at $${job.inputPrice} and $${job.outputPrice} a million tokens in and out and ${job.tokensPerSecond} tokens a second,\non items of ${job.itemTokens.toLocaleString("en")} tokens, ${job.concurrency} at once. It leaves out the wait for people.`,
    )}`,
    ...describeOverrun(advice),
    ...warnings.map((warning) => `Note: ${warning}`),
    cited.map((law) => `Law ${law}: ${LAWS[law]}.`).join("\n"),
  ].join("\n\n");
}
