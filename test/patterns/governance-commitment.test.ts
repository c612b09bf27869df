import { progressiveCommitment } from "keelson/patterns";
import { expect, test } from "vitest";
import { mockModels, PROVIDERS, says } from "../support/mock-models.ts";
import { bench, expectSound } from "../support/pattern-runs.ts";
import { approveFirst } from "../support/scratch.ts";

function ladder(more = {}) {
  const [sent, worked] = [[], []];
  const commitment = progressiveCommitment("scale", {
    action: (count) => void sent.push(count),
    evidence: ({ payload }) => payload !== 4,
    within: (count) => count < 5,
    baseline: (count) => {
      worked.push(count);
      return Math.min(count, 50);
    },
    promoteAfter: { trials: 1, agreement: 0.6 },
    ...more,
  });
  return { ...commitment, sent, worked };
}

const at = (stage) => (shared) =>
  shared
    .memory("commitments")
    .put("scale", { stage, epoch: 0, seen: 1, agreed: 0, disagreed: 0, history: [] });

test("it climbs by evidence and a person's word alone, and shadow causes no effect", async () => {
  const { act, promote, status, sent, worked } = ladder();
  const runtime = await bench({ workflows: [act, promote] });
  const ask = () => runtime.run(promote, { by: "ada" });
  const climb = async () => (await approveFirst(runtime, await ask(), "bob")).output.stage;
  expect((await ask()).error.message).toMatch(/0 of the 1 trials/);
  expect((await runtime.run(act, 1)).output.status).toBe("withheld");
  await approveFirst(runtime, await ask(), "ada");
  expect((await status(runtime)).stage).toBe("observe");
  expect(await climb()).toBe("recommend");
  await approveFirst(runtime, await runtime.run(act, 2), "bob");
  expect(await climb()).toBe("shadow");
  await runtime.restart();
  for (const count of [99, 3]) await runtime.run(act, count);
  expect((await ask()).error.message).toMatch(/1 of 2 trials agreed/);
  await runtime.run(act, 3);
  expect({ sent, worked }).toEqual({ sent: [2], worked: [1, 99, 3, 3] });
  expect(await climb()).toBe("limited");
  expect([(await runtime.run(act, 1)).status, (await runtime.run(act, 9)).status]).toEqual([
    "done",
    "waiting",
  ]);
  expect(await climb()).toBe("autonomous");
  await runtime.run(act, 9);
  expect(sent).toEqual([2, 1, 9]);
});

test("an incident demotes at once, and voids approvals of actions and of promotions", async () => {
  const { act, promote, incident, report, status, sent } = ladder();
  const runtime = await bench();
  await at("limited")(runtime);
  await runtime.run(report, { agreed: true });
  const waiting = [await runtime.run(act, 9), await runtime.run(promote, { by: "ada" })];
  await runtime.run(incident, { reason: "Outage." });
  for (const run of waiting) expect((await approveFirst(runtime, run, "bob")).status).toBe("denied");
  expect(await status(runtime)).toMatchObject({
    stage: "shadow",
    agreed: 0,
    history: [{ reason: "Outage." }],
  });
  expect((await runtime.run(incident, { reason: "More.", to: "autonomous" })).output.stage).toBe("recommend");
  expect(sent).toEqual([]);
});

test("a denial counts against it, and a failed acceptance check is an incident", async () => {
  const { act, status } = ladder();
  const runtime = await bench();
  await at("limited")(runtime);
  const { id, waiting } = await runtime.run(act, 9);
  await runtime.deny(waiting[0].id);
  expect((await runtime.resume(id)).status).toBe("denied");
  expect((await status(runtime)).disagreed).toBe(1);
  expect(await runtime.run(act, 4)).toMatchObject({ status: "failed", error: { code: "evidence_failed" } });
  expect((await status(runtime)).stage).toBe("shadow");
});

test("models may give the baseline and the dry run", async () => {
  const { url } = await mockModels(({ messages: [told, count] }) =>
    says(/would do/.test(told.content) ? "1" : count.content),
  );
  const model = PROVIDERS["openai chat"](url);
  const { act, status, sent } = ladder({ baseline: model, dryRun: model });
  const runtime = await bench();
  await at("shadow")(runtime);
  for (const count of [1, 2, 1]) await runtime.run(act, count);
  expect([await status(runtime), sent]).toMatchObject([{ agreed: 2, disagreed: 1 }, []]);
});

test("a model may compare, and a broken dry run leaves the real work alone", async () => {
  const { url } = await mockModels(({ messages }) => says({ agreed: /about/.test(messages.at(-1).content) }));
  const dryRun = (count) => (count === 1 ? "about one" : Promise.reject(new Error("Broken.")));
  const { act, status, worked } = ladder({ agrees: PROVIDERS["openai chat"](url), dryRun });
  const runtime = await bench();
  await at("shadow")(runtime);
  for (const count of [1, 2]) expect((await runtime.run(act, count)).status).toBe("done");
  expect([await status(runtime), worked]).toMatchObject([{ agreed: 1, disagreed: 1 }, [1, 2]]);
});

test.each([
  ["act", "shadow"],
  ["act", "limited"],
  ["promote", "observe"],
])("%s passes exploration at %s", async (part, stage) => {
  const inputs = part === "act" ? [1, 9] : [{ by: "ada" }];
  await expectSound("progressive-commitment", ladder()[part], { inputs, remember: at(stage), samples: 0 });
});

test("bad options are refused", () => {
  expect(() => ladder({ within: undefined })).toThrow(/within must be a function/);
  expect(() => ladder({ promoteAfter: { agreement: 95 } })).toThrow(/at most 1/);
  expect(() => ladder({ dryRun: ladder().act })).toThrow(/dryRun may hold no effect/);
});
