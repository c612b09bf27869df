import type { Memory, MemoryEntry, Settings } from "../../index.ts";

const PAGE = 1000;

/** A stored value that knows its place in the order of writing, which a clock cannot give within a millisecond. */
export interface Ordered {
  order: number;
}

export function capacityOf(settings: Settings, given: unknown, what: string): number {
  const capacity = settings.count(given, what);
  return capacity <= PAGE ? capacity : settings.refuse(`${what} may be at most ${PAGE}.`);
}

export async function entriesIn<Value>(memory: Memory<Value>, prefix = ""): Promise<MemoryEntry<Value>[]> {
  const all: MemoryEntry<Value>[] = [];
  for (let after: string | undefined = ""; after !== undefined; ) {
    const { entries, next } = await memory.list({ prefix, after, limit: PAGE });
    all.push(...entries);
    after = next;
  }
  return all;
}

export async function newestFirst<Value extends Ordered>(
  memory: Memory<Value>,
  prefix = "",
): Promise<MemoryEntry<Value>[]> {
  return (await entriesIn(memory, prefix)).sort((a, b) => b.value.order - a.value.order);
}

/** Makes a write as the newest under a prefix, then drops the oldest that no longer fit and gives their keys. */
export async function writeWithin<Value extends Ordered>(
  memory: Memory<Value>,
  { prefix = "", capacity }: { prefix?: string; capacity: number },
  write: (order: number) => Promise<unknown>,
): Promise<string[]> {
  const [newest] = await newestFirst(memory, prefix);
  await write((newest?.value.order ?? 0) + 1);
  // Read again, so that the last of several writers at once sees what all of them wrote.
  const dropped = (await newestFirst(memory, prefix)).slice(capacity).map(({ key }) => key);
  for (const key of dropped) await memory.delete(key);
  return dropped.map((key) => key.slice(prefix.length));
}
