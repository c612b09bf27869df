import { type Joined, KeelsonError } from "../../index.ts";

/** An item, under the id by which it is delegated and accounted for. */
export interface DelegatedItem<Item = unknown> {
  id: string;
  item: Item;
}

/** An item that has no accepted result, with the level at which it was lost. */
export interface DelegationGap {
  id: string;
  level: string;
  reason: string;
}

/** Every item of a brief is in exactly one of these lists, in the brief's order. */
export interface DelegationReport<Result = unknown> {
  covered: readonly { id: string; result: Result }[];
  gaps: readonly DelegationGap[];
}

export type Brief = readonly DelegatedItem[];

export function briefOf(items: unknown, idOf: (item: unknown, index: number) => string): Brief {
  if (!Array.isArray(items))
    throw new KeelsonError("invalid_input", "What is delegated must be a list of items.");
  const seen = new Set<string>();
  return items.map((item, index) => {
    const id: unknown = idOf(item, index);
    if (typeof id !== "string" || seen.has(id)) {
      const fault = typeof id === "string" ? "which an earlier item has" : "which is not a text";
      throw new KeelsonError("invalid_input", `Item ${index} has the id ${JSON.stringify(id)}, ${fault}.`);
    }
    seen.add(id);
    return { id, item };
  });
}

export function inGroups(brief: Brief, size: number): string[][] {
  return Array.from({ length: Math.ceil(brief.length / size) }, (_, group) =>
    brief.slice(group * size, (group + 1) * size).map(({ id }) => id),
  );
}

/** Why groups of ids are not disjoint parts of a brief. */
export function overlapsIn(groups: readonly (readonly string[])[], brief: Brief): string[] {
  const known = new Set(brief.map(({ id }) => id));
  const free = new Set(known);
  return groups.flat().flatMap((id) => {
    if (free.delete(id)) return [];
    return `${JSON.stringify(id)} is ${known.has(id) ? "delegated twice" : "not one of the items"}.`;
  });
}

/** The brief of each group. */
export function briefsOf(groups: readonly (readonly string[])[], brief: Brief): Brief[] {
  const items = new Map(brief.map(({ id, item }) => [id, item]));
  return groups.map((ids) => ids.map((id) => ({ id, item: items.get(id) })));
}

/** What workers made of a brief, one item each. */
export function reportOfWorkers(brief: Brief, { branches }: Joined<unknown>): DelegationReport {
  const ends = branches.map((branch, index) => ({ id: brief[index]?.id ?? "", branch }));
  return {
    covered: ends.flatMap(({ id, branch }) => (branch.status === "done" ? { id, result: branch.value } : [])),
    gaps: ends.flatMap(({ id, branch }) =>
      branch.status === "done" ? [] : { id, level: "worker", reason: branch.reason },
    ),
  };
}

/** One report from those of a level. It goes by the brief, so an item that nobody was given is a gap too. */
export function reportOfLevel(
  level: string,
  brief: Brief,
  groups: readonly (readonly string[])[],
  { branches }: Joined<unknown, DelegationReport>,
): DelegationReport {
  const results = new Map<string, unknown>();
  const gaps = new Map<string, DelegationGap>();
  for (const [index, branch] of branches.entries()) {
    if (branch.status === "done") {
      for (const { id, result } of branch.value.covered) results.set(id, result);
      for (const gap of branch.value.gaps) gaps.set(gap.id, gap);
    } else for (const id of groups[index] ?? []) gaps.set(id, { id, level, reason: branch.reason });
  }
  const ids = brief.map(({ id }) => id);
  return {
    covered: ids.filter((id) => results.has(id)).map((id) => ({ id, result: results.get(id) })),
    gaps: ids
      .filter((id) => !results.has(id))
      .map((id) => gaps.get(id) ?? { id, level, reason: "It was in no brief." }),
  };
}
