// What the builder's types work out about a scope, its routes and its children.
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Awaitable } from "./effect.ts";
import type { Asserting, Joined } from "./joined.ts";
import type { Forward, Pass } from "./options.ts";
import type { Workflow } from "./program.ts";

/** What a builder becomes after a mistake. It has no methods, so the next call fails and shows `Why`. */
export interface Mistake<Why extends string> {
  readonly mistake: Why;
}

/** A forward route whose target has not come yet, with the scope that it carries there. */
interface Ahead<To, S> {
  to: To;
  scope: S;
}

/** The scope at a node. At the target of a forward route, what that route skipped may be absent. */
export type At<S, J, N> = [J] extends [never]
  ? S
  : [Extract<J, { to: N }>] extends [never]
    ? S
    : (J extends Ahead<N, infer Carried> ? Carried : never) & Partial<S>;

export type Fresh<S, N> = string extends N
  ? unknown
  : string extends keyof S
    ? unknown
    : N extends keyof S | "done"
      ? Mistake<"this name is taken">
      : unknown;
export type Present<S> = { [K in keyof S]-?: object extends Pick<S, K> ? never : K }[keyof S] & string;
export type Having<S, Shape> = { [K in keyof S]-?: S[K] extends Shape ? K : never }[keyof S] & string;
export type Get<S, K> = S[K & keyof S];

export type OutputOf<B> =
  B extends Workflow<never, infer Output>
    ? Output
    : B extends (...args: never) => infer Output
      ? Awaited<Output>
      : never;
export type Needs<B> = (B extends Workflow<infer Input> ? (input: Input) => void : never) extends (
  input: infer All,
) => void
  ? All
  : unknown;
export type Unaccepted<B> =
  B extends Workflow<never, unknown, infer Flag>
    ? [Flag] extends [true]
      ? true
      : never
    : B extends { effect: object }
      ? true
      : never;
export type Aheads<B, S> = B extends Forward<infer To> ? Ahead<To, S> : never;

type Declared<O, Key extends string> = Key extends unknown
  ? O extends { [K in Key]: infer Route }
    ? Route
    : never
  : never;
export type Handlers<O> = Declared<O, "onError" | "onTimeout" | "onDeny" | "onExhausted" | "onInvalid">;
export type Results<O, Whole, Part> = O extends { join: infer Join }
  ? Join extends "all"
    ? Whole
    : Part
  : Whole;
export type Claimed<Join> = Join extends Joined<unknown, Asserting<infer Value>> ? Value : never;

/** Workflows beneath a node get `input`'s result, or else the workflow's own input, which must then fit. */
export type Fed<S, O, B, Next> = O extends { input: unknown }
  ? Next
  : [Get<S, "input">] extends [Needs<B>]
    ? Next
    : Mistake<"the workflow's input does not fit this node's child: give the node an input">;

export type Closed<J> = [Exclude<J, { to: "done" }>] extends [never]
  ? unknown
  : Mistake<`no later node is named ${Get<Exclude<J, { to: "done" }>, "to"> & string}; going back needs a max`>;

export type Accepted<E, Otherwise> = [E] extends [never] ? unknown : Otherwise;

export type Guards<S, Of> =
  | Having<S, Pass<Of>>
  | Mistake<"requires takes guards of this payload that every path to the effect has passed">;

export type Finished<Out, Value> = Out extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<Out>
  : Awaited<Value>;
export type Wanted<Out> = Out extends StandardSchemaV1
  ? Awaitable<StandardSchemaV1.InferInput<Out>>
  : unknown;
