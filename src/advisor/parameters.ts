import type { PatternId } from "./catalogue.ts";
import type { BoundJob } from "./job.ts";
import { bandOf, MINUTE_MS } from "./laws.ts";

/** Options for a pattern's function, as plain data. A `bias` says which error to prefer; its `rank` is yours to write. */
export type PatternParameters = Record<
  string,
  string | number | Record<string, unknown> | Record<string, unknown>[]
>;

/** No brief holds more than this many items or briefs. */
const SPAN = 25;

function duration(ms: number): string {
  if (ms >= MINUTE_MS && ms % MINUTE_MS === 0) return `${ms / MINUTE_MS}m`;
  return ms >= 1000 ? `${Math.floor(ms / 1000)}s` : `${Math.max(1, Math.floor(ms))}ms`;
}

/** From the top. Each level's briefs hold `SPAN` of those beneath, and the last holds items. */
function levelsFor(items: number): Record<string, unknown>[] {
  const sizes = [SPAN];
  while (items > SPAN * (sizes[0] as number)) sizes.unshift(SPAN * (sizes[0] as number));
  // One brief at a time, with all the workers on it, keeps to the concurrency that the estimate assumes.
  return sizes.map((size, index) => ({ name: `level-${index + 1}`, size, concurrency: 1 }));
}

/** The fifth law: the same pattern, set for this job's time, volume and errors. */
export function parametersFor(id: PatternId, job: BoundJob): PatternParameters {
  const { timeMs, volume, missCost, falseAlarmCost, itemTokens } = job;
  const band = bandOf(timeMs).name;
  const by = <T>(seconds: T, minutes: T, hours: T, days: T): T => ({ seconds, minutes, hours, days })[band];
  const within = duration(Math.min(timeMs / 2, by(1, 1, 5, 30) * MINUTE_MS));
  const items = volume === "stream" ? 1 : volume;
  const concurrency = Math.min(items, job.concurrency);
  const tokens = Math.ceil(by(2, 3, 4, 8) * Math.max(itemTokens, 1000));
  switch (id) {
    case "context-triage":
    case "multi-modal-fusion":
      return { tokens };
    case "semantic-compaction":
      return { compactAt: 0.7, compactTo: 0.4 };
    case "progressive-discovery":
      return { maxCycles: by(1, 3, 5, 10), breadth: 3 };
    case "rag-pipeline":
      return { limit: by(5, 10, 20, 40), tokens };
    case "failure-journal":
      return { maxAttempts: by(1, 2, 3, 5) };
    case "self-heal-loop":
      return { maxRepairs: by(1, 2, 3, 5) };
    case "chain-of-thought":
      return { effort: by("low", "medium", "medium", "high") };
    case "complexity-based-routing":
      return {
        maxOutputTokens: {
          direct: 500,
          reasoned: 8000,
          ...(band === "hours" || band === "days" ? { extended: 64_000 } : {}),
        },
      };
    case "parallel-exploration":
    case "parallel-reflection":
    case "reflection-routing":
      return { within };
    case "iterative-hypothesis-testing":
      return { maxProbes: by(2, 4, 8, 16) };
    case "prompt-chaining":
      return { maxRetries: by(1, 2, 2, 3) };
    case "tool-dispatch":
      return { maxCalls: by(2, 4, 8, 16) };
    case "plan-and-execute":
      return { maxPlans: by(1, 2, 3, 5), maxSteps: by(5, 10, 20, 100) };
    case "react-loop":
      return { maxTurns: by(4, 10, 30, 100) };
    case "guardrail-sandwich":
      return { checkTimeout: within };
    case "generator-critic":
      return {
        maxRounds: by(2, 2, 3, 5),
        within,
        ...(missCost === falseAlarmCost
          ? {}
          : {
              threshold: Math.min(
                0.999,
                Math.max(0.001, Number((missCost / (missCost + falseAlarmCost)).toFixed(3))),
              ),
              bias: { toward: missCost > falseAlarmCost ? "a false alarm" : "a miss" },
            }),
      };
    case "adversarial-review":
      return { maxRounds: by(1, 2, 3, 5), within };
    case "fan-out-gather":
      return { concurrency };
    case "hierarchical-delegation":
      return { levels: levelsFor(items), concurrency: Math.min(concurrency, SPAN) };
    case "approval-gate":
      return {
        mode: job.authority.length > 1 ? "rules" : "ask-always",
        approvers: { expires: by("10m", "1h", "1d", "3d") },
      };
    case "blast-radius-control":
      // At first, one item in ten may be acted on unasked.
      return {
        limits: {
          actions: { max: Math.ceil((job.rate === undefined ? items : 60 * job.rate) / 10), per: "1h" },
        },
      };
    case "progressive-commitment":
      return { promoteAfter: { trials: 20, agreement: 0.95 } };
    default:
      return {};
  }
}
