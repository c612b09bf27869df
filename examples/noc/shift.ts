// Plays a log through the mailboxes, with as many workers as the queue calls for, and reports from the journals.
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime, digestOf, type ModelChoice, type Runtime } from "keelson";
import { observabilityHarness } from "keelson/patterns";
import { knownRating, parseAlert } from "./alerts.ts";
import type { Simulator } from "./simulator.ts";
import { options } from "./workflow.ts";

const BATCH_LINES = 250;
const SLOTS = 4;
const MOST_WORKERS = 4;
const POLL_MS = 100;

const harness = observabilityHarness("noc", {
  alerts: { failed: ({ status }) => status === "failed" || status === "exhausted" },
});

export interface Shift {
  incidents: { id: string; lines: number[]; status: string; priority?: string; why?: string }[];
  /** Lines in no known form. */
  unread: number[];
  pages: number;
  remedies: number;
  /** The size of the pool, each time that it changed. */
  workers: number[];
  /** From the harness: runs that failed, and journals that do not verify. */
  alarms: string[];
}

/** Works until the queues are empty. It takes on a worker for every few tasks in them, and lets one go as they drain. */
async function drain(desk: Runtime, hire: () => Promise<Runtime>): Promise<number[]> {
  const pool: Runtime[] = [];
  const sizes: number[] = [];
  try {
    for (;;) {
      const depth = (await desk.mailboxes()).reduce((sum, { queued, running }) => sum + queued + running, 0);
      if (depth === 0) return sizes;
      const wanted = Math.min(MOST_WORKERS, Math.ceil(depth / SLOTS));
      while (pool.length < wanted) {
        pool.push(await hire());
        await pool.at(-1)?.work({ slots: SLOTS });
      }
      if (pool.length > wanted) await pool.pop()?.close({ grace: "5m" });
      if (pool.length !== sizes.at(-1)) sizes.push(pool.length);
      await sleep(POLL_MS);
    }
  } finally {
    await Promise.all(pool.map((worker) => worker.close()));
  }
}

/** Gives each simulated device the fault that its alerts speak of. */
export function stage(lines: readonly string[], simulator: Simulator): void {
  for (const alert of lines.map(parseAlert)) {
    const symptom = alert && knownRating(alert)?.symptom;
    if (alert && symptom && symptom !== "none") simulator.inject(alert.device, symptom);
  }
}

/** `db` must be a file or a server, since the workers share it. */
export async function playShift(
  lines: readonly string[],
  setup: { db: string; devices: string; model?: ModelChoice },
): Promise<Shift> {
  const { devices, ...where } = setup;
  const open = (): Promise<Runtime> => createRuntime({ ...options, ...where, adopt: false });
  const desk = await open();
  try {
    const batches: string[] = [];
    for (let start = 0; start < lines.length; start += BATCH_LINES) {
      const batch = { log: lines.slice(start, start + BATCH_LINES), firstLine: start + 1, devices };
      batches.push((await desk.submit("alerts", batch, { key: digestOf(batch) })).id);
    }
    const workers = await drain(desk, open);

    const shift: Shift = { incidents: [], unread: [], pages: 0, remedies: 0, workers, alarms: [] };
    const linesOf = new Map<string, number[]>();
    for (const batch of batches) {
      const { output, error } = await desk.show(batch);
      if (error) shift.alarms.push(`${batch}: ${error.message}`);
      const { incidents = [], unread = [] } = Object(output) as {
        incidents?: Shift["incidents"];
        unread?: number[];
      };
      shift.unread.push(...unread);
      for (const { id, lines: more } of incidents) linesOf.set(id, [...(linesOf.get(id) ?? []), ...more]);
    }
    for (const [id, folded] of linesOf) {
      const [task] = await desk.list({ mailbox: "incidents", key: id });
      if (!task) {
        shift.alarms.push(`The incident ${id} has no task.`);
        continue;
      }
      const { status, output, waiting } = await desk.show(task.id);
      const [review] = waiting.filter((each) => each.kind === "review");
      const {
        priority,
        why,
        status: outcome = review ? "paged" : status,
      } = Object(output ?? review?.payload);
      shift.incidents.push({ id, lines: folded, status: outcome, priority, why });
      const { totals, alerts } = await harness.inspect(desk, task.id);
      shift.pages += totals.reviews;
      shift.remedies += totals.effects;
      shift.alarms.push(...alerts.map(({ run, message }) => `${run}: ${message}`));
    }
    return shift;
  } finally {
    await desk.close();
  }
}
