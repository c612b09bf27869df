import type { TaskResult } from "../core/events.ts";
import { commandOf, wakeTimeOf } from "../core/pending.ts";
import type { Scope } from "../core/state.ts";
import type { Environment } from "../executor/assignment.ts";
import { quickExitTest } from "../executor/exit-test.ts";
import type { NodeCode } from "../graph/program.ts";
import type { Clock } from "../ports/machine.ts";
import { Attempt } from "./attempt.ts";
import type { Principal } from "./principal.ts";
import type { Resources } from "./resources.ts";

export interface Means {
  environment: Environment;
  resources: Resources;
  leaseMs: number;
}

/** Something under way for one scope. `id` says what for, so that a change in the state can be seen. */
export interface Duty {
  id: number | string;
  drop(): void;
  interrupt?(): void;
}

/** Keeps what a worker is doing for a run (attempts, timers, resource requests) in step with its state. */
export class Duties {
  readonly #run: Principal;
  readonly #code: NodeCode[][];
  readonly #means: Means;
  readonly #clock: Clock;
  readonly #commands = new Map<string, Duty>();
  readonly #timers = new Map<string, Duty>();

  constructor(run: Principal, code: NodeCode[][], means: Means) {
    this.#run = run;
    this.#code = code;
    this.#means = means;
    this.#clock = means.environment.machine;
  }

  /** `started` holds the attempts that this worker has just committed the start of. */
  reconcile(id: string, started: ReadonlySet<number>): void {
    const scope = this.#run.replica.state.scopes[id];
    const command = scope && commandOf(scope);
    const wanted =
      command?.type === "watch" ? command.attempt : command?.type === "acquire" ? command.key : undefined;
    if (dropUnless(this.#commands, id, wanted) && scope) {
      if (command?.type === "acquire") {
        this.#commands.set(id, acquire(this.#run, this.#means.resources, id, command.resource, command.key));
      } else if (command?.type === "watch") {
        if (started.has(command.attempt))
          this.#commands.set(id, new Attempt(this.#run, this.#code, this.#means, scope, command.attempt));
        else this.#run.submit({ input: { type: "lose", scope: id, attempt: command.attempt } });
      }
    }
    if (scope?.stopping) this.#commands.get(id)?.interrupt?.();
    const time = scope ? wakeTimeOf(scope) : Infinity;
    if (dropUnless(this.#timers, id, time) && time !== Infinity) this.#timers.set(id, this.#wait(id, time));
  }

  /** The result of a scope's task, if it can be had before the task's start is committed. */
  quickResult(scope: Scope): TaskResult | undefined {
    if (scope.visit?.task?.role !== "until") return undefined;
    const { identity, plan } = this.#run.replica;
    return quickExitTest(
      { run: identity.id, plan, code: this.#code, environment: this.#means.environment },
      scope,
    );
  }

  /** The scopes that something is under way for. */
  scopes(): string[] {
    return [...this.#commands.keys(), ...this.#timers.keys()];
  }

  dropAll(): void {
    for (const duties of [this.#commands, this.#timers]) {
      for (const duty of duties.values()) duty.drop();
      duties.clear();
    }
  }

  #wait(scope: string, time: number): Duty {
    const fire = (): void => {
      this.#timers.delete(scope);
      this.#run.submit({ input: { type: "tick", scope } });
    };
    const timer = this.#clock.after(Math.max(0, time - this.#clock.now()), fire);
    return { id: time, drop: timer.cancel };
  }
}

/** Asks the ledger for a resource, until the duty is dropped. */
export function acquire(
  run: Principal,
  resources: Resources,
  scope: string,
  resource: string,
  key: string,
): Duty {
  const drop = resources.want({
    resource,
    key,
    run: run.replica.identity.id,
    // After a reload the head may be that of a later state, in which another worker has already sent this.
    head: () => (run.replica.state.scopes[scope]?.visit?.effect?.key === key ? run.stored.head : ""),
    acquired: () => run.submit({ input: { type: "acquired", scope, key } }),
    blocked: (heldBy) => run.submit({ input: { type: "blocked", scope, key, heldBy } }),
    fail: (error) => run.fail(error),
  });
  return { id: key, drop };
}

/** Drops a scope's duty unless it is the wanted one, and says whether the place is now free. */
function dropUnless(duties: Map<string, Duty>, scope: string, wanted: Duty["id"] | undefined): boolean {
  const duty = duties.get(scope);
  if (!duty) return true;
  if (duty.id === wanted) return false;
  duties.delete(scope);
  duty.drop();
  return true;
}
