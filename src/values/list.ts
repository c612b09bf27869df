interface Link<T> {
  earlier?: List<T>;
  latest: readonly T[];
}

const links = new WeakMap<List<unknown>, Link<unknown>>();

/** The items of a list's last append, and the list that they were appended to. */
export function linkOf<T>(list: List<T>): Link<T> {
  return links.get(list) as Link<T>;
}

const ITEMS: PropertyDescriptor = {
  enumerable: true,
  get(this: List<unknown>): unknown[] {
    return this.toArray();
  },
};

/**
 * An immutable list that grows by `append`. Appending takes constant time, and storing the longer list
 * writes only the new items, so a history that is carried through a loop costs linear space.
 */
export class List<T> implements Iterable<T> {
  readonly length: number;

  private constructor(earlier: List<T> | undefined, latest: T[]) {
    this.length = (earlier?.length ?? 0) + latest.length;
    links.set(this, { earlier, latest });
    // Deep equality then goes by the items, however they were appended.
    Object.freeze(Object.defineProperty(this, "items", ITEMS));
  }

  static of<T>(...items: T[]): List<T> {
    return new List(undefined, items);
  }

  static from<T>(items: Iterable<T>): List<T> {
    return new List(undefined, [...items]);
  }

  append(...items: T[]): List<T> {
    return this.concat(items);
  }

  concat(items: Iterable<T>): List<T> {
    const added = [...items];
    return added.length === 0 ? this : new List(this, added);
  }

  /** As an array's `at`. It walks back from the end, so recent items are the quickest. */
  at(index: number): T | undefined {
    const position = index < 0 ? this.length + index : index;
    for (let list: List<T> | undefined = this; list; list = linkOf(list).earlier) {
      const { latest } = linkOf(list);
      const start = list.length - latest.length;
      if (position >= start) return latest[position - start];
    }
    return undefined;
  }

  toArray(): T[] {
    const chunks: (readonly T[])[] = [];
    for (let list: List<T> | undefined = this; list; list = linkOf(list).earlier)
      chunks.push(linkOf(list).latest);
    const items: T[] = [];
    for (const chunk of chunks.reverse()) for (const item of chunk) items.push(item);
    return items;
  }

  toJSON(): T[] {
    return this.toArray();
  }

  [Symbol.iterator](): Iterator<T> {
    return this.toArray()[Symbol.iterator]();
  }

  [Symbol.for("nodejs.util.inspect.custom")](): T[] {
    return this.toArray();
  }
}
