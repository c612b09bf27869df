import { iterativeHypothesisTesting, parallelExploration } from "keelson/patterns";
import { describe, expect, test } from "vitest";
import { mockModels, PROVIDERS, says } from "../support/mock-models.ts";
import { asked, bench, expectSound, fails, killedAt, ran, snag } from "../support/pattern-runs.ts";
import { approveFirst } from "../support/scratch.ts";

describe("Parallel Exploration", () => {
  const trying = (answers, options) => {
    const branches = answers.map((answer, index) => [
      "abcd"[index],
      { by: answer instanceof Function ? answer : () => answer },
    ]);
    return parallelExploration("p", { branches: Object.fromEntries(branches), ...options });
  };
  const fates = ({ others }) => Object.fromEntries(others.map(({ path, fate }) => [path, fate]));

  test("outvotes a wrong branch, which is still visible", async () => {
    expect((await ran(trying([41, 42, 42]), "")).output).toMatchObject({
      answer: 42,
      reason: "It has 2 of 3 votes.",
      others: [
        { path: "a", answer: 41, fate: "lost" },
        { path: "c", fate: "agreed" },
      ],
    });
  });

  test.each([
    ["a tie", [1, 1, 2, 2], { votes: 2 }, /tied/],
    ["a lone survivor", [1, fails("Down."), fails("Down.")], {}, /1 of 3 votes/],
    [
      "a judge's invention",
      [1, 2],
      { select: "judge", judge: () => ({ path: "z", reason: "" }) },
      /no candidate/,
    ],
    ["a best that does not pass", [1, 2], { select: "score", critic: () => false }, /no path passed/],
  ])("makes no winner of %s", async (_, answers, options, message) => {
    const { error } = await ran(trying(answers, options), "");
    expect(error).toMatchObject({
      message: expect.stringMatching(message),
      others: { length: answers.length },
    });
  });

  test("takes the first to pass, and stops the rest", async () => {
    const stuck = snag();
    const answers = [1, (_, context) => stuck.hang(context), () => stuck.reached.then(() => 2)];
    const flow = trying(answers, { select: "first", critic: ({ draft }) => draft === 2, concurrency: 2 });
    const { output } = await ran(flow, "");
    expect([output.answer, fates(output)]).toEqual([2, { a: "rejected", b: "missing" }]);
    const lost = await ran(trying([1], { select: "first", critic: () => ["Odd."] }), "");
    expect(lost.error).toMatchObject({ code: "quorum_missed", message: expect.stringContaining("Odd.") });
  });

  const scores = { a: 0.9, b: 0.8, aa: 0.7, ab: 0.7, ba: 0.7, bb: 1 };
  const step = ({ steps, branch }) => (steps.at(-1) ?? "") + branch;
  const beam = (width, by = step) =>
    trying([by, by], {
      select: "score",
      beam: { depth: 2, width },
      critic: ({ draft }) => ({ score: scores[draft] }),
    });

  test("a wider beam finds what a greedy one prunes, and resumes after a kill", async () => {
    const greedy = (await ran(beam(1), "")).output;
    expect([greedy.path, fates(greedy)]).toEqual(["a/a", { b: "pruned", "a/b": "lost" }]);
    const [stuck, first] = [snag(), []];
    const by = async (request, context) => {
      if (request.stepsLeft === 2) first.push(request.branch);
      else await stuck.hang(context);
      return step(request);
    };
    expect((await killedAt(stuck, beam(2, by), "")).output.steps).toEqual(["b", "bb"]);
    expect(first).toEqual(["a", "b"]);
  });

  test("takes the path that a model scores highest", async () => {
    const { url } = await mockModels((request) =>
      says({ issues: [], score: asked(request).data.draft / 10 }),
    );
    const flow = trying([8, 9, 7], { select: "score", critic: PROVIDERS.anthropic(url) });
    expect((await ran(flow, "")).output).toMatchObject({ answer: 9, path: "b" });
  });

  test("works with models, each told its own approach alone", async () => {
    const { url } = await mockModels((request) => {
      const { told, data } = asked(request);
      return says(data.candidates ? { path: "slow", reason: "Sound." } : told.match(/Guess|Derive/g).join());
    });
    const branches = { fast: { approach: "Guess." }, slow: { approach: "Derive." } };
    const flow = parallelExploration("p", { branches, select: "judge" });
    const { output } = await ran(flow, "", { model: PROVIDERS.openai(url) });
    expect(output).toMatchObject({ answer: "Derive", reason: "Sound.", others: [{ answer: "Guess" }] });
  });

  test("passes exploration", () => expectSound("parallel-exploration", beam(1), { inputs: ["t"] }));

  test.each([
    [{ select: "best" }, /select must be/],
    [{ select: "first", votes: 2 }, /need select: "vote"/],
    [{ beam: { depth: 101, width: 1 } }, /at most 100/],
    [{ beam: { depth: 100, width: 100 } }, /the limit is 10000/],
  ])("refuses %j", (options, message) => expect(() => trying([1, 2], options)).toThrow(message));
});

describe("Iterative Hypothesis Testing", () => {
  const propose = () => [
    { id: "cable", statement: "A cable is out.", prior: 0.2 },
    { id: "dns", statement: "DNS is down.", prior: 0.8 },
  ];
  const assess = ({ observation: { target, value } }) => ({
    findings: [{ hypothesis: target, effect: value ? "supports" : "refutes", reason: "Seen." }],
  });
  const probe = (id) => ({ tests: [id], run: (request) => request.task.includes(id) });
  const probes = { link: probe("cable"), lookup: probe("dns") };
  const inquire = (options) => iterativeHypothesisTesting("i", { propose, assess, probes, ...options });

  test("evidence removes the favourite, and the last one left must still be tested", async () => {
    expect((await ran(inquire({}), "cable")).output).toMatchObject({
      status: "confirmed",
      winner: { id: "cable" },
      observations: [{ probe: "lookup" }, { probe: "link" }],
      hypotheses: [{}, { status: "refuted", evidence: [{ effect: "refutes", observation: 0 }] }],
    });
    expect((await ran(inquire({}), "")).output.status).toBe("none");
  });

  test("has no winner while a rival stands, and asks a person, who must name one of them", async () => {
    const runtime = await bench();
    let result = await runtime.run(inquire({ maxProbes: 1, review: { role: "engineer" } }), "dns");
    expect(result.waiting).toMatchObject([
      { role: "engineer", payload: { winner: "dns", rivals: { length: 2 } } },
    ]);
    for (const winner of ["ghosts", "cable"]) {
      await runtime.revise(result.waiting[0].id, { value: { winner } });
      result = await runtime.resume(result.id);
      expect(result.waiting[0].payload.winner).not.toBe("ghosts");
    }
    expect((await approveFirst(runtime, result)).output).toMatchObject({
      status: "chosen",
      winner: { id: "cable" },
    });
    expect((await ran(inquire({ otherwise: "end" }), "dns cable")).status).toBe("exhausted");
  });

  test("takes a failed probe as no evidence, and a repeated one as the end", async () => {
    const broken = { ...probes, lookup: { tests: ["dns"], run: fails("No route.") } };
    expect((await ran(inquire({ probes: broken, otherwise: "return" }), "cable")).output).toMatchObject({
      status: "undecided",
      observations: [{ failure: "No route." }, { value: true }],
    });
    const stubborn = inquire({ choose: { by: () => ({ probe: "lookup" }) }, otherwise: "return" });
    expect((await ran(stubborn, "dns")).output.observations).toHaveLength(1);
  });

  test("takes up new hypotheses, revives none, and refuses findings on one that it lacks", async () => {
    const adding = (given) => ({
      ...assess(given),
      added: [...propose(), { id: "power", statement: "No power." }],
    });
    const { output } = await ran(inquire({ assess: adding, otherwise: "return" }), "cable");
    expect(output.hypotheses.map(({ status }) => status)).toEqual(["standing", "refuted", "standing"]);
    const astray = inquire({ assess: () => assess({ observation: { target: "dsn" } }) });
    expect((await ran(astray, "")).error.message).toMatch(/No hypothesis has the id "dsn"/);
  });

  test("repeats no probe after a kill", async () => {
    const stuck = snag();
    let lookups = 0;
    const counted = {
      lookup: { tests: ["dns"], run: () => ++lookups < 0 },
      link: { run: (_, context) => stuck.hang(context).then(() => true) },
    };
    expect([(await killedAt(stuck, inquire({ probes: counted }), "")).output.status, lookups]).toEqual([
      "confirmed",
      1,
    ]);
  });

  test("works with a model that proposes, chooses and assesses", async () => {
    const { url } = await mockModels((request) => {
      const { data } = asked(request);
      if (data.observation) return says({ ...assess(data), added: [] });
      return says(
        data.standing
          ? { probe: data.observations.length ? "link" : "lookup", query: "eth0" }
          : { value: propose() },
      );
    });
    const flow = iterativeHypothesisTesting("i", { probes, choose: {} });
    const { output } = await ran(flow, "cable", { model: PROVIDERS["openai chat"](url) });
    expect(output).toMatchObject({ winner: { id: "cable" }, observations: [{ query: "eth0" }, {}] });
  });

  test("passes exploration", () =>
    expectSound("iterative-hypothesis-testing", inquire({}), {
      inputs: ["cable"],
      check: ({ output }) =>
        output?.status !== "confirmed" ||
        output.hypotheses.filter(({ status }) => status === "standing").length === 1,
    }));

  test.each([
    [{ maxProbes: 0 }, /maxProbes must be/],
    [{ probes: { a: {} } }, /must run a function or a workflow/],
  ])("refuses %j", (options, message) => expect(() => inquire(options)).toThrow(message));
});
