// Network operations: folds a batch of alerts into incidents, and hands each new one to the workers.
import { join, resolve } from "node:path";
import { mailbox, workflow } from "keelson";
import { readDocument } from "keelson/documents";
import type { ExploreOptions } from "keelson/testing";
import { z } from "zod";
import { knownRating, PRIORITIES, parseAlert, ratingByLevel } from "./alerts.ts";
import { Api } from "./devices.ts";
import incident from "./incident.ts";
import { fold, type Storms } from "./storms.ts";

const Batch = z.strictObject({
  /** A log's path, or some of its lines. */
  log: z.union([
    z
      .string()
      .min(1)
      .transform((path) => resolve(path)),
    z.array(z.string()),
  ]),
  firstLine: z.int().default(1),
  /** The device API. Without it nothing is probed or mended. */
  devices: Api.optional(),
});

export async function linesOf(log: string): Promise<string[]> {
  const reading = await readDocument(log);
  if (reading.status === "unread") throw new Error(`Cannot read ${log}: ${reading.reason}.`);
  return reading.document.text.split("\n");
}

const alerts = workflow("alerts", { input: Batch })
  .step("folded", async ({ input: { log, firstLine } }, context) => {
    const lines = typeof log === "string" ? await linesOf(log) : log;
    const parsed = lines.map((text, index) => parseAlert(text, firstLine + index));
    const read = parsed.filter((alert) => alert !== undefined);
    const unread = lines.flatMap((text, index) =>
      parsed[index] || text.trim() === "" ? [] : firstLine + index,
    );
    if (typeof log === "string" && read.length === 0)
      throw new Error(`No line of ${log} begins with a time and a level. The README has the two forms.`);
    const { latest } = await context.memory<Storms>("noc").update("storms", (storms) => fold(storms, read));
    return { latest, unread };
  })
  .step("incidents", async ({ input: { devices }, folded }, { submit }) => {
    const incidents = [];
    for (const { incident: id, lines, opening } of folded.latest) {
      if (opening) {
        const { line: _, ...alert } = opening;
        const priority = -PRIORITIES.indexOf((knownRating(alert) ?? ratingByLevel(alert)).priority) || 0;
        await submit("incidents", { id, alert, devices }, { key: id, priority });
      }
      incidents.push({ id, lines });
    }
    return incidents;
  })
  .done(({ folded, incidents }) => ({ incidents, unread: folded.unread }));

export default alerts;

export const options = {
  mailboxes: {
    // One batch at a time, so that storms are folded in the order of the stream.
    alerts: mailbox({ workflow: alerts, concurrency: 1, priority: 3 }),
    incidents: mailbox({ workflow: incident, concurrency: 64 }),
  },
};

export const exploration: ExploreOptions = {
  inputs: [{ log: join(import.meta.dirname, "sample/alerts.log") }],
};
