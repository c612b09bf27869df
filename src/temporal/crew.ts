import type { Event } from "../core/events.ts";
import { type Input, STALE } from "../core/inputs.ts";
import { isRunning } from "../core/pending.ts";
import type { StoredRef } from "../core/ref.ts";
import { eachLiveValue, parentOf, type Scope } from "../core/state.ts";
import type { NodeCode } from "../graph/program.ts";
import type { Entry } from "../ports/store.ts";
import { type Duty, launch, type Principal, type Submission } from "../runtime/duties.ts";
import type { Base } from "../runtime/remote.ts";
import type { Mirror } from "./mirror.ts";
import type { AttemptId, Lane } from "./protocol.ts";

/** How long the first attempt with something to say waits for the others of its lane. */
const LINGER_MS = 15;

interface Hand extends AttemptId {
  duty?: Duty;
  /** It has said something, and cannot go on until that is decided. */
  waits: boolean;
  /** The journal shows that it has ended. */
  over: boolean;
  unsettled: Set<Submission>;
  /** Its result, which is recorded as late unless the journal comes to hold it. */
  result?: Submission;
}

interface Said {
  hand: Hand;
  input: Input;
  submission: Submission;
}

/** The attempts of one lane, in the process that runs them. They outlive each activity, until the journal ends them. */
export class Crew {
  readonly mirror: Mirror;
  readonly #base: Base;
  readonly #disbanded: () => void;
  readonly #hands = new Set<Hand>();
  readonly #watcher = (entries: Entry[]): void => this.#reconcile(entries);
  #unsaid: Said[] = [];
  #said: Said[] = [];
  #stir?: () => void;

  constructor(base: Base, mirror: Mirror, disbanded: () => void) {
    this.#base = base;
    this.mirror = mirror;
    this.#disbanded = disbanded;
  }

  /** Runs those of a lane's attempts that the journal still shows as running. */
  start({ attempts, leaseMs }: Lane, code: NodeCode[][]): Promise<void> {
    const { mirror } = this;
    return mirror.inTurn(async () => {
      const { state } = mirror.replica;
      const wanted = attempts.filter(({ scope, attempt }) => isRunning(state, scope, attempt));
      const scopes: Record<string, Scope> = {};
      for (const { scope } of wanted)
        for (let at = state.scopes[scope]; at; at = parentOf(state, at)) scopes[at.id] = at;
      const values: StoredRef[] = [];
      eachLiveValue({ ...state, scopes }, (ref) => values.push(ref));
      await this.#base.runs.vault.load(values);

      mirror.watchers.add(this.#watcher);
      for (const { scope, attempt } of wanted) {
        const hand: Hand = { scope, attempt, waits: false, over: false, unsettled: new Set() };
        const means = { environment: this.#base.environment, leaseMs };
        this.#hands.add(hand);
        hand.duty = launch(this.#principalOf(hand), code, means, scopes[scope] as Scope, attempt);
      }
      this.#reconcile([]);
    });
  }

  /** Gives the attempts the workflow's word on what they last said. */
  answer(verdicts: Lane["verdicts"] = []): void {
    for (const [index, { hand, submission }] of this.#said.splice(0).entries()) {
      if (!hand.unsettled.delete(submission)) continue;
      const verdict = verdicts[index];
      hand.waits = false;
      submission.settled?.(verdict === undefined ? STALE : (verdict ?? undefined));
    }
  }

  /** Waits until there is something to commit, or for the signal. What it refers to is stored by then. */
  async listen(signal: AbortSignal): Promise<Input[]> {
    await this.#until(() => this.#unsaid.length > 0 || this.#hands.size === 0, signal);
    await this.#until(() => [...this.#hands].every(({ waits }) => waits), AbortSignal.timeout(LINGER_MS));
    const said = this.#unsaid.splice(0);
    this.#said = said;
    // Taking a turn also puts an attempt's last chunks before its end.
    await this.mirror.inTurn(() =>
      this.#base.runs.keep(said.flatMap(({ submission }) => submission.blobs ?? [])),
    );
    return said.map(({ input }) => input);
  }

  /** Stops every attempt that has not finished, and says that it is lost. */
  abandon(): void {
    for (const hand of this.#hands) {
      hand.duty?.drop();
      // The process may be gone before its reply is taken, and a receipt must not go with it.
      if (hand.result?.receipt) this.#deliver(hand.result);
      else if (!hand.result) this.#lose(hand);
      hand.over = true;
    }
  }

  #principalOf(hand: Hand): Principal {
    const { mirror } = this;
    return {
      get replica() {
        return mirror.replica;
      },
      get stored() {
        return mirror.stored;
      },
      submit: (submission) => this.#submit(hand, submission),
      fail: (error) => this.#fail(hand, error),
    };
  }

  #submit(hand: Hand, submission: Submission): void {
    const { input, blobs = [], late, settled } = submission;
    if (hand.over || (late && !input)) {
      this.#deliver(submission);
      settled?.(STALE);
    } else if (!input || input.type === "emit") {
      (input ? this.mirror.emit(input, blobs) : this.#base.runs.keep(blobs)).then(
        () => settled?.(),
        (error: unknown) => {
          this.#fail(hand, error);
          settled?.(STALE);
        },
      );
    } else {
      if (input.type === "finish") hand.result = submission;
      if (settled) hand.unsettled.add(submission);
      hand.waits = true;
      this.#unsaid.push({ hand, input, submission });
      this.#stir?.();
    }
  }

  #fail(hand: Hand, error: unknown): void {
    this.#base.report(error);
    hand.duty?.drop();
    this.#lose(hand);
  }

  #lose(hand: Hand): void {
    this.#submit(hand, { input: { type: "lose", scope: hand.scope, attempt: hand.attempt } });
  }

  #deliver({ late, blobs = [] }: Submission): void {
    if (late) this.#base.deliver(this.mirror.replica.identity.id, late, blobs);
  }

  #reconcile(entries: Entry[]): void {
    const { state } = this.mirror.replica;
    let succeeded: Set<number> | undefined;
    for (const hand of this.#hands) {
      if (isRunning(state, hand.scope, hand.attempt)) {
        if (state.scopes[hand.scope]?.stopping) hand.duty?.interrupt?.();
        continue;
      }
      this.#hands.delete(hand);
      hand.duty?.drop();
      for (const { settled } of hand.unsettled) settled?.(STALE);
      hand.unsettled.clear();
      if (hand.result?.late && !hand.over) {
        succeeded ??= successesIn(entries);
        if (!succeeded.has(hand.attempt)) this.#deliver(hand.result);
      }
      hand.over = true;
    }
    if (this.#hands.size === 0) {
      this.mirror.watchers.delete(this.#watcher);
      this.#disbanded();
    }
    this.#stir?.();
  }

  #until(met: () => boolean, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const check = (): void => {
        if (!met() && !signal.aborted) return;
        this.#stir = undefined;
        signal.removeEventListener("abort", check);
        resolve();
      };
      this.#stir = check;
      signal.addEventListener("abort", check);
      check();
    });
  }
}

function successesIn(entries: Entry[]): Set<number> {
  const events = entries.flatMap((entry) => JSON.parse(entry.events) as Event[]);
  return new Set(events.flatMap((event) => (event.type === "attempt.succeeded" ? event.attempt : [])));
}
