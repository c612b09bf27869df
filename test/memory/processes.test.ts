import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createRuntime } from "../../src/index.ts";
import { onStores, POOLED, POSTGRES, SQLITE } from "../support/stores.ts";

const WORKER = join(import.meta.dirname, "../fixtures/memory-worker.js");

onStores([SQLITE, POSTGRES, POOLED], "memory and search", (newDb) => {
  test("processes lose no update, and a sync that is killed is finished with no vector made twice", async () => {
    const db = await newDb();
    const exits = [[], ["4"]].map((more) =>
      once(spawn(process.execPath, [WORKER, db, ...more], { stdio: "inherit" }), "exit"),
    );
    expect(await Promise.all(exits)).toEqual([
      [0, null],
      [null, "SIGKILL"],
    ]);
    const runtime = await createRuntime({ db });
    onTestFinished(() => runtime.close());
    expect(await runtime.memory("m").get("count")).toBe(200);
    const index = runtime.index("i", { embedding: (texts) => texts.map((text) => [text.length, 1]) });
    const notes = Array.from({ length: 200 }, (_, n) => ({ source: `${n}`, text: `note ${n}` }));
    // The first call was the probe, and the next two had 64 chunks each.
    expect(await index.sync(notes)).toMatchObject({ unchanged: 200, embedded: 72 });
    expect(await index.search("note", { mode: "vector", limit: 500 })).toHaveLength(200);
  });
});
