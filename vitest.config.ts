import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = (path: string): string => fileURLToPath(new URL(`./src/${path}`, import.meta.url));

// No test uses TLS, and reading a bundle of certificates would be most of the start of each process that they launch.
delete process.env.NODE_EXTRA_CA_CERTS;

export default defineConfig({
  resolve: {
    alias: [
      { find: /^keelson$/, replacement: source("index.ts") },
      { find: /^keelson\/(documents|testing)$/, replacement: source("$1/index.ts") },
    ],
  },
  test: {
    include: ["test/**/*.test.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 3,
  },
});
