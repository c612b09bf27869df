// One of everything that a database can hold. The fixtures beside this file were written by `fill`, so the workflows
// here must keep their shapes: add new ones instead.
import assert from "node:assert/strict";
import { digestOf, List, mailbox, signal, workflow } from "keelson";

const LONG = "A line of a long text.\n".repeat(400);
const ODD = {
  when: new Date(0),
  big: 2n ** 70n,
  set: new Set([1]),
  text: "nul \0, separator \u2028, é",
  nothing: undefined,
};
const embedding = (texts) =>
  texts.map((text) => [Number(/rent/i.test(text)), Number(/leak/i.test(text)), 0.1]);
const accepted = { evidence: () => true };

/** The runtime's options, and a list of what the effects sent. */
export function sample() {
  const sent = [];
  const send = (payload) => {
    sent.push(payload);
    if (payload === "in doubt") throw new Error("The reply was lost.");
  };
  const finished = workflow("finished")
    .loop(
      "grown",
      () => List.of(),
      (list) => list.append(`${list.length} ${"x".repeat(200)}`),
      { until: ({ length }) => length === 60, max: 60 },
    )
    .step("stored", (_, { store }) => store(LONG))
    .done(({ grown, stored }) => ({ grown, stored, long: LONG, odd: ODD }));
  const reviewed = workflow("reviewed")
    .step("counted", (_, { memory }) => memory("counts").update("runs", (count = 0) => count + 1))
    .effect("first", send, { of: "input" })
    .step("draft", () => LONG)
    .review("editor", { of: "draft" })
    .effect("second", send, { of: "draft", requires: ["editor"] })
    .done(({ counted }) => counted, accepted);
  const doubted = workflow("doubted")
    .effect("paid", { send, resource: "account" }, { of: "input" })
    .done(() => "paid", accepted);
  const signalled = workflow("signalled")
    .wait("first", { go: signal(), late: "36500d" })
    .wait("second", { kept: signal() })
    .done(({ first, second }) => [first.value, second.value]);
  const mailboxes = { doubling: mailbox({ workflow: workflow("doubling").done(({ input }) => 2 * input) }) };
  return {
    sent,
    flows: { finished, reviewed, doubted, signalled },
    options: { workflows: [finished, reviewed, doubted, signalled], mailboxes },
  };
}

export async function fill(runtime, { flows }) {
  await runtime.run(flows.signalled, "pruned", { key: "pruned" }).then(({ id }) => runtime.cancel(id));
  await runtime.prune({ olderThan: 0 });
  await runtime.run(flows.finished, null, { key: "finished", tenant: "north" });
  await runtime.run(flows.reviewed, "before", { key: "reviewed" });
  await runtime.run(flows.doubted, "in doubt", { key: "doubted" });
  await runtime.run(flows.doubted, "behind", { key: "behind" });
  const { id } = await runtime.run(flows.signalled, null, { key: "signalled" });
  await runtime.signal(id, "kept", "early");
  await runtime.submit("doubling", 21, { key: "task" });
  await runtime.memory("facts", { tenant: "north" }).put("clé", ODD);
  await runtime.changeNotes("doubling", { decisions: ["Double it."] });
  await runtime.index("guides", { embedding }).add([
    { source: "rent.md", text: "Rent is due monthly.", metadata: { kind: ["money"] } },
    { source: "leaks.md", text: "Shut the valve on a leak." },
  ]);
}

/** Checks that all of it is there, and carries every unfinished run to its end. */
export async function carryOn(runtime, { flows, sent }) {
  const runs = await runtime.list();
  assert.deepEqual(
    runs.map(({ key }) => key),
    ["task", "signalled", "behind", "doubted", "reviewed", "finished"],
  );
  const [task, signalled, behind, doubted, reviewed] = runs.map(({ id }) => id);

  const { output } = await runtime.run(flows.finished, null, { key: "finished", tenant: "north" });
  assert.deepEqual([output.grown.length, output.long, digestOf(output.odd)], [60, LONG, digestOf(ODD)]);
  assert.equal(String(await runtime.read(output.stored)), LONG);
  await assert.rejects(runtime.run(flows.signalled, "pruned", { key: "pruned" }), { code: "pruned" });

  const [review] = (await runtime.show(reviewed)).waiting;
  await runtime.approve(review.id, { digest: review.digest });
  assert.equal((await runtime.resume(reviewed)).output, 1);
  assert.equal((await runtime.resume(behind)).waiting[0].kind, "resource");
  assert.deepEqual(sent, [LONG]);
  await runtime.resolve((await runtime.show(doubted)).waiting[0].id, { resolution: "happened" });
  assert.deepEqual(
    [(await runtime.resume(doubted)).output, (await runtime.resume(behind)).output],
    ["paid", "paid"],
  );
  assert.deepEqual(sent, [LONG, "behind"]);
  await runtime.signal(signalled, "go", "now");
  assert.deepEqual((await runtime.resume(signalled)).output, ["now", "early"]);
  await runtime.work();
  assert.equal((await runtime.resume(task)).output, 42);
  for (const { id } of runs) assert.deepEqual((await runtime.verify(id)).violations, []);

  assert.equal(digestOf(await runtime.memory("facts", { tenant: "north" }).get("clé")), digestOf(ODD));
  assert.deepEqual((await runtime.notes("doubling")).decisions, ["Double it."]);
  const found = async (query, options) =>
    (await runtime.index("guides", { embedding }).search(query, options))[0]?.source;
  assert.equal(await found("leak", { mode: "vector" }), "leaks.md");
  assert.equal(await found("monthly", { mode: "lexical", where: { kind: "money" } }), "rent.md");
}
