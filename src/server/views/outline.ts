import type { NestedRun, Task, TaskStatus } from "../../api/task-shapes.ts";
import { apply } from "../../core/apply.ts";
import { nameNow } from "../../core/counterparts.ts";
import { sum } from "../../core/envelope.ts";
import { KeelsonError } from "../../core/error.ts";
import type { EventOf } from "../../core/events.ts";
import { isBusy, statusOf } from "../../core/pending.ts";
import { type Flow, known, type Plan, type PlanNode, positionOf, type Spend } from "../../core/plan.ts";
import type { Ref, Status } from "../../core/ref.ts";
import { emptyState, flowOf, nodeOf, planOf, type Scope, type State, visitOf } from "../../core/state.ts";
import { pacer } from "../../documents/pace.ts";
import { usageOf } from "../../executor/meter.ts";
import type { Host, TraceEvent } from "../../ports/host.ts";
import { SpanFold } from "../../runtime/spans/fold.ts";
import type { Span } from "../../runtime/spans/span.ts";
import { splitId } from "../../values/run-id.ts";

/** A scope, open or ended. The core forgets one that ends. */
export interface Nest {
  path: string;
  span: Span;
  flow: Flow;
  opener?: Stay;
  input: Ref;
  stays: Stay[];
  /** With all beneath it. */
  spent?: Spend;
  /** It, or something beneath it, can go on with no word from a person. */
  busy?: boolean;
}

/** One visit to a node. */
export interface Stay {
  path: string;
  span: Span;
  nest: Nest;
  node: PlanNode;
  index: number;
  events: TraceEvent[];
  children: Nest[];
  /** As later nodes read it, which for a join, a pass or a receipt is more than its span has. */
  output?: Ref;
  voided?: true;
  spent?: Spend;
}

/** Events between two chances for the server to do something else. */
const PACE_EVERY = 1024;

/** A root run's spans as a tree, beside the core's own state, which says what each open one waits for. */
export class Outline {
  readonly run: string;
  plan: Plan;
  readonly state: State = emptyState();
  readonly nests = new Map<string, Nest>();
  readonly stays = new Map<string, Stay>();
  readonly events: TraceEvent[] = [];
  readonly #spans: SpanFold;
  #seq = 0;

  private constructor(run: string, plan: Plan) {
    this.run = run;
    this.plan = plan;
    this.#spans = new SpanFold(plan);
  }

  /** The outline of the root run that an id belongs to. `watch` sees each event once it is applied. */
  static async of(
    host: Host,
    id: string,
    watch?: (event: TraceEvent, state: State) => void,
  ): Promise<Outline> {
    const { run } = splitId(id);
    const outline = new Outline(run, await host.plan(run));
    const pace = pacer();
    let count = 0;
    for await (const event of host.trace(run)) {
      outline.#see(event);
      watch?.(event, outline.state);
      if (++count % PACE_EVERY === 0) await pace();
    }
    for (const scope of Object.values(outline.state.scopes).filter(isBusy))
      for (let nest = outline.nests.get(scope.id); nest && !nest.busy; nest = nest.opener?.nest)
        nest.busy = true;
    return outline;
  }

  /** A cursor that is past every item of the last commit. */
  get cursor(): string {
    return `${this.#seq}.999999999`;
  }

  nest(id: string): Nest {
    return this.nests.get(splitId(id).path) ?? this.#lacks("nested run", id);
  }

  stay(id: string): Stay {
    return this.stays.get(splitId(id).path) ?? this.#lacks("task", id);
  }

  describeNest(nest: Nest): NestedRun {
    const { path, flow, opener, span, spent } = nest;
    const { pattern, startedAt, endedAt } = span;
    return {
      id: this.run + path,
      workflow: flow.name,
      kind: flow.inline ? "function" : span.agent ? "agent" : "workflow",
      pattern,
      task: opener && this.run + opener.path,
      status: this.statusOf(nest),
      error: span.error?.message,
      startedAt,
      endedAt,
      usage: usageOf(spent),
    };
  }

  describeStay(stay: Stay): Task {
    const { path, nest, node, span, events, spent } = stay;
    const { route, startedAt, endedAt } = span;
    const nested: Task["nested"] = {};
    for (const status of stay.children.map((child) => this.statusOf(child)))
      nested[status] = (nested[status] ?? 0) + 1;
    return {
      id: this.run + path,
      run: this.run + nest.path,
      node: node.name,
      kind: node.kind,
      status: span.status === "open" ? this.#standing(nest) : span.status,
      voided: stay.voided === true,
      route,
      error: span.error?.message,
      startedAt,
      endedAt,
      attempts: events.filter(({ type }) => type === "attempt.started").length,
      usage: usageOf(spent),
      nested,
    };
  }

  statusOf({ span, busy }: Nest): Status {
    if (span.status !== "open") return span.status;
    return busy ? statusOf(this.state) : "waiting";
  }

  #lacks(what: string, id: string): never {
    throw new KeelsonError(
      "not_found",
      `The run ${this.run} has no ${what} ${JSON.stringify(splitId(id).path.slice(1))}.`,
    );
  }

  /** The status of the task that an open scope is at. */
  #standing({ path, busy }: Nest): TaskStatus {
    const { task, wait, effect } = visitOf(known(this.state.scopes[path], "an open scope"));
    if (!busy || this.state.stranded !== undefined) return "waiting";
    if (wait || task?.notBefore !== undefined) return "sleeping";
    return (task ? task.attempt === undefined : effect) ? "queued" : "running";
  }

  #see(event: TraceEvent): void {
    const { plan, state } = this;
    const stay = this.nests.get(event.scope)?.stays.at(-1);
    const revision = stay && state.scopes[event.scope]?.revisions[stay.index];
    this.#seq = event.seq;
    this.events.push(event);
    apply(plan, state, event);
    if (event.type === "run.migrated") this.#migrate(event);
    const scope = state.scopes[event.scope];
    const [span] = this.#spans.see(event).started;
    if (span && scope) {
      if (span.kind === "workflow") this.#open(span, scope);
      else this.#enter(span, scope, event);
    } else if (stay) {
      if (scope && scope.revisions[stay.index] !== revision)
        stay.output = scope.values[stay.index] ?? undefined;
      follow(stay, event);
    }
  }

  /** A task of a node that is gone keeps no place in the graph. */
  #migrate({ scopes, pairs }: EventOf<"run.migrated">): void {
    const before = this.plan;
    this.plan = planOf(before, this.state);
    for (const { id, flow, enters } of scopes) {
      const nest = known(this.nests.get(id), "a migrated scope");
      const pair = known(
        pairs.find(({ from, to }) => to === flow && before.flows[from] === nest.flow),
        "a pair",
      );
      const { nodes } = nest.flow;
      nest.flow = known(this.plan.flows[flow], "a scope's flow");
      for (const stay of nest.stays) {
        stay.index = positionOf(nest.flow, nameNow(pair, nodes[stay.index]?.name ?? "") ?? "");
        if (enters !== undefined && stay.index >= positionOf(nest.flow, enters)) stay.voided = true;
      }
    }
  }

  #open(span: Span, scope: Scope): void {
    const opener = scope.parent === undefined ? undefined : this.nests.get(scope.parent)?.stays.at(-1);
    const input = known(scope.values[0], "a scope's input");
    const nest: Nest = { path: scope.id, span, flow: flowOf(this.plan, scope), opener, input, stays: [] };
    this.nests.set(nest.path, nest);
    opener?.children.push(nest);
  }

  #enter(span: Span, scope: Scope, event: TraceEvent): void {
    const nest = known(this.nests.get(scope.id), "a task's scope");
    const { id: path, node: index } = visitOf(scope);
    const stay: Stay = {
      path,
      span,
      nest,
      node: nodeOf(this.plan, scope),
      index,
      events: [event],
      children: [],
    };
    nest.stays.push(stay);
    this.stays.set(path, stay);
  }
}

function follow(stay: Stay, event: TraceEvent): void {
  stay.events.push(event);
  if (event.type === "scope.rewound") {
    const to = positionOf(stay.nest.flow, event.to);
    for (const each of stay.nest.stays) if (each.index >= to) each.voided = true;
  } else if (event.type === "scope.ended") {
    if (event.ending.status === "done") stay.output = event.ending.output;
  } else if ("spent" in event && event.spent) {
    for (let at: Stay | undefined = stay; at; at = at.nest.opener) {
      at.spent = sum(at.spent, event.spent);
      at.nest.spent = sum(at.nest.spent, event.spent);
    }
  }
}

/** The tasks in or beneath a scope, each before those beneath it. `depth` counts the scopes between. */
export function* staysIn(nest: Nest, depth = 0): Generator<[stay: Stay, depth: number]> {
  for (const stay of nest.stays) {
    yield [stay, depth];
    for (const child of stay.children) yield* staysIn(child, depth + 1);
  }
}
