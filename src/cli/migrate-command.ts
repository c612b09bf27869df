import { KeelsonError } from "../core/error.ts";
import { hasEnded } from "../core/ref.ts";
import type { RunSummary } from "../ports/host.ts";
import type { Migration } from "../runtime/migrate.ts";
import type { Runtime } from "../runtime/options.ts";
import { counted } from "../values/one-line.ts";
import { type ConfigFile, loadAnyCode } from "./config-file.ts";
import { everyRun } from "./every-run.ts";
import type { Invocation } from "./invocation.ts";
import { originOf, type WorkflowFile } from "./workflow-file.ts";

export interface MigrateFlags {
  all?: boolean;
  rename?: string[];
  drop?: string[];
  dryRun?: boolean;
  note?: string;
}

type Code = WorkflowFile | ConfigFile;

function renamesIn(pairs: string[] = []): Record<string, string> {
  return Object.fromEntries(
    pairs.map((pair) => {
      const parts = pair.split("=");
      if (parts.length === 2 && !parts.includes("")) return parts;
      throw new KeelsonError(
        "invalid_option",
        `--rename takes OLD=NEW, and ${JSON.stringify(pair)} is not that.`,
      );
    }),
  );
}

async function* unfinishedOf(runtime: Runtime, code: Code): AsyncGenerator<RunSummary> {
  const { workflows = [], mailboxes = {} } =
    "workflow" in code ? { workflows: [code.workflow] } : code.options;
  const filters = [
    ...[...new Set(workflows.map(({ name }) => name))].map((workflow) => ({ workflow, mailbox: undefined })),
    ...Object.keys(mailboxes).map((mailbox) => ({ mailbox })),
  ];
  for (const filter of filters)
    for await (const run of everyRun(runtime, filter))
      if (!hasEnded(run.status) && run.mailbox === filter.mailbox) yield run;
}

function describe({ run, difference, enters, dropped }: Migration): string {
  if (difference === undefined) return `${run} has this version already.`;
  return [
    `${run}: ${difference}`,
    enters.length === 0 ? "  stays where it is" : `  carries on at ${enters.join(", ")}`,
    ...dropped.map(({ review, by }) => `  drops the approval of ${review.slice(run.length + 1)} by ${by}`),
  ].join("\n");
}

/** Moves runs to the version in a file. It runs none of them, and one that is refused does not hold up the rest. */
export async function migrate(
  invocation: Invocation,
  [file = "", ...ids]: string[],
  { all = false, dryRun, drop, note, ...flags }: MigrateFlags,
): Promise<number> {
  if (all === ids.length > 0)
    throw new KeelsonError("invalid_option", "Name the runs to migrate, or give --all.");
  const rename = renamesIn(flags.rename);
  const named = await Promise.all(
    ids.map(async (id) => ({ ...(await (await invocation.reader()).summary(id)), id })),
  );
  await invocation.reader();
  const code = await loadAnyCode(file);
  // Progress follows one run, and would tick off a node as finished when the next run enters its own.
  invocation.progress.mute();
  const runtime = await invocation.worker(code, undefined);

  const migrations: Migration[] = [];
  const refused: { run: string; message: string }[] = [];
  for await (const { id, origin: was, mailbox } of all ? unfinishedOf(runtime, code) : named) {
    const origin = JSON.stringify({ ...(originOf(was) ?? invocation.origin), file: code.path });
    const version = "workflow" in code && mailbox === undefined ? { to: code.workflow, origin } : {};
    try {
      const migration = await runtime.migrate(id, { ...version, rename, drop, dryRun, note });
      if (!all || migration.difference !== undefined) migrations.push(migration);
    } catch (error) {
      if (!(error instanceof KeelsonError) || !["not_migratable", "not_open"].includes(error.code))
        throw error;
      refused.push({ run: id, message: error.message });
    }
  }

  const moved = migrations.filter(({ difference }) => difference !== undefined);
  const total = `${dryRun ? "Would migrate" : "Migrated"} ${counted(moved.length, "run")}${refused.length > 0 ? `; ${refused.length} cannot be moved` : ""}.`;
  const resume = invocation.hint("resume", moved.length === 1 ? (moved[0]?.run ?? "") : "RUN");
  const next = dryRun
    ? " Nothing was changed."
    : moved.length > 0
      ? ` A worker with this version carries on, or: ${resume}`
      : "";
  invocation.terminal.result({ migrations, refused }, () =>
    [...migrations.map(describe), ...refused.map(({ message }) => message), total + next].join("\n"),
  );
  return refused.length > 0 ? 1 : 0;
}
