import type { TaskReceipts } from "../ports/task.ts";
import { oneLine } from "../values/one-line.ts";
import type { Hint } from "./hints.ts";
import { indent, table } from "./terminal.ts";

const ARTIFACTS_SHOWN = 12;

/** A task's receipts, timed from when it was handed in. */
export function describeReceipts({ mailbox, correlation, id, attempts }: TaskReceipts, hint: Hint): string {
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
  const last = attempts.findLast(({ artifacts }) => Object.keys(artifacts).length > 0);
  const kept = Object.entries(last?.artifacts ?? {})
    .filter(([, { bytes }]) => bytes > 0)
    .map(([name, { bytes }]) => [`${bytes} bytes:`, hint("artifact", id, name)]);
  const more =
    kept.length > 0
      ? `\n\nKept from attempt ${last?.number}\n${indent(table(kept.slice(0, ARTIFACTS_SHOWN)))}`
      : "";
  return `${heading}\n${indent(table(rows))}${more}`;
}
