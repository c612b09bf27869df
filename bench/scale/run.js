// Runs each job at one size and at ten times that, and exits 1 if a figure grows faster than it should.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** The larger size of each. */
const JOBS = {
  steps: 10_000,
  branches: 100_000,
  turns: 2000,
  stored: 1_000_000,
  waiting: 100_000,
  age: 10_000,
};

// Linear growth is ten times, with room for noise and for the depth of an index.
const WITHIN = {
  ms: (small, large) => large <= 15 * small,
  bytes: (small, large) => large <= 11 * small,
  listMs: (small, large) => large <= 2 * small,
  resumeMs: (small, large) => large <= 2 * small,
  heapBytesEach: (_, large) => large <= 10,
};

function probe(job, size) {
  const folder = mkdtempSync(join(tmpdir(), "keelson-bench-"));
  try {
    const args = [
      "--expose-gc",
      join(import.meta.dirname, "probe.js"),
      job,
      String(size),
      join(folder, "runs.db"),
    ];
    return JSON.parse(
      execFileSync(process.execPath, args, { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] }),
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(JOBS);
if (chosen.some((job) => !(job in JOBS))) {
  console.error(`Usage: npm run bench:scale -- [${Object.keys(JOBS).join(" | ")}]...`);
  process.exit(2);
}
const shown = (figure) => Number(figure.toPrecision(3)).toLocaleString("en");
for (const job of chosen) {
  const [small, large] = [JOBS[job] / 10, JOBS[job]].map((size) => probe(job, size));
  for (const [name, figure] of Object.entries(large)) {
    const met = WITHIN[name](small[name], figure);
    console.log(
      `${met ? "met   " : "MISSED"} ${job}, ${name}: ${shown(small[name])} at a tenth, ${shown(figure)} at ${shown(JOBS[job])}`,
    );
    if (!met) process.exitCode = 1;
  }
}
