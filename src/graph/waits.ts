import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { WaitNode } from "../core/plan.ts";
import type { Awaitable } from "./effect.ts";
import type { Reader, Routes } from "./options.ts";
import type { NodeCode, OfScope } from "./program.ts";
import type { Schema } from "./schema.ts";
import type { Duration, Settings } from "./settings.ts";

declare const VALUE: unique symbol;

/** Something that is sent to a run from outside, under the label that a wait gives it. */
export interface Signal<Value = unknown> {
  readonly signal: Schema | true;
  /** Only for the type checker. */
  readonly [VALUE]?: Value;
}

/** A signal to wait for. With a schema, a value that does not fit is refused when it is sent. */
export function signal<Checked extends Schema>(
  schema: Checked,
): Signal<StandardSchemaV1.InferOutput<Checked>>;
export function signal<Value = unknown>(): Signal<Value>;
export function signal(schema?: Schema): Signal {
  return { signal: schema ?? true };
}

/** A time: after a duration from when the node is reached, or at a date. */
export type Time<S> = Duration | Reader<S, Awaitable<Duration | Date>>;

export interface WaitOptions<S, Name> extends Pick<Routes<S, Name>, "onTimeout" | "onError" | "onExhausted"> {
  /** `first` unless set. */
  for?: "first" | "all";
  /** A deadline. Unlike a timer among the things waited for, it is a timeout. */
  within?: Duration;
}

/** A timer's value is when it was due, in milliseconds since 1970. */
type ValueOf<Awaited> = Awaited extends Signal<infer Value> ? Value : number;

export type Came<Things, O> = O extends { for: "all" }
  ? { [K in keyof Things]: ValueOf<Things[K]> }
  : {
      [K in keyof Things]: { name: K; value: ValueOf<Things[K]> } & (Things[K] extends Signal
        ? { by: string }
        : unknown);
    }[keyof Things];

/** Sorts what a wait is given into signals and timers. Its code gives, for each timer, a date or milliseconds. */
export function waitOf(
  things: [string, unknown][],
  settings: Settings,
): { body: Pick<WaitNode, "signals" | "checked" | "timers" | "computes">; code: NodeCode } {
  if (things.length === 0) settings.refuse("a wait needs at least one signal or timer.");
  const isSignal = ([, thing]: [string, unknown]): boolean => "signal" in Object(thing);
  const signals = things.filter(isSignal) as [string, Signal][];
  const timers = things.filter((thing) => !isSignal(thing)) as [string, Duration | OfScope][];
  const schemas = signals.flatMap(([name, { signal: schema }]) =>
    schema === true ? [] : [[name, settings.schema(schema, `the schema of "${name}"`) as Schema] as const],
  );
  const lengthOf = (time: unknown, name: string): number =>
    settings.duration((time ?? null) as Duration, `"${name}", if it is no signal(),`) ?? 0;
  const times: OfScope = async (scope, context) => {
    const given: (Date | number)[] = [];
    for (const [name, timer] of timers) {
      const time: unknown = typeof timer === "function" ? await timer(scope, context) : timer;
      given.push(time instanceof Date && !Number.isNaN(time.getTime()) ? time : lengthOf(time, name));
    }
    return given;
  };
  return {
    body: {
      signals: signals.map(([name]) => name),
      checked: schemas.map(([name]) => name),
      timers: timers.map(([name, timer]) => ({
        name,
        afterMs: typeof timer === "function" ? undefined : lengthOf(timer, name),
      })),
      computes: timers.some(([, timer]) => typeof timer === "function"),
    },
    code: { signals: Object.fromEntries(schemas), times },
  };
}
