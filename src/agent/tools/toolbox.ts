import { KeelsonError, messageOf } from "../../core/error.ts";
import type { Context } from "../../graph/context.ts";
import { inspect, spellIssues } from "../../graph/schema.ts";
import type { Settings } from "../../graph/settings.ts";
import { agentPart } from "../../graph/workflow.ts";
import type { RunError } from "../../ports/host.ts";
import { govern } from "../governor/govern.ts";
import { roundedIn } from "../governor/json-text.ts";
import { storeOutput } from "../governor/output.ts";
import { OUTPUT_TOOLS } from "../governor/output-tools.ts";
import { fromJsonSchema, type JsonSchema } from "../json-schema.ts";
import type { ToolResult } from "../message.ts";
import type { Call, CallFlow } from "./flows.ts";
import type { ListedTool } from "./mcp.ts";
import { type Offer, REFUSED, Registry } from "./registry.ts";
import type { ToolReview } from "./tool.ts";

/** What is known of a tool without calling it. */
export interface ToolFacts {
  name: string;
  /** Its key in `tools`, which for a tool of an MCP server is the server's. */
  key: string;
  description: string;
  /** The JSON Schema of its arguments. */
  schema: JsonSchema;
  /** It only looks. */
  reads: boolean;
}

type Checked = Pick<Call, "route" | "input" | "written" | "problem" | "schema">;

async function routeOf(name: string, review: ToolReview<never> | undefined, input: unknown): Promise<string> {
  const when = typeof review === "object" ? (review.when ?? true) : review;
  // Only a plain no spares a call its review.
  const waived = !when || (typeof when === "function" && (await when(input as never)) === false);
  return waived ? name : `${name}_reviewed`;
}

/** An agent's tools: what the model is told of them, the check of each call, and the workflow that runs one. */
export class Toolbox {
  readonly flow: CallFlow;
  readonly #tools: Registry;
  readonly #offers = new Map<string, Offer>();

  constructor(tools: Readonly<Record<string, object>>, settings: Settings, withOutputTools: boolean) {
    this.#tools = new Registry(tools, settings, withOutputTools);
    const choose = async ({ input }: { input: Call }, context: Context): Promise<string> => {
      if (input.route !== REFUSED) await context.reserve({ calls: 1 });
      return input.route;
    };
    // An unknown effect never gets here: it waits for a person, so a model is not told that it failed.
    const tell = async (
      { name, message, wholeMessage }: RunError,
      { input }: { input: Call },
      context: Context,
    ): Promise<ToolResult> => {
      const text = typeof wholeMessage === "string" ? wholeMessage : message;
      const said = name === "KeelsonError" ? text : `${name}: ${text}`;
      return govern(input, { ...(await storeOutput(said, context)), failed: true }, context);
    };
    this.flow = agentPart<Call>({ part: "call" }, "call")
      .route("tool", choose, this.#tools.branches, { onError: tell, onDeny: tell })
      .done(
        ({ input, tool: result }, { emit }) => {
          emit({
            type: "tool-result",
            id: input.handle,
            tool: result.tool,
            shown: result.shown,
            failed: result.failed,
          });
          return result;
        },
        { evidence: "caller" },
      );
  }

  /** Asks each MCP server for its tools. */
  async list(context: Context): Promise<ListedTool[]> {
    const listed = (
      await Promise.all([...this.#tools.servers].map(([name, server]) => server.list(name, context)))
    ).flat();
    const twin = listed.find(
      ({ name }, index) =>
        this.#tools.entries.has(name) || listed.findIndex((other) => other.name === name) !== index,
    );
    if (twin)
      throw new KeelsonError(
        "invalid_option",
        `Two tools are named "${twin.name}". Give the server "${twin.server}" another name.`,
      );
    return listed;
  }

  /** The output tools are offered only once there is something to use them on. */
  async offers(listed: readonly ListedTool[], withOutputTools: boolean): Promise<Offer[]> {
    for (const [name, entry] of this.#tools.entries)
      if (!this.#offers.has(name)) this.#offers.set(name, await entry.offer());
    const remote = listed.map(
      ({ name, description, schema }): Offer => ({
        type: "function",
        name,
        description,
        inputSchema: schema,
      }),
    );
    return [...remote, ...this.#offers.values()].filter(
      ({ name }) => withOutputTools || !Object.hasOwn(OUTPUT_TOOLS, name),
    );
  }

  /** Its tools, apart from the output tools. */
  async facts(listed: readonly ListedTool[]): Promise<ToolFacts[]> {
    const remote = new Map(listed.map((tool) => [tool.name, tool]));
    return (await this.offers(listed, false)).map((offer) => {
      const { name, description = "", inputSchema: schema = {} } = Object(offer);
      const { reads } = remote.get(name) ?? this.#tools.entries.get(name) ?? {};
      return { name, key: remote.get(name)?.server ?? name, description, schema, reads: reads === true };
    });
  }

  /** Reads a call's arguments and picks its flow. What is wrong goes back to the model, and no tool runs. */
  async check(
    tool: string,
    json: string,
    listed: readonly ListedTool[],
    isOffered: (name: string) => boolean = () => true,
  ): Promise<Checked & { raw: unknown }> {
    const refuse = (problem: string, raw: unknown = {}): Checked & { raw: unknown } => ({
      route: REFUSED,
      problem,
      raw,
    });
    let raw: unknown;
    try {
      raw = json.trim() === "" ? {} : JSON.parse(json);
    } catch (error) {
      return refuse(`The arguments are not whole, valid JSON (${messageOf(error)}). Call the tool again.`);
    }
    if (typeof raw !== "object" || raw === null || Array.isArray(raw))
      return refuse("The arguments must be a JSON object.");
    const rounded = roundedIn(json);
    if (rounded) return refuse(`The number ${rounded} is too large to pass on exactly. Give it as a string.`);
    const entry = this.#tools.entries.get(tool);
    const remote = listed.find(({ name }) => name === tool);
    const schema = entry?.schema ?? (remote && fromJsonSchema(remote.schema));
    if (!schema || !isOffered(tool)) {
      const names = [...listed.map(({ name }) => name), ...this.#tools.entries.keys()].filter(isOffered);
      return refuse(
        `There is no tool "${tool}"${schema ? " on this turn" : ""}. The tools are: ${names.join(", ") || "none"}.`,
        raw,
      );
    }
    const result = await inspect(schema, raw);
    if ("issues" in result) return refuse(`The arguments are not valid: ${spellIssues(result.issues)}`, raw);
    if (!remote) {
      const route = await routeOf(tool, entry?.review, result.value);
      return { raw, input: result.value, route, ...(route === tool ? {} : { written: raw }) };
    }
    const input = { tool: remote.tool, arguments: raw };
    const review = this.#tools.servers.get(remote.server)?.options.review;
    return {
      raw,
      input,
      schema: remote.schema,
      route: remote.reads ? `${remote.server}_read` : await routeOf(remote.server, review, input),
    };
  }
}
