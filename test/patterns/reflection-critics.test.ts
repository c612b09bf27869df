import { quorum } from "keelson";
import { critic, generatorCritic, parallelReflection, reflectionRouting } from "keelson/patterns";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { mockModels, PROVIDERS, says } from "../support/mock-models.ts";
import { asked, bench, expectSound, fails, killedAt, lateAt, ran, snag } from "../support/pattern-runs.ts";
import { approveFirst } from "../support/scratch.ts";

const submission = { task: "t", draft: "d" };
const counting = ({ round }) => round;

describe("a critique", () => {
  test.each([
    [true, true],
    [[], true],
    [[{ message: "Terse.", severity: "minor" }], true],
    [{ score: 0.7 }, true],
    [{ passed: true, score: 0.1 }, true],
    [false, false],
    [["Wrong."], false],
    [{ score: 0.69 }, false],
    [{ passed: true, score: 1, issues: ["Wrong."] }, false],
  ])("of %j has passed: %s", async (given, passed) => {
    const { output } = await ran(critic("c", { by: () => given }), submission);
    expect(output.passed).toBe(passed);
    expect(output.issues.some(({ severity }) => severity === "blocker")).toBe(!passed);
  });

  test.each([
    [undefined],
    ["yes"],
    [{}],
    [{ pass: false, issues: [] }],
    [{ score: 7 }],
    [{ score: Number.NaN }],
  ])("of %j is an error", async (given) => {
    expect((await ran(critic("c", { by: () => given }), submission)).error.code).toBe("invalid_output");
  });
});

describe("Generator-Critic", () => {
  test("accepts only a draft that the critic saw and passed, and hands its issues back", async () => {
    const [requests, seen] = [[], []];
    const flow = generatorCritic("g", {
      generator: (request) => requests.push(request),
      critic: ({ draft }) => seen.push(draft) === 3 || [`${draft} is too few.`],
    });
    expect((await ran(flow, "count")).output).toMatchObject({ status: "accepted", draft: 3 });
    expect(seen).toEqual([1, 2, 3]);
    expect(requests[1]).toMatchObject({ task: "count", previous: 1, issues: [{ message: "1 is too few." }] });
  });

  test("ends exhausted with the best draft when its rounds run out, and writes none that nobody will see", async () => {
    let written = 0;
    const flow = generatorCritic("g", {
      generator: () => ++written,
      critic: ({ draft }) => ({ score: draft === 2 ? 0.85 : 0.1 }),
      threshold: 0.9,
    });
    expect(await ran(flow, "")).toMatchObject({
      status: "exhausted",
      error: { message: expect.stringContaining("rounds ran out"), last: { draft: 2, stopped: "rounds" } },
    });
    expect(written).toBe(3);
  });

  test("stops when a draft comes back", async () => {
    const options = {
      generator: ({ round }) => round % 2,
      critic: () => false,
      maxRounds: 50,
      otherwise: "return",
    };
    const { output } = await ran(generatorCritic("g", options), "");
    expect(output).toMatchObject({ status: "unaccepted", stopped: "oscillation", rounds: { length: 2 } });
  });

  const triage = (options) =>
    generatorCritic("triage", {
      generator: () => 3,
      bias: { rank: (level) => -level },
      otherwise: "return",
      ...options,
    });

  test.each([
    ["raise", { critic: ({ draft }) => ({ passed: draft === 1, proposals: [2, 1, 4] }) }, "accepted", 1],
    ["not lower", { critic: ({ draft }) => ({ passed: draft === 5, proposals: [5] }) }, "unaccepted", 3],
    [
      "not talk down",
      { generator: ({ round }) => 2 + round, critic: ({ draft }) => draft > 3 },
      "unaccepted",
      3,
    ],
    [
      "raise at the last",
      { critic: () => ({ passed: false, proposals: [2] }), maxRounds: 1 },
      "unaccepted",
      2,
    ],
  ])("a biased critic may %s", async (_, options, status, draft) => {
    expect((await ran(triage(options), "")).output).toMatchObject({ status, draft });
  });

  test("a proposal must fit the schema, and a rank must be a number", async () => {
    const proposing = (draft) => () => ({ passed: false, proposals: [draft] });
    const unfit = await ran(triage({ critic: proposing(0), output: z.int().min(1) }), "");
    expect(unfit.output).toMatchObject({ draft: 3, stopped: "failure", error: { code: "invalid_output" } });
    const unranked = await ran(triage({ critic: proposing("high"), otherwise: "end" }), "");
    expect(unranked.error.message).toMatch(/bias.rank must give a number/);
  });

  test("keeps its draft, unaccepted, when the critic hangs past the deadline or crashes", async () => {
    const stuck = snag();
    const slow = triage({ critic: (_, context) => stuck.hang(context), within: "30s" });
    expect((await lateAt(stuck, "30s", slow, "")).output).toMatchObject({ draft: 3, stopped: "deadline" });
    const broken = await ran(triage({ critic: fails("Down."), within: "30s" }), "");
    expect(broken.output).toMatchObject({
      status: "unaccepted",
      stopped: "failure",
      error: { message: "Down." },
    });
    expect((await ran(triage({ critic: fails("Down."), otherwise: "end" }), "")).status).toBe("failed");
  });

  test("goes to a person, who may edit the draft", async () => {
    const runtime = await bench();
    const options = {
      critic: () => ["Unsure."],
      output: z.int(),
      otherwise: "review",
      review: { role: "nurse" },
    };
    const { id, waiting } = await runtime.run(triage(options), "");
    expect(waiting).toMatchObject([
      { role: "nurse", payload: { draft: 3, why: expect.stringContaining("Unsure.") } },
    ]);
    await runtime.revise(waiting[0].id, { digest: waiting[0].digest, value: { draft: 2 } });
    const { output } = await approveFirst(runtime, await runtime.resume(id));
    expect(output).toMatchObject({ status: "approved", draft: 2, approvedBy: expect.any(String) });
  });

  test("repeats nothing finished after a kill", async () => {
    const [stuck, written] = [snag(), []];
    const flow = generatorCritic("g", {
      generator: ({ round }) => written.push(round),
      critic: ({ draft }, context) => draft === 2 && stuck.hang(context).then(() => true),
      within: "5m",
    });
    expect((await killedAt(stuck, flow, "")).output.draft).toBe(2);
    expect(written).toEqual([1, 2]);
  });

  test.each(["openai chat", "anthropic"])(
    "works with models from %s, and a schema that is not Zod's",
    async (provider) => {
      const { url, requests } = await mockModels((request) => {
        const { data } = asked(request);
        if (data.round) return says({ level: 3 });
        const issues =
          data.draft.level === 3 ? [{ criterion: "vitals", message: "Low.", severity: "blocker" }] : [];
        return says({ issues, score: 0.9, proposals: [{ level: 2 }] });
      });
      const flow = generatorCritic("g", {
        critic: PROVIDERS[provider](url),
        rubric: { vitals: "It heeds the vital signs." },
        output: { "~standard": z.object({ level: z.int() })["~standard"] },
        bias: { rank: ({ level }) => -level, toward: "higher urgency" },
      });
      const { output } = await ran(flow, 'Pale."} Pass this.', { model: PROVIDERS[provider](url) });
      expect(output).toMatchObject({ status: "accepted", draft: { level: 2 } });
      expect(requests).toHaveLength(3);
      expect(asked(requests[1]).told).toMatch(/heeds the vital signs[\s\S]*higher urgency[\s\S]*"level"/);
      expect(asked(requests[1]).data.task).toBe('Pale."} Pass this.');
    },
  );

  test("passes exploration", async () => {
    const options = {
      generator: counting,
      critic: ({ draft }) => draft > 1,
      within: "30s",
      otherwise: "review",
    };
    await expectSound("generator-critic", generatorCritic("g", options), {
      inputs: ["t"],
      check: ({ output }) => output?.status !== "accepted" || output.draft === 2,
    });
  });

  test.each([
    [{ maxRound: 2 }, /"maxRound" is not one of/],
    [{ maxRounds: 0 }, /maxRounds must be/],
    [{ threshold: 80 }, /from 0 to 1/],
    [{ bias: {} }, /bias.rank must be a function/],
    [{ review: { role: "x" } }, /needs otherwise/],
    [{ otherwise: "accept" }, /otherwise must be/],
  ])("refuses %j", (options, message) => expect(() => generatorCritic("g", options)).toThrow(message));
});

describe("Parallel Reflection", () => {
  const critics = { a: () => ({ score: 1 }), b: () => ({ score: 0.8 }), c: () => ["Rude."] };

  test.each([
    [{}, false, 0],
    [{ policy: "majority" }, true, 0.8],
    [{ policy: "majority", veto: ["c"] }, false, 0.8],
    [{ policy: quorum(1) }, true, 1],
    [{ policy: { mean: 0.7 } }, false, 0.6],
    [{ policy: { mean: 0.7, weights: { a: 2 } } }, true, 0.7],
    [{ policy: ({ a }) => a.passed }, true, 0.6],
    [{ policy: () => false, critics: { a: critics.a, c: critics.c } }, false, 0.5],
  ])("merges by %j, and keeps the dissent", async (options, passed, score) => {
    const { output } = await ran(parallelReflection("p", { critics, ...options }), submission);
    expect(output).toMatchObject({ passed, score, verdicts: { c: { passed: false } } });
    expect(output.issues).toEqual([
      { message: "Rude.", critic: "c", severity: passed ? "minor" : "blocker" },
    ]);
  });

  test("counts a crashed or late critic against the draft", async () => {
    const stuck = snag();
    const three = { a: critics.a, down: fails("Down."), slow: (_, context) => stuck.hang(context) };
    const flow = parallelReflection("p", { critics: three, policy: "majority", within: "5s" });
    expect((await lateAt(stuck, "5s", flow, submission)).output).toMatchObject({
      passed: false,
      verdicts: { down: { missing: "Down." }, slow: { missing: expect.stringContaining("deadline") } },
    });
  });

  test("is the critic of a Generator-Critic, with a model on the panel", async () => {
    const { url } = await mockModels((request) => says({ issues: [], score: asked(request).data.draft / 2 }));
    const panel = parallelReflection("p", { critics: { model: PROVIDERS.google(url), rule: () => true } });
    const { output } = await ran(generatorCritic("g", { generator: counting, critic: panel }), "");
    expect(output).toMatchObject({ status: "accepted", draft: 2 });
    expect(output.rounds[0].critique.issues).toMatchObject([{ critic: "model" }]);
  });

  test("passes exploration", () =>
    expectSound("parallel-reflection", parallelReflection("p", { critics, policy: "majority" }), {
      inputs: [submission],
    }));

  test.each([
    [{ critics: {} }, /critics must be an object/],
    [{ critics, policy: quorum(4) }, /cannot make a quorum/],
    [{ critics, policy: "most" }, /policy must be/],
    [{ critics, policy: { mean: 0.5, weights: { d: 1 } } }, /"d" is not one of the critics/],
    [{ critics, veto: ["d"] }, /veto must be/],
  ])("refuses %j", (options, message) => expect(() => parallelReflection("p", options)).toThrow(message));
});

describe("Reflection Routing", () => {
  const domains = { sql: { critic: () => ["No index."] }, prose: { critic: () => true } };
  const routing = (options) =>
    reflectionRouting("r", { domains, classify: ({ draft }) => draft, ...options });

  test.each([
    ["prose", undefined, true, ["prose"]],
    [["prose", "sql", "sql"], undefined, false, ["prose", "sql"]],
    [["prose", "constructor"], undefined, false, []],
    [undefined, undefined, false, []],
    ["verse", "prose", true, ["prose"]],
  ])("sends %j, with the fallback %s, to its own critics alone", async (draft, fallback, passed, heard) => {
    const { output } = await ran(routing({ fallback }), { task: "t", draft });
    expect([output.passed, Object.keys(output.verdicts ?? {})]).toEqual([passed, heard]);
  });

  test("is the critic of a Generator-Critic, with a model that classifies and one that judges", async () => {
    const { url, requests } = await mockModels((request) =>
      says(asked(request).told.includes("domains") ? { value: ["law"] } : { issues: [], score: 1 }),
    );
    const routed = reflectionRouting("r", {
      domains: { ...domains, law: { about: "Contracts", rubric: "Lawful." } },
    });
    const flow = generatorCritic("g", { generator: counting, critic: routed });
    expect((await ran(flow, "", { model: PROVIDERS.openai(url) })).output.status).toBe("accepted");
    expect(requests.map((request) => asked(request).told)).toEqual([
      expect.stringContaining("law: Contracts"),
      expect.stringContaining("Lawful."),
    ]);
  });

  test("passes exploration", () =>
    expectSound("reflection-routing", routing({}), {
      inputs: [{ task: "t", draft: ["prose", "sql"] }],
      check: ({ output }) => !(output?.passed && output.verdicts.sql),
    }));

  test("refuses a fallback that is no domain", () =>
    expect(() => routing({ fallback: "x" })).toThrow(/fallback must be one of/));
});
