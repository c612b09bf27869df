import { appendFileSync } from "node:fs";
import { onTestFinished } from "vitest";
import { keelson, startWorker } from "../support/processes.ts";
import { linesOf } from "../support/scratch.ts";

/** One keyed run of a fixture workflow, for real processes to work on, and the log of what they really did. */
export function stage({ newPlace, newFile }, name, extra = {}, atEnd = onTestFinished) {
  const [log, place] = [newFile(), newPlace()];
  const start = (more = {}) => {
    const worker = startWorker({ ...place, name, input: { log }, ...extra, ...more });
    atEnd(() => void worker.child.kill("SIGKILL"));
    return worker;
  };
  return {
    place,
    start,
    run: (more?) => start(more).ended,
    command: (...words) => keelson([...words, "--db", place.db, "--json"]),
    lines: () => linesOf(log),
    write: (line) => appendFileSync(log, `${line}\n`),
  };
}
