export interface Stored {
  get(): string | undefined;
  set(value: string | undefined): void;
}

/** A text that this browser keeps for this console. Where storage is refused, it lasts as long as the page. */
export function stored(name: string): Stored {
  const key = `keelson ${location.pathname} ${name}`;
  let inPage: string | undefined;
  return {
    get() {
      try {
        return localStorage.getItem(key) ?? inPage;
      } catch {
        return inPage;
      }
    },
    set(value) {
      inPage = undefined;
      try {
        if (value === undefined) localStorage.removeItem(key);
        else localStorage.setItem(key, value);
      } catch {
        inPage = value;
      }
    },
  };
}
