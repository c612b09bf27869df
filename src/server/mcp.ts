import { createRequire } from "node:module";
import type { CallToolResult, McpServer, StandardSchemaWithJSON } from "@modelcontextprotocol/server";
import * as z from "zod";
import { type JsonSchema, jsonSchemaOf } from "../agent/json-schema.ts";
import { KeelsonError, messageOf } from "../core/error.ts";
import type { Json } from "../core/ref.ts";
import { hasEnded } from "../core/ref.ts";
import type { Workflow } from "../graph/program.ts";
import { type Duration, Settings } from "../graph/settings.ts";
import type { RunResult, Waiting } from "../ports/host.ts";
import type { Runtime } from "../runtime/options.ts";
import { encode } from "../values/encode.ts";
import { splitId } from "../values/run-id.ts";
import { visibleRun } from "./access.ts";
import { byName } from "./options.ts";
import { changesWorld, inputOf } from "./views/offers.ts";
import { valueFrom } from "./wire.ts";

export interface McpOptions {
  /** Each becomes a tool. Give them to `createRuntime` too. */
  workflows: readonly Workflow[];
  /** What a model is told of each, by name. Unless set, the description of its input schema. */
  descriptions?: Readonly<Record<string, string>>;
  /** How long a call waits for its run before it answers with the run's id; 20 s unless set. */
  wait?: Duration;
  /** The tenant whose runs it starts and shows. Without one, it sees only runs that have none. */
  tenant?: string;
  /** Kept with each run that it starts, as the `origin` of `runtime.start`. */
  runOrigin?: string;
}

const STATUS_TOOL = "run_status";
/** What clients and model providers all accept. */
const TOOL_NAME = /^[\w-]{1,64}$/;
const MOST_CHARACTERS = 100_000;
const WAITING_SHOWN = 20;
const LOOK_MS = 50;

const KEY =
  "Optional. The same key with the same input is the same run, so a repeated call does nothing twice.";
const Start = z.strictObject({ input: z.unknown().optional(), key: z.string().min(1).max(1024).optional() });
const Status = z.strictObject({
  id: z.string().min(1).max(4096).describe("The id that a workflow's tool gave"),
  offset: z.int().min(0).optional().describe("Where to read on from, in a result that came in parts"),
});

/** A schema's references start from its root, which has moved. */
function beneathInput({ $schema: _, ...schema }: JsonSchema): JsonSchema {
  return JSON.parse(JSON.stringify(schema), (key, value) =>
    key === "$ref" && /^#(\/|$)/.test(value) ? `#/properties/input${value.slice(1)}` : value,
  );
}

/** Tells the workflow's own schema and leaves the check to the runtime, which would otherwise parse the input twice. */
function argumentsOf(input: JsonSchema | undefined): StandardSchemaWithJSON<z.infer<typeof Start>> {
  const told = (): JsonSchema => ({
    type: "object",
    properties: {
      input: input ? beneathInput(input) : { description: "The workflow's input: any JSON" },
      key: { type: "string", description: KEY },
    },
    required: input ? ["input"] : [],
    additionalProperties: false,
  });
  const { validate } = Start["~standard"];
  return {
    "~standard": { version: 1, vendor: "keelson", validate, jsonSchema: { input: told, output: told } },
  };
}

/** It leaves out the digest and the payload, which only whoever answers has a use for. */
function describeWaiting(item: Waiting): object {
  const { id, kind } = item;
  if (kind === "review") return { id, kind, role: item.role };
  return { id, kind, reason: "reason" in item ? item.reason : undefined };
}

function adviceOn({ status }: RunResult): string | undefined {
  if (hasEnded(status)) return undefined;
  return status === "waiting"
    ? `It is not done: it waits for a person or an event, and you cannot answer for them. Tell the user, and call ${STATUS_TOOL} later.`
    : `It is not done yet. Call ${STATUS_TOOL} with this id; do not start it again.`;
}

function replyFor(run: RunResult, offset = 0): CallToolResult {
  const { id, workflow, status, waiting } = run;
  const facts = { id, workflow, status, next: adviceOn(run) };
  const outcome = run.error
    ? { error: { name: run.error.name, message: run.error.message, node: run.error.node } }
    : status === "done"
      ? { output: run.output === undefined ? null : encode(run.output) }
      : { waiting: waiting.slice(0, WAITING_SHOWN).map(describeWaiting) };
  const whole = JSON.stringify(outcome);
  let end = offset + MOST_CHARACTERS;
  if (/[\ud800-\udbff]/.test(whole[end - 1] ?? "")) end--;
  const inParts = {
    part: whole.slice(offset, end),
    next:
      end < whole.length
        ? `The result has ${whole.length} characters of JSON. For more, call ${STATUS_TOOL} with the offset ${end}.`
        : undefined,
  };
  const text = JSON.stringify({ ...facts, ...(offset === 0 && end >= whole.length ? outcome : inParts) });
  return {
    content: [{ type: "text", text }],
    structuredContent: JSON.parse(text),
    isError: hasEnded(status) && status !== "done",
  };
}

/**
 * Gives a factory of MCP servers, for the SDK's `serveStdio` or `createMcpHandler`. Their tools start workflows and show
 * runs. None answers anything, so a model that has only these cannot approve its own work.
 */
export async function mcpServers(runtime: Runtime, options: McpOptions): Promise<() => McpServer> {
  const settings = new Settings("The MCP server", "invalid_option");
  settings.only(options, ["workflows", "descriptions", "wait", "tenant", "runOrigin"]);
  const { descriptions = {}, tenant, runOrigin: origin } = options;
  const workflows = byName(options.workflows, settings);
  const waitMs = settings.duration(options.wait ?? "20s", "wait") ?? 0;
  if (workflows.size === 0) settings.refuse("it has no workflow to offer.");
  settings.only(descriptions, [...workflows.keys()], "the workflows");
  const tools = await Promise.all(
    [...workflows.values()].map(async (workflow) => {
      const { name } = workflow;
      if (name === STATUS_TOOL || !TOOL_NAME.test(name))
        settings.refuse(
          `"${name}" cannot name a tool. Use up to 64 of A-Z, a-z, 0-9, "_" and "-", and not ${STATUS_TOOL}.`,
        );
      const schema = inputOf(workflow);
      const input =
        schema &&
        (await jsonSchemaOf(schema, "An input", { unrepresentable: "any" }, "draft-2020-12").catch(
          () => undefined,
        ));
      const own = Object.hasOwn(descriptions, name) ? descriptions[name] : input?.description;
      const description = `${own ?? `Runs the workflow "${name}".`}\nIt gives the run's id and status. Only the status "done" means that the work was done.`;
      const changes = changesWorld(workflow);
      const annotations = { readOnlyHint: false, destructiveHint: changes, idempotentHint: false };
      return { workflow, config: { description, inputSchema: argumentsOf(input), annotations } };
    }),
  );

  const settle = async (id: string, signal: AbortSignal): Promise<RunResult> => {
    const until = performance.now() + waitMs;
    while (performance.now() < until && !signal.aborted) {
      const { status } = await runtime.summary(id);
      if (status !== "queued" && status !== "running") break;
      await new Promise((resolve) => setTimeout(resolve, LOOK_MS));
    }
    return runtime.show(id);
  };
  const offered = async (id: string): Promise<string> => {
    const run = await visibleRun(runtime, { tenant }, id);
    if (run.tenant === tenant && workflows.has(run.workflow)) return run.id;
    throw new KeelsonError("not_found", `There is no run ${JSON.stringify(splitId(id).run)}.`);
  };
  const answering = (reply: () => Promise<CallToolResult>): Promise<CallToolResult> =>
    reply().catch((error: unknown) => ({
      content: [{ type: "text", text: messageOf(error) }],
      isError: true,
    }));

  const sdk = await import("@modelcontextprotocol/server");
  const { version } = createRequire(import.meta.url)("keelson/package.json");
  return () => {
    const server = new sdk.McpServer({ name: "keelson", version });
    for (const { workflow, config } of tools)
      server.registerTool(workflow.name, config, ({ input, key }, { mcpReq }) =>
        answering(async () => {
          const given = valueFrom(input as Json, "input") as never;
          const id = await runtime.start(workflow, given, { key, tenant, origin });
          return replyFor(await settle(id, mcpReq.signal));
        }),
      );
    server.registerTool(
      STATUS_TOOL,
      {
        description:
          "Says where a run stands, and gives its output once it is done. It waits a while for one that is running.",
        inputSchema: Status,
        annotations: { readOnlyHint: true },
      },
      ({ id, offset }, { mcpReq }) =>
        answering(async () => replyFor(await settle(await offered(id), mcpReq.signal), offset)),
    );
    return server;
  };
}
