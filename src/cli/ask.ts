import { createInterface, type Interface } from "node:readline";

/** A pipe that stays open and silent has no one behind it. */
const PIPE_PATIENCE_MS = 10_000;

/** Asks yes-or-no questions on standard input. */
export class Asker {
  #reader?: Interface;
  #lines?: AsyncIterator<string>;

  /** Nothing if the answer is blank, or the input has ended. */
  async ask(question: string): Promise<boolean | undefined> {
    this.#reader ??= createInterface({ input: process.stdin, terminal: false });
    this.#lines ??= this.#reader[Symbol.asyncIterator]();
    for (;;) {
      process.stderr.write(`${question} [y]es, [n]o, or Enter to decide later: `);
      const timer = process.stdin.isTTY ? undefined : setTimeout(() => this.close(), PIPE_PATIENCE_MS);
      const { value, done } = await this.#lines.next();
      clearTimeout(timer);
      const answer = done ? "" : String(value).trim().toLowerCase();
      process.stderr.write(done || !process.stdin.isTTY ? "\n\n" : "\n");
      if (answer === "") return undefined;
      if (["y", "yes", "approve"].includes(answer)) return true;
      if (["n", "no", "deny"].includes(answer)) return false;
    }
  }

  close(): void {
    this.#reader?.close();
  }
}
