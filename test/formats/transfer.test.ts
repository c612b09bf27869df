import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { noPgbouncer, noPostgres, sharedPgbouncer, sharedPostgres } from "../support/postgres.ts";
import { keelson } from "../support/processes.ts";
import { gate, open, scratch, scratchDb } from "../support/scratch.ts";
import { carryOn, fill, sample } from "./sample.ts";

async function filled(db) {
  const made = sample();
  const runtime = await open({ db, ...made.options });
  await fill(runtime, made);
  return runtime;
}

async function expectWhole(db) {
  const made = sample();
  await carryOn(await open({ db, ...made.options }), made);
}

test("a backup of a database in use is a database", async () => {
  const [db, copy] = [scratchDb(), join(scratch(), "new folder/copy.db")];
  await filled(db);
  expect((await keelson(["backup", copy, "--db", db])).code).toBe(0);
  expect(await keelson(["backup", copy, "--db", db])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/is there already/),
  });
  expect(readdirSync(join(copy, ".."))).toEqual(["copy.db"]);
  await expectWhole(copy);
});

test.each(["backup", "export", "import"])("%s does not take a dash for a file's name", async (command) => {
  const [db, cwd] = [scratchDb(), scratch()];
  await open({ db });
  const { code, stderr } = await keelson([command, "-", "--db", db], { cwd });
  expect([code, stderr, readdirSync(cwd)]).toEqual([2, expect.stringMatching(/needs a file/), []]);
});

test.each(["backup", "export"])(
  "an effect in flight during a %s is unknown in the copy, and is not sent again",
  async (way) => {
    const [sending, reply, sent] = [gate(), gate(), []];
    const send = (payload) => {
      sent.push(payload);
      sending.open();
      return reply;
    };
    const flow = workflow("pay")
      .effect("paid", send, { of: "input" })
      .done(() => 1, { evidence: () => true });
    const [runtime, file] = [await open(), scratchDb()];
    const id = await runtime.start(flow, "once");
    await sending;
    await runtime[way](file);
    const copy = await open({ db: way === "backup" ? file : scratchDb(), workflows: [flow] });
    if (way === "export") await copy.import(file);
    expect((await copy.resume(id)).waiting).toMatchObject([{ kind: "effect" }]);
    expect(sent).toEqual(["once"]);
    reply.open();
  },
);

test("an import takes a file as an editor saves it, and nothing of one that is damaged", async () => {
  const folder = scratch();
  const [runtime, target] = [await filled(scratchDb()), await open()];
  await runtime.export(join(folder, "all.jsonl"));
  const text = readFileSync(join(folder, "all.jsonl"), "utf8");
  const importing = (content) => {
    writeFileSync(join(folder, "given"), content);
    return target.import(join(folder, "given"));
  };
  await expect(importing(text.slice(0, text.lastIndexOf("{")))).rejects.toThrow(/cut short or changed/);
  await expect(importing(text.replace("in doubt", "in debt!"))).rejects.toThrow(/cut short or changed/);
  await expect(importing(gzipSync(text).subarray(0, 900))).rejects.toThrow(/cut short or damaged/);
  await expect(importing("")).rejects.toThrow(/not a file that keelson export wrote/);
  await expect(importing("SQLite format 3\0")).rejects.toThrow(/a database, not an export/);
  await expect(importing(text.replace('"format":1', '"format":99'))).rejects.toMatchObject({
    code: "database_newer",
  });
  await expect(target.import(join(folder, "absent"))).rejects.toThrow(/no such file/);
  expect([await target.list(), await target.index("guides").count()]).toEqual([
    [],
    { sources: 0, chunks: 0 },
  ]);

  const saved = `\uFEFF${text.replaceAll("\n", "\r\n")}\r\n`;
  expect(await importing(saved)).toMatchObject({ runs: 6, unfinished: 5, memories: 2, sources: 2 });
  await expect(importing(text)).rejects.toThrow(/needs an empty one/);
});

describe("with PostgreSQL", () => {
  needs(noPostgres);

  test("unfinished runs move from SQLite by the commands, and finish there", async () => {
    const [db, url, file] = [scratchDb(), (await sharedPostgres()).fresh(), join(scratch(), "all.jsonl.gz")];
    await (await filled(db)).close();
    expect((await keelson(["export", file, "--db", db])).stdout).toMatch(
      /6 runs \(5 unfinished\).*\n.*start no worker/,
    );
    expect((await keelson(["import", file, "--db", url, "--json"])).json).toMatchObject({
      runs: 6,
      unfinished: 5,
    });
    await expectWhole(url);
  });
});

describe("behind PgBouncer", () => {
  needs(noPgbouncer);

  test("a backup is a SQLite database", async () => {
    const copy = scratchDb();
    await (await filled((await sharedPgbouncer()).fresh())).backup(copy);
    expect(existsSync(`${copy}-wal`)).toBe(false);
    await expectWhole(copy);
  });
});
