// Measures Keelson beside its peers, and exits 1 if it misses a target. See docs/performance.md.
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { installPackage } from "../install.ts";
import { cleanUp, ENTRANTS, newPlace, obstacleFor, stopTemporal } from "./entrants.ts";
import { verdictsOf } from "./targets.ts";
import { quantile, WORKLOADS } from "./workloads.ts";

/** An entrant that takes longer than this over a workload does not repeat it. */
const LONG_MS = 15_000;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: "string", default: "" },
    repeats: { type: "string", default: "5" },
    json: { type: "boolean" },
  },
});
const chosen = positionals.length > 0 ? positionals : Object.keys(WORKLOADS);
if (chosen.some((name) => !(name in WORKLOADS)) || !(Number(values.repeats) >= 1)) {
  console.error(
    `Usage: npm run bench -- [${Object.keys(WORKLOADS).join(" | ")}]... [--only NAMES] [--repeats N] [--json]`,
  );
  process.exit(2);
}
const named = ENTRANTS.filter(({ name }) => new RegExp(values.only, "i").test(name));
if (named.some(({ module }) => ["langgraph", "mastra", "dbos"].includes(module)))
  installPackage(import.meta.dirname);
const skipped = named.flatMap((entrant) =>
  obstacleFor(entrant) ? `${entrant.name}: ${obstacleFor(entrant)}` : [],
);
const entrants = named.filter((entrant) => !obstacleFor(entrant));

async function measure(workload: string) {
  const { modules, bySync, long, rows, measure } = WORKLOADS[workload];
  const taken = new Map(
    entrants
      .filter(({ module, sync }) => modules.includes(module) && (bySync || !sync))
      .map((each) => [each, []]),
  );
  let going = [...taken.keys()];
  for (let round = 0; round < (long ? 1 : Number(values.repeats)); round++) {
    for (const entrant of going) {
      const site = await newPlace(entrant);
      const began = performance.now();
      const figures = await measure({ module: entrant.module, place: site.place }, site).catch((error) => {
        skipped.push(`${entrant.name}, ${workload}: ${error.message}`);
      });
      if (figures) taken.get(entrant).push(figures);
      if (!figures || performance.now() - began > LONG_MS) going = going.filter((each) => each !== entrant);
      console.error(`${workload}, ${entrant.name}: ${figures?.map(shown).join(" / ") ?? skipped.at(-1)}`);
      await site.remove();
      await stopTemporal();
    }
  }
  const medians = (all) =>
    rows.map((_, row) =>
      quantile(
        all.map((figures) => figures[row]),
        0.5,
      ),
    );
  return Object.fromEntries(
    [...taken].flatMap(([{ name }, all]) => (all.length > 0 ? [[name, medians(all)]] : [])),
  );
}

function shown(figure?: number): string {
  return figure === undefined ? "" : Number(figure.toPrecision(3)).toLocaleString("en");
}

const figures = {};
try {
  for (const workload of chosen) figures[workload] = await measure(workload);
} finally {
  await cleanUp();
}
const verdicts = verdictsOf(figures, entrants);
const machine = `Node.js ${process.versions.node}, ${cpus().length} cores of ${cpus()[0]?.model}`;
const line = (...cells: string[]): string => `| ${cells.join(" | ")} |`;
const report = [
  machine,
  "",
  line("", ...entrants.map(({ name }) => name)),
  line("---", ...entrants.map(() => "---:")),
  ...chosen.flatMap((workload) =>
    WORKLOADS[workload].rows.map((row, index) =>
      line(row, ...entrants.map(({ name }) => shown(figures[workload][name]?.[index]))),
    ),
  ),
  "",
  ...entrants.map(({ name, syncs }) => `${name} syncs ${syncs}.`),
  ...skipped.map((reason) => `Skipped: ${reason}`),
  "",
  ...verdicts.map(({ row, name, must, lead, met }) => {
    const ratio =
      Number.isFinite(lead) && lead > 0 ? `, and is ${shown(lead)} times as good as the best` : "";
    return `${met === undefined ? "no peer" : met ? "met    " : "MISSED "} ${name}: ${row} must be ${must}${ratio}`;
  }),
];
console.log(
  values.json ? JSON.stringify({ machine, figures, skipped, verdicts }, null, 2) : report.join("\n"),
);
if (verdicts.some(({ met }) => met === false)) process.exitCode = 1;
