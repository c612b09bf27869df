import { Writable } from "node:stream";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { KeelsonError, messageOf } from "../core/error.ts";
import type { Duration } from "../graph/settings.ts";
import { type McpOptions, mcpServers } from "../server/mcp.ts";
import { loadCode, usualConfig, workflowsIn } from "./config-file.ts";
import type { Invocation } from "./invocation.ts";

export interface McpFlags {
  wait?: Duration;
  tenant?: string;
  model?: string[];
}

export async function mcp(invocation: Invocation, given: string, flags: McpFlags): Promise<number> {
  const { terminal } = invocation;
  const write = terminal.takeStdout();
  const name = given || usualConfig();
  if (name === undefined)
    throw new KeelsonError(
      "invalid_option",
      "Name a workflow's file, or a keelson.config.ts that lists workflows.",
    );
  const file = await loadCode(name);
  const own: Partial<McpOptions> = Object(file.exported).mcp ?? {};
  const runtime = await invocation.worker(file, flags.model, () => {});
  const factory = await mcpServers(runtime, {
    workflows: workflowsIn(file),
    runOrigin: JSON.stringify(invocation.origin),
    ...own,
    wait: flags.wait ?? own.wait,
    tenant: flags.tenant ?? own.tenant,
  });
  const told = new Promise<void>((resolve) => {
    invocation.onStop = resolve;
    process.stdin.once("end", resolve).once("close", resolve);
  });
  const stdout = new Writable({ write: (chunk, _, done) => void write(chunk, () => done()) });
  const serving = serveStdio(factory, {
    transport: new StdioServerTransport(process.stdin, stdout),
    onerror: (error) => terminal.note(`warning: ${messageOf(error)}`),
  });
  terminal.note("Serving MCP on standard input and output.");
  await told;
  await serving.close();
  return 0;
}
