import fc from "fast-check";
import { advise, CATALOGUE, NEEDS } from "keelson/advisor";
import { describe, expect, it } from "vitest";

const idsOf = (job) => advise(job).patterns.map(({ id }) => id);
const choice = (job, id) => advise(job).patterns.find((pattern) => pattern.id === id);

const CASES = [
  {
    name: "lending",
    job: { time: "4h", needs: ["knowledge", "diagnosis", "audit"] },
    topology: "orchestrate",
    count: 7,
    bold: [
      ...["context-triage", "rag-pipeline", "complexity-based-routing", "iterative-hypothesis-testing"],
      ...["generator-critic", "approval-gate", "observability-harness"],
    ],
  },
  {
    name: "due diligence",
    job: { time: "8h", volume: 500, needs: ["knowledge"] },
    topology: "hierarchy",
    count: 8,
    bold: ["fan-out-gather", "hierarchical-delegation", "generator-critic"],
  },
  {
    name: "network operations",
    job: { time: "5m", volume: "stream", authority: "mixed", needs: ["knowledge", "diagnosis"] },
    topology: "route",
    count: 9,
    bold: ["blast-radius-control", "generator-critic"],
  },
  {
    name: "emergency triage",
    job: { time: "60s", missCost: 20, needs: ["knowledge", "mixed-inputs"] },
    topology: "chain",
    count: 7,
    bold: ["generator-critic"],
  },
];

describe("the case studies", () => {
  it.each(CASES)("gives $name its topology and its patterns", ({ job, topology, count, bold }) => {
    const advice = advise(job);
    expect(advice.topology.main).toBe(topology);
    expect(idsOf(job)).toEqual(expect.arrayContaining(bold));
    expect(Math.abs(advice.patterns.length - count)).toBeLessThanOrEqual(2);
    expect(advice.over).toBeUndefined();
  });
});

describe("changing one constraint", () => {
  it("moves the topology with the time", () => {
    const mains = ["5s", "60s", "61s", "59m", "1h", "23h", "1d"].map(
      (time) => advise({ time }).topology.main,
    );
    expect(mains).toEqual(["chain", "chain", "route", "route", "orchestrate", "orchestrate", "hierarchy"]);
    expect(advise({ time: "5m" }).topology).toMatchObject({ also: ["loop"], law: 1 });
    expect(idsOf({ time: "50s" }).length).toBeLessThanOrEqual(5);
    expect(idsOf({ time: "3d" }).length).toBeGreaterThanOrEqual(10);
  });

  it.each([
    ["advisory", ["approval-gate"]],
    ["low-risk", ["blast-radius-control"]],
    ["irreversible", ["guardrail-sandwich"]],
    ["mixed", ["approval-gate", "blast-radius-control"]],
    [
      ["mixed", "irreversible"],
      ["guardrail-sandwich", "approval-gate", "blast-radius-control"],
    ],
  ])("governs %s authority by law 2", (authority, expected) => {
    const required = advise({ time: "1h", authority }).patterns.filter(({ hold }) => hold === "required");
    expect(required.map(({ id, law }) => [id, law])).toEqual(expected.map((id) => [id, 2]));
  });

  it("biases the critic toward the cheaper error", () => {
    expect(choice({ time: "1h" }, "generator-critic").parameters.bias).toBeUndefined();
    expect(choice({ time: "1h", missCost: 9 }, "generator-critic")).toMatchObject({
      law: 3,
      parameters: { threshold: 0.9, bias: { toward: "a false alarm" } },
    });
    expect(choice({ time: "1h", falseAlarmCost: 4 }, "generator-critic").parameters).toMatchObject({
      threshold: 0.2,
      bias: { toward: "a miss" },
    });
  });

  it("adds collaboration with the volume, and says where the law is silent", () => {
    const at = (volume) => advise({ time: "8h", volume });
    expect([1, 10, 50, 100, 500].map((volume) => at(volume).functions.collaboration.length)).toEqual([
      0, 1, 1, 2, 2,
    ]);
    expect([50, 100, "stream"].map((volume) => at(volume).topology.main)).toEqual([
      "orchestrate",
      "hierarchy",
      "route",
    ]);
    expect([1, 5, 30, 70, 300, 900].filter((volume) => /Law 4/.test(at(volume).warnings.join()))).toEqual([
      5, 70, 900,
    ]);
    expect(
      choice({ time: "9d", volume: 20_000 }, "hierarchical-delegation").parameters.levels.map(
        ({ size }) => size,
      ),
    ).toEqual([15_625, 625, 25]);
  });

  it("scales a stream's workers with its rate", () => {
    const [slow, fast] = [6, 600].map((rate) => advise({ time: "5m", volume: "stream", rate }).estimate);
    expect(fast.workers).toBe(Math.ceil(fast.timeMs / 100));
    expect(slow.workers).toBe(Math.ceil(slow.timeMs / 10_000));
  });

  it("gives one pattern other parameters in another job", () => {
    expect(["4h", "60s"].map((time) => choice({ time }, "generator-critic").parameters.within)).toEqual([
      "5m",
      "30s",
    ]);
  });
});

describe("the budget", () => {
  it("names the least that must be dropped to fit the time", () => {
    const { estimate, patterns } = advise({ time: "60s", needs: ["knowledge"] });
    const { over } = advise({ time: estimate.timeMs - 1, needs: ["knowledge"] });
    expect(over).toMatchObject({ time: true, usd: false, drop: ["context-triage"], fits: true });
    expect(over.without.timeMs).toBe(estimate.timeMs - patterns[0].impact.timeMs);
  });

  it("does the same for dollars, and says so when no drop is enough", () => {
    const job = { time: "8h", volume: 500, missCost: 5 };
    expect(advise({ ...job, usd: advise(job).estimate.usd * 0.8 }).over).toMatchObject({
      usd: true,
      fits: true,
    });
    const hopeless = advise({ ...job, usd: 1 });
    expect(hopeless.over.fits).toBe(false);
    expect(hopeless.warnings.join()).toMatch(/plain functions/);
  });

  it("never drops what a law requires, and fits when it says so", () => {
    const jobs = fc.record({
      time: fc.integer({ min: 1, max: 2e8 }).map((ms) => Math.ceil(ms ** 2 / 2e8)),
      volume: fc.oneof(fc.constant("stream"), fc.integer({ min: 1, max: 5000 })),
      authority: fc.constantFrom("advisory", "low-risk", "irreversible", "mixed"),
      missCost: fc.integer({ min: 1, max: 3 }),
      usd: fc.double({ min: 0.001, max: 300, noNaN: true }),
      needs: fc.subarray(Object.keys(NEEDS)),
    });
    fc.assert(
      fc.property(jobs, (job) => {
        const { over, patterns, estimate } = advise(job);
        const left = over?.without ?? estimate;
        expect(left.timeMs <= job.time && left.usd <= job.usd).toBe(over?.fits ?? true);
        expect(patterns.filter(({ id, hold }) => hold === "required" && over?.drop.includes(id))).toEqual([]);
      }),
      { seed: 6, numRuns: 200 },
    );
  });
});

describe("a job", () => {
  it("can reach every pattern", () => {
    const all = { volume: 200, authority: ["mixed", "irreversible"], needs: Object.keys(NEEDS) };
    expect(new Set([...idsOf({ ...all, time: "3d" }), ...idsOf({ time: "9s" })]).size).toBe(CATALOGUE.length);
  });

  it("may be spelled as people spell it", () => {
    expect(
      advise({ time: "4 Hours", authority: "Low Risk", volume: "Stream", needs: "Audit, mixed_inputs" }),
    ).toEqual(
      advise({ time: "4h", authority: "low-risk", volume: "stream", needs: ["mixed-inputs", "audit"] }),
    );
  });

  it.each([
    [{}, /needs a time/],
    [{ time: "60" }, /needs a unit/],
    [{ time: "1h", domain: "lending" }, /"domain" is not one of/],
    [{ time: "1h", volume: 0 }, /volume/],
    [{ time: "1h", missCost: -1 }, /missCost must be a number above 0/],
    [{ time: "1h", needs: ["rag"] }, /"rag" is not one of: knowledge/],
    [{ time: "1h", rate: 5 }, /only for a volume of "stream"/],
  ])("is refused as %j", (job, message) => {
    expect(() => advise(job)).toThrow(message);
  });
});
