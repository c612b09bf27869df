import { stat } from "node:fs/promises";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { readDocument } from "../../documents/index.ts";
import { KeelsonError, type Settings } from "../../index.ts";

export const PRIORITIES = ["P0", "P1", "P2", "P3"] as const;

/** P0 is always loaded, P1 if it is relevant and fits, P2 when a model asks for it, and P3 never. */
export type ContextPriority = (typeof PRIORITIES)[number];

/** Something that a model might be told. With neither `text` nor `file`, it is fetched by `load`. */
export interface ContextSource {
  name: string;
  /** Left to `classify` unless set. */
  priority?: ContextPriority;
  description?: string;
  text?: string;
  file?: string;
  /** It is the same for every input, so as a P0 it belongs in the cached prefix. */
  stable?: boolean;
}

/** Instruction files, one for each folder from `root` down to `folder`. */
export interface InstructionLayers {
  root: string;
  /** Relative to `root`, which it is unless set. */
  folder?: string;
  /** `AGENTS.md` unless set. */
  name?: string;
}

const MAX_SOURCES = 2000;

/** Checks a list of sources. Of a P3 only the name is kept, so that its text is not even journaled. */
export function checkSources(
  sources: readonly ContextSource[],
  loads: boolean,
  settings: Settings,
): ContextSource[] {
  if (!Array.isArray(sources) || sources.length > MAX_SOURCES)
    settings.refuse(`sources must be a list of at most ${MAX_SOURCES}. For more, use retrieval.`);
  const names = new Set<string>();
  return sources.map((source: ContextSource) => {
    settings.only(
      source,
      ["name", "priority", "description", "text", "file", "stable"],
      "the parts of a source",
    );
    const { name, priority, text, file, description } = source;
    if (typeof name !== "string" || name === "" || names.has(name))
      settings.refuse(`each source needs a name of its own, not ${JSON.stringify(name)}.`);
    names.add(name);
    if (priority !== undefined && !PRIORITIES.includes(priority))
      settings.refuse(`the priority of "${name}" must be one of ${PRIORITIES.join(", ")}.`);
    if (priority === "P3") return { name, priority };
    if ([text, file, description].some((part) => part !== undefined && typeof part !== "string"))
      settings.refuse(`the text, file and description of "${name}" must be text.`);
    if (text === undefined ? file === undefined && !loads : file !== undefined)
      settings.refuse(`"${name}" needs either text or a file, or else the option load.`);
    return source;
  });
}

/** The instruction files that exist, widest first, as sources that are always loaded. */
export async function layersOf(layers: InstructionLayers, settings: Settings): Promise<ContextSource[]> {
  settings.only(layers, ["root", "folder", "name"], "the parts of layers");
  const { root, folder = ".", name = "AGENTS.md" } = layers;
  const way = relative(resolve(root), resolve(root, folder));
  const steps = way.split(sep).filter(Boolean);
  if (steps[0] === ".." || isAbsolute(way)) settings.refuse(`the folder "${folder}" is outside "${root}".`);
  if (!(await stat(root).catch(() => undefined))?.isDirectory())
    settings.refuse(`there is no folder "${root}".`);
  const found: ContextSource[] = [];
  for (let depth = 0; depth <= steps.length; depth++) {
    const path = [...steps.slice(0, depth), name];
    const file = join(root, ...path);
    // Any trouble but absence is left for the reading to report.
    const present = await stat(file).then(
      ({ size }) => size > 0,
      ({ code }) => code !== "ENOENT" && code !== "ENOTDIR",
    );
    if (present) found.push({ name: path.join("/"), priority: "P0", file, stable: true });
  }
  return found;
}

export async function textOfFile(file: string, signal: AbortSignal): Promise<string> {
  const reading = await readDocument(file, { signal });
  if (reading.status === "read") return reading.document.text;
  throw new KeelsonError("invalid_input", `${file} cannot be read: ${reading.reason}.`);
}
