/** An amount that an action would take from one cap. */
export interface Charge {
  /** Names the level, the measure and, for a cap on each target, the target. */
  counter: string;
  amount: number;
  max: number;
  windowMs: number;
  /** The cap in words. */
  cap: string;
  perTarget: boolean;
}

interface Hold {
  /** The attempt at the send that renewed it, or 0. */
  attempt: number;
  taken: [counter: string, freeAt: number, millionths: number][];
}

/** What has been used of some caps. It is one value, so that one update reserves at all of them or none. */
export interface BlastLedger {
  /** For each counter, the millionths that come free at each time. */
  counters: Map<string, Map<number, number>>;
  /** The actions that are counted and may yet not be sent. */
  holds: Map<string, Hold>;
  /** Why the last update took nothing. */
  refusal?: string;
}

/** Use is kept in this many slots a window, and comes free at the end of its slot, so never early. */
const SLOTS = 100;

/** Sums of whole numbers are exact, where ten charges of 0.1 would not come to 1. */
function millionths(amount: number): number {
  return Math.ceil(Math.round(amount * 1e9) / 1e3);
}

export function usedIn(ledger: BlastLedger | undefined, counter: string, now: number): number {
  let total = 0;
  for (const [freeAt, amount] of ledger?.counters.get(counter) ?? []) if (freeAt > now) total += amount;
  return total / 1e6;
}

function add({ counters }: BlastLedger, counter: string, freeAt: number, amount: number): void {
  const slots = counters.get(counter) ?? new Map<number, number>();
  counters.set(counter, slots.set(freeAt, (slots.get(freeAt) ?? 0) + amount));
}

/** Gives back what a hold took, and forgets all that has come free. */
export function released(present: BlastLedger | undefined, id: string, now: number): BlastLedger {
  const ledger: BlastLedger = {
    counters: present?.counters ?? new Map(),
    holds: present?.holds ?? new Map(),
  };
  for (const [counter, freeAt, amount] of ledger.holds.get(id)?.taken ?? [])
    add(ledger, counter, freeAt, -amount);
  for (const [other, { taken }] of ledger.holds)
    if (other === id || taken.every(([, freeAt]) => freeAt <= now)) ledger.holds.delete(other);
  for (const [counter, slots] of ledger.counters) {
    for (const [freeAt, amount] of slots) if (freeAt <= now || amount <= 0) slots.delete(freeAt);
    if (slots.size === 0) ledger.counters.delete(counter);
  }
  return ledger;
}

/** Takes every charge as of now, in place of what the same hold took before, or else changes nothing. */
export function held(
  present: BlastLedger | undefined,
  { id, attempt, charges }: { id: string; attempt: number; charges: readonly Charge[] },
  now: number,
): BlastLedger {
  const ledger = released(structuredClone(present), id, now);
  for (const { counter, amount, max, cap } of charges) {
    const used = usedIn(ledger, counter, now);
    if (millionths(used) + millionths(amount) <= millionths(max)) continue;
    return { ...(present ?? ledger), refusal: `It needs ${amount}, and ${used} is used of ${cap}.` };
  }
  const taken: Hold["taken"] = [];
  for (const { counter, amount, windowMs } of charges) {
    const slotMs = Math.ceil(windowMs / SLOTS);
    const freeAt = Math.ceil((now + windowMs) / slotMs) * slotMs;
    add(ledger, counter, freeAt, millionths(amount));
    taken.push([counter, freeAt, millionths(amount)]);
  }
  ledger.holds.set(id, { attempt, taken });
  return ledger;
}

/**
 * Sorts charges by the key of their ledger. The levels share one, so that they are reserved together. Each target has
 * its own, which expires, so that an action costs the same however many targets there are.
 */
export function byLedger(
  root: string,
  charges: readonly Charge[],
): { key: string; charges: Charge[]; expires?: number }[] {
  const own = charges
    .filter(({ perTarget }) => perTarget)
    .map((charge) => ({ key: charge.counter, charges: [charge], expires: 2 * charge.windowMs }));
  const shared = charges.filter(({ perTarget }) => !perTarget);
  return shared.length > 0 ? [...own, { key: root, charges: shared }] : own;
}

/** Makes a hold final. */
export function settled(present: BlastLedger | undefined, id: string): BlastLedger | undefined {
  present?.holds.delete(id);
  return present;
}
