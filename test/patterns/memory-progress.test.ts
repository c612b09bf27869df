import { agent, workflow } from "keelson";
import { progressTracking } from "keelson/patterns";
import { scriptedModel } from "keelson/testing";
import { expect, test } from "vitest";
import { mockModels, PROVIDERS, says } from "../support/mock-models.ts";
import { asked, bench, expectSound, killedAt, ran, snag } from "../support/pattern-runs.ts";
import { gate } from "../support/scratch.ts";

function chores(more = {}, during = (_item, _context) => {}) {
  const worked = [];
  const todo = progressTracking("chores", {
    list: () => "home",
    plan: (task) => [...task],
    work: async ({ item }, context) => {
      worked.push(item);
      await during(item, context);
      return item.toUpperCase();
    },
    ...more,
  });
  const statuses = async (runtime) => (await todo.status(runtime, "home")).map(({ status }) => status);
  return { ...todo, worked, statuses };
}

test("a new run, with nothing of the old one, resumes at the first open item", async () => {
  let sound = false;
  const { run, worked, statuses } = chores({ evidence: (_, item) => item !== "b" || sound });
  const runtime = await bench();
  expect((await runtime.run(run, "abc")).status).toBe("failed");
  expect(await statuses(runtime)).toEqual(["done", "active", "open"]);
  await runtime.restart();
  sound = true;
  const { output } = await runtime.run(run, "not planned again");
  expect([output.map(({ result }) => result).join(""), worked.join("")]).toEqual(["ABC", "abbc"]);
});

test("after a crash, only the active item is done again", async () => {
  const place = snag();
  const { run, worked } = chores({}, (item, context) => item === "b" && place.hang(context));
  expect([(await killedAt(place, run, "abc")).status, worked.join("")]).toEqual(["done", "abbc"]);
});

test("a later item's failure does not undo those that are done", async () => {
  const log = [];
  const work = workflow("send")
    .effect("sent", ({ item }) => log.push(item), {
      of: "input",
      undo: ({ input }) => log.push(`-${input.item}`),
    })
    .done(() => "Sent.", { evidence: "caller" });
  await ran(chores({ work, evidence: (_, item) => item === "a" }).run, "ab");
  expect(log).toEqual(["a", "b", "-b"]);
});

test("a run whose list is taken over stops, and its late result finishes no other item", async () => {
  const [reached, go] = [gate(), gate()];
  const { run, clear, worked, statuses } = chores({ evidence: (_, item) => item !== "x" }, (item) => {
    if (item === "a") return reached.open() ?? go;
  });
  const runtime = await bench();
  const first = runtime.run(run, "ab");
  await reached;
  await clear(runtime, "home");
  await runtime.run(run, "xy");
  go.open();
  expect((await first).error.message).toMatch(/taken over by run_2/);
  expect([worked, await statuses(runtime)]).toEqual([
    ["a", "x"],
    ["active", "open"],
  ]);
});

test("with its context wiped, an agent resumes at the first open item, and can finish no other", async () => {
  const todo = progressTracking("chores");
  const call = (tool, input) => ({ toolCalls: [{ tool, input }] });
  const model = scriptedModel([
    call("add_todos", { items: ["Wash", "Dry", "Fold"] }),
    call("finish_todo", { number: 3, result: "Skipped ahead." }),
    call("finish_todo", { number: 1, result: "At 40 degrees." }),
    "Stopping.",
    "Drying.",
  ]);
  const helper = agent("helper", { steering: [todo.steering(() => "home")] });
  const runtime = await bench({ model });
  for (const request of ["Do the laundry.", "Go on."]) await runtime.run(helper, request);
  expect(JSON.stringify(model.calls[2])).toMatch(/Item 3 is not the active one/);
  expect(JSON.stringify(model.calls[4])).toMatch(/Do number 2.*At 40 degrees/);
  expect(JSON.stringify(model.calls[4])).not.toMatch(/laundry|Skipped/);
});

test("a model plans and works, seeing one item at a time", async () => {
  const { url, requests } = await mockModels((request) => {
    const { item } = asked(request).data;
    return says(item ? `Did ${item}.` : { items: ["wash", "dry"] });
  });
  const { output } = await ran(
    progressTracking("chores").run,
    { goal: "laundry" },
    { model: PROVIDERS["openai chat"](url) },
  );
  expect(output.map(({ result }) => result)).toEqual(["Did wash.", "Did dry."]);
  expect(asked(requests[2]).data).toEqual({ list: "run_1", number: 2, of: 2, item: "dry" });
});

test("it passes exploration", () =>
  expectSound("progress-tracking", chores().run, { inputs: ["a"], samples: 0 }));

test("an empty plan is done, and a wrong one is refused", async () => {
  expect((await ran(chores().run, "")).output).toEqual([]);
  expect((await ran(chores().run, "a".repeat(1001))).error.message).toMatch(/may have 1000/);
  expect((await ran(chores({ list: () => undefined }).run, "a")).error.message).toMatch(/needs a name/);
  expect(() => chores({ list: "home" })).toThrow(/list must be a function/);
});
