import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { KeelsonError } from "../core/error.ts";
import type { Invocation } from "./invocation.ts";
import { PACKAGE } from "./manifest.ts";
import { nextSteps, SCRIPTS, shipped, writeProject } from "./new-project.ts";

/** Those that can stand as a project. */
function examples(): string[] {
  const folder = join(PACKAGE, "examples");
  return readdirSync(folder).filter((name) => existsSync(join(folder, name, "workflow.test.ts")));
}

export function init({ terminal }: Invocation, example: string, { dir = "." }: { dir?: string }): number {
  if (example !== "" && !examples().includes(example)) {
    const message = `There is no example "${example}". There are: ${examples().join(", ")}. To name the project's folder, use --dir.`;
    throw new KeelsonError("invalid_option", message);
  }
  const files = writeProject(dir, {
    files: shipped(example ? `examples/${example}` : "templates/starter"),
    scripts: SCRIPTS,
  });
  terminal.result({ folder: dir, files }, () => nextSteps(dir, files));
  return 0;
}
