import { planTool, Rejected, workflow } from "keelson";
import { planAndExecute } from "keelson/patterns";
import { explore, testRuntime } from "keelson/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { mockModels, PROVIDERS, says } from "../support/mock-models.ts";
import { eventually } from "../support/scratch.ts";

async function start(options = {}) {
  const runtime = await testRuntime({ patience: 100, ...options });
  onTestFinished(() => runtime.close());
  return runtime;
}

const Item = z.object({ what: z.string() });
const evidence = () => true;

function shop(log, release = () => {}) {
  const act = (verb) => (item) => {
    if (item.what === "car") throw new Rejected("No cars.");
    log.push(`${verb} ${item.what}`);
    return item;
  };
  const undo = async ({ input }) => {
    await release(input);
    log.push(`release ${input.what}`);
  };
  return {
    policy: planTool({ input: Item, check: ({ what }) => what !== "yacht" }),
    book: planTool({ description: "Books a thing.", input: Item, effect: act("book"), undo }),
    buy: planTool({ input: Item, effect: act("buy"), requires: ["policy"] }),
    think: planTool({ run: () => log.push("think"), budget: { tokens: 600 } }),
  };
}

/** Each step needs the one before. */
const inTurn = (...steps) => ({
  steps: steps.map((step, index) => {
    const [tool, what] = step.split(" ");
    return { id: `s${index}`, tool, input: { what }, needs: index > 0 ? [`s${index - 1}`] : [] };
  }),
});
const plans =
  (...list) =>
  ({ failed }) =>
    list[Math.min(failed.length, list.length - 1)];

test("on failure dependants never start, finished steps are undone in reverse, and the planner tries again", async () => {
  const log = [];
  const planner = plans(inTurn("book flight", "book hotel", "book car", "book dinner"), inTurn("book train"));
  const { output } = await (await start()).run(
    planAndExecute("trip", { tools: shop(log), planner, evidence }),
    "Oslo",
  );
  expect(log).toEqual(["book flight", "book hotel", "release hotel", "release flight", "book train"]);
  expect(output.outputs).toEqual({ s0: { what: "train" } });
  expect(output.failed[0].error).toMatchObject({
    message: "No cars.",
    steps: { s2: "failed", s3: "not started" },
  });
});

test.each(Object.keys(PROVIDERS))(
  "the unsound plans of a model (%s) run no step, and it is told why",
  async (provider) => {
    const written = ({ steps }) =>
      says({ steps: steps.map((step) => ({ ...step, input: JSON.stringify(step.input) })) });
    const cyclic = inTurn("book flight", "book hotel", "book bus");
    cyclic.steps[1].needs.push("s2");
    const replies = [
      cyclic,
      inTurn("book flight", "steal car"),
      inTurn("book flight", "think a", "think b"),
      inTurn("book flight", "buy hat"),
      inTurn("policy hat", "buy hat"),
    ];
    const { url, requests } = await mockModels(() => written(replies[requests.length - 1]));
    const log = [];
    const options = {
      tools: shop(log),
      planner: PROVIDERS[provider](url),
      maxPlans: 5,
      planBudget: { tokens: 1000 },
      evidence,
    };
    const { output } = await (await start()).run(planAndExecute("errand", options), "Buy a hat");
    expect(log).toEqual(["buy hat"]);
    const codes = output.failed.map(({ error }) => error.problems[0].code);
    expect(codes).toEqual(["cycle", "unknown_tool", "over_budget", "guard_skipped"]);
    const told = JSON.parse(requests[1].messages.at(-1).content);
    expect(told.failed[0].error.message).toContain("s1 needs s2 needs s1");
    expect(told.tools[1]).toMatchObject({
      name: "book",
      description: "Books a thing.",
      input: { required: ["what"] },
    });
  },
);

test("there is no new plan after a step that cannot be undone, unless it was that step which was refused", async () => {
  const [log, runtime] = [[], await start()];
  const errand = (first) =>
    planAndExecute("errand", { tools: shop(log), planner: plans(first, inTurn("book bus")), evidence });
  const { status, error } = await runtime.run(errand(inTurn("policy hat", "buy hat", "book car")), "");
  expect([status, log]).toEqual(["failed", ["buy hat"]]);
  expect(error.message).toContain('"s1" may have happened and cannot be undone');
  expect((await runtime.run(errand(inTurn("policy car", "buy car")), "")).status).toBe("done");
});

test("a workflow that sends with no undo is not run a second time", async () => {
  const log = [];
  const mail = workflow("mail")
    .effect("sent", () => log.push("mail"), { of: "input" })
    .done(() => 1, { evidence });
  const planner = plans(inTurn("mail x", "book car"));
  await (await start()).run(
    planAndExecute("errand", { tools: { ...shop(log), mail }, planner, evidence }),
    "",
  );
  expect(log).toEqual(["mail"]);
});

test("it ends exhausted when its plans run out, and a failed acceptance check undoes the plan", async () => {
  const [log, runtime] = [[], await start()];
  const hopeless = planAndExecute("trip", {
    tools: shop(log),
    planner: () => ({ steps: "none" }),
    maxPlans: 2,
    evidence,
  });
  const { status, error } = await runtime.run(hopeless, "");
  expect([status, error.last.failed.length]).toEqual(["exhausted", 2]);
  const unproven = planAndExecute("other", {
    tools: shop(log),
    planner: plans(inTurn("book bus")),
    evidence: () => false,
  });
  expect((await runtime.run(unproven, "")).error.code).toBe("evidence_failed");
  expect(log).toEqual(["book bus", "release bus"]);
});

test("a crash during compensation resumes it, and one that fails ends the run with no new plan", async () => {
  const log = [];
  const release = ({ what }) => {
    if (what === "flight") throw new Rejected("Not refundable.");
    return new Promise(() => log.push("releasing"));
  };
  const planner = plans(inTurn("book flight", "book hotel", "book car"), inTurn("book train"));
  const trip = planAndExecute("trip", { tools: shop(log, release), planner, evidence });
  const runtime = await start({ workflows: [trip] });
  const id = await runtime.start(trip, "");
  await eventually(() => expect(log).toContain("releasing"));
  await runtime.restart();
  const { waiting } = await runtime.resume(id);
  await runtime.resolve(waiting[0].id, { resolution: "happened" });
  const { error } = await runtime.resume(id);
  expect([error.code, ...error.undo.map(({ status }) => status)]).toEqual([
    "undo_failed",
    "undone",
    "failed",
  ]);
  expect(log).toEqual(["book flight", "book hotel", "releasing"]);
});

test("it passes exploration", async () => {
  const planner = plans(inTurn("book bus", "policy yacht"), inTurn("policy hat"));
  const { book, policy } = shop([]);
  const trip = planAndExecute("trip", { tools: { book, policy }, planner, maxPlans: 2, evidence });
  const { findings, coverage } = await explore(trip, { inputs: ["Oslo"], bound: 1 });
  expect([findings, coverage.nodes.missed]).toEqual([[], []]);
  expect(trip.plan.flows[0].pattern).toBe("plan-and-execute");
});
