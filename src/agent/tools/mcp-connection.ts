import { once } from "node:events";
import type { Client, Transport } from "@modelcontextprotocol/client";
import { KeelsonError, messageOf } from "../../core/error.ts";
import { MAX_TIMER_MS } from "../../executor/sleep.ts";
import type { Context } from "../../graph/context.ts";
import { Rejected } from "../../graph/effect.ts";
import { type Running, startProcess } from "../../process/index.ts";
import { MAX_VALUE_BYTES } from "../../values/encode.ts";

/** A program that speaks MCP on its standard streams, or a server that speaks streamable HTTP. */
export type McpAddress =
  | { command: string; args?: readonly string[]; env?: Readonly<Record<string, string>>; cwd?: string }
  | { url: string; headers?: Readonly<Record<string, string>> };

const STDERR_KEPT = 500;
/** How long a server has to leave by itself once its input is closed. */
const LEAVE_MS = 1000;
/** JSON-RPC's answers to a request that was not understood, and so not acted on. */
const NOT_UNDERSTOOD = new Set([-32700, -32600, -32601, -32602]);

/** Whether a request provably never reached a tool: no connection, or a server that has forgotten this one. */
function wasNotDelivered(error: unknown): boolean {
  const { code, cause, status, data } = Object(error);
  return (
    code === "NOT_CONNECTED" ||
    Object(cause).code === "ECONNREFUSED" ||
    [400, 404].includes(status ?? data?.status)
  );
}

/** The SDK's own transport ends only the process that it spawned, and nothing when the host is killed. */
async function stdioTransport(
  { command, args = [], env, cwd = process.cwd() }: Extract<McpAddress, { command: string }>,
  hear: (stderr: Buffer) => void,
): Promise<Transport> {
  const { ReadBuffer, serializeMessage } = await import("@modelcontextprotocol/client");
  const { getDefaultEnvironment, StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const maxBufferSize = 4 * MAX_VALUE_BYTES;
  if (process.platform === "win32") {
    const plain = new StdioClientTransport({
      command,
      args: [...args],
      env,
      cwd,
      stderr: "pipe",
      maxBufferSize,
    });
    plain.stderr?.on("data", hear);
    return plain;
  }
  const buffer = new ReadBuffer({ maxBufferSize });
  const receive = (chunk: Buffer): void => {
    try {
      buffer.append(chunk);
    } catch (error) {
      transport.onerror?.(error as Error);
      void transport.close();
    }
    for (let more = true; more; ) {
      try {
        const message = buffer.readMessage();
        if (message) transport.onmessage?.(message);
        else more = false;
      } catch (error) {
        transport.onerror?.(error as Error);
      }
    }
  };
  let server: Running | undefined;
  const transport: Transport = {
    async start() {
      const given = Object.entries({ ...getDefaultEnvironment(), ...env }).filter(
        ([, value]) => value !== undefined,
      );
      server = await startProcess({ command: [command, ...args], cwd, env: Object.fromEntries(given) });
      const drained = [server.stdout.on("data", receive), server.stderr.on("data", hear)].map((stream) =>
        once(stream, "end"),
      );
      void Promise.allSettled([server.ended, ...drained]).then(() => transport.onclose?.());
    },
    async send(message) {
      if (!server?.stdin.writable) throw Object.assign(new Error("Not connected"), { code: "NOT_CONNECTED" });
      server.stdin.write(serializeMessage(message));
    },
    async close() {
      if (!server) return;
      server.stdin.end();
      const timer = setTimeout(server.stop, LEAVE_MS);
      await server.ended;
      clearTimeout(timer);
    },
  };
  return transport;
}

/** One runtime's connection to one server. It is made on first use, and again after any break. */
export class McpConnection {
  readonly #name: string;
  readonly #address: McpAddress;
  #client?: Promise<Client>;
  #stderr = "";

  constructor(name: string, address: McpAddress) {
    this.#name = name;
    this.#address = address;
  }

  /** Makes one request. It throws `Rejected` only when the server cannot have acted on it. */
  async request<T>(
    context: Context,
    send: (
      client: Client,
      options: { signal: AbortSignal; timeout: number; onprogress(): void },
    ) => Promise<T>,
  ): Promise<T> {
    // The node's own deadlines are the only ones.
    const options = { signal: context.signal, timeout: MAX_TIMER_MS, onprogress: context.progress };
    for (let stale = this.#client !== undefined; ; stale = false) {
      this.#client ??= this.#connect();
      const connecting = this.#client;
      const client = await connecting.catch((error: unknown) => {
        this.#forget(connecting);
        throw new Rejected(
          `Cannot connect to the MCP server "${this.#name}" (${this.#where}): ${this.#explain(error)}`,
          { retryable: true },
        );
      });
      try {
        return await send(client, options);
      } catch (error) {
        if (context.signal.aborted) throw context.signal.reason;
        const message = `The MCP server "${this.#name}" failed: ${this.#explain(error)}`;
        if (NOT_UNDERSTOOD.has(Object(error).code)) throw new Rejected(message);
        if (!wasNotDelivered(error)) throw new KeelsonError("tool_unavailable", message);
        this.#forget(connecting);
        if (!stale) throw new Rejected(message, { retryable: true });
      }
    }
  }

  async close(): Promise<void> {
    const connecting = this.#client;
    this.#client = undefined;
    await connecting?.then((client) => client.close()).catch(() => {});
  }

  get #where(): string {
    return "url" in this.#address ? this.#address.url.replace(/\?.*/, "") : this.#address.command;
  }

  #explain(error: unknown): string {
    const { code } = Object(Object(error).cause);
    return `${messageOf(error)}${code ? ` (${code})` : ""}${this.#stderr.trim() ? `. Its last words: ${this.#stderr.trim()}` : ""}`;
  }

  #forget(connecting: Promise<Client> | undefined): void {
    if (this.#client === connecting) void this.close();
  }

  async #connect(): Promise<Client> {
    const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
    const connecting = this.#client;
    const client = new Client({ name: "keelson", version: "1" });
    client.onclose = () => this.#forget(connecting);
    const address = this.#address;
    this.#stderr = "";
    if ("url" in address) {
      // A response that was cut off can never arrive, and only closing fails the request that waits for it.
      client.onerror = (error) => {
        if (/disconnected|terminated/i.test(error.message)) this.#forget(connecting);
      };
      await client.connect(
        new StreamableHTTPClientTransport(new URL(address.url), {
          requestInit: { headers: address.headers },
        }),
      );
      return client;
    }
    const hear = (text: Buffer): void => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
    };
    await client.connect(await stdioTransport(address, hear));
    return client;
  }
}
