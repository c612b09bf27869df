import fc from "fast-check";
import { goto, workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { Audit } from "../../src/verify/audit.ts";
import { bench } from "../support/pattern-runs.ts";
import { keelson } from "../support/processes.ts";
import { eventsOf, scratch } from "../support/scratch.ts";
import { ACCEPT, approve, pause, release, world } from "../support/versions.ts";

test("versions with the same nodes are served side by side, each for its own runs", async () => {
  const make = (version) => pause(workflow("w", { version })).done(() => version);
  const [v1, v2] = [make(1), make("2.0")];
  const runtime = await bench({ workflows: [v1, v2] });
  const ids = [];
  for (const each of [v1, v2, v1]) ids.push((await runtime.run(each, null)).id);
  expect((await runtime.migrate(ids[2])).difference).toBe('the version of "w" was 1, and is now 2.0');
  await runtime.restart();
  const outputs = [];
  for (const id of ids) outputs.push((await release(runtime, id)).output);
  expect(outputs).toEqual([1, "2.0", "2.0"]);
});

describe("an approval that is not yet spent", () => {
  const cases = {
    "stands when a step is added ahead": [
      ({ reviewed, posting, note }) => posting(pause(reviewed).step("more", note("more"))),
      false,
    ],
    "is dropped when a guard is added before it": [
      ({ drafted, posting }) =>
        posting(
          pause(drafted.validate("ok", { of: "draft", check: () => true }).review("editor", { of: "draft" })),
        ),
      true,
    ],
    "is dropped when its role changes": [
      ({ drafted, posting }) => posting(pause(drafted.review("editor", { of: "draft", role: "chief" }))),
      true,
    ],
    "is dropped when another effect would spend it": [
      ({ reviewed, posting }) => posting(pause(reviewed), "wired"),
      true,
    ],
  };
  test.each(Object.entries(cases))("%s", async (_, [next, isDropped]) => {
    const parts = world();
    const runtime = await bench();
    const { id } = await approve(runtime, await runtime.run(parts.posting(pause(parts.reviewed)), null));
    const { dropped } = await runtime.migrate(id, { to: next(parts) });
    expect(dropped).toHaveLength(Number(isDropped));
    const result = await release(runtime, id);
    expect(result.waiting.map((each) => each.id)).toEqual(isDropped ? [`${id}/editor@2`] : []);
    expect(isDropped ? (await approve(runtime, result)).status : result.status).toBe("done");
  });
});

describe("an effect that has happened", () => {
  async function sent() {
    const parts = world();
    const sending = (chain, name = "sent") =>
      chain.effect(name, parts.note(name), { of: "draft", undo: parts.note("undone") });
    const end = (chain) => pause(chain).done(() => "done", ACCEPT);
    const runtime = await bench();
    const { id } = await runtime.run(end(sending(parts.drafted)), null);
    return { ...parts, sending, end, runtime, id };
  }

  test("is never crossed, moved ahead, or taken for a new one", async () => {
    const { drafted, note, sending, end, runtime, id } = await sent();
    const refusal = (to, options?) => runtime.migrate(id, { to, ...options }).catch(({ message }) => message);
    expect(await refusal(end(sending(drafted.step("early", note("early")))))).toMatch(/go back to "early"/);
    expect(await refusal(sending(pause(drafted)).done(() => 1, ACCEPT))).toMatch(/would be run again/);
    expect(await refusal(end(sending(drafted, "posted")))).toMatch(/has no place/);
    expect(await refusal(end(drafted), { drop: ["sent"] })).toMatch(/The undo that "sent" may yet need/);
    expect(await eventsOf(runtime, id, "run.migrated")).toEqual([]);
  });

  test("keeps its receipt and its undo under a new name", async () => {
    const { log, drafted, sending, runtime, id } = await sent();
    const to = pause(sending(drafted, "posted"))
      .child(
        "later",
        workflow("later").done(() => 1),
      )
      .done(({ posted }) => log.push(posted.value), { evidence: () => false });
    await runtime.migrate(id, { to, rename: { sent: "posted" } });
    expect((await release(runtime, id)).status).toBe("failed");
    expect(log).toEqual(["draft", "sent", "sent", "undone"]);
  });
});

test("a node added in a stretch that the run jumped over has the router choose again", async () => {
  const { log, note } = world();
  const routed = workflow("w").route("way", () => note("way")() && "quick", {
    quick: goto("pause"),
    slow: goto("slow"),
  });
  const slow = routed.step("slow", note("slow"));
  const runtime = await bench();
  const { id } = await runtime.run(
    pause(slow).done(() => 1),
    null,
  );
  await runtime.migrate(id, { to: pause(slow.step("slower", note("slower"))).done(() => 1) });
  expect([(await release(runtime, id)).status, log]).toEqual(["done", ["way", "way"]]);
});

test("whatever is changed, a run is refused or finishes, and nothing is sent twice or unapproved", async () => {
  const PARTS = ["step1", "step2", "check1", "pause1", "pause2", "gate1", "gate2", "child1"];
  const version = fc.shuffledSubarray(PARTS, { minLength: 2 });
  const edited = (parts) =>
    fc
      .tuple(fc.subarray(parts, { minLength: parts.length - 1 }), fc.constantFrom(...PARTS), fc.nat(8))
      .map(([kept, part, at]) => kept.filter((each) => each !== part).toSpliced(at, 0, part));
  const outcomes = { moved: 0, refused: 0 };
  const attempt = async ([before, after], answers) => {
    const sent = [];
    const gate = (chain, name) =>
      chain
        .review(`${name}ok`, { of: "input" })
        .effect(name, () => sent.push(name), { of: "input", requires: [`${name}ok`] });
    const add = (chain, name) =>
      ({
        step: () => chain.step(name, () => 1),
        check: () => chain.validate(name, { of: "input", check: () => true }),
        pause: () => pause(chain, name),
        gate: () => gate(chain, name),
        child: () =>
          chain.child(
            name,
            pause(gate(workflow("inner"), name)).done(() => 1, ACCEPT),
          ),
      })[name.slice(0, -1)]();
    const [v1, v2] = [before, after].map((parts) => parts.reduce(add, workflow("w")).done(() => 1, ACCEPT));
    const runtime = await bench();
    const answer = (result) =>
      result.waiting[0].kind === "review" ? approve(runtime, result) : release(runtime, result.id);
    let result = await runtime.run(v1, 0);
    for (let left = answers; left > 0 && result.status === "waiting"; left--) result = await answer(result);
    fc.pre(result.status === "waiting");
    const drop = before.filter((part) => !after.includes(part)).flatMap((part) => [part, `${part}ok`]);
    const moved = await runtime.migrate(result.id, { to: v2, drop }).catch((error) => {
      expect(error.code).toBe("not_migratable");
    });
    outcomes[moved ? "moved" : "refused"]++;
    for (result = await runtime.resume(result.id); result.status === "waiting"; )
      result = await answer(result);
    expect(result.status).toBe("done");
    expect(sent).toEqual([...new Set(sent)]);
    expect(sent).toEqual(
      expect.arrayContaining((moved ? after : before).filter((part) => /gate|child/.test(part))),
    );
    await runtime.close();
  };
  const pairs = version.chain((parts) => fc.tuple(fc.constant(parts), edited(parts)));
  await fc.assert(fc.asyncProperty(pairs, fc.nat(3), attempt), { seed: 1, numRuns: 80 });
  expect(Math.min(outcomes.moved, outcomes.refused)).toBeGreaterThan(5);
});

test("the invariants catch a migration that keeps an approval for another effect, or returns across a send", async () => {
  const { reviewed, posting, note } = world();
  const early = pause(
    reviewed.effect("first", note("first"), { of: "draft" }).review("second", { of: "draft" }),
  );
  const runtime = await bench();
  const { id } = await approve(
    runtime,
    await approve(runtime, await runtime.run(posting(early, "sent", ["second"]), null)),
  );
  await runtime.migrate(id, { to: posting(early, "wired", ["second"]) });
  const brokenBy = async (enters) => {
    const audit = new Audit(await runtime.plan(id));
    const events = await eventsOf(runtime, id);
    const migrated = events.find(({ type }) => type === "run.migrated");
    migrated.scopes[0].enters = enters;
    const broken = [];
    audit.report = ({ invariant }) => broken.push(invariant);
    for (const event of events.slice(0, events.indexOf(migrated) + 1)) audit.see(event);
    return broken;
  };
  expect(await brokenBy("second")).toEqual([]);
  expect(await brokenBy(undefined)).toEqual(["migration-keeps-approvals-bound"]);
  expect(await brokenBy("editor")).toEqual(["migration-repeats-nothing"]);
});

test("keelson migrate moves all that it can, names the rest, and the runs remember the new file", async () => {
  const source = (nodes) => `import { workflow } from "keelson";
    export default workflow("w")${nodes}.effect("sent", () => 1, { of: "input" }).review("last", { of: "input" })
      .done(() => 1, { evidence: () => true });`;
  const cwd = scratch({
    "v1.js": source(`.review("editor", { of: "input" })`),
    "v2.js": source(`.step("a", () => 1).review("legal", { of: "input" })`),
  });
  const cli = (...args) => keelson(args, { cwd });
  const runs = [];
  for (const input of ["1", "2"]) runs.push((await cli("run", "v1.js", "--input", input, "--json")).json);
  await cli("approve", runs[1].waiting[0].id, "--digest", runs[1].waiting[0].digest);

  const stranded = await cli("resume", runs[1].id, "--file", "v2.js");
  expect(stranded.stdout).toContain(`keelson migrate FILE ${runs[1].id}`);

  const { code, stdout, stderr } = await cli("migrate", "v2.js", "--all", "--rename", "editor=legal");
  expect(code).toBe(1);
  expect(stdout).toContain(
    `${runs[1].id} cannot be migrated. It would have to go back to "a", and "sent" may have`,
  );
  expect(stdout).toContain("Migrated 1 run; 1 cannot be moved.");
  expect(stderr).toBe("");
  expect((await cli("resume", runs[0].id, "--json")).json.waiting[0].id).toBe(`${runs[0].id}/legal`);
});

test("a child that is undoing the branches of a failed join is not started afresh", async () => {
  const doubt = () => Promise.reject(new Error("No reply."));
  const booking = workflow("booking")
    .effect("booked", () => 1, { of: "input", undo: doubt })
    .done(() => 1, ACCEPT);
  const trip = workflow("trip")
    .parallel("both", { booking, car: doubt }, { concurrency: 1 })
    .done(() => 1, ACCEPT);
  const version = (chain) => chain.child("trip", trip).done(() => 1, ACCEPT);
  const runtime = await bench();
  const { id, waiting } = await runtime.run(version(workflow("w")), null);
  expect(waiting.map((each) => each.id)).toEqual([`${id}/trip/undo:1/undo:1`]);
  await expect(runtime.migrate(id, { to: version(workflow("w").step("added", () => 1)) })).rejects.toThrow(
    '"trip" may have changed the world',
  );
});
