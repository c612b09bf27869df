import { ProxyTracerProvider, type TracerProvider, trace } from "@opentelemetry/api";
import { KeelsonError } from "../core/error.ts";
import { pacer } from "../documents/pace.ts";
import { Settings } from "../graph/settings.ts";
import type { Host, TraceEvent } from "../ports/host.ts";
import { type Kept, type MemoryStore, OWN_SPACE } from "../ports/memory.ts";
import type { Observer } from "../runtime/options.ts";
import { splitId } from "../values/run-id.ts";
import type { TelemetryOptions } from "./options.ts";
import { type Ended, type Pen, RunTrace } from "./run-trace.ts";

const EVERY_MS = 1000;
/** A run that has been quiet for this long is read anew when it stirs. */
const KEPT_MS = 60_000;
/** How long a run's mark outlives its last change: while it may go on, and once only a slow neighbour can ask. */
const MARK_MS = { open: 400 * 86_400_000, over: 3_600_000 };
/** A collector that is down must not keep a process from ending. */
const FLUSH_MS = 5000;

export function checkTelemetry(given: true | TelemetryOptions): TelemetryOptions {
  const settings = new Settings("telemetry", "invalid_option");
  const options = given === true ? {} : given;
  settings.only(options, ["tracerProvider", "content"]);
  if (options.tracerProvider !== undefined)
    settings.function(Object(options.tracerProvider).getTracer, "tracerProvider.getTracer");
  if (typeof (options.content ?? false) !== "boolean") settings.refuse("content must be true or false.");
  return options;
}

/**
 * Writes the spans of the runs that this process commits to. A mark in the database says up to which entry a run's spans
 * have been taken, so a process that takes a run over writes what the last one left, and nothing twice.
 */
export class Telemetry implements Observer {
  readonly #pen: Pen;
  readonly #provider: TracerProvider;
  readonly #memory: MemoryStore;
  readonly #report: (error: unknown) => void;
  readonly #traces = new Map<string, { trace: RunTrace; usedAt: number }>();
  readonly #timer = setInterval(() => void this.#flush(), EVERY_MS).unref();
  #heard = new Map<string, TraceEvent[]>();
  #flushing?: Promise<void>;

  constructor(options: TelemetryOptions, host: Host, memory: MemoryStore, report: (error: unknown) => void) {
    const { tracerProvider = trace.getTracerProvider(), content = false } = options;
    let warned = false;
    const unlinked = (): void => {
      const remedy =
        "Spans will lack their parents. Give the tracer provider idGenerator: runIds, from keelson.";
      if (!warned) report(new KeelsonError("invalid_option", remedy));
      warned = true;
    };
    this.#pen = { host, tracer: tracerProvider.getTracer("keelson"), content, unlinked };
    this.#provider = tracerProvider;
    this.#memory = memory;
    this.#report = report;
  }

  hear(event: TraceEvent): void {
    const { run } = splitId(event.run);
    const events = this.#heard.get(run);
    if (events) events.push(event);
    else this.#heard.set(run, [event]);
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#flushing;
    await this.#flush();
    const provider =
      this.#provider instanceof ProxyTracerProvider ? this.#provider.getDelegate() : this.#provider;
    let timer: NodeJS.Timeout | undefined;
    await Promise.race([
      Promise.resolve(Object(provider).forceFlush?.()).catch(this.#report),
      new Promise((resolve) => (timer = setTimeout(resolve, FLUSH_MS))),
    ]);
    clearTimeout(timer);
  }

  #flush(): Promise<void> {
    this.#flushing ??= this.#writeAll().finally(() => {
      this.#flushing = undefined;
    });
    return this.#flushing;
  }

  async #writeAll(): Promise<void> {
    const heard = this.#heard;
    this.#heard = new Map();
    for (const [run, events] of heard) {
      await this.#write(run, events).catch((error: unknown) => {
        this.#traces.delete(run);
        this.#report(error);
      });
    }
    for (const [run, { trace, usedAt }] of this.#traces)
      if (trace.isOver || performance.now() - usedAt > KEPT_MS) this.#traces.delete(run);
  }

  async #write(run: string, heard: TraceEvent[]): Promise<void> {
    const { host } = this.#pen;
    const pace = pacer();
    const trace =
      this.#traces.get(run)?.trace ?? new RunTrace(this.#pen, await host.summary(run), await host.plan(run));
    this.#traces.set(run, { trace, usedAt: performance.now() });
    const from = trace.seq;
    const news = heard.filter(({ seq }) => seq > from);
    if (news.length === 0) return;
    // After a gap, which is another process's commit, only the journal has everything.
    const isWhole = news.every(({ seq }, at) => [0, 1].includes(seq - (news[at - 1]?.seq ?? from)));
    const ended: Ended[] = [];
    for await (const event of isWhole ? news : host.trace(run)) {
      if (event.seq > from) ended.push(...trace.see(event));
      await pace();
    }
    if (ended.length === 0) return;
    // No other process has touched a run that began and ended here, so it needs no mark.
    const taken = isWhole && from === 0 && trace.isOver ? 0 : await this.#mark(run, trace);
    for (const each of ended) {
      if (each.seq > taken) await trace.write(each);
      await pace();
    }
  }

  /** Moves a run's mark up to where its trace is, and gives where it stood. */
  async #mark(run: string, { seq, isOver }: RunTrace): Promise<number> {
    let taken = 0;
    const move = (present: Kept | undefined): Kept => {
      taken = Number(present?.text ?? 0);
      return {
        text: String(Math.max(taken, seq)),
        expiresAt: Date.now() + MARK_MS[isOver ? "over" : "open"],
      };
    };
    const key = `spans/${run}`;
    // As a run's own change it costs no sync, but only a run that has not ended can make one.
    await this.#memory
      .change(OWN_SPACE, key, move, isOver ? undefined : { run })
      .catch((error: unknown) =>
        Object(error).code === "cancelled"
          ? this.#memory.change(OWN_SPACE, key, move)
          : Promise.reject(error),
      );
    return taken;
  }
}
