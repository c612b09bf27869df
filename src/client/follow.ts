import type { StreamItem } from "../api/run-shapes.ts";
import { KeelsonError } from "../core/error.ts";

const MAX_DELAY_MS = 5000;
/** Connections in a row that may fail: about a minute's worth. */
const MAX_FAILURES = 20;
const PASSING = new Set([
  "server_unavailable",
  "rate_limited",
  "database_busy",
  "database_unavailable",
  "runtime_closed",
]);

/** The whole events of a response, as this server writes them. One that the connection cut is not given. */
async function* eventsIn(response: Response): AsyncGenerator<{ name?: string; data?: string }> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  if (!reader) return;
  let rest = "";
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const blocks = (rest + read.value).split("\n\n");
      rest = blocks.pop() ?? "";
      for (const block of blocks) {
        const lines = block.split("\n");
        const field = (start: string): string | undefined =>
          lines.find((line) => line.startsWith(start))?.slice(start.length);
        yield { name: field("event: "), data: field("data: ") };
      }
    }
  } catch (cause) {
    throw new KeelsonError("server_unavailable", "The connection to the server was lost.", { cause });
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** Follows an event stream to its end, over as many connections as that takes. */
export async function* follow(
  connect: (cursor?: string) => Promise<Response>,
  signal?: AbortSignal,
): AsyncGenerator<StreamItem> {
  let cursor: string | undefined;
  for (let failures = 0; !signal?.aborted; failures++) {
    if (failures > 0)
      await new Promise((resolve) => setTimeout(resolve, Math.min(MAX_DELAY_MS, 5 * 2 ** failures)));
    try {
      for await (const { name, data } of eventsIn(await connect(cursor))) {
        failures = -1;
        if (name === "end" || signal?.aborted) return;
        if (data === undefined) continue;
        const item: StreamItem = JSON.parse(data);
        cursor = item.cursor;
        yield item;
      }
      failures = Math.max(0, failures);
      if (failures >= MAX_FAILURES)
        throw new KeelsonError("server_unavailable", "The server keeps closing the event stream.");
    } catch (error) {
      if (signal?.aborted) return;
      if (!(error instanceof KeelsonError && PASSING.has(error.code)) || failures >= MAX_FAILURES)
        throw error;
    }
  }
}
