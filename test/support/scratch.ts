import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createRuntime } from "keelson";
import { onTestFinished, vi } from "vitest";

/** A folder that lasts for one test, holding these files. */
export function scratch(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "keelson-test-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export function scratchDb() {
  return join(scratch(), "runs.db");
}

/** A runtime on a real file, closed when the test ends. */
export async function open(options = {}) {
  const runtime = await createRuntime({ ...options, db: options.db ?? scratchDb() });
  onTestFinished(() => runtime.close({ grace: 0 }));
  return runtime;
}

export async function eventsOf(runtime, id, type?) {
  const events = [];
  for await (const event of runtime.trace(id)) if (!type || event.type === type) events.push(event);
  return events;
}

/** A promise that the test settles. */
export function gate() {
  let open: (value?: unknown) => void;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

/** Rejects when the signal fires, as well-behaved work does. */
export function untilAborted(signal) {
  return new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
}

export function eventually(check) {
  return vi.waitFor(check, { timeout: 30_000, interval: 10 });
}

export function linesOf(path) {
  try {
    return readFileSync(path, "utf8").split("\n").filter(Boolean);
  } catch {
    return [];
  }
}

/** Approves the first review that a result lists, and carries the run on. */
export async function approveFirst(runtime, { id, waiting: [review] }, by?) {
  await runtime.approve(review.id, { digest: review.digest, by });
  return runtime.resume(id);
}
