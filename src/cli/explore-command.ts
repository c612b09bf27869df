import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { KeelsonError } from "../core/error.ts";
import { definitionOf } from "../graph/program.ts";
import type { Duration } from "../graph/settings.ts";
import { explore } from "../testing/explorer/explore.ts";
import { withFence, within } from "../testing/explorer/fence.ts";
import { sourceOf } from "../testing/explorer/literals.ts";
import type { Counterexample, ExploreOptions, Finding } from "../testing/explorer/options.ts";
import { describeExploration } from "../testing/explorer/report.ts";
import { sha256 } from "../values/digest.ts";
import type { Invariants } from "../verify/invariants.ts";
import { hinting } from "./hints.ts";
import type { Invocation } from "./invocation.ts";
import { jsonArgument } from "./json-argument.ts";
import { projectValues } from "./project-values.ts";
import { loadWorkflowFile, type WorkflowFile } from "./workflow-file.ts";

export interface ExploreFlags {
  input?: string[];
  bound?: number;
  samples?: number;
  seed?: number;
  time?: Duration;
  allow?: string[];
  real?: string[];
  strict?: boolean;
  replay?: string;
}

const COUNTEREXAMPLES = join(".keelson", "counterexamples");

/** A file may open its connections as it loads, and those must not be real either. It may write where it likes. */
function load(file: string): Promise<WorkflowFile> {
  const fetch = async (): Promise<Response> => {
    throw new Error("Explored code may not fetch while its file loads.");
  };
  return withFence(() => within({ writable: [""], fetch, stopped: () => {} }, () => loadWorkflowFile(file)));
}

/** Steps that print would bury the report, since each may run thousands of times. */
async function quietly<T>(work: () => Promise<T>): Promise<T> {
  const { log, info, debug, warn, error } = console;
  const silent = (): void => {};
  Object.assign(console, { log: silent, info: silent, debug: silent, warn: silent, error: silent });
  return work().finally(() => Object.assign(console, { log, info, debug, warn, error }));
}

function save(workflow: string, { counterexample }: Finding): string | undefined {
  const text = `${JSON.stringify(counterexample, null, 2)}\n`;
  const path = join(COUNTEREXAMPLES, `${workflow}-${sha256(text).slice(0, 8)}.json`);
  try {
    mkdirSync(COUNTEREXAMPLES, { recursive: true });
    writeFileSync(path, text);
    return path;
  } catch {
    // The finding matters more than its file, and --json holds the counterexample too.
    return undefined;
  }
}

export async function exploreFile(
  { terminal }: Invocation,
  file: string,
  flags: ExploreFlags,
): Promise<number> {
  const inputs = flags.input?.map((text) => jsonArgument("--input", text));
  const only =
    flags.replay === undefined ? undefined : (jsonArgument("--replay", `@${flags.replay}`) as Counterexample);
  const { workflow, exported, path } = await load(file);
  const own = (exported.exploration ?? {}) as ExploreOptions;
  if (typeof own !== "object" || Array.isArray(own))
    throw new KeelsonError(
      "invalid_option",
      `The exploration that ${file} exports must be an object of options.`,
    );
  const { bound = own.bound, samples = own.samples, seed = own.seed, time = own.time } = flags;
  const options: ExploreOptions = {
    invariants: exported.invariants as Invariants | undefined,
    ...own,
    ...{ bound, samples, seed, time, only },
    inputs: inputs ?? own.inputs,
    allow: [own.allow ?? [], flags.allow ?? []].flat(),
    values: [own.values ?? [], projectValues(path, sourceOf(definitionOf(workflow), {}))].flat(),
    real: [own.real ?? [], flags.real ?? []].flat(),
  };
  const run = (): ReturnType<typeof explore> => explore(workflow, options);
  const exploration = await (only ? run() : quietly(run));
  const files = exploration.findings.map((finding) => flags.replay ?? save(workflow.name, finding));
  const replays = files.map((saved) =>
    saved === undefined || only ? "" : `Replay it: ${hinting(undefined)("explore", file, "--replay", saved)}`,
  );
  const findings = exploration.findings.map((finding, index) => ({ ...finding, file: files[index] }));
  terminal.result({ ...exploration, findings }, () => describeExploration(exploration, replays));
  const { nodes, edges } = exploration.coverage;
  const isWhole = exploration.exhaustive && nodes.missed.length + edges.missed.length === 0;
  if (flags.strict && !only && !isWhole)
    terminal.note("With --strict, it must be exhaustive and reach every node and edge.");
  return findings.length > 0 || (flags.strict && !only && !isWhole) ? 1 : 0;
}
