import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = (path: string): string => fileURLToPath(new URL(`./src/${path}`, import.meta.url));

// No test uses TLS, and reading a bundle of certificates would be most of the start of each process that they launch.
delete process.env.NODE_EXTRA_CA_CERTS;

/** These replace a module of Node's, and so need a module graph of their own. */
const MOCKING = ["test/mailboxes/sources-{csv,folder}.test.ts"];

export default defineConfig({
  resolve: {
    alias: [
      { find: /^keelson$/, replacement: source("index.ts") },
      { find: /^keelson\/([a-z]+)$/, replacement: source("$1/index.ts") },
    ],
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
