import { KeelsonError } from "../core/error.ts";
import type { Context } from "../graph/context.ts";
import type { Awaitable } from "../graph/effect.ts";
import type { Source } from "../graph/joined.ts";
import type { Attempts, Verdict } from "../graph/options.ts";
import type { Workflow } from "../graph/program.ts";
import { inspect, type Schema, spellIssues } from "../graph/schema.ts";
import { type Budget, Settings } from "../graph/settings.ts";
import { workflow } from "../graph/workflow.ts";
import type { Model } from "../ports/model.ts";
import type { Artifact } from "../values/artifact.ts";
import { List } from "../values/list.ts";
import { callModel } from "./call-model.ts";
import { jsonSchemaOf } from "./json-schema.ts";
import type { Message, ReplyPart } from "./message.ts";
import { OUTPUT_TOOLS } from "./output-tools.ts";
import type { Tool } from "./tool.ts";
import { type Call, Toolbox } from "./toolbox.ts";
import { toPrompt } from "./transcript.ts";

/** `retry` (3 attempts unless set) and `timeout` (5 minutes) are those of each model call. */
export interface AgentOptions<Input, Output, Shared> extends Attempts {
  /** The runtime's model unless set. */
  model?: Model;
  instructions?: string;
  /** The first message. Without it, a text input is sent as it is and any other as JSON. */
  prompt?: (input: Input) => string;
  tools?: Readonly<Record<string, Tool<Shared>>>;
  /** What read tools may know of the input. The model cannot choose or change it. */
  shared?: (input: Input) => Shared;
  /** The answer must be JSON that this accepts. A wrong one costs a turn, and the model is told why. */
  output?: Schema<unknown, Output>;
  /** The most model replies; 20 unless set. An agent that needs more ends `exhausted`. */
  maxTurns?: number;
  /** For each reply; 4,096 unless set. */
  maxOutputTokens?: number;
  budget?: Budget;
  /** The acceptance check for what its tools did. Without it, the calling workflow must have one. */
  evidence?: (result: AgentResult<Output>, context: Context) => Awaitable<Verdict>;
}

/** A tool output that an agent was given. */
export interface ToolSource extends Source {
  tool: string;
  artifact: Artifact;
}

/** What an agent returns. It is only data: nothing in it approves or proves anything. */
export interface AgentResult<Output = string> {
  output: Output;
  /** The id of the agent's nested run. */
  run: string;
  sources: ToolSource[];
  transcript: List<Message>;
}

/** What one turn hands to the next. */
interface Progress {
  transcript: List<Message>;
  turn: number;
  shared: unknown;
  answer?: { value: unknown };
}

interface Reply {
  parts: ReplyPart[];
  calls: Call[];
  answer?: { value: unknown };
  /** What to tell the model about an answer that will not do. */
  correction?: string;
}

function storedOutputs(transcript: List<Message>): (ToolSource & { handle: string })[] {
  return transcript
    .toArray()
    .flatMap((message) =>
      (message.role === "tool" ? message.results : []).flatMap(({ tool, stored }) =>
        stored ? [{ uri: `artifact:${stored.artifact.digest}`, tool, ...stored }] : [],
      ),
    );
}

async function readAnswer(
  text: string,
  schema: Schema | undefined,
): Promise<Pick<Reply, "answer" | "correction">> {
  if (!schema)
    return text.trim() === ""
      ? { correction: "Your reply was empty. Give your answer." }
      : { answer: { value: text } };
  // Models often wrap JSON in a code fence or a sentence.
  const from = text.search(/[[{]/);
  for (const candidate of [
    text,
    text.slice(from, Math.max(text.lastIndexOf("}"), text.lastIndexOf("]")) + 1),
  ]) {
    let json: unknown;
    try {
      json = JSON.parse(candidate);
    } catch {
      continue;
    }
    const result = await inspect(schema, json);
    return "value" in result
      ? { answer: result }
      : { correction: `Your answer is not valid: ${spellIssues(result.issues)}. Send it again.` };
  }
  return { correction: "Your answer is not JSON. Send only JSON that fits the schema." };
}

/** A workflow in which a model calls tools until it answers. Use it wherever a workflow can go. */
export function agent<Input = string, Output = string, Shared = undefined>(
  name: string,
  options: AgentOptions<Input, Output, Shared> = {},
): Workflow<Input, AgentResult<Output>> {
  const settings = new Settings(`The agent "${String(name)}"`);
  settings.only(options, [
    "model",
    "instructions",
    "prompt",
    "tools",
    "shared",
    "output",
    "maxTurns",
    "maxOutputTokens",
    "budget",
    "evidence",
    "retry",
    "timeout",
  ]);
  const {
    output,
    evidence,
    budget,
    maxTurns = 20,
    maxOutputTokens = 4096,
    retry = 3,
    timeout = "5m",
  } = options;
  const toolbox = new Toolbox(options.tools ?? {}, settings);
  const schema = output && jsonSchemaOf(output, "its output", settings);
  const format =
    schema && `Give your final answer as JSON alone, fitting this JSON Schema:\n${JSON.stringify(schema)}`;
  const instructions = [options.instructions, format].filter(Boolean).join("\n\n");

  const start = ({ input }: { input: Input }, { rework }: Context): Progress => {
    const text =
      options.prompt?.(input) ?? (typeof input === "string" ? input : JSON.stringify(input ?? null));
    const messages: Message[] = [{ role: "user", text }];
    if (rework?.issues.length) {
      const issues = rework.issues.map(({ message }) => `- ${message}`).join("\n");
      messages.push({
        role: "user",
        text: `An earlier try was turned down. Avoid these problems:\n${issues}`,
      });
    }
    return { transcript: List.from(messages), turn: 1, shared: options.shared?.(input) };
  };

  const reply = async (
    { input: { transcript, turn, shared } }: { input: Progress },
    context: Context,
  ): Promise<Reply> => {
    const model = options.model ?? context.model;
    if (!model)
      throw new KeelsonError(
        "invalid_option",
        `The agent "${name}" has no model. Pass --model, or give model to the agent or the runtime.`,
      );
    const tools = toolbox.offered.length > 0 ? toolbox.offered : undefined;
    // Many providers stop calling tools once they are told a format.
    const responseFormat = schema && !tools ? { type: "json" as const, schema } : undefined;
    const result = await callModel(
      model,
      { prompt: toPrompt(instructions, transcript), tools, responseFormat, maxOutputTokens },
      context,
    );
    const parts: ReplyPart[] = [];
    const calls: Call[] = [];
    for (const part of result.content) {
      const metadata = part.providerMetadata;
      if (part.type === "text" || part.type === "reasoning")
        parts.push({ type: part.type, text: part.text, metadata });
      if (part.type !== "tool-call") continue;
      const { toolCallId: id, toolName: tool } = part;
      const { raw, ...checked } = await toolbox.check(tool, part.input);
      const call: Call = { id, tool, handle: `out-${turn}-${calls.length + 1}`, shared, ...checked };
      if (tool in OUTPUT_TOOLS && call.problem === undefined) {
        const wanted: unknown = Object(call.input).handle;
        call.about = storedOutputs(transcript).find(({ handle }) => handle === wanted)?.artifact;
        if (!call.about) call.problem = `No output is stored as ${JSON.stringify(wanted)}.`;
      }
      parts.push({ type: "tool-call", id, tool, input: raw, metadata });
      calls.push(call);
    }
    if (calls.length > 0) return { parts, calls };
    if (result.finishReason.unified === "length")
      return { parts, calls, correction: "Your reply was cut off at the output limit. Give a shorter one." };
    return {
      parts,
      calls,
      ...(await readAnswer(parts.map((part) => (part.type === "text" ? part.text : "")).join(""), output)),
    };
  };

  const turn = workflow<Progress>("turn")
    .step("reply", reply, { retry, timeout })
    .map("calls", ({ reply }) => reply.calls, toolbox.flow)
    .done(
      ({ input, reply: { parts, answer, correction }, calls }): Progress => {
        const added: Message[] = [{ role: "assistant", parts }];
        if (calls.results.length > 0) added.push({ role: "tool", results: [...calls.results] });
        if (correction !== undefined) added.push({ role: "user", text: correction });
        return { ...input, transcript: input.transcript.concat(added), turn: input.turn + 1, answer };
      },
      { evidence: "caller" },
    );

  const finish = ({ turns }: { turns: Progress }, { run }: Context): AgentResult<Output> => {
    const { transcript, answer } = turns;
    return { output: answer?.value as Output, run, sources: storedOutputs(transcript), transcript };
  };
  const loop = workflow<unknown>(name, { budget }).loop(
    "turns",
    (scope, context) => start(scope as { input: Input }, context),
    turn,
    {
      until: ({ answer }) => answer !== undefined,
      max: maxTurns,
    },
  );
  return evidence
    ? loop.done(finish, { evidence: (result, _, context) => evidence(result, context) })
    : loop.done(finish, { evidence: "caller" });
}
