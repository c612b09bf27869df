import { limiterOf } from "../core/envelope.ts";
import { KeelsonError } from "../core/error.ts";
import { known, type Limits, RESOURCES, type Resource, type Spend } from "../core/plan.ts";
import type { Ref } from "../core/ref.ts";
import { flowOf, parentOf, type Rework, type Scope, timekeeperOf, type Visit } from "../core/state.ts";
import type { Context } from "../graph/context.ts";
import type { Issue } from "../graph/schema.ts";
import { Settings } from "../graph/settings.ts";
import type { Chunk, RunError } from "../ports/host.ts";
import { StoredIndex } from "../retrieval/stored-index.ts";
import { readArtifact, writeArtifact } from "../values/artifact.ts";
import { sha256 } from "../values/digest.ts";
import type { Allowance, Assignment, CallSite } from "./assignment.ts";
import { Deeds, MemorySpace } from "./memory.ts";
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

function allowanceOf({ assignment: { state, scope } }: Holder, context: Context): Allowance {
  const { tokens, usd, calls, timeMs } = context.remaining();
  const firm = (resource: Resource, left: number): number =>
    limiterOf(state, scope, resource)?.waits ? Infinity : left;
  let timed: Scope | undefined = scope;
  while (timed && (timed.waits || timed.deadline === undefined)) timed = timekeeperOf(state, timed);
  return {
    tokens: firm("tokens", tokens),
    usd: firm("microUsd", usd),
    calls: firm("calls", calls),
    timeMs: timed ? timeMs : Infinity,
  };
}

/** A limit's next turn does not say why it is late, so a hold is also kept under a name that no one books. */
function holdOn(limit: string): string {
  return `hold on ${limit}`;
}

function callSiteOf(task: Holder, context: Context): CallSite {
  const { meter, visit } = task;
  const { ledger, machine } = task.assignment.environment;
  let booked = visit.task?.booked === true;
  return {
    context,
    failures: visit.failures,
    holdOff: async (limit, delayMs) => {
      const until = machine.now() + delayMs;
      for (const name of [limit, holdOn(limit)]) await ledger.holdOff(name, until);
    },
    heldOffMs: async (limit) => Math.max(0, (await ledger.book(holdOn(limit), 0)) - machine.now()),
    allowance: () => allowanceOf(task, context),
    reserve: (amounts, plan, advice) => meter.reserveCall(amounts, plan, advice),
    pace: async (limit, gapMs) => {
      const paidFor = booked;
      booked = false;
      const turnAt = paidFor ? 0 : await ledger.book(limit, gapMs);
      // Pausing starts the attempt again, which must not repeat a call that it has already made.
      if (turnAt > machine.now() + MAX_SLEEP_MS && !meter.use.spent && !visit.effect) {
        meter.obstacle = {
          error: new KeelsonError("rate_limited", `Waiting for a turn at ${limit}.`),
          until: { turnAt },
        };
        throw meter.obstacle.error;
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

/** A task's envelope is no wider than what its giver has left, and is taken from that whole. */
async function escrow({ assignment, meter }: Holder, mailbox: string, wanted: Limits): Promise<Limits> {
  const { host, environment } = assignment;
  const amount: Spend = {};
  for (const resource of RESOURCES.filter((each) => host.available(each) < Infinity)) {
    amount[resource] = wanted[resource];
    if (wanted[resource] !== undefined) continue;
    const name = resource === "microUsd" ? "usd" : resource;
    const message = `This envelope limits ${name}, so a task for "${mailbox}" needs a limit on ${name} too. Give the task or its mailbox a budget.`;
    throw new KeelsonError("invalid_option", message);
  }
  const advice = `That is the whole budget of a task for "${mailbox}", which comes out of its giver's. Give the task a smaller one.`;
  if (Object.keys(amount).length > 0) await meter.giveAway(amount, advice);
  const timeMs = Math.min(
    wanted.timeMs ?? Infinity,
    Math.max(0, host.deadline() - environment.machine.now()),
  );
  return timeMs < Infinity ? { ...wanted, timeMs } : wanted;
}

/** What is known of a context before anyone has looked at it. */
type Unmade = { task: Holder; attempt: number; made?: Context };

function made(unmade: Unmade): Context {
  unmade.made ??= makeContext(unmade.task, unmade.attempt);
  return unmade.made;
}

const ON_FIRST_USE: ProxyHandler<Unmade> = {
  get: (unmade, name) => Reflect.get(made(unmade), name),
  set: (unmade, name, value) => Reflect.set(made(unmade), name, value),
  has: (unmade, name) => name in made(unmade),
  ownKeys: (unmade) => Reflect.ownKeys(made(unmade)),
  getOwnPropertyDescriptor: (unmade, name) => Reflect.getOwnPropertyDescriptor(made(unmade), name),
};

/** Most steps never look at their context, and making one costs as much as deciding the step does. */
export function contextOf(task: Holder): Context {
  const attempt = task.visit.failures + task.visit.losses + 1;
  return new Proxy({ task, attempt }, ON_FIRST_USE) as unknown as Context;
}

function makeContext(task: Holder, attempt: number): Context {
  const { run, correlation = run, tenant, state, scope, host, environment } = task.assignment;
  const { machine, vault, services, models, pool, post } = environment;
  const { visit, meter } = task;
  let site: CallSite | undefined;
  let deeds = 0;
  let changes: Deeds | undefined;
  const context: Context = {
    run: run + scope.id,
    correlation,
    tenant,
    attempt,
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
    reserveFor: (model, amounts) => meter.reserveCall(amounts, { model, outside: true, causes: {} }),
    submit: async (mailbox, input, options = {}) => {
      const settings = new Settings(`A task for "${mailbox}"`, "invalid_option");
      settings.only(options, ["key", "priority", "budget"]);
      const { key = `${context.key}-${++deeds}`, priority } = options;
      if (task.stoppedBy) throw task.stoppedBy;
      const budget = settings.budget(options.budget);
      return post.hand(mailbox, input, {
        from: run,
        key,
        priority,
        budget,
        escrow: (wanted) => escrow(task, mailbox, wanted),
      });
    },
    notes: (role, change) =>
      change ? post.changeNotes(role, change, `${context.key}-${++deeds}`) : post.notes(role),
    memory: (space) => {
      changes ??= new Deeds(run, context.key, () => {
        if (task.stoppedBy) throw task.stoppedBy;
      });
      const { memory: store } = environment;
      return new MemorySpace(space, {
        store,
        secrets: vault.secrets,
        now: machine.now,
        tenant,
        deeds: changes,
      });
    },
    now: () => machine.now(),
    index: (name, options = {}) => {
      site ??= callSiteOf(task, context);
      const means = { store: environment.search, secrets: vault.secrets, models: models.forSearch(site) };
      return new StoredIndex(name, options, { ...means, tenant, signal: task.signal });
    },
    remaining: () => ({ ...meter.remaining(), timeMs: Math.max(0, host.deadline() - machine.now()) }),
    store: (content, mediaType = typeof content === "string" ? "text/plain" : "application/octet-stream") =>
      writeArtifact(content, mediaType, {
        secrets: vault.secrets,
        room: (bytes) => meter.room(bytes),
        write: async (chunk) => {
          const { bucket } = environment;
          const blob = bucket && !task.stoppedBy ? await bucket.stow(chunk, context.signal) : chunk;
          if (task.stoppedBy) throw task.stoppedBy;
          await host.write(blob);
        },
      }),
    read: (artifact, range) => readArtifact(vault, artifact, range),
    skip: (reason) => {
      throw new KeelsonError("skipped", reason);
    },
  };
  return context;
}
