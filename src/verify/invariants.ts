import { messageOf } from "../core/error.ts";
import type { Flow, Plan } from "../core/plan.ts";
import type { Ref } from "../core/ref.ts";
import type { Frame } from "./frame.ts";
import type { Diary, Moment, Occurrence } from "./moments.ts";
import { encloses, placesOf } from "./places.ts";
import type { Violation } from "./rule.ts";
import type { Values } from "./stored-values.ts";

/** A user's own claim about every run of a workflow. Make one with `invariantsOf`. */
export type Invariant =
  | { readonly form: "always"; readonly moment: Moment; readonly holds?: Moment["where"] }
  | { readonly form: "atMost"; readonly moment: Moment; readonly count: number }
  | { readonly form: "precedes"; readonly moment: Moment; readonly first: Moment };

/** Invariants by name. */
export type Invariants = Readonly<Record<string, Invariant>>;

export function momentsOf(invariants: Invariants): Moment[] {
  return Object.values(invariants).flatMap((each) =>
    each.form === "precedes" ? [each.first, each.moment] : [each.moment],
  );
}

function spell({ kind, subject, label, where }: Moment): string {
  return `${kind}("${subject}"${label !== undefined ? `, "${label}"` : where ? ", …" : ""})`;
}

/** Thrown for a condition that throws. That is a violation, since it did not say that all is well. */
class Unanswered extends Error {
  readonly time: Occurrence;

  constructor(time: Occurrence, cause: unknown) {
    super(`Its condition threw: ${messageOf(cause)}`);
    this.time = time;
  }
}

/** What a condition is given. Of a call to an agent's tool, users know only the arguments that the tool gets. */
async function subjectOf({ kind, within, value: ref }: Occurrence, values: Values): Promise<unknown> {
  const value = ref && (await values.read(ref));
  const part = within[0]?.frame.flow.agent?.part;
  if (kind === "called" && part === "read") return Object(value).input;
  // Where a schema has changed the arguments, a reviewed payload holds both forms.
  const isPayload = (part === "effect" || part === "workflow") && kind !== "finished";
  return isPayload && Object.hasOwn(Object(value), "$parsed") ? Object(value).$parsed : value;
}

async function ask(
  condition: NonNullable<Moment["where"]>,
  time: Occurrence,
  values: Values,
): Promise<boolean> {
  const scope: Record<string, unknown> = {};
  for (const [name, ref] of time.scope) scope[name] = await values.read(ref);
  const value = await subjectOf(time, values);
  try {
    const answer: unknown = condition(value as never, scope as never);
    if (typeof answer !== "boolean") throw new Error(`it must return true or false, not ${typeof answer}.`);
    return answer;
  } catch (error) {
    throw new Unanswered(time, error);
  }
}

async function timesOf(moment: Moment, diary: Diary, values: Values): Promise<Occurrence[]> {
  const times: Occurrence[] = [];
  for (const time of diary.timesOf(moment))
    if (!moment.where || time.standsIn === "fork" || (await ask(moment.where, time, values)))
      times.push(time);
  return times;
}

/**
 * The flows in which each run must have a `first` of its own, so that one branch or pass cannot lean on
 * another's. An agent's turns and calls are one conversation, and there an earlier call does count.
 */
function homesOf(plan: Plan, first: Moment): Set<Flow> {
  const places = placesOf(plan, first);
  const own = [...places.values()];
  const isHome = (flow: Flow): boolean => {
    const part = flow.agent?.part;
    if (part === "call" || (part === "turn" && !own.includes(flow))) return false;
    // A tool that is reviewed only at times has two flows, and neither may lean on a call to the other.
    if (part && own.some(({ name, agent }) => name === flow.name && agent?.part === part))
      return first.kind !== "called";
    return flow.nodes.some((node) => encloses(plan, node, places));
  };
  return new Set(plan.flows.filter(isHome));
}

/** The first time that has no standing `first` before it. */
function unpreceded(firsts: Occurrence[], times: Occurrence[], homes: Set<Flow>): Occurrence | undefined {
  const byFrame = new Map<Frame | undefined, Occurrence[]>();
  for (const first of firsts) {
    for (const { frame } of first.within) {
      const group = byFrame.get(frame) ?? [];
      group.push(first);
      byFrame.set(frame, group);
    }
  }
  return times.find((time) => {
    const home = time.within.find(({ frame }) => homes.has(frame.flow)) ?? time.within.at(-1);
    return !byFrame
      .get(home?.frame)
      ?.some(({ order, voidedAt = Infinity }) => order < time.order && time.order < voidedAt);
  });
}

type Breach = Pick<Violation, "node" | "seq" | "message">;

async function breachOf(
  invariant: Invariant,
  diary: Diary,
  values: Values,
  doneAt?: number,
): Promise<Breach | undefined> {
  const { moment } = invariant;
  // Otherwise an invariant of another workflow would pass for nothing.
  const absent = momentsOf({ invariant }).find(
    (each) => each.kind !== "ended" && placesOf(diary.plan, each).size === 0,
  );
  if (absent)
    return { node: "", seq: 1, message: `${spell(absent)} names nothing in the workflow of this run.` };
  const all = await timesOf(moment, diary, values);
  const times = all.filter(({ standsIn }) => !standsIn);
  const at = (time: Occurrence | undefined, message: string): Breach | undefined =>
    time && { node: time.node, seq: time.seq, message };
  if (invariant.form === "atMost") {
    const { count } = invariant;
    return at(
      times[count],
      `${spell(moment)} happened${count > 0 ? ` ${times.length} times, and ${count} is the most` : ""}.`,
    );
  }
  if (invariant.form === "precedes") {
    const lone = unpreceded(
      await timesOf(invariant.first, diary, values),
      times,
      homesOf(diary.plan, invariant.first),
    );
    return at(lone, `${spell(moment)} happened with no ${spell(invariant.first)} standing before it.`);
  }
  if (!invariant.holds) {
    const missed = doneAt !== undefined && !all.some(({ voidedAt }) => voidedAt === undefined);
    return missed
      ? { node: "done", seq: doneAt, message: `The run ended done without ${spell(moment)}.` }
      : undefined;
  }
  for (const time of times)
    if (!(await ask(invariant.holds, time, values)))
      return at(time, `Its condition was false at ${spell(moment)}.`);
  return undefined;
}

/** The first breach of each invariant. `doneAt` is the entry in which the run ended done, if it has. */
export async function* violationsOf(
  invariants: Invariants,
  diary: Diary,
  values: Values,
  doneAt?: number,
): AsyncGenerator<Violation> {
  // Every condition is given its whole scope, so the same values are asked for again and again.
  const known = new Map<Ref, Promise<unknown>>();
  const read = (ref: Ref): Promise<unknown> => {
    const value = known.get(ref) ?? values.read(ref);
    known.set(ref, value);
    return value;
  };
  for (const [name, invariant] of Object.entries(invariants)) {
    const breach = await breachOf(invariant, diary, { ...values, read }, doneAt).catch((error: unknown) => {
      if (!(error instanceof Unanswered)) throw error;
      return { node: error.time.node, seq: error.time.seq, message: error.message };
    });
    if (breach) yield { invariant: name, ...breach };
  }
}
