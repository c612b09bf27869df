import type { Host, RunSummary } from "../../ports/host.ts";
import { Outline } from "./outline.ts";

const KEPT_MS = 3000;
const MOST_KEPT = 4;

/** A page asks for several views of a run at once. They share one reading of its journal, as long as that has not grown. */
export function sharedOutlines(host: Host): (run: RunSummary) => Promise<Outline> {
  const kept = new Map<string, { seq: number; outline: Promise<Outline> }>();
  return ({ id, seq }) => {
    const present = kept.get(id);
    if (present?.seq === seq) return present.outline;
    const made = { seq, outline: Outline.of(host, id) };
    const forget = (): void => void (kept.get(id) === made && kept.delete(id));
    made.outline.then(() => setTimeout(forget, KEPT_MS).unref(), forget);
    kept.set(id, made);
    for (const [other] of kept) if (kept.size > MOST_KEPT) kept.delete(other);
    return made.outline;
  };
}
