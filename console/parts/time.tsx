import { type ReactNode, useSyncExternalStore } from "react";
import { duration } from "../format.ts";

const listeners = new Set<() => void>();
let now = Date.now();
setInterval(() => {
  now = Date.now();
  for (const listener of listeners) listener();
}, 1000);

function onTick(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Draws again only when the words change. */
function useWords(wordsAt: (now: number) => string): string {
  return useSyncExternalStore(onTick, () => wordsAt(now));
}

export function When({ at }: { at: number }): ReactNode {
  const words = useWords((present) => {
    const ms = Math.abs(present - at);
    if (ms < 5000) return "just now";
    const rough = duration(ms).split(" ", 2).join(" ").replace(/\.\d/, "");
    return at < present ? `${rough} ago` : `in ${rough}`;
  });
  const date = new Date(at);
  return (
    <time dateTime={date.toJSON()} title={date.toLocaleString()}>
      {words}
    </time>
  );
}

/** How long something took, or has taken so far. */
export function Lasted({ startedAt, endedAt }: { startedAt: number; endedAt?: number }): ReactNode {
  return useWords((present) => duration((endedAt ?? present) - startedAt));
}
