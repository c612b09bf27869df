import { sum } from "../core/envelope.ts";
import { KeelsonError } from "../core/error.ts";
import type { Use } from "../core/events.ts";
import type { Pause } from "../core/inputs.ts";
import type { Spend } from "../core/plan.ts";
import type { Json } from "../core/ref.ts";
import type { Amounts, Reservation } from "../graph/context.ts";
import type { Usage } from "../ports/host.ts";
import type { CallPlan, CallUse } from "../ports/model.ts";
import type { HostLine } from "./assignment.ts";

function spendOf(amounts: Amounts): Spend {
  const spend: Spend = {};
  for (const [name, amount] of Object.entries(amounts)) {
    if (amount === undefined) continue;
    if (
      (name !== "tokens" && name !== "usd" && name !== "calls") ||
      !(Number.isFinite(amount) && amount >= 0)
    ) {
      throw new KeelsonError(
        "invalid_option",
        `Amounts are tokens, usd or calls, each zero or more; not ${name}: ${amount}.`,
      );
    }
    // Rounding first keeps 0.07 dollars from becoming 70,001 millionths.
    if (name === "usd") spend.microUsd = Math.ceil(Math.round(amount * 1e9) / 1e3);
    else spend[name] = Math.ceil(amount);
  }
  return spend;
}

export function usageOf({ tokens = 0, microUsd = 0, calls = 0, bytes = 0 }: Spend = {}): Usage {
  return { tokens, usd: microUsd / 1e6, calls, bytes };
}

/** Keeps count of what one attempt reserves and uses. */
export class Meter {
  readonly #host: HostLine;
  readonly #charges: Spend[] = [];
  readonly #calls: (CallUse | null)[] = [];
  /** The latest thing that kept the attempt from going on and, if waiting will mend it, what to wait for. */
  obstacle?: { error: KeelsonError; until?: Pause };

  constructor(host: HostLine) {
    this.#host = host;
  }

  get use(): Use {
    const spent = this.#charges.reduce<Spend | undefined>(sum, undefined);
    return { spent, calls: this.#calls.length > 0 ? ([...this.#calls] as Json[]) : undefined };
  }

  remaining(): Usage {
    const left = this.#host.available.bind(this.#host);
    return usageOf({
      tokens: left("tokens"),
      microUsd: left("microUsd"),
      calls: left("calls"),
      bytes: left("bytes"),
    });
  }

  async reserve(amounts: Amounts): Promise<Reservation> {
    const charge = await this.#take(spendOf(amounts));
    return { settle: (used) => void Object.assign(charge, spendOf(used)) };
  }

  async reserveCall(amounts: Amounts, plan: CallPlan, advice?: string): Promise<(use: CallUse) => void> {
    const charge = await this.#take(spendOf(amounts), plan, advice);
    const index = this.#calls.push(null) - 1;
    return (use) => {
      Object.assign(charge, spendOf({ tokens: use.input + use.output, usd: use.usd }));
      this.#calls[index] = use;
    };
  }

  /** Spends an amount for good, on work that goes on elsewhere. */
  async giveAway(amount: Spend, advice: string): Promise<void> {
    await this.#take(amount, undefined, advice);
  }

  /** Reserves room for as many of these bytes as fit, and says how many that is. */
  async room(bytes: number): Promise<number> {
    for (;;) {
      const left = this.#host.available("bytes");
      const wanted = Math.min(bytes, left);
      if (left === Infinity || wanted === 0) return wanted;
      const refusal = await this.#host.reserve({ bytes: wanted });
      if (!refusal) {
        this.#charges.push({ bytes: wanted });
        return wanted;
      }
      // Otherwise a sibling took some of the room first.
      if (refusal.code !== "budget_exhausted") throw new KeelsonError("cancelled", refusal.message);
    }
  }

  get limitsBytes(): boolean {
    return this.#host.available("bytes") !== Infinity;
  }

  /** Reserves room for all of these bytes, or fails. */
  async takeRoom(bytes: number): Promise<void> {
    await this.#take({ bytes });
  }

  async #take(amount: Spend, call?: CallPlan, advice?: string): Promise<Spend> {
    const refusal = await this.#host.reserve(amount, call);
    if (refusal) {
      const { code, message, envelope } = refusal;
      if (code !== "budget_exhausted") throw new KeelsonError("cancelled", message);
      const reason = advice && this.#host.available("calls") > 0 ? `${message} ${advice}` : message;
      const until = envelope === undefined ? undefined : { envelope, reason };
      this.obstacle = { error: new KeelsonError(code, reason), until };
      throw this.obstacle.error;
    }
    const charge = { ...amount };
    this.#charges.push(charge);
    return charge;
  }
}
