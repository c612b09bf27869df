// Checked by `npm run typecheck`, and never run. Each line that must not compile says so.
import { goto, type Invariants, invariantsOf, workflow } from "keelson";
import { z } from "zod";

const payment = workflow("payment", { input: z.object({ to: z.string() }) })
  .step("bill", ({ input }) => ({ to: input.to, cents: 100 }))
  .step("parsed", () => JSON.parse("1"))
  .validate("small", { of: "bill", check: ({ cents }) => cents < 500 })
  .review("boss", { of: "bill", onDeny: goto("done") })
  .effect("paid", () => ({ ref: "r" }), { of: "bill", requires: ["small", "boss"] })
  .done(({ paid }) => paid !== undefined, { evidence: () => true });

export const typed: Invariants = invariantsOf(payment, (w) => ({
  payload: w.always(w.sent("paid"), ({ cents, to }, { input }) => cents < 500 && to === input.to),
  confirmed: w.never(w.confirmed("paid", ({ cents }) => cents > 500)),
  subject: w.precedes(
    w.approved("boss", ({ cents }) => cents > 0),
    w.sent("paid"),
  ),
  passed: w.always(w.passed("small"), ({ to }) => to.length > 0),
  value: w.always(w.finished("bill"), ({ cents }) => cents > 0),
  receipt: w.always(w.finished("paid"), (receipt) => receipt.source === "person" || receipt.value.ref !== ""),
  output: w.always(w.finished("done"), (output) => output),
  error: w.never(w.failed("bill", ({ message }) => message.includes("x"))),
  ending: w.always(w.ended("done"), (output, { bill }) => output || bill.cents > 0),
  failure: w.never(w.ended("failed", ({ name }, { bill }) => name === bill?.to)),
  label: w.always(w.routed("boss"), (label) => label.startsWith("on")),
  nested: w.atMost(
    1,
    w.sent("child/paid", (payload, scope) => payload === scope.input),
  ),
}));

invariantsOf(payment, (w) => ({
  // @ts-expect-error there is no such node
  misspelled: w.never(w.entered("bil")),
  // @ts-expect-error the input is not a node that is entered
  input: w.never(w.entered("input")),
  // @ts-expect-error a step sends nothing
  notAnEffect: w.never(w.sent("bill")),
  // @ts-expect-error an effect is no guard
  notAGuard: w.never(w.passed("paid")),
  // @ts-expect-error the payload has no such field
  payload: w.always(w.sent("paid"), ({ dollars }) => dollars > 0),
  // @ts-expect-error the reviewed value has no such field
  subject: w.never(w.denied("boss", ({ dollars }) => dollars > 0)),
  // @ts-expect-error a node may have no value yet
  scope: w.never(w.entered("bill", (_, { bill }) => bill.cents > 0)),
  // @ts-expect-error a nested node's value is unknown
  nested: w.never(w.finished("child/n", (value) => value.n > 0)),
  // @ts-expect-error a condition answers yes or no
  truthy: w.always(w.finished("bill"), ({ cents }) => cents),
  // @ts-expect-error and it answers at once
  waits: w.always(w.finished("bill"), async () => true),
  // @ts-expect-error waiting is no ending
  status: w.never(w.ended("waiting")),
}));

// @ts-expect-error a moment alone claims nothing
invariantsOf(payment, (w) => ({ bare: w.sent("paid") }));

const open = workflow("open")
  .open()
  .step("a", () => 1)
  .done(() => 1);
invariantsOf(open, (w) => ({
  step: w.always(w.finished("a")),
  guard: w.precedes(w.passed("checked"), w.sent("paid")),
}));

const untyped = workflow("untyped")
  .step("a", () => 1)
  .done(() => 1);
invariantsOf(untyped, (w) => ({ step: w.always(w.finished("a"), (a) => a > 0) }));
