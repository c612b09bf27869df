import { randomBytes } from "node:crypto";
import { isAgent } from "../agent/mark.ts";
import { thread } from "../agent/thread.ts";
import { KeelsonError } from "../core/error.ts";
import { hasEnded } from "../core/ref.ts";
import type { RunResult, StreamItem } from "../ports/host.ts";
import type { Runtime } from "../runtime/options.ts";
import { Asker, askReviews } from "./ask.ts";
import type { Invocation } from "./invocation.ts";
import { describeResult } from "./report.ts";
import { inert, oneLine, toJson } from "./terminal.ts";
import { loadWorkflowFile } from "./workflow-file.ts";

/** Writes an agent's words to stdout as they come, and what its tools do to stderr. */
class Speaker {
  cursor?: string;
  readonly #invocation: Invocation;
  #speaking?: number;

  constructor(invocation: Invocation) {
    this.#invocation = invocation;
  }

  show(item: StreamItem): void {
    this.cursor = item.cursor;
    // What an agent that is used as a tool says is that tool's result, and not for the user.
    if (item.type === "text" && item.run.split("/").length === 2) {
      this.#speaking = item.attempt;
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
    }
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

  const asker = new Asker();
  const latest = await talk.latest();
  let result =
    latest && !hasEnded(latest.status) ? await playTurn(invocation, runtime, latest.id, asker) : undefined;
  while (!result || hasEnded(result.status)) {
    const line = await asker.line(process.stdin.isTTY ? "> " : "");
    if (line === undefined) break;
    if (line.trim() !== "") result = await playTurn(invocation, runtime, await talk.start(line), asker);
  }
  asker.close();
  if (terminal.json)
    terminal.result(
      { thread: talk.id, run: result?.id, status: result?.status, messages: await talk.history() },
      String,
    );
  return !result || result.status === "done" || result.status === "cancelled"
    ? 0
    : hasEnded(result.status)
      ? 1
      : 3;
}
