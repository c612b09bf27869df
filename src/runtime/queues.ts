import { narrower } from "../core/envelope.ts";
import { KeelsonError } from "../core/error.ts";
import type { Limits } from "../core/plan.ts";
import { parse } from "../graph/schema.ts";
import { Settings } from "../graph/settings.ts";
import { tenantOf } from "../graph/stored-name.ts";
import type { Handover, Submitted } from "../ports/post.ts";
import type { Change, RunIdentity } from "../ports/store.ts";
import { digestOf } from "../values/digest.ts";
import type { Blob } from "../values/vault.ts";
import type { Served } from "./catalog.ts";
import type { SubmitOptions } from "./options.ts";
import { Replica } from "./replica.ts";
import type { Runs } from "./runs.ts";
import { keyOf, runWithKey } from "./starter.ts";

/** Tasks that hand tasks on must come to an end, even where nothing has a budget. */
const MAX_HANDOVERS = 32;

/** A mailbox, as the host knows it. */
export interface Queue {
  name: string;
  served: Served;
  concurrency: number;
  /** The least time from one task's start to the next's. */
  gapMs: number;
  /** Its share of a busy worker. */
  weight: number;
}

interface Order
  extends Pick<RunIdentity, "tenant" | "key" | "correlation" | "priority" | "parent" | "origin"> {
  input: unknown;
  budget?: () => Promise<Limits | undefined>;
}

/** Puts tasks into mailboxes. A task is a run that no worker holds until its mailbox admits it. */
export class Queues {
  readonly all: ReadonlyMap<string, Queue>;
  readonly #runs: Runs;

  constructor(runs: Runs, queues: readonly Queue[]) {
    this.#runs = runs;
    this.all = new Map(queues.map((queue) => [queue.name, queue]));
  }

  named(mailbox: string): Queue {
    const queue = this.all.get(mailbox);
    if (queue) return queue;
    const names = [...this.all.keys()].join(", ");
    const remedy = names
      ? `There are: ${names}.`
      : "Declare it in keelson.config.ts, or in createRuntime({ mailboxes }).";
    throw new KeelsonError("not_found", `There is no mailbox ${JSON.stringify(mailbox)}. ${remedy}`);
  }

  async submit(mailbox: string, input: unknown, options: SubmitOptions): Promise<Submitted> {
    const [result] = await this.submitAll(mailbox, [{ input, ...options }]);
    if (result instanceof KeelsonError) throw result;
    return result as Submitted;
  }

  /** Stores them in one synced commit. A task that is refused is an error in its place, and stops no other. */
  async submitAll(
    mailbox: string,
    tasks: readonly (SubmitOptions & { input: unknown })[],
  ): Promise<(Submitted | KeelsonError)[]> {
    const settings = new Settings(`A task for "${mailbox}"`, "invalid_option");
    const orders = tasks.map((task): Order => {
      settings.only(task, ["input", "key", "correlation", "priority", "budget", "origin", "tenant"]);
      const budget = settings.budget(task.budget);
      return { ...task, budget: async () => budget };
    });
    return this.#enqueue(this.named(mailbox), orders);
  }

  async hand(
    mailbox: string,
    input: unknown,
    { from, key, priority, budget, escrow }: Handover,
  ): Promise<Submitted> {
    const queue = this.named(mailbox);
    const giver = await this.#runs.record(from);
    let depth = 1;
    for (let at = giver; at.parent !== undefined; at = await this.#runs.record(at.parent)) depth++;
    if (depth > MAX_HANDOVERS)
      throw new KeelsonError(
        "budget_exhausted",
        `A task may be handed on ${MAX_HANDOVERS} times in a row, and no more.`,
      );
    const wanted = narrower(budget, queue.served.plan.flows[0]?.budget);
    const order = {
      input,
      key,
      priority,
      parent: from,
      correlation: giver.correlation ?? from,
      origin: giver.origin,
      tenant: giver.tenant,
    };
    const [result] = await this.#enqueue(queue, [{ ...order, budget: () => escrow(wanted) }]);
    if (result instanceof KeelsonError) throw result;
    return result as Submitted;
  }

  async #enqueue(queue: Queue, orders: readonly Order[]): Promise<(Submitted | KeelsonError)[]> {
    const { served } = queue;
    const blobs: Blob[] = served.planStored ? [] : [served.planBlob];
    const prepared: (Submitted | Change | KeelsonError)[] = [];
    for (const order of orders) prepared.push(await this.#prepare(queue, order, blobs).catch(refusalIn));
    const changes = prepared.filter((each) => "after" in each);
    if (changes.length === 0) return prepared as (Submitted | KeelsonError)[];
    const taken = await this.#runs.store.commit({ worker: "", leaseMs: 0, blobs, changes, sync: true });
    served.planStored = true;
    const stored = new Set(changes.filter((_, index) => taken[index]));
    for (const change of stored) this.#runs.announce(change);
    return Promise.all(
      prepared.map(async (each) => {
        if (!("after" in each)) return each;
        if (stored.has(each)) return { id: each.run, created: true };
        // Someone else took the key first, or its giver has just been cancelled.
        const id = await runWithKey(this.#runs.store, each.create as RunIdentity).catch(refusalIn);
        if (id === undefined)
          return new KeelsonError("cancelled", "The run that hands it on has been cancelled.");
        return typeof id === "string" ? { id, created: false } : id;
      }),
    );
  }

  async #prepare({ name: mailbox, served }: Queue, order: Order, blobs: Blob[]): Promise<Submitted | Change> {
    const { vault, store, machine } = this.#runs;
    const settings = new Settings(`A task for "${mailbox}"`, "invalid_option");
    const { input, priority = 0, parent, origin } = order;
    if (!Number.isSafeInteger(priority)) settings.refuse("priority must be a whole number.");
    const key = keyOf(order.key, settings, vault.secrets);
    const tenant = tenantOf(order.tenant, settings, vault.secrets);
    const keyed = {
      workflow: served.name,
      tenant,
      key,
      inputDigest: key && digestOf(input, { name: "input" }),
    };
    const known = await runWithKey(store, keyed);
    if (known !== undefined) return { id: known, created: false };

    const correlation = keyOf(order.correlation, settings, vault.secrets, "a correlation id");
    const parsed = await parse(
      served.code[0]?.[0]?.schema,
      input,
      "invalid_input",
      `The task for "${mailbox}"`,
    );
    const packed = await vault.packInput(parsed);
    const budget = await order.budget?.();
    for (const blob of packed.blobs) blobs.push(blob);
    const [id, createdAt] = [machine.newRunId(), machine.now()];
    const lineage = {
      mailbox,
      priority,
      parent,
      correlation: correlation ?? id,
      origin: origin && vault.secrets.redact(origin),
    };
    const replica = new Replica(
      { id, ...keyed, ...lineage, plan: served.planBlob.hash, shape: served.shape, createdAt },
      served.plan,
    );
    replica.decide({ type: "begin", input: packed.ref, budget }, createdAt);
    return replica.seal(createdAt, true);
  }
}

/** What is wrong with one task. A failure of the database is everyone's. */
function refusalIn(error: unknown): KeelsonError {
  if (error instanceof KeelsonError && !/^(database_|disk_full)/.test(error.code)) return error;
  throw error;
}
