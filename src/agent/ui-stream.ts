import { isDeepStrictEqual } from "node:util";
import { planAfter } from "../core/apply-migration.ts";
import { messageOf } from "../core/error.ts";
import type { Plan } from "../core/plan.ts";
import type { Host, StreamItem, TraceEvent } from "../ports/host.ts";
import type { Reply } from "./progress.ts";

type UiChunk = { type: string; [field: string]: unknown };

const VOIDING = ["attempt.failed", "attempt.lost", "attempt.paused", "task.withdrawn"];

/** Turns a run's items into the chunks of one AI SDK UI message. Agents that speak at once get parts of their own. */
class UiWriter {
  readonly #host: Host;
  #plan: Plan;
  /** The text or reasoning part that each attempt is writing. */
  readonly #open = new Map<number, { type: string; id: string }>();
  /** The parts of each attempt that has not yet been seen to succeed. */
  readonly #tentative = new Map<number, string[]>();
  /** The nested runs in or beneath a tool call. What they say is that tool's work, and not the assistant's words. */
  readonly #inCalls = new Set<string>();
  /** The turns whose reply is still to come. */
  readonly #replying = new Set<string>();
  /** The answers whose tokens were kept out of the stream. */
  readonly #unspoken: { value: unknown; text: string }[] = [];

  constructor(host: Host, plan: Plan) {
    this.#host = host;
    this.#plan = plan;
  }

  async *write(item: StreamItem): AsyncGenerator<UiChunk> {
    if (item.type === "event") {
      yield* this.#follow(item.event);
      return;
    }
    if ("text" in item) {
      if (this.#inCalls.has(item.run)) return;
      if (this.#open.get(item.attempt)?.type !== item.type) {
        yield* this.#close(item.attempt);
        this.#open.set(item.attempt, { type: item.type, id: item.cursor });
        this.#tentative.set(item.attempt, [...(this.#tentative.get(item.attempt) ?? []), item.cursor]);
        yield { type: `${item.type}-start`, id: item.cursor };
      }
      yield { type: `${item.type}-delta`, id: this.#open.get(item.attempt)?.id, delta: item.text };
      return;
    }
    yield* this.#close(item.attempt);
    if (item.type === "data") {
      yield { type: "data-keelson", data: item.data };
      return;
    }
    // A handle is unique within one agent, whose own id is all that stands before its turn.
    const toolCallId = `${item.run.slice(0, item.run.lastIndexOf("/turns."))}/${item.id}`;
    if (item.type === "tool-call")
      yield { type: "tool-input-available", toolCallId, toolName: item.tool, input: item.input };
    else if (item.failed) yield { type: "tool-output-error", toolCallId, errorText: item.shown };
    else yield { type: "tool-output-available", toolCallId, output: item.shown };
  }

  /** An answer that was not streamed is shown only if it is the run's output: any other may be private. */
  *conclude(output: unknown): Generator<UiChunk> {
    const answer = this.#unspoken.findLast(({ value }) =>
      [output, Object(output).output].some((each) => isDeepStrictEqual(each, value)),
    );
    if (!answer) return;
    yield { type: "text-start", id: "answer" };
    yield { type: "text-delta", id: "answer", delta: answer.text };
    yield { type: "text-end", id: "answer" };
  }

  async *#follow(event: TraceEvent): AsyncGenerator<UiChunk> {
    if (event.type === "run.migrated") this.#plan = planAfter(this.#plan, event);
    if (event.type === "scope.opened") {
      const part = this.#plan.flows[event.flow]?.agent?.part;
      const parent = event.run.slice(0, -event.scope.length) + event.parent;
      if (part === "call" || this.#inCalls.has(parent)) this.#inCalls.add(event.run);
      else if (part === "turn") this.#replying.add(event.run);
    }
    if (event.type === "scope.ended") this.#inCalls.delete(event.run);
    if (!("attempt" in event) || event.attempt === undefined) return;
    if (!VOIDING.includes(event.type) && event.type !== "attempt.succeeded") return;
    yield* this.#close(event.attempt);
    const parts = this.#tentative.get(event.attempt);
    this.#tentative.delete(event.attempt);
    const reply =
      event.type === "attempt.succeeded" && event.value && this.#replying.delete(event.run)
        ? ((await this.#host.value(event.run, event.value)) as Reply)
        : undefined;
    if (parts && (VOIDING.includes(event.type) || reply?.correction !== undefined))
      yield { type: "data-discarded", data: { parts: parts.length } };
    if (!parts && reply?.answer) {
      const text = reply.parts.map((part) => (part.type === "text" ? part.text : "")).join("");
      this.#unspoken.push({ value: reply.answer.value, text });
    }
  }

  *#close(attempt: number): Generator<UiChunk> {
    const part = this.#open.get(attempt);
    this.#open.delete(attempt);
    if (part) yield { type: `${part.type}-end`, id: part.id };
  }
}

async function* uiChunks(host: Host, id: string, signal: AbortSignal): AsyncGenerator<UiChunk> {
  yield { type: "start", messageId: id };
  try {
    const writer = new UiWriter(host, await host.plan(id));
    for await (const item of host.stream(id, { signal })) yield* writer.write(item);
    const { status, output, error, waiting } = await host.show(id);
    if (status === "done") yield* writer.conclude(output);
    if (waiting.length > 0) yield { type: "data-waiting", id: "waiting", data: waiting };
    if (error) yield status === "cancelled" ? { type: "abort" } : { type: "error", errorText: error.message };
  } catch (error) {
    yield { type: "error", errorText: messageOf(error) };
  }
  yield { type: "finish" };
}

/**
 * A run as the response that the AI SDK's `useChat` reads: one assistant message, from the run's start.
 * The run does not depend on it, so a client that goes away can ask for the whole message again.
 */
export function uiMessageResponse(host: Host, id: string): Response {
  const leaving = new AbortController();
  const chunks = uiChunks(host, id, leaving.signal);
  const encoder = new TextEncoder();
  const body = new ReadableStream<Uint8Array>({
    pull: async (controller) => {
      const next = await chunks.next();
      if (leaving.signal.aborted) return;
      const data = next.done
        ? "[DONE]"
        : JSON.stringify(next.value, (_, value) => (typeof value === "bigint" ? String(value) : value));
      controller.enqueue(encoder.encode(`data: ${data}\n\n`));
      if (next.done) controller.close();
    },
    cancel: () => leaving.abort(),
  });
  const headers = {
    "content-type": "text/event-stream",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
    "x-vercel-ai-ui-message-stream": "v1",
  };
  return new Response(body, { headers });
}
