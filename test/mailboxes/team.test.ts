import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { needsSandbox } from "../process/conditions.ts";
import { keelson, ROOT, startKeelson } from "../support/processes.ts";
import { eventually, linesOf, open, scratch } from "../support/scratch.ts";

describe("the team example", () => {
  needsSandbox();

  test("serves eight mailboxes from one process, catches the liar, and drains on SIGTERM", async () => {
    const cwd = scratch();
    const own = (path) => !/[\\/](out|\.keelson)$|\.results\.csv$/.test(path);
    cpSync(join(ROOT, "examples/team"), cwd, { recursive: true, filter: own });
    symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
    const worker = startKeelson(["work", "--json"], { cwd });
    onTestFinished(() => void worker.child.kill("SIGKILL"));
    const submit = (mailbox) => keelson(["submit", mailbox, "--wait", "--json"], { cwd });

    const [backup, portal] = await Promise.all([submit("backup"), submit("portal")]);
    expect([backup.code, backup.json.waiting[0].preview]).toEqual([
      3,
      expect.stringContaining("inbox: Not found in archive"),
    ]);
    expect(backup.json.attempts.map(({ receipts }) => receipts.map(({ state }) => state).join(" "))).toEqual(
      Array(2).fill("queued claimed reported refuted"),
    );
    expect((await keelson(["artifact", backup.json.id, "stdout"], { cwd })).stdout).toContain(
      "Backup complete.",
    );
    writeFileSync(join(cwd, "out/session.txt"), "signed in");
    const [{ id, digest }] = portal.json.waiting;
    expect((await keelson(["approve", id, "--digest", digest], { cwd })).code).toBe(0);

    const mailboxes = ["count", "index", "publish", "invoice", "portal", "disk", "digest"];
    await Promise.all([submit("disk"), submit("digest")]);
    const reader = await open({ db: join(cwd, ".keelson/keelson.db") });
    await eventually(async () => {
      const done = await reader.list({ status: "done" });
      const counts = mailboxes
        .slice(0, 5)
        .map((name) => done.filter(({ mailbox }) => mailbox === name).length);
      expect([counts, new Set(done.map(({ mailbox }) => mailbox))]).toEqual([
        [2, 2, 2, 3, 1],
        new Set(mailboxes),
      ]);
    });
    worker.child.kill("SIGTERM");
    expect(await worker.ended).toMatchObject({ code: 0, json: { mailboxes: { length: 8 } } });

    expect(readFileSync(join(cwd, "out/bulletin.md"), "utf8").match(/^## /gm)).toHaveLength(2);
    expect(readdirSync(join(cwd, "out")).filter((name) => name.startsWith("invoice"))).toHaveLength(3);
    expect(linesOf(join(cwd, "orders.results.csv")).filter((line) => line.includes("set aside"))).toEqual([
      expect.stringContaining("a dozen"),
    ]);
    expect((await reader.notes("index")).version).toBe(2);
    expect((await keelson(["verify"], { cwd })).code).toBe(0);
  }, 120_000);
});
