import { KeelsonError } from "../core/error.ts";
import type { Event } from "../core/events.ts";
import { type Input, STALE } from "../core/inputs.ts";
import { isRunning } from "../core/pending.ts";
import type { StoredRef } from "../core/ref.ts";
import { eachLiveValue, parentOf, type Scope, type State, visitOf } from "../core/state.ts";
import type { NodeCode } from "../graph/program.ts";
import type { Entry } from "../ports/store.ts";
import { Attempt } from "../runtime/attempt.ts";
import type { Duty } from "../runtime/duties.ts";
import type { Principal, Submission } from "../runtime/principal.ts";
import type { Base } from "../runtime/remote.ts";
import { Replica } from "../runtime/replica.ts";
import type { Blob } from "../values/vault.ts";
import { Forecast } from "./forecast.ts";
import { isFromHistory, type Mirror, presentShape } from "./mirror.ts";
import type { AttemptId, Foreseen, Lane, Word } from "./protocol.ts";

/** How long the first attempt with something to say waits for the others of its lane. */
const LINGER_MS = 15;
/** How long a result waits for the glue that follows it. */
const AHEAD_MS = 25;

interface Hand extends AttemptId {
  duty?: Duty;
  /** It has said something, and cannot go on until that is decided. */
  waits: boolean;
  /** The journal shows that it has ended. */
  over: boolean;
  /** It was given up on while this process still ran it. As on any host, only a receipt is then taken from it. */
  fenced?: boolean;
  unsettled: Set<Submission>;
  /** Its result, which is recorded as late unless the journal comes to hold it. */
  result?: Submission;
  /** Set while it runs ahead of the history: the state that it goes by, and what it has said meanwhile. */
  ahead?: { replica: Replica; held: Submission[] };
}

interface Said {
  hand: Hand;
  input: Input;
  submission: Submission;
}

interface CrewMeans {
  code: NodeCode[][];
  shape: string;
  leaseMs: number;
}

/** The attempts of one lane, in the process that runs them. They outlive each activity, until the journal ends them. */
export class Crew {
  readonly mirror: Mirror;
  readonly #base: Base;
  readonly #means: CrewMeans;
  readonly #disbanded: () => void;
  readonly #hands = new Set<Hand>();
  readonly #watcher = (entries: Entry[]): void => this.#reconcile(entries);
  #unsaid: Said[] = [];
  #said: Said[] = [];
  #stir?: () => void;
  /** The workflow has decided something since it sent the errand. */
  #overtaken = false;

  constructor(base: Base, mirror: Mirror, means: CrewMeans, disbanded: () => void) {
    this.#base = base;
    this.#means = means;
    this.mirror = mirror;
    this.#disbanded = disbanded;
  }

  /** Runs those of a lane's attempts that the journal still shows as running. */
  start(attempts: AttemptId[]): Promise<void> {
    const { mirror } = this;
    return mirror.inTurn(async () => {
      const { state } = mirror.replica;
      const wanted = attempts.filter(({ scope, attempt }) => isRunning(state, scope, attempt));
      if (!this.#fits())
        throw new KeelsonError("workflow_missing", `${mirror.replica.identity.id} has just been migrated.`);
      const scopes = wanted.flatMap(({ scope }) => state.scopes[scope] ?? []);
      await this.#loadValues(state, scopes);
      mirror.watchers.add(this.#watcher);
      for (const [index, { attempt }] of wanted.entries()) this.#launch(scopes[index] as Scope, attempt);
      this.#reconcile([]);
    });
  }

  /** Gives the attempts the workflow's word on what they last said. */
  answer({ attempts, verdicts = [] }: Lane): void {
    this.#overtaken = false;
    for (const [index, { hand, submission }] of this.#said.splice(0).entries()) {
      if (!hand.unsettled.delete(submission)) continue;
      const verdict = verdicts[index];
      hand.waits = false;
      submission.settled?.(verdict === undefined ? STALE : (verdict ?? undefined));
    }
    for (const hand of this.#hands) {
      if (!hand.ahead || !attempts.some(({ attempt }) => attempt === hand.attempt)) continue;
      const { held } = hand.ahead;
      hand.ahead = undefined;
      if (hand.over) this.#say(hand, lossOf(hand));
      for (const submission of held) this.#submit(hand, submission);
    }
  }

  /** Waits until there is something to commit, or for the signal. What it refers to is stored by then. */
  async listen(signal: AbortSignal, foresee: boolean): Promise<Word> {
    await this.#until(() => this.#unsaid.length > 0 || this.#hands.size === 0, signal);
    await this.#until(() => [...this.#hands].every(({ waits }) => waits), AbortSignal.timeout(LINGER_MS));
    const said = this.#unsaid.splice(0);
    this.#said = said;
    // Taking a turn also puts an attempt's last chunks before its end.
    await this.mirror.inTurn(() => this.#keep(said.flatMap(({ submission }) => submission.blobs ?? [])));
    const [first, second] = said;
    const ahead: Foreseen[] = [];
    if (foresee && first?.input.type === "finish" && !first.hand.over && !second)
      await this.#runAhead(first.input, ahead).catch(this.#base.report);
    return { said: said.map(({ input }) => input), ahead };
  }

  /** Stops every attempt that has not finished, and says that it is lost. */
  abandon(): void {
    for (const hand of this.#hands) {
      hand.duty?.drop();
      // The process may be gone before its reply is taken, and a receipt must not go with it.
      if (hand.result?.receipt) this.#deliver(hand, hand.result);
      else if (!hand.result && !hand.ahead) this.#submit(hand, lossOf(hand));
      hand.over = true;
    }
  }

  #fits(): boolean {
    return presentShape(this.mirror.replica) === this.#means.shape;
  }

  /** Runs the glue that follows from a result, and adds each attempt to `ahead`. */
  async #runAhead(result: Input, ahead: Foreseen[]): Promise<void> {
    const { mirror } = this;
    const { runs } = this.#base;
    // Nothing may start after a cancellation that has been acknowledged.
    await mirror.follow();
    const forecast = await mirror.inTurn(async () =>
      this.#overtaken || !this.#fits() ? undefined : Forecast.of(mirror.replica.plan, mirror.replica.state),
    );
    if (!forecast) return;
    const replica = Object.assign(new Replica(mirror.replica.identity, forecast.plan), {
      state: forecast.state,
    });
    const window = AbortSignal.timeout(AHEAD_MS);
    for (let last = result; !window.aborted; ) {
      const { scope, attempt } = forecast.after(last, runs.machine.now()) ?? {};
      if (!scope || !attempt) return;
      await this.#loadValues(forecast.state, [scope]);
      if (this.#overtaken) return;
      const held: Submission[] = [];
      const { id: visit, task } = visitOf(scope);
      const foreseen: Foreseen = { scope: scope.id, attempt, visit, role: task?.role };
      const hand = this.#launch(scope, attempt, { replica, held });
      ahead.push(foreseen);
      await this.#until(() => held.length > 0, window);
      const { input, blobs = [] } = held[0] ?? {};
      if (input?.type !== "finish") return;
      await this.#keep(blobs);
      this.#hands.delete(hand);
      foreseen.outcome = input.outcome;
      last = input;
    }
  }

  /** An attempt reads the values of its scope and of those above it. */
  async #loadValues(state: State, wanted: Scope[]): Promise<void> {
    const scopes: Record<string, Scope> = {};
    for (const scope of wanted)
      for (let at: Scope | undefined = scope; at; at = parentOf(state, at)) scopes[at.id] = at;
    const values: StoredRef[] = [];
    eachLiveValue({ ...state, scopes }, (ref) => values.push(ref));
    await this.#base.runs.vault.load(values);
  }

  #launch(scope: Scope, attempt: number, ahead?: Hand["ahead"]): Hand {
    const hand: Hand = { scope: scope.id, attempt, waits: false, over: false, unsettled: new Set(), ahead };
    const { code, leaseMs } = this.#means;
    this.#hands.add(hand);
    const means = { environment: this.#base.environment, leaseMs };
    hand.duty = new Attempt(this.#principalOf(hand), code, means, scope, attempt);
    return hand;
  }

  #principalOf(hand: Hand): Principal {
    const { mirror } = this;
    return {
      get replica() {
        return hand.ahead?.replica ?? mirror.replica;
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
    if (hand.ahead && !hand.over) {
      hand.ahead.held.push(submission);
      this.#stir?.();
    } else if (hand.over || (late && !input)) {
      // Its number may have gone to another attempt.
      if (!hand.ahead) this.#deliver(hand, submission);
      settled?.(STALE);
    } else if (!input || input.type === "emit") {
      (input ? this.mirror.emit(input, blobs) : this.#keep(blobs)).then(
        () => settled?.(),
        (error: unknown) => {
          this.#fail(hand, error);
          settled?.(STALE);
        },
      );
    } else {
      this.#say(hand, { ...submission, input });
    }
  }

  #say(hand: Hand, submission: Submission & { input: Input }): void {
    const { input, settled } = submission;
    if (input.type === "finish") hand.result = submission;
    if (settled) hand.unsettled.add(submission);
    hand.waits = true;
    this.#unsaid.push({ hand, input, submission });
    this.#stir?.();
  }

  #keep(blobs: Blob[]): Promise<void> {
    return this.#base.runs.keep(blobs, this.mirror.replica.identity.id);
  }

  #fail(hand: Hand, error: unknown): void {
    this.#base.report(error);
    hand.duty?.drop();
    this.#submit(hand, lossOf(hand));
  }

  #deliver({ fenced }: Hand, { late, receipt, blobs = [] }: Submission): void {
    if (late && (receipt || !fenced)) this.#base.deliver(this.mirror.replica.identity.id, late, blobs);
  }

  #reconcile(entries: Entry[]): void {
    const { state } = this.mirror.replica;
    let ends: Map<number, Event["type"]> | undefined;
    this.#overtaken ||= entries.some(isFromHistory);
    const running = ({ scope, attempt }: Hand): boolean => isRunning(state, scope, attempt);
    // One that runs ahead is not in the journal until the attempt before it has ended there.
    const undecided = [...this.#hands].some((hand) => !hand.ahead && running(hand));
    for (const hand of this.#hands) {
      if (hand.ahead && undecided) continue;
      if (running(hand)) {
        if (state.scopes[hand.scope]?.stopping) hand.duty?.interrupt?.();
        continue;
      }
      this.#hands.delete(hand);
      hand.duty?.drop();
      for (const { settled } of [...hand.unsettled, ...(hand.ahead?.held ?? [])]) settled?.(STALE);
      hand.unsettled.clear();
      if (!hand.over) {
        ends ??= endsIn(entries);
        const end = ends.get(hand.attempt);
        hand.fenced = end === "attempt.lost";
        if (hand.result && end !== "attempt.succeeded") this.#deliver(hand, hand.result);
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

function lossOf({ scope, attempt }: AttemptId): { input: Input } {
  return { input: { type: "lose", scope, attempt } };
}

function endsIn(entries: Entry[]): Map<number, Event["type"]> {
  const events = entries.flatMap((entry) => JSON.parse(entry.events) as Event[]);
  const ends = events.filter((event) => event.type === "attempt.succeeded" || event.type === "attempt.lost");
  return new Map(ends.map(({ attempt, type }) => [attempt, type]));
}
