import { known } from "../core/plan.ts";
import { eachStored, type Fault, type JoinReport, type Ref, type StoredRef } from "../core/ref.ts";
import { type FinishedBranch, type Joined, type MissingBranch, sourcesOf } from "../graph/joined.ts";
import type { RunError } from "../ports/host.ts";
import type { Vault } from "../values/vault.ts";

const UNFINISHED = {
  timed_out: "It had not finished by the join's deadline.",
  cancelled: "The join fired before it finished, and it was cancelled.",
  running: "The join fired before it finished, and it was left to run.",
};

/** Builds the values that the core only describes (joins, receipts, errors) from the stored ones in them. */
class Assembly {
  readonly #run: string;
  readonly #stored: (ref: StoredRef) => unknown;
  readonly #seal: <T>(value: T) => T;

  constructor(run: string, stored: (ref: StoredRef) => unknown, freeze: boolean) {
    this.#run = run;
    this.#stored = stored;
    this.#seal = (value) => (freeze ? Object.freeze(value) : value);
  }

  value(ref: Ref): unknown {
    if ("json" in ref || "blob" in ref) return this.#stored(ref);
    if ("items" in ref) return this.#seal(ref.items.map(this.#stored));
    if ("fault" in ref) return this.#error(ref.fault);
    if ("join" in ref) return this.#joined(ref.join);
    return this.#seal(
      Object.fromEntries(Object.entries(ref.record).map(([key, field]) => [key, this.value(field)])),
    );
  }

  #error({ name, message, code, at, detail, last, undo, steps }: Fault): RunError {
    return this.#seal({
      name,
      message,
      ...(code === undefined ? {} : { code }),
      ...(at ? { node: at.slice(1) } : {}),
      ...(last ? { last: this.value(last) } : {}),
      ...(detail ? (this.value(detail) as object) : {}),
      ...(steps ? { steps: this.#seal({ ...steps }) } : {}),
      ...(undo ? { undo: this.#seal(undo.map((report) => this.#seal({ ...report }))) } : {}),
    });
  }

  #branch(report: JoinReport, index: number): FinishedBranch<unknown> | MissingBranch {
    const name = report.labels?.[index] ?? String(index);
    if (index >= report.opened)
      return { name, status: "skipped", reason: "The join closed before it started.", sources: [] };
    const run = `${this.#run}${report.visit}.${name}`;
    const ending = report.endings[index];
    if (!ending)
      return { name, run, status: report.unfinished, reason: UNFINISHED[report.unfinished], sources: [] };
    if (ending.status === "done") {
      const value = this.value(ending.output);
      return { name, run, status: "done", value, sources: this.#seal(sourcesOf(value)) };
    }
    const { code, message } = ending.fault;
    const timedOut = code === "timeout" || code === "time_exhausted";
    // An abandoned effect ends the whole run, so no join that fired holds one.
    const status =
      code === "skipped"
        ? code
        : timedOut
          ? "timed_out"
          : ending.status === "unknown"
            ? "failed"
            : ending.status;
    return { name, run, status, reason: message, error: this.#error(ending.fault), sources: [] };
  }

  #joined(report: JoinReport): Joined<unknown> {
    const branches = Array.from({ length: report.size }, (_, index) =>
      this.#seal(this.#branch(report, index)),
    );
    const finished = branches.filter((branch) => branch.status === "done");
    const missing = branches.filter((branch) => branch.status !== "done");
    const results = report.labels
      ? Object.fromEntries(finished.map(({ name, value }) => [name, value]))
      : finished.map(({ value }) => value);
    const seal = this.#seal;
    return seal({
      complete: missing.length === 0,
      results: seal(results),
      branches: seal(branches),
      missing: seal(missing),
    });
  }
}

const assembled = new WeakMap<Ref, unknown>();

/** The frozen value of a reference that the vault has loaded. Every reader gets the same object. */
export function readValue(vault: Vault, run: string, ref: Ref): unknown {
  if ("json" in ref || "blob" in ref) return vault.read(ref);
  if (!assembled.has(ref))
    assembled.set(ref, new Assembly(run, (stored) => vault.read(stored), true).value(ref));
  return assembled.get(ref);
}

/** The value of a reference, read anew from the database and shared with no one. */
export async function copyValue(vault: Vault, run: string, ref: Ref, freeze = false): Promise<unknown> {
  const copies = new Map<StoredRef, { value?: unknown }>();
  eachStored(ref, (stored) => copies.set(stored, {}));
  for (const [stored, copy] of copies) copy.value = await vault.copy(stored, freeze);
  return new Assembly(run, (stored) => known(copies.get(stored), "a copy").value, freeze).value(ref);
}
