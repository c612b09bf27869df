import type { Json } from "../../core/ref.ts";
import { type Exchange, KINDS, overtakenBy, type Recording } from "./recording.ts";

/** Where today's code first does something other than what was recorded. */
export interface Departure {
  node: string;
  message: string;
}

const SHOWN = 120;
const ASKED: Partial<Record<Exchange["kind"], string>> = {
  model: "prompt",
  tool: "input",
  acceptance: "output",
};

function show(value: Json | undefined, from: number): string {
  if (value === undefined) return "nothing";
  const text = JSON.stringify(value);
  return `${from > 0 ? "…" : ""}${text.slice(from, from + SHOWN).toWellFormed()}${text.length > from + SHOWN ? "…" : ""}`;
}

/** The first place at which two values differ, with both sides. The order of keys does not count. */
function differenceOf(was: Json | undefined, is: Json | undefined, path: string): string | undefined {
  if (was === is) return undefined;
  if (
    was &&
    is &&
    typeof was === "object" &&
    typeof is === "object" &&
    Array.isArray(was) === Array.isArray(is)
  ) {
    const [before, after] = [new Map(Object.entries(was)), new Map(Object.entries(is))];
    for (const key of new Set([...before.keys(), ...after.keys()])) {
      const inner = Array.isArray(was) ? `${path}[${key}]` : `${path}.${key}`;
      const difference = differenceOf(before.get(key), after.get(key), inner);
      if (difference) return difference;
    }
    return undefined;
  }
  let same = 0;
  if (typeof was === "string" && typeof is === "string") {
    const [before, after] = [JSON.stringify(was), JSON.stringify(is)];
    while (before[same] === after[same]) same++;
  }
  const from = Math.max(0, same - SHOWN / 2);
  return `${path} differs.\n  recorded: ${show(was, from)}\n  today:    ${show(is, from)}`;
}

/** How often a worker looks an effect up, and when a budget runs short, are not up to the workflow's code. */
function counts({ kind }: Exchange): boolean {
  return kind !== "lookup" && kind !== "raise";
}

function byPlace(exchanges: Exchange[]): Map<string, Exchange> {
  const seen = new Map<string, number>();
  return new Map(
    exchanges.filter(counts).map((exchange) => {
      const name = `${exchange.node} ${exchange.kind} ${exchange.role}`;
      seen.set(name, (seen.get(name) ?? 0) + 1);
      return [`${name} ${seen.get(name)}`, exchange];
    }),
  );
}

function askedDifference(was: Exchange, is: Exchange, prompts: boolean): string | undefined {
  if (was.kind !== "model") return differenceOf(was.asked, is.asked, ASKED[was.kind] ?? "payload");
  // The sizes of the instructions and the tools are known only for a call that succeeded.
  const both = was.answer !== undefined && is.answer !== undefined;
  const askedOf = ({ asked }: Exchange): Json | undefined =>
    both ? asked : { messages: Object(asked).messages };
  const difference = prompts ? differenceOf(askedOf(was), askedOf(is), "prompt") : undefined;
  return difference && `${difference}\nTo replay with changed prompts, pass { prompts: "ignore" }.`;
}

function endingOf({ ending: { status, error } }: Recording): string {
  const { node, message } = Object(error);
  return error ? `${status} at "${node}": ${message}` : `${status}.`;
}

/** Compares the recording of a replay with the one that it replayed. */
export function departureOf(recorded: Recording, today: Recording, prompts: boolean): Departure | undefined {
  const [before, after] = [byPlace(recorded.exchanges), byPlace(today.exchanges)];
  const order = new Map([...before.keys()].map((place, index) => [place, index]));
  const raced = ({ node }: Exchange): boolean => overtakenBy(recorded, node).length > 0;
  const [missingPlace = "", missing] =
    [...before].find(([place, each]) => !after.has(place) && !raced(each)) ?? [];
  const missingAt = order.get(missingPlace) ?? Infinity;
  const notMade = missing && {
    node: missing.node,
    message: `the recorded ${KINDS[missing.kind]} did not happen.\nToday the run is ${endingOf(today)}`,
  };

  for (const [place, is] of after) {
    const was = before.get(place);
    const { node, kind } = is;
    if (!was) {
      if (raced(is) && kind === "review") continue;
      const asked = is.asked === undefined ? "" : `\n  ${ASKED[kind] ?? "payload"}: ${show(is.asked, 0)}`;
      const instead = missing
        ? `\nThe recorded ${KINDS[missing.kind]} at "${missing.node}" did not happen.`
        : "";
      return { node, message: `this ${KINDS[kind]} was not recorded.${asked}${instead}` };
    }
    const difference = askedDifference(was, is, prompts);
    if (difference)
      return notMade && missingAt < (order.get(place) ?? 0)
        ? notMade
        : { node, message: `the ${KINDS[kind]}'s ${difference}` };
  }
  if (notMade) return notMade;

  const { ending } = today;
  const node = Object(ending.error ?? recorded.ending.error).node ?? "done";
  if (
    ending.status !== recorded.ending.status ||
    differenceOf(recorded.ending.error, ending.error, "error")
  ) {
    const message = `the run ends in another way.\n  recorded: ${endingOf(recorded)}\n  today:    ${endingOf(today)}`;
    return { node, message };
  }
  const difference = differenceOf(recorded.ending.output, ending.output, "output");
  return difference === undefined ? undefined : { node, message: `the ${difference}` };
}
