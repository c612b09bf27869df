import { isAgentResult } from "../agent/options.ts";
import type { UndoReport } from "../core/ref.ts";
import type { RunError, RunResult, Waiting, WaitingBudget, WaitingReview } from "../ports/host.ts";
import { counted } from "../values/one-line.ts";
import { splitId } from "../values/run-id.ts";
import type { Hint } from "./hints.ts";
import { display, indent, table } from "./terminal.ts";

const WAITS_SHOWN = 20;
const UNDOS_SHOWN = 20;

/** What a reviewer should read before answering. */
export function describeReview(review: WaitingReview): string {
  const { id, revision, role, expiresAt, denial, refusedEdit, mayRepeat, preview, payload } = review;
  const facts = [
    `revision ${revision}`,
    role && `for the role "${role}"`,
    expiresAt && `until ${new Date(expiresAt).toISOString()}`,
  ];
  return [
    `Review ${id} (${facts.filter(Boolean).join(", ")})`,
    denial && `Paused: ${denial.by} denied this revision${denial.note ? `: ${denial.note}` : "."}`,
    mayRepeat &&
      `This effect may repeat one of ${mayRepeat}, which this run is forked from. Approving sends it.`,
    refusedEdit && `The last edit was undone. ${refusedEdit}`,
    `\n${indent(preview ?? display(payload), "  │ ").replace(/^$/gm, "  │")}\n`,
  ]
    .filter(Boolean)
    .join("\n");
}

function choices(rows: (string[] | false)[]): string {
  return indent(table(rows.filter((row) => row !== false)));
}

/** The flags of a raise that lets the run go on: as much again, or what it lacks if that is more. */
function enoughFor({ limit, spent, reason }: WaitingBudget): string[] {
  // The journal has what was refused only in these words.
  const [, needed, unit = "usd", left] =
    /needs \$?([\d.]+)(?: (\w+))? and has \$?([\d.]+)/.exec(reason) ?? [];
  return Object.entries(limit).flatMap(([name, amount]) => {
    const overdrawn = Math.max(0, Reflect.get(spent, name) - amount);
    const lack = overdrawn + (name === unit && needed ? Number(needed) - Number(left) : 0);
    return [`--${name}`, String(Number(Math.max(amount, lack).toFixed(6)) || 1)];
  });
}

function describeWait(
  item: Waiting,
  run: string,
  hint: Hint,
  seen: ReadonlySet<string>,
  isTask: boolean,
): string {
  switch (item.kind) {
    case "review":
      return `${seen.has(item.id) ? `Review ${item.id}` : describeReview(item)}\n${choices([
        ["Approve:", hint("approve", item.id, "--digest", item.digest)],
        ["Deny:", hint("deny", item.id)],
        item.editable && ["Edit:", hint("revise", item.id)],
      ])}`;
    case "effect":
      return `Unknown effect ${item.id}
  It may or may not have happened, so it is not sent again: ${item.reason}
  Look for the key ${item.key} at the target, then say what you found.\n${choices([
    ["It happened:", hint("resolve", item.id, "--happened")],
    ["It did not, and cannot any more:", hint("resolve", item.id, "--absent")],
    ["Give up on it:", hint("resolve", item.id, "--abandon")],
    item.lookups > 0 && ["Look it up again:", hint("resume", run)],
  ])}`;
    case "budget": {
      const spent = Object.entries(item.limit).map(
        ([name, amount]) => `${Reflect.get(item.spent, name)} of ${amount} ${name}`,
      );
      const raise = hint(
        "raise",
        item.id,
        ...enoughFor(item),
        ...(item.deadline === undefined ? [] : ["--time", "10m"]),
      );
      return `${item.reason}${spent.length > 0 ? ` Spent: ${spent.join(", ")}.` : ""}\n${choices([
        ["Give it more:", raise],
        ["See where it went:", hint("usage", run)],
        ["Give the run up:", hint("cancel", run)],
      ])}`;
    }
    case "signal": {
      const which = item.signals.map((name) => `"${name}"`).join(item.for === "all" ? " and " : " or ");
      const until =
        item.until === undefined
          ? ""
          : `${item.for === "all" ? ", with a timer at" : ", until"} ${new Date(item.until).toISOString()}`;
      return `${item.id} waits for ${which ? `the signal ${which}` : "no more signals"}${until}.\n${choices(
        item.signals.map((name) => ["Send it:", hint("signal", item.id, name)]),
      )}`;
    }
    case "resource":
      return `${item.id} needs the resource "${item.resource}", which ${item.heldBy} holds.\n${choices([
        ["See why:", hint("show", item.heldBy)],
        ["Once it is free:", hint("resume", run)],
      ])}`;
    default:
      return `The workflow has changed since this run began: ${item.difference}.\n${choices([
        [
          "With the earlier version:",
          isTask ? hint("work", "--config", "FILE") : hint("resume", run, "--file", "FILE"),
        ],
        ["Or move it to the new one:", hint("migrate", "FILE", run)],
        ["Or give the run up:", hint("cancel", run)],
      ])}`;
  }
}

function describeError({ name, message, node, cause }: RunError): string {
  const causes: string[] = [];
  for (let next = cause; next !== undefined && next !== null; next = Object(next).cause) {
    causes.push(`\n  because: ${Object(next).message ?? display(next)}`);
  }
  return `${node ? `At ${node}: ` : ""}${name === "KeelsonError" ? "" : `${name}: `}${message}${causes.join("")}`;
}

/** What stands comes first, since a person has to see to it. */
function describeUndo(undo: readonly UndoReport[]): string {
  const left = undo.filter(({ status }) => status !== "undone");
  const rows = [...left, ...undo.filter(({ status }) => status === "undone")]
    .slice(0, UNDOS_SHOWN)
    .map(({ status, node, reason }) => [status, reason ? `${node}: ${reason}` : node]);
  const more =
    undo.length > UNDOS_SHOWN ? `\n  and ${undo.length - UNDOS_SHOWN} more, which --json lists` : "";
  return `Undid ${undo.length - left.length} of ${counted(undo.length, "finished node")}:\n${choices(rows)}${more}`;
}

/** A run's state for a person, with what to type next. `seen` holds the reviews that were just shown. */
export function describeResult(
  result: RunResult,
  hint: Hint,
  attended = true,
  seen: ReadonlySet<string> = new Set(),
  isTask = false,
): string {
  const { id, workflow, status, waiting, usage } = result;
  const root = splitId(id).run;
  const spent = [
    usage.calls > 0 && counted(usage.calls, "call"),
    usage.tokens > 0 && `${usage.tokens} tokens`,
    usage.usd > 0 && `$${usage.usd}`,
  ].filter(Boolean);
  const parts = [`${id} (${workflow}): ${status}${spent.length > 0 ? `, after ${spent.join(", ")}` : ""}`];
  if (result.status === "done" && result.output !== undefined)
    parts.push(display(isAgentResult(result.output) ? result.output.output : result.output));
  if (result.error) {
    const { undo = [] } = result.error;
    parts.push(describeError(result.error));
    if (undo.length > 0) parts.push(describeUndo(undo));
    parts.push(`Every step: ${hint("trace", id)}`);
  }
  parts.push(...waiting.slice(0, WAITS_SHOWN).map((item) => describeWait(item, root, hint, seen, isTask)));
  if (waiting.length > WAITS_SHOWN)
    parts.push(`${waiting.length - WAITS_SHOWN} more are waiting: ${hint("show", id, "--json")}`);
  if (!attended && !isTask && (status === "running" || status === "queued"))
    parts.push(`No worker has it. Carry it on: ${hint("resume", root)}`);
  return parts.join("\n\n");
}
