import { messageOf } from "../core/error.ts";
import type { Flow } from "../core/plan.ts";
import type { Diary, Moment, Occurrence } from "./moments.ts";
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

function spell({ kind, subject, where }: Moment): string {
  return `${kind}("${subject}"${where ? ", …" : ""})`;
}

/** Thrown for a condition that throws. That is a violation, since it did not say that all is well. */
class Unanswered extends Error {
  readonly time: Occurrence;

  constructor(time: Occurrence, cause: unknown) {
    super(`Its condition threw: ${messageOf(cause)}`);
    this.time = time;
  }
}

async function ask(
  condition: NonNullable<Moment["where"]>,
  time: Occurrence,
  values: Values,
): Promise<boolean> {
  const scope: Record<string, unknown> = {};
  for (const [name, ref] of time.scope) scope[name] = await values.read(ref);
  let value = time.value && (await values.read(time.value));
  // The input of an agent's tool is the whole call, of which users know only the arguments.
  const part = time.within[0]?.frame.flow.agent?.part;
  if (part && time.value === time.scope[0]?.[1]) value = Object(value).input;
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
    if (!moment.where || (await ask(moment.where, time, values))) times.push(time);
  return times;
}

/**
 * The times that have no standing `first` before them. A branch or a pass of a loop must have its own:
 * where one of the two moments is in a workflow that holds the other, both must be in one run of it.
 */
function unpreceded(firsts: Occurrence[], times: Occurrence[]): Occurrence | undefined {
  const flowOf = (time?: Occurrence): Flow | undefined => time?.within[0]?.frame.flow;
  const holds = (inner?: Occurrence, flow?: Flow): boolean =>
    inner?.within.some(({ frame }) => frame.flow === flow) === true;
  const shared = [flowOf(firsts[0]), flowOf(times[0])].find(
    (flow) => holds(firsts[0], flow) && holds(times[0], flow),
  );
  const keyOf = (time: Occurrence): unknown => time.within.find(({ frame }) => frame.flow === shared)?.frame;
  const byKey = new Map<unknown, Occurrence[]>();
  for (const first of firsts) {
    const group = byKey.get(keyOf(first)) ?? [];
    group.push(first);
    byKey.set(keyOf(first), group);
  }
  return times.find(
    (time) =>
      !byKey
        .get(keyOf(time))
        ?.some(({ order, voidedAt = Infinity }) => order < time.order && time.order < voidedAt),
  );
}

type Breach = Pick<Violation, "node" | "seq" | "message">;

async function breachOf(
  invariant: Invariant,
  diary: Diary,
  values: Values,
  doneAt?: number,
): Promise<Breach | undefined> {
  const { moment } = invariant;
  const times = await timesOf(moment, diary, values);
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
    const lone = unpreceded(await timesOf(invariant.first, diary, values), times);
    return at(lone, `${spell(moment)} happened with no ${spell(invariant.first)} standing before it.`);
  }
  if (!invariant.holds) {
    const missed = doneAt !== undefined && !times.some(({ voidedAt }) => voidedAt === undefined);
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
  for (const [name, invariant] of Object.entries(invariants)) {
    const breach = await breachOf(invariant, diary, values, doneAt).catch((error: unknown) => {
      if (!(error instanceof Unanswered)) throw error;
      return { node: error.time.node, seq: error.time.seq, message: error.message };
    });
    if (breach) yield { invariant: name, ...breach };
  }
}
