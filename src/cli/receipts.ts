import type { TaskReceipts } from "../ports/task.ts";
import { oneLine } from "../values/one-line.ts";
import { indent, table } from "./terminal.ts";

/** A task's receipts, timed from when it was handed in. */
export function describeReceipts({ mailbox, correlation, id, attempts }: TaskReceipts): string {
  const start = attempts[0]?.receipts[0]?.at ?? 0;
  const rows = attempts.flatMap(({ number, receipts }) =>
    receipts.map(({ state, at, worker, pid, note }, index) => [
      index === 0 ? `attempt ${number}` : "",
      `+${((at - start) / 1000).toFixed(3)} s`,
      state,
      [worker && `by ${worker}`, pid && `as process ${pid}`, note && oneLine(note, 200)]
        .filter(Boolean)
        .join(", "),
    ]),
  );
  const heading = `Handed to "${mailbox}" at ${new Date(start).toISOString()}${correlation === id ? "" : `, as part of ${correlation}`}`;
  return `${heading}\n${indent(table(rows))}`;
}
