// Invented dossiers, and the Statlog German Credit data (Hofmann, UCI repository, CC BY 4.0).
// The rules were written without its outcomes, and are not tuned.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createRuntime, digestOf } from "keelson";
import { readApplications } from "../../examples/lending/intake.ts";
import lending from "../../examples/lending/workflow.ts";
import { dossier, PLANTS } from "../../test/support/dossiers.ts";
import { approved, percent, target } from "./targets.ts";

const EACH = 20;
/** Sex and marital status, age, and foreign worker, with other values for them. */
const PROTECTED = { 8: ["A91", "A92", "A93", "A94", "A95"], 12: ["19", "45", "80"], 19: ["A201", "A202"] };

export async function measure(data: string, scratch: string): Promise<void> {
  const runtime = await createRuntime({ db: join(scratch, "runs.db") });
  const assess = async (cases: string) =>
    (
      await approved(
        runtime,
        await runtime.run(lending, { cases, decisionsTo: join(scratch, "decisions.csv") }),
      )
    ).assessments;

  const plants = Object.keys(PLANTS).flatMap((plant) => [
    ...Array(EACH).fill(plant),
    ...Array(EACH).fill(""),
  ]);
  for (const [seed, plant] of plants.entries())
    for (const [name, text] of Object.entries(
      dossier(join(scratch, "dossiers", String(seed)), seed + 100, plant),
    )) {
      mkdirSync(dirname(name), { recursive: true });
      writeFileSync(name, text);
    }
  const dossiers = await assess(join(scratch, "dossiers"));
  const right = dossiers.filter(
    ({ reference, track, inconsistencies }) =>
      track !== "none" && inconsistencies.map(({ check }) => check).join() === plants[Number(reference)],
  );
  const found = right.filter(({ inconsistencies }) => inconsistencies.length > 0).length;
  target(
    `${found} of ${plants.length / 2} planted inconsistencies found, and nothing else with them`,
    found === plants.length / 2,
  );
  target(
    `${right.length - found} of ${plants.length / 2} clean dossiers raise none`,
    right.length - found === plants.length / 2,
  );

  const file = join(data, "credit/german.csv");
  const rows = readFileSync(file, "utf8")
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split(","));
  const started = performance.now();
  const batch = await assess(file);
  const assessed = batch.filter(({ track }) => track !== "none").length;
  target(
    `${assessed} of ${rows.length} applications assessed in ${Math.round((performance.now() - started) / 1000)} s`,
    assessed === rows.length,
  );
  const groups = Object.entries({
    "fast track": "fast",
    approve: "approve",
    refer: "refer",
    decline: "decline",
  }).map(([name, word]) => {
    const outcomes = batch.flatMap(({ track, recommendation }, index) =>
      [track, recommendation].includes(word) ? [rows[index]?.at(-1)] : [],
    );
    return {
      name,
      cases: outcomes.length,
      "went bad": percent(outcomes.filter((outcome) => outcome === "2").length / outcomes.length),
    };
  });
  console.table(groups);
  await runtime.close();

  const changed = rows.map((cells, index) =>
    Object.assign(
      [...cells],
      Object.fromEntries(
        Object.entries(PROTECTED).map(([column, values]) => [column, values[index % values.length]]),
      ),
    ),
  );
  writeFileSync(join(scratch, "changed.csv"), changed.join("\n"));
  const [before, after] = await Promise.all(
    [file, join(scratch, "changed.csv")].map((path) => readApplications(path)),
  );
  target(
    "with other protected attributes, the rules are given the same bytes",
    digestOf(before) === digestOf(after),
  );
}
