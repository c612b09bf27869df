import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Rejected, workflow } from "keelson";
import { experienceReplay, readSkills, selfHealLoop, skillPackage } from "keelson/patterns";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { mockModels, PROVIDERS, says } from "../support/mock-models.ts";
import { asked, bench, expectSound, fails, killedAt, ran, snag } from "../support/pattern-runs.ts";
import { approveFirst, scratch } from "../support/scratch.ts";

describe("Self-Heal Loop", () => {
  /** A gauge that is well at 3, and a log of what was done to it. */
  function gauge(fixes, options = {}, level = 0) {
    const world = { level, log: [] };
    const flow = selfHealLoop("s", {
      check: () => world.level === 3 || [`It is at ${world.level}.`],
      repair: ({ tried }) => ({ fix: fixes[tried.length] ?? null }),
      snapshot: () => world.level,
      apply: ({ fix }) => {
        if (fix === 0) throw new Rejected("Nothing to add.");
        world.level += fix;
        world.log.push(fix);
      },
      restore: ({ output }) => {
        world.level = output;
        world.log.push("restored");
      },
      ...options,
    });
    return { world, flow };
  }

  test("repairs until the check passes, for good, and leaves what is well alone", async () => {
    const { world, flow } = gauge([1, 2]);
    expect((await ran(flow, "")).output).toMatchObject({ status: "healed", tried: [{ fix: 1 }, { fix: 2 }] });
    expect([(await ran(flow, "")).output.status, world.log]).toEqual(["healthy", [1, 2]]);
    world.level = 0;
    await ran(workflow("caller").child("healed", flow).done(fails("Later.")), "");
    expect(world.level).toBe(3);
  });

  const checks = (...answers) => ({ check: () => answers.shift() ?? fails("No probe.")() });
  test.each([
    [/repairs ran out/, [5, 6, 7, 8], {}, [5, 6, 7]],
    [/no fix was found/, [5], {}, [5]],
    [/came back/, [5, 5], {}, [5]],
    [/made it worse/, [5, 6], checks({ score: 0.5 }, { score: 0.4 }), [5]],
    [/No probe/, [5, 6], checks(false), [5]],
  ])("restores the start, once, when %s", async (message, fixes, options, applied) => {
    const { world, flow } = gauge(fixes, options, 1);
    expect((await ran(flow, "")).error.message).toMatch(message);
    expect(world).toEqual({ level: 1, log: [...applied, "restored"] });
  });

  test("goes on after a fix that is not allowed or is rejected, and says why", async () => {
    const { world, flow } = gauge([9, 1, 0, 2], {
      allow: ({ fix }) => fix < 9 || ["Too much."],
      maxRepairs: 4,
    });
    expect((await ran(flow, "")).output.tried).toMatchObject([
      { notApplied: expect.stringContaining("Too much.") },
      { checked: { passed: false } },
      { notApplied: expect.stringContaining("Nothing to add.") },
      { checked: { passed: true } },
    ]);
    expect(world.log).toEqual([1, 2]);
  });

  test("takes its snapshot after the approval, and restores it on a denial", async () => {
    const { world, flow } = gauge([5, 6], { review: {} });
    const runtime = await bench();
    const first = await runtime.run(flow, "");
    world.level = 1;
    const { id, waiting } = await approveFirst(runtime, first);
    await runtime.deny(waiting[0].id);
    expect([(await runtime.resume(id)).status, world]).toEqual([
      "denied",
      { level: 1, log: [5, "restored"] },
    ]);
  });

  test("neither repairs further nor restores while a fix's outcome is unknown", async () => {
    const { world, flow } = gauge([1, 2], { apply: fails("Cut off.") });
    expect([(await ran(flow, "")).waiting, world.log]).toMatchObject([[{ kind: "effect" }], []]);
  });

  test("restores the true start after a kill", async () => {
    const stuck = snag();
    const repair = ({ tried }, context) =>
      tried.length ? stuck.hang(context).then(() => ({ fix: null })) : { fix: 5 };
    const { world, flow } = gauge([], { repair });
    expect((await killedAt(stuck, flow, "")).status).toBe("exhausted");
    expect(world).toEqual({ level: 0, log: [5, "restored"] });
  });

  test("shows a model what the check reports", async () => {
    const { url } = await mockModels((request) =>
      says({ fix: asked(request).data.issues[0].message.includes("at 1") ? 2 : 1 }),
    );
    const { world, flow } = gauge([], { repair: PROVIDERS.openai(url), fix: z.number() });
    expect([(await ran(flow, "")).status, world.log]).toEqual(["done", [1, 2]]);
  });

  test("passes exploration", () => {
    const check = (_, { run }) => !run.includes("found");
    return expectSound("self-heal-loop", gauge([1], { check, maxRepairs: 1 }).flow, { inputs: [""] });
  });

  test.each([
    [{ check: undefined }, /check must be a function or a workflow/],
    [{ restore: undefined }, /both apply and restore/],
  ])("refuses %j", (options, message) => expect(() => gauge([], options)).toThrow(message));
});

describe("Experience Replay", () => {
  const replay = (options) =>
    experienceReplay("e", {
      work: ({ rules, lessons }) => [...rules, ...lessons].join(),
      outcome: () => true,
      reflect: () => ["Hurry."],
      distil: () => [],
      ...options,
    });
  async function results(runtime, flow, tasks, options = {}) {
    const all = [];
    for (const task of tasks) {
      const { output, error } = await runtime.run(flow, task, options);
      all.push((output ?? error.last).result);
    }
    return all;
  }
  const kept = (runtime) => runtime.memory("e").get("lessons");

  test("a lesson that keeps failing stops being recalled, however often it is drawn again", async () => {
    const runtime = await bench();
    const flow = replay({
      outcome: () => ["Late."],
      reflect: ({ lessons }) => [lessons.length ? "hurry" : "Hurry."],
    });
    expect((await results(runtime, flow, Array(6).fill("parcel"))).join("|")).toBe("|Hurry.|Hurry.|Hurry.||");
    expect(await kept(runtime)).toMatchObject([
      { retired: true, failed: 3, from: [expect.stringMatching(/^run_1/)] },
    ]);
  });

  test("recalls a lesson for its own tenant's similar tasks, and a rule from proven lessons for any", async () => {
    const runtime = await bench();
    let distilled = 0;
    const flow = replay({
      distilAfter: 1,
      distil: ({ lessons }) => [`Always: ${lessons[distilled++].text}`],
    });
    expect(await results(runtime, flow, ["parcel", "invoice", "parcels"])).toEqual(["", "", "Hurry."]);
    expect(await results(runtime, flow, ["parcel"], { tenant: "other" })).toEqual([""]);
    expect((await results(runtime, flow, ["parcel", "parcel", "invoice"])).at(-1)).toBe("Always: Hurry.");
    const all = await kept(runtime);
    expect(all.find(({ kind }) => kind === "rule").from).toEqual([
      all.find(({ kind }) => kind === "lesson").id,
    ]);
    expect(distilled).toBe(1);
  });

  test("counts each outcome once, with runs at the same time and through a kill", async () => {
    const stuck = snag();
    const flow = replay({
      reflect: async ({ task }, context) => (task === "parcel!" && (await stuck.hang(context))) || ["Hurry."],
    });
    const runtime = await bench({ workflows: [flow] });
    await runtime.run(flow, "parcel");
    runtime.run(flow, "parcel!").catch(() => {});
    await stuck.reached;
    await runtime.restart();
    await Promise.all([runtime.resume("run_2"), runtime.run(flow, "parcel"), runtime.run(flow, "parcel")]);
    expect(await kept(runtime)).toMatchObject([{ helped: 3 }]);
  });

  test("keeps to its capacity, and keeps what is proven", async () => {
    const runtime = await bench();
    const flow = replay({ capacity: 2, reflect: ({ task }) => [task] });
    await results(runtime, flow, ["gold", "gold", "gold", "gold", "tin", "lead"]);
    expect((await kept(runtime)).map(({ text }) => text)).toEqual(["gold", "lead"]);
  });

  test("loses no work to a failure to learn, and blames no lesson for a crash", async () => {
    expect((await ran(replay({ reflect: fails("Down.") }), "")).output.learningFailure).toBe("Down.");
    const runtime = await bench();
    const flow = replay({ work: ({ lessons }) => (lessons.length ? fails("Down.")() : "") });
    await runtime.run(flow, "parcel");
    expect((await runtime.run(flow, "parcel")).status).toBe("failed");
    expect(await kept(runtime)).toMatchObject([{ failed: 0 }]);
  });

  test("works with a model that reflects and works", async () => {
    const { url } = await mockModels((request) => {
      const { outcome, lessons } = asked(request).data;
      return says(
        outcome ? { value: outcome.issues.map(({ message }) => message) } : (lessons[0] ?? "No idea."),
      );
    });
    const runtime = await bench({ model: PROVIDERS.anthropic(url) });
    const flow = experienceReplay("e", { outcome: ({ draft }) => draft === "Sign it." || ["Sign it."] });
    expect([(await runtime.run(flow, "letter")).status, (await runtime.run(flow, "letter")).status]).toEqual([
      "failed",
      "done",
    ]);
  });

  test("works with a model that judges the outcome and distils", async () => {
    const { url } = await mockModels((request) => {
      const { lessons } = asked(request).data;
      return says(lessons ? { value: [`Always: ${lessons[0].text}`] } : { issues: [], score: 1 });
    });
    const model = PROVIDERS.openai(url);
    const flow = replay({ outcome: model, distil: model, distilAfter: 1 });
    expect((await results(await bench(), flow, [...Array(4).fill("parcel"), "invoice"])).at(-1)).toBe(
      "Always: Hurry.",
    );
  });

  test("passes exploration", () => expectSound("experience-replay", replay({}), { inputs: ["parcel"] }));

  test.each([
    [{ outcome: undefined }, /give an outcome/],
    [{ capacity: 1001 }, /at most 1000/],
  ])("refuses %j", (options, message) => expect(() => replay(options)).toThrow(message));
});

describe("Skill Package", () => {
  const text = (name, body, more = "triggers: [refund]") =>
    `---\nname: ${name}\ndescription: Handles returns.\n${more}\n---\n${body}\n`;
  const skill = (name, body, more?) => ({
    [`${name}/SKILL.md`]: text(name, body, more),
    [`${name}/cases.csv`]: "task,expected\ncase,ok\n",
  });
  function shelf(files, options = {}) {
    const [folder, calls] = [scratch(files), []];
    const perform = ({ task, skill }) => calls.push(`${skill.name} ${task}`) && skill.instructions;
    return { folder, calls, flow: skillPackage("k", { folder, perform, outcome: () => true, ...options }) };
  }

  test("never chooses a skill that is unverified, and tries each version once", async () => {
    const { flow, calls } = shelf({
      "a/SKILL.md": text("a", "ok"),
      ...skill("b", "wrong"),
      ...skill("c", "ok"),
    });
    const runtime = await bench({ workflows: [flow] });
    await runtime.run(flow, "Refund!");
    await runtime.restart();
    expect((await runtime.run(flow, "a refund")).output).toMatchObject({
      skill: { name: "c" },
      passedOver: [
        { name: "a", status: "trial", reason: "It has no cases." },
        { name: "b", status: "failed", reason: "Case 1: It gave wrong, not ok." },
      ],
    });
    expect(calls).toEqual(["b case", "c case", "c Refund!", "c a refund"]);
  });

  test("a chooser cannot name an unverified skill", async () => {
    const choose = { by: () => ({ skill: "b" }) };
    const { flow } = shelf({ ...skill("b", "wrong"), ...skill("c", "ok") }, { choose });
    expect((await ran(flow, "refund")).error.message).toMatch(/no verified skill.*"b" \(failed\): Case 1/);
  });

  test("puts a skill on trial again when any of its files changes", async () => {
    const { flow, calls, folder } = shelf({ ...skill("a", "ok"), "a/scripts/run.sh": "true" });
    const runtime = await bench();
    await runtime.run(flow, "refund");
    writeFileSync(join(folder, "a/scripts/run.sh"), "false");
    await runtime.run(flow, "refund");
    writeFileSync(join(folder, "a/SKILL.md"), text("a", "wrong"));
    expect((await runtime.run(flow, "refund")).status).toBe("failed");
    expect(calls).toEqual(["a case", "a refund", "a case", "a refund", "a case"]);
  });

  test("demotes on failures in a row, until a retrial", async () => {
    const outcome = ({ task }) => !task.includes("bad");
    const { flow } = shelf(skill("a", "ok"), { outcome, maxFailures: 2, fallback: () => "by hand" });
    const [runtime, seen] = [await bench(), []];
    for (const task of ["bad", "good", "bad", "bad", "good"]) {
      const { output, status } = await runtime.run(flow, `${task} refund`);
      seen.push(output?.result ?? status);
    }
    expect(seen).toEqual(["failed", "ok", "failed", "failed", "by hand"]);
    await runtime.clock.advance("1d");
    expect((await runtime.run(flow, "refund")).output.result).toBe("ok");
  });

  test("holds no outage against a skill", async () => {
    let tries = 0;
    const { flow } = shelf(skill("a", "ok"), { rehearse: () => (tries++ ? "ok" : fails("Down.")()) });
    const runtime = await bench();
    expect((await runtime.run(flow, "refund")).error.passedOver).toMatchObject([{ status: "trial" }]);
    expect((await runtime.run(flow, "refund")).status).toBe("done");
  });

  test("matches whole triggers, the longest first, and else descriptions", async () => {
    const { flow } = shelf(
      { ...skill("a", "ok"), ...skill("b", "ok", "triggers: late refund, 返金"), ...skill("c", "ok", "") },
      { fallback: () => "" },
    );
    const [runtime, chosen] = [await bench(), []];
    for (const task of ["A LATE\nrefund", "返金して", "refund my return", "my return", "nonrefundable"])
      chosen.push((await runtime.run(flow, task)).output.skill?.name);
    expect(chosen).toEqual(["b", "b", "a", "c", undefined]);
  });

  test("works with a model that chooses, performs and judges", async () => {
    const { url } = await mockModels((request) => {
      const { told, data } = asked(request);
      if (data.skills) return says({ skill: data.skills[1].name });
      return says(data.draft ? { issues: [], score: 1 } : told.includes("Be brief.") ? "ok" : "no");
    });
    const flow = skillPackage("k", {
      folder: scratch({ ...skill("a", "Be brief."), ...skill("b", "Be brief.") }),
      choose: {},
    });
    const { output } = await ran(flow, "refund", { model: PROVIDERS.google(url) });
    expect(output).toMatchObject({ result: "ok", skill: { name: "b" } });
  });

  test("works with a model that grades the cases, and one that does what no skill can", async () => {
    const { url } = await mockModels(({ messages }) => {
      const { content } = messages.at(-1);
      return says(content === "other" ? "by hand" : { issues: [], score: Number(content.includes("fine")) });
    });
    const model = PROVIDERS["openai chat"](url);
    const { flow } = shelf({ ...skill("a", "ok"), ...skill("b", "fine") }, { grade: model, fallback: model });
    expect((await ran(flow, "refund")).output).toMatchObject({
      skill: { name: "b" },
      passedOver: [{ name: "a" }],
    });
    expect((await ran(flow, "other")).output.result).toBe("by hand");
  });

  test("passes exploration", () =>
    expectSound("skill-package", shelf(skill("a", "ok")).flow, { inputs: ["refund"] }));

  test("runs no case through real effects", () => {
    const perform = workflow("pay")
      .effect("paid", () => 1, { of: "input" })
      .done(() => "ok", { evidence: "caller" });
    expect(() => shelf({}, { perform })).toThrow(/Give a rehearse/);
    expect(() => shelf({}, { perform, rehearse: () => "ok" })).not.toThrow();
  });

  test("reads a skill the same however it was saved", async () => {
    const clean = text("a", "One.\n---\nTwo.", "license: MIT\nmetadata:\n  version: 1.10\n  triggers: x, y");
    const read = async (files) => (await readSkills(scratch(files))).skills;
    const [first] = await read({ "SKILL.md": clean, "cases.csv": "task,expected\ncase,ok" });
    expect(first).toMatchObject({ version: "1.10", triggers: ["x", "y"], instructions: "One.\n---\nTwo." });
    const saved = Buffer.from(`\ufeff\n${clean}`.replaceAll("\n", " \r\n"), "utf16le");
    expect(
      await read({ "x/a/skill.md": saved, "x/a/cases.csv": "Task;Expected\r\ncase;ok\r\n" }),
    ).toMatchObject([{ digest: first.digest }]);
  });

  test.each([
    [{ "a/SKILL.md": "# Refunds" }, /must begin with a name/],
    [{ "a/SKILL.md": "---\nname: a\n---\nok" }, /description must be given/],
    [{ "a/SKILL.md": text("a", "ok", "note: Use when: asked") }, /line 4 is not YAML.*put quotes/],
    [{ "a/SKILL.md": text("a", "") }, /no instructions/],
    [{ ...skill("a", "ok"), "a/cases.csv": "task,expected\n1,2\n1,2,3\n" }, /cases.csv, line 3/],
    [{ "a/SKILL.md": text("a", "ok"), "a/cases.jsonl": '{"task":1}' }, /line 1: it has no "expected"/],
    [{ ...skill("a", "ok"), "copy/SKILL.md": text("a", "ok") }, /2 skills are named "a"/],
  ])("skips a faulty skill, says why, and reads the rest: %#", async (files, reason) => {
    const { skills, skipped } = await readSkills(scratch({ ...files, ...skill("z", "ok") }));
    expect([skills, skipped[0]]).toMatchObject([
      [{ name: "z" }],
      { file: "a/SKILL.md", reason: expect.stringMatching(reason) },
    ]);
  });

  test("reports a link that leads out of the folder", async () => {
    const folder = scratch(skill("outside", "ok"));
    mkdirSync(join(folder, "skills"));
    symlinkSync(join(folder, "outside"), join(folder, "skills/a"));
    expect(await readSkills(join(folder, "skills"))).toMatchObject({ skills: [], skipped: [{ file: "a" }] });
  });
});
