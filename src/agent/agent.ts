import { KeelsonError } from "../core/error.ts";
import type { Context } from "../graph/context.ts";
import type { Workflow } from "../graph/program.ts";
import { Settings } from "../graph/settings.ts";
import { agentPart } from "../graph/workflow.ts";
import { List } from "../values/list.ts";
import { markAsAgent } from "./mark.ts";
import { type Conversation, isConversation, type Message, transcriptFrom } from "./message.ts";
import { USUAL_OUTPUT_TOKENS } from "./models/metered.ts";
import type { AgentOptions, AgentResult, GenerateOptions } from "./options.ts";
import { type Progress, sourcesIn, withTurn } from "./progress.ts";
import { Replier } from "./replier.ts";
import { REFUSED } from "./tools/registry.ts";
import { Toolbox } from "./tools/toolbox.ts";

const GENERATE_OPTIONS = [
  "model",
  "instructions",
  "prompt",
  "output",
  "maxRepairs",
  "maxOutputTokens",
  "contextTokens",
  "settings",
  "stream",
  "budget",
  "pattern",
  "retry",
  "timeout",
  "idleTimeout",
];
const AGENT_OPTIONS = [
  ...GENERATE_OPTIONS,
  "tools",
  "shared",
  "maxTurns",
  "maxResultBytes",
  "lastAnswer",
  "evidence",
];
const USUAL_REPAIRS = 3;

/** The name of an agent's loop, and of the two nodes of each turn. */
export const NODES = { turns: "turns", reply: "reply", calls: "calls" } as const;

function opening<Input>(
  input: Input | Conversation<Input>,
  { prompt }: GenerateOptions<Input, unknown>,
  { rework }: Context,
): List<Message> {
  let messages: List<Message>;
  if (isConversation(input)) messages = transcriptFrom(input.messages);
  else
    messages = List.of({
      role: "user",
      content:
        prompt?.(input as Input) ?? (typeof input === "string" ? input : JSON.stringify(input ?? null)),
    });
  if (!rework?.issues.length) return messages;
  const issues = rework.issues.map(({ message }) => `- ${message}`).join("\n");
  return messages.append({
    role: "user",
    content: `An earlier try was turned down. Avoid these problems:\n${issues}`,
    note: true,
  });
}

function build<Input, Output, Result>(
  name: string,
  options: AgentOptions<Input, Output, unknown>,
  settings: Settings,
  give: (result: AgentResult<Output>) => Result,
): Workflow<Input | Conversation<Input>, Result> {
  const { evidence, budget, pattern, timeout = "15m", idleTimeout = "3m" } = options;
  // A server that is overloaded, or still loading its model, needs seconds and not milliseconds.
  const attempts = Math.max(3, Array.isArray(options.model) ? options.model.length : 0);
  const given = options.retry ?? attempts;
  const retry = { delay: "2s" as const, ...(typeof given === "number" ? { attempts: given } : given) };
  const maxRepairs = settings.count(options.maxRepairs ?? USUAL_REPAIRS, "maxRepairs", 0);
  const limits = {
    maxTurns: settings.count(options.maxTurns ?? 20, "maxTurns"),
    maxOutputTokens: settings.count(options.maxOutputTokens ?? USUAL_OUTPUT_TOKENS, "maxOutputTokens"),
    contextTokens: settings.count(options.contextTokens ?? 100_000, "contextTokens"),
    maxResultBytes: settings.count(options.maxResultBytes ?? 4096, "maxResultBytes", 1024),
    timeMs: settings.budget(budget)?.timeMs,
  };
  const toolbox = new Toolbox(options.tools ?? {}, settings);
  const replier = new Replier(name, options as AgentOptions<never, unknown, unknown>, limits, toolbox);

  const { contextTokens: promptTokens, maxOutputTokens: outputTokens } = limits;
  const turn = agentPart<Progress>({ part: "turn", promptTokens, outputTokens }, "turn")
    .step(NODES.reply, ({ input }, context) => replier.reply(input, context), { retry, timeout, idleTimeout })
    .map(NODES.calls, ({ reply }) => reply.calls, toolbox.flow)
    .done(
      ({ input, reply, calls }): Progress => {
        const problem = reply.calls.every(({ route }) => route === REFUSED)
          ? (reply.correction ?? reply.calls[0]?.problem)
          : undefined;
        const repairs = problem === undefined ? 0 : input.repairs + 1;
        if (repairs > maxRepairs)
          throw new KeelsonError(
            "repairs_exhausted",
            `"${name}" gave ${repairs} unusable replies in a row. The last: ${problem}`,
          );
        return {
          ...input,
          transcript: withTurn(input.transcript, reply, calls.results),
          turn: input.turn + 1,
          repairs,
          answer: reply.answer,
        };
      },
      { evidence: "caller" },
    );

  const start = async ({ input }: { input: unknown }, context: Context): Promise<Progress> => {
    const given = input as Input | Conversation<Input>;
    const shared = options.shared?.((isConversation(given) ? given.input : given) as Input);
    return {
      transcript: opening(given, options, context),
      listed: List.from(await toolbox.list(context)),
      turn: 1,
      repairs: 0,
      shared,
    };
  };
  const resultOf = ({ transcript, answer }: Progress, run: string): AgentResult<Output> => {
    return {
      output: answer?.value as Output,
      cutShort: answer?.cutShort === true,
      run,
      sources: sourcesIn(transcript.toArray()),
      transcript,
    };
  };
  const loop = agentPart<unknown>({ part: "loop" }, name, { budget, pattern }).loop(
    NODES.turns,
    start,
    turn,
    {
      until: ({ answer }) => answer !== undefined,
      max: limits.maxTurns,
      timeout,
      idleTimeout,
    },
  );
  const finish = ({ turns }: { turns: Progress }, { run }: Context): Result => give(resultOf(turns, run));
  const finished = evidence
    ? loop.done(finish, {
        evidence: (_, { turns }, context) => evidence(resultOf(turns, context.run), context),
      })
    : loop.done(finish, { evidence: "caller" });
  return finished as Workflow<unknown, Result>;
}

/** A workflow in which a model calls tools until it answers. Use it wherever a workflow can go. */
export function agent<Input = string, Output = string, Shared = undefined>(
  name: string,
  options: AgentOptions<Input, Output, Shared> = {},
): Workflow<Input | Conversation<Input>, AgentResult<Output>> {
  const settings = new Settings(`The agent "${String(name)}"`);
  settings.only(options, AGENT_OPTIONS);
  return markAsAgent(
    build(name, options as AgentOptions<Input, Output, unknown>, settings, (result) => result),
  );
}

/** One model call as a node, whose output is the answer itself. Only a repair makes another call. */
export function generate<Input = string, Output = string>(
  name: string,
  options: GenerateOptions<Input, Output> = {},
): Workflow<Input, Output> {
  const settings = new Settings(`The model call "${String(name)}"`);
  settings.only(options, GENERATE_OPTIONS);
  return build(
    name,
    { ...options, maxTurns: (options.maxRepairs ?? USUAL_REPAIRS) + 1 },
    settings,
    ({ output }) => output,
  );
}
