import type { Context, Duration, Memory } from "../../index.ts";
import { newestFirst, type Ordered, writeWithin } from "./capacity.ts";
import {
  type FailureClass,
  type FailureFacts,
  likeness,
  MAX_TEXT,
  signatureOf,
  wordsOf,
} from "./failure-signature.ts";

/** All the failures that have one signature. */
export interface FailureEntry extends FailureClass {
  signature: string;
  /** The latest. */
  message: string;
  count: number;
  firstAt: number;
  lastAt: number;
  /** The latest tasks that met it, in words. */
  tasks: string[];
}

type Shared = Pick<Context, "memory">;

interface Limits {
  capacity: number;
  expires: Duration;
  recall: number;
  similarity: number;
}

const TASKS_KEPT = 5;

function unordered({ order: _, ...entry }: FailureEntry & Ordered): FailureEntry {
  return entry;
}

/** The stored entries of one journal. */
export class FailureEntries {
  readonly #name: string;
  readonly #limits: Limits;

  constructor(name: string, limits: Limits) {
    this.#name = name;
    this.#limits = limits;
  }

  async classOf(shared: Shared, error: FailureFacts): Promise<FailureClass | undefined> {
    const entry = await this.#memory(shared).get(signatureOf(error));
    return entry && { kind: entry.kind, lesson: entry.lesson, retry: entry.retry };
  }

  /** Counts a failure, once however often its node is tried. An entry keeps the class that it was first given. */
  async add(context: Context, task: string, error: FailureFacts, as: FailureClass): Promise<FailureEntry> {
    const [memory, signature, at] = [this.#memory(context), signatureOf(error), context.now()];
    const { capacity, expires } = this.#limits;
    const first = { ...as, signature, count: 0, firstAt: at, tasks: [] };
    let added: (FailureEntry & Ordered) | undefined;
    await writeWithin(memory, { capacity }, async (order) => {
      const merged = (present?: FailureEntry): FailureEntry & Ordered => {
        const { count, tasks, ...rest } = present ?? first;
        return {
          ...rest,
          message: error.message.slice(0, MAX_TEXT),
          count: count + 1,
          lastAt: at,
          tasks: [...tasks.filter((each) => each !== task), task].slice(-TASKS_KEPT),
          order,
        };
      };
      added = await memory.update(signature, merged, { expires });
    });
    return unordered(added as FailureEntry & Ordered);
  }

  async all(shared: Shared): Promise<FailureEntry[]> {
    return (await newestFirst(this.#memory(shared))).map(({ value }) => unordered(value));
  }

  /** Those of the most similar tasks first, and among equals the latest. */
  async like(shared: Shared, task: string): Promise<FailureEntry[]> {
    const words = wordsOf(task);
    return (await this.all(shared))
      .map((entry) => ({
        entry,
        score: Math.max(...entry.tasks.map((met) => likeness(words, wordsOf(met)))),
      }))
      .filter(({ score }) => score >= this.#limits.similarity)
      .sort((a, b) => b.score - a.score)
      .slice(0, this.#limits.recall)
      .map(({ entry }) => entry);
  }

  forget(shared: Shared, signature: string): Promise<boolean> {
    return this.#memory(shared).delete(signature);
  }

  #memory(shared: Shared): Memory<FailureEntry & Ordered> {
    return shared.memory(`failures-${this.#name}`);
  }
}
