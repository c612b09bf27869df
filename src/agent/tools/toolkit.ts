import type { Context } from "../../graph/context.ts";
import type { Workflow } from "../../graph/program.ts";
import { Settings } from "../../graph/settings.ts";
import { workflow } from "../../graph/workflow.ts";
import { USUAL_RESULT_BYTES } from "../governor/govern.ts";
import type { ToolResult } from "../message.ts";
import type { Call } from "./flows.ts";
import type { ToolSet } from "./registry.ts";
import { Toolbox, type ToolFacts } from "./toolbox.ts";

export interface ToolkitOptions<Shared> {
  tools: ToolSet<Shared>;
  /** The most text of a result's `shown`; 4,096 unless set. All of it is stored. */
  maxResultBytes?: number;
}

/** A call that code makes. Its `input` is the arguments, or their JSON text. */
export interface ToolRequest<Shared = unknown> {
  tool: string;
  input?: unknown;
  shared?: Shared;
}

/** Tools for use outside an agent, with the same schemas, reviews and guarantees. */
export interface Toolkit<Shared = unknown> {
  /** Each tool, including those that its MCP servers now list. */
  describe(context: Context): Promise<ToolFacts[]>;
  /** Why a call would be refused, if it would. */
  check(request: ToolRequest<Shared>, context: Context): Promise<string | undefined>;
  /** Runs one call. A refusal, a denial or an error is a result that has `failed`. */
  call: Workflow<ToolRequest<Shared>, ToolResult>;
}

export function toolkit<Shared = unknown>(name: string, options: ToolkitOptions<Shared>): Toolkit<Shared> {
  const settings = new Settings(`The toolkit "${String(name)}"`);
  settings.only(options, ["tools", "maxResultBytes"]);
  const maxBytes = settings.count(options.maxResultBytes ?? USUAL_RESULT_BYTES, "maxResultBytes", 1024);
  const toolbox = new Toolbox(options.tools ?? settings.refuse("it needs tools."), settings, false);
  const callOf = async ({ tool, input = {}, shared }: ToolRequest, context: Context): Promise<Call> => {
    const json = typeof input === "string" ? input : JSON.stringify(input);
    const { raw: _, ...checked } = await toolbox.check(tool, json, await toolbox.list(context));
    return { id: context.key, tool, handle: "out", maxBytes, shared, ...checked };
  };
  return {
    describe: async (context) => toolbox.facts(await toolbox.list(context)),
    check: async (request, context) => (await callOf(request, context)).problem,
    call: workflow<ToolRequest>(name)
      .child("called", toolbox.flow, { input: ({ input }, context) => callOf(input, context) })
      .done(({ called }) => called, { evidence: "caller" }),
  };
}
