import { allHandlersFinished, CancellationScope, condition, sleep, workflowInfo } from "@temporalio/workflow";
import { decide } from "../../core/decide.ts";
import type { Event } from "../../core/events.ts";
import type { Input, Refusal } from "../../core/inputs.ts";
import { commandOf, overdue, wakeTimeOf } from "../../core/pending.ts";
import { planOf } from "../../core/state.ts";
import type { AttemptId, Start, Telling, Told } from "../protocol.ts";
import { Lanes, queueOf } from "./lanes.ts";
import { Outbox } from "./outbox.ts";

/** How long events wait for an errand to export them before an activity of their own does. */
const EXPORT_WITHIN_MS = 1000;
/** A run that has rested this long starts a fresh history, which any later version of the core can replay. */
const REST_MS = 10_000;
const MAX_HISTORY_BYTES = 8 * 2 ** 20;
/** Temporal refuses a timer of more than a hundred years. */
const MAX_TIMER_MS = 365 * 86_400_000;
const TELLINGS_KEPT = 50;

interface Caller {
  telling: Telling;
  /** Its answer, and how many batches must be in the journal before it is given. */
  answer?: { told: Told; needs: number };
}

/** Orders one run's inputs, gives them to the core, and does what the state then asks for. */
export class Conductor {
  readonly #run: Start;
  readonly #outbox: Outbox;
  readonly #lanes: Lanes;
  #callers: Caller[] = [];
  #stirred = true;
  #events: Event[] = [];
  #decidedAt?: number;
  #timer?: { at: number; scope: CancellationScope };
  /** On the way to continuing as new: first long errands are called back, then all. */
  #phase: "open" | "closing" | "closed" = "open";

  constructor(run: Start) {
    const stir = (): void => {
      this.#stirred = true;
    };
    this.#run = run;
    this.#outbox = new Outbox(run.run, run.seq, stir);
    this.#lanes = new Lanes(run, this.#outbox, stir);
  }

  /** Answers once what it decided is in the journal, so that the caller can read it there. */
  async tell(telling: Telling): Promise<Told> {
    const caller: Caller = { telling };
    this.#callers.push(caller);
    this.#stirred = true;
    await condition(() => caller.answer !== undefined && caller.answer.needs <= this.#outbox.exported);
    this.#stirred = true;
    return caller.answer?.told as Told;
  }

  /** Resolves with nothing when the run has ended, or with what the next execution starts from. */
  async conduct(): Promise<Start | undefined> {
    const { state } = this.#run;
    this.#loseStrays();
    for (;;) {
      await condition(() => this.#stirred);
      this.#stirred = false;
      const answers = this.#callers.length > 0;
      this.#decideAll();
      if (!state.ending) this.#dispatch();
      const outbox = this.#outbox;
      const urgent =
        answers || state.ending || this.#phase === "closed" || this.#lanes.carried < outbox.decided;
      if (urgent || outbox.waitingSince + EXPORT_WITHIN_MS <= Date.now()) outbox.flush();
      if (outbox.isEmpty && (state.ending || (this.#phase === "closed" && this.#lanes.isStill))) {
        await condition(() => this.#stirred || allHandlersFinished());
        if (this.#callers.length > 0 || !allHandlersFinished()) continue;
        return state.ending ? undefined : { ...this.#run, seq: outbox.seq, lanes: this.#lanes.lanes };
      }
      if (!state.ending) this.#setTimer();
    }
  }

  readonly #decide = (input: Input): Refusal | undefined => {
    const decided = decide(planOf(this.#run.plan, this.#run.state), this.#run.state, input, Date.now());
    if (!Array.isArray(decided)) return decided;
    for (const event of decided) {
      this.#events.push(event);
      if (event.type === "run.migrated") this.#run.shape = event.shape;
    }
    return undefined;
  };

  /** An execution that starts from the journal finds the attempts of one that was terminated. */
  #loseStrays(): void {
    const attended = new Set(
      this.#run.lanes.flatMap(({ attempts }) => attempts.map(({ attempt }) => attempt)),
    );
    for (const scope of Object.values(this.#run.state.scopes)) {
      const command = commandOf(scope);
      if (command?.type === "watch" && !attended.has(command.attempt))
        this.#decide({ type: "lose", scope: scope.id, attempt: command.attempt });
    }
  }

  /** All that one workflow task brings is one batch, which also starts the attempts that follow from it. */
  #decideAll(): void {
    const { state } = this.#run;
    const callers = this.#callers;
    const ended = state.ending !== undefined;
    this.#callers = [];
    if (!ended) {
      for (const tick of overdue(state, Date.now())) this.#decide(tick);
      this.#lanes.collect(this.#decide, () => this.#events.length === 0);
    }
    const answers = callers.map(({ telling }): Told => this.#hear(telling, ended));
    this.#lanes.prune();
    this.#startReady();
    if (this.#events.length > 0) this.#decidedAt = Date.now();
    this.#outbox.add(Date.now(), this.#events);
    this.#events = [];
    for (const [index, caller] of callers.entries())
      caller.answer = { told: answers[index] as Told, needs: this.#outbox.decided };
  }

  #hear({ id, inputs, terms, leaver, gone = [] }: Telling, ended: boolean): Told {
    const run = this.#run;
    const [, earlier] = run.told.find(([each]) => each === id) ?? [];
    if (earlier || ended) return earlier ?? { ended: true };
    const queue = queueOf(run);
    run.terms = terms ?? run.terms;
    if ([leaver, ...gone].includes(run.terms.lender)) run.terms.lender = undefined;
    this.#lanes.bury(gone, this.#decide);

    const before = this.#events.length;
    const refusal = inputs.map((input) => this.#decide(input)).at(-1);
    if (queueOf(run) !== queue) this.#lanes.recall(({ home }) => home === undefined);
    const told = { refusal, changed: this.#events.length > before };
    run.told = [...run.told.slice(1 - TELLINGS_KEPT), [id, told]];
    return told;
  }

  #startReady(): void {
    const { state } = this.#run;
    if (state.stranded !== undefined || queueOf(this.#run) === undefined) return;
    const started: AttemptId[] = [];
    const { room } = this.#lanes;
    for (const scope of Object.values(state.scopes)) {
      if (started.length >= room) break;
      if (commandOf(scope)?.type !== "start") continue;
      this.#decide({ type: "start", scope: scope.id });
      const command = commandOf(scope);
      if (command?.type === "watch") started.push({ scope: scope.id, attempt: command.attempt });
    }
    this.#lanes.open(started);
  }

  /** Work goes on while it is closing, since an errand to a dead process takes a whole lease to come back. */
  #dispatch(): void {
    const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
    const long = historyLength > this.#run.terms.maxHistory || historySize > MAX_HISTORY_BYTES;
    if (this.#phase === "open" && (long || continueAsNewSuggested || this.#restedAt() <= Date.now())) {
      this.#phase = "closing";
      this.#lanes.recall(() => true);
    }
    if (this.#phase === "closing" && !this.#lanes.lingers) {
      this.#phase = "closed";
      this.#lanes.recall(() => true);
    }
    if (this.#phase !== "closed") this.#lanes.send(this.#phase === "closing");
  }

  #restedAt(): number {
    const rests = this.#phase === "open" && this.#lanes.lanes.length === 0;
    return rests ? (this.#decidedAt ?? Infinity) + REST_MS : Infinity;
  }

  /** One timer serves the whole run. It is replaced only by an earlier one, since firing for nothing is harmless. */
  #setTimer(): void {
    let at = Math.min(this.#outbox.waitingSince + EXPORT_WITHIN_MS, this.#restedAt());
    for (const scope of Object.values(this.#run.state.scopes)) at = Math.min(at, wakeTimeOf(scope));
    if (at >= (this.#timer?.at ?? Infinity)) return;
    this.#timer?.scope.cancel();
    const timer = { at, scope: new CancellationScope() };
    this.#timer = timer;
    const delayMs = Math.min(Math.max(1, Math.ceil(at - Date.now())), MAX_TIMER_MS);
    const fired = (): void => {
      if (this.#timer === timer) this.#timer = undefined;
      this.#stirred = true;
    };
    timer.scope.run(() => sleep(delayMs)).then(fired, () => {});
  }
}
