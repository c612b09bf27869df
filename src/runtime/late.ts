import { KeelsonError } from "../core/error.ts";
import type { Input } from "../core/inputs.ts";
import type { Blob } from "../values/vault.ts";
import type { Runs } from "./runs.ts";

/** Results that came after their run was put down or taken over. They wait here until they are stored. */
export class LateResults {
  readonly #runs: Runs;
  readonly #waiting = new Map<string, { input: Input; blobs: Blob[] }[]>();
  #saving = Promise.resolve();

  constructor(runs: Runs) {
    this.#runs = runs;
  }

  add(run: string, input: Input, blobs: Blob[]): void {
    const results = this.#waiting.get(run) ?? [];
    results.push({ input, blobs });
    this.#waiting.set(run, results);
  }

  /** Stores all that waits, each run's in one commit. What a full or busy database refuses stays. */
  save(report: (error: unknown) => void): Promise<void> {
    this.#saving = this.#saving.then(async () => {
      for (const [run, results] of [...this.#waiting]) {
        this.#waiting.delete(run);
        try {
          await this.#runs.amend(
            run,
            results.map(({ input }) => input),
            results.flatMap(({ blobs }) => blobs),
          );
        } catch (error) {
          const passing =
            error instanceof KeelsonError &&
            ["disk_full", "database_busy", "database_unavailable", "host_unavailable"].includes(error.code);
          if (passing) for (const { input, blobs } of results) this.add(run, input, blobs);
          else report(error);
        }
      }
    });
    return this.#saving;
  }
}
