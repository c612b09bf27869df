import type { EventOf } from "../core/events.ts";
import type { Flow } from "../core/plan.ts";
import type { Frame } from "./frame.ts";

export type Migrated = EventOf<"run.migrated">;

/** What a node of a frame's flow is called after a migration, or null if it is gone. */
export function renamer({ pairs }: Migrated, { flowIndex }: Frame): (name: string) => string | null {
  const renamed = new Map(Object.entries(pairs.find(({ from }) => from === flowIndex)?.renamed ?? {}));
  return (name) => (renamed.has(name) ? (renamed.get(name) ?? null) : name);
}

/** Puts a frame in its new flow. It keeps what lies before the place where it carries on. */
export function moveFrame(
  frame: Frame,
  event: Migrated,
  { flow: flowIndex, enters }: Migrated["scopes"][number],
  flow: Flow,
  indexOf: (name: string) => number,
): void {
  const nameOf = renamer(event, frame);
  const placeOf = (name = ""): number => indexOf(nameOf(name) ?? "");
  const { stay } = frame;
  const end = enters === undefined ? placeOf(stay?.node.name) + 1 : indexOf(enters);
  const kept = <Value>(byName: Map<string, Value>): Map<string, Value> =>
    new Map(
      [...byName].flatMap(([name, value]): [string, Value][] =>
        placeOf(name) >= 0 && placeOf(name) < end ? [[nameOf(name) ?? name, value]] : [],
      ),
    );
  frame.values = kept(frame.values);
  frame.passes = kept(frame.passes);
  frame.returns = new Map(
    [...frame.returns].map(([route, used]) => [
      route.replace(/^[^:]+/, (name) => nameOf(name) ?? name),
      used,
    ]),
  );
  frame.sentUnder = placeOf(frame.flow.nodes[frame.sentUnder]?.name);
  for (const each of new Set([stay, ...[...frame.children].map(({ opener }) => opener)])) {
    if (!each) continue;
    each.index = placeOf(each.node.name);
    each.node = flow.nodes[each.index] ?? each.node;
  }
  if (stay && enters !== undefined) stay.rewoundTo = enters;
  Object.assign(frame, { flow, flowIndex });
}
