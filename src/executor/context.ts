import { KeelsonError } from "../core/error.ts";
import { known } from "../core/plan.ts";
import type { Ref } from "../core/ref.ts";
import { flowOf, parentOf, type Rework, type Scope, type Visit } from "../core/state.ts";
import type { Context } from "../graph/context.ts";
import type { Issue } from "../graph/schema.ts";
import type { Chunk, RunError } from "../ports/host.ts";
import { readArtifact, writeArtifact } from "../values/artifact.ts";
import { sha256 } from "../values/digest.ts";
import type { Assignment, CallSite } from "./assignment.ts";
import type { Meter } from "./meter.ts";
import { sleep } from "./sleep.ts";

/** A longer wait for a turn under a rate limit is spent on a durable timer. */
const MAX_SLEEP_MS = 1000;

/** What a context needs of its task. */
interface Holder {
  readonly assignment: Assignment;
  readonly visit: Visit;
  readonly meter: Meter;
  readonly signal: AbortSignal;
  readonly stoppedBy?: Error;
  readonly onProgress?: () => void;
  read(ref: Ref): unknown;
  emit(chunk: Chunk): void;
}

function callSiteOf(task: Holder, context: Context): CallSite {
  const { meter, visit } = task;
  const { ledger, machine } = task.assignment.environment;
  let booked = visit.task?.booked === true;
  return {
    context,
    failures: visit.failures,
    holdOff: (limit, delayMs) => ledger.holdOff(limit, machine.now() + delayMs),
    reserve: (amounts, plan) => meter.reserveCall(amounts, plan),
    pace: async (limit, gapMs) => {
      const paidFor = booked;
      booked = false;
      const turnAt = paidFor ? 0 : await ledger.book(limit, gapMs);
      // Pausing starts the attempt again, which must not repeat a call that it has already made.
      if (turnAt > machine.now() + MAX_SLEEP_MS && !meter.use.spent && !visit.effect) {
        meter.pause = {
          error: new KeelsonError("rate_limited", `Waiting for a turn at ${limit}.`),
          until: { turnAt },
        };
        throw meter.pause.error;
      }
      while (turnAt > machine.now()) {
        await sleep(machine, Math.min(turnAt - machine.now(), MAX_SLEEP_MS), task.signal);
        context.progress();
      }
    },
  };
}

function describeRework(
  task: Holder,
  scope: Scope,
  { from, round, fault, previous }: Rework,
): Context["rework"] {
  const error = fault && (task.read({ fault }) as RunError);
  const issues =
    fault?.code === "invalid" ? (error?.issues as Issue[]) : error ? [{ message: error.message }] : [];
  const node = known(flowOf(task.assignment.plan, scope).nodes[from], "a reworking node");
  return { from: node.name, round, issues, previous: previous && task.read(previous) };
}

export function contextOf(task: Holder): Context {
  const { run, state, scope, host, environment } = task.assignment;
  const { machine, vault, services, models, pool } = environment;
  const { visit, meter } = task;
  let site: CallSite | undefined;
  const context: Context = {
    run: run + scope.id,
    attempt: visit.failures + visit.losses + 1,
    services,
    get model() {
      site ??= callSiteOf(task, context);
      return models.usual(site);
    },
    meter: (choice) => {
      site ??= callSiteOf(task, context);
      return models.other(choice, site);
    },
    emit: (chunk) => task.emit(chunk),
    progress: () => task.onProgress?.(),
    pooled: <T extends { close(): unknown }>(key: object, create: () => T): T => {
      if (!pool.has(key)) pool.set(key, create());
      return pool.get(key) as T;
    },
    get key() {
      return sha256(run + visit.id).slice(0, 32);
    },
    get signal() {
      return task.signal;
    },
    get rework() {
      let at: Scope | undefined = scope;
      while (at && !at.rework) at = parentOf(state, at);
      return at?.rework && describeRework(task, at, at.rework);
    },
    secret: (name) => vault.secrets.get(name),
    reserve: (amounts) => meter.reserve(amounts),
    remaining: () => ({ ...meter.remaining(), timeMs: Math.max(0, host.deadline() - machine.now()) }),
    store: (content, mediaType = typeof content === "string" ? "text/plain" : "application/octet-stream") =>
      writeArtifact(content, mediaType, {
        secrets: vault.secrets,
        room: (bytes) => meter.room(bytes),
        write: (blob) => (task.stoppedBy ? Promise.reject(task.stoppedBy) : host.write(blob)),
      }),
    read: (artifact, range) => readArtifact(vault, artifact, range),
    skip: (reason) => {
      throw new KeelsonError("skipped", reason);
    },
  };
  return context;
}
