import type { Renames } from "../core/counterparts.ts";
import { KeelsonError } from "../core/error.ts";
import type { Event, EventOf } from "../core/events.ts";
import type { Input, Refusal } from "../core/inputs.ts";
import { type Plan, positionOf } from "../core/plan.ts";
import type { Workflow } from "../graph/program.ts";
import { Settings } from "../graph/settings.ts";
import type { Signed } from "../ports/host.ts";
import type { RunRecord } from "../ports/store.ts";
import { signatureOf } from "./answers.ts";
import { bareShape, hostOf, type Served, shapeOn } from "./catalog.ts";
import type { Runs } from "./runs.ts";

export interface MigrateOptions extends Signed {
  /** The version to move to. The default is the last that the runtime was given under the run's workflow name. */
  to?: Workflow<never>;
  /** New names by old. A node of a nested workflow is named as `workflow/node`. */
  rename?: Readonly<Record<string, string>>;
  /** Nodes that are gone on purpose. Needed for one that a run waits at, or that has changed the world. */
  drop?: readonly string[];
  /** Only say what would happen. */
  dryRun?: boolean;
  /** Replaces the run's `origin`. */
  origin?: string;
}

/** What a migration did, or would do. */
export interface Migration {
  run: string;
  /** False after a dry run, and for a run that has that version already. */
  recorded: boolean;
  /** The first difference between the versions. Absent if there is none. */
  difference?: string;
  /** The nodes that the run enters afresh, by path. Without any, it stays where it is. */
  enters: string[];
  /** The approvals that no longer count. */
  dropped: { review: string; by: string }[];
}

/** Whether a plan has a node, named as the options name one. `node` stands in for the last part of the name. */
function hasNode({ flows }: Plan, written: string, node?: string): boolean {
  const slash = written.lastIndexOf("/");
  const among = slash < 0 ? flows.slice(0, 1) : flows.filter(({ name }) => name === written.slice(0, slash));
  return among.some((flow) => positionOf(flow, node ?? written.slice(slash + 1)) > 0);
}

/** One set of options may serve runs of several versions, so a name that only the new one has is no mistake. */
function renamesOf(
  { rename = {}, drop = [] }: MigrateOptions,
  before: Plan,
  after: Plan,
  settings: Settings,
): Renames {
  const entries = Object.entries(Object(rename) as Record<string, string>);
  if (
    typeof rename !== "object" ||
    Array.isArray(rename) ||
    entries.some(([, name]) => typeof name !== "string")
  )
    settings.refuse("rename must be an object of new names by old.");
  if (!Array.isArray(drop) || drop.some((name) => typeof name !== "string"))
    settings.refuse("drop must be a list of nodes' names.");
  const targets = new Set<string>();
  for (const [old, name] of entries) {
    if (!hasNode(after, old, name))
      settings.refuse(`the new version has no node "${name}" for "${old}" to become.`);
    if (!hasNode(before, old) && !hasNode(before, old, name))
      settings.refuse(
        `the run's version has no node "${old}". One in a nested workflow is written workflow/node.`,
      );
    if (drop.includes(old)) settings.refuse(`"${old}" is both renamed and dropped.`);
    const target = old.slice(0, old.lastIndexOf("/") + 1) + name;
    if (targets.has(target)) settings.refuse(`two nodes are renamed to "${name}".`);
    targets.add(target);
  }
  return Object.fromEntries([...entries, ...drop.map((name) => [name, null])]);
}

function isMigration(event: Event): event is EventOf<"run.migrated"> {
  return event.type === "run.migrated";
}

function reportOf(run: string, recorded: boolean, event?: EventOf<"run.migrated">): Migration {
  const { difference, scopes = [], dropped = [] } = event ?? {};
  return {
    run,
    recorded,
    difference,
    enters: scopes.flatMap(({ id, enters }) => (enters === undefined ? [] : `${id}/${enters}`.slice(1))),
    dropped: dropped.map(({ review, by }) => ({ review: run + review, by })),
  };
}

function refused(run: string, { code, message }: Refusal): Migration {
  if (code === "stale") return reportOf(run, false);
  throw new KeelsonError(
    code === "not_open" ? code : "not_migratable",
    `${run} cannot be migrated. ${message}`,
  );
}

/** Moves a run that no worker holds to another version of its workflow. */
export async function migrateRun(
  runs: Runs,
  id: string,
  options: MigrateOptions,
  targetOf: (record: RunRecord) => Served | undefined,
): Promise<Migration> {
  const settings: Settings = new Settings("migrate", "invalid_option");
  settings.only(options, ["to", "rename", "drop", "dryRun", "origin", "by", "note"]);
  if (String(id).includes("/"))
    settings.refuse(`only a whole run can be migrated, and ${id} is a nested one.`);
  const record = await runs.record(id);
  const target = targetOf(record);
  if (!target) {
    const message = `A migration needs the new version of "${record.workflow}". Pass it as \`to\`, or in createRuntime({ workflows }).`;
    throw new KeelsonError("workflow_missing", message);
  }
  if (target.name !== record.workflow)
    settings.refuse(`${id} is a run of "${record.workflow}", and cannot become one of "${target.name}".`);

  const { secrets } = runs.vault;
  const trial = await runs.load(record);
  const order: Input = {
    type: "migrate",
    plan: target.plan,
    shape: shapeOn(hostOf(record), bareShape(target.shape)),
    renames: renamesOf(options, trial.plan, target.plan, settings),
    origin: options.origin && secrets.redact(options.origin),
    ...signatureOf(options, secrets),
  };
  const objection = trial.decide(order, runs.machine.now());
  if (objection) return refused(id, objection);
  if (runs.isAttended(record))
    return refused(id, {
      code: "not_migratable",
      message: "A worker is running it. Try again once it waits.",
    });
  if (options.dryRun) return reportOf(id, false, trial.events.find(isMigration));

  // It may have moved on since the trial, so the journal says what was done.
  const { refusal } = await runs.amend(id, [order]);
  if (refusal) return refused(id, refusal);
  let done: EventOf<"run.migrated"> | undefined;
  for await (const event of runs.events(await runs.record(id))) if (isMigration(event)) done = event;
  return reportOf(id, true, done);
}
