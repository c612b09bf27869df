import type { OpenBuilder } from "../../graph/builder.ts";
import type { Context } from "../../graph/context.ts";
import type { Effect, Lookup, Receipt } from "../../graph/effect.ts";
import type { Verdict } from "../../graph/options.ts";
import type { Workflow } from "../../graph/program.ts";
import type { Schema } from "../../graph/schema.ts";
import { agentPart } from "../../graph/workflow.ts";
import type { Artifact } from "../../values/artifact.ts";
import { digestOf } from "../../values/digest.ts";
import { govern } from "../governor/govern.ts";
import { type StoredOutput, storeOutput } from "../governor/output.ts";
import type { JsonSchema } from "../json-schema.ts";
import type { ToolResult } from "../message.ts";
import { editOf, parsedIn, payloadOf, writtenIn } from "./payload.ts";
import type { EffectTool, ReadTool, ToolReview, WorkflowTool } from "./tool.ts";

/** One call that a model asked for. */
export interface Call {
  /** The provider's id for it. */
  id: string;
  tool: string;
  /** Its name in this conversation. Providers reuse their ids, so this one is ours. */
  handle: string;
  maxBytes: number;
  /** The label of the flow that runs it. */
  route: string;
  input?: unknown;
  /** For a call that is reviewed, its arguments before the schema made `input` of them. */
  written?: unknown;
  /** Why it will not be run. */
  problem?: string;
  /** The stored output that an output tool was asked about. */
  about?: Artifact;
  /** For a tool that was listed at run time, the schema that an edit must fit. */
  schema?: JsonSchema;
  shared?: unknown;
}

export type CallFlow = Workflow<Call, ToolResult>;

/** How a reviewed call's edits are checked. */
export interface Reviewing {
  review: ToolReview<unknown>;
  edit: Schema;
  check?: (edited: unknown, call: Call) => Promise<Verdict>;
}

/** Stores what a read returned, and gives what the model is shown of it. */
export async function resultOf(call: Call, output: unknown, context: Context): Promise<ToolResult> {
  return govern(call, await storeOutput(output, context), context);
}

export function readFlow(
  name: string,
  {
    execute,
    retry,
    timeout = "5m",
    idleTimeout,
    pattern,
  }: Omit<ReadTool<unknown, unknown>, "input" | "description">,
): CallFlow {
  const run = async ({ input: call }: { input: Call }, context: Context): Promise<ToolResult> =>
    resultOf(call, await execute(call.input, context, call.shared), context);
  return agentPart<Call>({ part: "read" }, name, { pattern })
    .step("output", run, { tool: name, retry, timeout, idleTimeout })
    .done(({ output }) => output);
}

function argumentsOf({ input, written = input }: Call, reviewing?: Reviewing): unknown {
  return reviewing ? payloadOf(written, input) : input;
}

/** Gives a tool's input from the node `arguments`. */
function readerOf(reviewing?: Reviewing): (payload: unknown) => unknown {
  return reviewing ? parsedIn : (input) => input;
}

/** The start of a flow whose node `arguments` holds what will be acted on, after a review if there is one. */
function opening(
  part: "effect" | "workflow",
  name: string,
  pattern?: string,
  reviewing?: Reviewing,
): OpenBuilder<Call> {
  const start = agentPart<Call>({ part }, name, { pattern }).step(
    "arguments",
    ({ input }) => argumentsOf(input, reviewing),
    { tool: name },
  );
  if (!reviewing) return start.open();
  const { review, edit, check } = reviewing;
  const { role, expires } = typeof review === "object" ? review : {};
  const checked = check
    ? start.validate("valid", { of: "arguments", check: (edited, { input }) => check(edited, input) }).open()
    : start.open();
  return checked.review("review", { of: "arguments", edit: editOf(edit), role, expires }).open();
}

/** A model must not think that its own arguments were used when a reviewer changed them. */
function remarkOn(call: Call, used: unknown, reviewing?: Reviewing): string {
  return digestOf(used) === digestOf(argumentsOf(call, reviewing))
    ? ""
    : `[A reviewer changed the arguments to ${JSON.stringify(writtenIn(used))}]`;
}

export function effectFlow(
  name: string,
  tool: Omit<EffectTool<unknown>, "input" | "description">,
  reviewing?: Reviewing,
): CallFlow {
  const { execute, lookup, idempotent, resource, authorize, retry, timeout = "5m", idleTimeout } = tool;
  const inputOf = readerOf(reviewing);
  const find = async (payload: unknown, context: Context): Promise<Lookup<StoredOutput>> => {
    const answer = (await lookup?.(inputOf(payload), context)) ?? { status: "not_found" };
    return answer.status === "found"
      ? { status: "found", value: await storeOutput(answer.value, context) }
      : answer;
  };
  const action: Effect<unknown, StoredOutput> = {
    send: async (payload, context) => storeOutput(await execute(inputOf(payload), context), context),
    lookup: lookup && find,
    interruptible: tool.interruptible,
    idempotent: typeof idempotent === "function" ? (payload) => idempotent(inputOf(payload)) : idempotent,
    resource: typeof resource === "function" ? (payload) => resource(inputOf(payload)) : resource,
    authorize:
      authorize &&
      ((request, context) => authorize({ ...request, payload: inputOf(request.payload) }, context)),
  };
  const requires = (reviewing ? ["review"] : []) as never[];
  return opening("effect", name, tool.pattern, reviewing)
    .effect("sent", action, { of: "arguments", requires, retry, timeout, idleTimeout })
    .done(
      async ({ input, arguments: used, sent }, context) => {
        const receipt = sent as Receipt<StoredOutput>;
        const output =
          receipt.source === "person"
            ? await storeOutput(receipt.value ?? "It happened; its response was lost.", context)
            : receipt.value;
        return govern(input, output, context, remarkOn(input, used, reviewing));
      },
      { evidence: "caller" },
    );
}

/** `give` and `take` fit the call to the workflow, and its output to the model. */
export function workflowFlow(
  name: string,
  { workflow: child, budget, pattern }: WorkflowTool<unknown>,
  { give, take }: { give: (input: unknown) => unknown; take: (output: unknown) => unknown },
  reviewing?: Reviewing,
): CallFlow {
  return opening("workflow", name, pattern, reviewing)
    .child("run", child, { input: (scope) => give(readerOf(reviewing)(scope.arguments)), budget })
    .done(
      async ({ input, arguments: used, run }, context) =>
        govern(input, await storeOutput(take(run), context), context, remarkOn(input, used, reviewing)),
      { evidence: "caller" },
    );
}
