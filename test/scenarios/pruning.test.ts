import { List, mailbox, workflow } from "keelson";
import { expect, test } from "vitest";
import { approveFirst, eventually, gate } from "../support/scratch.ts";
import { onEveryHost } from "./hosts.ts";

const long = (word) => `${word} `.repeat(2000);
const storing = workflow("storing")
  .step("stored", ({ input }, { store }) => store(long(`${input} file`)))
  .done(({ input, stored }) => ({
    stored,
    text: long(input),
    list: List.of(long(`${input} item`)).append("last"),
  }));
const reviewing = workflow("reviewing")
  .review("editor", { of: "input" })
  .done(({ input }) => input);

onEveryHost("pruning", ({ open, newPlace }) => {
  test("it removes only runs that have ended and are old enough, and only blobs that nothing else uses", async () => {
    const place = newPlace();
    const runtime = await open(place);
    const [alone, shared, remembered] = await Promise.all(
      ["alone", "shared", "remembered"].map((word) => runtime.run(storing, word)),
    );
    const waiting = await runtime.run(reviewing, shared.output);
    await runtime.memory("files").put("latest", remembered.output.stored);

    expect(await runtime.prune({ olderThan: "1h" })).toEqual({ runs: 0, blobs: 0, bytes: 0 });
    expect(await runtime.prune({ olderThan: 0, workflow: "reviewing" })).toMatchObject({ runs: 0 });
    expect(await runtime.prune({ olderThan: 0, status: "failed" })).toMatchObject({ runs: 0 });
    expect(await runtime.prune({ olderThan: 0, dryRun: true })).toMatchObject({ runs: 3 });
    const pruned = await runtime.prune({ olderThan: 0 });
    expect(pruned.runs).toBe(3);
    expect(pruned.bytes).toBeGreaterThan(5 * long("alone").length);

    expect((await runtime.list()).map(({ id }) => id)).toEqual([waiting.id]);
    await expect(runtime.show(alone.id)).rejects.toMatchObject({ code: "not_found" });
    await expect(runtime.read(alone.output.stored)).rejects.toThrow(/is missing/);
    expect(String(await runtime.read(remembered.output.stored))).toBe(long("remembered file"));
    const { output } = await approveFirst(runtime, waiting);
    expect([output.text, ...output.list]).toEqual([long("shared"), long("shared item"), "last"]);
    expect(String(await runtime.read(output.stored))).toBe(long("shared file"));

    // This process still has the pruned values in hand, and has stored the plan once already.
    const again = await runtime.run(reviewing, alone.output.list);
    const other = await open({ ...place, adopt: false });
    expect([...(await other.show(again.id)).waiting[0].payload]).toEqual([long("alone item"), "last"]);
    expect((await other.verify((await runtime.run(storing, "alone")).id)).violations).toEqual([]);
  });

  test("it keeps an artifact that a running step has stored and not yet returned", async () => {
    const [stored, goOn] = [gate(), gate()];
    const slow = workflow("slow").done(async (_, { store }) => {
      const artifact = await store(long("same file"));
      stored.open();
      await goOn;
      return artifact;
    });
    const runtime = await open();
    await runtime.run(storing, "same");
    const running = runtime.run(slow);
    await stored;
    expect((await runtime.prune({ olderThan: 0 })).runs).toBe(1);
    goOn.open();
    expect(String(await runtime.read((await running).output))).toBe(long("same file"));
  });

  test("a pruned run's key stays taken", async () => {
    const runtime = await open();
    const { id } = await runtime.run(storing, "once", { key: "order-1" });
    await runtime.prune({ olderThan: 0 });
    await expect(runtime.run(storing, "once", { key: "order-1" })).rejects.toMatchObject({
      code: "pruned",
      details: { run: id, status: "done" },
    });
    await expect(runtime.run(storing, "twice", { key: "order-1" })).rejects.toMatchObject({
      code: "key_conflict",
    });
    expect([await runtime.list(), await runtime.prune({ olderThan: 0 })]).toEqual([
      [],
      { runs: 0, blobs: 0, bytes: 0 },
    ]);
  });

  test("a run stays while a task that it handed on does", async () => {
    const giver = workflow("giver").done((_, { submit }) => submit("later", 1));
    const runtime = await open({
      mailboxes: { later: mailbox({ workflow: workflow("later").done(() => 1) }) },
    });
    const { output: task } = await runtime.run(giver);
    for (const dryRun of [true, false]) expect((await runtime.prune({ olderThan: 0, dryRun })).runs).toBe(0);
    await runtime.work();
    await runtime.resume(task.id);
    for (const dryRun of [true, false]) expect((await runtime.prune({ olderThan: 0, dryRun })).runs).toBe(2);
  });

  test.each([0, 30, 30 * 86_400])("a retention of %d is not taken for milliseconds", async (retention) => {
    await expect(open({ retention })).rejects.toThrow(/Give it a unit/);
  });

  test("retention prunes by itself", async () => {
    const runtime = await open({ retention: "1s" });
    const waiting = await runtime.run(reviewing, "kept");
    await runtime.run(storing, "gone");
    await eventually(async () => expect((await runtime.list()).map(({ id }) => id)).toEqual([waiting.id]));
  });
});
