import type { ReactNode } from "react";
import type { Status, TaskStatus } from "../../src/client/index.ts";
import { Icon, type IconName } from "./icon.tsx";

export type Tone = "good" | "bad" | "warn" | "busy" | "plain";

/** Each has a shape as well as a colour. */
const LOOKS: Record<TaskStatus, [Tone, IconName]> = {
  queued: ["plain", "clock"],
  sleeping: ["plain", "clock"],
  running: ["busy", "running"],
  waiting: ["warn", "waiting"],
  done: ["good", "done"],
  failed: ["bad", "failed"],
  denied: ["bad", "stopped"],
  exhausted: ["bad", "warning"],
  cancelled: ["plain", "stopped"],
  unknown: ["bad", "unknown"],
};

export function toneOf(status: TaskStatus): Tone {
  return LOOKS[status][0];
}

export function StatusMark({ status }: { status: TaskStatus | undefined }): ReactNode {
  const [tone, icon] = status ? LOOKS[status] : (["plain", "idle"] as const);
  const label = status ?? "not reached";
  return (
    <span className={`mark ${tone}`} role="img" aria-label={label} title={label}>
      <Icon name={icon} />
    </span>
  );
}

export function StatusBadge({ status }: { status: TaskStatus }): ReactNode {
  const [tone, icon] = LOOKS[status];
  return (
    <span className={`badge ${tone}`}>
      <Icon name={icon} />
      {status}
    </span>
  );
}

/** A run's status. A task may also sleep. */
export const STATUSES = Object.keys(LOOKS).filter((status) => status !== "sleeping") as Status[];

export function StatusSelect({
  status,
  choose,
}: {
  status?: Status;
  choose(status?: Status): void;
}): ReactNode {
  return (
    <select
      className="filter"
      aria-label="Status"
      value={status ?? ""}
      onChange={({ target }) => choose((target.value as Status) || undefined)}
    >
      <option value="">Any status</option>
      {STATUSES.map((each) => (
        <option key={each}>{each}</option>
      ))}
    </select>
  );
}
