import {
  type Link,
  type Span as OtelSpan,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  TraceFlags,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import { planAfter } from "../core/apply-migration.ts";
import type { Flow, Plan } from "../core/plan.ts";
import type { Ref } from "../core/ref.ts";
import type { Host, RunSummary, TraceEvent } from "../ports/host.ts";
import { SpanFold } from "../runtime/spans/fold.ts";
import type { Span } from "../runtime/spans/span.ts";
import { splitId } from "../values/run-id.ts";
import { contentOfCall, contentOfSpan } from "./content.ts";
import { type Description, describeCall, describeSpan } from "./conventions.ts";
import { idsOf, withIds } from "./ids.ts";

/** What a run's trace is written with. */
export interface Pen {
  host: Host;
  tracer: Tracer;
  content: boolean;
  /** Called if the provider does not use `runIds`. */
  unlinked(): void;
}

/** A span that an entry of the journal has ended, with what the fold forgets. */
export interface Ended {
  seq: number;
  span: Span;
  flow?: Flow;
  /** The input of the agent's turn that it is in. */
  progress?: Ref;
  /** What went wrong in each attempt that did not succeed. */
  faults?: Map<number, { name: string; message?: string }>;
}

function linkTo(run: string, relation: string): Link {
  const context = { ...idsOf(splitId(run).run, `${run}/`), traceFlags: TraceFlags.SAMPLED, isRemote: true };
  return { context, attributes: { "keelson.link": relation } };
}

/** Dates, since the SDK takes a small number for a time since the process began. */
function finish(span: OtelSpan, { attributes }: Description, at: number, message?: string): void {
  if (attributes["error.type"] !== undefined) span.setStatus({ code: SpanStatusCode.ERROR, message });
  span.setAttributes(attributes).end(new Date(at));
}

/** One root run's trace. Every span is made from the journal once it has ended, so it matters not which process does it. */
export class RunTrace {
  /** The last entry that it has seen. */
  seq = 0;
  isOver = false;
  readonly #pen: Pen;
  readonly #summary: RunSummary;
  #plan: Plan;
  readonly #fold: SpanFold;
  readonly #open = new Map<string, Omit<Ended, "seq">>();
  /** The node that each open scope is at. */
  readonly #nodes = new Map<string, string>();
  /** Begun in every process, since the sampler's word on it goes for the whole trace. Only one ends it. */
  #root?: OtelSpan;

  constructor(pen: Pen, summary: RunSummary, plan: Plan) {
    this.#pen = pen;
    this.#summary = summary;
    this.#plan = plan;
    this.#fold = new SpanFold(plan);
  }

  see(event: TraceEvent): Ended[] {
    const { started, ended } = this.#fold.see(event);
    this.seq = event.seq;
    if (event.type === "run.migrated") this.#plan = planAfter(this.#plan, event);
    for (const span of started) {
      const flow = span.kind === "workflow" ? this.#plan.flows["flow" in event ? event.flow : 0] : undefined;
      const around = this.#open.get(span.parent ?? "");
      const progress = around?.flow?.agent?.part === "turn" ? around.span.input : undefined;
      this.#open.set(span.id, { span, flow, progress });
      if (!flow) this.#nodes.set(event.scope, span.id);
      if (event.type === "run.started") this.#beginRoot(span, flow, event.fork?.of);
    }
    const node = this.#open.get(this.#nodes.get(event.scope) ?? "");
    if (node && (event.type === "attempt.failed" || event.type === "attempt.lost")) {
      node.faults ??= new Map();
      node.faults.set(event.attempt, "fault" in event ? event.fault : { name: "lost" });
    }
    if (event.type === "scope.ended") this.#nodes.delete(event.scope);
    this.isOver ||= event.type === "scope.ended" && event.scope === "";
    return ended.map((span) => {
      const facts = this.#open.get(span.id);
      this.#open.delete(span.id);
      return { ...facts, span, seq: event.seq };
    });
  }

  async write({ span, flow, progress, faults }: Ended): Promise<void> {
    const root = this.#root;
    if (!root || !(root.spanContext().traceFlags & TraceFlags.SAMPLED)) return;
    const { host, content } = this.#pen;
    const read = (ref: Ref): Promise<unknown> => host.value(span.run, ref);
    const { id, parent, startedAt, endedAt = startedAt } = span;
    for (const [index, call] of span.modelCalls.entries()) {
      // Of an attempt's calls, only the last can be what made it fail.
      const isLast = span.modelCalls[index + 1]?.attempt !== call.attempt;
      const fault = isLast ? faults?.get(call.attempt) : undefined;
      const about = describeCall(call, span.run, fault?.name);
      const reply = index === span.modelCalls.length - 1 && !fault ? span.output : undefined;
      if (content && progress) Object.assign(about.attributes, await contentOfCall(read, progress, reply));
      const begun = this.#begin(about, `${id}#${index}`, id, call.startedAt, SpanKind.CLIENT);
      finish(begun, about, call.endedAt ?? endedAt, content ? fault?.message : undefined);
    }
    const about = describeSpan(span, flow);
    if (content) Object.assign(about.attributes, await contentOfSpan(read, span, parent === undefined));
    const begun = parent === undefined ? root : this.#begin(about, id, parent, startedAt, SpanKind.INTERNAL);
    finish(begun, about, endedAt, content ? span.error?.message : undefined);
  }

  #begin(
    { name, attributes }: Description,
    id: string,
    parent: string,
    at: number,
    kind: SpanKind,
  ): OtelSpan {
    const run = this.#summary.id;
    const around = trace.setSpanContext(ROOT_CONTEXT, {
      ...idsOf(run, parent),
      traceFlags: TraceFlags.SAMPLED,
    });
    const options = { kind, attributes, startTime: new Date(at) };
    return withIds(idsOf(run, id), () => this.#pen.tracer.startSpan(name, options, around));
  }

  #beginRoot(span: Span, flow: Flow | undefined, forkOf: string | undefined): void {
    const { id, parent, tenant, mailbox, correlation } = this.#summary;
    const { name, attributes } = describeSpan(span, flow);
    const options = {
      startTime: new Date(span.startedAt),
      attributes: {
        ...attributes,
        "keelson.tenant": tenant,
        "keelson.mailbox": mailbox,
        "keelson.correlation": correlation,
      },
      links: [
        ...(parent ? [linkTo(parent, "handed_on_by")] : []),
        ...(forkOf ? [linkTo(forkOf, "fork_of")] : []),
      ],
    };
    const ids = idsOf(id);
    this.#root = withIds(ids, () => this.#pen.tracer.startSpan(name, options, ROOT_CONTEXT));
    if (this.#root.isRecording() && this.#root.spanContext().spanId !== ids.spanId) this.#pen.unlinked();
  }
}
