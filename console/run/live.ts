import { useEffect, useState, useSyncExternalStore } from "react";
import { splitId } from "../../src/values/run-id.ts";
import { api, refreshRun } from "../queries.ts";

const LEAST_PAUSE_MS = 250;
/** After reading a run it rests this many times as long, so that watching a large run does not slow it. */
const REST = 3;
const TAIL = 300;

function onVisibility(listener: () => void): () => void {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

/** Gives a function that asks for `act`. Requests that come while it acts or rests are served once, afterwards. */
function paced(act: () => Promise<void>): () => void {
  let [isWanted, isBusy] = [false, false];
  return async () => {
    isWanted = true;
    if (isBusy) return;
    isBusy = true;
    while (isWanted) {
      isWanted = false;
      const began = performance.now();
      await act();
      const pauseMs = Math.max(LEAST_PAUSE_MS, (performance.now() - began) * REST);
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
    isBusy = false;
  };
}

/**
 * Keeps all that is shown of a run up to date from its events, and gives the end of what a model is writing. A hidden
 * tab lets its stream go, since a browser has only six connections to a server.
 */
export function useLive(id: string, cursor: string | undefined): string {
  const isVisible = useSyncExternalStore(onVisibility, () => !document.hidden);
  const [writing, setWriting] = useState("");
  const isOn = isVisible && cursor !== undefined;
  // biome-ignore lint/correctness/useExhaustiveDependencies: a later cursor is one that this stream has passed.
  useEffect(() => {
    if (!isOn) return;
    const stopping = new AbortController();
    const refresh = paced(() => refreshRun(id));
    const follow = async (): Promise<void> => {
      for await (const item of api.events({ id: splitId(id).run, cursor }, stopping)) {
        if (item.type === "text") setWriting((before) => (before + item.text).slice(-TAIL));
        if (item.type !== "event") continue;
        if (item.event.type === "attempt.succeeded") setWriting("");
        refresh();
      }
    };
    follow().then(refresh, refresh);
    return () => stopping.abort();
  }, [id, isOn]);
  return writing;
}
