import { randomUUID } from "node:crypto";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeEach, describe } from "vitest";
import { needs } from "../support/needs.ts";
import { noPostgres, sharedPostgres } from "../support/postgres.ts";
import { open } from "../support/scratch.ts";

/**
 * Every scenario runs on each of these. `missing` says what must first be installed. `start` gives a function that makes
 * a place: options of `createRuntime`, as JSON, with which runtimes in any process share runs that no other place has.
 * Each is also a flag of the command.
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
];

/**
 * Declares scenarios once for each host. `declare` is given:
 * - `newPlace()`, and `flagsOf(place)` to name it to the command;
 * - `open(options)`, a runtime for this test, in a new place unless the options hold one;
 * - `newFile()`, a path that nothing else uses;
 * - `notOn(host, reason)`, which skips the tests of the enclosing block on a host to which they cannot apply.
 */
export function onEveryHost(title, declare, options = {}) {
  for (const { name, missing, start } of HOSTS) {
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
        flagsOf: (place) => Object.entries(place).flatMap(([flag, value]) => [`--${flag}`, value]),
        open: (given = {}) => open(given.db ? given : { ...newPlace(), ...given }),
        notOn(host, reason) {
          if (!HOSTS.some((each) => each.name === host)) throw new Error(`There is no host ${host}.`);
          if (host === name) beforeEach(({ skip }) => skip(reason));
        },
      });
    });
  }
}
