import { createRequire } from "node:module";

interface Manifest {
  version: string;
  exports: Record<string, string>;
}

/** This package's package.json. It is found by name, since the build moves modules about. */
export const MANIFEST: Manifest = createRequire(import.meta.url)("keelson/package.json");
