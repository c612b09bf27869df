import { wakeTimeOf } from "../../core/pending.ts";
import { known } from "../../core/plan.ts";
import { nodeOf } from "../../core/state.ts";
import type { Store } from "../../ports/store.ts";
import { entriesOf } from "../../runtime/journal.ts";
import { Replica } from "../../runtime/replica.ts";

/** An attempt that is under way. */
export interface Attempt {
  /** The id of its run or nested run, as in `context.run`. */
  run: string;
  number: number;
  /** Its timeout and its idle timeout. */
  limitsMs: number[];
  /** It is checking whether it may send, and is being timed. */
  aboutToSend: boolean;
}

/** What the unfinished runs wait for. */
export interface Outlook {
  attempts: Attempt[];
  /** The end of the next backoff, look-up delay or wait for a rate limit. */
  pauseEnd: number;
  /** The next of any other time at which a run must wake, such as a deadline or an expiry. */
  deadline: number;
}

/** Follows the state of each unfinished run from its journal. */
export class Watcher {
  readonly #store: Store;
  readonly #replicas = new Map<string, Replica>();
  readonly #changed = new Set<string>();

  constructor(store: Store) {
    this.#store = store;
  }

  changed(run: string): void {
    this.#changed.add(run);
  }

  async outlook(now: number): Promise<Outlook> {
    for (const id of this.#changed) {
      this.#changed.delete(id);
      await this.#catchUp(id);
    }
    const outlook: Outlook = { attempts: [], pauseEnd: Infinity, deadline: Infinity };
    for (const { identity, plan, state } of this.#replicas.values()) {
      for (const scope of Object.values(state.scopes)) {
        const { visit } = scope;
        const { notBefore = Infinity, attempt: number, role } = visit?.task ?? {};
        const deadline = wakeTimeOf({ ...scope, visit: visit && { ...visit, task: undefined } });
        if (notBefore > now) outlook.pauseEnd = Math.min(outlook.pauseEnd, notBefore);
        if (deadline > now) outlook.deadline = Math.min(outlook.deadline, deadline);
        if (number === undefined) continue;
        const { timeoutMs, idleMs } = nodeOf(plan, scope);
        outlook.attempts.push({
          run: identity.id + scope.id,
          number,
          limitsMs: [timeoutMs, idleMs].filter((ms) => ms !== undefined),
          aboutToSend: role === "send" && !visit?.effect?.inFlight,
        });
      }
    }
    return outlook;
  }

  async #catchUp(id: string): Promise<void> {
    const record = known(await this.#store.run(id), "a run that has changed");
    let replica = this.#replicas.get(id);
    if (!replica) {
      const plan = known(await this.#store.blob(record.plan), "a run's plan");
      replica = new Replica(record, JSON.parse(Buffer.from(plan).toString()));
    }
    for await (const entry of entriesOf(this.#store, record, replica.position)) replica.absorb(entry);
    if (replica.state.ending) this.#replicas.delete(id);
    else this.#replicas.set(id, replica);
  }
}
