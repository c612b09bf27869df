import { digestOf, signal, workflow } from "keelson";
import { expect, test } from "vitest";
import { publishing } from "../support/flows.ts";
import { approveFirst, eventsOf, gate } from "../support/scratch.ts";
import { onEveryHost } from "./hosts.ts";

onEveryHost("reviews", ({ open, newPlace }) => {
  test.each([[[0, 1, 2]], [[2, 0, 1]], [[1, 2, 0]]])(
    "three branches are answered in the order %j, each alone",
    async (order) => {
      const moved = [];
      const branch = workflow("branch")
        .review("ok", { of: "input" })
        .done(({ input }) => moved.push(input) && input);
      const flow = workflow("flow")
        .map("all", () => [0, 1, 2], branch)
        .done(({ all }) => all.results);
      const runtime = await open();
      const { id, waiting } = await runtime.run(flow);
      for (const [count, index] of order.entries()) {
        const result = await approveFirst(runtime, { id, waiting: [waiting[index]] });
        expect(moved).toEqual(order.slice(0, count + 1));
        expect(result.waiting).toHaveLength(2 - count);
      }
      expect((await runtime.show(id)).output).toEqual([0, 1, 2]);
      expect(await eventsOf(runtime, id, "join.closed")).toHaveLength(1);
    },
  );

  test("an answer reaches a run whose owner is busy, and costs it no work", async () => {
    const place = newPlace();
    let approved = false;
    const passes = [];
    const busy = workflow("busy")
      .loop(
        "n",
        () => 0,
        (n) => passes.push(n) && n + 1,
        { until: () => approved, max: 1e6 },
      )
      .done(({ n }) => n);
    const asking = workflow("asking")
      .review("ok", { of: "input" })
      .done(() => (approved = true));
    const opened = gate();
    const owner = await open({
      ...place,
      onEvent: (event) => event.type === "review.opened" && opened.open(event),
    });
    const running = owner.run(
      workflow("flow")
        .parallel("both", { busy, asking })
        .done(({ both }) => both.results.busy),
      null,
    );
    const { run, digest } = await opened;
    await (await open(place)).approve(`${run}/ok`, { digest });
    const { output } = await running;
    expect(passes).toEqual(Array.from({ length: output }, (_, n) => n));
  });

  test("an edit after approval voids it: revision 2 is validated and reviewed anew", async () => {
    const { flow, send, check } = publishing();
    const runtime = await open({ adopt: false });
    const {
      id,
      waiting: [first],
    } = await runtime.run(flow);
    await runtime.approve(first.id, first);
    await runtime.revise(first.id, { value: "second" });
    const again = await runtime.resume(id);
    expect(again.waiting).toMatchObject([{ revision: 2, payload: "second", digest: digestOf("second") }]);
    expect(check.mock.calls.map(([text]) => text)).toEqual(["first", "second"]);
    await expect(runtime.approve(again.waiting[0].id, first)).rejects.toMatchObject({
      code: "digest_mismatch",
    });
    await expect(runtime.approve(first.id, again.waiting[0])).rejects.toMatchObject({
      code: "already_answered",
    });
    expect(send).not.toHaveBeenCalled();
    await approveFirst(runtime, again);
    expect(send.mock.calls).toEqual([["second"]]);
    await expect(runtime.revise(again.waiting[0].id, { value: "third" })).rejects.toMatchObject({
      code: "already_answered",
    });
  });

  test("an edit that its schema refuses leaves the review open", async () => {
    const runtime = await open();
    const waiting = await runtime.run(publishing().flow);
    await expect(runtime.revise(waiting.waiting[0].id, { value: 5 })).rejects.toMatchObject({
      code: "invalid_input",
    });
    await expect(
      runtime.revise(waiting.waiting[0].id, { value: "x", digest: "stale" }),
    ).rejects.toMatchObject({ code: "digest_mismatch" });
    expect(await runtime.show(waiting.id)).toEqual(waiting);
  });
});

onEveryHost("a signal", ({ open }) => {
  const twice = (ready) =>
    workflow("twice")
      .step("ready", () => ready)
      .wait("one", { answer: signal() })
      .wait("two", { answer: signal() })
      .done(({ one, two }) => [one.value, two.value]);

  test.each([false, 0, "", null, undefined])(
    "that comes before its wait is kept, once for its key, and may be %j",
    async (value) => {
      const ready = gate();
      const flow = twice(ready);
      const runtime = await open();
      const id = await runtime.start(flow, undefined);
      expect(await runtime.signal(id, "answer", value, { key: "k" })).toEqual({ run: id, recorded: true });
      expect(await runtime.signal(id, "answer", value, { key: "k" })).toEqual({ run: id, recorded: false });
      ready.open();
      expect((await runtime.resume(id)).waiting).toEqual([
        { id: `${id}/two`, kind: "signal", for: "first", signals: ["answer"] },
      ]);
      await expect(runtime.signal(id, "answer", "other", { key: "k" })).rejects.toMatchObject({
        code: "key_conflict",
      });
      await runtime.signal(`${id}/two`, "answer", "second");
      expect((await runtime.resume(id)).output).toEqual([value, "second"]);
      expect(await runtime.signal(id, "answer", value, { key: "k" })).toEqual({ run: id, recorded: false });
      await expect(runtime.signal(id, "answer", value)).rejects.toThrow("already ended as done");
      expect((await runtime.verify(id)).violations).toEqual([]);
    },
  );
});

onEveryHost("the first of a signal and a timer", ({ open, newPlace }) => {
  test("is a timer that fell due while no worker ran, though the signal is heard first", async () => {
    const flow = workflow("race")
      .wait("first", { yes: signal(), late: "300ms" })
      .wait("next", { yes: signal() })
      .done(({ first }) => first.name);
    const place = newPlace();
    const starter = await open(place);
    const { id, waiting } = await starter.run(flow, undefined);
    await starter.close();
    await new Promise((resolve) => setTimeout(resolve, (waiting[0].until ?? 0) - Date.now() + 5));
    await (await open(place)).signal(id, "yes");
    expect((await (await open({ ...place, workflows: [flow] })).resume(id)).output).toBe("late");
  });
});
