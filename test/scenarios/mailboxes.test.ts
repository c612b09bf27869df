import { schedule, workflow } from "keelson";
import { expect, test } from "vitest";
import { z } from "zod";
import { all, doing, submitEach } from "../support/flows.ts";
import { eventsOf, eventually } from "../support/scratch.ts";
import { onEveryHost } from "./hosts.ts";

onEveryHost("mailboxes", ({ open, newPlace }) => {
  test("a task waits in its mailbox until something serves it, is one task for one key, and leaves a receipt at each state", async () => {
    const double = workflow("double", { input: z.string().transform(Number) }).done(({ input }) => input * 2);
    const options = { ...newPlace(), mailboxes: { maths: { workflow: double } } };
    const client = await open(options);
    const { id, created } = await client.submit("maths", "21", { key: "k" });
    expect([created, await client.submit("maths", "21", { key: "k" })]).toEqual([
      true,
      { id, created: false },
    ]);
    await expect(client.submit("maths", "22", { key: "k" })).rejects.toMatchObject({ code: "key_conflict" });
    await expect(client.submit("maths", 21)).rejects.toMatchObject({ code: "invalid_input" });
    await expect(client.submit("math", "21")).rejects.toThrow("There are: maths.");
    await new Promise((resolve) => setTimeout(resolve, 300));
    expect(await client.mailboxes()).toEqual([{ mailbox: "maths", queued: 1, running: 0, waiting: 0 }]);

    await (await open(options)).work();
    expect(await client.resume(id)).toMatchObject({ status: "done", output: 42 });
    const [{ receipts }] = (await client.task(id)).attempts;
    expect(receipts.map(({ state }) => state)).toEqual(["queued", "claimed", "reported", "verified"]);
    expect(receipts[1]).toMatchObject({
      worker: expect.stringContaining(`:${process.pid}:`),
      note: "this process had not yet started serving",
    });
    expect(receipts.map(({ at }) => at)).toEqual(receipts.map(({ at }) => at).sort());
  });

  test("concurrency holds over all processes, a task that waits for a person gives its place up, and a slow claim says why", async () => {
    let [inHand, most] = [0, 0];
    const slow = async () => {
      most = Math.max(most, ++inHand);
      // On a slow machine, the first could otherwise end before the second is admitted.
      await eventually(() => expect(most).toBeGreaterThan(1));
      await new Promise((resolve) => setTimeout(resolve, 60));
      inHand--;
    };
    const flow = workflow("slow")
      .step("before", slow)
      .review("person", { of: "input" })
      .step("after", slow)
      .done(() => "ok");
    const options = { ...newPlace(), mailboxes: { slow: { workflow: flow, concurrency: 2 } } };
    const [first, second] = [await open(options), await open(options)];
    await Promise.all([first.work(), second.work()]);
    const tasks = await submitEach(first, "slow", [1, 2, 3, 4, 5, 6, 7, 8]);
    for (const { waiting } of await all(first, tasks)) await second.approve(waiting[0].id, waiting[0]);
    expect((await all(first, tasks)).map(({ status }) => status)).toEqual(Array(8).fill("done"));
    expect(most).toBe(2);
    const claims = await Promise.all(tasks.map(({ id }) => eventsOf(first, id, "run.claimed")));
    expect(claims.flat().map(({ delay }) => delay)).toContain("its mailbox was at its concurrency of 2");
  });

  test("a rate limit spaces the claims of all processes", async () => {
    const options = {
      ...newPlace(),
      mailboxes: {
        paced: { workflow: doing("w", () => 0), concurrency: 5, rateLimit: { tasks: 4, per: "1s" } },
      },
    };
    const [first, second] = [await open(options), await open(options)];
    const tasks = await submitEach(first, "paced", [1, 2, 3, 4, 5]);
    const began = Date.now();
    await Promise.all([first.work(), second.work()]);
    await all(first, tasks);
    const [last] = await eventsOf(first, tasks[4].id, "run.claimed");
    expect([last.at - began >= 1000, last.delay]).toEqual([true, "its mailbox was at its rate limit"]);
  });

  test("three processes fire each tick of a schedule once", async () => {
    const ticks = [];
    const options = () => ({
      ...place,
      mailboxes: {
        tick: {
          workflow: doing("tick", ({ at }) => ticks.push(String(at))),
          sources: [schedule("* * * * * *", { missed: "all" })],
        },
      },
    });
    const place = newPlace();
    const runtimes = [await open(options()), await open(options()), await open(options())];
    await Promise.all(runtimes.map((runtime) => runtime.work()));
    for (const [index, runtime] of runtimes.entries()) {
      await eventually(() => expect(ticks.length).toBeGreaterThan(index));
      await runtime.close();
    }
    expect([...new Set(ticks)]).toEqual(ticks);
  });

  test("a task for an earlier shape of its mailbox waits, naming the difference, until that shape is served again", async () => {
    const place = newPlace();
    const [old, renamed] = ["before", "after"].map((name) => ({
      ...place,
      mailboxes: {
        box: {
          workflow: workflow("w")
            .step(name, () => name)
            .done(() => name),
        },
      },
    }));
    const { id } = await (await open(old)).submit("box", 0);
    const warnings = [];
    const newer = await open({ ...renamed, onError: ({ message }) => warnings.push(message) });
    await newer.work();
    expect((await newer.show(id)).waiting).toMatchObject([
      { kind: "version", difference: expect.stringContaining('"before" is now "after"') },
    ]);
    expect(warnings).toEqual([expect.stringContaining('1 queued task of "box" will wait')]);
    await (await open(old)).work();
    await eventually(async () => expect((await newer.show(id)).output).toBe("before"));
  });
});

onEveryHost("a task that is handed on", ({ open }) => {
  const spender = doing(
    "spend",
    async (tokens, { reserve, correlation }) => (await reserve({ tokens })) && correlation,
  );

  test("keeps the correlation id, is handed once however often its giver is tried, and spends from its giver's envelope", async () => {
    const giver = workflow("give")
      .step(
        "handed",
        async (_, { submit, attempt, remaining }) => {
          const tasks = [
            await submit("spend", 300, { budget: { tokens: 400 } }),
            await submit("spend", 300, { budget: { tokens: 200 } }),
          ];
          if (attempt === 1) throw new Error("Once more.");
          return { tasks, left: remaining().tokens };
        },
        { retry: { attempts: 2, delay: 1 } },
      )
      .step("more", (_, { submit }) => submit("spend", 1, { budget: { tokens: 401 } }), {
        onExhausted: () => "no room",
      })
      .step("unlimited", (_, { submit }) => submit("spend", 1), { onError: ({ message }) => message })
      .done((scope) => ({ ...scope }));
    const runtime = await open({
      mailboxes: { give: { workflow: giver, budget: { tokens: 1000 } }, spend: { workflow: spender } },
    });
    await runtime.work();
    const { id } = await runtime.submit("give", 0, { correlation: "order-7" });
    const { output } = await runtime.resume(id);
    expect(output).toMatchObject({
      handed: { left: 400 },
      more: "no room",
      unlimited: expect.stringContaining("needs a limit on tokens"),
    });
    expect(await all(runtime, output.handed.tasks)).toMatchObject([
      { output: "order-7" },
      { status: "exhausted" },
    ]);
    expect((await runtime.list({ correlation: "order-7" })).map(({ parent }) => parent)).toEqual([
      id,
      id,
      undefined,
    ]);
  });

  test("is cancelled with its giver, and a chain of them comes to an end", async () => {
    const relay = doing("relay", (n, { submit }) => submit(n < 0 ? "idle" : "relay", n + 1));
    const runtime = await open({ mailboxes: { relay: { workflow: relay }, idle: { workflow: spender } } });
    await runtime.work({ mailboxes: ["relay"] });
    const { id, output } = await runtime.resume((await runtime.submit("relay", -1)).id);
    expect(await runtime.cancel(id)).toEqual({ run: id, recorded: true });
    expect((await runtime.show(output.id)).status).toBe("cancelled");

    const chain = await runtime.submit("relay", 0);
    await eventually(async () =>
      expect(await runtime.list({ correlation: chain.id, status: "exhausted" })).toHaveLength(1),
    );
    expect(await runtime.list({ correlation: chain.id })).toHaveLength(33);
  });
});

onEveryHost("notes", ({ open, newPlace }) => {
  test("lose no write from several processes at once, keep both sides of a conflict, and keep their versions", async () => {
    const place = newPlace();
    const runtimes = [await open(place), await open({ ...place, secrets: { token: "hunter2-hunter2" } })];
    await Promise.all(
      Array.from({ length: 20 }, (_, n) =>
        runtimes[n % 2].changeNotes("ops", { state: { [`k${n}`]: "v" }, decisions: [`d${n}`] }),
      ),
    );
    const { version, state, decisions } = await runtimes[0].notes("ops");
    expect([version, Object.keys(state).length, decisions.length]).toEqual([20, 20, 20]);
    await runtimes[0].changeNotes("ops", { state: { k0: "mine" }, version: 20 });
    const merged = await runtimes[1].changeNotes("ops", {
      state: { k0: "theirs hunter2-hunter2", k1: null },
      version: 20,
    });
    expect([merged.state.k0, "k1" in merged.state, merged.decisions.at(-1)]).toEqual([
      "theirs [secret token]",
      false,
      'Two writers changed "k0" at once. The earlier wrote: mine',
    ]);
    expect((await runtimes[0].notes("ops", 20)).state.k0).toBe("v");
  });
});
