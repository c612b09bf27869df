// Checked by `npm run typecheck`, and never run. Each line that must not compile says so.
import {
  type Assertion,
  agent,
  createRuntime,
  goto,
  type OpenBuilder,
  quorum,
  type Receipt,
  tool,
  workflow,
} from "keelson";
import { z } from "zod";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Expected>(): <Actual>(
  value: Actual,
  ...proof: Same<Actual, Expected> extends true ? [] : [never]
) => true;
const runtime = await createRuntime();

const sum = workflow("sum")
  .step("a", ({ input }) => input + 1)
  .step("b", ({ a }) => a + 1)
  .done(({ b }) => b);
is<number | undefined>()((await runtime.run(sum, 1)).output);

const lengthOf = workflow("length", { input: z.string() }).done(({ input }) => input.length);
const double = workflow<number>("double").done(({ input }) => input * 2);
const start = workflow("flow", { input: z.object({ n: z.number().default(1) }) }).step(
  "draft",
  async () => "text",
);
const accepted = { evidence: (): boolean => true };
const post = { send: (text: string): number => text.length };

// Outputs flow to later nodes.
start
  .child("size", lengthOf, { input: ({ draft }) => draft })
  .step("safe", () => 1, { onError: (error, { draft }) => error.message + draft, retry: 2 })
  .step("parsed", (): unknown => 1, { output: z.date() })
  .parallel("all", { a: ({ size }) => size, b: lengthOf }, { input: ({ draft }) => draft })
  .parallel("some", { a: () => 1, b: async () => "b" }, { join: quorum(1), within: "5s" })
  .map(
    "each",
    ({ size }) => [size],
    (n, { draft }) => draft.repeat(n),
  )
  .map("doubles", ({ size }) => [size], double)
  .loop("grown", ({ size }) => size, double, { until: (n) => n > 9, max: 5 })
  .loop(
    "text",
    ({ draft }) => draft,
    (text) => `${text}!`,
    { until: (text) => text.length > 9, max: 5 },
  )
  .route("picked", ({ size }) => (size > 1 ? "big" : "small"), {
    big: () => true,
    small: ({ draft }) => draft,
  })
  .validate("ok", {
    of: "draft",
    check: (text, { size }) => text.length === size,
    rework: { to: "draft", max: 2 },
  })
  .review("editor", {
    of: "draft",
    edit: z.string(),
    preview: (text) => text.trim(),
    onDeny: goto("draft", { max: 1 }),
  })
  .effect(
    "sent",
    { send: (text) => text.length, authorize: ({ payload }) => payload !== "" },
    { of: "draft", requires: ["ok", "editor"] },
  )
  .done(
    (scope) => {
      is<number>()(scope.input.n);
      is<number>()(scope.size);
      is<string | number>()(scope.safe);
      is<Date>()(scope.parsed);
      is<{ a: number; b: number }>()(scope.all.results);
      is<{ a?: number; b?: string }>()(scope.some.results);
      is<readonly string[]>()(scope.each.results);
      is<readonly number[]>()(scope.doubles.results);
      is<number>()(scope.grown);
      is<string>()(scope.text);
      is<string | boolean>()(scope.picked);
      is<Receipt<number, string>>()(scope.sent);
      return scope.size;
    },
    { evidence: (size, { sent }) => size === sent.value },
  );

// What a forward route skips may be absent at its target.
start
  .route("pick", () => "skip", { skip: goto("last"), go: () => 1 })
  .step("middle", ({ pick }) => is<number>()(pick))
  .step("last", ({ draft, middle }) => is<string>()(draft) && is<true | undefined>()(middle))
  .done(({ last }) => last);

start
  .parallel("found", {
    a: (): Assertion<number>[] => [],
    b: () => ({ assertions: [] as Assertion<number>[] }),
  })
  .resolve("facts", {
    of: "found",
    by: ({ claims }) => ({ value: Math.max(...claims.map(({ value }) => value)), reason: "largest" }),
  })
  .done(({ facts }) => is<number | undefined>()(facts.facts[0]?.value));

const finder = agent("finder", {
  prompt: ({ topic }: { topic: string }) => topic,
  tools: {
    find: tool({
      kind: "read",
      description: "",
      input: z.object({ q: z.string() }),
      execute: ({ q }) => is<string>()(q),
    }),
  },
  output: z.object({ hits: z.number() }),
});
start
  .child("notes", finder, { input: ({ draft }) => ({ topic: draft }) })
  .done(({ notes }) => is<number>()(notes.output.hits));

let open: OpenBuilder<number> = workflow<number>("built").open();
for (const name of ["a", "b"]) open = open.step(name, ({ input }) => input + 1).open();
open.done(({ b }) => b);

// @ts-expect-error a later node is not in scope
start.step("a", ({ later }) => later);
// @ts-expect-error the name is taken
start.step("draft", () => 1);
// @ts-expect-error wrong input
await runtime.run(lengthOf, 5);
// @ts-expect-error wrong output
workflow("out", { output: z.string() }).done(() => 5);
// @ts-expect-error a wrongly typed edge into a child
start.child("size", lengthOf, { input: () => 5 });
// @ts-expect-error the workflow's input does not fit the child
start.child("size", lengthOf).done;
// @ts-expect-error the items do not fit the workflow
start.map("each", () => ["a"], double);
// @ts-expect-error a loop's body must accept its own output
start.loop("l", () => "a", lengthOf, { until: () => true, max: 1 }).done;
// @ts-expect-error a loop needs an allowance
start.loop("l", () => 1, double, { until: () => true });
// @ts-expect-error a label with no branch
start.route("pick", () => "typo", { type: () => 1 }).done;
// @ts-expect-error a misspelled option
start.step("a", () => 1, { retry: 1, timout: "1s" }).done;
// @ts-expect-error no such subject
start.review("editor", { of: "draff" });
// @ts-expect-error no such node to return to
start.validate("ok", { of: "draft", check: () => true, rework: { to: "draff", max: 1 } });
// @ts-expect-error rework needs an allowance
start.validate("ok", { of: "draft", check: () => true, rework: { to: "draft" } });
// @ts-expect-error a check must give a verdict
start.validate("ok", { of: "draft", check: () => ({ ok: false }) });
// @ts-expect-error an edit must have the payload's type
start.review("editor", { of: "draft", edit: z.number() });
// @ts-expect-error the payload does not fit the effect
start.effect("sent", post, { of: "input" });

const backward = start.route("pick", () => "again", { again: goto("draft"), ok: () => 1 });
// @ts-expect-error a cycle with no allowance
backward.done(() => 1);
const astray = start.step("a", () => 1, { onError: goto("nowhere") });
// @ts-expect-error a route to a node that is not there
astray.done(() => 1);
const sent = start.effect("sent", post, { of: "draft" });
sent.done(() => 1, accepted);
// @ts-expect-error an effect needs evidence
sent.done(() => 1);

const ofInput = start.review("editor", { of: "input" });
// @ts-expect-error the guard is of another value
ofInput.effect("sent", post, { of: "draft", requires: ["editor"] });
const handled = start.review("editor", { of: "draft", onDeny: () => "denied" });
// @ts-expect-error a denial carries on to the effect
handled.effect("sent", post, { of: "draft", requires: ["editor"] });
const skipping = start
  .route("risk", () => "low", { low: goto("sent"), high: () => 1 })
  .review("editor", { of: "draft" });
// @ts-expect-error a route goes around the guard
skipping.effect("sent", post, { of: "draft", requires: ["editor"] });
// @ts-expect-error a Response cannot be a receipt
start.effect("sent", (text) => fetch(text), { of: "draft" }).done;
// @ts-expect-error options are no evidence
sent.done(() => 1, { retry: 2 });
