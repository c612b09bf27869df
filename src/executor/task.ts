import { KeelsonError } from "../core/error.ts";
import type { Use } from "../core/events.ts";
import { type Flow, known, type PlanNode, positionOf } from "../core/plan.ts";
import type { Ref, StoredRef } from "../core/ref.ts";
import { flowOf, parentOf, type Visit, visitOf } from "../core/state.ts";
import type { Context } from "../graph/context.ts";
import type { NodeCode, ScopeView } from "../graph/program.ts";
import type { Chunk } from "../ports/host.ts";
import { decode } from "../values/decode.ts";
import { encode, MAX_VALUE_BYTES } from "../values/encode.ts";
import type { Blob } from "../values/vault.ts";
import type { Assignment } from "./assignment.ts";
import { contextOf } from "./context.ts";
import { Emitter } from "./emitter.ts";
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
  onProgress?: () => void;
  #controller?: AbortController;
  #emitter?: Emitter;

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

  emit(chunk: Chunk): void {
    const { environment, host } = this.assignment;
    this.onProgress?.();
    this.#emitter ??= new Emitter((chunks) => {
      const { ref, blobs } = environment.vault.pack(chunks, "chunks", "redact");
      host.emit(ref, blobs);
    });
    // A copy is taken now, so that what cannot be stored is thrown at the caller and not from a timer.
    this.#emitter.add(decode(encode(chunk, { name: "chunk" })) as Chunk);
  }

  /** Sends what is still to be emitted, and says what the attempt used. */
  close(): Use {
    this.#emitter?.close();
    return this.meter.use;
  }

  /** Asks the code to end, and still takes what it stores and reports. */
  interrupt(reason: Error): void {
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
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
    if (this.meter.limitsBytes) await this.meter.takeRoom(bytes);
    for (const blob of blobs) this.blobs.push(blob);
    return ref;
  }

  /** Stores each item by itself, so that a branch reads its own item and not the whole list. */
  async keepEach(items: readonly unknown[], name: string): Promise<StoredRef[]> {
    let total = 0;
    const packed = items.map((item, index) => {
      const each = this.assignment.environment.vault.pack(item, `${name}[${index}]`);
      total += each.bytes;
      if (total <= MAX_VALUE_BYTES) return each;
      throw new KeelsonError(
        "unstorable",
        `Cannot store ${name}: together they pass ${MAX_VALUE_BYTES / 2 ** 20} MiB. Map over ids or artifacts.`,
      );
    });
    if (this.meter.limitsBytes) await this.meter.takeRoom(total);
    for (const { blobs } of packed) for (const blob of blobs) this.blobs.push(blob);
    return packed.map(({ ref }) => ref);
  }

  /** Stores what must be recorded whatever the envelope has left. */
  record(value: unknown, name: string): StoredRef {
    const { ref, blobs } = this.assignment.environment.vault.pack(value, name, "redact");
    for (const blob of blobs) this.blobs.push(blob);
    return ref;
  }
}
