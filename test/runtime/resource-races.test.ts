import { workflow } from "keelson";
import { expect, onTestFinished, test, vi } from "vitest";
import { Catalog } from "../../src/runtime/catalog.ts";
import { SqlHost } from "../../src/runtime/sql-host.ts";
import { THIS_MACHINE } from "../../src/runtime/this-machine.ts";
import { SqliteStore } from "../../src/stores/sqlite/store.ts";
import { Secrets } from "../../src/values/secrets.ts";
import { eventsOf, eventually, gate, scratchDb } from "../support/scratch.ts";

const accepted = { evidence: () => true };
const sending = (name, send = () => "receipt") =>
  workflow(name)
    .effect("sent", { send, resource: "account" }, { of: "input" })
    .done(() => 1, accepted);

/** A host whose resource is held by an unknown effect, and whose ledger the test may slow down. */
async function held() {
  const store = await SqliteStore.open(scratchDb());
  const settings = { machine: THIS_MACHINE, catalog: new Catalog(), secrets: new Secrets(), leaseMs: 5000 };
  const host = await SqlHost.open(store, { ...settings, models: {} });
  onTestFinished(() => host.close({ grace: 0 }));
  const { waiting } = await host.run(sending("holder", () => Promise.reject(new Error("reset"))));
  return {
    host,
    store,
    acquire: store.acquire.bind(store),
    free: () => host.resolve(waiting[0].id, { resolution: "happened" }),
    reaches: (id, status) => eventually(async () => expect((await host.show(id)).status).toBe(status)),
  };
}

test("a run whose request came too late for the ledger is not put down until the ledger has it", async () => {
  const { host, store, acquire, free, reaches } = await held();
  const slow = gate();
  const ahead = await host.start(
    workflow("ahead")
      .parallel("both", { send: sending("inner"), wait: () => slow })
      .done(() => 1, accepted),
  );
  await eventually(async () => expect(await eventsOf(host, ahead, "effect.blocked")).toHaveLength(1));
  let overtaken = false;
  store.acquire = (resource, holder, head) => {
    if (holder.run === ahead || overtaken) return acquire(resource, holder, head);
    overtaken = true;
    return acquire(resource, holder, "an earlier head");
  };
  const behind = await host.start(sending("behind"));
  await reaches(behind, "waiting");
  await free();
  slow.open();
  await reaches(behind, "done");
});

test("a run that is granted its resource just as it is put down is taken up again", async () => {
  const { host, store, acquire, free, reaches } = await held();
  const [refusal, grant] = [gate(), gate()];
  const answers = [];
  const slow = vi.spyOn(store, "acquire").mockImplementation(async (resource, asker, head) => {
    const holder = await acquire(resource, asker, head);
    answers.push(holder.key === asker.key);
    await (holder.key === asker.key ? grant : refusal);
    return holder;
  });
  const id = await host.start(sending("asker"));
  await eventually(() => expect(answers).toContain(false));
  await free();
  await eventually(() => expect(answers).toContain(true));
  refusal.open();
  await eventually(async () => expect(await eventsOf(host, id, "effect.blocked")).toHaveLength(1));
  slow.mockRestore();
  grant.open();
  await reaches(id, "done");
});

test("a run that never heard of its grant learns of it, though another is ahead of it in the queue", async () => {
  const { host, store, acquire, free, reaches } = await held();
  await free();
  let [first, granted] = [undefined, false];
  store.acquire = async (resource, asker, head) => {
    first ??= asker.run;
    if (granted) return acquire(resource, asker, head);
    if (asker.run !== first) granted = (await acquire(resource, asker, head))?.key === asker.key;
    return undefined;
  };
  const ahead = await host.start(sending("ahead"));
  await eventually(() => expect(first).toBe(ahead));
  await reaches(await host.start(sending("behind")), "done");
  await reaches(ahead, "done");
});

test("an effect that was settled from outside takes no resource while its run is being reloaded", async () => {
  const { host, store, acquire, free } = await held();
  const [slow, flush] = [gate(), gate()];
  onTestFinished(() => flush.open());
  const both = workflow("both").parallel(
    "both",
    { send: sending("inner"), wait: () => slow },
    { join: "partial" },
  );
  const id = await host.start(both.done(() => 1, accepted));
  await eventually(async () => expect(await eventsOf(host, id, "effect.blocked")).toHaveLength(1));
  // While one flush is in flight, the run cannot commit, and so cannot drop what it was doing.
  const commit = store.commit.bind(store);
  const flushing = vi
    .spyOn(store, "commit")
    .mockImplementationOnce((batch) => flush.then(() => commit(batch)));
  const other = host.start(workflow("other").done(() => 1));
  await eventually(() => expect(flushing).toHaveBeenCalled());
  await host.cancel(`${id}/both.send`);
  await free();
  const asking = vi.spyOn(store, "acquire").mockImplementation(acquire);
  await eventually(() => expect(asking.mock.calls.length).toBeGreaterThan(1));
  expect(await store.holder("account")).toBeUndefined();
  flush.open();
  slow.open();
  await other;
});
