import { expect, test } from "vitest";
import { keelson } from "../support/processes.ts";
import { eventsOf, eventually, open, scratch, scratchDb } from "../support/scratch.ts";

test("a mailbox's task shows its wait in the queue and its worker's time, as the journal has them", async () => {
  const db = scratchDb();
  const command = ["sh", "-c", `sleep 1.2; echo '{"status":"done"}' > "$KEELSON_REPORT"`];
  const box = { command, cwd: scratch(), sandbox: false, work: "read", concurrency: 1, evidence: () => true };
  const runtime = await open({ db, mailboxes: { box } });
  await runtime.submit("box", 1);
  const { id } = await runtime.submit("box", 2);
  await runtime.work();
  await eventually(async () => expect((await runtime.show(id)).status).toBe("done"));
  const events = await eventsOf(runtime, id);
  const claim = events.find(({ type }) => type === "run.claimed");
  const began = events.find(({ call }) => call?.outside);
  const ended = events.find(({ type, attempt }) => type === "attempt.succeeded" && attempt === began.attempt);

  const trace = (...flags) => keelson(["trace", id, "--db", db, "--critical-path", ...flags]);
  const [{ json }, text, wrong] = await Promise.all([
    trace("--json", "--faster", "work=4"),
    trace(),
    trace("--faster", "work=0"),
  ]);
  expect(json).toMatchObject({
    wallMs: events.at(-1).at - events[0].at,
    split: { queue: claim.at - events[0].at, tool: ended.at - began.at, model: 0 },
    whatIf: [{ faster: { work: 4 } }],
  });
  expect(Object.values(json.split).reduce((a, b) => a + b)).toBe(json.wallMs);
  expect(text.stdout).toMatch(/queue .* its mailbox was at its concurrency of 1/);
  expect(text.stdout).toContain("attempts/work twice as fast");
  expect([wrong.code, wrong.stderr]).toEqual([2, expect.stringContaining("a factor of at least 1")]);
});
