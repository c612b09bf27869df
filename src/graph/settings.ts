import { type ErrorCode, KeelsonError } from "../core/error.ts";
import type { Limits, RetryPolicy } from "../core/plan.ts";
import type { RateLimit } from "../ports/model.ts";
import { isSchema, type Schema } from "./schema.ts";

/** Milliseconds, or a number and a unit, as in "250ms", "5s", "10m", "2h" or "3d". */
export type Duration = number | `${number}${"ms" | "s" | "m" | "h" | "d"}`;

/** An envelope. A child's is set aside from its parent's when it starts; what it leaves goes back. */
export interface Budget {
  tokens?: number;
  usd?: number;
  /** Model calls, tool calls, and whatever else a step reserves as a call. */
  calls?: number;
  /** Stored values and artifacts. */
  bytes?: number;
  /** By the clock, including time spent waiting for people. */
  time?: Duration;
  /** The only tools that agents inside it may have. */
  tools?: readonly string[];
  /** `end` unless set. `wait` keeps the work waiting until a person raises the budget. */
  whenExhausted?: "end" | "wait";
}

export interface Retry {
  /** In all, counting the first. */
  attempts: number;
  /** Before the second attempt; 200 ms unless set. Up to a quarter more is added at random. */
  delay?: Duration;
  /** Multiplies each delay to give the next; 2 unless set. */
  factor?: number;
  /** One minute unless set. */
  maxDelay?: Duration;
  when?: (error: unknown) => boolean;
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Names become parts of ids that people type, so they hold nothing that a shell would read. */
export function isName(name: unknown): name is string {
  return typeof name === "string" && /^[\p{L}\p{N}_-]{1,100}$/u.test(name) && name !== "__proto__";
}

/** Reads the options of one node or workflow, and refuses what is wrong by naming it. */
export class Settings {
  readonly #where: string;
  readonly #code: ErrorCode;

  constructor(where: string, code: ErrorCode = "invalid_workflow") {
    this.#where = where;
    this.#code = code;
  }

  refuse(problem: string): never {
    throw new KeelsonError(this.#code, `${this.#where}: ${problem}`);
  }

  /** A misspelled option would otherwise switch a guard off in silence. */
  only(options: unknown, known: readonly string[], what = "the options"): void {
    if (typeof options !== "object" || options === null) this.refuse(`${what} must be an object.`);
    const stranger = Object.keys(options).find((key) => !known.includes(key));
    if (stranger !== undefined) this.refuse(`"${stranger}" is not one of ${what}: ${known.join(", ")}.`);
  }

  name(name: unknown, what: string): string {
    if (isName(name)) return name;
    return this.refuse(`${what} must be 1 to 100 letters, digits, "_" or "-", not ${JSON.stringify(name)}.`);
  }

  function<T>(value: T | undefined, what: string): T {
    return typeof value === "function" ? value : this.refuse(`${what} must be a function.`);
  }

  schema(schema: unknown, what: string): Schema | undefined {
    return schema === undefined || isSchema(schema)
      ? schema
      : this.refuse(`${what} must be a Standard Schema.`);
  }

  count(value: unknown, what: string, least = 1): number {
    if (typeof value === "number" && Number.isSafeInteger(value) && value >= least) return value;
    return this.refuse(`${what} must be a whole number of at least ${least}, not ${String(value)}.`);
  }

  duration(value: Duration | undefined, what: string): number | undefined {
    if (value === undefined) return undefined;
    const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)$/.exec(String(value)) ?? [];
    const ms = typeof value === "number" ? value : Number(amount) * (UNIT_MS[unit] ?? Number.NaN);
    if (Number.isFinite(ms) && ms >= 0) return Math.ceil(ms);
    if (/^\d+$/.test(String(value))) this.refuse(`${what} needs a unit, as in "${value}s".`);
    return this.refuse(
      `${what} must be milliseconds or a duration such as "5s", not ${JSON.stringify(value)}.`,
    );
  }

  retry(value: number | Retry | undefined): RetryPolicy | undefined {
    if (value === undefined) return undefined;
    const retry = typeof value === "number" ? { attempts: value } : value;
    this.only(retry, ["attempts", "delay", "factor", "maxDelay", "when"], "the retry settings");
    const { factor = 2 } = retry;
    if (!(factor >= 1 && Number.isFinite(factor))) this.refuse("retry.factor must be at least 1.");
    return {
      attempts: this.count(retry.attempts, "retry.attempts"),
      delayMs: this.duration(retry.delay, "retry.delay") ?? 200,
      factor,
      maxDelayMs: this.duration(retry.maxDelay, "retry.maxDelay") ?? 60_000,
    };
  }

  rateLimit(limit: RateLimit): void {
    this.only(limit, ["requestsPerMinute", "tokensPerMinute", "name"], "a rate limit's settings");
    for (const name of ["requestsPerMinute", "tokensPerMinute"] as const) this.count(limit[name] ?? 1, name);
  }

  budget(budget: Budget | undefined): Limits | undefined {
    if (budget === undefined) return undefined;
    this.only(
      budget,
      ["tokens", "usd", "calls", "bytes", "time", "tools", "whenExhausted"],
      "the budget's limits",
    );
    const { usd, tools, whenExhausted = "end" } = budget;
    if (whenExhausted !== "end" && whenExhausted !== "wait")
      this.refuse('budget.whenExhausted must be "end" or "wait".');
    if (usd !== undefined && !(usd >= 0 && Number.isFinite(usd)))
      this.refuse("budget.usd must be zero or more.");
    if (tools !== undefined && !Array.isArray(tools)) this.refuse("budget.tools must be a list of names.");
    const limits: Limits = { timeMs: this.duration(budget.time, "budget.time"), tools: tools && [...tools] };
    if (whenExhausted === "wait") limits.waits = true;
    if (usd !== undefined) limits.microUsd = Math.round(usd * 1e6);
    for (const name of ["tokens", "calls", "bytes"] as const) {
      if (budget[name] !== undefined) limits[name] = this.count(budget[name], `budget.${name}`, 0);
    }
    return limits;
  }
}
