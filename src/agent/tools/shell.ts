import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import type { Context } from "../../graph/context.ts";
import type { Schema } from "../../graph/schema.ts";
import { Settings } from "../../graph/settings.ts";
import { checkEnvironment, checkSandbox, describeExit, type Sandbox } from "../../process/index.ts";
import { type ToolOutput, toolOutput } from "../governor/output.ts";
import { fromJsonSchema } from "../json-schema.ts";
import { type CommandOptions, runWithin } from "./command.ts";
import { type Tool, type ToolReview, tool } from "./tool.ts";

/** What a model asks of the shell. Each choice only takes something away. */
export interface ShellCall {
  command: string;
  timeoutSeconds?: number;
  readOnly?: boolean;
  offline?: boolean;
}

export interface ShellOptions extends CommandOptions {
  /** A `read` if it can change nothing and has no review, and otherwise an `effect`. */
  kind?: "read" | "effect";
  review?: ToolReview<ShellCall>;
  /** What it is for. The model is also told what the sandbox grants. */
  description?: string;
}

const DEFAULT_TIME_MS = 600_000;
/** The command's own limit must come first, so that the model is shown what was printed before it. */
const WIND_DOWN_MS = 30_000;
const UNCONFINED_OUTPUT_BYTES = 16 * 2 ** 20;
const LAST_WORDS = 500;

function canChange(sandbox: Sandbox | false): boolean {
  return sandbox === false || sandbox.network === true || (sandbox.write ?? []).length > 0;
}

/** The model names no paths: one that it chose could be swapped for a link by its own other commands. */
function lessened(sandbox: Sandbox, { readOnly, offline }: ShellCall): Sandbox {
  const { read = [], write = [] } = sandbox;
  return {
    ...sandbox,
    ...(readOnly && { read: [...read, ...write], write: [] }),
    ...(offline && { network: false }),
  };
}

function inputOf({ write = [], network }: Sandbox, timeMs: number): Schema<unknown, ShellCall> {
  const properties = {
    command: { type: "string", minLength: 1 },
    timeoutSeconds: { type: "number", exclusiveMinimum: 0, maximum: timeMs / 1000 },
    ...(write.length > 0 ? { readOnly: { type: "boolean" } } : {}),
    ...(network ? { offline: { type: "boolean" } } : {}),
  };
  const json = { type: "object", properties, required: ["command"], additionalProperties: false };
  return fromJsonSchema(json) as Schema<unknown, ShellCall>;
}

function termsOf(sandbox: Sandbox | false, cwd: string): string {
  const start = `Each call is a new /bin/sh in ${cwd}, and what it leaves running is ended.`;
  if (!sandbox) return start;
  const { read = [], write = [], network } = sandbox;
  const list = (paths: readonly string[]): string => paths.map((path) => resolve(path)).join(", ") || "none";
  return `${start} Readable paths: ${list([...read, ...write])}. Writable paths: ${list(write)}. Network: ${network ? "yes" : "no"}.`;
}

/**
 * A tool that runs a command line in a sandbox. The model is shown its exit and its output. A command that
 * could change something and was killed part-way is an unknown effect, which waits for a person.
 */
export function shell(options: ShellOptions = {}): Tool {
  const settings = new Settings("A shell tool");
  settings.only(options, ["sandbox", "cwd", "env", "kind", "review", "description", "timeout"]);
  const { sandbox = {}, env, review, description = "Runs a command line." } = options;
  if (sandbox !== false) checkSandbox(sandbox, settings);
  checkEnvironment(env, settings);
  if (typeof (options.cwd ?? "") !== "string") settings.refuse("cwd must be a path.");
  const cwd = resolve(options.cwd ?? "");
  const { kind = canChange(sandbox) || review ? "effect" : "read" } = options;
  if (kind !== "read" && kind !== "effect") settings.refuse('kind must be "read" or "effect".');
  if (kind === "read" && canChange(sandbox))
    settings.refuse("it is a read only in a sandbox with nothing writable and no network.");
  if (kind === "read" && review) settings.refuse("only an effect can be reviewed.");
  const times = [options.timeout, sandbox ? sandbox.time : undefined].flatMap(
    (time) => settings.duration(time, "timeout") ?? [],
  );
  const limitMs = times.length > 0 ? Math.min(...times) : DEFAULT_TIME_MS;
  if (limitMs === 0) settings.refuse("timeout must be more than zero.");

  const execute = async (call: ShellCall, context: Context): Promise<ToolOutput> => {
    const confined = sandbox && lessened(sandbox, call);
    const { exit, stdout, stderr } = await runWithin(
      context,
      {
        // One pipe for both outputs keeps them in the order that they were written.
        command: ["/bin/sh", "-c", 'exec /bin/sh -c -- "$1" 2>&1', "sh", call.command],
        cwd,
        env,
        timeMs: Math.min(limitMs, (call.timeoutSeconds ?? Infinity) * 1000),
        ...(confined ? { sandbox: confined } : { outputBytes: UNCONFINED_OUTPUT_BYTES }),
      },
      text,
    );
    const printed = stdout + stderr;
    const status = `The command ${describeExit(exit)}`;
    if (canChange(confined) && (exit.limit || exit.signal)) {
      // A secret could straddle a cut, so only whole lines are quoted.
      const tail = printed.length > LAST_WORDS ? printed.slice(-LAST_WORDS).replace(/^.*/, "") : printed;
      throw new Error(
        `${status}, so what it changed is not known. Its last output: ${tail.trim() || "none"}`,
      );
    }
    const failed = exit.code !== 0 || exit.limit !== undefined;
    return toolOutput([{ type: "text", text: `[${status}]\n${printed}` }], { failed });
  };
  const common = {
    description: `${description} ${termsOf(sandbox, cwd)}`,
    input: inputOf(sandbox || {}, limitMs),
    execute,
    timeout: limitMs + WIND_DOWN_MS,
  };
  return kind === "read"
    ? tool<ShellCall>({ ...common, kind })
    : tool<ShellCall>({ ...common, kind, review, interruptible: true });
}
