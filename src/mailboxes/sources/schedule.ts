import type { Cron } from "croner";
import { KeelsonError, messageOf } from "../../core/error.ts";
import { Settings } from "../../graph/settings.ts";
import type { SourceItem, TaskSource } from "../source.ts";

/** Under `skip`, a tick counts as missed once it is this late. */
const GRACE_MS = 60_000;
const DAY_MS = 86_400_000;

export interface ScheduleOptions {
  /** An IANA name such as `Europe/Berlin`. UTC unless set, so that every machine agrees. */
  timeZone?: string;
  /** Which of the ticks that passed while nothing was reading are fired. `latest` unless set. */
  missed?: "skip" | "latest" | "all";
  /** Each task's input, or a function that makes it from the tick's ISO time. `{ at }` unless set. */
  input?: ((tick: { at: string }) => unknown) | object | string | number | boolean | null;
  /** Names its cursor and its tasks' keys. Two schedules of one mailbox with the same times need one each. */
  name?: string;
}

function tickAfter(cron: Cron, time: number): number {
  return cron.nextRun(new Date(time))?.getTime() ?? Infinity;
}

/** The last tick up to `now`, given one that is due. It bisects, since years of ticks may lie between. */
function lastTick(cron: Cron, due: number, now: number): number {
  let [last, bound] = [due, now];
  while (tickAfter(cron, last) <= now) {
    const middle = Math.floor((last + bound) / 2);
    const next = tickAfter(cron, middle);
    if (next <= now) last = next;
    else bound = middle;
  }
  return last;
}

async function parse(expression: string, timezone: string): Promise<Cron> {
  const { Cron } = await import("croner");
  try {
    const cron = new Cron(expression, { timezone });
    if (cron.getPattern() === undefined) throw new Error("it is a date");
    return cron;
  } catch (error) {
    const reason = messageOf(error).replace(/^Cron\w*: |\.$/g, "");
    const message = `${JSON.stringify(expression)} is not a cron expression such as "30 2 * * *": ${reason}.`;
    throw new KeelsonError("invalid_option", message, { cause: error });
  }
}

/** A task at each tick of a cron expression, from the first time that it is read. A tick's id is its instant. */
export function schedule(expression: string, options: ScheduleOptions = {}): TaskSource {
  new Settings("A schedule", "invalid_option").only(options, ["name", "timeZone", "missed", "input"]);
  const { timeZone = "UTC", missed = "latest", input = (tick: { at: string }): unknown => tick } = options;
  if (typeof expression !== "string" || expression.trim() === "")
    throw new KeelsonError("invalid_option", 'A schedule needs a cron expression, such as "30 2 * * *".');
  if (!["skip", "latest", "all"].includes(missed))
    throw new KeelsonError("invalid_option", `missed must be "skip", "latest" or "all", not "${missed}".`);
  try {
    if (timeZone !== "UTC") new Intl.DateTimeFormat("en-US", { timeZone });
  } catch {
    const message = `"${timeZone}" is not a time zone. Give an IANA name, such as "Europe/Berlin".`;
    throw new KeelsonError("invalid_option", message);
  }
  const itemAt = (tick: number): SourceItem => {
    const at = new Date(tick).toISOString();
    return { id: at, input: typeof input === "function" ? input({ at }) : input };
  };
  let cron: Cron | undefined;
  return {
    name: options.name ?? `schedule:${expression.trim().replace(/\s+/g, " ")} ${timeZone}`,
    async read({ cursor, limit, now }) {
      cron ??= await parse(expression.trim(), timeZone);
      // The cursor only moves forward, so a clock that is set back fires nothing twice.
      let after = typeof cursor === "number" ? cursor : now - 1;
      let next = tickAfter(cron, after);
      if (cursor === undefined && next === Infinity)
        throw new KeelsonError("invalid_option", `The schedule "${expression}" names no time in the future.`);
      if (missed !== "all" && next <= now) next = lastTick(cron, next, now);
      const items: SourceItem[] = [];
      while (next <= now && items.length < limit) {
        if (missed !== "skip" || now - next < GRACE_MS) items.push(itemAt(next));
        after = next;
        next = tickAfter(cron, after);
      }
      return { items, cursor: after, nextAt: next === Infinity ? now + DAY_MS : next };
    },
  };
}
