import { resolve } from "node:path";
import { available, deadlineOf, sum } from "../../core/envelope.ts";
import type { Input, Outcome, Refusal } from "../../core/inputs.ts";
import { STALE } from "../../core/inputs.ts";
import { known, positionOf, RESOURCES, type Spend, subjectOf } from "../../core/plan.ts";
import type { Json } from "../../core/ref.ts";
import { flowOf, nodeOf, parentOf, type Scope, type State, visitOf } from "../../core/state.ts";
import type { HostLine } from "../../executor/assignment.ts";
import { execute } from "../../executor/execute.ts";
import type { NodeCode } from "../../graph/program.ts";
import type { Machine, Timer } from "../../ports/machine.ts";
import { type Cast, RUN } from "./cast.ts";
import type { Choices } from "./choices.ts";
import { within } from "./fence.ts";
import type { Outside } from "./outside.ts";
import { Recollection } from "./recollection.ts";
import { deskFor } from "./replies.ts";
import { codeFor, Pool, postFor } from "./stand-ins.ts";
import type { Conduct, Take } from "./take.ts";
import { watching } from "./watch.ts";

/** How long real code may really take. */
const PATIENCE_MS = 20_000;
const NEVER: Timer = { cancel: () => {}, restart: () => {}, hold: () => {} };
// Taken now, since a test may put fake timers in their place.
const { setTimeout, clearTimeout } = globalThis;

/** What an attempt needs of the path that it is on. */
export interface Stage {
  readonly state: State;
  readonly now: number;
  readonly hasModel: boolean;
  readonly choices: Choices;
  readonly outside: Outside;
  give(input: Input): Refusal | undefined;
}

/** `outcome` is absent if the worker died. */
export interface Performance {
  outcome?: Outcome;
  conduct: Conduct;
}

function isFork(step: Conduct["steps"][number]): step is Extract<typeof step, { point: unknown }> {
  return typeof step === "object" && "point" in step;
}

function leftFor({ state, now }: Stage, scope: Scope): string {
  return `${RESOURCES.map((resource) => available(state, scope, resource))} ${deadlineOf(state, scope) - now}`;
}

function indexedOn({ outside }: Stage): string {
  return outside.indexWrites.map(({ digest }) => digest).join();
}

/** Time stands still within an attempt: a timeout comes only as a surprise. */
function machineAt(now: number): Machine {
  return {
    now: () => now,
    elapsed: () => now,
    after: () => NEVER,
    every: () => NEVER,
    soon: queueMicrotask,
    random: () => 0,
    newRunId: () => RUN,
    newWorkerId: () => RUN,
    isDead: () => false,
  };
}

/**
 * Runs attempts through the real executor. Code that calls nothing with state is taken to give the same result for
 * the same values, so it really runs only once for each.
 */
export class Performer {
  readonly recollection: Recollection;
  readonly #cast: Cast;
  readonly #pool = new Pool();
  readonly #remembered = new Map<string, (Performance & { saw: unknown[] })[]>();

  constructor(cast: Cast) {
    this.#cast = cast;
    this.recollection = new Recollection(cast);
  }

  /** What this attempt did on an earlier path, done again, if it would do just that. */
  recall(stage: Stage, scope: Scope, take: Take): Performance | undefined {
    const found = this.#remembered
      .get(this.#keyOf(stage, scope, take))
      ?.find(
        ({ conduct, saw }) =>
          conduct.steps.every((step) => !isFork(step) || stage.choices.peek(step.point) === step.chosen) &&
          this.#seenBy(stage, scope, conduct).every((value, index) => value === saw[index]),
      );
    const attempt = known(visitOf(scope).task?.attempt, "an attempt");
    for (const step of found?.conduct.steps ?? []) {
      if (step === "send") stage.give({ type: "send", scope: scope.id, attempt });
      else if (typeof step === "function") step(take, stage.outside);
      else if (isFork(step)) stage.choices.pick(step.point);
      else stage.give({ type: "reserve", scope: scope.id, attempt, ...step });
    }
    // Whether a send lands twice hangs on the path that it is on.
    return found && take.place.role === "send"
      ? { ...found, conduct: { ...found.conduct, breaches: take.conduct.breaches } }
      : found;
  }

  async perform(stage: Stage, scope: Scope, take: Take): Promise<Performance> {
    const atStart = { left: leftFor(stage, scope), indexed: indexedOn(stage) };
    const { conduct, place } = take;
    const outcome = await this.#execute(stage, scope, take);
    // With a `check`, fakes may be anywhere, and every call to them has to be made.
    if (!conduct.touched && !this.#cast.isReal(place.names) && !this.#cast.options.check) {
      const key = this.#keyOf(stage, scope, take);
      const earlier = this.#remembered.get(key) ?? [];
      earlier.push({ outcome, conduct, saw: this.#seenBy(stage, scope, conduct, atStart) });
      this.#remembered.set(key, earlier);
    }
    return { outcome, conduct };
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#pool.values()].map(async (each) => each.close()));
    await this.recollection.close();
  }

  /** The scope whose values an attempt reads by name. */
  #viewOf(state: State, scope: Scope): Scope {
    return (flowOf(this.#cast.plan, scope).inline && parentOf(state, scope)) || scope;
  }

  /** What an attempt is handed, whether it looks or not. */
  #keyOf({ state, hasModel, outside }: Stage, scope: Scope, { place }: Take): string {
    const { plan, numberOf } = this.#cast;
    const { failures, losses, loop, node, effect } = visitOf(scope);
    const sending = effect ? `${outside.keys.has(effect.key)} ${!scope.stopping}` : "";
    let reworked: Scope | undefined = scope;
    while (reworked && !reworked.rework) reworked = parentOf(state, reworked);
    const subject = positionOf(flowOf(plan, scope), subjectOf(nodeOf(plan, scope)) ?? "");
    let present = "";
    for (const ref of this.#viewOf(state, scope).values) present += ref ? "+" : "-";
    const handed = [scope.values[0], scope.values[subject], scope.values[node], loop?.last].map(numberOf);
    return `${place.node} ${place.site} ${place.number} ${failures} ${losses} ${hasModel} ${present} ${sending} ${handed} ${numberOf(reworked?.rework)}`;
  }

  /** The present values of what an attempt chose to look at. */
  #seenBy(
    stage: Stage,
    scope: Scope,
    { read, counted, indexes }: Conduct,
    atStart?: { left: string; indexed: string },
  ): unknown[] {
    const view = this.#viewOf(stage.state, scope);
    const flow = flowOf(this.#cast.plan, view);
    return [
      counted && (atStart?.left ?? leftFor(stage, scope)),
      indexes && (atStart?.indexed ?? indexedOn(stage)),
      ...Array.from(read, (name) => this.#cast.numberOf(view.values[positionOf(flow, name)])),
    ];
  }

  #hostFor(stage: Stage, scope: Scope, take: Take, drained: Spend[]): HostLine {
    const attempt = known(visitOf(scope).task?.attempt, "an attempt");
    const ask = (amount: Spend, call?: Json): Refusal | undefined => {
      take.conduct.steps.push({ amount, call });
      return stage.give({ type: "reserve", scope: scope.id, attempt, amount, call });
    };
    const counting = (amount: number): number => {
      take.conduct.counted ||= amount < Infinity;
      return amount;
    };
    const left: HostLine["available"] = (resource) => counting(available(stage.state, scope, resource));
    return {
      available: left,
      deadline: () => counting(deadlineOf(stage.state, scope)),
      reserve: async (amount, call) => {
        if (take.dead) return STALE;
        const scarce = RESOURCES.find((resource) => amount[resource] && left(resource) < Infinity);
        const option = { what: "its budget is empty", lone: take.place.failsForGood };
        if (scarce && take.pick("budget", [option])) {
          const rest = { [scarce]: left(scarce) };
          drained.push(rest);
          ask(rest);
        }
        return ask(amount, call);
      },
      emit: () => {},
      write: async (blob) => this.#cast.keep([blob]),
      permitSend: async () => {
        if (take.dead) return STALE;
        take.conduct.steps.push("send");
        counting(deadlineOf(stage.state, scope));
        return stage.give({ type: "send", scope: scope.id, attempt }) ?? { leaseMs: Infinity };
      },
      late: () => {},
    };
  }

  async #execute(stage: Stage, scope: Scope, take: Take): Promise<Outcome | undefined> {
    const cast = this.#cast;
    const { plan, vault } = cast;
    const { state, outside, now } = stage;
    const { node: index } = visitOf(scope);
    const flow = flowOf(plan, scope);
    const real = known(cast.code[scope.flow]?.[index], "a node's code");
    const seen = flowOf(plan, this.#viewOf(state, scope));
    const isJoin = (name: string): boolean => "join" in Object(seen.nodes[positionOf(seen, name)]);
    const code: NodeCode[][] = [];
    code[scope.flow] = Object.assign([], {
      [index]: watching(codeFor(take, outside, flow, nodeOf(plan, scope), real), take.conduct, isJoin),
    });
    const environment = {
      machine: machineAt(now),
      vault,
      services: outside.servicesFor(take),
      models: deskFor(take, stage.hasModel, cast.plumbing.has(scope.flow)),
      ledger: { book: async () => now, holdOff: async () => {} },
      post: postFor(take, outside),
      pool: this.#pool,
      ...this.recollection.storesFor(take, outside, now),
    };
    const drained: Spend[] = [];
    const host = this.#hostFor(stage, scope, take, drained);
    const keeper = {
      writable: (cast.options.writable ?? []).map((folder) => resolve(folder)),
      fetch: outside.fetch.bind(outside, take),
      stopped: take.stopped.bind(take),
    };
    const { report, stop } = within(keeper, () =>
      execute({ run: RUN, plan, code, state, scope, host, environment }),
    );
    let timer: NodeJS.Timeout | undefined;
    const reported = await Promise.race([
      report,
      new Promise<undefined>((giveUp) => {
        timer = setTimeout(() => giveUp(undefined), PATIENCE_MS);
      }),
    ]).finally(() => clearTimeout(timer));
    if (!reported) {
      take.dead = true;
      const message = `It had not finished after ${PATIENCE_MS / 1000} s of real time. To explore past it, give it standIns.`;
      take.conduct.breaches.push({ rule: "never-finishes", message });
      stop(new Error(message));
      return { kind: "failed", fault: { name: "Error", message }, retryable: false };
    }
    if (take.dead) return undefined;
    cast.keep(reported.blobs);
    const { outcome } = reported;
    return drained.length > 0 ? { ...outcome, spent: drained.reduce(sum, outcome.spent ?? {}) } : outcome;
  }
}
