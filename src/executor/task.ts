import { KeelsonError } from "../core/error.ts";
import { type Flow, known, type PlanNode, positionOf } from "../core/plan.ts";
import type { Ref, StoredRef } from "../core/ref.ts";
import { flowOf, parentOf, type Rework, type Scope, type Visit, visitOf } from "../core/state.ts";
import type { Context } from "../graph/context.ts";
import type { NodeCode, ScopeView } from "../graph/program.ts";
import type { Issue } from "../graph/schema.ts";
import type { RunError } from "../ports/host.ts";
import { readArtifact, writeArtifact } from "../values/artifact.ts";
import { sha256 } from "../values/digest.ts";
import type { Blob } from "../values/vault.ts";
import type { Assignment } from "./assignment.ts";
import { Meter } from "./meter.ts";
import { copyValue, readValue } from "./resolve.ts";
import { scopeView } from "./scope-view.ts";

/** One attempt's hold on its node: the values that it may read, its context, and what it has stored. */
export class Task {
  readonly assignment: Assignment;
  readonly visit: Visit;
  readonly flow: Flow;
  readonly node: PlanNode;
  readonly code: NodeCode;
  readonly meter: Meter;
  readonly context: Context;
  readonly blobs: Blob[] = [];
  /** The effect's `send` has been called, so the target may have heard of it. */
  called = false;
  stoppedBy?: Error;
  #controller?: AbortController;

  constructor(assignment: Assignment) {
    const { plan, code, scope, host } = assignment;
    this.assignment = assignment;
    this.visit = visitOf(scope);
    this.flow = flowOf(plan, scope);
    this.node = known(this.flow.nodes[this.visit.node], "a task's node");
    this.code = known(code[scope.flow]?.[this.visit.node], "a task's code");
    this.meter = new Meter(host);
    this.context = contextOf(this);
  }

  /** Where a fault is said to be. A function branch is known by its own path, not by its inner node's. */
  get path(): string {
    return this.flow.inline ? this.assignment.scope.id : this.visit.id;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.stoppedBy) this.#controller.abort(this.stoppedBy);
    return this.#controller.signal;
  }

  /** What user code reads: its own scope or, for a function branch, its parent's. */
  get view(): ScopeView {
    const { plan, state, scope } = this.assignment;
    const read = (ref: Ref): unknown => this.read(ref);
    if (!this.flow.inline) return scopeView(this.flow, scope.values, this.visit.node, read);
    const parent = known(parentOf(state, scope), "a branch's parent");
    return scopeView(flowOf(plan, parent), parent.values, known(scope.opener, "an opener").node, read);
  }

  stop(reason: Error): void {
    this.stoppedBy ??= reason;
    this.#controller?.abort(reason);
  }

  read(ref: Ref | null | undefined): unknown {
    return readValue(this.assignment.environment.vault, this.assignment.run, known(ref, "a value"));
  }

  /** A guard's or effect's subject as it is stored, so that nothing held in memory can stand in for it. */
  subject(name: string): Promise<unknown> {
    const { environment, run, scope } = this.assignment;
    return copyValue(
      environment.vault,
      run,
      known(scope.values[positionOf(this.flow, name)], "a subject"),
      true,
    );
  }

  /** Stores a value within the envelope. */
  async keep(value: unknown, name: string): Promise<StoredRef> {
    const { ref, blobs, bytes } = this.assignment.environment.vault.pack(value, name);
    await this.meter.wholeRoom(bytes);
    for (const blob of blobs) this.blobs.push(blob);
    return ref;
  }

  /** Stores what must be recorded whatever the envelope has left. */
  record(value: unknown, name: string): StoredRef {
    const { ref, blobs } = this.assignment.environment.vault.pack(value, name, "redact");
    for (const blob of blobs) this.blobs.push(blob);
    return ref;
  }
}

function describeRework(
  task: Task,
  scope: Scope,
  { from, round, fault, previous }: Rework,
): Context["rework"] {
  const error = fault && (task.read({ fault }) as RunError);
  const issues =
    fault?.code === "invalid" ? (error?.issues as Issue[]) : error ? [{ message: error.message }] : [];
  const node = known(flowOf(task.assignment.plan, scope).nodes[from], "a reworking node");
  return { from: node.name, round, issues, previous: previous && task.read(previous) };
}

function contextOf(task: Task): Context {
  const { run, state, scope, host, environment } = task.assignment;
  const { vault, services, model } = environment;
  const { visit, meter } = task;
  return {
    run: run + scope.id,
    attempt: visit.failures + visit.losses + 1,
    services,
    model,
    get key() {
      return sha256(run + visit.id).slice(0, 32);
    },
    get signal() {
      return task.signal;
    },
    get rework() {
      let at: Scope | undefined = scope;
      while (at && !at.rework) at = parentOf(state, at);
      return at?.rework && describeRework(task, at, at.rework);
    },
    secret: (name) => vault.secrets.get(name),
    reserve: (amounts) => meter.reserve(amounts),
    remaining: () => meter.remaining(),
    store: (content, mediaType = typeof content === "string" ? "text/plain" : "application/octet-stream") =>
      writeArtifact(content, mediaType, {
        secrets: vault.secrets,
        room: (bytes) => meter.room(bytes),
        write: (blob) => (task.stoppedBy ? Promise.reject(task.stoppedBy) : host.write(blob)),
      }),
    read: (artifact, range) => readArtifact(vault, artifact, range),
    skip: (reason) => {
      throw new KeelsonError("skipped", reason);
    },
  };
}
