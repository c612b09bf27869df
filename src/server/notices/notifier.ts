import { setTimeout as sleep } from "node:timers/promises";
import { pacer } from "../../documents/pace.ts";
import type { Workflow } from "../../graph/program.ts";
import type { RunSummary, WaitingEffect, WaitingReview } from "../../ports/host.ts";
import { sha256 } from "../../values/digest.ts";
import { activeRuns } from "../active-runs.ts";
import type { Site } from "../options.ts";
import { NOTICE, type Notice } from "./webhook.ts";

const LEAST_PAUSE_MS = 500;
const MOST_PAUSE_MS = 30_000;
/** It rests this many times as long as it has looked, so that a large database costs no more of the server. */
const REST = 19;
/** A commit is seen a little after the time that it bears, and that by another machine's clock. */
const LATE_MS = 60_000;
/** How often every run is read, for a commit that was later even than that. */
const FULL_LOOK_MS = 3_600_000;

function noticeOf({ origins, basePath }: Site, run: RunSummary, item: WaitingReview | WaitingEffect): Notice {
  const url = origins[0] && `${origins[0].origin}${basePath}/#/inbox/${encodeURIComponent(item.id)}`;
  const terms = item.kind === "review" && { role: item.role, expiresAt: item.expiresAt };
  return {
    type: item.kind === "review" ? "review.opened" : "effect.unknown",
    timestamp: new Date().toISOString(),
    data: { id: item.id, run: run.id, workflow: run.workflow, tenant: run.tenant, ...terms, url },
  };
}

/**
 * Starts a notice's run for each open review and unknown effect, whichever process opened it. The run's key is what
 * makes it once, so this keeps nothing that matters: after a restart it reads every run again.
 */
export class Notifier {
  readonly #site: Site;
  /** The runs that changed lately, and their time of change once it can be trusted to say that they were read. */
  #read = new Map<string, { updatedAt: number; twice: boolean }>();

  constructor(site: Site) {
    this.#site = site;
  }

  /** Resolves when the server has closed. */
  async watch(): Promise<void> {
    const { closed, report } = this.#site;
    let [lookedAt, fullLookAt] = [0, -Infinity];
    while (!closed.aborted) {
      const began = Date.now();
      const isFull = began - fullLookAt > FULL_LOOK_MS;
      let pauseMs = MOST_PAUSE_MS / 10;
      try {
        await this.#look(isFull ? undefined : lookedAt - LATE_MS, began - 2 * LATE_MS);
        lookedAt = began;
        if (isFull) fullLookAt = began;
        pauseMs = isFull ? 0 : (Date.now() - began) * REST;
      } catch (error) {
        if (Object(error).code === "runtime_closed") return;
        if (!closed.aborted) report(error);
      }
      const boundedMs = Math.min(MOST_PAUSE_MS, Math.max(LEAST_PAUSE_MS, pauseMs));
      await sleep(boundedMs, undefined, { signal: closed, ref: false }).catch(() => {});
    }
  }

  async #look(since: number | undefined, lately: number): Promise<void> {
    const { runtime, closed, report } = this.#site;
    const pace = pacer(closed);
    const before = this.#read;
    this.#read = new Map();
    for await (const run of activeRuns(runtime, since)) {
      const { id, updatedAt } = run;
      // Two commits may share a millisecond, so a run is read once more before its time is trusted.
      const last = before.get(id);
      const twice = last?.updatedAt === updatedAt;
      if (!(twice && last.twice)) {
        // One damaged run must not silence the rest.
        await this.#tellOf(run).catch((error: unknown) =>
          Object(error).code === "database_corrupt" ? report(error) : Promise.reject(error),
        );
      }
      if (updatedAt > lately) this.#read.set(id, { updatedAt, twice });
      await pace();
    }
  }

  async #tellOf(run: RunSummary): Promise<void> {
    const { runtime, notices } = this.#site;
    if (run.workflow.startsWith(NOTICE)) return this.#adopt(run);
    for (const item of (await runtime.show(run.id)).waiting) {
      if (item.kind !== "review" && item.kind !== "effect") continue;
      for (const sender of notices)
        await this.#start(sender, noticeOf(this.#site, run, item), sha256(item.id));
    }
  }

  /** Starting an unfinished notice again gives the runtime the code with which to carry it on. */
  async #adopt({ workflow, key }: RunSummary): Promise<void> {
    const sender = this.#site.notices.find(({ name }) => name === workflow);
    if (sender && key !== undefined) await this.#start(sender, undefined as never, key);
  }

  async #start(sender: Workflow<Notice>, notice: Notice, key: string): Promise<void> {
    // Whoever came first gave it another timestamp.
    await this.#site.runtime
      .start(sender, notice, { key })
      .catch((error: unknown) => Object(error).code === "key_conflict" || Promise.reject(error));
  }
}
