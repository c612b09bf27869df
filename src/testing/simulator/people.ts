import { KeelsonError } from "../../core/error.ts";
import { hasEnded } from "../../core/ref.ts";
import type { Workflow } from "../../graph/program.ts";
import type { Answered, RunResult, TraceEvent, Waiting } from "../../ports/host.ts";
import type { Runtime } from "../../runtime/options.ts";
import { splitId } from "../../values/run-id.ts";
import type { Outside } from "./outside.ts";
import { isInjected, type Surroundings } from "./process.ts";

/** What a person who is late, or in a race, is rightly told. */
const TOO_LATE = new Set([
  "already_answered",
  "not_open",
  "not_editable",
  "not_migratable",
  "runtime_closed",
]);
/** A fork cannot start at a node that was not reached, or after one that was undone. */
const NO_FORK = new Set(["not_found", "invalid_option"]);
/** How long a client waits for a reply before it asks again. */
const PATIENCE_MS = 1500;

type Question = Pick<Waiting, "id"> & ({ kind: "review"; digest: string } | { kind: "effect"; key: string });

/** Those who start runs and answer them, through whichever worker is up. They remember what they were told. */
export class People {
  /** How many runs have not yet been acknowledged. */
  unstarted = 0;
  /** Every run that someone was told of, and the ending or answers that they were told it has. */
  readonly told = new Map<string, { status?: string; answers: string[] }>();
  /** The runs whose questions no one will answer. */
  readonly neglected = new Set<string>();
  /** What runs may be migrated to. */
  versions: Workflow<unknown>[] = [];
  readonly #around: Surroundings;
  readonly #outside: Outside;
  readonly #anyHost: () => Runtime | undefined;

  constructor(around: Surroundings, outside: Outside, anyHost: () => Runtime | undefined) {
    this.#around = around;
    this.#outside = outside;
    this.#anyHost = anyHost;
  }

  /** Asks for a run, under one key, until that is acknowledged. */
  start(workflow: Workflow<unknown>, delayMs: number, asTask: boolean): void {
    const { random, timeline } = this.#around;
    const key = `key-${this.#around.nextId()}`;
    let known: string | undefined;
    const hear = (id: string): void => {
      if (known !== undefined && known !== id)
        this.#around.complain("one-run-for-a-key", `The key ${key} gave ${known} and ${id}.`);
      if (known !== undefined) return;
      known = id;
      this.unstarted--;
      this.#remember(id);
      this.#meddle(id, workflow);
    };
    const ask = (): void => {
      if (known !== undefined) return;
      this.#later(0, async (host) => {
        if (asTask) return hear((await host.submit(workflow.name, 0, { key })).id);
        if (random.chance(0.9)) return hear(await host.start(workflow, 0, { key }));
        const result = await host.run(workflow, 0, { key });
        hear(result.id);
        this.#note(result);
      });
      timeline.after(PATIENCE_MS, ask);
    };
    this.unstarted++;
    timeline.after(delayMs, ask);
  }

  notice(event: TraceEvent): void {
    const { run } = splitId(event.run);
    if (event.type === "effect.unknown")
      this.#consider(run, { kind: "effect", id: run + event.id, key: event.key });
    else if (event.type === "review.opened" || event.type === "budget.starved") this.visit(run);
    else if (event.type === "wait.opened" && event.signals.length > 0) this.visit(run);
  }

  /** Looks at a run, and answers whatever it waits for. */
  visit(run: string): void {
    this.#later(100, async (host) => {
      const result = await host.show(run);
      this.#note(result);
      if (result.status === "waiting" && !this.neglected.has(run)) this.#migrate(run, result.workflow, 100);
      for (const waiting of this.neglected.has(run) ? [] : result.waiting) {
        if (waiting.kind === "review" || waiting.kind === "effect") this.#consider(run, waiting);
        if (waiting.kind === "version") this.#resume(run, 100);
        for (const name of waiting.kind === "signal" ? waiting.signals : [])
          if (this.#around.random.chance(0.7)) this.#signal(waiting.id, name);
        if (waiting.kind !== "budget") continue;
        const more = { tokens: waiting.limit.tokens && 80, time: waiting.deadline && 2000 };
        this.#answer(run, 100, (other, by) => other.raise(waiting.id, { ...more, by }));
      }
    });
  }

  #meddle(run: string, workflow: Workflow): void {
    const { random } = this.#around;
    if (random.chance(0.05)) this.neglected.add(run);
    if (random.chance(0.06)) this.#later(600, (host) => host.cancel(run, { by: "someone" }));
    if (random.chance(0.05)) this.#resume(run, 1500);
    this.#migrate(run, workflow.name, 1500);
    const waits = workflow.plan.flows.some(({ nodes }) =>
      nodes.some((node) => "signals" in node && node.signals.includes("go")),
    );
    if (waits && random.chance(0.3)) this.#signal(run, "go");
    if (!random.chance(0.02)) return;
    const from = random.pick(workflow.plan.flows[0]?.nodes.slice(1) ?? []).name;
    this.#later(1500, (host) =>
      host.fork(run, { from }).then(
        (id) => this.#remember(id),
        (error: unknown) => (NO_FORK.has(Object(error).code) ? undefined : Promise.reject(error)),
      ),
    );
  }

  #consider(run: string, question: Question): void {
    const { random, complain } = this.#around;
    const { id } = question;
    if (this.neglected.has(run)) return;
    if (question.kind === "effect") {
      // Taking the run up looks once more, and that races the answer.
      if (random.chance(0.3)) this.#resume(run, 300);
      this.#answer(run, 400, async (host, by) => {
        const truth = this.#outside.truthOf(run, question.key);
        if (truth !== "too early")
          return host.resolve(id, { resolution: random.chance(0.1) ? "abandon" : truth, by });
        this.#consider(run, question);
        return { run, recorded: false };
      });
      return;
    }
    const { digest } = question;
    const mismatch = (error: unknown): Promise<never> | undefined =>
      Object(error).code === "digest_mismatch" ? undefined : Promise.reject(error);
    if (random.chance(0.08)) {
      const wrong = { digest: "0".repeat(64), by: "someone" };
      this.#later(50, (host) =>
        host
          .approve(id, wrong)
          .then(
            () => complain("approval-names-digest", `${id} took an approval of another digest.`),
            mismatch,
          ),
      );
    }
    for (let people = random.chance(0.2) ? 2 : 1; people > 0; people--) {
      const value = { amount: random.between(1, 1000), bytes: new Uint8Array(2) };
      this.#answer(run, 300, (host, by) => {
        const whim = random.next();
        // Second thoughts, which may come while the approval is being acted on.
        if (whim < 0.1) this.#answer(run, 100, (other, editor) => other.revise(id, { value, by: editor }));
        if (whim < 0.7) return host.approve(id, { digest, by });
        if (whim < 0.8) return host.deny(id, { by });
        return host.revise(id, { value, by }).catch((error: unknown) => {
          // It cannot be edited, so someone must look again.
          this.visit(run);
          throw error;
        });
      });
    }
  }

  /** A sender that is unsure sends again, under the same key. */
  #signal(id: string, name: string): void {
    const { run } = splitId(id);
    const key = `signal-${this.#around.nextId()}`;
    for (let sends = this.#around.random.between(1, 2); sends > 0; sends--)
      this.#answer(run, 300, (host, by) => host.signal(id, name, 0, { key, by }));
  }

  #migrate(run: string, workflow: string, withinMs: number): void {
    const { random } = this.#around;
    const versions = this.versions.filter(({ name }) => name === workflow);
    if (versions.length === 0 || !random.chance(0.4)) return;
    const to = random.pick(versions);
    this.#answer(run, withinMs, (host, by) => host.migrate(run, { to, drop: ["added"], by }));
  }

  #resume(run: string, withinMs: number): void {
    this.#later(withinMs, async (host) => this.#note(await host.resume(run)));
  }

  #answer(run: string, withinMs: number, give: (host: Runtime, by: string) => Promise<Answered>): void {
    const by = `person-${this.#around.nextId()}`;
    this.#later(withinMs, async (host) => {
      if ((await give(host, by)).recorded) this.#remember(run).answers.push(by);
    });
  }

  #note({ id, status }: RunResult): void {
    const told = this.#remember(id);
    if (told.status !== undefined && hasEnded(status) && told.status !== status)
      this.#around.complain("shown-is-final", `${id} was shown as ${told.status}, and then as ${status}.`);
    if (hasEnded(status)) told.status = status;
  }

  #remember(run: string): { status?: string; answers: string[] } {
    const told = this.told.get(run) ?? { answers: [] };
    this.told.set(run, told);
    return told;
  }

  #later(withinMs: number, act: (host: Runtime) => Promise<unknown>): void {
    const { random, timeline, complain } = this.#around;
    timeline.after(random.between(0, withinMs), () => {
      const host = this.#anyHost();
      if (!host) return;
      act(host).catch((error: unknown) => {
        if (!isInjected(error) && !(error instanceof KeelsonError && TOO_LATE.has(error.code)))
          complain("answers-make-sense", `A person was told: ${Object(error).stack}`);
      });
    });
  }
}
