import { planAfter } from "../../core/apply-migration.ts";
import type { EventOf } from "../../core/events.ts";
import { type Flow, known, type Plan, positionOf } from "../../core/plan.ts";
import type { Ending, Failure, Ref } from "../../core/ref.ts";
import { usageOf } from "../../executor/meter.ts";
import type { Host, TraceEvent } from "../../ports/host.ts";
import { splitId } from "../../values/run-id.ts";
import { isWithin } from "../runs.ts";
import { errorOf, note } from "./note.ts";
import type { Span } from "./span.ts";

interface OpenScope {
  span: Span;
  flow: Flow;
  node?: Span;
  visits: Map<string, number>;
  /** Why the present node cannot end well, once that is known. */
  trouble?: Failure["status"];
}

const TROUBLE_OF_ROUTE: Record<string, Failure["status"] | undefined> = {
  "on error": "failed",
  "on timeout": "failed",
  "on invalid": "failed",
  "on denied": "denied",
  "on exhausted": "exhausted",
};
const TOOL_PARTS: unknown[] = ["read", "effect", "workflow"];

function begin(event: TraceEvent, facts: Pick<Span, "id" | "kind" | "name"> & Partial<Span>): Span {
  const { run, at: startedAt } = event;
  const span = { run, startedAt, status: "open" as const, failures: 0, usage: usageOf(), modelCalls: [] };
  // After a spread, V8 gives each span a shape of its own, and all that touches spans takes many times as long.
  return Object.assign(span, facts);
}

/**
 * Folds one run's events, from its first, into spans. It does no I/O and keeps only what is open, so it can
 * follow a run of any length as it happens.
 */
export class SpanFold {
  #plan: Plan;
  readonly #scopes = new Map<string, OpenScope>();

  constructor(plan: Plan) {
    this.#plan = plan;
  }

  /** The spans that have begun and not ended, each after its parent. */
  get open(): Span[] {
    return [...this.#scopes.values()].flatMap(({ span, node }) => (node ? [span, node] : [span]));
  }

  /** Takes the next event. A span is one object from `started` to `ended`, and is filled in between. */
  see(event: TraceEvent): { started: Span[]; ended: Span[] } {
    if (event.type === "run.started" || event.type === "scope.opened")
      return { started: [this.#openScope(event, "flow" in event ? event.flow : 0, event.input)], ended: [] };
    if (event.type === "run.migrated") this.#migrate(event);
    const scope = this.#scopes.get(event.scope);
    if (!scope) return { started: [], ended: [] };
    if (event.type === "node.entered") {
      const ended = this.#leaveNode(scope, event.at);
      return { ended, started: [this.#enterNode(scope, event, event.node)] };
    }
    if (event.type === "scope.ended")
      return { started: [], ended: this.#endScope(scope, event, event.ending) };
    const { node } = scope;
    if (node) {
      note(node, event);
      if (event.type === "node.routed") scope.trouble ??= TROUBLE_OF_ROUTE[event.label];
      if (event.type === "review.edit_refused") scope.trouble ??= "failed";
      if (event.type === "review.edited") scope.trouble ??= "cancelled";
      if (event.type === "review.answered" && event.answer === "deny") scope.trouble ??= "denied";
      if (event.type === "scope.stopping") {
        scope.trouble = event.ending.status;
        node.error = errorOf(event.ending.fault);
      }
    }
    return { started: [], ended: [] };
  }

  #migrate(event: EventOf<"run.migrated">): void {
    this.#plan = planAfter(this.#plan, event);
    for (const { id, flow, enters } of event.scopes) {
      const scope = known(this.#scopes.get(id), "a migrated scope");
      scope.flow = known(this.#plan.flows[flow], "a scope's flow");
      if (enters !== undefined) scope.trouble ??= "cancelled";
    }
  }

  #openScope(event: TraceEvent, index: number, input: Ref | undefined): Span {
    const flow = known(this.#plan.flows[index], "a scope's flow");
    const around = event.type === "scope.opened" ? this.#scopes.get(event.parent) : undefined;
    const span = begin(event, {
      // A child's id is that of the node that opened it, so the last mark tells their spans apart.
      id: `${event.run}/`,
      parent: (around?.node ?? around?.span)?.id,
      kind: "workflow",
      name: flow.name,
      pattern: flow.pattern ?? around?.span.pattern,
      tool: TOOL_PARTS.includes(flow.agent?.part) ? flow.name : undefined,
      agent: flow.agent?.part === "loop" ? flow.name : undefined,
      input,
    });
    this.#scopes.set(event.scope, { span, flow, visits: new Map() });
    return span;
  }

  #enterNode(scope: OpenScope, event: TraceEvent, name: string): Span {
    const node = known(scope.flow.nodes[positionOf(scope.flow, name)], "an entered node");
    const visit = (scope.visits.get(name) ?? 0) + 1;
    scope.visits.set(name, visit);
    scope.node = begin(event, {
      id: `${event.run}/${name}${visit > 1 ? `@${visit}` : ""}`,
      parent: scope.span.id,
      kind: node.kind,
      name,
      pattern: scope.span.pattern,
      tool: scope.span.tool === undefined && "tool" in node ? node.tool : undefined,
    });
    return scope.node;
  }

  #leaveNode(scope: OpenScope, at: number): Span[] {
    const { node, trouble } = scope;
    scope.node = scope.trouble = undefined;
    if (!node) return [];
    node.endedAt = at;
    // An effect that was confirmed while its run was being stopped did its work all the same.
    node.status = node.effect?.outcome === "confirmed" ? "done" : (trouble ?? "done");
    if (node.status === "done") node.error = undefined;
    return [node];
  }

  #endScope(scope: OpenScope, event: TraceEvent, ending: Ending): Span[] {
    const { span } = scope;
    this.#scopes.delete(event.scope);
    span.endedAt = event.at;
    span.status = ending.status;
    if (ending.status === "done") span.output = ending.output;
    else span.error = errorOf(ending.fault);
    return [...this.#leaveNode(scope, event.at), span];
  }
}

/** The spans of a run or nested run so far, in the order in which they began. */
export async function spansOf(host: Pick<Host, "plan" | "trace">, id: string): Promise<Span[]> {
  const { run, path } = splitId(id);
  const fold = new SpanFold(await host.plan(run));
  const spans: Span[] = [];
  // A nested run takes its pattern from the runs around it, so their events are read too.
  for await (const event of host.trace(run)) {
    const { started } = fold.see(event);
    if (isWithin(event.scope, path)) spans.push(...started);
  }
  return spans;
}
