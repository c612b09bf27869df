import { createServer as createHttpServer } from "node:http";
import { text } from "node:stream/consumers";
import { createServer } from "keelson/server";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test } from "vitest";
import { eventsOf, eventually, open, scratchDb } from "../support/scratch.ts";
import { publishing, site, started } from "./site.ts";

const [OLD, NEW] = ["a", "b"].map((letter) => `whsec_${btoa(letter.repeat(32))}`);
const post = publishing({ send: () => Promise.reject(new Error("The line went dead.")) });

/** Answers with each of `statuses` in turn, and then with 204. */
async function receiver(...statuses) {
  const got = [];
  const http = createHttpServer(async (request, response) => {
    got.push({ headers: request.headers, body: await text(request) });
    response.writeHead(statuses.shift() ?? 204).end();
  });
  await new Promise((resolve) => http.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void http.close().closeAllConnections());
  return { got, url: `http://127.0.0.1:${http.address().port}/a-private-path` };
}

function noticesReach(runtime, ...statuses) {
  return eventually(async () => {
    const runs = await runtime.list({ search: "keelson-notice" });
    expect(runs.map(({ status }) => status)).toEqual(statuses);
    return runs;
  });
}

test("a review and an unknown effect are each told once, signed with every secret, and without their payload", async () => {
  const { got, url } = await receiver();
  const { admin, runtime, errors } = await site({
    workflows: [post],
    webhooks: [{ url, secret: [OLD, NEW] }],
    origins: ["https://ops.example.test"],
  });
  const { id, waiting } = await started(admin, { workflow: "post", input: "a private text" });
  await noticesReach(runtime, "done");
  await admin.approve({ id: waiting[0].id, digest: waiting[0].digest });
  const [latest] = await noticesReach(runtime, "done", "done");

  for (const secret of [OLD, NEW])
    expect(got.map(({ body, headers }) => new Webhook(secret).verify(body, headers))).toMatchObject([
      {
        type: "review.opened",
        data: { id: `${id}/editor`, role: "editor", url: `https://ops.example.test/#/inbox/${id}%2Feditor` },
      },
      { type: "effect.unknown", data: { run: id, workflow: "post" } },
    ]);
  expect(() => new Webhook(NEW).verify(`${got[0].body} `, got[0].headers)).toThrow("No matching signature");
  const events = await eventsOf(runtime, latest.id);
  expect(events.filter(({ type }) => type === "effect.confirmed")).toHaveLength(1);
  expect(JSON.stringify([got, events, await runtime.plan(latest.id)])).not.toMatch(/private|whsec/);
  expect(errors).toEqual([]);
});

test("a delivery in doubt is made again under its id, by the next server if this one has gone", async () => {
  const [db, { got, url }] = [scratchDb(), await receiver(500)];
  const options = {
    db,
    workflows: [post],
    webhooks: [{ url, secret: NEW, retry: { attempts: 3, delay: 700 } }],
  };
  const first = await site(options);
  await started(first.admin, { workflow: "post" });
  await eventually(() => expect(got).toHaveLength(1));
  await first.server.close();
  await first.runtime.close();

  const [second] = await Promise.all([site(options), site(options)]);
  await noticesReach(second.runtime, "done");
  expect(got.map(({ body, headers }) => [body, headers["webhook-id"]])).toEqual(
    Array(2).fill([got[0].body, got[0].headers["webhook-id"]]),
  );
});

test("a receiver that does not drop repeats gets none, and no notice is sent about a notice", async () => {
  const [strict, gone] = [await receiver(500), await receiver(410)];
  const { admin, runtime } = await site({
    workflows: [post],
    webhooks: [
      { url: strict.url, secret: NEW, idempotent: false },
      { url: gone.url, secret: NEW },
    ],
  });
  await started(admin, { workflow: "post" });
  await noticesReach(runtime, "failed", "waiting");
  await started(admin, { workflow: "post" });
  await noticesReach(runtime, "done", "done", "failed", "waiting");
  expect([strict.got.length, gone.got.length]).toEqual([2, 2]);
  expect((await admin.inbox({ kind: "effect" })).items).toMatchObject([
    { gist: expect.stringContaining("answered 500") },
  ]);
});

test("a weak secret or an odd address is refused at once", async () => {
  const [runtime, { url }] = [await open({ db: ":memory:" }), await receiver()];
  expect(() => createServer(runtime, { webhooks: [{ url, secret: "whsec_c2hvcnQ=" }] })).toThrow("24 to 64");
  expect(() => createServer(runtime, { webhooks: [{ url: "not a URL", secret: NEW }] })).toThrow("https://");
});
