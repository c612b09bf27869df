import type { Settings } from "../index.ts";

const MOST_LABELS = 1000;

/** The entries of an option such as `critics`, whose labels become the names of nodes or branches. */
export function labelled<Value>(
  settings: Settings,
  given: Readonly<Record<string, Value>> | undefined,
  what: string,
): [string, Value][] {
  const entries = typeof given === "object" && given && !Array.isArray(given) ? Object.entries(given) : [];
  if (entries.length === 0 || entries.length > MOST_LABELS)
    settings.refuse(`${what} must be an object of 1 to ${MOST_LABELS} entries, with a label for each.`);
  for (const [label] of entries) settings.name(label, `a label in ${what}`);
  return entries;
}

/** An object with one value for each entry, under the same label. */
export function byLabel<Value, Made>(
  entries: readonly (readonly [string, Value])[],
  make: (value: Value, label: string) => Made,
): Record<string, Made> {
  return Object.fromEntries(entries.map(([label, value]) => [label, make(value, label)]));
}
