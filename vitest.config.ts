import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { EXPORTED } from "./scripts/bundle.js";

// No test uses TLS, and reading a bundle of certificates would be most of the start of each process that they launch.
delete process.env.NODE_EXTRA_CA_CERTS;

/** These replace a module of Node's, and so need a module graph of their own. */
const MOCKING = ["test/mailboxes/sources-{csv,folder}.test.ts"];

const COMMON = {
  testTimeout: 60_000,
  hookTimeout: 60_000,
  unstubEnvs: true,
  // Nearly all that a test allocates is soon garbage, and a small young generation is swept far more often.
  execArgv: ["--min-semi-space-size=32", "--max-semi-space-size=32"],
};

const resolve = {
  alias: Object.entries(EXPORTED).map(([name, source]) => ({
    find: new RegExp(`^${name}$`),
    replacement: fileURLToPath(new URL(source, import.meta.url)),
  })),
};

/** Files that kill processes take long for their size. Begun last, they would end with the other workers idle. */
class KillsFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const kills = ({ moduleId }: TestSpecification): number => Number(/(kills|crashes)\./.test(moduleId));
    return (await super.sort(files)).sort((a, b) => kills(b) - kills(a));
  }
}

export default defineConfig({
  resolve,
  test: {
    // Tests wait on timers and processes for much of their time, so this is more than two cores would suggest.
    maxWorkers: 4,
    sequence: { sequencer: KillsFirst },
    // They do not extend this configuration, since its maxWorkers would then overrule the command line's.
    projects: [
      // Loading the library anew for each file would take a fifth of the whole time.
      {
        resolve,
        test: { ...COMMON, name: "shared", include: ["test/**/*.test.ts"], exclude: MOCKING, isolate: false },
      },
      { resolve, test: { ...COMMON, name: "alone", include: MOCKING } },
    ],
  },
});
