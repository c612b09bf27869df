import { type Flow, positionOf } from "../core/plan.ts";
import type { Ref } from "../core/ref.ts";
import type { ScopeView } from "../graph/program.ts";

/** The values of the nodes before `limit`, by name. Nothing is decoded until it is read. */
export function scopeView(
  flow: Flow,
  values: readonly (Ref | null)[],
  limit: number,
  read: (ref: Ref) => unknown,
): ScopeView {
  const refOf = (name: string | symbol): Ref | undefined => {
    const position = typeof name === "string" ? positionOf(flow, name) : -1;
    return (position < limit && values[position]) || undefined;
  };
  const get = (_: object, name: string | symbol): unknown => {
    const ref = refOf(name);
    return ref && read(ref);
  };
  const refuse = (): never => {
    throw new TypeError("The scope cannot be changed. Return a value from the node instead.");
  };
  return new Proxy(
    {},
    {
      get,
      has: (_, name) => refOf(name) !== undefined,
      ownKeys: () => flow.nodes.map(({ name }) => name).filter(refOf),
      getOwnPropertyDescriptor: (target, name) =>
        refOf(name) && { get: () => get(target, name), enumerable: true, configurable: true },
      set: refuse,
      defineProperty: refuse,
      deleteProperty: refuse,
    },
  );
}
