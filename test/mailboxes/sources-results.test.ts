import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { fromCsv, fromFolder } from "../../src/mailboxes/sources/index.ts";
import { scratch } from "../support/scratch.ts";

const done = (id, more = {}) => ({ id, status: "done", run: `run-${id}`, attempts: 1, ...more });

function results() {
  const folder = scratch();
  const path = join(folder, "tasks.results.csv");
  const start = () => fromCsv(join(folder, "tasks.csv"));
  return { folder, path, start, rows: () => parse(readFileSync(path), { bom: true, columns: true }) };
}

test("results go beside the source, with times in ISO form and text as text", async () => {
  const { folder, path, start, rows } = results();
  await start().report([
    done("=1+1", { output: { n: 1 }, worker: "w", queuedAt: 0, claimedAt: 1, reportedAt: 2, verifiedAt: 3 }),
    { id: "b", status: "set aside", reason: '@cmd,"x"\ny\0', attempts: 0 },
    done("c", { output: "é".repeat(40_000) }),
  ]);
  const [first, second, third] = rows();
  expect(readFileSync(path, "utf8")[0]).toBe("\ufeff");
  expect(first).toEqual({
    id: "'=1+1",
    status: "done",
    reason: "",
    output: '{"n":1}',
    run: "run-=1+1",
    worker: "w",
    queuedAt: "1970-01-01T00:00:00.000Z",
    claimedAt: "1970-01-01T00:00:00.001Z",
    reportedAt: "1970-01-01T00:00:00.002Z",
    verifiedAt: "1970-01-01T00:00:00.003Z",
    attempts: "1",
  });
  expect([second.reason, third.output]).toEqual(['\'@cmd,"x"\ny\\u0000', `${"é".repeat(32_000)}…`]);
  await fromFolder(join(folder, "inbox/")).report([done("a")]);
  expect(readFileSync(join(folder, "inbox.results.csv"), "utf8")).toContain("run-a");
  expect(fromCsv("tasks.csv", { results: false }).report).toBeUndefined();
});

test("a result is written once, and a task that waited gets another row when it ends", async () => {
  const { start, rows } = results();
  const source = start();
  const waiting = done("-a", { status: "waiting", reason: "login" });
  await source.report([waiting, waiting]);
  await source.report([waiting, done("-a")]);
  await start().report([waiting, done("-a"), done("b")]);
  expect(rows().map(({ id, status }) => `${id} ${status}`)).toEqual(["'-a waiting", "'-a done", "b done"]);
});

test("a file that a crash cut at any byte is made whole by the same report", async () => {
  const { path, start } = results();
  const batch = [done("a"), done("é", { output: 'x,"y"\r\nz\n' })];
  const source = start();
  await source.report(batch);
  const whole = readFileSync(path);
  for (let length = 0; length < whole.length; length++) {
    writeFileSync(path, whole.subarray(0, length));
    await source.report(batch);
    expect(readFileSync(path, "utf8"), `cut at ${length}`).toBe(whole.toString());
  }
});

test.each([
  ["latin1", "", "\\u65e5é"],
  ["utf16le", "\ufeff", "日é"],
])("a file that a person saved again as %s is added to in its own form", async (encoding, mark, output) => {
  const { path, start } = results();
  const source = start();
  await source.report([done("007"), done("é")]);
  const saved = `${mark}status;id;note;run;output\r\ndone;é;seen;run-é;\r\ndone;7;;run-007;`;
  writeFileSync(path, saved, encoding);
  await source.report([done("007"), done("é"), done("c", { output: "日é" })]);
  expect(readFileSync(path, encoding)).toBe(`${saved}\r\n"done";"c";;"run-c";"${output}"\r\n`);
});

test("a deleted file is begun again, and some other file is left alone", async () => {
  const { path, start, rows } = results();
  const source = start();
  await source.report([done("a")]);
  rmSync(path);
  await source.report([done("b")]);
  expect(rows().map(({ id }) => id)).toEqual(["b"]);
  writeFileSync(path, "name,sum\na,1\n");
  await expect(source.report([done("c")])).rejects.toThrow("some other file");
  expect(readFileSync(path, "utf8")).toBe("name,sum\na,1\n");
});
