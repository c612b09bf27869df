import { KeelsonError } from "../core/error.ts";
import { hasEnded } from "../core/ref.ts";
import { shapeDifference } from "../core/shape.ts";
import { sleep } from "../executor/sleep.ts";
import type { RunResult } from "../ports/host.ts";
import type { RunRecord } from "../ports/store.ts";
import { type Catalog, hostOf, type Served } from "./catalog.ts";
import type { Helm } from "./driver.ts";
import type { Runs } from "./runs.ts";
import { resultOf, show } from "./views.ts";
import type { Worker } from "./worker.ts";

/** How often a caller looks at a run that another worker is driving. */
const WAIT_MS = 50;
/** How long a caller waits for a worker of another host to take up a run that is due. */
const PICK_UP_MS = 5000;

/** Stays with a run for a caller who awaits its result. */
export class Follower {
  readonly #runs: Runs;
  readonly #catalog: Catalog;
  readonly #worker: Worker;

  constructor(runs: Runs, catalog: Catalog, worker: Worker) {
    this.#runs = runs;
    this.#catalog = catalog;
    this.#worker = worker;
  }

  /** Drives a run, or watches whoever does, until it ends or needs a person. */
  async carryOn(id: string, preferred?: Served, begun?: Helm): Promise<RunResult> {
    const { machine } = this.#runs;
    const began = machine.now();
    let driver = begun;
    // The first claim is made even if nothing is due, so that unknown effects are looked up once more.
    let early = !begun;
    for (;;) {
      if (driver) {
        const parting = await this.#worker.heeding(driver, driver.parted);
        if (parting.reason === "failed") throw parting.error;
        if (parting.reason === "released" && parting.replica.state.ending)
          return resultOf(this.#runs, parting.replica);
      }
      this.#worker.assertOpen();
      const record = await this.#runs.record(id);
      if (hasEnded(record.status)) return show(this.#runs, id);
      const ours = hostOf(record) === this.#catalog.host;
      const served = preferred?.shape === record.shape ? preferred : this.#catalog.codeFor(record);
      driver = served && (await this.#worker.take(id, served, early));
      early = false;
      if (driver) continue;

      const attended = this.#runs.isAttended(record);
      // A task is run by whichever process serves its mailbox.
      const forsaken = !attended && record.mailbox === undefined;
      if (forsaken && ours && !served) return this.#strand(record);
      if (record.status === "waiting" && !attended) {
        const result = await show(this.#runs, id);
        if (result.status !== "running" && result.status !== "queued") return result;
      }
      if (
        forsaken &&
        !ours &&
        Math.max(began, record.updatedAt, record.dueAt ?? 0) + PICK_UP_MS < machine.now()
      ) {
        const message = `${id} belongs to ${hostOf(record) ?? "the SQL host"}, and no worker there has taken it up. Start one that has the workflow "${record.workflow}".`;
        throw new KeelsonError("workflow_missing", message);
      }
      await sleep(machine, WAIT_MS);
    }
  }

  /** Leaves a run that this worker has no code for, saying why in its journal if the code has changed. */
  async #strand(record: RunRecord): Promise<RunResult> {
    const present = this.#catalog.named(record.workflow);
    if (present) {
      const difference = shapeDifference(await this.#runs.currentPlan(record), present.plan);
      await this.#runs.amend(record.id, [{ type: "strand", difference }]);
    } else if (record.status !== "waiting") {
      const message = `${record.id} needs the workflow "${record.workflow}". Pass it in createRuntime({ workflows }).`;
      throw new KeelsonError("workflow_missing", message);
    }
    return show(this.#runs, record.id);
  }
}
