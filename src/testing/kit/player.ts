import { KeelsonError } from "../../core/error.ts";
import type { Role } from "../../core/events.ts";
import { known } from "../../core/plan.ts";
import type { Context } from "../../graph/context.ts";
import { Rejected } from "../../graph/effect.ts";
import type { TraceEvent } from "../../ports/host.ts";
import { decode } from "../../values/decode.ts";
import { type Exchange, overtakenBy, type Recording } from "./recording.ts";
import type { Timekeeper } from "./timekeeper.ts";

/** The advice is hidden from enumeration, so that it does not become a field of the stored error. */
function errorOf({ error }: Exchange, retryable: boolean): Error {
  const { name, message, ...fields } = Object(decode(error ?? null));
  const advise = <T extends object>(target: T): T =>
    "retryable" in fields
      ? target
      : Object.defineProperty(target, "retryable", { value: retryable, enumerable: false });
  if (name === "KeelsonError") {
    const { code, ...details } = fields;
    return new KeelsonError(code, message, { details: advise(details) });
  }
  const thrown = name === "Rejected" ? new Rejected(message) : new Error(message);
  return advise(Object.assign(thrown, fields, { name }));
}

/** Hands out a recording's answers by node, and makes races come out as they did. */
export class Player {
  readonly recording: Recording;
  readonly #time: Timekeeper;
  readonly #queues = new Map<string, Exchange[]>();
  /** The node that each scope is at, and how often it has been at each. */
  readonly #scopes = new Map<string, { node: string; visits: Map<string, number> }>();
  readonly #closedJoins = new Set<string>();
  readonly #taken = new Map<string, Exchange>();
  readonly #thrown = new WeakSet<object>();
  readonly #held = new Set<() => void>();

  constructor(recording: Recording, time: Timekeeper) {
    this.recording = recording;
    this.#time = time;
    for (const exchange of recording.exchanges) {
      const queue = this.#queues.get(exchange.node) ?? [];
      this.#queues.set(exchange.node, queue);
      if (!["review", "signal", "cancel"].includes(exchange.kind)) queue.push(exchange);
    }
  }

  see(event: TraceEvent): void {
    const at = this.#scopes.get(event.run);
    if (event.type === "node.entered") {
      const visits = at?.visits ?? new Map<string, number>();
      const count = (visits.get(event.node) ?? 0) + 1;
      const node = `${event.scope}/${event.node}${count > 1 ? `@${count}` : ""}`.slice(1);
      this.#scopes.set(event.run, { node, visits: visits.set(event.node, count) });
    } else if (event.type === "attempt.started" || event.type === "attempt.paused") {
      // An attempt that has to wait for its budget starts again, and needs the same answer.
      const unused = event.type === "attempt.paused" && at && this.#taken.get(at.node);
      if (unused) this.#queues.get(unused.node)?.unshift(unused);
      if (at) this.#taken.delete(at.node);
    } else if (event.type === "scope.ended") {
      this.#scopes.delete(event.run);
    } else if (event.type === "join.closed" && at) {
      this.#closedJoins.add(at.node);
      // After the commit has been acted on, so that a cancelled branch has been aborted first.
      for (const look of this.#held) queueMicrotask(look);
    }
  }

  isOpen(run: string): boolean {
    return this.#scopes.has(run);
  }

  nodeOf(context: Context): string {
    return known(this.#scopes.get(context.run), "the node of an attempt").node;
  }

  /** Whether a path is in a branch that must not finish before its join has closed. */
  mustWait(path: string): boolean {
    return overtakenBy(this.recording, path).some(
      (branch) => !this.#closedJoins.has(branch.slice(0, branch.lastIndexOf("."))),
    );
  }

  /** Waits for as long as this attempt is one that had not finished. It gives the attempt's node. */
  async admit(context: Context, role: Role): Promise<string> {
    const node = this.nodeOf(context);
    const cutOff =
      !this.peek(node) && this.recording.interrupted.some((each) => each.node === node && each.role === role);
    const held = (): boolean => this.mustWait(node) || cutOff;
    if (!held()) return node;
    let look = (): void => {};
    const released = new Promise<void>((resolve, reject) => {
      look = () => (context.signal.aborted ? reject(context.signal.reason) : held() || resolve());
    });
    this.#held.add(look);
    context.signal.addEventListener("abort", look);
    await this.#time.park(context.run, released).finally(() => this.#held.delete(look));
    return node;
  }

  peek(node: string): Exchange | undefined {
    return this.#queues.get(node)?.[0];
  }

  /** The next exchange at a node, if it is of this kind. How often an effect is looked up may differ. */
  take(node: string, kind: Exchange["kind"], role?: Role): Exchange | undefined {
    const queue = this.#queues.get(node) ?? [];
    while (kind !== "lookup" && queue[0]?.kind === "lookup") queue.shift();
    const [next] = queue;
    if (next?.kind !== kind || (kind === "step" && next.role !== role)) return undefined;
    this.#taken.set(node, next);
    return queue.shift();
  }

  /** Spends what an exchange spent, and gives its answer or throws its error. */
  async play(exchange: Exchange, context: Context): Promise<unknown> {
    if (exchange.spent) {
      const { tokens = 0, usd = 0, calls } = exchange.spent;
      const left = context.remaining();
      // A real call may use more than it reserved.
      const amounts = { tokens: Math.min(tokens, left.tokens), usd: Math.min(usd, left.usd), calls };
      (await context.reserve(amounts)).settle({ tokens, usd });
    }
    if (exchange.error === undefined) return decode(exchange.answer ?? null);
    const next = this.#queues.get(exchange.node)?.[0];
    const cutOff = this.recording.interrupted.some(({ node }) => node === exchange.node);
    const error = errorOf(exchange, next ? next.kind !== "lookup" && next.role === exchange.role : cutOff);
    this.#thrown.add(error);
    throw error;
  }

  threw(error: unknown): boolean {
    return this.#thrown.has(Object(error));
  }
}
