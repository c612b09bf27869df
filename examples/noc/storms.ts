import { digestOf } from "keelson";
import { type Alert, signatureOf } from "./alerts.ts";

/** A storm is over once its kind of alert has been silent for this long, by the log's clock. */
const QUIET_MS = 3_600_000;

/** What a batch of alerts adds to one incident. */
export interface Folded {
  incident: string;
  lines: number[];
  /** The alert that opened it, if it is new. */
  opening?: Alert;
}

export interface Storms {
  /** By signature. */
  open: Map<string, { incident: string; lastAt: number }>;
  /** What became of the latest batch. */
  latest: Folded[];
}

/** Folds a batch into the storms that are open. Where a stream is cut into batches makes no difference. */
export function fold(before: Storms | undefined, alerts: readonly Alert[]): Storms {
  const open = new Map(before?.open);
  const folded = new Map<string, Folded>();
  for (const alert of alerts) {
    const signature = signatureOf(alert);
    if (signature === undefined) continue;
    const storm = open.get(signature);
    const goesOn = storm !== undefined && Math.abs(alert.at - storm.lastAt) <= QUIET_MS;
    const incident = goesOn
      ? storm.incident
      : digestOf([signature, alert.at, alert.device, alert.message]).slice(-16);
    open.set(signature, { incident, lastAt: goesOn ? Math.max(alert.at, storm.lastAt) : alert.at });
    const entry = folded.get(incident) ?? { incident, lines: [], ...(!goesOn && { opening: alert }) };
    folded.set(incident, entry);
    entry.lines.push(alert.line);
  }
  const now = alerts.at(-1)?.at ?? -Infinity;
  for (const [signature, { lastAt }] of open) if (lastAt < now - QUIET_MS) open.delete(signature);
  return { open, latest: [...folded.values()] };
}
