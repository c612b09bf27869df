import { appendFileSync, type FSWatcher, watch, writeFileSync } from "node:fs";

/** A file beside the database, written after a commit so that other processes need not wait for a poll. */
export class WakeFile {
  readonly #path: string;
  #watcher?: FSWatcher;

  constructor(database: string) {
    this.#path = `${database}-wake`;
  }

  touch(): void {
    try {
      writeFileSync(this.#path, ".", { flag: "r+" });
    } catch {
      // No one is watching, or polling will have to do.
    }
  }

  watch(changed: () => void): void {
    try {
      appendFileSync(this.#path, "");
      this.#watcher = watch(this.#path, { persistent: false }, changed).on("error", () => this.close());
    } catch {
      // The system is out of watches or room; polling finds everything a little later.
    }
  }

  close(): void {
    this.#watcher?.close();
  }
}
