import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, test } from "vitest";
import { needs } from "../support/needs.ts";
import { noPostgres, sharedPostgres } from "../support/postgres.ts";
import { open, scratchDb } from "../support/scratch.ts";
import { FIXTURES } from "./fixtures.ts";
import { carryOn, sample } from "./sample.ts";

const named = (paths) => paths.map((path) => [basename(path), path]);

async function resumed(db, prepare = async (_) => {}) {
  const made = sample();
  const runtime = await open({ db, ...made.options });
  await prepare(runtime);
  await carryOn(runtime, made);
}

test.each(named(FIXTURES.sqlite))("%s opens whole, and its runs resume", async (_, path) => {
  const db = scratchDb();
  writeFileSync(db, gunzipSync(readFileSync(path)));
  await resumed(db);
});

test.each(named(FIXTURES.export))("%s imports whole, and its runs resume", async (_, path) => {
  await resumed(scratchDb(), (runtime) => runtime.import(path));
});

describe("on PostgreSQL", () => {
  needs(noPostgres);
  test.each(named(FIXTURES.postgres))("%s opens whole, and its runs resume", async (_, path) => {
    const { url, query } = await sharedPostgres();
    await query(`DROP SCHEMA IF EXISTS fixture CASCADE; ${gunzipSync(readFileSync(path))}`);
    await resumed(`${url}?schema=fixture`);
  });
});
