import { type Context, digestOf, KeelsonError, type Memory } from "../../index.ts";
import { entriesIn } from "./capacity.ts";

export interface TodoItem<Item = string, Result = unknown> {
  /** From 1. */
  number: number;
  item: Item;
  /** The first that is not done is the active one. */
  status: "done" | "active" | "open";
  result?: Result;
}

export const MAX_ITEMS = 1000;

/** The item is part of its key, so that a result that comes after its list was cleared cannot finish another item. */
function keyOf(number: number, item: unknown): string {
  return `${number}-${digestOf(item).slice(0, 16)}`;
}

/**
 * One stored list. Items are only ever appended, and each result has a key of its own, so finishing an item costs the
 * same however long the list is.
 */
export class TodoList<Item, Result> {
  readonly #memory: Memory;
  readonly #list: string;
  readonly #prefix: string;

  constructor(name: string, list: string, shared: Pick<Context, "memory">) {
    if (typeof list !== "string" || list === "")
      throw new KeelsonError("invalid_input", `A list of "${name}" needs a name, as text that is not empty.`);
    this.#memory = shared.memory(`progress-${name}`);
    this.#list = list;
    this.#prefix = `${digestOf(list).slice(0, 32)}/`;
  }

  async read(): Promise<TodoItem<Item, Result>[]> {
    const entries = await entriesIn(this.#memory, this.#prefix);
    const stored = new Map(entries.map(({ key, value }) => [key.slice(this.#prefix.length), value]));
    const items = (stored.get("items") ?? []) as Item[];
    const finished = items.map((item, index) => stored.get(keyOf(index + 1, item)));
    const active = finished.indexOf(undefined);
    return items.map((item, index) => {
      const done = finished[index] as { result: Result } | undefined;
      if (done) return { number: index + 1, item, status: "done", result: done.result };
      return { number: index + 1, item, status: index === active ? "active" : "open" };
    });
  }

  /** Of two runs that plan at once, the first has its way. */
  begin(items: readonly Item[]): Promise<void> {
    return this.#change((present) => present ?? items);
  }

  append(items: readonly Item[]): Promise<void> {
    return this.#change((present = []) => [...present, ...items]);
  }

  async finish({ number, item }: { number: number; item: Item }, result: Result): Promise<void> {
    await this.#memory.update(this.#prefix + keyOf(number, item), (present) => present ?? { result });
  }

  /** The latest run takes the list, since one that was given up could never hand it over. */
  async take(run: string): Promise<void> {
    await this.#memory.update(`${this.#prefix}holder`, () => run);
  }

  async assertHeldBy(run: string): Promise<void> {
    const holder = await this.#memory.get(`${this.#prefix}holder`);
    if (holder === run) return;
    const how = holder === undefined ? "was cleared" : `was taken over by ${holder}`;
    throw new KeelsonError("not_open", `The list "${this.#list}" ${how}.`);
  }

  async clear(): Promise<void> {
    for (const { key } of await entriesIn(this.#memory, this.#prefix)) await this.#memory.delete(key);
  }

  async #change(next: (present?: readonly Item[]) => readonly Item[]): Promise<void> {
    await this.#memory.update(`${this.#prefix}items`, (present) => {
      const items = next(present as Item[] | undefined);
      if (items.length <= MAX_ITEMS) return items;
      const message = `The list "${this.#list}" would have ${items.length} items, and may have ${MAX_ITEMS}. Make each item a batch.`;
      throw new KeelsonError("invalid_output", message);
    });
  }
}
