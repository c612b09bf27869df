import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { advise, CATALOGUE, NEEDS } from "keelson/advisor";
import { describe, expect, it } from "vitest";
import { keelson, launch, ROOT } from "../support/processes.ts";
import { scratch } from "../support/scratch.ts";

const JOB = { time: "5m", volume: "stream", authority: "mixed", missCost: 3, needs: ["knowledge", "audit"] };

it("prints every pattern in the matrix", async () => {
  const { stdout } = await keelson(["patterns"]);
  for (const { name } of CATALOGUE) expect(stdout).toContain(name);
  expect(stdout).toContain("2605.13850");
});

it("gives the same advice from flags, a file or questions", async () => {
  const yaml =
    "\uFEFFtime: 5 minutes\r\nVolume: stream\r\nauthority: mixed\r\nmiss-cost: 3\r\nneeds: [knowledge, audit]\r\n";
  const cwd = scratch({ "job.json": JSON.stringify({ ...JOB, missCost: 1 }), "job.yaml": yaml });
  const flags =
    "--time 5m --volume stream --authority mixed --miss-cost 3 --needs knowledge --needs audit".split(" ");
  const results = await Promise.all([
    keelson(["advise", ...flags, "--json"]),
    keelson(["advise", "job.json", "--miss-cost", "3", "--json"], { cwd }),
    keelson(["advise", "job.yaml", "--json"], { cwd }),
    keelson(["advise", "--ask", "--json"], { input: "5m\nstream\nmixed\n3\n\nknowledge, audit\n" }),
  ]);
  for (const { json } of results) expect(json).toEqual(advise(JOB));
});

it("reads numbers and blanks as people write them, and guesses no unit or decimal mark", async () => {
  const cwd = scratch({
    "job.yaml": "time: 4h\nvolume: 1,000\nusd: $1,200.50\nmiss cost: $50\nrate:\nneeds:\n",
    "bare.yaml": "time: 60\n",
  });
  const [read, bare, comma] = await Promise.all([
    keelson(["advise", "job.yaml", "--input-price", ".5", "--json"], { cwd }),
    keelson(["advise", "bare.yaml"], { cwd }),
    keelson(["advise", "--time", "4h", "--usd", "1,500"]),
  ]);
  expect(read.json).toEqual(advise({ time: "4h", volume: 1000, usd: 1200.5, missCost: 50, inputPrice: 0.5 }));
  expect([bare.code, bare.stderr]).toEqual([2, expect.stringContaining('needs a unit, as in "60s"')]);
  expect([comma.code, comma.stderr]).toEqual([2, expect.stringContaining('not "1,500"')]);
});

it("names the pattern to drop, and exits 2 with no time", async () => {
  const [over, none] = await Promise.all([keelson(["advise", "--time", "20s"]), keelson(["advise"])]);
  expect(over.stdout).toMatch(/Over the budget of 20 s\. Drop [A-Z]/);
  expect([none.code, none.stderr]).toEqual([2, expect.stringMatching(/needs a time/)]);
});

describe("--scaffold", () => {
  const everything = [
    "--time",
    "3d",
    "--volume",
    "200",
    "--authority",
    "mixed,irreversible",
    "--miss-cost",
    "5",
  ];

  /** As `npm install` would. */
  function install(cwd) {
    mkdirSync(join(cwd, "node_modules"));
    symlinkSync(ROOT, join(cwd, "node_modules/keelson"));
    for (const name of ["zod", "@types"])
      symlinkSync(join(ROOT, "node_modules", name), join(cwd, "node_modules", name));
  }

  it.each([
    ["a chain", ["--time", "60s", "--needs", "knowledge"]],
    ["a stream", ["--time", "5m", "--volume", "stream", "--authority", "low-risk"]],
    ["a batch", ["--time", "2h", "--volume", "20"]],
    ["all patterns at once", [...everything, "--needs", Object.keys(NEEDS).join()]],
  ])("writes %s that passes the checks, the types and its own test", async (_, flags) => {
    const cwd = join(scratch(), "new project");
    const { json: advice } = await keelson(["advise", ...flags, "--scaffold", cwd, "--json"]);
    const checked = await keelson(["check", "workflow.ts", "--json"], { cwd });
    expect(checked.json).toMatchObject({ sound: true, warnings: [] });

    install(cwd);
    const node = (script, ...args) =>
      launch(process.execPath, [join(ROOT, "node_modules", script), ...args], { cwd }).ended;
    const [typed, tested] = await Promise.all([
      node("typescript-7/bin/tsc"),
      node("jiti/lib/jiti-cli.mjs", "workflow.test.ts"),
    ]);
    expect(typed).toMatchObject({ code: 0, stdout: "" });
    expect(tested).toMatchObject({ code: 0, stdout: expect.stringMatching(/pass 1/) });
    expect(readdirSync(join(cwd, "parts"))).toEqual(advice.patterns.map(({ id }) => `${id}.ts`).sort());
  });

  it.each(["1", "20"])("holds a job of %s items to its dollars", async (volume) => {
    const cwd = scratch();
    await keelson(["advise", "--time", "72h", "--volume", volume, "--usd", "2.5", "--scaffold", cwd]);
    expect(readFileSync(join(cwd, "workflow.ts"), "utf8")).toContain('time: "3d",');
    expect((await keelson(["check", "workflow.ts"], { cwd })).stdout).toMatch(/agents' dollars +\$?2\.5/);
  });

  it("writes a batch that exploration follows to its end, and an audit that fits a screen", async () => {
    const cwd = scratch();
    await keelson(["advise", "--time", "1m", "--volume", "20", "--needs", "audit", "--scaffold", cwd]);
    const explored = await keelson(["explore", "workflow.ts", "--bound", "0", "--samples", "0"], { cwd });
    expect([explored.code, explored.stdout]).toEqual([0, expect.stringMatching(/paths? \(.*\d+ done/)]);

    install(cwd);
    await keelson(["run", "workflow.ts", "--input", "@sample.json"], { cwd });
    const script = [join(ROOT, "node_modules/jiti/lib/jiti-cli.mjs"), "parts/observability-harness.ts"];
    const { stdout } = await launch(process.execPath, script, { cwd }).ended;
    expect(stdout).toMatch(/waiting: 1.*generator-critic.*in all/s);
    expect(stdout.split("\n").length).toBeLessThan(24);
  });

  it("keeps a project's own files", async () => {
    const manifest = { name: "mine", scripts: { start: "node ." }, dependencies: { zod: "4.0.0" } };
    const cwd = scratch({ "package.json": JSON.stringify(manifest), "README.md": "Mine." });
    const write = () => keelson(["advise", "--time", "1h", "--scaffold", "."], { cwd });
    expect((await write()).code).toBe(0);
    expect(JSON.parse(readFileSync(join(cwd, "package.json"), "utf8"))).toMatchObject(manifest);
    expect(readFileSync(join(cwd, "README.md"), "utf8")).toBe("Mine.");
    expect(await write()).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/already has item.ts.*Nothing was written/),
    });
  });
});
