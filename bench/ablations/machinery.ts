// The whole machinery against a bare loop, at low volume.
import { spawnSync } from "node:child_process";
import { mkdtempSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Findings, interleaved, mean, share, type Terms, timed } from "./figures.ts";

const POINTS = ["a", "b", "c", "before-paying", "after-paying", "ending"];

export async function machinery({ folder: root, trials }: Terms): Promise<Findings> {
  const arm = (name: string) => async (fault: string) => {
    const folder = mkdtempSync(join(root, "job-"));
    const start = (...doom: string[]) =>
      spawnSync(process.execPath, [join(import.meta.dirname, "machinery-job.js"), name, folder, ...doom], {
        encoding: "utf8",
      });
    if (fault === "damaged")
      writeFileSync(join(folder, "runs.db"), "This is no database, though it has the name of one.");
    if (POINTS.includes(fault)) start(fault);
    const [{ stdout }, ms] = await timed(async () => start());
    const size = (file: string): number => statSync(join(folder, file), { throwIfNoEntry: false })?.size ?? 0;
    return {
      status: "failed",
      ...JSON.parse(stdout || "{}"),
      ms,
      paid: size("paid"),
      repeated: Math.max(0, size("steps") - 3),
      bytes: size("runs.db"),
    };
  };
  const conditions = {
    "no fault": Array(trials).fill("none"),
    "killed, and started again": Array.from({ length: trials }, (_, index) => POINTS[index % POINTS.length]),
    "its database damaged": Array(Math.ceil(trials / 4)).fill("damaged"),
  };
  const rows = {};
  for (const [condition, faults] of Object.entries(conditions))
    for (const [name, all] of await interleaved(faults, { bare: arm("bare"), Keelson: arm("keelson") })) {
      const costs = condition === "no fault";
      rows[`${condition}, ${name}`] = {
        "done, once": share(all.map(({ status, paid }) => status === "done" && paid === 1)),
        doubled: share(all.map(({ paid }) => paid > 1)),
        "needs a person": share(all.map(({ status }) => status !== "done")),
        "steps repeated": mean(all.map(({ repeated }) => repeated)),
        ms: costs ? mean(all.map(({ ms }) => ms)) : "",
        MiB: costs ? mean(all.map(({ rss }) => rss / 2 ** 20)) : "",
        "kB on disk": costs ? mean(all.map(({ bytes }) => bytes / 1000)) : "",
      };
    }
  return {
    rows,
    basis: `${trials} jobs of three steps and a payment, each in a new process with a new database. Kills fall evenly on six points. There is no model.`,
  };
}
