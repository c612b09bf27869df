import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { EVAL_DATABASE } from "../eval/database.ts";
import { newEvalKey } from "../eval/evaluate.ts";
import { isDatabaseUrl, withoutPassword } from "../values/database-url.ts";
import { digestOf } from "../values/digest.ts";

/**
 * Keeps an eval's key in a file beside the database (for a URL, beside the usual one) until it ends, so that typing the command again carries
 * it on. A finished eval is never taken up unasked: a change to a file that the workflow imports would not show.
 */
export class Bookmark {
  readonly key: string;
  /** The same eval was begun before, and did not end. */
  readonly found: boolean;
  readonly #path?: string;

  constructor(db: string, files: readonly string[], settings: unknown) {
    const digest = digestOf([files.map((file) => [resolve(file), readFileSync(file, "utf8")]), settings]);
    const beside = isDatabaseUrl(db) ? `${EVAL_DATABASE}-${digestOf(withoutPassword(db)).slice(0, 16)}` : db;
    this.#path =
      db === "" || db === ":memory:" ? undefined : `${resolve(beside)}-unfinished-${digest.slice(0, 16)}`;
    const kept = this.#path && existsSync(this.#path) ? readFileSync(this.#path, "utf8") : "";
    this.found = kept !== "";
    this.key = kept || newEvalKey();
  }

  place(): void {
    if (!this.#path || this.found) return;
    mkdirSync(dirname(this.#path), { recursive: true });
    writeFileSync(this.#path, this.key);
  }

  remove(): void {
    if (this.#path) rmSync(this.#path, { force: true });
  }
}
