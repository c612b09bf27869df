import type { Context } from "../../graph/context.ts";
import { type Effect, type Lookup, Rejected } from "../../graph/effect.ts";
import type { TraceEvent } from "../../ports/host.ts";
import { digestOf } from "../../values/digest.ts";
import { splitId } from "../../values/run-id.ts";
import type { Process, Surroundings } from "./process.ts";

/** What the target knows of one key. */
interface Dealings {
  digest: string;
  idempotent: boolean;
  resource?: string;
  calls: number;
  landed: number;
  inFlight: number;
}

/** What user code did for one run. */
interface Deeds {
  executions: number;
  tokensPaid: number;
  effects: Map<string, Dealings>;
}

export interface Payload {
  amount: number;
  /** Bytes cannot be frozen, so a hook is able to change them. */
  bytes: Uint8Array;
}

function processOf({ services }: Context): Process {
  return services.process as Process;
}

/** A stack is journaled, and a real one would make a seed's journals differ from one checkout to the next. */
function placeless(error: Error): Error {
  return Object.assign(error, { stack: error.message });
}

/** The world beyond the database: it does the work of random workflows, and knows what really happened. */
export class Outside {
  readonly #around: Surroundings;
  readonly #deeds = new Map<string, Deeds>();
  readonly #flying = new Set<Dealings>();

  constructor(around: Surroundings) {
    this.#around = around;
  }

  /** What any piece of user code does before it answers: it may take time, spend or fail. */
  async work(context: Context): Promise<void> {
    const { random } = this.#around;
    const process = processOf(context);
    const deeds = this.#deedsOf(context.run);
    deeds.executions++;
    if (random.chance(0.02)) context.emit({ type: "text", text: "A word." });
    if (random.chance(0.15)) {
      const tokens = random.between(5, 40);
      const reservation = await context.reserve({ tokens });
      if (!process.isRunning) await process.wait(0);
      deeds.tokensPaid += tokens;
      if (random.chance(0.5)) reservation.settle({ tokens: random.between(0, tokens + 5) });
    }
    if (random.chance(0.35)) await process.wait(random.between(1, random.chance(0.1) ? 1500 : 200));
    if (random.chance(0.07)) throw placeless(new Error("A step failed."));
  }

  effect({
    idempotent,
    resource,
    looksUp,
  }: {
    idempotent: boolean;
    resource?: string;
    looksUp: boolean;
  }): Effect<unknown> {
    const { random } = this.#around;
    const refused = new WeakSet<Context>();
    return {
      idempotent,
      resource,
      authorize: async ({ payload }, context) => {
        if (random.chance(0.2)) await processOf(context).wait(random.between(1, 300));
        if (random.chance(0.02)) (payload as Partial<Payload> | undefined)?.bytes?.fill(255);
        if (random.chance(0.03)) refused.add(context);
        return !refused.has(context);
      },
      send: (payload, context) => {
        if (refused.has(context))
          this.#around.complain("sent-with-permission", `${context.key} was sent without permission.`);
        return this.#send(
          { digest: digestOf(payload), idempotent, resource, calls: 0, landed: 0, inFlight: 0 },
          context,
        );
      },
      lookup: looksUp ? (_, context) => this.#lookUp(context) : undefined,
    };
  }

  /** What a careful person would find out about a key. */
  truthOf(run: string, key: string): "happened" | "absent" | "too early" {
    const { landed = 0, inFlight = 0 } = this.#deedsOf(run).effects.get(key) ?? {};
    return inFlight > 0 ? "too early" : landed > 0 ? "happened" : "absent";
  }

  /** Compares a run's whole journal with what was done. A power cut may drop the starts of plain steps. */
  compare(run: string, events: TraceEvent[], lostPower: boolean): void {
    const { complain } = this.#around;
    const { executions, tokensPaid, effects } = this.#deedsOf(run);
    const intents = new Map<string, { key: string; digest: string }>();
    const permits = new Map<string, number>();
    let [starts, reserved] = [0, 0];
    for (const event of events) {
      const { key = "", digest } = intents.get(event.scope) ?? {};
      const landed = (effects.get(key)?.landed ?? 0) > 0;
      if (event.type === "attempt.started") starts++;
      else if (event.type === "budget.reserved") reserved += event.amount.tokens ?? 0;
      else if (event.type === "effect.intended") intents.set(event.scope, event);
      else if (event.type === "effect.sending") permits.set(key, (permits.get(key) ?? 0) + 1);
      else if (event.type === "effect.rejected" && landed)
        complain("outcome-is-true", `${run} says that ${key} did not happen, and it did.`);
      else if (event.type === "effect.confirmed" && !landed && !event.reused)
        complain("outcome-is-true", `${run} says that ${key} happened, and it did not.`);
      if (event.type === "effect.sending" && (effects.get(key)?.digest ?? digest) !== digest)
        complain("sent-as-intended", `${run} sent another payload for ${key} than the one that it intended.`);
    }
    for (const [key, { calls }] of effects)
      if (calls > (permits.get(key) ?? 0))
        complain(
          "calls-are-journaled",
          `${run} called the target ${calls} times for ${key}, and its journal shows fewer.`,
        );
    if (tokensPaid > reserved)
      complain(
        "spend-is-journaled",
        `${run} paid for ${tokensPaid} tokens, and its journal reserved ${reserved}.`,
      );
    if (executions > starts && !lostPower)
      complain("attempts-are-journaled", `${run} ran user code ${executions} times, in ${starts} attempts.`);
  }

  #deedsOf(id: string): Deeds {
    const { run } = splitId(id);
    const deeds = this.#deeds.get(run) ?? { executions: 0, tokensPaid: 0, effects: new Map() };
    this.#deeds.set(run, deeds);
    return deeds;
  }

  async #send(fresh: Dealings, context: Context): Promise<string> {
    const { random, timeline, owners, complain } = this.#around;
    const { key } = context;
    const process = processOf(context);
    // A process that died in this very instant sends nothing.
    if (!process.alive) await process.wait(0);
    const owner = owners.get(splitId(context.run).run) ?? process.id;
    if (owner !== process.id)
      complain(
        "sent-by-owner",
        `${process.id} sent ${key} for ${context.run}, which ${owner} had taken over.`,
      );
    const { effects } = this.#deedsOf(context.run);
    const dealings = effects.get(key) ?? fresh;
    effects.set(key, dealings);
    dealings.calls++;
    if (dealings.digest !== fresh.digest) complain("sent-as-intended", `${key} was sent with two payloads.`);
    for (const other of fresh.resource === undefined || dealings.landed > 0 ? [] : this.#flying)
      if (other !== dealings && other.resource === fresh.resource && other.landed === 0)
        complain("resource-exclusive", `Two effects were under way on "${fresh.resource}" at once.`);

    const fate = random.next();
    if (fate < 0.08) throw placeless(new Rejected("The target refused.", { retryable: fate < 0.05 }));
    const flightMs = random.between(0, random.chance(0.15) ? 1500 : 80);
    if (fate >= 0.16) {
      dealings.inFlight++;
      this.#flying.add(dealings);
      // A request lands even if its sender has died meanwhile.
      timeline.after(flightMs, () => {
        if (--dealings.inFlight === 0) this.#flying.delete(dealings);
        if (++dealings.landed > 1 && !dealings.idempotent) complain("lands-once", `${key} landed twice.`);
      });
    }
    await process.wait(fate < 0.3 ? random.between(0, flightMs) : flightMs + random.between(1, 80));
    if (fate < 0.3) throw placeless(new Error("No response came."));
    return "receipt";
  }

  async #lookUp(context: Context): Promise<Lookup<unknown>> {
    const { random } = this.#around;
    const truth = this.truthOf(context.run, context.key);
    await processOf(context).wait(random.between(0, random.chance(0.2) ? 600 : 50));
    if (random.chance(0.1)) throw placeless(new Error("The look-up failed."));
    if (truth === "happened" && random.chance(0.7)) return { status: "found", value: "receipt" };
    return { status: truth === "absent" && random.chance(0.3) ? "never" : "not_found" };
  }
}
