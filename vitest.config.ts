import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { EXPORTED } from "./scripts/bundle.js";

// No test uses TLS, and reading a bundle of certificates would be most of the start of each process that they launch.
delete process.env.NODE_EXTRA_CA_CERTS;

/** These replace a module of Node's, and so need a module graph of their own. */
const MOCKING = ["test/mailboxes/sources-{csv,folder}.test.ts"];

export default defineConfig({
  resolve: {
    alias: Object.entries(EXPORTED).map(([name, source]) => ({
      find: new RegExp(`^${name}$`),
      replacement: fileURLToPath(new URL(source, import.meta.url)),
    })),
  },
  test: {
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 3,
    unstubEnvs: true,
    projects: [
      // Loading the library anew for each file would take a fifth of the whole time.
      {
        extends: true,
        test: { name: "shared", include: ["test/**/*.test.ts"], exclude: MOCKING, isolate: false },
      },
      { extends: true, test: { name: "alone", include: MOCKING } },
    ],
  },
});
