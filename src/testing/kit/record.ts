import type { Progress, Reply } from "../../agent/progress.ts";
import type { Call } from "../../agent/tools/flows.ts";
import { apply } from "../../core/apply.ts";
import { KeelsonError } from "../../core/error.ts";
import type { Event, EventOf } from "../../core/events.ts";
import { known, type Plan, positionOf, subjectOf } from "../../core/plan.ts";
import type { Fault, Json, Ref } from "../../core/ref.ts";
import { emptyState, flowOf, nodeOf, type Scope, visitOf } from "../../core/state.ts";
import { usageOf } from "../../executor/meter.ts";
import type { Host } from "../../ports/host.ts";
import type { CallPlan } from "../../ports/model.ts";
import type { Artifact } from "../../values/artifact.ts";
import { encode } from "../../values/encode.ts";
import { outsideOf } from "./outside.ts";
import { type Exchange, FORMAT, type Recording, VERSION } from "./recording.ts";

type Ended = EventOf<"attempt.succeeded" | "attempt.failed">;

/** What a model is told on this turn that it was not told before. */
function newsIn({ transcript, turn }: Progress): unknown[] {
  const messages = transcript.toArray();
  return messages
    .slice(turn === 1 ? 0 : messages.findLastIndex(({ role }) => role === "assistant") + 1)
    .map((each) => (each.role === "tool" ? { results: each.results.map(({ shown }) => shown) } : each));
}

function artifactsIn(values: (Json | undefined)[]): Artifact[] {
  const found = new Map<string, Artifact>();
  while (values.length > 0) {
    const value = values.pop();
    if (typeof value !== "object" || value === null) continue;
    const { kind, digest, chunks } = Object(value);
    if (kind === "artifact" && Array.isArray(chunks)) found.set(digest, Object(value));
    else for (const inner of Object.values(value)) values.push(inner);
  }
  return [...found.values()];
}

/** Turns a journal into exchanges. It sees each event with the state as it was just before. */
class Recorder {
  readonly state = emptyState();
  readonly exchanges: Exchange[] = [];
  readonly overtaken: string[] = [];
  readonly interrupted: Recording["interrupted"] = [];
  input: Json = null;
  model?: string;
  readonly #plan: Plan;
  readonly #read: (ref: Ref | null | undefined) => Promise<unknown>;
  /** The functions that have called a model, by node and role. */
  readonly #callers: Set<string>;
  readonly #prompts = new Map<string, CallPlan>();
  /** The sends whose worker died, and which no one has yet been asked about. */
  readonly #lost = new Map<string, Exchange>();

  constructor(plan: Plan, read: (ref: Ref) => Promise<unknown>, steps: readonly Exchange[]) {
    this.#plan = plan;
    this.#read = async (ref) => (ref ? read(ref) : undefined);
    this.#callers = new Set(steps.map(({ node, role }) => `${node} ${role}`));
  }

  async see(event: Event): Promise<void> {
    const scope = this.state.scopes[event.scope];
    if (event.type === "run.started") this.input = encode(await this.#read(event.input));
    else if (scope?.visit) await this.#note(event, scope, scope.visit.id.slice(1));
    apply(this.#plan, this.state, event);
  }

  /** Notes the reviews that no one has answered. */
  async finish(): Promise<void> {
    for (const scope of Object.values(this.state.scopes))
      if (scope.visit?.review) this.#add(scope.visit.id.slice(1), "review", await this.#subject(scope));
  }

  async #note(event: Event, scope: Scope, node: string): Promise<void> {
    const visit = visitOf(scope);
    const { by, note } = Object(event);
    const signed = note === undefined ? { by } : { by, note };
    switch (event.type) {
      case "budget.reserved":
        if (!event.call) return;
        this.model ??= (event.call as CallPlan).model;
        this.#prompts.set(node, event.call as CallPlan);
        return;
      case "attempt.succeeded":
      case "attempt.failed":
        return this.#attempt(event, scope, node);
      case "attempt.lost":
        if (visit.effect?.inFlight) this.#lost.set(node, this.#add(node, "send", await this.#subject(scope)));
        return;
      case "effect.doubted": {
        const lost = this.#lost.get(node);
        if (lost) lost.error ??= await this.#error(event.fault);
        return;
      }
      case "effect.sending":
        // A crash costs no retry, so a send that merely makes up for one stands in its place.
        this.#dropFrom(this.#lost.get(node));
        this.#lost.delete(node);
        return;
      case "effect.confirmed": {
        const last = this.exchanges.findLast((each) => each.node === node && each.kind === "send");
        const value = await this.#read(event.value);
        if (event.source === "person") {
          const resolved = known(this.exchanges.at(-1), "a resolution");
          if (event.value) Object(resolved.answer).receipt = encode(value);
        } else if (event.source === "response" && last?.answer === undefined) {
          // The response came after the send had been given up on.
          this.#dropFrom(last);
          this.#add(node, "send", await this.#subject(scope), { value });
        }
        return;
      }
      case "effect.resolved":
        this.#lost.delete(node);
        this.#add(event.id.slice(1), "resolve", undefined, { resolution: event.resolution, ...signed });
        return;
      case "review.answered":
        this.#add(node, "review", await this.#subject(scope), { answer: event.answer, ...signed });
        return;
      case "review.edited": {
        const edit = { answer: "revise", value: await this.#read(event.value), ...signed };
        this.#add(event.review.slice(1), "review", await this.#subject(scope, event.of), edit);
        return;
      }
      case "review.closed":
        this.#add(node, "review", await this.#subject(scope), { answer: event.reason });
        return;
      case "wait.closed":
        for (const { number, name, value, by: sender } of this.state.signals?.kept ?? [])
          if (event.taken?.includes(number))
            this.#add(node, "signal", undefined, { name, value: await this.#read(value), by: sender });
        if (event.reason !== "withdrawn" && !event.taken?.length && visit.wait?.signals.length)
          this.#add(node, "signal", undefined, { answer: "expired" });
        return;
      case "budget.raised": {
        const { microUsd, timeMs: time, tokens, calls, bytes } = event.amount;
        const amounts = { tokens, usd: microUsd && microUsd / 1e6, calls, bytes, time };
        const given = Object.entries(amounts).filter(([, amount]) => amount !== undefined);
        this.#add(event.id.slice(1), "raise", undefined, { ...Object.fromEntries(given), ...signed });
        return;
      }
      case "scope.stopping": {
        if (event.by === undefined || event.ending.status !== "cancelled") return;
        // The journal keeps a canceller's note only as the end of the message.
        const said = event.ending.fault.message.split(`${by}: `).slice(1).join(`${by}: `);
        this.#add(scope.id.slice(1), "cancel", undefined, said ? { by, note: said } : { by });
        return;
      }
      case "task.withdrawn":
        if (scope.stopping && visit.task) this.interrupted.push({ node, role: visit.task.role });
        return;
      case "join.closed":
        for (const id of Object.keys(scope.children ?? {}))
          if (this.state.scopes[id]?.opener?.id === visit.id) this.overtaken.push(id.slice(1));
        return;
      default:
    }
  }

  async #attempt(event: Ended, scope: Scope, node: string): Promise<void> {
    const { task, effect } = visitOf(scope);
    const { role } = known(task, "an attempt's task");
    const failed = event.type === "attempt.failed";
    const prompt = this.#prompts.get(node);
    this.#prompts.delete(node);
    if (event.calls) this.#callers.add(`${node} ${role}`);
    let kind = outsideOf(flowOf(this.#plan, scope), nodeOf(this.#plan, scope), role);
    if (kind === "send" && !effect?.inFlight) kind = "authorize";
    if (kind === "authorize" && event.fault?.code === "not_sent") return;
    if (kind === "listing" && failed && event.fault.code !== "tool_unavailable") return;
    kind ??= this.#callers.has(`${node} ${role}`) ? "step" : undefined;
    if (!kind) return;

    const answer = failed ? undefined : await this.#answer(kind, event, prompt);
    if (kind === "listing" && Object(answer).length === 0) return;
    const exchange = this.#add(
      node,
      kind,
      await this.#asked(kind, scope, failed ? undefined : prompt),
      answer,
    );
    if (kind === "step") exchange.role = role;
    if (failed) exchange.error = await this.#error(event.fault, kind === "send" && event.unsent);
    const { tokens, usd, calls } = usageOf(event.spent);
    if (tokens + usd + calls > 0) exchange.spent = { tokens, usd, calls };
  }

  async #asked(kind: Exchange["kind"], scope: Scope, prompt?: CallPlan): Promise<unknown> {
    if (kind === "acceptance") return this.#read(scope.values[visitOf(scope).node]);
    if (kind === "send" || kind === "authorize") return this.#subject(scope);
    const isCall = kind === "tool" && flowOf(this.#plan, scope).agent;
    if (isCall) return ((await this.#read(scope.values[0])) as Call).input;
    if (kind !== "model") return undefined;
    const messages = newsIn((await this.#read(scope.values[0])) as Progress);
    if (!prompt) return { messages };
    const tokensOf = (cause: string): number => (prompt.causes[cause] ?? []).reduce((a, b) => a + b, 0);
    return {
      messages,
      instructions: prompt.briefing,
      toolTokens: tokensOf("tool definitions"),
    };
  }

  async #answer(
    kind: Exchange["kind"],
    event: EventOf<"attempt.succeeded">,
    prompt?: CallPlan,
  ): Promise<unknown> {
    const value = await this.#read(event.value);
    if (kind === "listing") return (value as Progress).listed.toArray();
    if (kind === "model") {
      const { parts, calls } = value as Reply;
      const { input, output } = Object(event.calls?.[0]);
      const problems = calls.filter(({ problem }) => problem).map(({ id, problem }) => ({ id, problem }));
      return {
        model: prompt?.model,
        parts,
        usage: { input, output },
        ...(problems.length > 0 ? { problems } : {}),
      };
    }
    const issues = event.fault?.code === "invalid" && Object(await this.#read(event.fault.detail)).issues;
    return {
      ...(event.label === undefined ? {} : { label: event.label }),
      ...(event.value ? { value } : {}),
      ...(issues ? { issues } : {}),
    };
  }

  #subject(scope: Scope, name = subjectOf(nodeOf(this.#plan, scope)) ?? ""): Promise<unknown> {
    return this.#read(scope.values[positionOf(flowOf(this.#plan, scope), name)]);
  }

  async #error(fault: Fault, unsent?: boolean): Promise<Json> {
    const { node: _, ...error } = Object(await this.#read({ fault }));
    return encode(unsent ? { ...error, name: "Rejected" } : error);
  }

  #add(node: string, kind: Exchange["kind"], asked: unknown, answer?: unknown): Exchange {
    const exchange: Exchange = { node, kind };
    if (asked !== undefined) exchange.asked = encode(asked);
    if (answer !== undefined) exchange.answer = encode(answer);
    this.exchanges.push(exchange);
    return exchange;
  }

  /** Forgets a send, and the look-ups that followed it. */
  #dropFrom(send: Exchange | undefined): void {
    if (!send) return;
    const later = this.exchanges.splice(this.exchanges.indexOf(send));
    for (const each of later) if (each.node !== send.node) this.exchanges.push(each);
  }
}

/** As `record`, of any run. `steps` are counted as calling a model even if they did not. */
export async function transcribe(
  host: Host,
  id: string,
  steps: readonly Exchange[] = [],
): Promise<Recording> {
  const { workflow, status, output, error } = await host.show(id);
  const recorder = new Recorder(await host.plan(id), (ref) => host.value(id, ref), steps);
  for await (const event of host.trace(id)) {
    if (event.type === "run.migrated")
      throw new KeelsonError(
        "invalid_option",
        `${id} was migrated. Only a run of one version can be recorded.`,
      );
    if (event.type === "run.started" && event.fork) {
      const message = `${id} is a fork, which takes results over from ${event.fork.of}. Only a run that did all its own work can be recorded.`;
      throw new KeelsonError("invalid_option", message);
    }
    await recorder.see(event);
  }
  await recorder.finish();
  const { model, input, exchanges, overtaken, interrupted } = recorder;
  const ending: Recording["ending"] = { status };
  if (status === "done") ending.output = encode(output);
  if (error) ending.error = encode({ name: error.name, message: error.message, node: error.node ?? "" });
  const heading = {
    format: FORMAT,
    version: VERSION,
    workflow,
    run: id,
    ...(model ? { model } : {}),
  } as const;
  return { ...heading, input, exchanges, overtaken, interrupted, ending, artifacts: {} };
}

/** Records a stored run that has ended or is waiting, for `replay`. */
export async function record(runtime: Host, id: string): Promise<Recording> {
  const { id: root, status } = await runtime.summary(id);
  if (root !== id)
    throw new KeelsonError(
      "invalid_option",
      `Only a whole run can be recorded, and ${id} is part of ${root}.`,
    );
  if (status === "queued" || status === "running")
    throw new KeelsonError(
      "invalid_option",
      `${id} is ${status}. Record it once it has ended or is waiting.`,
    );
  const recording = await transcribe(runtime, id);
  const given = [recording.input, ...recording.exchanges.flatMap(({ answer, error }) => [answer, error])];
  for (const artifact of artifactsIn(given))
    recording.artifacts[artifact.digest] = (await runtime.read(artifact)).toString("base64");
  return recording;
}
