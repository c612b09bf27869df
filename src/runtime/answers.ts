import { raiseIdOf } from "../core/budgets.ts";
import { KeelsonError } from "../core/error.ts";
import type { Resolution } from "../core/events.ts";
import { revisable } from "../core/guards.ts";
import type { Answer } from "../core/inputs.ts";
import { positionOf } from "../core/plan.ts";
import { flowOf, scopeAround } from "../core/state.ts";
import { parse } from "../graph/schema.ts";
import { Settings } from "../graph/settings.ts";
import type { Answered, Raise, Signed, TraceEvent } from "../ports/host.ts";
import { digestOf } from "../values/digest.ts";
import { splitId } from "../values/run-id.ts";
import type { Secrets } from "../values/secrets.ts";
import type { Blob } from "../values/vault.ts";
import type { Catalog } from "./catalog.ts";
import type { Runs } from "./runs.ts";
import { systemUser } from "./this-machine.ts";

const MAX_NOTE_LENGTH = 10_000;

const ANSWERED = {
  approve: "review",
  deny: "review",
  revise: "review",
  resolve: "unknown effect",
  raise: "waiting budget",
  cancel: "run",
};

/** An answer as it stands in the journal. */
export interface StoredAnswer {
  answer: string;
  by: string;
  at: number;
  digest?: string;
  note?: string;
}

type Unsigned<A = Answer> = A extends Answer ? Omit<A, "id" | "by" | "note"> : never;

/** Who says something to a run, and their note, as they are stored. */
export function signatureOf(
  { by = systemUser(), note }: Signed,
  { redact }: Secrets,
): { by: string; note?: string } {
  if (typeof by !== "string" || by === "" || (note !== undefined && typeof note !== "string")) {
    throw new KeelsonError("invalid_option", "An answer's by and note must be text.");
  }
  if (by.length + (note?.length ?? 0) > MAX_NOTE_LENGTH) {
    throw new KeelsonError("invalid_option", `A note may have at most ${MAX_NOTE_LENGTH} characters.`);
  }
  return { by: redact(by), note: note && redact(note) };
}

/** Takes people's answers. The first to be committed stands; any other is told what that was. */
export class Answers {
  readonly #runs: Runs;
  readonly #catalog: Catalog;

  constructor(runs: Runs, catalog: Catalog) {
    this.#runs = runs;
    this.#catalog = catalog;
  }

  async give(id: string, what: Unsigned, signed: Signed, blobs?: Blob[]): Promise<Answered> {
    const { run, path } = splitId(id);
    const answer: Answer = { ...what, id: path, ...signatureOf(signed, this.#runs.vault.secrets) };
    const { refusal, changed } = await this.#runs.amend(run, [answer], blobs);
    if (!refusal) return { run, recorded: changed };
    if (refusal.code === "digest_mismatch") {
      throw new KeelsonError(
        refusal.code,
        `That is not the digest that ${id} is waiting on, so nothing was recorded. ${refusal.message}`,
      );
    }
    if (refusal.code === "not_limited") throw new KeelsonError("invalid_option", refusal.message);
    if (refusal.code === "not_editable")
      throw new KeelsonError(refusal.code, `${id} cannot be revised: ${refusal.message}`);
    await this.#explain(id, answer);
    return { run, recorded: false };
  }

  async approve(id: string, answer: Signed & { digest: string }): Promise<Answered> {
    if (typeof answer?.digest !== "string") {
      throw new KeelsonError(
        "invalid_option",
        "An approval must name the digest of the payload that was reviewed.",
      );
    }
    return this.give(id, { type: "approve", digest: answer.digest }, answer);
  }

  async resolve(
    id: string,
    answer: Signed & { resolution: Resolution; receipt?: unknown },
  ): Promise<Answered> {
    const { resolution, receipt } = answer ?? {};
    if (!["happened", "absent", "abandon"].includes(resolution)) {
      throw new KeelsonError("invalid_option", 'A resolution is "happened", "absent" or "abandon".');
    }
    const packed = receipt === undefined ? undefined : this.#runs.vault.pack(receipt, "receipt", "redact");
    return this.give(id, { type: "resolve", resolution, value: packed?.ref }, answer, packed?.blobs);
  }

  async raise(id: string, { by, note, ...more }: Signed & Raise): Promise<Answered> {
    const settings = new Settings("raise", "invalid_option");
    settings.only(more, ["tokens", "usd", "calls", "bytes", "time"], "the amounts");
    return this.give(id, { type: "raise", amount: settings.budget(more) ?? {} }, { by, note });
  }

  /** Cancels a run, and then what it has handed on. Asking again finishes a cancellation that was cut short. */
  async cancel(id: string, signed: Signed): Promise<Answered> {
    const own = await this.give(id, { type: "cancel" }, signed).catch((error: unknown) => {
      if (error instanceof KeelsonError && error.code === "not_open") return error;
      throw error;
    });
    let recorded = false;
    for (const task of await this.#runs.store.list({ parent: id })) {
      const answered = await this.cancel(task.id, signed).catch((error: unknown) =>
        Object(error).code === "not_open" ? undefined : Promise.reject(error),
      );
      recorded ||= answered?.recorded === true;
    }
    if (!(own instanceof KeelsonError)) return { run: own.run, recorded: own.recorded || recorded };
    if (recorded) return { run: id, recorded };
    throw own;
  }

  /** An edit is checked by the review's own schema, so this alone among answers needs the workflow's code. */
  async revise(
    id: string,
    { value, digest, ...signed }: Signed & { value: unknown; digest?: string },
  ): Promise<Answered> {
    const { run, path } = splitId(id);
    const record = await this.#runs.record(run);
    const { plan, state } = await this.#runs.load(record);
    const review = revisable(plan, state, path);
    const asked = scopeAround(state, path)?.visit;
    if (!review && asked?.id === path && asked.review)
      throw new KeelsonError(
        "not_editable",
        `${id} cannot be revised: it only asks whether a fork may send this.`,
      );
    let edited = value;
    if (review?.node.editable) {
      const code = this.#catalog.codeFor(record)?.code;
      if (!code) {
        const message = `An edit must be checked by the workflow "${record.workflow}", and the version that ${run} uses is not loaded.`;
        throw new KeelsonError("workflow_missing", message);
      }
      const { schema } =
        code[review.scope.flow]?.[positionOf(flowOf(plan, review.scope), review.node.name)] ?? {};
      edited = await parse(schema, value, "invalid_input", "The review is still open: the edit");
    }
    const { ref, blobs } = this.#runs.vault.pack(edited, "edit");
    const edit = { type: "revise", value: ref, newDigest: digestOf(edited), digest } as const;
    if (review) return this.give(id, edit, signed, blobs);
    // It must not be committed even if the review opens this instant, since no schema has seen it.
    await this.#explain(id, { ...edit, id: path, by: "" });
    return { run, recorded: false };
  }

  /** Returns if the journal holds this very answer. Otherwise it throws, saying what the journal does hold. */
  async #explain(id: string, answer: Answer): Promise<void> {
    let stored: StoredAnswer | undefined;
    let closed: string | undefined;
    const budgets = new WaitingBudgets();
    for await (const event of this.#runs.events(await this.#runs.record(splitId(id).run))) {
      if (answer.type === "cancel") {
        if (event.type !== "scope.ended" || event.scope !== answer.id) continue;
        if (event.ending.status === "cancelled") return;
        closed = `has already ended as ${event.ending.status}`;
      } else if (event.type === "review.closed" && event.review === answer.id) {
        closed = event.reason === "expired" ? "has expired" : "was withdrawn";
      } else if (event.type === "effect.unknown" && event.id === answer.id && answer.type === "resolve") {
        closed = "is no longer unknown: a receipt or a look-up settled it";
      } else if (answer.type === "raise" && budgets.follow(event) === answer.id) {
        closed = "is no longer waiting: the work that needed it has stopped";
      } else {
        stored = storedAnswer(event, answer.id) ?? stored;
      }
    }
    if (stored && isSame(stored, answer)) return;
    if (stored) {
      const when = new Date(stored.at).toISOString();
      const message = `${id} was already answered: "${stored.answer}" by ${stored.by} at ${when}. That answer stands.`;
      throw new KeelsonError("already_answered", message, { details: { answer: stored } });
    }
    if (closed) throw new KeelsonError("not_open", `${id} ${closed}.`);
    const kind = ANSWERED[answer.type];
    throw new KeelsonError("not_found", `There is no ${kind} with the id ${JSON.stringify(id)}.`);
  }
}

/** Works out, from a journal, the ids under which budgets have waited. */
class WaitingBudgets {
  readonly #raises = new Map<string, number>();
  /** Their envelopes, by scope. A raise that is too small leaves them waiting under the next id, with no event. */
  readonly #unadmitted = new Map<string, string>();

  /** The id that an event shows to have been waiting, if any. */
  follow(event: TraceEvent): string | undefined {
    const { type, scope } = event;
    if (type === "budget.raised") this.#raises.set(scope, (this.#raises.get(scope) ?? 0) + 1);
    if (type === "budget.starved" && event.admit) this.#unadmitted.set(scope, event.envelope);
    if (type === "scope.admitted") this.#unadmitted.delete(scope);
    const stopped = type === "scope.stopping" ? this.#unadmitted.get(scope) : undefined;
    const id = type === "budget.starved" ? event.envelope : stopped;
    return id === undefined ? undefined : raiseIdOf({ id, raises: this.#raises.get(id) });
  }
}

function storedAnswer(event: TraceEvent, id: string): StoredAnswer | undefined {
  if ((event.type === "review.answered" || event.type === "review.edited") && event.review === id) {
    const { by, at, digest, note } = event;
    return { answer: event.type === "review.edited" ? "revise" : event.answer, by, at, digest, note };
  }
  if (event.type === "budget.raised" && event.id === id) {
    return { answer: "raise", by: event.by, at: event.at, digest: digestOf(event.amount), note: event.note };
  }
  if (event.type !== "effect.resolved" || event.id !== id) return undefined;
  return { answer: event.resolution, by: event.by, at: event.at, note: event.note };
}

function isSame(stored: StoredAnswer, answer: Answer): boolean {
  if (answer.type === "cancel") return false;
  if (answer.type === "raise") return stored.digest === digestOf(JSON.parse(JSON.stringify(answer.amount)));
  if (answer.type === "resolve") return stored.answer === answer.resolution;
  const digest =
    answer.type === "revise"
      ? answer.newDigest
      : answer.type === "deny"
        ? (answer.digest ?? stored.digest)
        : answer.digest;
  return stored.answer === answer.type && digest === stored.digest;
}
