import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BIN, launch } from "../support/processes.ts";
import { open, scratch } from "../support/scratch.ts";

const LOG = Array.from({ length: 20_000 }, (_, n) =>
  n === 12_344 ? "10:00:00 ERROR disk é full\n" : `10:00:00 INFO \u001b[32mstep\u001b[0m ${n + 1}\n`,
).join("");

/** A notice starts as JSON does, so a blank line goes before it. */
async function govern(cwd, args, input?) {
  const command = ["-c", 'echo; exec "$@"', "sh", process.execPath, BIN, "govern", ...args];
  const ended = await launch("sh", command, { cwd, input, env: { KEELSON_SCRATCH: cwd } }).ended;
  return { ...ended, stdout: ended.stdout.slice(1) };
}

test("a worker's output is stored whole, shown within the bound, and kept by the name in the notice", async () => {
  const cwd = scratch({ "build.log": LOG });
  const script = `cat build.log | "$0" "$1" govern > shown
    name=$(sed -n 's/.*artifact, name \\("[^"]*"\\).*/\\1/p' shown)
    echo '{"status":"done","files":['"$name"']}' > "$KEELSON_REPORT"`;
  const command = ["sh", "-c", script, process.execPath, BIN];
  const runtime = await open({ mailboxes: { box: { command, cwd, sandbox: false, evidence: () => true } } });
  await runtime.work();
  const { id } = await runtime.resume((await runtime.submit("box", 1)).id);
  const [{ artifacts }] = (await runtime.task(id)).attempts;
  const [, kept] = Object.entries(artifacts).find(([name]) => name.startsWith("files/output-"));
  expect(String(await runtime.read(kept))).toBe(LOG);
  const shown = readFileSync(join(cwd, "shown"));
  expect(shown.length).toBeLessThanOrEqual(4096);
  expect(String(shown)).toMatch(
    /20000 lines.*\n.*--lines A-B, --search TEXT or --select JSONPATH[\s\S]*disk é full/,
  );
  expect(readdirSync(cwd).sort()).toEqual(["build.log", "shown"]);
});

test("a file is read on in place, a small output passes through, and wrong use exits 2", async () => {
  const cwd = scratch({ "a.log": LOG, "a.json": '{"items":[{"id":9007199254740993}]}' });
  const [lines, found, selected, small, notJson, backwards] = await Promise.all([
    govern(cwd, ["a.log", "--lines", "12345-12345"]),
    govern(cwd, ["a.log", "--search", "STEP", "--max-bytes", "1024"]),
    govern(cwd, ["a.json", "--select", "$.items[0].id"]),
    govern(cwd, [], "short\n"),
    govern(cwd, ["a.log", "--select", "$.a"]),
    govern(cwd, ["a.log", "--lines", "9-3"]),
  ]);
  expect(lines.stdout).toBe("12345: 10:00:00 ERROR disk é full\n[Continues at line 12346.]\n");
  expect(found.stdout).toContain("[19999 matches; more are at line");
  expect(Buffer.byteLength(found.stdout)).toBeLessThanOrEqual(1024);
  expect([selected.stdout, small.stdout]).toEqual(["9007199254740993\n[1 matches.]\n", "short\n"]);
  expect([notJson.code, notJson.stderr]).toEqual([2, "keelson: It is not JSON. Use --search or --lines.\n"]);
  expect(backwards.code).toBe(2);
  expect(readdirSync(cwd).sort()).toEqual(["a.json", "a.log"]);
});
