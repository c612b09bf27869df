import { defineConfig } from "vitest/config";
import base from "./vitest.config.ts";

// A model on a CPU can take minutes over one prompt.
export default defineConfig({
  ...base,
  test: { include: ["test/live/*.live.ts"], testTimeout: 30 * 60_000 },
});
