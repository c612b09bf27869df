import type { PassRecord } from "../core/events.ts";
import type { Context } from "./context.ts";

export type Awaitable<T> = T | PromiseLike<T>;

/** What a look-up learned. `never` is proof that no send so far has landed or still can. */
export type Lookup<Value> = { status: "found"; value: Value } | { status: "not_found" } | { status: "never" };

export interface AuthorizeRequest<Payload> {
  payload: Payload;
  digest: string;
  /** The passes of the guards that the effect requires. An approval has `by`, and its review's `role`. */
  passes: readonly PassRecord[];
}

/** Something that changes the world. It sees its payload alone, so a guard has seen all that is sent. */
export interface Effect<Payload, Value = unknown> {
  /**
   * Calls the target, passing `context.key` as the idempotency key. Returning confirms the effect, and
   * throwing `Rejected` says that it did not happen. Any other error leaves its outcome unknown.
   */
  send: (payload: Payload, context: Context) => Awaitable<Value>;
  /** Asks the target about `context.key` when the outcome is unknown. */
  lookup?: (payload: Payload, context: Context) => Awaitable<Lookup<NoInfer<Value>>>;
  /** The target deduplicates by key, so a send whose outcome is unknown may be repeated. */
  idempotent?: boolean | ((payload: Payload) => boolean);
  /** A cancellation fires the signal of a send in flight. Unless set it is left to finish, so that its outcome is known. */
  interruptible?: boolean;
  /** Effects that name one resource run one at a time, across all runs. */
  resource?: string | ((payload: Payload) => string);
  /** Asked just before each send. Anything but `true` stops the effect, and the node ends `denied`. */
  authorize?: (request: AuthorizeRequest<Payload>, context: Context) => Awaitable<boolean>;
}

/** Declares an effect apart from its workflow, inferring its types. */
export function effect<Payload, Value>(definition: Effect<Payload, Value>): Effect<Payload, Value> {
  return definition;
}

declare const PAYLOAD: unique symbol;

/** An effect node's output. A person who confirms an unknown effect has no typed value to give. */
export type Receipt<Value, Payload = unknown> = {
  key: string;
  digest: string;
  /** Only for the type checker. */
  readonly [PAYLOAD]?: Payload;
} & ({ source: "response" | "lookup"; value: Value } | { source: "person"; by: string; value?: unknown });

const BRAND = Symbol.for("keelson.rejected");

/** Thrown by `send` when there is proof that the effect did not happen, such as a refused connection. */
export class Rejected extends Error {
  override readonly name = "Rejected";
  /** Whether another send is worth trying. */
  readonly retryable: boolean;

  constructor(
    message: string,
    { retryable = false, ...options }: ErrorOptions & { retryable?: boolean } = {},
  ) {
    super(message, options);
    this.retryable = retryable;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Holds across copies of the package too. */
  static override [Symbol.hasInstance](value: unknown): value is Rejected {
    return typeof value === "object" && value !== null && BRAND in value;
  }
}
