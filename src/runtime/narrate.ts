import type { Ref } from "../core/ref.ts";
import type { TraceEvent } from "../ports/host.ts";
import { TAG } from "../values/encode.ts";
import { counted, oneLine } from "../values/one-line.ts";

/** One event in words. `notable` ones are worth a line of live progress. */
export interface Line {
  path: string;
  text: string;
  notable: boolean;
}

function sketch(value: Ref | undefined): string {
  if (!value || ("json" in value && Object(value.json)[TAG] === "undefined")) return "";
  return "json" in value
    ? ` ${oneLine(JSON.stringify(value.json), 80)}`
    : "blob" in value
      ? ` (stored as ${value.blob.slice(0, 12)})`
      : "";
}

function signed({ by, note }: { by: string; note?: string }): string {
  return `by ${by}${note ? `: ${oneLine(note)}` : ""}`;
}

function notable(event: TraceEvent): string | undefined {
  switch (event.type) {
    case "run.migrated":
      return [
        `migrated by ${event.by}: ${event.difference}`,
        ...event.dropped.map(({ review, by }) => `dropped ${by}'s approval of ${review.slice(1)}`),
      ].join("; ");
    case "run.stranded":
      return `stranded: ${event.difference}`;
    case "attempt.failed":
      return `failed: ${oneLine(event.fault.message)}`;
    case "signal.received":
      return `the signal "${event.name}" was sent ${signed(event)}`;
    case "wait.opened": {
      const timer = event.timer && `${new Date(event.timer.at).toISOString()}`;
      return `waiting for ${[...event.signals, timer].filter(Boolean).join(", ")}`;
    }
    case "wait.closed":
      return event.reason === "met" ? "its wait is over" : `wait ${event.reason}`;
    case "attempt.lost":
      return "its worker died or stalled";
    case "scope.rewound":
      return `back to ${event.to}${event.fault ? `: ${oneLine(event.fault.message)}` : ""}`;
    case "join.closed":
      return `${event.fired ? "joined" : "join failed"} with ${event.succeeded} done`;
    case "guard.passed":
      return `passed revision ${event.pass.revision} of ${event.pass.of}`;
    case "budget.starved":
      return `waiting for more budget: ${event.reason}`;
    case "budget.raised":
      return `budget raised ${signed(event)}`;
    case "review.opened":
      return `waiting for a review of revision ${event.revision}`;
    case "review.answered":
      return `${event.answer === "approve" ? "approved" : "denied"} ${signed(event)}`;
    case "review.edited":
      return `edited ${signed(event)}`;
    case "review.edit_refused":
      return `edit undone: ${oneLine(event.fault.message)}`;
    case "review.closed":
      return `review ${event.reason}`;
    case "plan.refused":
      return `plan refused: ${oneLine(event.problems.map(({ message }) => message).join(" "))}`;
    case "scope.undoing":
      return `undoing ${counted(event.deeds, "finished node")}`;
    case "scope.opened":
      return event.undoes && `undoing ${event.undoes.slice(1)}`;
    case "effect.blocked":
      return `its resource is held by ${event.heldBy}`;
    case "effect.sending":
      return "sending";
    case "effect.unknown":
      return "outcome unknown; waiting for a person";
    case "effect.resolved":
      return `resolved as ${event.resolution} ${signed(event)}`;
    case "effect.confirmed":
      return event.reused
        ? "not sent again: took the receipt of the earlier run"
        : `confirmed by ${event.source}`;
    case "effect.rejected":
      return `did not happen: ${oneLine(event.fault.message)}`;
    default:
      return undefined;
  }
}

function routine(event: TraceEvent): string | undefined {
  switch (event.type) {
    case "run.started":
      return event.fork
        ? `forked from ${event.fork.of} at ${event.fork.from}`
        : `started with${sketch(event.input)}`;
    case "run.claimed":
      return `claimed by ${event.worker}${event.delay ? `, after ${event.at - event.dueSince} ms: ${event.delay}` : ""}`;
    case "node.replayed":
      return `recorded result${sketch(event.value)}`;
    case "scope.stopping":
      return `stopping: ${oneLine(event.ending.fault.message)}`;
    case "scope.ended":
      return `ended ${event.ending.status}${event.late ? ", after its join" : ""}`;
    case "node.routed":
      return `took the route "${event.label}"`;
    case "attempt.succeeded":
      return `ok${event.label ? ` ${oneLine(event.label)}` : ""}${sketch(event.value)}${event.fault ? `, but ${oneLine(event.fault.message)}` : ""}`;
    case "attempt.late":
      return `late result${sketch(event.value)}`;
    case "task.scheduled":
      return event.notBefore === undefined
        ? undefined
        : `${event.role} again in ${event.notBefore - event.at} ms`;
    case "task.withdrawn":
      return "withdrawn";
    case "budget.reserved":
      return `reserved ${Object.entries(event.amount)
        .map(([name, amount]) => `${amount} ${name}`)
        .join(", ")}`;
    case "fan.opened":
      return `${event.size} branches`;
    case "effect.intended":
      return `intends to send ${event.digest.slice(0, 12)} with the key ${event.key}`;
    case "effect.acquired":
      return "has its resource";
    case "effect.doubted":
      return `may have happened: ${oneLine(event.fault.message)}`;
    case "effect.cleared":
      return `did not happen, says the ${event.source}`;
    default:
      return undefined;
  }
}

/** Tells the events of a run in order, keeping track of the node that each scope is at. */
export class Narrator {
  readonly #nodes = new Map<string, string>();

  /** The path of the node that a scope is at. */
  pathOf(scope: string): string {
    const node = this.#nodes.get(scope);
    const path = node === undefined || (node === "done" && scope !== "") ? scope : `${scope}/${node}`;
    return path.slice(1);
  }

  tell(event: TraceEvent): Line | undefined {
    if (event.type === "node.entered") this.#nodes.set(event.scope, event.node);
    // An answer may be the first that a process hears of a run.
    const answered =
      "review" in event ? event.review : event.type === "effect.resolved" ? event.id : undefined;
    if (answered) this.#nodes.set(event.scope, answered.slice(event.scope.length + 1).replace(/[@:].*/, ""));
    if (event.type === "scope.ended") this.#nodes.delete(event.scope);
    const path = event.type === "attempt.late" ? event.visit.slice(1) : this.pathOf(event.scope);
    const loud = notable(event);
    const text = loud ?? routine(event);
    return text === undefined ? undefined : { path: path || "(run)", text, notable: loud !== undefined };
  }
}
