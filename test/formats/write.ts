// Writes the fixtures of the present stored formats: npm run formats. It leaves those that exist alone.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { createRuntime } from "keelson";
import { startPostgres } from "../support/postgres.ts";
import { FIXTURES } from "./fixtures.ts";
import { fill, sample } from "./sample.ts";

async function filled(db) {
  const made = sample();
  const runtime = await createRuntime({ db, ...made.options });
  await fill(runtime, made);
  return runtime;
}

const missing = (kind) => !existsSync(FIXTURES[kind].at(-1)) && FIXTURES[kind].at(-1);
const folder = mkdtempSync(join(tmpdir(), "keelson-formats-"));
const runtime = await filled(join(folder, "runs.db"));
if (missing("export")) await runtime.export(missing("export"));
await runtime.close();
if (missing("sqlite")) writeFileSync(missing("sqlite"), gzipSync(readFileSync(join(folder, "runs.db"))));
rmSync(folder, { recursive: true });

if (missing("postgres")) {
  const server = await startPostgres();
  await (await filled(`${server.url}?schema=fixture`)).close();
  const [{ setting: bin }] = await server.query("SELECT setting FROM pg_config WHERE name = 'BINDIR'");
  const flags = ["--schema=fixture", "--inserts", "--no-owner", "--no-privileges", server.url];
  const sql = execFileSync(join(bin, "pg_dump"), flags, { encoding: "utf8" });
  // Comments name the machine's build, and lines that start with a backslash are for psql.
  writeFileSync(
    missing("postgres"),
    gzipSync(sql.replace(/^(--|\\(un)?restrict |SET transaction_timeout).*\n/gm, "")),
  );
  await server.remove();
}
