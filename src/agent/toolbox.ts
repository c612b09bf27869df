import type { LanguageModelV3FunctionTool } from "@ai-sdk/provider";
import { messageOf } from "../core/error.ts";
import type { Context } from "../graph/context.ts";
import type { Lookup } from "../graph/effect.ts";
import type { Workflow } from "../graph/program.ts";
import { inspect, type Schema, spellIssues } from "../graph/schema.ts";
import type { Settings } from "../graph/settings.ts";
import { workflow } from "../graph/workflow.ts";
import type { RunError } from "../ports/host.ts";
import type { Artifact } from "../values/artifact.ts";
import { clip, excerptOf, SHOWN_BYTES, storeOutput } from "./governor.ts";
import { jsonSchemaOf } from "./json-schema.ts";
import type { ToolResult } from "./message.ts";
import { OUTPUT_TOOLS } from "./output-tools.ts";
import type { EffectTool, ReadTool, Tool } from "./tool.ts";

/** One call that a model asked for. */
export interface Call {
  id: string;
  tool: string;
  /** The name that its output will be stored under. Providers reuse their own ids, so this is ours. */
  handle: string;
  input?: unknown;
  /** Why it will not be run. */
  problem?: string;
  /** The stored output that an output tool was asked about. */
  about?: Artifact;
  shared?: unknown;
}

const REFUSED = "refused_call";

async function resultOf(
  { id, tool, handle }: Call,
  artifact: Artifact,
  context: Context,
  failed = false,
): Promise<ToolResult> {
  return {
    id,
    tool,
    failed,
    shown: await excerptOf(artifact, handle, context),
    stored: { handle, artifact },
  };
}

function readFlow(
  name: string,
  { execute, retry, timeout = "5m" }: ReadTool<unknown, unknown>,
): Workflow<Call, ToolResult> {
  const run = async ({ input: call }: { input: Call }, context: Context): Promise<ToolResult> =>
    resultOf(call, await storeOutput(await execute(call.input, context, call.shared), context), context);
  return workflow<Call>(name)
    .step("output", run, { tool: name, retry, timeout })
    .done(({ output }) => output);
}

function effectFlow(name: string, tool: EffectTool<unknown>): Workflow<Call, ToolResult> {
  const { execute, lookup, idempotent, resource, authorize, retry, timeout } = tool;
  const send = async (input: unknown, context: Context): Promise<Artifact> =>
    storeOutput(await execute(input, context), context);
  const find = async (input: unknown, context: Context): Promise<Lookup<Artifact>> => {
    const answer = (await lookup?.(input, context)) ?? { status: "not_found" };
    return answer.status === "found"
      ? { status: "found", value: await storeOutput(answer.value, context) }
      : answer;
  };
  return workflow<Call>(name)
    .step("arguments", ({ input }) => input.input)
    .effect(
      "sent",
      { send, lookup: lookup && find, idempotent, resource, authorize },
      { of: "arguments", tool: name, retry, timeout },
    )
    .done(
      async ({ input, sent }, context) => {
        const told =
          sent.source === "person"
            ? await storeOutput(sent.value ?? "It happened; its response was lost.", context)
            : sent.value;
        return resultOf(input, told, context);
      },
      { evidence: "caller" },
    );
}

/** An agent's tools: what the model is told of them, and the workflow that runs one call. */
export class Toolbox {
  readonly offered: LanguageModelV3FunctionTool[] = [];
  readonly flow: Workflow<Call, ToolResult>;
  readonly #schemas = new Map<string, Schema>();

  constructor(tools: Readonly<Record<string, Tool<never>>>, settings: Settings) {
    const branches: Record<
      string,
      Workflow<Call, ToolResult> | ((scope: { input: Call }, context: Context) => Promise<ToolResult>)
    > = {};
    for (const [name, tool] of Object.entries(tools)) {
      if (name === REFUSED || name in OUTPUT_TOOLS) settings.refuse(`the tool name "${name}" is reserved.`);
      const definition = tool as ReadTool<unknown, unknown> | EffectTool<unknown>;
      settings.function(definition.execute, `the execute of the tool "${name}"`);
      this.#offer(name, tool, settings);
      branches[name] = definition.kind === "read" ? readFlow(name, definition) : effectFlow(name, definition);
    }
    for (const [name, tool] of this.offered.length > 0 ? Object.entries(OUTPUT_TOOLS) : []) {
      this.#offer(name, tool, settings);
      branches[name] = async ({ input: { id, input, about } }, context) => ({
        id,
        tool: name,
        failed: false,
        shown: await tool.run(input as never, about as Artifact, context),
      });
    }
    branches[REFUSED] = async ({ input: { id, tool, problem = "" } }) => ({
      id,
      tool,
      failed: true,
      shown: clip(problem, SHOWN_BYTES),
    });

    const choose = async ({ input }: { input: Call }, context: Context): Promise<string> => {
      if (input.problem !== undefined) return REFUSED;
      await context.reserve({ calls: 1 });
      return input.tool;
    };
    // An unknown effect never gets here: it waits for a person, so a model is not told that it failed.
    const tell = async (error: RunError, { input }: { input: Call }, context: Context): Promise<ToolResult> =>
      resultOf(input, await storeOutput(`${error.name}: ${error.message}`, context), context, true);
    this.flow = workflow<Call>("call")
      .route("tool", choose, branches, { onError: tell, onDeny: tell })
      .done(({ tool }) => tool, { evidence: "caller" });
  }

  /** Reads a call's arguments. What is wrong with them goes back to the model, and no tool runs. */
  async check(tool: string, json: string): Promise<Pick<Call, "input" | "problem"> & { raw: unknown }> {
    const schema = this.#schemas.get(tool);
    let raw: unknown = {};
    try {
      if (json.trim() !== "") raw = JSON.parse(json);
    } catch (error) {
      return {
        raw,
        problem: `The arguments are not whole, valid JSON (${messageOf(error)}). Call the tool again.`,
      };
    }
    if (!schema)
      return {
        raw,
        problem: `There is no tool "${tool}". The tools are: ${[...this.#schemas.keys()].join(", ") || "none"}.`,
      };
    const result = await inspect(schema, raw);
    return "value" in result
      ? { raw, input: result.value }
      : { raw, problem: `The arguments are not valid: ${spellIssues(result.issues)}` };
  }

  #offer(name: string, { description, input }: Tool<never>, settings: Settings): void {
    const schema =
      settings.schema(input, `the input of the tool "${name}"`) ??
      settings.refuse(`the tool "${name}" needs an input schema.`);
    this.#schemas.set(name, schema);
    this.offered.push({
      type: "function",
      name,
      description,
      inputSchema: jsonSchemaOf(schema, `the input of the tool "${name}"`, settings),
    });
  }
}
