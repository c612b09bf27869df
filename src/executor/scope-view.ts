import { type Flow, positionOf } from "../core/plan.ts";
import type { Ref } from "../core/ref.ts";
import type { ScopeView } from "../graph/program.ts";

type Read = (ref: Ref) => unknown;

function refuse(): never {
  throw new TypeError("The scope cannot be changed. Return a value from the node instead.");
}

/** A class, so that each of ten thousand branches holds one object and not a closure for each trap. */
class Traps implements ProxyHandler<object> {
  readonly #flow: Flow;
  readonly #values: readonly (Ref | null)[];
  readonly #limit: number;
  readonly #read: Read;

  constructor(flow: Flow, values: readonly (Ref | null)[], limit: number, read: Read) {
    this.#flow = flow;
    this.#values = values;
    this.#limit = limit;
    this.#read = read;
  }

  get(_: object, name: string | symbol): unknown {
    const ref = this.#refOf(name);
    return ref && this.#read(ref);
  }

  has(_: object, name: string | symbol): boolean {
    return this.#refOf(name) !== undefined;
  }

  ownKeys(): string[] {
    return this.#flow.nodes.map(({ name }) => name).filter((name) => this.#refOf(name));
  }

  getOwnPropertyDescriptor(target: object, name: string | symbol): PropertyDescriptor | undefined {
    return this.#refOf(name) && { get: () => this.get(target, name), enumerable: true, configurable: true };
  }

  set(): never {
    return refuse();
  }

  defineProperty(): never {
    return refuse();
  }

  deleteProperty(): never {
    return refuse();
  }

  #refOf(name: string | symbol): Ref | undefined {
    const position = typeof name === "string" ? positionOf(this.#flow, name) : -1;
    return (position < this.#limit && this.#values[position]) || undefined;
  }
}

/** The values of the nodes before `limit`, by name. Nothing is decoded until it is read. */
export function scopeView(flow: Flow, values: readonly (Ref | null)[], limit: number, read: Read): ScopeView {
  return new Proxy({}, new Traps(flow, values, limit, read));
}
