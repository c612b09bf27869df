import { statSync } from "node:fs";
import { resolve } from "node:path";
import { KeelsonError } from "../core/error.ts";
import type { PruneOptions } from "../runtime/upkeep/prune.ts";
import type { Transferred } from "../runtime/upkeep/transfer.ts";
import { counted } from "../values/one-line.ts";
import type { Invocation } from "./invocation.ts";

export type PruneFlags = Omit<PruneOptions, "signal">;

const sizeOf = (bytes: number): string =>
  bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;

function contentsOf({ runs, unfinished, memories, sources }: Transferred): string {
  return `${counted(runs, "run")} (${unfinished} unfinished), ${counted(memories, "remembered value")} and ${counted(sources, "indexed source")}`;
}

/** Other commands take "-" for a standard stream, so it must not become a file of that name. */
function refuseStream(file: string): void {
  if (file === "-")
    throw new KeelsonError("invalid_option", "This needs a file, and cannot use standard input or output.");
}

export async function prune(invocation: Invocation, flags: PruneFlags): Promise<number> {
  const { olderThan, workflow, tenant, status, dryRun } = flags;
  const pruned = await (await invocation.reader()).prune({ olderThan, workflow, tenant, status, dryRun });
  const runs = counted(pruned.runs, "finished run");
  invocation.terminal.result({ ...pruned, dryRun: dryRun === true }, () =>
    dryRun
      ? `It would remove ${runs}.`
      : `Removed ${runs}, and ${counted(pruned.blobs, "stored value")} (${sizeOf(pruned.bytes)}) that nothing else used.`,
  );
  return 0;
}

export async function backup(invocation: Invocation, file: string): Promise<number> {
  refuseStream(file);
  await (await invocation.reader()).backup(file);
  const bytes = statSync(file).size;
  invocation.terminal.result(
    { file: resolve(file), bytes },
    () => `Wrote ${file} (${sizeOf(bytes)}). It is a database: name it with --db.`,
  );
  return 0;
}

export async function exportAll(invocation: Invocation, file: string): Promise<number> {
  refuseStream(file);
  const counts = await (await invocation.reader()).export(file);
  const caution =
    counts.unfinished > 0
      ? "\nOnce you import it, start no worker on this database again: each copy would send the same effects."
      : "";
  invocation.terminal.result(
    { file: resolve(file), ...counts },
    () => `Wrote ${contentsOf(counts)} to ${file}.${caution}`,
  );
  return 0;
}

export async function importAll(invocation: Invocation, file: string): Promise<number> {
  refuseStream(file);
  const counts = await (await invocation.reader({ create: true })).import(file);
  invocation.terminal.result(counts, () => `Imported ${contentsOf(counts)}.`);
  return 0;
}
