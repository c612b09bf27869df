import { createRequire } from "node:module";
import { dirname } from "node:path";

interface Manifest {
  version: string;
  exports: Record<string, string>;
  dependencies: Record<string, string>;
}

const require = createRequire(import.meta.url);

/** This package's package.json. It is found by name, since the build moves modules about. */
export const MANIFEST: Manifest = require("keelson/package.json");
/** This package's folder. */
export const PACKAGE: string = dirname(require.resolve("keelson/package.json"));
