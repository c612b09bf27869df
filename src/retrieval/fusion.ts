/** The constant of Cormack, Clarke and Büttcher (2009). */
const USUAL_DAMPING = 60;

/**
 * Reciprocal rank fusion of lists that are each best first. An item scores 1 / (damping + rank) in each list that has
 * it, counting ranks from 1. Of two with one score, the first met comes first.
 */
export function fuseRanks<Item>(
  lists: readonly (readonly Item[])[],
  keyOf: (item: Item) => unknown,
  damping = USUAL_DAMPING,
): { item: Item; score: number }[] {
  const fused = new Map<unknown, { item: Item; score: number }>();
  for (const list of lists) {
    for (const [place, item] of list.entries()) {
      const entry = fused.get(keyOf(item)) ?? { item, score: 0 };
      entry.score += 1 / (damping + place + 1);
      fused.set(keyOf(item), entry);
    }
  }
  return [...fused.values()].sort((a, b) => b.score - a.score);
}
