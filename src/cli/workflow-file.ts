import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { KeelsonError, messageOf } from "../core/error.ts";
import type { RuntimeOptions } from "../create-runtime.ts";
import { isWorkflow, type Workflow } from "../graph/program.ts";
import { assertInvariants } from "../graph/vocabulary.ts";
import type { Invariants } from "../verify/invariants.ts";
import { importUserFile, LIBRARY } from "./importer.ts";

export interface WorkflowFile {
  path: string;
  workflow: Workflow<unknown>;
  /** From the file's `options` export. */
  options: RuntimeOptions;
  exported: Record<string, unknown>;
}

/** What `keelson run` keeps with a run, so that a later command can carry it on. */
export interface Origin {
  file: string;
  cwd: string;
  model?: string[];
}

/** The first place in the user's own code that an error passed through, which is all of a stack that they need. */
function placeOf(error: unknown): string | undefined {
  const frames = String(Object(error).stack).matchAll(
    /^\s+at (?:.*\(|async )?(?:file:\/\/)?(\/.+?):(\d+):\d+\)?$/gm,
  );
  for (const [, file = "", line] of frames) {
    if (!file.startsWith(LIBRARY) && !file.includes("node_modules"))
      return `line ${line} of ${relative(".", file)}`;
  }
  return undefined;
}

function cannotLoad(file: string, problem: string, details?: KeelsonError["details"]): never {
  throw new KeelsonError("invalid_workflow", `Cannot load ${file}: ${problem}`, { details });
}

/** Loads a TypeScript or JavaScript file. Messages call it `shown`. */
export async function loadModule(
  file: string,
  shown = file,
): Promise<Pick<WorkflowFile, "path" | "exported">> {
  const refuse = cannotLoad.bind(undefined, shown);
  const stat = statSync(file, { throwIfNoEntry: false });
  if (!stat?.isFile()) refuse(stat ? "it is a folder. Name a file." : "there is no such file.");
  const path = realpathSync(file);
  let exported: Record<string, unknown> = {};
  try {
    exported = await importUserFile(path);
  } catch (error) {
    const [message = ""] = messageOf(error).split("\nRequire stack:");
    const place = placeOf(error);
    refuse(
      `${message.trim()}${place && !message.includes(path) ? `\n  (${place})` : ""}`,
      error instanceof KeelsonError ? error.details : undefined,
    );
  }
  return { path, exported };
}

/** The workflow that a module is, or exports by default. */
function defaultWorkflowOf(exported: Record<string, unknown>): Workflow | undefined {
  return [exported, exported.default, Object(exported.default).default].find(isWorkflow);
}

/** The options of a module, read as a configuration. */
export function configurationIn(exported: Record<string, unknown>): RuntimeOptions | undefined {
  return [exported.default, Object(exported.default).default, exported].find(
    (each) => "mailboxes" in Object(each) || "workflows" in Object(each),
  );
}

/** Whether a module is a configuration, whatever its file is called. */
export function isConfiguration(exported: Record<string, unknown>): boolean {
  return !defaultWorkflowOf(exported) && configurationIn(exported) !== undefined;
}

/** Loads a file whose default export is a workflow. */
export async function loadWorkflowFile(file: string): Promise<WorkflowFile> {
  const { path, exported } = await loadModule(file);
  const found = defaultWorkflowOf(exported);
  const all = [...new Set(Object.values(exported).filter(isWorkflow))];
  const workflow = found ?? (all.length === 1 ? all[0] : undefined);
  if (!workflow)
    cannotLoad(
      file,
      isConfiguration(exported)
        ? "it is a configuration, and this needs the file of one workflow."
        : "its default export is not a workflow. It should end with: export default workflow(…)….done(…)",
    );
  return {
    path,
    workflow: workflow as Workflow<unknown>,
    options: (exported.options ?? {}) as RuntimeOptions,
    exported,
  };
}

/** The file's `invariants` export, if it has one. */
export function invariantsIn({ exported: { invariants } }: WorkflowFile): Invariants | undefined {
  if (invariants !== undefined) assertInvariants(invariants);
  return invariants;
}

export function originOf(text: string | undefined): Origin | undefined {
  try {
    const origin = JSON.parse(text ?? "");
    return typeof origin.file === "string" && typeof origin.cwd === "string" ? origin : undefined;
  } catch {
    return undefined;
  }
}

function projectAround(folder: string): string | undefined {
  if (existsSync(join(folder, "package.json"))) return folder;
  return dirname(folder) === folder ? undefined : projectAround(dirname(folder));
}

/** A database may come from anywhere, so it can have only this project's files loaded, or those run from here. */
export function isInProject({ file, cwd }: Origin): boolean {
  const here = resolve(".");
  const path = relative(projectAround(here) ?? here, file);
  return existsSync(file) && (cwd === here || !(path.startsWith(`..${sep}`) || isAbsolute(path)));
}
