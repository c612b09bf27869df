import { randomUUID } from "node:crypto";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { temporal } from "keelson/temporal";
import { afterAll, beforeEach, describe } from "vitest";
import { needs } from "../support/needs.ts";
import { noPgbouncer, noPostgres, sharedPgbouncer, sharedPostgres } from "../support/postgres.ts";
import { open } from "../support/scratch.ts";
import { noTemporal, sharedTemporal } from "../support/temporal.ts";

/**
 * Every scenario runs on each of these. `missing` says what must first be installed. `start` gives a function that makes
 * a place: options of `createRuntime`, as JSON, with which runtimes in any process share runs that no other place has.
 * `temporal` stands for the option `host`. A host that `isSlow` is left to `npm run test:clusters`.
 */
const HOSTS = [
  {
    name: "SQLite",
    missing: () => false,
    start: async (newFile) => () => ({ db: newFile() }),
  },
  {
    name: "PostgreSQL",
    missing: noPostgres,
    async start() {
      const { fresh } = await sharedPostgres();
      return () => ({ db: fresh() });
    },
  },
  {
    name: "PgBouncer",
    missing: noPgbouncer,
    isSlow: true,
    async start() {
      const { fresh } = await sharedPgbouncer();
      return () => ({ db: fresh() });
    },
  },
  {
    name: "Temporal",
    missing: noTemporal,
    // Each runtime starts a thread for the SDK's sandbox, which takes most of a second.
    isSlow: true,
    promptMs: 3000,
    takenWhileStalled: 3,
    async start(newFile) {
      const { address } = await sharedTemporal();
      return () => ({ db: newFile(), temporal: address });
    },
  },
];

export function openIn({ temporal: address, ...options }) {
  return open({ ...options, host: address && temporal(address) });
}

/**
 * Declares scenarios once for each host. `declare` is given:
 * - `newPlace()`;
 * - `open(options)`, a runtime for this test, in a new place unless the options hold one;
 * - `newFile()`, a path that nothing else uses;
 * - `promptMs`, a time in which a step that does nothing has ended;
 * - `takenWhileStalled`, how many more attempts may be handed to a worker that has stalled, and be lost unrun.
 */
export function onEveryHost(title, declare, options = {}) {
  for (const { name, missing, start, isSlow = false, promptMs = 500, takenWhileStalled = 0 } of HOSTS) {
    if (isSlow !== (process.env.KEELSON_TESTS === "clusters")) continue;
    describe(`on ${name}, ${title}`, options, () => {
      let folder = "";
      let placeMaker = null;
      const newFile = () => {
        folder ||= realpathSync(mkdtempSync(join(tmpdir(), "keelson-test-")));
        return join(folder, randomUUID());
      };
      const newPlace = () => placeMaker();
      needs(missing);
      beforeEach(async () => {
        placeMaker ??= await start(newFile);
      });
      afterAll(() => void (folder && rmSync(folder, { recursive: true, force: true, maxRetries: 3 })));
      declare({
        newPlace,
        newFile,
        open: (given = {}) => openIn(given.db ? given : { ...newPlace(), ...given }),
        promptMs,
        takenWhileStalled,
      });
    });
  }
}
