import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { KeelsonError } from "../core/error.ts";
import type { RuntimeOptions } from "../create-runtime.ts";
import { isWorkflow, type Workflow } from "../graph/program.ts";
import {
  configurationIn,
  isConfiguration,
  loadModule,
  loadWorkflowFile,
  type WorkflowFile,
} from "./workflow-file.ts";

const NAMES = ["ts", "mts", "js", "mjs"].map((ending) => `keelson.config.${ending}`);
const CONFIG_NAME = /\.config\.\w+$/;

export interface ConfigFile {
  path: string;
  options: RuntimeOptions;
  exported: Record<string, unknown>;
}

/** The configuration in the current folder, if there is one. */
export function usualConfig(): string | undefined {
  return NAMES.find((name) => existsSync(name));
}

/** Loads the configuration, and moves to its folder: every relative path in it starts there. */
export async function loadConfig(given?: string): Promise<ConfigFile> {
  const file = given ?? usualConfig();
  if (file === undefined)
    throw new KeelsonError(
      "invalid_option",
      `There is no ${join(".", NAMES[0] ?? "")} here. Write one, or name it with --config.`,
    );
  const absolute = resolve(file);
  if (existsSync(absolute)) process.chdir(dirname(absolute));
  const { path, exported } = await loadModule(absolute, file);
  const options = configurationIn(exported);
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
  const { mailboxes, workflows } = options;
  return { path, options: options === exported ? { mailboxes, workflows } : options, exported };
}

/** Loads a configuration, which has `.config.` in its name, or else a workflow's file. */
export function loadCode(file: string): Promise<ConfigFile | WorkflowFile> {
  return CONFIG_NAME.test(file) ? loadConfig(file) : loadWorkflowFile(file);
}

/** As `loadCode`, for a file that may have been given to `--config`, and so may have any name. */
export async function loadAnyCode(file: string): Promise<ConfigFile | WorkflowFile> {
  if (CONFIG_NAME.test(file) || isConfiguration((await loadModule(file)).exported)) return loadConfig(file);
  return loadWorkflowFile(file);
}

/** The workflows that a file declares. */
export function workflowsIn(file: ConfigFile | WorkflowFile): Workflow[] {
  return [...(file.options.workflows ?? []), ...("workflow" in file ? [file.workflow] : [])];
}

/** Those, and any that only its `server` or `mcp` export offers. A worker needs them all, or it would strand their runs. */
export function workflowsToRun(file: ConfigFile | WorkflowFile): Workflow[] {
  const declared = workflowsIn(file);
  const offered = [file.exported.server, file.exported.mcp].flatMap((each) => Object(each).workflows ?? []);
  return [...new Set(offered.filter((each) => isWorkflow(each) && !declared.includes(each))), ...declared];
}
