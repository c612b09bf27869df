import { createInterface, type Interface } from "node:readline";
import type { Host, RunResult } from "../ports/host.ts";
import { describeReview } from "./report.ts";
import type { Terminal } from "./terminal.ts";

/** A pipe that stays open and silent has no one behind it. */
const PIPE_PATIENCE_MS = 10_000;

/** Reads a person's answers from standard input. */
export class Asker {
  #reader?: Interface;
  #lines?: AsyncIterator<string>;

  /** Nothing if the input has ended. */
  async line(prompt: string): Promise<string | undefined> {
    this.#reader ??= createInterface({ input: process.stdin, terminal: false });
    this.#lines ??= this.#reader[Symbol.asyncIterator]();
    process.stderr.write(prompt);
    const { value, done } = await this.#lines.next();
    return done ? undefined : value;
  }

  /** Nothing if the answer is blank, or the input has ended. */
  async confirm(question: string): Promise<boolean | undefined> {
    for (;;) {
      const timer = process.stdin.isTTY ? undefined : setTimeout(() => this.close(), PIPE_PATIENCE_MS);
      const line = await this.line(`${question} [y]es, [n]o, or Enter to decide later: `);
      clearTimeout(timer);
      const answer = line?.trim().toLowerCase() ?? "";
      process.stderr.write(line === undefined || !process.stdin.isTTY ? "\n\n" : "\n");
      if (answer === "") return undefined;
      if (["y", "yes", "approve"].includes(answer)) return true;
      if (["n", "no", "deny"].includes(answer)) return false;
    }
  }

  close(): void {
    this.#reader?.close();
  }
}

/** Puts each open review to the person, driving the run on after each answer. `seen` gathers those shown. */
export async function askReviews(
  terminal: Terminal,
  host: Host,
  first: RunResult,
  { asker, seen, drive }: { asker: Asker; seen: Set<string>; drive: () => Promise<RunResult> },
): Promise<RunResult> {
  for (let result = first; ; ) {
    const review = result.waiting.find((item) => item.kind === "review" && !seen.has(item.id));
    if (review?.kind !== "review") return result;
    seen.add(review.id);
    terminal.say(`\n${describeReview(review)}`);
    const approved = await asker.confirm("Approve?");
    if (approved === undefined) continue;
    await host[approved ? "approve" : "deny"](review.id, { digest: review.digest });
    result = await drive();
    // After a denial that pauses the run, the same draft is not put to the same person again.
    if (!approved)
      for (const item of result.waiting) if (item.kind === "review" && item.denial) seen.add(item.id);
  }
}
