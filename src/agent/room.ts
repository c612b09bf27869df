import type { Allowance } from "../executor/assignment.ts";
import type { Tariff } from "./models/afford.ts";
import { BYTES_PER_TOKEN } from "./models/estimate.ts";

/** What is held back for a last answer. */
const LAST_ANSWER_TOKENS = 1024;
const LAST_ANSWER_MS = 30_000;

export type Limits = Record<"maxTurns" | "maxOutputTokens" | "contextTokens" | "maxResultBytes", number> & {
  timeMs?: number;
};

/** How much one turn may use. */
export interface Room {
  last: boolean;
  promptTokens: number;
  outputTokens: number;
  calls: number;
}

export function wholeRoom({ maxOutputTokens }: Limits): Room {
  return { last: false, promptTokens: Infinity, outputTokens: maxOutputTokens, calls: Infinity };
}

/** The room of a turn that leaves enough for a last answer after it, or else is itself the last. */
export function sparingRoom(
  limits: Limits,
  turn: number,
  input: number,
  left: Allowance,
  tariff: Tariff,
): Room {
  const { maxTurns, maxOutputTokens, maxResultBytes, timeMs = Infinity } = limits;
  const answer = Math.min(maxOutputTokens, LAST_ANSWER_TOKENS);
  const spare = tariff.after(left, input, answer);
  const last =
    turn >= maxTurns ||
    left.calls < 3 ||
    tariff.longestReply(spare, input + maxResultBytes / BYTES_PER_TOKEN) < answer ||
    left.timeMs < (timeMs === Infinity ? LAST_ANSWER_MS : timeMs / 4);
  if (!last) {
    const outputTokens = Math.min(maxOutputTokens, tariff.longestReply(spare, input));
    return { last, promptTokens: Infinity, outputTokens, calls: left.calls - 2 };
  }
  // The metered model lowers the limit of the reply to what the prompt leaves.
  const promptTokens = Math.max(tariff.longestPrompt(left, answer), tariff.longestPrompt(left, 0) * 0.75);
  return { last, promptTokens, outputTokens: maxOutputTokens, calls: 0 };
}
