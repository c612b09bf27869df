import { randomBytes } from "node:crypto";
import { NODES } from "../agent/agent.ts";
import { isAgent } from "../agent/mark.ts";
import { thread } from "../agent/thread.ts";
import { KeelsonError } from "../core/error.ts";
import { hasEnded } from "../core/ref.ts";
import type { RunResult, StreamItem } from "../ports/host.ts";
import type { Runtime } from "../runtime/options.ts";
import { oneLine } from "../values/one-line.ts";
import { Asker, askReviews } from "./ask.ts";
import type { Invocation } from "./invocation.ts";
import { describeResult } from "./report.ts";
import { display, inert, toJson } from "./terminal.ts";
import { loadWorkflowFile } from "./workflow-file.ts";

const TURN = new RegExp(`^/${NODES.turns}\\.\\d+$`);
/** A pipe that has been silent for this long has no more messages in it. */
const DRAIN_MS = 1000;

/** Reads messages, and answers to reviews. A piped message that comes where an answer should is set aside. */
class Listener extends Asker {
  readonly #unsent: string[] = [];
  /** Set while a question is put to a pipe. `heard` is the line that it gave. */
  #question?: { heard?: string };

  override async confirm(question: string): Promise<boolean | undefined> {
    // A later line must not answer a review that the lines before it did not expect.
    if (this.#unsent.length > 0) return undefined;
    this.#question = process.stdin.isTTY ? undefined : {};
    return super.confirm(question).finally(() => {
      this.#question = undefined;
    });
  }

  override async line(prompt: string): Promise<string | undefined> {
    // A question is put again only if what it got was no answer.
    if (this.#question?.heard !== undefined) {
      this.#unsent.push(this.#question.heard);
      return undefined;
    }
    const line = await super.line(prompt);
    if (this.#question) this.#question.heard = line;
    return line;
  }

  /** The piped messages that no turn has taken. */
  async unsent(): Promise<string[]> {
    while (!process.stdin.isTTY) {
      const timer = setTimeout(() => this.close(), DRAIN_MS);
      const line = await this.line("");
      clearTimeout(timer);
      if (line === undefined) break;
      if (line.trim() !== "") this.#unsent.push(line);
    }
    return this.#unsent;
  }
}

/** Writes an agent's words to stdout as they come, and what its tools do to stderr. */
class Speaker {
  cursor?: string;
  readonly #invocation: Invocation;
  #speaking?: number;
  /** Whether any of the latest reply has been written. */
  #spoke = false;

  constructor(invocation: Invocation) {
    this.#invocation = invocation;
  }

  show(item: StreamItem): void {
    this.cursor = item.cursor;
    // What an agent that is used as a tool says is that tool's result, and not for the user.
    if (item.type === "text" && item.run.split("/").length === 2) {
      this.#speaking = item.attempt;
      this.#spoke = true;
      process.stdout.write(inert(item.text));
    } else if (item.type === "tool-call") {
      this.#note(`→ ${item.tool} ${oneLine(toJson(item.input), 100)}`);
    } else if (item.type === "tool-result") {
      this.#note(`${item.failed ? "✗" : "←"} ${item.tool}: ${oneLine(item.shown, 100)}`);
    } else if (
      item.type === "event" &&
      (item.event.type === "attempt.failed" || item.event.type === "attempt.lost")
    ) {
      if (item.event.attempt === this.#speaking) this.#note("(That reply broke off, and is not kept.)");
    } else if (item.type === "event" && item.event.type === "scope.opened" && TURN.test(item.event.scope)) {
      // A reply with calls has had its line ended by them, so this one was an answer.
      if (this.#speaking !== undefined) this.#note("(That answer did not fit, and was sent back.)");
      this.#spoke = false;
    }
  }

  /** Writes an answer whose tokens were kept out of the stream. */
  conclude({ status, output }: RunResult): void {
    if (status === "done" && !this.#spoke) this.#invocation.terminal.say(display(Object(output).output));
  }

  endLine(): void {
    if (this.#speaking !== undefined) process.stdout.write("\n");
    this.#speaking = undefined;
  }

  #note(text: string): void {
    this.endLine();
    this.#invocation.terminal.note(`  ${text}`);
  }
}

async function playTurn(
  invocation: Invocation,
  runtime: Runtime,
  id: string,
  asker: Asker,
): Promise<RunResult> {
  const speaker = new Speaker(invocation);
  const drive = async (): Promise<RunResult> => {
    const stop = new AbortController();
    const follow = async (): Promise<void> => {
      for await (const item of runtime.stream(id, { cursor: speaker.cursor, signal: stop.signal }))
        speaker.show(item);
    };
    const following = follow();
    const result = await invocation.drive(runtime, id).catch((error: unknown) => {
      stop.abort();
      throw error;
    });
    await following;
    // The first reader stops at once if the run was still waiting when it looked.
    await follow();
    speaker.endLine();
    speaker.conclude(result);
    return result;
  };
  invocation.onInterrupt = () => void runtime.cancel(id).catch(() => {});
  const first = await drive();
  invocation.onInterrupt = undefined;
  const seen = new Set<string>();
  const result = await askReviews(invocation.terminal, runtime, first, { asker, seen, drive });
  if (result.status !== "done") invocation.terminal.note(describeResult(result, invocation.hint, true, seen));
  return result;
}

function hasFailed({ status }: RunResult): boolean {
  return hasEnded(status) && status !== "done" && status !== "cancelled";
}

export async function chat(
  invocation: Invocation,
  file: string,
  flags: { thread?: string; model?: string[] },
): Promise<number> {
  const { terminal, hint } = invocation;
  const loaded = await loadWorkflowFile(file);
  if (!isAgent(loaded.workflow)) {
    throw new KeelsonError(
      "invalid_workflow",
      `The default export of ${file} must be made with agent() to chat with it. To run it: ${hint("run", file)}`,
    );
  }
  invocation.progress.mute();
  const runtime = await invocation.worker(loaded, flags.model);
  const talk = thread(runtime, loaded.workflow as never, flags.thread ?? randomBytes(4).toString("hex"), {
    origin: JSON.stringify(invocation.origin),
  });
  const again = hint(
    "chat",
    file,
    "--thread",
    talk.id,
    ...(flags.model ?? []).flatMap((spec) => ["--model", spec]),
  );
  terminal.note(`Thread ${talk.id}. Ctrl-C stops a reply, and Ctrl-D leaves. To come back: ${again}`);

  const listener = new Listener();
  let anyFailed = false;
  const play = async (id: string): Promise<RunResult> => {
    const played = await playTurn(invocation, runtime, id, listener);
    // A person at a terminal has seen the failure and gone on. A script has only the exit code.
    anyFailed = hasFailed(played) || (anyFailed && !process.stdin.isTTY);
    return played;
  };
  const latest = await talk.latest();
  let result = latest && !hasEnded(latest.status) ? await play(latest.id) : undefined;
  while (!result || hasEnded(result.status)) {
    const line = await listener.line(process.stdin.isTTY ? "> " : "");
    if (line === undefined) break;
    if (line.trim() !== "") result = await play(await talk.start(line));
  }
  const waits = result !== undefined && !hasEnded(result.status);
  const unsent = waits ? await listener.unsent() : [];
  listener.close();
  if (unsent.length > 0)
    terminal.note(
      `\nNot sent, because the thread is waiting:\n${unsent.map((line) => `  ${oneLine(line)}`).join("\n")}`,
    );
  if (terminal.json)
    terminal.result(
      { thread: talk.id, run: result?.id, status: result?.status, messages: await talk.history(), unsent },
      String,
    );
  return anyFailed ? 1 : waits ? 3 : 0;
}
