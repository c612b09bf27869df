import { readFile } from "node:fs/promises";
import { z } from "zod";
import { KeelsonError, messageOf } from "../../core/error.ts";
import type { Role } from "../../core/events.ts";
import type { Json, Status } from "../../core/ref.ts";
import { parse } from "../../graph/schema.ts";
import type { Usage } from "../../ports/host.ts";

export const FORMAT = "keelson-recording";
export const VERSION = 1;

/** Each kind of exchange, as a message names it. */
export const KINDS = {
  model: "model call",
  step: "model call",
  listing: "listing of MCP tools",
  tool: "tool call",
  authorize: "refusal to authorize",
  send: "effect",
  lookup: "look-up",
  acceptance: "acceptance check",
  review: "review",
  signal: "signal",
  resolve: "unknown effect",
  raise: "raise of a budget",
  cancel: "cancellation",
} as const;

/** One thing that a run asked of the world, and what came back. Its values are in the codec's form. */
export interface Exchange {
  /** The path of the node within the run. */
  node: string;
  kind: keyof typeof KINDS;
  /** For a `step`, which of the node's functions called a model. */
  role?: Role;
  asked?: Json;
  answer?: Json;
  error?: Json;
  spent?: Partial<Usage>;
}

/** All that a run took from outside its own code. It is plain JSON. */
export interface Recording {
  format: typeof FORMAT;
  version: typeof VERSION;
  workflow: string;
  run: string;
  /** The first model that was called, as `provider:id`. */
  model?: string;
  input: Json;
  /** In the order in which they were answered. */
  exchanges: Exchange[];
  /** The branches that a join closed without. */
  overtaken: string[];
  /** The nodes whose work was cut off by a cancellation or a deadline. */
  interrupted: { node: string; role: Role }[];
  ending: { status: Status; output?: Json; error?: Json };
  /** Base64, by digest. */
  artifacts: Record<string, string>;
}

/** The branches around a path that lost a race. */
export function overtakenBy(recording: Pick<Recording, "overtaken">, path: string): string[] {
  return recording.overtaken.filter((branch) => path === branch || path.startsWith(`${branch}/`));
}

function schemaOf(): z.ZodType {
  const kind = z.enum(Object.keys(KINDS));
  return z.looseObject({
    workflow: z.string(),
    run: z.string().regex(/^[^/]+$/),
    model: z.string().optional(),
    input: z.json(),
    exchanges: z.array(z.looseObject({ node: z.string(), kind })),
    overtaken: z.array(z.string()),
    interrupted: z.array(z.object({ node: z.string(), role: z.string() })),
    ending: z.looseObject({ status: z.string() }),
    artifacts: z.record(z.string(), z.string()),
  });
}

/** Checks a recording, or reads one from a file. */
export async function readRecording(source: Recording | string | URL): Promise<Recording> {
  const isPath = typeof source === "string" || source instanceof URL;
  const what = isPath ? `The recording ${source}` : "The recording";
  const refuse = (problem: string): never => {
    throw new KeelsonError("invalid_input", `${what} ${problem}`);
  };
  const given: unknown = isPath
    ? await readFile(source, "utf8")
        .then(JSON.parse)
        .catch((error: unknown) => refuse(`cannot be read: ${messageOf(error)}`))
    : source;
  const { format, version } = Object(given);
  if (format !== FORMAT) refuse("was not made by record() or `keelson record`.");
  if (version !== VERSION)
    refuse(`is of version ${version}, and this Keelson reads version ${VERSION}. Record the run again.`);
  await parse(schemaOf(), given, "invalid_input", what);
  return given as Recording;
}
