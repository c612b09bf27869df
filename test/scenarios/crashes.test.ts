import { userInfo } from "node:os";
import { expect, test } from "vitest";
import { eventsOf, eventually } from "../support/scratch.ts";
import { onEveryHost } from "./hosts.ts";
import { stage } from "./stage.ts";

onEveryHost("after kill -9", (host) => {
  test.each([0, 1, 3])("effect, review, effect, %i deep: each effect runs once", async (depth) => {
    const { command, run, lines } = stage(host, `sandwich${depth}`);
    expect((await run({ killOn: "review.opened" })).signal).toBe("SIGKILL");
    const [{ id }] = (await command("list")).json;
    const [review] = (await command("show", id)).json.waiting;
    expect(review.id).toBe(`${id}${"/inner".repeat(depth)}/check`);
    expect((await command("approve", review.id, "--digest", review.digest)).code).toBe(0);
    expect((await run()).json).toMatchObject({ id, status: "done", output: "sent" });
    expect(lines()).toEqual(["before", "after"]);
  });

  test("a send whose result was never stored is unknown, and is not sent again", async () => {
    const { run, lines } = stage(host, "diesSending");
    expect((await run()).signal).toBe("SIGKILL");
    for (const _ of [1, 2]) {
      expect((await run()).json).toMatchObject({
        status: "waiting",
        waiting: [{ kind: "effect", key: lines()[0] }],
      });
    }
    expect(lines()).toHaveLength(1);
  });

  test("it is sent again, with the same key, if the target deduplicates", async () => {
    const { run, lines } = stage(host, "diesSendingIdempotent");
    expect((await run()).signal).toBe("SIGKILL");
    expect((await run()).json).toMatchObject({ status: "done", output: "response" });
    expect(lines()).toEqual([lines()[0], lines()[0]]);
  });

  test("an effect that had not reached its call is sent, with no one asked", async () => {
    const { run, lines } = stage(host, "diesAuthorizing");
    expect((await run()).signal).toBe("SIGKILL");
    expect((await run()).json.status).toBe("done");
    expect(lines()).toEqual(["asked", "asked", "sent"]);
  });

  test("a budget remembers what was spent, and admits one of five children", async () => {
    const { run } = stage(host, "budgeted");
    expect((await run()).signal).toBe("SIGKILL");
    const { output, usage } = (await run()).json;
    expect(output).toEqual(["done", "exhausted", "exhausted", "exhausted", "exhausted"]);
    expect(usage.tokens).toBe(900);
  });

  test("a new runtime takes the run up unasked, without waiting for the dead worker's lease", async () => {
    const { place, run } = stage(host, "fanOut", { lease: "1h" });
    await run({ killAfterEntry: 3 });
    const { fanOut } = await import("../fixtures/workflows.js");
    const runtime = await host.open({ ...place, workflows: [fanOut] });
    await eventually(async () => expect(await runtime.list()).toMatchObject([{ status: "done" }]));
  });

  test("a nested fan-out, killed after each journal write in turn, gives the same output", async () => {
    const expected = {
      groups: [
        [121, 144, 169],
        [441, 484, 529],
      ],
      doubled: 4,
    };
    for (let entry = 1; ; entry++) {
      const { place, run, lines } = stage(host, "fanOut");
      const first = await run({ killAfterEntry: entry });
      if (!first.signal) {
        expect(first.json.output).toEqual(expected);
        expect(entry).toBeGreaterThan(10);
        return;
      }
      const reader = await host.open(place);
      const [{ id }] = await reader.list();
      const finished = (await eventsOf(reader, id, "attempt.succeeded")).filter(({ scope }) =>
        /squares\.\d$/.test(scope),
      );
      await reader.close();
      expect((await run()).json.output).toEqual(expected);
      for (const { value } of finished)
        expect(lines().filter((line) => line ** 2 === value.json)).toHaveLength(1);
    }
  }, 600_000);
});

onEveryHost("one owner", (host) => {
  test("two processes answer one review at once: one wins, and the other is told", async () => {
    for (const _ of [1, 2, 3]) {
      const { command, run, lines } = stage(host, "sandwich0");
      const { id, waiting } = (await run()).json;
      const yes = ["approve", waiting[0].id, "--digest", waiting[0].digest];
      const no = ["deny", waiting[0].id];
      const [approval, denial] = await Promise.all([command(...yes), command(...no)]);
      expect([approval.code, denial.code].sort()).toEqual([0, 1]);
      const approved = approval.code === 0;
      expect((approved ? denial : approval).json.error).toMatchObject({
        code: "already_answered",
        answer: { answer: approved ? "approve" : "deny", by: userInfo().username },
      });

      const before = (await command("trace", id)).json;
      expect(await command(...(approved ? yes : no))).toMatchObject({ code: 0, json: { recorded: false } });
      expect((await command("trace", id)).json).toEqual(before);
      const endings = await Promise.all([run(), run()]);
      expect(endings.map(({ json }) => json.status)).toEqual(Array(2).fill(approved ? "done" : "denied"));
      expect(lines()).toEqual(approved ? ["before", "after"] : ["before"]);
    }
  });

  async function takeOver(name) {
    const staged = stage(host, name, { lease: "1s" });
    const stale = staged.start();
    await eventually(() => expect(staged.lines()).toHaveLength(1));
    const taken = (await staged.run()).json;
    staged.write("wake");
    // The second line of the log ends in the number of the first attempt that the new owner ran.
    const successor = () => {
      const attempt = Number(staged.lines()[1].split(" ")[1]);
      expect(attempt).toBeGreaterThanOrEqual(2);
      expect(attempt).toBeLessThanOrEqual(2 + host.takenWhileStalled);
      return attempt;
    };
    return { ...staged, taken, stale: (await stale.ended).json, successor };
  }

  test("a worker that stalled past its lease has its abort signal fired", async () => {
    const { taken, stale, lines, successor } = await takeOver("stallsInStep");
    expect([taken.output, stale.output]).toEqual(["from the new owner", "from the new owner"]);
    expect(lines()).toEqual(["attempt 1", `attempt ${successor()}`, "wake", "aborted"]);
  });

  test("its writes are refused", async () => {
    const { place, taken, stale, successor } = await takeOver("stallsThenWrites");
    expect([taken.output, stale.output]).toEqual([successor(), successor()]);
    const events = await eventsOf(await host.open(place), taken.id);
    expect(events.filter(({ attempt }) => attempt === 1).map(({ type }) => type)).toEqual([
      "attempt.started",
      "attempt.lost",
    ]);
  });

  test("it does not send an effect that it had only been authorizing", async () => {
    const { lines, successor } = await takeOver("stallsAuthorizing");
    expect(lines()).toEqual(["asked 1", `asked ${successor()}`, `sent ${successor()}`, "wake"]);
  });

  test("an effect that it had begun is not sent again though a look-up finds nothing, and its receipt settles it", async () => {
    const { taken, run, lines } = await takeOver("stallsSending");
    expect(taken).toMatchObject({ status: "waiting", waiting: [{ kind: "effect", lookups: 3 }] });
    expect((await run()).json).toMatchObject({ status: "done", output: "receipt" });
    expect(lines()).toEqual(["begun", "wake", "landed"]);
  });

  test("processes that race to create one database, and one keyed run, agree", async () => {
    const { run, lines } = stage(host, "locker");
    const results = await Promise.all([run(), run(), run(), run()]);
    expect(new Set(results.map(({ json }) => json.id)).size).toBe(1);
    expect(lines()).toEqual(["in", "out", "in", "out", "in", "out"]);
  });
});

// It only waits, so all hosts do so at once.
onEveryHost(
  "a lease",
  (host) => {
    test("a 10 s step under a 1 s lease starts once, with a rival waiting", async ({
      expect,
      onTestFinished,
    }) => {
      const { run, lines } = stage(host, "slowStep", { lease: "1s" }, onTestFinished);
      const results = await Promise.all([run(), run()]);
      expect(results.map(({ json }) => json.output)).toEqual(["finished", "finished"]);
      expect(lines()).toEqual(["started"]);
    });
  },
  { concurrent: true },
);
