import { adversarialReview, fanOutGather, handoffChain, hierarchicalDelegation } from "keelson/patterns";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { mockModels, PROVIDERS, says } from "../support/mock-models.ts";
import { asked, expectSound, fails, killedAt, lateAt, ran, snag } from "../support/pattern-runs.ts";

describe("Handoff Chain", () => {
  const facts = { order: z.string(), cents: z.number(), reply: z.string() };
  const write = { needs: ["cents"], supplies: ["reply"], by: (known) => ({ reply: JSON.stringify(known) }) };
  const chain = (price, more = {}) =>
    handoffChain("h", {
      facts,
      given: ["order"],
      stages: { price: { needs: ["order"], supplies: ["cents"], ...price }, write, ...more },
    });

  test("shows a stage only what it needs, and records who supplied what", async () => {
    expect((await ran(chain({ by: () => ({ cents: 0 }) }), { order: "A1" })).output.packet).toEqual([
      { fact: "order", value: "A1", from: "input" },
      { fact: "cents", value: 0, from: "price" },
      { fact: "reply", value: '{"cents":0}', from: "write" },
    ]);
  });

  test.each([
    [{}, /"price" did not supply "cents"/],
    [{ cents: 1, order: "B2" }, /"price" may not supply "order"/],
    [{ cents: "one" }, /output of "price" is not valid: cents/],
  ])("catches %j at that stage's boundary", async (handed, message) => {
    const flow = chain({ by: () => handed }, { write: { ...write, by: fails("It went on.") } });
    const { error } = await ran(flow, { order: "A1" });
    expect(error).toMatchObject({
      message: expect.stringMatching(message),
      node: expect.stringMatching(/^price/),
    });
  });

  test("sends a model back for a fact that it left out", async () => {
    const { url, requests } = await mockModels(() => says({ cents: requests.length > 1 ? 5 : null }));
    const { output } = await ran(chain({ by: PROVIDERS.openai(url), rework: 1 }), { order: "A1" });
    expect(output.facts.cents).toBe(5);
    expect(JSON.stringify(requests[1].messages)).toContain("did not supply");
  });

  test("passes exploration", () =>
    expectSound("handoff-chain", chain({ rework: 1 }), { inputs: [{ order: "A1" }] }));

  test.each([
    [{ needs: ["reply"] }, {}, /"price" needs "reply", which nothing before it supplies/],
    [{ supplies: ["cents", "order"] }, {}, /would replace "order"/],
    [{ supplies: ["toString"] }, {}, /not one of the facts/],
    [{}, { write: { needs: [], supplies: [] } }, /nothing supplies "reply"/],
    [{}, { 1: { needs: [], supplies: [] } }, /reorders/],
  ])("refuses %j %j", (price, more, message) => expect(() => chain(price, more)).toThrow(message));
});

describe("Fan-Out/Gather", () => {
  const claim = (subject, value, quote = "") => ({ subject, value, sources: [{ uri: "doc", quote }] });
  const gather = (options) =>
    fanOutGather("f", { split: (days) => days, worker: (days) => [claim("days", days)], ...options });

  test("shows conflicts and gaps in its result", async () => {
    const stuck = snag();
    const flow = fanOutGather("f", {
      workers: {
        policy: () => [claim("days", 30), claim("fee", 0)],
        faq: () => [claim("days", 14), claim("phone", "555", "invented")],
        broken: () => "no assertions",
        slow: (_, context) => stuck.hang(context),
      },
      subjects: ["days", "fee", "phone"],
      verify: ({ sources }, text) => text.includes(sources[0].quote),
      within: "1m",
    });
    expect((await lateAt(stuck, "1m", flow, "the text")).output).toMatchObject({
      complete: false,
      facts: [{ subject: "fee", value: 0 }],
      conflicts: [
        { subject: "days", claims: [{ origin: { branch: "policy" } }, { origin: { branch: "faq" } }] },
      ],
      gaps: [
        { kind: "unverified", worker: "faq" },
        { kind: "worker", worker: "broken", status: "failed" },
        { kind: "worker", worker: "slow", status: "timed_out" },
        { kind: "subject", subject: "phone" },
      ],
    });
  });

  const yielding = ({ advocate, arguments: said }) => ({
    side: said.length > 0 ? 1 : advocate,
    reason: "Hm.",
  });
  const picks = (side) => ({ by: () => ({ side, reason: "So." }) });

  test.each([
    ["a majority", { rule: "majority" }, 14],
    ["a rule", { rule: () => ({ value: 7, reason: "Law." }), judge: picks(0) }, 7],
    ["a judge", { judge: picks(0) }, 30],
    ["a debate", { debate: { by: yielding }, judge: picks(0) }, 14],
    ["a judge after a debate", { debate: { by: yielding, rounds: 1 }, judge: picks(0) }, 30],
  ])("settles a conflict by %s, and keeps the claims that lost", async (_, options, value) => {
    expect((await ran(gather(options), [30, 14, 14])).output).toMatchObject({
      complete: true,
      facts: [{ value, contested: true, claims: { length: 3 } }],
    });
  });

  test.each([
    ["one worker repeats itself", { rule: "majority", worker: (n) => Array(n).fill(claim("days", n)) }],
    ["the judge declines", { judge: picks(null) }],
    ["the judge picks no side that there is", { judge: picks(9) }],
    ["the judge crashes", { judge: { by: fails("Down.") } }],
    [
      "an advocate crashes",
      { debate: { by: ({ advocate }) => (advocate ? fails("Down.")() : picks(0).by()) } },
    ],
  ])("leaves a conflict standing when %s", async (_, options) => {
    expect((await ran(gather(options), [3, 1])).output).toMatchObject({
      facts: [],
      conflicts: { length: 1 },
    });
  });

  test("fails when too few workers finish", async () => {
    expect((await ran(gather({ worker: fails("Down.") }), [1, 2])).error.message).toMatch(
      /0 of 2 workers.*Down/,
    );
  });

  test("works with models, each of which sees one item", async () => {
    const { url, requests } = await mockModels((request) => {
      const { material, advocate } = asked(request).data;
      return says(material ? { value: [claim("days", material)] } : { side: advocate ?? 1, reason: "So." });
    });
    const flow = gather({ worker: undefined, value: z.number(), debate: { rounds: 1 }, judge: {} });
    const { output } = await ran(flow, [30, 14], { model: PROVIDERS["openai chat"](url) });
    expect(output.facts).toMatchObject([{ value: 14, arguments: { length: 2 } }]);
    expect(requests.slice(0, 2).map((request) => asked(request).data)).toContainEqual({ material: 30 });
  });

  test("passes exploration", () =>
    expectSound("fan-out-gather", gather({ judge: picks(0) }), { inputs: [[30, 14]] }));

  test.each([
    [{ workers: {} }, /give split and worker, or else workers/],
    [{ rule: "newest" }, /rule, unless/],
    [{ debate: { rounds: 0 } }, /debate.rounds/],
    [{ judge: () => 0 }, /the judge's settings must be an object/],
  ])("refuses %j", (options, message) => expect(() => gather(options)).toThrow(message));
});

describe("Adversarial Review", () => {
  const submission = { task: "t", draft: "v" };
  const rubric = { sourced: "Every claim has a source." };
  const picky = ({ draft }) => draft === "v++" || [`${draft} has no source.`];
  const author = ({ draft }) => ({ draft: `${draft}+` });
  const review = (by, options) =>
    adversarialReview("a", { rubric, author, reviewers: { a: { by }, b: { by: () => true } }, ...options });

  test("releases the one revision that every reviewer saw, and shows each only its own objections", async () => {
    const shown = [];
    const b = ({ draft, objections }) => shown.push([draft, objections.length]) > 0;
    const { output } = await ran(
      review(picky, { reviewers: { a: { by: picky }, b: { by: b } } }),
      submission,
    );
    expect(output).toMatchObject({
      draft: "v++",
      revision: 3,
      open: [],
      closed: [{ revision: 1 }, { revision: 2 }],
    });
    expect(new Set([output, ...output.closed].map(({ digest }) => digest)).size).toBe(3);
    expect(shown.join(" ")).toBe("v,0 v+,0 v++,0");
  });

  test("an open blocker or a crashed reviewer prevents release", async () => {
    expect(await ran(review(picky, { maxRounds: 2 }), submission)).toMatchObject({
      status: "exhausted",
      error: { last: { draft: "v+", open: [{ reviewer: "a", revision: 2 }] } },
    });
    expect((await ran(review(fails("Down.")), submission)).error.message).toMatch(/"a" gave no review: Down/);
  });

  test("a reply can have a blocker withdrawn, and doing nothing cannot", async () => {
    const by = ({ objections }) => objections.length > 0 || ["No source."];
    const replying = ({ draft, objections }) => ({
      draft,
      replies: [{ objection: objections[0].id, reply: "P. 4." }],
    });
    const { output } = await ran(review(by, { author: replying }), submission);
    expect(output).toMatchObject({ revision: 1, closed: [{ reply: "P. 4." }] });
    expect((await ran(review(by, { author: ({ draft }) => ({ draft }) }), submission)).status).toBe(
      "exhausted",
    );
  });

  test("keeps its objections through a kill", async () => {
    const stuck = snag();
    const slow = (given, context) =>
      given.draft === "v" ? author(given) : stuck.hang(context).then(() => author(given));
    expect((await killedAt(stuck, review(picky, { author: slow }), submission)).output.closed).toHaveLength(
      2,
    );
  });

  test("holds a model's objections to the rubric", async () => {
    const { url } = await mockModels((request, turn) => {
      const { told, data } = asked(request);
      if (told.includes("Reviewers object")) return says({ draft: "mended", replies: [] });
      const issue = { criterion: turn ? "sourced" : "taste", message: "No.", severity: "blocker" };
      return says({ issues: data.draft === "v" ? [issue] : [], score: 0.2 });
    });
    const { output } = await ran(review(undefined, { author: undefined }), submission, {
      model: PROVIDERS.anthropic(url),
    });
    expect(output).toMatchObject({ draft: "mended", closed: [{ criterion: "sourced" }] });
  });

  test("passes exploration", () =>
    expectSound("adversarial-review", review(picky), {
      inputs: [{ task: "t", draft: "v+" }],
      check: ({ output }) => !output || output.draft === "v++",
    }));

  test("refuses to go without a rubric", () =>
    expect(() => review(picky, { rubric: {} })).toThrow(/rubric must be/));
});

describe("Hierarchical Delegation", () => {
  const items = [..."abcdef"];
  const shout = (item) => item.toUpperCase();
  const delegate = (level, worker = {}, more = {}) =>
    hierarchicalDelegation("d", {
      id: (item) => item,
      levels: [{ name: "associate", ...level }],
      worker: { by: shout, ...worker },
      maxGaps: Infinity,
      ...more,
    });
  const idsOf = (list) => list.map(({ id }) => id).join("");

  test("covers each item once, alone and in order, even through a kill", async () => {
    const [stuck, done] = [snag(), []];
    const by = async (item, context) => {
      if (item === "d") await stuck.hang(context);
      return done.push(item);
    };
    const levels = [
      { name: "partner", size: 4, concurrency: 1 },
      { name: "associate", size: 2, concurrency: 1 },
    ];
    const { output } = await killedAt(stuck, delegate({}, { by, concurrency: 1 }, { levels }), items);
    expect([done, idsOf(output.covered), output.gaps]).toEqual([items, "abcdef", []]);
  });

  test("catches every kind of gap above", async () => {
    const level = {
      split: () => [["b", "a"], ["c"], ["d", "e"]],
      accept: ({ task }) => !task.includes("c") || ["Thin."],
    };
    const worker = {
      by: (item) => (item === "a" ? fails("Torn.")() : item),
      accept: ({ draft }) => draft !== "d",
    };
    const { output } = await ran(delegate(level, worker), items);
    expect(idsOf(output.covered)).toBe("be");
    expect(output.gaps).toEqual([
      { id: "a", level: "worker", reason: "Torn." },
      { id: "c", level: "associate", reason: expect.stringContaining("Thin.") },
      { id: "d", level: "worker", reason: expect.stringContaining("did not pass") },
      { id: "f", level: "associate", reason: "It was in no brief." },
    ]);
    expect((await ran(delegate(level, worker, { maxGaps: 3 }), items)).error.gaps).toHaveLength(4);
  });

  test("sends work back with the issues", async () => {
    const by = (_, { rework }) => rework?.issues[0].message ?? "first";
    const worker = { by, accept: ({ draft }) => draft !== "first" || ["Again."], rework: 1 };
    expect((await ran(delegate({ size: 1 }, worker), ["a"])).output.covered).toEqual([
      { id: "a", result: "Again." },
    ]);
  });

  test("starts no work on briefs that overlap, or on items that share an id", async () => {
    const overlapping = delegate({ split: () => [["a"], ["a", "z"]] });
    expect((await ran(overlapping, items)).error.message).toMatch(
      /"a" is delegated twice.*"z" is not one of/,
    );
    expect((await ran(overlapping, ["a", "a"])).error.message).toMatch(/which an earlier item has/);
  });

  test("holds workers to their manager's envelope", async () => {
    const by = (_, context) => context.reserve({ calls: 1 }).then(() => "read");
    const { output } = await ran(delegate({ size: 3, budget: { calls: 2 } }, { by, concurrency: 1 }), items);
    expect(idsOf(output.gaps)).toBe("cf");
  });

  test("stores in proportion to the items", async () => {
    const bytesFor = async (length) => {
      const contracts = Array.from({ length }, (_, index) => `${index} `.padEnd(400, "x"));
      const flow = delegate({ size: 10 }, {}, { id: undefined, budget: { bytes: 1e9 } });
      return (await ran(flow, contracts)).usage.bytes;
    };
    expect((await bytesFor(100)) / (await bytesFor(20))).toBeLessThan(5.2);
  });

  test("works with models that split, work and accept", async () => {
    const { url } = await mockModels((request) => {
      const { data } = asked(request);
      if (Array.isArray(data)) return says({ value: data.map(({ about }) => [about]) });
      return says(data.item ? shout(data.item) : { issues: [], score: data.draft === "A" ? 1 : 0 });
    });
    const { output } = await ran(delegate({}, { by: undefined, rubric: "Loud." }), ["a", "b"], {
      model: PROVIDERS.google(url),
    });
    expect(output).toMatchObject({ covered: [{ id: "a", result: "A" }], gaps: [{ id: "b" }] });
  });

  test("passes exploration", () =>
    expectSound("hierarchical-delegation", delegate({ size: 1 }), {
      inputs: [["a", "b"]],
      check: ({ input, output }) => !output || output.covered.length + output.gaps.length === input.length,
    }));

  test.each([
    [{ size: 0 }, {}, /size of "associate"/],
    [{ size: 1, rework: 1 }, {}, /needs accept/],
    [{}, { levels: Array(9).fill({ name: "x", size: 2 }) }, /at most 8/],
  ])("refuses %j", (level, more, message) => expect(() => delegate(level, {}, more)).toThrow(message));
});
