import { createServer } from "node:http";
import { Rejected, workflow } from "keelson";
import { expect, onTestFinished, test, vi } from "vitest";
import { accepted, lost, sending } from "../support/flows.ts";
import { eventsOf, eventually, gate } from "../support/scratch.ts";
import { onEveryHost } from "./hosts.ts";

onEveryHost("an effect", ({ open }) => {
  test("a dropped response or a timeout is unknown: no retry, and no error route", async () => {
    let posts = 0;
    const server = createServer((request) => ++posts && request.url === "/drop" && request.socket.destroy());
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void server.close().closeAllConnections());
    const post = (path, { signal }) =>
      fetch(`http://127.0.0.1:${server.address().port}${path}`, { method: "POST", signal });
    const runtime = await open();
    for (const path of ["/drop", "/hang"]) {
      const result = await runtime.run(sending(post, { timeout: "1s", onError: () => "failed" }), path);
      expect(result).toMatchObject({
        status: "waiting",
        waiting: [{ kind: "effect", payload: path, sends: 1 }],
      });
    }
    expect(posts).toBe(2);
  });

  test("a response that comes after the timeout settles it", async () => {
    const response = gate();
    const runtime = await open();
    const { id, status } = await runtime.run(sending(() => response, { timeout: 200 }));
    expect(status).toBe("waiting");
    response.open("late receipt");
    await eventually(async () => expect((await runtime.show(id)).output?.value).toBe("late receipt"));
  });

  test("a target that deduplicates is sent the same key again, and a later rejection does not clear the doubt", async () => {
    const send = vi.fn().mockImplementationOnce(lost).mockRejectedValue(new Rejected("gone"));
    expect((await (await open()).run(sending({ send, idempotent: true }))).waiting).toMatchObject([
      { kind: "effect", sends: 2 },
    ]);
    expect(send.mock.calls[1][1].key).toBe(send.mock.calls[0][1].key);
  });

  test("a look-up confirms it, then or when the run is next taken up", async () => {
    const send = vi.fn(lost);
    const lookup = vi.fn(() => ({ status: "not_found" }));
    const runtime = await open();
    const { id, status } = await runtime.run(sending({ send, lookup }));
    expect(status).toBe("waiting");
    lookup.mockReturnValue({ status: "found", value: "seen" });
    expect((await runtime.resume(id)).output).toMatchObject({ source: "lookup", value: "seen" });
    expect(send).toHaveBeenCalledOnce();
  });

  test("cancelling waits for an effect in flight, and does not abort it", async () => {
    const [called, response] = [gate(), gate()];
    const runtime = await open();
    const id = await runtime.start(sending((_, { signal }) => called.open(signal) || response));
    const signal = await called;
    await runtime.cancel(id);
    expect((await runtime.show(id)).status).toBe("running");
    response.open();
    expect((await runtime.resume(id)).status).toBe("cancelled");
    expect(signal.aborted).toBe(false);
    expect(await eventsOf(runtime, id, "effect.confirmed")).toHaveLength(1);
  });
});

onEveryHost("resources", ({ open, newPlace }) => {
  test("effects on one resource run one at a time, across runs and runtimes", async () => {
    const place = newPlace();
    const busy = new Set();
    let overlaps = 0;
    const send = async (name) => {
      if (busy.has(name)) overlaps++;
      busy.add(name);
      await new Promise((resolve) => setTimeout(resolve, 5));
      busy.delete(name);
    };
    const flow = sending({ send, resource: (name) => name });
    const runtimes = [await open(place), await open(place)];
    const results = await Promise.all(
      Array.from({ length: 12 }, (_, n) => runtimes[n % 2].run(flow, n < 8 ? "a" : "b")),
    );
    expect(results.map(({ status }) => status)).toEqual(Array(12).fill("done"));
    expect(overlaps).toBe(0);
  });

  test.each(["happened", "abandon"])(
    "an unknown effect keeps its resource until it is resolved as %s",
    async (resolution) => {
      const send = vi.fn().mockImplementationOnce(lost);
      const flow = sending({ send, resource: "account" });
      const runtime = await open();
      const first = await runtime.run(flow);
      const second = await runtime.run(flow);
      expect(second.waiting).toMatchObject([{ kind: "resource", resource: "account", heldBy: first.id }]);
      expect(send).toHaveBeenCalledOnce();
      await runtime.resolve(first.waiting[0].id, { resolution });
      await eventually(async () => expect((await runtime.show(second.id)).status).toBe("done"));
    },
  );

  test("a run that waits for a resource names its holder, even once it has passed to another run", async () => {
    const flow = sending({ send: lost, resource: "account" });
    const other = workflow("other")
      .effect("sent", { send: lost, resource: "account" }, { of: "input" })
      .done(() => 1, accepted);
    const runtime = await open({ adopt: false });
    const [first, blocked] = [await runtime.run(flow), await runtime.run(other)];
    expect(blocked.waiting).toMatchObject([{ heldBy: first.id }]);
    await runtime.resolve(first.waiting[0].id, { resolution: "happened" });
    const next = await runtime.run(flow);
    expect(next.waiting).toMatchObject([{ kind: "effect" }]);
    expect((await runtime.show(blocked.id)).waiting).toMatchObject([{ kind: "resource", heldBy: next.id }]);
  });
});
