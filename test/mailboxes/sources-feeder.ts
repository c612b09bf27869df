import { isDeepStrictEqual } from "node:util";

/** Reads a source as a mailbox does, by a clock of its own, and keeps each id's first input. */
export function feeder(make, { limit = 100, schema = undefined, now = 1_800_000_000_000 } = {}) {
  const self = {
    source: make(),
    cursor: undefined,
    now,
    tasks: new Map(),
    problems: new Map(),
    conflicts: [],
    /** Every item that was given, known or not. */
    offered: 0,
    restart() {
      self.source = make();
    },
    async read() {
      const window = await self.source.read({ cursor: self.cursor, limit, now: self.now, schema });
      if (window.items.length > limit) throw new Error("The window is larger than its limit.");
      self.cursor = JSON.parse(JSON.stringify(window.cursor));
      self.offered += window.items.length;
      for (const { id, input, problem } of window.items) {
        if (problem) self.problems.set(id, problem);
        else if (!self.tasks.has(id)) self.tasks.set(id, input);
        else if (!isDeepStrictEqual(self.tasks.get(id), input)) self.conflicts.push(id);
      }
      return window;
    },
    /** Reads all that there is without letting time pass, and gives the inputs of the new tasks. */
    async drain() {
      const known = self.tasks.size;
      for (let reads = 0; reads < 100_000; reads++) {
        const { items, nextAt } = await self.read();
        if (items.length === 0 && !(nextAt <= self.now)) return [...self.tasks.values()].slice(known);
      }
      throw new Error("The source never comes to rest.");
    },
    /** The same, but lets the files become still. */
    async settle() {
      const early = await self.drain();
      self.now += 2000;
      return [...early, ...(await self.drain())];
    },
  };
  return self;
}
