import type { Workflow } from "keelson";
import { fanOutGather, type Gathered } from "keelson/patterns";
import type { Item } from "../item.ts";

/** Each item's "Name: value" lines are its claims. Those that differ come back as conflicts. */
export default (parameters: { concurrency: number }): Workflow<readonly Item[], Gathered<string>> =>
  fanOutGather<readonly Item[], string, Item>("gather", {
    ...parameters,
    split: (items) => items,
    // Leave this out, and the runtime's model reads each.
    worker: ({ id, text }) =>
      Array.from(text.matchAll(/^(\w+): (.+)$/gm), ([quote, subject = "", value = ""]) => ({
        subject,
        value,
        sources: [{ uri: id, quote }],
      })),
  });
