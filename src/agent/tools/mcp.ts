import { isUtf8 } from "node:buffer";
import type { CallToolResult } from "@modelcontextprotocol/client";
import { KeelsonError, messageOf } from "../../core/error.ts";
import type { Context } from "../../graph/context.ts";
import type { Awaitable, Effect } from "../../graph/effect.ts";
import type { Attempts } from "../../graph/options.ts";
import { Settings } from "../../graph/settings.ts";
import { sha256 } from "../../values/digest.ts";
import { isMedia, type OutputPart, type ToolOutput, toolOutput } from "../governor/output.ts";
import type { JsonSchema } from "../json-schema.ts";
import { type McpAddress, McpConnection } from "./mcp-connection.ts";
import type { ToolReview } from "./tool.ts";

/** The payload of a call to an MCP tool, by the server's own name for it. */
export interface McpCall {
  tool: string;
  arguments: Record<string, unknown>;
}

export interface McpOptions extends Attempts, Pick<Effect<McpCall>, "authorize"> {
  /** The only tools to offer. All of them unless set. */
  only?: readonly string[];
  /** The tools that only look. Unless set, those that the server marks `readOnlyHint`. The rest are effects. */
  reads?: readonly string[];
  /** Which effects wait for a person. */
  review?: ToolReview<McpCall>;
}

/** One of a server's tools, as it was listed when an agent began. */
export interface ListedTool {
  /** The name that the model is given. */
  name: string;
  server: string;
  tool: string;
  description: string;
  schema: JsonSchema;
  reads: boolean;
}

const MAX_NAME_LENGTH = 64;

/** Providers take only short names of letters, digits, "_" and "-". */
function offeredName(server: string, tool: string): string {
  const name = `${server}_${tool}`;
  const plain = name.replace(/[^\w-]/g, "_");
  return plain === name && name.length <= MAX_NAME_LENGTH
    ? name
    : `${plain.slice(0, MAX_NAME_LENGTH - 7)}_${sha256(name).slice(0, 6)}`;
}

function outputOf({ content = [], structuredContent, isError }: CallToolResult): ToolOutput {
  const file = (base64: string, mediaType = "application/octet-stream"): OutputPart => {
    const data = Buffer.from(base64, "base64");
    // Servers send text as a blob too.
    const isText = !isMedia(mediaType) && isUtf8(data) && !data.includes(0);
    return isText ? { type: "text", text: String(data) } : { type: "file", mediaType, data };
  };
  const parts = content.map((block): OutputPart => {
    if (block.type === "image" || block.type === "audio") return file(block.data, block.mimeType);
    if (block.type === "resource" && "blob" in block.resource)
      return file(block.resource.blob, block.resource.mimeType);
    const text =
      block.type === "text"
        ? block.text
        : block.type === "resource" && "text" in block.resource
          ? block.resource.text
          : JSON.stringify(block);
    return { type: "text", text };
  });
  // Servers are meant to repeat structured content as text, and most do.
  if (structuredContent !== undefined && content.length === 0)
    parts.push({ type: "text", text: JSON.stringify(structuredContent) });
  return toolOutput(parts, { failed: isError === true });
}

/** The tools of an MCP server. Give it to an agent under a name, which its tools' names then start with. */
export class McpServer {
  readonly options: McpOptions;
  readonly #address: McpAddress | ((context: Context) => Awaitable<McpAddress>);

  constructor(address: McpAddress | ((context: Context) => Awaitable<McpAddress>), options: McpOptions) {
    const settings = new Settings("An MCP server");
    settings.only(options, ["only", "reads", "review", "authorize", "retry", "timeout", "idleTimeout"]);
    if (typeof address !== "function") {
      settings.only(
        address,
        "url" in Object(address) ? ["url", "headers"] : ["command", "args", "env", "cwd"],
        "its address's parts",
      );
      if ("url" in address ? !URL.canParse(address.url) : !address.command)
        settings.refuse("it needs a command, or a valid url.");
    }
    this.options = options;
    this.#address = address;
  }

  /** A server that cannot be asked is an error, never a server with no tools. */
  async list(server: string, context: Context): Promise<ListedTool[]> {
    const { only, reads } = this.options;
    const connection = await this.#connection(server, context);
    const listed = connection.request(context, (client, options) => client.listTools(undefined, options));
    const { tools } = await listed.catch((error: unknown) => {
      throw new KeelsonError("tool_unavailable", messageOf(error));
    });
    const missing = [...(only ?? []), ...(reads ?? [])].find(
      (name) => !tools.some((tool) => tool.name === name),
    );
    if (missing !== undefined || tools.length === 0) {
      const has = tools.map(({ name }) => name).join(", ") || "none";
      throw new KeelsonError(
        "invalid_option",
        `The MCP server "${server}" has no tool${missing ? ` "${missing}"` : "s"}. Its tools: ${has}.`,
      );
    }
    return tools
      .filter(({ name }) => only?.includes(name) ?? true)
      .map(({ name: tool, description = "", inputSchema: schema, annotations }) => ({
        name: offeredName(server, tool),
        server,
        tool,
        description,
        schema,
        reads: reads?.includes(tool) ?? annotations?.readOnlyHint === true,
      }));
  }

  async call(
    server: string,
    { tool: name, arguments: given }: McpCall,
    context: Context,
  ): Promise<ToolOutput> {
    const connection = await this.#connection(server, context);
    return outputOf(
      await connection.request(context, (client, options) =>
        client.callTool({ name, arguments: given }, options),
      ),
    );
  }

  async #connection(server: string, context: Context): Promise<McpConnection> {
    const address = typeof this.#address === "function" ? await this.#address(context) : this.#address;
    return context.pooled(this, () => new McpConnection(server, address));
  }
}

/** Declares an MCP server. The address may be a function of the context, to read a secret. */
export function mcp(
  address: McpAddress | ((context: Context) => Awaitable<McpAddress>),
  options: McpOptions = {},
): McpServer {
  return new McpServer(address, options);
}
