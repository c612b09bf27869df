/** A claim's `held`: 0 while it asks, then the ledger gives it the resource, and then its run's journal says so too. */
export const [GRANTED, JOURNALED] = [1, 2];

/** The runs with an effect whose resource no one now holds, or became its own just as the run was put down. */
export function unblockedIn(claims: string): string {
  return `SELECT run FROM ${claims} AS asker WHERE held = ${GRANTED} AND NOT unknown
    OR held = 0 AND NOT EXISTS (SELECT 1 FROM ${claims} WHERE resource = asker.resource AND held > 0)`;
}
