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
