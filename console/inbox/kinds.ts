import type { InboxItem } from "../../src/client/index.ts";
import type { Tone } from "../parts/status.tsx";

export const KINDS: Record<InboxItem["kind"], { name: string; tone: Tone }> = {
  review: { name: "Review", tone: "busy" },
  effect: { name: "Unknown effect", tone: "bad" },
  budget: { name: "Spent budget", tone: "warn" },
};

/** An answer that was recorded. `reopens` if the same node is about to ask again. */
export interface Outcome {
  title: string;
  reopens?: boolean;
}

/** What all the ids of one node's questions have in common. */
export function askerOf(id: string): string {
  return id.replace(/(@\d+)?(:\d+)?$/, "");
}

/** The run or nested run that a review is in. */
export function runAround(id: string): string {
  return id.replace(/\/[^/]*$/, "");
}
