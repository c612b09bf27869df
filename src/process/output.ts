import { Readable } from "node:stream";
import { setImmediate as turn } from "node:timers/promises";

/** How much waits for a reader before the program is made to wait instead. */
const UNREAD_BYTES = 16 * 2 ** 20;
/** Only a process that left the tree can keep a pipe open after the tree is gone. */
const LAST_WORDS_MS = 250;

/** One of a program's output pipes, as a stream that can be read late and always ends without an error. */
export class Output {
  readonly stream: Readable;
  readonly #pipe: Readable;
  readonly #closed: Promise<unknown>;
  #finishing = false;

  /** `admit` says how many of so many bytes fit in the limit. */
  constructor(pipe: Readable, admit: (bytes: number) => number) {
    this.#pipe = pipe;
    this.stream = new Readable({ highWaterMark: UNREAD_BYTES, read: () => void pipe.resume() });
    this.stream.on("close", () => pipe.resume());
    this.#closed = new Promise((resolve) => pipe.on("close", resolve)).then(() => this.stream.push(null));
    pipe.on("error", () => {});
    pipe.on("data", (chunk: Buffer) => {
      const kept = chunk.subarray(0, admit(chunk.length));
      if (kept.length === 0 || this.stream.destroyed) return;
      if (!this.stream.push(kept) && !this.#finishing) pipe.pause();
    });
  }

  /** Takes what is left in the pipe, and ends the stream. */
  async finish(): Promise<void> {
    this.#finishing = true;
    this.#pipe.resume();
    // After a stall, timers fire before pipes are read; one more turn reads them.
    const timer = setTimeout(() => void turn().then(() => this.#pipe.destroy()), LAST_WORDS_MS);
    await this.#closed;
    clearTimeout(timer);
  }
}
