import { defineConfig } from "vitest/config";
import base from "./vitest.config.ts";

// What would take too long in `npm test`: all that needs Temporal, PgBouncer or a bucket, and kills on PostgreSQL.
export default defineConfig({
  resolve: base.resolve,
  test: {
    include: ["test/scenarios/*.test.ts", "test/**/*.cluster.ts"],
    env: { KEELSON_TESTS: "clusters" },
    isolate: false,
    maxWorkers: 3,
    sequence: base.test?.sequence,
    testTimeout: 240_000,
    hookTimeout: 60_000,
  },
});
