import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { KeelsonError } from "../core/error.ts";
import type { RuntimeOptions } from "../create-runtime.ts";
import { loadModule } from "./workflow-file.ts";

const NAMES = ["ts", "mts", "js", "mjs"].map((ending) => `keelson.config.${ending}`);

export interface ConfigFile {
  path: string;
  options: RuntimeOptions;
}

/** Loads the configuration, and moves to its folder: every relative path in it starts there. */
export async function loadConfig(given?: string): Promise<ConfigFile> {
  const file = given ?? NAMES.find((name) => existsSync(name));
  if (file === undefined)
    throw new KeelsonError(
      "invalid_option",
      `There is no ${join(".", NAMES[0] ?? "")} here. Write one, or name it with --config.`,
    );
  const absolute = resolve(file);
  if (existsSync(absolute)) process.chdir(dirname(absolute));
  const { path, exported } = await loadModule(absolute, file);
  const options = [exported.default, Object(exported.default).default, exported].find(
    (each) => "mailboxes" in Object(each) || "workflows" in Object(each),
  );
  if (!options)
    throw new KeelsonError(
      "invalid_workflow",
      `${file} declares no mailboxes or workflows. It should end with: export default defineConfig({ mailboxes: { … } })`,
    );
  if ("db" in options)
    throw new KeelsonError(
      "invalid_option",
      `${file} names a database, which the other commands would not find. Pass --db instead.`,
    );
  return {
    path,
    options: options === exported ? { mailboxes: options.mailboxes, workflows: options.workflows } : options,
  };
}
