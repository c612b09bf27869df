import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import type { Context } from "../../graph/context.ts";
import { definitionOf, isWorkflow } from "../../graph/program.ts";
import { inspect, onlyChecking, type Schema } from "../../graph/schema.ts";
import type { Settings } from "../../graph/settings.ts";
import type { Artifact } from "../../values/artifact.ts";
import { OUTPUT_TOOLS } from "../governor/output-tools.ts";
import { shorten } from "../governor/text.ts";
import { fromJsonSchema, jsonSchemaOf } from "../json-schema.ts";
import { isAgent } from "../mark.ts";
import type { ToolResult } from "../message.ts";
import { type Call, type CallFlow, effectFlow, type Reviewing, readFlow, workflowFlow } from "./flows.ts";
import { type McpCall, McpServer } from "./mcp.ts";
import { fromSdkTool } from "./sdk-tool.ts";
import type { EffectTool, ReadTool, SdkTool, Tool, ToolReview, WorkflowTool } from "./tool.ts";

export type Offer = NonNullable<LanguageModelV3CallOptions["tools"]>[number];
type Branch = CallFlow | ((scope: { input: Call }, context: Context) => Promise<ToolResult>);
/** Tools by name. */
export type ToolSet<Shared = unknown> = Readonly<Record<string, Tool<Shared> | SdkTool | McpServer>>;
interface Entry {
  reads?: boolean;
  schema: Schema;
  offer(): Promise<Offer>;
  review?: ToolReview<unknown>;
}

export const REFUSED = "refused_call";
const TASK = fromJsonSchema({ type: "object", properties: { task: { type: "string" } }, required: ["task"] });
const MCP_CALL = fromJsonSchema({
  type: "object",
  properties: { tool: { type: "string" }, arguments: { type: "object" } },
  required: ["tool", "arguments"],
});
const ATTEMPTS = ["description", "input", "kind", "execute", "retry", "timeout", "idleTimeout", "pattern"];

/** The tools that an agent was given, checked, with the flow that runs each. */
export class Registry {
  readonly entries = new Map<string, Entry>();
  readonly servers = new Map<string, McpServer>();
  readonly branches: Record<string, Branch> = {};
  readonly #settings: Settings;

  constructor(tools: Readonly<Record<string, object>>, settings: Settings, withOutputTools: boolean) {
    this.#settings = settings;
    for (const [name, given] of Object.entries(tools)) {
      if (!/^[\w-]{1,64}$/.test(name))
        settings.refuse(`a tool's name is 1 to 64 ASCII letters, digits, "_" or "-", not "${name}".`);
      if (given instanceof McpServer) this.#addServer(name, given);
      else this.#addTool(name, given);
    }
    for (const [name, { description, input, run }] of withOutputTools ? Object.entries(OUTPUT_TOOLS) : []) {
      this.#enter(name, description, input);
      this.#branch(name, async ({ input: { id, input, about, maxBytes } }, context) => {
        return {
          id,
          tool: name,
          failed: false,
          shown: await run(input as never, { artifact: about as Artifact, maxBytes, context }),
        };
      });
    }
    this.#branch(REFUSED, async ({ input: { id, tool, problem = "", maxBytes } }) => ({
      id,
      tool,
      failed: true,
      refused: true,
      shown: shorten(problem, maxBytes),
    }));
  }

  #branch(label: string, branch: Branch): void {
    if (Object.hasOwn(this.branches, label))
      this.#settings.refuse(`the tool name "${label}" is taken. Choose another.`);
    this.branches[label] = branch;
  }

  #reviewable(
    name: string,
    reviewing: Omit<Reviewing, "review">,
    review: ToolReview<never> | undefined,
    flow: (reviewing?: Reviewing) => CallFlow,
  ): void {
    if (typeof review === "object")
      this.#settings.only(review, ["when", "role", "expires"], "a tool's review settings");
    // A tool that is always reviewed has no other way to its effect.
    const always = review === true || (typeof review === "object" && !review.when);
    if (!always) this.#branch(name, flow());
    if (review)
      this.#branch(`${name}_reviewed`, flow({ ...reviewing, review: review as ToolReview<unknown> }));
  }

  #enter(
    name: string,
    description: string,
    schema: Schema,
    more: { review?: ToolReview<unknown>; source?: SdkTool; reads?: boolean } = {},
  ): void {
    const {
      type,
      id,
      args,
      inputSchema = schema,
      providerOptions,
      strict,
      inputExamples,
    } = Object(more.source);
    const offer = async (): Promise<Offer> => {
      if (type === "provider") return { type, name, id, args };
      const json = await jsonSchemaOf(inputSchema, `The input of the tool "${name}"`);
      return {
        type: "function",
        name,
        description,
        inputSchema: json,
        providerOptions,
        strict,
        inputExamples,
      };
    };
    this.entries.set(name, { schema, offer, review: more.review, reads: more.reads });
  }

  #addTool(name: string, given: object): void {
    const settings: Settings = this.#settings;
    if (typeof given !== "object" || given === null || isWorkflow(given)) {
      settings.refuse(
        `"${name}" is not a tool. Make one with tool({ description, input, execute }) or tool({ description, workflow }).`,
      );
    }
    if ("workflow" in given) {
      this.#addWorkflow(name, given as WorkflowTool<unknown>);
      return;
    }
    const source = "inputSchema" in given ? given : undefined;
    const tool = source
      ? fromSdkTool(name, source, settings)
      : (given as ReadTool<unknown, unknown> | EffectTool<unknown>);
    const parts =
      tool.kind === "read"
        ? ATTEMPTS
        : [...ATTEMPTS, "review", "lookup", "idempotent", "interruptible", "resource", "authorize"];
    settings.only(tool, parts, `the parts of the ${tool.kind === "read" ? "read" : "effect"} "${name}"`);
    settings.function(tool.execute, `the execute of the tool "${name}"`);
    const schema = settings.schema(tool.input ?? null, `the input of the tool "${name}"`) as Schema;
    this.#enter(name, tool.description, schema, {
      source,
      reads: tool.kind === "read",
      review: tool.kind === "read" ? undefined : tool.review,
    });
    if (tool.kind === "read") this.#branch(name, readFlow(name, tool));
    else
      this.#reviewable(name, { edit: schema }, tool.review, (reviewing) => effectFlow(name, tool, reviewing));
  }

  #addWorkflow(name: string, tool: WorkflowTool<unknown>): void {
    const settings: Settings = this.#settings;
    settings.only(
      tool,
      ["description", "input", "workflow", "budget", "review", "pattern"],
      `the parts of the tool "${name}"`,
    );
    if (!isWorkflow(tool.workflow))
      settings.refuse(`the workflow of the tool "${name}" must end with .done().`);
    const own = definitionOf(tool.workflow).code[0]?.[0]?.schema;
    const agent = isAgent(tool.workflow);
    const described =
      tool.input ??
      (agent ? TASK : own) ??
      settings.refuse(`the tool "${name}" needs an input schema, since its workflow has none.`);
    // The workflow parses its own input, so the arguments are checked here and handed over as they came.
    const schema = tool.input && tool.input !== own ? tool.input : onlyChecking(described);
    const fit = {
      give: (input: unknown): unknown => (described === TASK ? Object(input).task : input),
      take: (output: unknown): unknown => (agent ? Object(output).output : output),
    };
    this.#enter(name, tool.description, schema, { review: tool.review });
    this.#reviewable(name, { edit: schema }, tool.review, (reviewing) =>
      workflowFlow(name, tool, fit, reviewing),
    );
  }

  #addServer(name: string, server: McpServer): void {
    const { review, authorize, retry, timeout = "10m", idleTimeout = "60s" } = server.options;
    const common = {
      execute: (call: unknown, context: Context) => server.call(name, call as McpCall, context),
      retry,
      timeout,
      idleTimeout,
    };
    const check: Reviewing["check"] = async (edited, { input, schema = {} }) => {
      if ((edited as McpCall).tool !== (input as McpCall).tool)
        return ["An edit may change the arguments, but not the tool."];
      const result = await inspect(fromJsonSchema(schema), (edited as McpCall).arguments);
      return "issues" in result ? result.issues : true;
    };
    this.servers.set(name, server);
    this.#branch(`${name}_read`, readFlow(name, { ...common, kind: "read" }));
    const effect = { ...common, authorize: authorize as EffectTool<unknown>["authorize"] };
    this.#reviewable(name, { edit: MCP_CALL, check }, review, (reviewing) =>
      effectFlow(name, effect, reviewing),
    );
  }
}
