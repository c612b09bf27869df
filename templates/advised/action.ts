import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { digestOf, effect } from "keelson";
import type { GateOptions } from "keelson/patterns";
import type { Item } from "./item.ts";

export type Action = GateOptions<Item, string>["action"];

const fileFor = (key: string): string => join("out", `${digestOf(key).slice(-16)}.json`);

/** What the job does to the world. This one writes a file: put your own call here. */
export const deliver: Action = effect({
  send: (item: Item, { key }) => {
    mkdirSync("out", { recursive: true });
    writeFileSync(fileFor(key), JSON.stringify(item, null, 2));
    return fileFor(key);
  },
  idempotent: true,
});

/** The acceptance check: it looks at the world, and not at what the action said. */
export function isDelivered({ status, key }: { status: string; key?: string }): boolean {
  return status !== "sent" || (key !== undefined && existsSync(fileFor(key)));
}
