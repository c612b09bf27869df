import { KeelsonError } from "../core/error.ts";
import { hasEnded, type Ref } from "../core/ref.ts";
import type { Workflow } from "../graph/program.ts";
import { Settings } from "../graph/settings.ts";
import type { Host, RunResult, RunSummary } from "../ports/host.ts";
import type { Runtime } from "../runtime/options.ts";
import { List, linkOf } from "../values/list.ts";
import { NODES } from "./agent.ts";
import { isAgent } from "./mark.ts";
import {
  type AgentView,
  type Conversation,
  conversation,
  type Message,
  type ToolResult,
  type UserContent,
} from "./message.ts";
import type { AgentResult } from "./options.ts";
import { type Progress, type Reply, withTurn } from "./progress.ts";

const TURN = new RegExp(`^/${NODES.turns}\\.\\d+$`);
const VIEW = new RegExp(`^/${NODES.turns}\\.\\d+/${NODES.view}$`);
const FIRST_TURN = `/${NODES.turns}.1`;
const CALL = new RegExp(`^/${NODES.turns}\\.\\d+/${NODES.calls}\\.(\\d+)(/.*)?$`);

/** What a call that was cut short says. A model must not hear "cancelled" of something that happened. */
const CUT_SHORT = {
  cancelled: "Cancelled before it finished.",
  "effect.confirmed": "It changed something before it was cancelled; its result is not known.",
  "effect.abandoned": "It may or may not have happened. Do not repeat it unasked.",
};

/** It shares the earlier links of the list, so that they are not stored again. */
function withoutLast(messages: List<Message>): List<Message> {
  const { earlier = List.of<Message>(), latest } = linkOf(messages);
  return earlier.concat(latest.slice(0, -1));
}

type History = Pick<Conversation, "messages" | "view">;

/** An agent run's transcript as far as it got, and its view, from its journal. Every call in it has a result. */
async function historyOf(host: Host, run: string): Promise<History> {
  let input: Ref | undefined;
  let refused = false;
  let turn: { input?: Ref; view?: Ref; reply?: Ref; results: (Ref | keyof typeof CUT_SHORT)[] } | undefined;
  for await (const event of host.trace(run)) {
    const [, call, inner] = CALL.exec(event.scope) ?? [];
    if (event.type === "run.started") input = event.input;
    else if (event.type === "attempt.failed" && event.scope === FIRST_TURN)
      refused = event.fault.code === "context_overflow";
    else if (event.type === "scope.opened" && TURN.test(event.scope))
      turn = { input: event.input, results: [] };
    else if (turn && event.type === "attempt.succeeded" && TURN.test(event.scope)) turn.reply ??= event.value;
    else if (turn && event.type === "scope.ended" && VIEW.test(event.scope) && event.ending.status === "done")
      turn.view = event.ending.output;
    else if (!turn || call === undefined) continue;
    else if (event.type === "effect.confirmed" || event.type === "effect.abandoned")
      turn.results[Number(call)] = event.type;
    else if (event.type === "scope.ended" && !inner && event.ending.status === "done")
      turn.results[Number(call)] = event.ending.output;
  }
  if (!turn?.input) return input ? ((await host.value(run, input)) as Conversation) : { messages: List.of() };
  const { transcript, view: earlier } = (await host.value(run, turn.input)) as Progress;
  const view = ((turn.view && (await host.value(run, turn.view))) as AgentView | undefined) ?? earlier;
  // A message that was too large to send was never part of the conversation.
  if (!turn.reply)
    return refused ? { messages: withoutLast(transcript), view: earlier } : { messages: transcript, view };
  const reply = (await host.value(run, turn.reply)) as Reply;
  const results: ToolResult[] = [];
  for (const [index, { id, tool }] of reply.calls.entries()) {
    const found = turn.results[index] ?? "cancelled";
    results.push(
      typeof found === "string"
        ? { id, tool, failed: true, shown: CUT_SHORT[found] }
        : ((await host.value(run, found)) as ToolResult),
    );
  }
  return { messages: withTurn(transcript, reply, results), view };
}

/**
 * A conversation that outlives processes. Each message starts a run of the agent on the history so far,
 * and the thread is nothing but those runs.
 */
export class Thread<Input, Output> {
  readonly id: string;
  readonly #runtime: Runtime;
  readonly #agent: Workflow<Conversation<Input>, AgentResult<Output>>;
  readonly #options: ThreadOptions<Input>;

  constructor(
    runtime: Runtime,
    agent: Workflow<Conversation<Input>, AgentResult<Output>>,
    id: string,
    options: ThreadOptions<Input> = {},
  ) {
    const settings = new Settings("A thread", "invalid_option");
    if (!isAgent(agent)) settings.refuse(`"${agent?.name}" is not an agent. Make one with agent().`);
    if (typeof id !== "string" || id === "" || id.length > 500)
      settings.refuse("its id must be text of 1 to 500 characters.");
    this.id = id;
    this.#runtime = runtime;
    this.#agent = agent;
    this.#options = options;
  }

  /** The run of the latest message. */
  async latest(): Promise<RunSummary | undefined> {
    return this.#run(await this.#length());
  }

  /** Every message so far, including what an unfinished or cancelled turn had reached. */
  async history(): Promise<Message[]> {
    return (await this.#historyUpTo(await this.latest())).messages.toArray();
  }

  /** Adds a message, and gives the id of its run. It is refused while the run before has not ended. */
  async start(content: UserContent): Promise<string> {
    const length = await this.#length();
    const latest = await this.#run(length);
    const busy = (run: unknown): KeelsonError =>
      new KeelsonError(
        "thread_busy",
        `The thread "${this.id}" is busy with ${run}. Resume, answer or cancel that run first.`,
        { details: { run } },
      );
    if (latest && !hasEnded(latest.status)) throw busy(latest.id);
    const history = await this.#historyUpTo(latest);
    const { input, origin, tenant } = this.#options;
    const messages = history.messages.append({ role: "user", content });
    return this.#runtime
      .start(this.#agent, conversation(messages, input, history.view), {
        key: this.#key(length + 1),
        origin,
        tenant,
      })
      .catch((error: unknown) => {
        throw error instanceof KeelsonError && error.code === "key_conflict"
          ? busy(error.details?.run)
          : error;
      });
  }

  /** Adds a message, and resolves when the agent has answered or needs a person. */
  async send(content: UserContent): Promise<RunResult<AgentResult<Output>>> {
    return (await this.#runtime.resume(await this.start(content))) as RunResult<AgentResult<Output>>;
  }

  /** A thread whose last turn has been pruned starts afresh. */
  async #historyUpTo(latest: RunSummary | undefined): Promise<History> {
    return latest && !latest.pruned ? historyOf(this.#runtime, latest.id) : { messages: List.of() };
  }

  #key(number: number): string {
    return `thread:${this.id}:${number}`;
  }

  async #run(number: number): Promise<RunSummary | undefined> {
    const { tenant = "" } = this.#options;
    return (await this.#runtime.list({ workflow: this.#agent.name, tenant, key: this.#key(number) }))[0];
  }

  /** Runs are numbered from 1 with no gaps, so the last is found by doubling and halving. */
  async #length(): Promise<number> {
    let [found, missing] = [0, 1];
    while (await this.#run(missing)) [found, missing] = [missing, missing * 2];
    while (missing - found > 1) {
      const middle = (found + missing) >>> 1;
      if (await this.#run(middle)) found = middle;
      else missing = middle;
    }
    return found;
  }
}

export interface ThreadOptions<Input> {
  /** What the agent's `shared` is given. */
  input?: Input;
  origin?: string;
  /** Each tenant has threads of its own. */
  tenant?: string;
}

/** Opens an agent's thread with this id, which need not exist yet. */
export function thread<Input, Output>(
  runtime: Runtime,
  agent: Workflow<Conversation<Input>, AgentResult<Output>>,
  id: string,
  options?: ThreadOptions<Input>,
): Thread<Input, Output> {
  return new Thread(runtime, agent, id, options);
}
