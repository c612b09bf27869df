import { workflow } from "keelson";
import { createClient } from "keelson/client";
import { expect, onTestFinished, test, vi } from "vitest";
import { Random } from "../../src/testing/random.ts";
import { gate } from "../support/scratch.ts";
import { publishing, reaching, refused, site, started } from "./site.ts";

const talking =
  (pause = () => {}) =>
  async (_, { emit }) => {
    for (const text of ["één\n\n", "data: two", "三"]) {
      emit({ type: "text", text });
      emit({ type: "data", data: 1n });
      await pause();
    }
  };

async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

/** Passes on the first bytes of a response, and then fails as a connection does. */
function cut(response, bytes) {
  let left = bytes;
  const transform = (piece, out) => {
    out.enqueue(piece.subarray(0, left));
    left -= piece.length;
    if (left <= 0) out.terminate();
  };
  return new Response(response.body.pipeThrough(new TransformStream({ transform })), response);
}

test("a stream that is resumed from any cursor has no gap and no repeat, for a nested run too", async () => {
  const flow = workflow("talks")
    .parallel("both", { a: talking(), b: talking() })
    .step("after", talking())
    .done(() => 1);
  const { admin, runtime } = await site({ workflows: [flow] });
  const run = await started(admin, { workflow: "talks" }, "done");
  for (const id of [run.id, `${run.id}/both.a`]) {
    const whole = await all(admin.events({ id }));
    expect(whole.map(({ cursor }) => cursor)).toEqual(
      (await all(runtime.stream(id))).map(({ cursor }) => cursor),
    );
    expect(whole.find(({ type }) => type === "data").data).toEqual({ $k: "bigint", v: "1" });
    for (const [at, { cursor }] of whole.entries())
      expect(await all(admin.events({ id, cursor }))).toEqual(whole.slice(at + 1));
  }
  const { cursor } = await admin.graph({ id: run.id });
  const resumed = await admin.raw(`/api/runs/${run.id}/events?cursor=1.0`, {
    headers: { "Last-Event-ID": cursor },
  });
  expect(await resumed.text()).toBe('retry: 1000\n\nevent: end\ndata: {"status":"done"}\n\n');
  await expect(all(admin.events({ id: run.id, cursor: "999.0" }))).rejects.toMatchObject(
    refused("invalid_option", 400),
  );
});

test("the client follows a live run over real connections that are cut at any byte, and through a review", async () => {
  const flow = workflow("live")
    .step(
      "before",
      talking(() => new Promise((resolve) => setTimeout(resolve, 20))),
    )
    .review("ok", { of: "before" })
    .step("after", talking())
    .done(() => 1);
  const { admin, server } = await site({ workflows: [flow] });
  const random = new Random(37);
  let connections = 0;
  const client = createClient({
    url: await server.listen({ port: 0 }),
    token: admin.secret,
    fetch: async (request) => {
      connections++;
      return cut(await fetch(request), random.between(1, 900));
    },
  });
  const { id } = await admin.start({ workflow: "live" });
  const seen = [];
  for await (const item of client.events({ id })) {
    seen.push(item);
    if (item.event?.type === "review.opened")
      await admin.approve({ id: `${id}/ok`, digest: item.event.digest });
  }
  expect(seen).toEqual(await all(admin.events({ id })));
  expect(connections).toBeGreaterThan(10);
});

test("the stream of a nested run ends with it, though its root goes on", async () => {
  const held = gate();
  const flow = workflow("part")
    .parallel("both", { a: () => 1 })
    .step("later", () => held)
    .done(() => 1);
  const { admin } = await site({ workflows: [flow] });
  const id = `${(await admin.start({ workflow: "part" })).id}/both.a`;
  await reaching(admin, id, "done");
  expect(await all(admin.events({ id, cursor: (await admin.graph({ id })).cursor }))).toEqual([]);
  held.open();
});

test("a caller's streams are limited, and end when their token is revoked or the server closes", async () => {
  const { admin, as, runtime, server } = await site({
    workflows: [publishing({ send: () => {} })],
    limits: { streams: 1 },
  });
  const path = `/api/runs/${(await started(admin, { workflow: "post" })).id}/events`;
  const ann = await as("ann", ["viewer"]);
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const first = await ann.raw(path);
  expect((await ann.raw(path)).status).toBe(429);
  await first.body.cancel();
  const [hers, his] = [(await ann.raw(path)).text(), (await admin.raw(path)).text()];
  await runtime.tokens.revoke("ann");
  await vi.advanceTimersByTimeAsync(10_000);
  expect(await hers).not.toMatch(/^(:|event: end)$/m);
  await server.close();
  expect(await his).toMatch(/^:$/m);
});
