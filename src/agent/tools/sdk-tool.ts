import type { Tool as AiTool, ToolResultOutput } from "@ai-sdk/provider-utils";
import type { Context } from "../../graph/context.ts";
import type { Settings } from "../../graph/settings.ts";
import { type OutputPart, toolOutput } from "../governor/output.ts";
import { fromSdkSchema } from "../json-schema.ts";
import type { EffectTool, ReadTool, SdkTool } from "./tool.ts";

/** An AI SDK tool that yields is reporting progress, and its last value is its result. */
async function lastOf(output: unknown, context: Context): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(output))) return output;
  let last: unknown;
  for await (last of output as AsyncIterable<unknown>) context.progress();
  return last;
}

function fromModelOutput(output: ToolResultOutput): unknown {
  if (output.type === "text" || output.type === "json") return output.value;
  if (output.type !== "content") {
    const said = "value" in output ? output.value : (output.reason ?? "Denied.");
    return toolOutput([{ type: "text", text: typeof said === "string" ? said : JSON.stringify(said) }], {
      failed: true,
    });
  }
  return toolOutput(
    output.value.map((part): OutputPart => {
      if (part.type === "text") return part;
      const data: unknown = "data" in part ? (Object(part.data).data ?? part.data) : undefined;
      if (!("mediaType" in part) || !(typeof data === "string" || data instanceof Uint8Array))
        return { type: "text", text: JSON.stringify(part) };
      return {
        type: "file",
        mediaType: String(part.mediaType),
        data: typeof data === "string" ? Buffer.from(data, "base64") : data,
      };
    }),
  );
}

/** An AI SDK tool as one of ours. Its `needsApproval` becomes a review, which makes it an effect. */
export function fromSdkTool(
  name: string,
  given: SdkTool,
  settings: Settings,
): ReadTool<unknown, unknown> | EffectTool<unknown> {
  const {
    description = "",
    inputSchema,
    execute,
    needsApproval,
    toModelOutput,
  } = given as AiTool<unknown, unknown>;
  if (typeof execute !== "function") {
    settings.refuse(
      `the tool "${name}" has no execute. A tool that its provider runs cannot be journaled or reviewed.`,
    );
  }
  const run = async (input: unknown, context: Context): Promise<unknown> => {
    const toolCallId = context.key;
    const output = await lastOf(
      await execute(input, {
        toolCallId,
        messages: [],
        abortSignal: context.signal,
        experimental_context: context,
      }),
      context,
    );
    return toModelOutput ? fromModelOutput(await toModelOutput({ toolCallId, input, output })) : output;
  };
  const asked =
    typeof needsApproval === "function"
      ? (input: unknown) => needsApproval(input, { toolCallId: "", messages: [] })
      : needsApproval;
  const review = (given.review ?? asked) as EffectTool<unknown>["review"];
  const { kind, retry, timeout, idleTimeout } = given;
  const common = {
    description,
    input: fromSdkSchema(inputSchema),
    execute: run,
    retry,
    timeout,
    idleTimeout,
  };
  return kind === "read" && !review ? { ...common, kind } : { ...common, review };
}
