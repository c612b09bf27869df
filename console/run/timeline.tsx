import { type CSSProperties, type ReactNode, useState } from "react";
import type { RequestOf, Timeline } from "../../src/client/index.ts";
import { splitId } from "../../src/values/run-id.ts";
import { duration } from "../format.ts";
import { Choices, Pager } from "../parts/controls.tsx";
import { Legend } from "../parts/layout.tsx";
import { Loaded } from "../parts/states.tsx";
import { StatusMark } from "../parts/status.tsx";
import { useApi } from "../queries.ts";
import { longWaitsOf, type Scale, scaleOf } from "./scale.ts";
import { largestOf, TIME_KINDS } from "./time-kinds.ts";

const PAGE = 200;
const TICKS = [0, 0.25, 0.5, 0.75, 1];
const VIEWS = { all: {}, critical: { critical: true }, top: { depth: 0 } };

export function timelineRequest(
  id: string,
  view: keyof typeof VIEWS = "all",
  offset = 0,
): RequestOf<"timeline"> {
  return { id, ...VIEWS[view], offset, limit: PAGE };
}

function span({ placeOf }: Scale, startMs: number, ms: number): CSSProperties {
  return {
    left: `${100 * placeOf(startMs)}%`,
    width: `${100 * (placeOf(startMs + ms) - placeOf(startMs))}%`,
  };
}

function Stretches({ links, scale }: { links: Timeline["chain"]; scale: Scale }): ReactNode {
  return links.map(({ kind, task, startMs, ms, cause }) => (
    <i
      key={`${startMs} ${task} ${kind}`}
      className={`fill-${kind} ${ms > 0 && scale.shortened.some((wait) => wait.startMs === startMs) ? "shortened" : ""}`}
      style={span(scale, startMs, ms)}
      title={[task, `${TIME_KINDS[kind]}, ${duration(ms)}`, cause].filter(Boolean).join("\n")}
    />
  ));
}

interface Props {
  id: string;
  chosen: string | undefined;
  linkToTask(task: string): string;
}

function Chart({
  timeline,
  scale,
  chosen,
  linkToTask,
}: Omit<Props, "id"> & { timeline: Timeline; scale: Scale }): ReactNode {
  const { startedAt, wallMs, chain, tasks } = timeline;
  return (
    <div className="gantt">
      <div className="gantt-row axis">
        <span />
        <span className="track">
          {TICKS.map((tick) => (
            <small key={tick}>{duration(scale.timeAt(tick))}</small>
          ))}
        </span>
        <span />
      </div>
      <div className="gantt-row whole">
        <b>Critical path</b>
        <span className="track">
          <Stretches links={chain} scale={scale} />
        </span>
        <span className="amount">{duration(wallMs)}</span>
      </div>
      {tasks.map((task) => {
        const startMs = task.startedAt - startedAt;
        const ms = (task.endedAt ?? startedAt + wallMs) - task.startedAt;
        const paths = [task.id, task.run].map((id) => splitId(id).path.slice(1));
        const isInline = task.kind === "done" && paths[1] !== "";
        const own = chain.filter((link) => link.task === paths[0] || (isInline && link.task === paths[1]));
        return (
          <a
            key={task.id}
            className={`gantt-row ${task.critical ? "critical" : ""} ${task.voided ? "voided" : ""}`}
            href={linkToTask(task.id)}
            aria-current={task.id === chosen}
            title={
              task.slackMs === undefined ? task.label : `${task.label}\nSlack: ${duration(task.slackMs)}`
            }
            data-row
          >
            <span className="line" style={{ paddingLeft: Math.min(task.depth, 6) * 12 }}>
              <StatusMark status={task.status} />
              <span className="clip">{task.label.split("/").slice(-2).join("/")}</span>
            </span>
            <span className="track">
              <i className={task.critical ? "fill-around" : "fill-aside"} style={span(scale, startMs, ms)} />
              <Stretches links={own} scale={scale} />
            </span>
            <span className="amount">{duration(ms)}</span>
          </a>
        );
      })}
    </div>
  );
}

export function TimelineView({ id, ...links }: Props): ReactNode {
  const [[view, offset], setPage] = useState<[keyof typeof VIEWS, number]>(["all", 0]);
  const [shortens, setShortens] = useState(true);
  const query = useApi("timeline", timelineRequest(id, view, offset), { keep: true });
  return (
    <Loaded query={query}>
      {(timeline) => {
        const waits = longWaitsOf(timeline);
        const gains = timeline.whatIf.filter(({ savedMs }) => savedMs > 0);
        return (
          <section className="card stack" aria-label="Timeline">
            <div className="spread wrap">
              <Choices
                label="Tasks"
                look="pills"
                choices={[
                  ["all", "All tasks"],
                  ["critical", "Critical path"],
                  ["top", "Top level"],
                ]}
                chosen={view}
                choose={(chosen) => setPage([chosen, 0])}
              />
              {waits.length > 0 && (
                <label className="line muted">
                  <input type="checkbox" checked={shortens} onChange={() => setShortens(!shortens)} />
                  Draw long waits short
                </label>
              )}
            </div>
            <Legend
              entries={[
                ...largestOf(timeline).map(([kind, ms]): [string, string] => [
                  kind,
                  `${TIME_KINDS[kind]} ${duration(ms)}`,
                ]),
                ["aside", "Off the critical path"],
              ]}
            />
            <Chart timeline={timeline} scale={scaleOf(timeline.wallMs, shortens ? waits : [])} {...links} />
            <Pager offset={offset} size={PAGE} total={timeline.total} move={(to) => setPage([view, to])} />
            {gains.length > 0 && (
              <p className="muted">
                {`At twice the speed, ${gains
                  .map(
                    ({ faster, savedMs, atLeast }) =>
                      `${Object.keys(faster).join(" and ")} would save ${atLeast ? "at least " : ""}${duration(savedMs)}`,
                  )
                  .join("; ")}.`}
              </p>
            )}
          </section>
        );
      }}
    </Loaded>
  );
}
