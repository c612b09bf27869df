import { existsSync } from "node:fs";
import { join } from "node:path";
import { Rejected } from "keelson";
import { approvalGate, blastRadiusControl } from "keelson/patterns";
import { describe, expect, test } from "vitest";
import { needsSandbox } from "../process/conditions.ts";
import { bench, expectSound } from "../support/pattern-runs.ts";
import { approveFirst, open, scratch, scratchDb } from "../support/scratch.ts";

function fleet(action?) {
  const sent = [];
  const root = blastRadiusControl("fleet", { limits: { usd: { max: 1, per: "1h" } } });
  const [east, west] = ["east", "west"].map((name) =>
    root.narrow(name, { limits: { usd: { max: 0.8, per: "1h" } } }),
  );
  const guard = (level, name) =>
    level.guard(name, {
      action: action ?? ((usd) => sent.push(usd)),
      impact: (usd) => ({ usd }),
      evidence: () => true,
    });
  return { root, east, sent, inEast: guard(east, "in-east"), inWest: guard(west, "in-west") };
}

test("actions that are each allowed cannot together pass the parent's cap, across runtimes", async () => {
  const { root, east, sent, inEast, inWest } = fleet();
  const db = scratchDb();
  const [one, two] = [await open({ db }), await open({ db })];
  const runs = await Promise.all(
    Array.from({ length: 8 }, () => [one.run(inEast, 0.1), two.run(inWest, 0.1)]).flat(),
  );
  expect(sent).toHaveLength(10);
  const refused = runs.filter(({ status }) => status !== "done");
  expect(refused.map(({ status }) => status)).toEqual(Array(6).fill("denied"));
  expect(refused[0].error.message).toMatch(/1 is used of the 1 usd that "fleet" allows in 1h/);
  expect((await root.status(one)).caps).toEqual([{ level: "fleet", measure: "usd", used: 1, max: 1 }]);
  const doneInEast = runs.filter(({ status, workflow }) => status === "done" && workflow === "in-east");
  expect((await east.status(one)).caps[1].used).toBeCloseTo(doneInEast.length / 10);
});

test("use comes free only after its window, and each target has its own cap", async () => {
  const radius = blastRadiusControl("noc", { limits: { actions: { max: 2, perTarget: 1, per: "10m" } } });
  const restart = radius.guard("restart", { action: () => {}, target: (host) => host, evidence: () => true });
  const runtime = await bench({ workflows: [restart] });
  const ends = [];
  for (const [wait, host] of [
    [0, "a"],
    [0, "a"],
    ["5m", "b"],
    ["4m", "c"],
    ["67s", "a"],
    [0, "c"],
  ]) {
    await runtime.clock.advance(wait);
    ends.push((await runtime.run(restart, host)).status);
  }
  expect(ends).toEqual(["done", "denied", "done", "denied", "done", "denied"]);
});

test("a target that the shared cap turns away keeps its own share, and targets add nothing to the shared ledger", async () => {
  const root = blastRadiusControl("noc", { limits: { actions: { max: 3, per: "1m" } } });
  const restart = root
    .narrow("hosts", { limits: { actions: { perTarget: 1, per: "1h" } } })
    .guard("restart", { action: () => {}, target: (host) => host, evidence: () => true });
  const runtime = await bench();
  const ends = async (hosts) => {
    const runs = await Promise.all([...hosts].map((host) => runtime.run(restart, host)));
    return runs.map(({ status }) => status).sort();
  };
  expect(await ends("aabc")).toEqual(["denied", "done", "done", "done"]);
  expect(await ends("d")).toEqual(["denied"]);
  expect((await runtime.memory("blast-ledgers").get("noc")).counters.size).toBe(1);
  await runtime.clock.advance("2m");
  expect([await ends("a"), await ends("d")]).toEqual([["denied"], ["done"]]);
  await runtime.clock.advance("2h");
  expect((await runtime.memory("blast-ledgers").list()).entries).toHaveLength(1);
});

test("a rejected action gives its share back, and an unknown one keeps it and is counted when it is resent", async () => {
  const errors = [new Rejected("No."), new Error("Lost.")];
  const { inEast } = fleet(() => {
    if (errors.length > 0) throw errors.shift();
  });
  const runtime = await bench({ workflows: [inEast] });
  expect((await runtime.run(inEast, 0.8)).status).toBe("failed");
  const unknown = await runtime.run(inEast, 0.8);
  await runtime.restart();
  expect((await runtime.run(inEast, 0.1)).status).toBe("denied");
  await runtime.clock.advance("2h");
  await runtime.resolve(unknown.waiting[0].id, { resolution: "absent" });
  expect((await runtime.resume(unknown.id)).status).toBe("done");
  expect((await runtime.run(inEast, 0.1)).status).toBe("denied");
});

test("the kill switch stops approved actions at every level inside it, until another person lifts it", async () => {
  const { root, sent, inEast } = fleet();
  const asked = approvalGate("asked", { action: inEast });
  const runtime = await bench();
  const waiting = await runtime.run(asked, 0.1);
  await runtime.run(root.halt, { reason: "Storm." });
  expect((await approveFirst(runtime, waiting, "bob")).error.message).toMatch(
    /kill switch of "fleet" is on: Storm/,
  );
  expect((await runtime.run(inEast, 0.1)).status).toBe("denied");
  const stale = await runtime.run(root.resume, { reason: "Over." });
  await runtime.run(root.halt, { reason: "Worse." });
  expect((await approveFirst(runtime, stale, "bob")).status).toBe("denied");
  const resuming = await approveFirst(
    runtime,
    await runtime.run(root.resume, { reason: "Over.", by: "ada" }),
    "ada",
  );
  expect([(await root.status(runtime)).halted.reason, sent]).toEqual(["Worse.", []]);
  await approveFirst(runtime, resuming, "bob");
  expect((await runtime.run(inEast, 0.8)).status).toBe("done");
});

test.each([Number.NaN, -1, undefined])("an impact of %s sends nothing", async (usd) => {
  const { sent, inEast } = fleet();
  expect((await (await bench()).run(inEast, usd)).error.message).toMatch(/must give usd as a number/);
  expect(sent).toEqual([]);
});

describe("with a sandbox", () => {
  needsSandbox();
  test("a command is held to its level's sandbox", async () => {
    const folder = scratch({ "inner/keep": "" });
    const level = blastRadiusControl("disk", { sandbox: { write: [folder] } }).narrow("inner", {
      sandbox: { write: [join(folder, "inner")] },
    });
    const touch = level.guard("touch", {
      action: (path, context) => level.command(context, ["touch", path]),
      evidence: () => true,
    });
    const runtime = await open({ db: ":memory:" });
    const paths = [join(folder, "inner/new"), join(folder, "new")];
    for (const path of paths) await runtime.run(touch, path);
    expect(paths.map(existsSync)).toEqual([true, false]);
  });
});

test("it passes exploration", async () => {
  const { root, inEast } = fleet();
  for (const [flow, inputs] of [
    [inEast, [0.5, 2]],
    [root.halt, [{ reason: "Stop." }]],
  ]) {
    await expectSound("blast-radius-control", flow, { inputs, samples: 0 });
  }
});

test("a level can only narrow, and bad options are refused", () => {
  const { root } = fleet();
  expect(() => root.narrow("a", { limits: { usd: { max: 2, per: "1h" } } })).toThrow(/can only narrow/);
  expect(() => root.narrow("a", { sandbox: { network: true } })).toThrow(/has no network/);
  expect(() => root.narrow("a", { limits: { usd: { max: 1 } } })).toThrow(/usd.per/);
  expect(() => root.guard("a", { action: () => {} })).toThrow(/impact, which gives usd/);
  expect(() => root.guard("a", { impact: () => ({}) })).toThrow(/needs an action/);
});
