import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { fixture, launch, startKeelson } from "./processes.ts";
import { linesOf, open, scratch } from "./scratch.ts";

const patiently = (read) => expect.poll(read, { timeout: 120_000, interval: 20 });

/** `keelson work`, until the test ends. */
export function startWork(config, flags, env = {}) {
  const worker = startKeelson(["work", "--config", fixture(config), ...flags], { env });
  onTestFinished(() => void worker.child.kill("SIGKILL"));
  return worker;
}

/** A worker dies with 50 runs in hand, and `restart` comes while another is taking them up. No one helps. */
export async function expectRecovery({ db, temporal = undefined }, restart) {
  const log = join(scratch(), "log");
  const first = launch(process.execPath, [fixture("holder.js"), JSON.stringify({ db, temporal, log })]);
  onTestFinished(() => void first.child.kill("SIGKILL"));
  await patiently(() => [new Set(linesOf(log)).size, first.output.stdout]).toEqual([50, "acknowledged\n"]);
  first.child.kill("SIGKILL");
  await first.ended;
  const begun = linesOf(log).length;

  const heir = startWork("held-config.js", ["--db", db, ...(temporal ? ["--temporal", temporal] : [])]);
  await patiently(() => linesOf(log).length).toBeGreaterThan(begun);
  // The steps end while the server is away.
  await restart(() => appendFileSync(log, "wake\n"));

  const reader = await open({ db, adopt: false });
  await patiently(() => reader.list({ status: "done", limit: 99 })).toHaveLength(50);
  const outputs = [];
  for (const { id } of await reader.list({ limit: 99 })) {
    expect((await reader.verify(id)).violations).toEqual([]);
    outputs.push((await reader.show(id)).output);
  }
  expect([new Set(outputs).size, heir.child.exitCode]).toEqual([50, null]);
}
