import { setTimeout as sleep } from "node:timers/promises";
import { ROUTES } from "../../api/routes.ts";
import type { StreamItem as SentItem } from "../../api/run-shapes.ts";
import { KeelsonError } from "../../core/error.ts";
import { hasEnded } from "../../core/ref.ts";
import { pacer } from "../../documents/pace.ts";
import { permits } from "../../identity/roles.ts";
import type { Host, StreamItem } from "../../ports/host.ts";
import { encode } from "../../values/encode.ts";
import { splitId } from "../../values/run-id.ts";
import { callerOf } from "../access.ts";
import type { Site } from "../options.ts";
import type { Handlers } from "./handler.ts";

/** How often a run that waits is looked at. */
const LOOK_MS = 200;
/** How often the caller is authenticated again, and proxies are shown that the stream is alive. */
const BEAT_MS = 10_000;

function describe(item: StreamItem): SentItem {
  if (item.type === "tool-call") return { ...item, input: encode(item.input) };
  return item.type === "data" ? { ...item, data: encode(item.data) } : item;
}

/** A host's stream stops when its run needs a person. This one waits with the run, and stops only when it has ended. */
async function* blocksOf(
  host: Host,
  id: string,
  from: string | undefined,
  signal: AbortSignal,
): AsyncGenerator<string> {
  const { run, path } = splitId(id);
  const pace = pacer();
  let cursor = from;
  while (!signal.aborted) {
    const before = await host.summary(run);
    const { status } = path === "" ? before : await host.show(id);
    // A host follows the whole run, and so would wait in vain for a nested one that ended before the cursor.
    const seen = path !== "" && hasEnded(status) && (await endsBy(host, id, cursor));
    for await (const item of seen ? [] : host.stream(id, { cursor, signal })) {
      cursor = item.cursor;
      yield `id: ${cursor}\ndata: ${JSON.stringify(describe(item))}\n\n`;
      await pace();
    }
    if (signal.aborted) return;
    if (hasEnded(status)) return yield `event: end\ndata: ${JSON.stringify({ status })}\n\n`;
    // Two commits may share a millisecond, so a time that has not changed is trusted only for a while.
    for (let waitedMs = 0; waitedMs < BEAT_MS && !signal.aborted; waitedMs += LOOK_MS) {
      const now = await host.summary(run);
      if (now.status !== before.status || now.updatedAt !== before.updatedAt) break;
      await sleep(LOOK_MS, undefined, { signal }).catch(() => {});
    }
  }
}

/** Whether a nested run's last event is at or before a cursor. */
async function endsBy(host: Host, id: string, cursor: string | undefined): Promise<boolean> {
  if (cursor === undefined) return false;
  let last = "";
  for await (const item of host.stream(id)) last = item.cursor;
  return last.localeCompare(cursor, "en", { numeric: true }) <= 0;
}

export function events(site: Site): Handlers<"events"> {
  const { runtime, limits, closed, report } = site;
  const open = new Set<{ caller: string; stop(): void }>();
  closed.addEventListener("abort", () => {
    for (const { stop } of open) stop();
  });
  return {
    async events({ id, cursor }, { caller, http }) {
      // A wrong id or cursor must be refused before the response begins.
      for await (const _ of runtime.stream(id, { cursor, signal: AbortSignal.abort() }));
      closed.throwIfAborted();
      if ([...open].filter((stream) => stream.caller === caller.key).length >= limits.streams)
        throw new KeelsonError(
          "rate_limited",
          `A caller may have ${limits.streams} event streams open. Close one.`,
        );
      const headers = { "Content-Type": ROUTES.events.media, "X-Accel-Buffering": "no" };
      if (http.method === "HEAD" || http.signal.aborted) return new Response(null, { headers });

      const stopping = new AbortController();
      const blocks = blocksOf(runtime, id, cursor, stopping.signal);
      let out: ReadableStreamDefaultController<Uint8Array>;
      const write = (text: string): void => void (stopping.signal.aborted || out.enqueue(Buffer.from(text)));
      const release = (): void => {
        stopping.abort();
        clearInterval(beat);
        open.delete(stream);
      };
      const stop = (): void => {
        if (!stopping.signal.aborted) out.close();
        release();
      };
      const stream = { caller: caller.key, stop };
      const beat = setInterval(async () => {
        const now = await callerOf(site, http).catch(() => undefined);
        if (now?.key === caller.key && permits(now.roles, "read")) write(":\n\n");
        else stop();
      }, BEAT_MS).unref();
      open.add(stream);
      http.signal.addEventListener("abort", stop);
      const body = new ReadableStream<Uint8Array>({
        start(controller) {
          out = controller;
          write("retry: 1000\n\n");
        },
        async pull() {
          try {
            const next = await blocks.next();
            if (next.done) stop();
            else write(next.value);
          } catch (error) {
            if (!stopping.signal.aborted) report(error);
            stop();
          }
        },
        cancel: release,
      });
      return new Response(body, { headers });
    },
  };
}
