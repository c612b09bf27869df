import type { Joined } from "../../graph/joined.ts";
import type { NodeCode, ScopeView } from "../../graph/program.ts";
import type { Conduct } from "./take.ts";

/** Which argument of each of a node's functions is the scope. */
const SCOPE_ARGUMENT = { run: 0, input: 0, choose: 0, inline: 1, until: 1, check: 1 } as const;

/** A join that notes whether anything but its results is looked at. */
function watchedJoin(joined: Joined<unknown>, heed: () => void): Joined<unknown> {
  const watched = { ...joined };
  for (const field of ["complete", "branches", "missing"] as const) {
    const get = (): unknown => {
      heed();
      return joined[field];
    };
    Object.defineProperty(watched, field, { get, enumerable: true });
  }
  return Object.freeze(watched);
}

/** A node's code, noting which values it reads. `isJoin` knows the names of the joins in its scope. */
export function watching(
  code: NodeCode,
  { read, heeded }: Conduct,
  isJoin: (name: string) => boolean,
): NodeCode {
  const viewOf = (scope: ScopeView): ScopeView =>
    new Proxy(scope, {
      get: (_, name) => {
        const value: unknown = Reflect.get(scope, name);
        if (typeof name !== "string" || !(name in scope)) return value;
        read.add(name);
        const partial = isJoin(name) && Object(value).complete === false;
        return partial ? watchedJoin(value as Joined<unknown>, () => heeded.add(name)) : value;
      },
    });
  const watched = { ...code };
  for (const [part, at] of Object.entries(SCOPE_ARGUMENT)) {
    const real: ((...args: unknown[]) => unknown) | undefined = Reflect.get(code, part);
    if (real)
      Reflect.set(watched, part, (...args: unknown[]) =>
        real(...args.with(at, viewOf(args[at] as ScopeView))),
      );
  }
  return watched;
}
