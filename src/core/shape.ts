import type { Plan } from "./plan.ts";

/** Settings that a deploy may change freely. A run that has started keeps the values it started with. */
const TUNING = new Set([
  "retry",
  "timeoutMs",
  "idleMs",
  "budget",
  "max",
  "concurrency",
  "withinMs",
  "afterMs",
  "expiresMs",
  "sendWithinMs",
]);

/** A node as text, less its tuning and any keys that are set `aside`. */
export function nodeShape(node: object, aside?: ReadonlySet<string>): string {
  return JSON.stringify(node, (key, value: unknown) => {
    if (TUNING.has(key) || aside?.has(key)) return undefined;
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}

/** Text that is equal for two plans exactly when the code of one can carry on the runs of the other. */
export function shapeOf(plan: Plan): string {
  return plan.flows
    .map(({ name, version, nodes }) =>
      [version === undefined ? name : `${name}@${version}`, ...nodes.map((node) => nodeShape(node))].join(
        "\n",
      ),
    )
    .join("\n\n");
}

/** The first difference between the plan that a run started with and the one that a worker has. */
export function shapeDifference(pinned: Plan, present: Plan): string {
  for (const [index, flow] of pinned.flows.entries()) {
    const other = present.flows[index];
    if (other?.name !== flow.name) return `the workflow "${flow.name}" is no longer in its place`;
    for (const [position, node] of flow.nodes.entries()) {
      const now = other.nodes[position];
      if (now && nodeShape(now) === nodeShape(node)) continue;
      const where = `in "${flow.name}", `;
      if (!now || now.name === node.name)
        return `${where}the kind, routes or guards of "${node.name}" have changed`;
      const gone = !other.nodes.some(({ name }) => name === node.name);
      const added = !flow.nodes.some(({ name }) => name === now.name);
      if (gone && added) return `${where}"${node.name}" is now "${now.name}"`;
      return (
        where +
        (gone ? `"${node.name}" is gone` : added ? `"${now.name}" is new` : `"${node.name}" has moved`)
      );
    }
  }
  const bumped = pinned.flows.findIndex(({ version }, index) => version !== present.flows[index]?.version);
  if (bumped < 0) return "the plan has new parts";
  const [was, now] = [pinned, present].map(({ flows }) => flows[bumped]?.version ?? "none");
  return `the version of "${pinned.flows[bumped]?.name}" was ${was}, and is now ${now}`;
}
