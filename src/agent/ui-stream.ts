import { messageOf } from "../core/error.ts";
import type { Host, StreamItem } from "../ports/host.ts";

type UiChunk = { type: string; [field: string]: unknown };

/** Turns a run's items into the chunks of one AI SDK UI message. Agents that speak at once get parts of their own. */
class UiWriter {
  /** The text or reasoning part that each attempt is writing. */
  readonly #open = new Map<number, { type: string; id: string }>();
  /** The parts of each attempt that has not yet been seen to succeed. */
  readonly #tentative = new Map<number, string[]>();

  *write(item: StreamItem): Generator<UiChunk> {
    if (item.type === "event") {
      const { event } = item;
      if (!("attempt" in event) || event.attempt === undefined) return;
      const failed = ["attempt.failed", "attempt.lost", "attempt.paused", "task.withdrawn"].includes(
        event.type,
      );
      if (!failed && event.type !== "attempt.succeeded") return;
      yield* this.#close(event.attempt);
      const parts = this.#tentative.get(event.attempt);
      this.#tentative.delete(event.attempt);
      if (failed && parts) yield { type: "data-discarded", data: { parts: parts.length } };
      return;
    }
    if ("text" in item) {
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

  *#close(attempt: number): Generator<UiChunk> {
    const part = this.#open.get(attempt);
    this.#open.delete(attempt);
    if (part) yield { type: `${part.type}-end`, id: part.id };
  }
}

async function* uiChunks(host: Host, id: string, signal: AbortSignal): AsyncGenerator<UiChunk> {
  yield { type: "start", messageId: id };
  try {
    const writer = new UiWriter();
    for await (const item of host.stream(id, { signal })) yield* writer.write(item);
    const { status, error, waiting } = await host.show(id);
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
