import { agent, goto, quorum, tool, workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { z } from "zod";

const one = () => 1;
const yes = () => true;
const accepted = { evidence: yes };
const drafted = () => workflow("flow").step("draft", one);
const sendAfter = (builder, requires = ["guard"]) =>
  builder.effect("sent", one, { of: "draft", requires }).done(one, accepted);
const effectful = workflow("inner").effect("sent", one, { of: "input" }).done(one, accepted);

function problemsOf(define) {
  try {
    define();
  } catch (error) {
    expect(error.code).toBe("invalid_workflow");
    for (const { path = "" } of error.details.problems) expect(error.message).toContain(path);
    return error.details.problems.map(({ code, path }) => (path ? `${code}: ${path}` : code));
  }
  return [];
}

describe("a plan is refused when it is defined, with the offending path", () => {
  test.each([
    [
      "guard_bypass: input -> draft -> risk -(low)-> sent",
      () =>
        sendAfter(
          drafted()
            .route("risk", one, { low: goto("sent"), high: one })
            .review("guard", { of: "draft" }),
        ),
    ],
    [
      "guard_bypass: input -> draft -> guard -(on error)-> sent",
      () => sendAfter(drafted().validate("guard", { of: "draft", check: yes, onError: one })),
    ],
    [
      "guard_bypass: input -> draft -> guard -(on timeout)-> sent",
      () => sendAfter(drafted().review("guard", { of: "draft", expires: "1d", onTimeout: goto("sent") })),
    ],
    [
      "guard_bypass: input -> draft -> guard -(on denied)-> sent",
      () => sendAfter(drafted().review("guard", { of: "draft", onDeny: one })),
    ],
    [
      "guard_bypass: input -> draft -> guard -(on exhausted)-> sent",
      () =>
        sendAfter(
          drafted().validate("guard", {
            of: "draft",
            check: yes,
            rework: { to: "draft", max: 1 },
            onExhausted: one,
          }),
        ),
    ],
    [
      "guard_bypass: input -> draft -> prepare -(on error)-> sent",
      () =>
        sendAfter(
          drafted()
            .step("prepare", one, { onError: goto("sent") })
            .review("guard", { of: "draft" }),
        ),
    ],
    ["guard_bypass: guard -> sent", () => sendAfter(drafted().review("guard", { of: "input" }))],
    ["guard_bypass: guard -> sent", () => sendAfter(drafted().step("guard", yes))],
    ["missing_node: gaurd -> sent", () => sendAfter(drafted().review("guard", { of: "draft" }), ["gaurd"])],
    [
      "missing_node: pick -(a)-> nowhere",
      () =>
        drafted()
          .route("pick", one, { a: goto("nowhere"), b: one })
          .done(one),
    ],
    ["missing_node: draff -> guard", () => drafted().review("guard", { of: "draff" }).done(one)],
    [
      "missing_node: input -> draft -(on error)-> guard",
      () =>
        workflow("flow")
          .step("draft", one, { onError: goto("guard") })
          .review("guard", { of: "draft" })
          .done(one),
    ],
    [
      "unbounded_cycle: draft -> pick -(again)-> draft",
      () =>
        drafted()
          .route("pick", one, { again: goto("draft"), ok: one })
          .done(one),
    ],
    [
      "unbounded_cycle: draft -> guard -(on invalid)-> draft",
      () =>
        drafted()
          .validate("guard", { of: "draft", check: yes, rework: { to: "draft" } })
          .done(one),
    ],
    [
      "effect_crossed: draft -> inner -> guard -(on invalid)-> draft",
      () =>
        drafted()
          .child("inner", effectful)
          .validate("guard", { of: "draft", check: yes, rework: { to: "draft", max: 1 } })
          .done(one),
    ],
    [
      "effect_crossed: draft -> inner -> guard",
      () => drafted().child("inner", effectful).review("guard", { of: "draft", edit: z.number() }).done(one),
    ],
    [
      "approval_reused: first -> sent",
      () =>
        sendAfter(
          drafted()
            .review("guard", { of: "draft" })
            .effect("first", one, { of: "draft", requires: ["guard"] }),
        ),
    ],
    ["evidence_missing: sent -> done", () => drafted().effect("sent", one, { of: "draft" }).done(one)],
    [
      "evidence_missing: inner -> done",
      () => drafted().child("inner", effectful, { onError: one }).done(one),
    ],
    [
      "evidence_missing: race -> done",
      () =>
        drafted()
          .parallel("race", { effectful, one }, { join: quorum(1) })
          .done(one),
    ],
    [
      "unreachable_node",
      () =>
        drafted()
          .route("pick", one, { only: goto("done") })
          .step("lost", one)
          .done(one),
    ],
    ["duplicate_node", () => drafted().step("draft", one).done(one)],
    [
      "quorum_impossible",
      () =>
        drafted()
          .parallel("all", { one }, { join: quorum(2) })
          .done(one),
    ],
  ])("%s", (problem, define) => {
    expect(problemsOf(define)).toEqual([problem]);
  });

  const writer = agent("writer", {
    tools: { save: tool({ description: "", input: z.object({}), execute: one }) },
  });

  test("an agent's word is no evidence for what its tools did", () => {
    expect(problemsOf(() => drafted().child("writer", writer).done(one))).toEqual([
      "evidence_missing: writer -> done",
    ]);
  });

  test("a tool outside an envelope above it", () => {
    const define = (tools) => () =>
      workflow("flow", { budget: { tools } }).child("writer", writer).done(one, accepted);
    expect(problemsOf(define(["search"]))).toEqual([
      expect.stringMatching(/^tool_not_allowed: writer -> turns -> /),
    ]);
    expect(problemsOf(define(["save"]))).toEqual([]);
  });

  test("but a route around both the guard and the effect is sound", () => {
    const define = () =>
      sendAfter(
        drafted()
          .route("risk", one, { drop: goto("done"), go: one })
          .review("guard", { of: "draft", onDeny: goto("done") }),
      );
    expect(problemsOf(define)).toEqual([]);
  });
});

test.each([
  [
    /"sent" in the workflow "flow": "require" is not one of the options/,
    () => drafted().effect("sent", one, { of: "draft", require: ["guard"] }),
  ],
  [
    /"authorise" is not one of an effect's parts/,
    () => drafted().effect("sent", { send: one, authorise: yes }, { of: "draft" }),
  ],
  [/timeout must be milliseconds or a duration/, () => drafted().step("a", one, { timeout: "soon" })],
  [/allowance, max, must be a whole number/, () => drafted().loop("a", one, one, { until: yes })],
  [
    /allowance, max, must be a whole number/,
    () => drafted().loop("a", one, one, { until: yes, max: Infinity }),
  ],
  [/Does it end with .done/, () => drafted().child("a", drafted())],
  [/must be 1 to 100 letters/, () => drafted().step("a/b", one)],
  [/belongs to the workflow itself/, () => drafted().step("input", one)],
  [/input must be a Standard Schema/, () => workflow("flow", { input: { type: "object" } })],
  [/"token" is not one of the budget's limits/, () => workflow("flow", { budget: { token: 5 } })],
])("a bad argument is refused at its call: %s", (message, define) => {
  expect(define).toThrow(message);
});
