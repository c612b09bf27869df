import type { Chunk } from "../ports/host.ts";

/** Tokens are journaled in batches this far apart, which is smooth to read and cheap to store. */
const BATCH_MS = 80;

/** Gathers what an attempt emits. The first chunk goes at once, and the rest in batches. */
export class Emitter {
  readonly #send: (chunks: Chunk[]) => void;
  #waiting: Chunk[] = [];
  #timer?: NodeJS.Timeout;
  #closed = false;

  constructor(send: (chunks: Chunk[]) => void) {
    this.#send = send;
  }

  add(chunk: Chunk): void {
    if (this.#closed) return;
    const last = this.#waiting.at(-1);
    if (last?.type === chunk.type && "text" in last && "text" in chunk) last.text += chunk.text;
    else this.#waiting.push(chunk);
    if (!this.#timer) this.#flush();
  }

  close(): void {
    this.#flush();
    this.#closed = true;
    clearTimeout(this.#timer);
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#waiting.length === 0) return;
    this.#send(this.#waiting);
    this.#waiting = [];
    this.#timer = setTimeout(() => this.#flush(), BATCH_MS);
  }
}
