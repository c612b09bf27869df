import { available, deadlineOf } from "../core/envelope.ts";
import { KeelsonError } from "../core/error.ts";
import type { Role, TaskResult } from "../core/events.ts";
import type { Input, Refusal } from "../core/inputs.ts";
import { wakeTimeOf } from "../core/pending.ts";
import { known, type Resource, type Spend } from "../core/plan.ts";
import type { Json, Ref } from "../core/ref.ts";
import { parentOf, type Scope, visitOf } from "../core/state.ts";
import type { Environment, HostLine, Report } from "../executor/assignment.ts";
import { type Execution, execute } from "../executor/execute.ts";
import type { NodeCode } from "../graph/program.ts";
import type { Blob } from "../values/vault.ts";
import type { Principal, Submission } from "./principal.ts";

interface Terms {
  environment: Environment;
  leaseMs: number;
}

/** Runs an attempt whose start has been committed, and submits all that it asks and reports. */
export class Attempt implements HostLine {
  readonly id: number;
  readonly #run: Principal;
  readonly #terms: Terms;
  readonly #scope: string;
  readonly #visit: string;
  readonly #role: Role;
  /** Until it has reported. */
  #execution?: Execution;

  constructor(run: Principal, code: NodeCode[][], terms: Terms, scope: Scope, attempt: number) {
    const { identity, plan, state } = run.replica;
    const visit = visitOf(scope);
    this.id = attempt;
    this.#run = run;
    this.#terms = terms;
    this.#scope = scope.id;
    this.#visit = visit.id;
    this.#role = known(visit.task, "a started task").role;
    this.#execution = execute({
      run: identity.id,
      correlation: identity.correlation,
      tenant: identity.tenant,
      plan,
      code,
      state,
      scope,
      host: this,
      environment: terms.environment,
    });
    this.#execution.report.then(
      (report) => this.#finish(report),
      (error: unknown) => run.fail(error),
    );
  }

  drop(): void {
    this.#execution?.stop(
      new KeelsonError("cancelled", "The attempt was cancelled, or its worker no longer has the run."),
    );
  }

  interrupt(): void {
    this.#execution?.interrupt();
  }

  available(resource: Resource): number {
    const { state } = this.#run.replica;
    return available(state, state.scopes[this.#scope], resource);
  }

  deadline(): number {
    const { state } = this.#run.replica;
    return deadlineOf(state, state.scopes[this.#scope]);
  }

  reserve(amount: Spend, call?: Json): Promise<Refusal | undefined> {
    return this.#ask({ input: { type: "reserve", scope: this.#scope, attempt: this.id, amount, call } });
  }

  emit(chunks: Ref, blobs: Blob[]): void {
    this.#run.submit({ input: { type: "emit", scope: this.#scope, attempt: this.id, chunks }, blobs });
  }

  async write(blob: Blob): Promise<void> {
    const refusal = await this.#ask({ blobs: [blob], ahead: true });
    if (refusal) throw new KeelsonError("cancelled", refusal.message);
  }

  async permitSend(): Promise<Refusal | { leaseMs: number }> {
    const refusal = await this.#ask({ input: { type: "send", scope: this.#scope, attempt: this.id } });
    return refusal ?? { leaseMs: this.#terms.leaseMs };
  }

  late(result: TaskResult, blobs: Blob[]): void {
    this.#run.submit({ blobs, late: this.#asLate(result), receipt: this.#role === "send" });
  }

  #ask(submission: Submission): Promise<Refusal | undefined> {
    return new Promise((settled) => this.#run.submit({ ...submission, settled }));
  }

  #asLate(result: TaskResult): Input {
    return { type: "late", scope: this.#scope, visit: this.#visit, attempt: this.id, result };
  }

  #finish({ outcome, blobs }: Report): void {
    this.#execution = undefined;
    this.#tickOverdue();
    const receipt = this.#role === "send";
    const worthKeeping = outcome.kind === "succeeded" && (receipt || this.#role === "run");
    const input: Input = { type: "finish", scope: this.#scope, attempt: this.id, outcome };
    this.#run.submit({
      input,
      blobs,
      late: worthKeeping ? this.#asLate(outcome.result) : undefined,
      receipt,
    });
  }

  /** Code that blocked the event loop past a deadline must not get its result in ahead of the timer. */
  #tickOverdue(): void {
    const { state } = this.#run.replica;
    for (let scope = state.scopes[this.#scope]; scope; scope = parentOf(state, scope)) {
      const time = wakeTimeOf(scope);
      if (time !== Infinity && time <= this.#terms.environment.machine.now())
        this.#run.submit({ input: { type: "tick", scope: scope.id } });
    }
  }
}
