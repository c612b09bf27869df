import { KeelsonError } from "../core/error.ts";
import type { Context } from "../graph/context.ts";
import { goto } from "../graph/options.ts";
import type { Workflow } from "../graph/program.ts";
import { Settings } from "../graph/settings.ts";
import { agentPart, workflow } from "../graph/workflow.ts";
import { List } from "../values/list.ts";
import { USUAL_RESULT_BYTES } from "./governor/govern.ts";
import { markAsAgent } from "./mark.ts";
import {
  type AgentView,
  type Conversation,
  isConversation,
  type Message,
  transcriptFrom,
} from "./message.ts";
import { USUAL_OUTPUT_TOKENS } from "./models/metered.ts";
import type { AgentOptions, AgentResult, GenerateOptions } from "./options.ts";
import { type Progress, sourcesIn, withTurn } from "./progress.ts";
import { Replier } from "./replier.ts";
import { Helm } from "./steering.ts";
import { REFUSED } from "./tools/registry.ts";
import { Toolbox } from "./tools/toolbox.ts";
import { type AgentSight, checkView, type Reshaping } from "./view.ts";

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
  "steering",
  "shared",
  "maxTurns",
  "maxResultBytes",
  "lastAnswer",
  "evidence",
];
const USUAL_REPAIRS = 3;

/** The name of an agent's loop, and of the nodes of each turn. Only an agent that reshapes has `view`. */
export const NODES = { turns: "turns", view: "view", reply: "reply", calls: "calls" } as const;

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

/** Gives a new view for a turn, or nothing if the one before will do. */
function viewFlow({ when, by }: Reshaping, replier: Replier): Workflow<Progress, AgentView | undefined> {
  return workflow<Progress>("view")
    .route(
      "reshaped",
      async ({ input }) => (when(await replier.sight(input)) ? "due" : "kept"),
      { due: by as Workflow<AgentSight, AgentView>, kept: goto("done") },
      { input: ({ input }) => replier.sight(input) },
    )
    .done(({ input, reshaped }) => reshaped && checkView(reshaped, input.transcript), { evidence: "caller" });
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
    maxResultBytes: settings.count(options.maxResultBytes ?? USUAL_RESULT_BYTES, "maxResultBytes", 1024),
    timeMs: settings.budget(budget)?.timeMs,
  };
  const { instructions } = options;
  if (typeof instructions === "object")
    settings.only(instructions, ["stable", "varying"], "the parts of instructions");
  const helm = new Helm(options.steering ?? [], options.tools ?? {}, settings);
  const toolbox = new Toolbox(helm.tools, settings, Object.keys(helm.tools).length > 0 || !!helm.reshape);
  const replier = new Replier(name, options as AgentOptions<never, unknown, unknown>, limits, toolbox, helm);

  const { contextTokens: promptTokens, maxOutputTokens: outputTokens } = limits;
  const bare = agentPart<Progress>({ part: "turn", promptTokens, outputTokens }, "turn");
  const progressOf = (scope: { input: Progress; view?: AgentView }): Progress =>
    helm.reshape && scope.view ? { ...scope.input, view: scope.view } : scope.input;
  const turn = (helm.reshape ? (bare.child(NODES.view, viewFlow(helm.reshape, replier)) as never) : bare)
    .step(NODES.reply, (scope, context) => replier.reply(progressOf(scope), context), {
      retry,
      timeout,
      idleTimeout,
    })
    .map(NODES.calls, ({ reply }) => reply.calls, toolbox.flow)
    .done(
      (scope): Progress => {
        const { input, reply, calls } = scope;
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
          ...progressOf(scope),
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
    const { input: own, view } = isConversation(given) ? given : { input: given, view: undefined };
    const shared = options.shared?.(own as Input);
    const transcript = opening(given, options, context);
    return {
      transcript,
      listed: List.from(await toolbox.list(context)),
      turn: 1,
      repairs: 0,
      shared,
      ...(typeof instructions === "function" ? { instructions: instructions(own as Input) } : {}),
      ...(view ? { view: checkView(view, transcript) } : {}),
    };
  };
  const resultOf = ({ transcript, answer, view }: Progress, run: string): AgentResult<Output> => {
    return {
      output: answer?.value as Output,
      cutShort: answer?.cutShort === true,
      run,
      sources: sourcesIn(transcript.toArray()),
      transcript,
      ...(view ? { view } : {}),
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
