import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { BRIEF, keelson } from "../support/processes.ts";
import { open, scratch } from "../support/scratch.ts";
import { execute, tamper } from "../support/tampering.ts";

const source = (text) => `import { generate, goto, invariantsOf, workflow } from "keelson";\n${text}`;
const PAY = source(`
  const pay = workflow("pay")
    .effect("paid", { send: () => "ok", resource: "account" }, { of: "input" })
    .done(() => 1, { evidence: () => true });
  export default pay;
  export const invariants = invariantsOf(pay, (w) => ({ small: w.always(w.sent("paid"), (cents) => cents < 500) }));`);

function project(files) {
  const cwd = scratch({ "package.json": "{}", ...files });
  const cli = (...args) => keelson(args, { cwd, env: { ANTHROPIC_API_KEY: "" } });
  return { cwd, cli, db: join(cwd, ".keelson/keelson.db") };
}

describe("check", () => {
  test("a refused plan exits 1 with each path, and any other failure to load exits 2", async () => {
    const { cli } = project({
      "bypass.js": source(`export default workflow("w").step("a", () => 1, { onError: goto("sent") })
        .review("ok", { of: "input" }).effect("sent", () => 1, { of: "input", requires: ["ok"] }).done(() => 1);`),
      "caller.js": source(
        `export default workflow("w").effect("sent", () => 1, { of: "input" }).done(() => 1, { evidence: "caller" });`,
      ),
      "claims.js": source(
        `export default workflow("w").done(() => 1); export const invariants = { a: true };`,
      ),
      "throws.js": 'throw new Error("no config");',
    });
    const [bypass, caller, claims, throws] = await Promise.all([
      cli("check", "bypass.js", "--json"),
      cli("check", "caller.js"),
      cli("check", "claims.js"),
      cli("check", "throws.js"),
    ]);
    expect(bypass).toMatchObject({ code: 1, json: { sound: false } });
    expect(bypass.json.problems.map(({ code, path }) => [code, path])).toEqual([
      ["evidence_missing", "sent -> done"],
      ["guard_bypass", "input -> a -(on error)-> sent"],
    ]);
    expect(caller).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/cannot run alone.*\n +path: sent -> done/),
    });
    expect(claims).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('"a" must be made with always'),
    });
    expect(throws).toMatchObject({ code: 2, stderr: expect.stringContaining("no config") });
  });

  test("it prices the worst case with no key, says what is unbounded, and runs and creates nothing", async () => {
    const { cli, cwd } = project({
      "map.js": source(`export default workflow("w", { budget: { tokens: 5000, whenExhausted: "wait" } })
        .map("each", () => process.exit(9), generate("ask")).done(() => 1);`),
      "priced.js":
        source(`export const options = { model: [1, 3].map((input) => ({ model: "openai:own", price: { input, output: 10, cacheWrite: input * 2 } })) };
        export default generate("ask", { maxRepairs: 0, retry: 2, contextTokens: 1000, maxOutputTokens: 100 });`),
    });
    const [brief, map, priced] = await Promise.all([
      cli("check", BRIEF, "--model", "anthropic:claude-sonnet-4-5", "--json"),
      cli("check", "map.js"),
      cli("check", "priced.js", "--json"),
    ]);
    expect(brief.json.worstCase).toMatchObject({
      tokens: { most: 900_000 },
      sends: { published: { most: 3 } },
    });
    expect(brief.json.worstCase.usd.most).toBeGreaterThan(0);
    expect(priced.json.worstCase.usd.most).toBeCloseTo(0.014, 5);
    expect(map.code).toBe(0);
    for (const said of [
      /model calls +unbounded/,
      /tokens +5,000/,
      /"each" maps over a list/,
      /put a budget of calls/,
      /until a person raises/,
      /context\.model/,
      /No model is named/,
    ])
      expect(map.stdout).toMatch(said);
    expect(existsSync(join(cwd, ".keelson"))).toBe(false);
  });

  test("with --db it lists every run that would be stranded, and leaves the file as it was", async () => {
    const version = (name) => `workflow("w").review("${name}", { of: "input" }).done(() => 1)`;
    const { cli, db, cwd } = project({
      "new.js": source(`export default ${version("boss")};`),
      "both.js": source(
        `export default ${version("boss")}; export const options = { workflows: [${version("ok")}] };`,
      ),
      "empty.db": "",
    });
    const runtime = await open({ db });
    const reviewed = (flow, name) =>
      workflow(flow)
        .review(name, { of: "input" })
        .done(() => 1);
    const old = reviewed("w", "ok");
    const [ended, ...waiting] = await Promise.all(Array.from({ length: 61 }, (_, n) => runtime.run(old, n)));
    await runtime.cancel(ended.id);
    await runtime.run(reviewed("w", "boss"), 0);
    await runtime.run(reviewed("another", "ok"), 0);
    await runtime.close();
    const before = readFileSync(db);

    const [changed, both, empty] = await Promise.all([
      cli("check", "new.js", "--db", db, "--json"),
      cli("check", "both.js", "--db", db),
      cli("check", "new.js", "--db", "empty.db"),
    ]);
    expect(changed).toMatchObject({ code: 1, json: { sound: true, unfinished: 61 } });
    expect(changed.json.stranded.map(({ id }) => id).sort()).toEqual(waiting.map(({ id }) => id).sort());
    expect(changed.json.stranded[0].difference).toBe('in "w", "ok" is now "boss"');
    expect(both).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("61 unfinished runs of it, and this code strands none"),
    });
    expect(readFileSync(db).equals(before)).toBe(true);
    expect([empty.code, readFileSync(join(cwd, "empty.db"), "utf8")]).toEqual([2, ""]);
  });
});

test("graph prints the diagram alone on stdout", async () => {
  const { cli } = project({ "pay.js": `${PAY}\nconsole.log("chatter");` });
  const [mermaid, dot] = await Promise.all([
    cli("graph", "pay.js"),
    cli("graph", "pay.js", "--format", "dot"),
  ]);
  expect(mermaid).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^flowchart TD\n.*"paid/s),
    stderr: "chatter\n",
  });
  expect(dot.stdout).toMatch(/^digraph "pay" \{\n.*\}\n$/s);
});

describe("verify", () => {
  const pay = workflow("pay")
    .effect("paid", { send: () => "ok", resource: "account" }, { of: "input" })
    .done(() => 1, { evidence: () => true });

  async function paid(db, count) {
    const runtime = await open({ db });
    const ids = [];
    while (ids.length < count) ids.push((await runtime.run(pay, 100)).id);
    await runtime.close();
    return ids;
  }

  test("it finds each kind of tampering, in runs beyond the first fifty, and nothing else", async () => {
    const { cli, db } = project({});
    const [edited, cut, relisted, forged, garbled] = await paid(db, 55);
    expect(await cli("verify")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^No violation in 55 runs/),
    });

    const replacing =
      (from, to) =>
      ({ events }) => ({ events: events.replace(from, to) });
    tamper(db, edited, replacing('"json":100', '"json":900'), false);
    execute(db, `DELETE FROM entries WHERE place = (SELECT (n << 32) + seq FROM runs WHERE id = '${cut}')`);
    execute(db, `UPDATE runs SET status = 'failed' WHERE id = '${relisted}'`);
    tamper(db, forged, replacing('"json":100', '"json":900'));
    tamper(db, garbled, replacing(/^\[/, "[["));
    const [all, one] = await Promise.all([cli("verify", "--json"), cli("verify", forged)]);
    expect(all.code).toBe(1);
    expect(all.json.violations.map(({ run, invariant }) => [run, invariant])).toEqual([
      [edited, "hash-chain"],
      [cut, "hash-chain"],
      [relisted, "record-matches-journal"],
      [forged, "sent-what-passed"],
      [garbled, "journal-readable"],
    ]);
    expect(one.code).toBe(1);
    expect(one.stdout).toMatch(
      new RegExp(
        `^sent-what-passed \\(no bypass\\)\n  run ${forged}, node paid, entry \\d+\n.*\n  Look: keelson trace ${forged}\n\n1 violation in 1 run `,
      ),
    );
  });

  test("it finds two runs that held one resource at once, from either of them", async () => {
    const { cli, db } = project({});
    const [innocent, first, second] = await paid(db, 3);
    const late = Date.now() + 1000;
    let sent = false;
    tamper(db, first, ({ events }) => {
      sent ||= events.includes("effect.confirmed");
      return sent ? { at: late } : {};
    });
    execute(db, `UPDATE runs SET updated_at = ${late} WHERE id = '${first}'`);
    const [clean, ...found] = await Promise.all(
      [[innocent], [], [first], [second]].map((id) => cli("verify", ...id, "--json")),
    );
    expect(clean.code).toBe(0);
    for (const { json } of found)
      expect(json.violations).toMatchObject([
        { run: second, other: first, invariant: "one-holder", node: "paid" },
      ]);
  });

  test("it checks the invariants of the file that a run remembers, or says why it did not", async () => {
    const { cli, db, cwd } = project({
      "pay.js": PAY,
      "other.js": source('export default workflow("other").done(() => 1);'),
    });
    const { id } = (await cli("run", "pay.js", "--input", "900", "--json")).json;
    await paid(db, 1);
    const remembered = await cli("verify");
    expect(remembered.code).toBe(1);
    expect(remembered.stdout).toContain(`small (your invariant)\n  run ${id}, node paid`);
    expect(remembered.stdout).toContain('Checked 1 invariant of your own on 1 run of "pay".');
    expect(remembered.stdout).toContain('not checked on 1 run of "pay": it was not started from a file');

    renameSync(join(cwd, "pay.js"), join(cwd, "moved.js"));
    writeFileSync(join(cwd, "changed.js"), PAY.replaceAll('"paid"', '"wired"'));
    const [gone, named, changed, wrong] = await Promise.all([
      cli("verify", id),
      cli("verify", "--file", "moved.js", "--json"),
      cli("verify", id, "--file", "changed.js"),
      cli("verify", id, "--file", "other.js"),
    ]);
    expect(gone).toMatchObject({ code: 0, stdout: expect.stringMatching(/not checked.*pay.js is gone/) });
    expect(named.json).toMatchObject({
      violations: [{ run: id, invariant: "small" }],
      userInvariants: [{ runs: 2, checked: ["small"] }],
    });
    expect(changed.stdout).toMatch(/not checked.*"paid" is now "wired"/);
    expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining('is a run of "pay"') });

    rmSync(db);
    expect((await cli("verify")).code).toBe(2);
  });
});
