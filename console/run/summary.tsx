// The three answers at the top of a run: why it is stuck, slow or costly.
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { Graph, Run, Timeline, UsageReport } from "../../src/client/index.ts";
import { capital, counted, duration, number, percent } from "../format.ts";
import { Bar, Legend } from "../parts/layout.tsx";
import { Loaded } from "../parts/states.tsx";
import { toneOf } from "../parts/status.tsx";
import { Plain } from "../parts/text.tsx";
import { When } from "../parts/time.tsx";
import { causesOf, costOf } from "./cost.tsx";
import { Standing } from "./standing.tsx";
import { largestOf, TIME_KINDS } from "./time-kinds.ts";

function Time({ timeline }: { timeline: Timeline }): ReactNode {
  const { wallMs, finished, chain } = timeline;
  const kinds = largestOf(timeline);
  const longest = chain.toSorted((a, b) => b.ms - a.ms)[0];
  return (
    <>
      <p className="figure">
        {duration(wallMs)} {!finished && <small>so far</small>}
      </p>
      <Bar
        parts={kinds.map(([kind, ms]) => [kind, ms, `${TIME_KINDS[kind]}: ${duration(ms)}`])}
        whole={wallMs}
      />
      <Legend
        entries={kinds.slice(0, 3).map(([kind, ms]) => [kind, `${TIME_KINDS[kind]} ${percent(ms, wallMs)}`])}
      />
      {longest && (
        <p className="muted">
          Longest: <b>{longest.task || "its start"}</b>, {duration(longest.ms)}
          {longest.cause && <Plain text={` (${longest.cause})`} />}
        </p>
      )}
    </>
  );
}

function Cost({ usage }: { usage: UsageReport }): ReactNode {
  const { tokens, prepared, resent, output, modelCalls } = usage;
  const [largest] = causesOf(usage);
  if (!largest)
    return (
      <>
        <p className="figure">{costOf(usage)}</p>
        <p className="muted">
          {usage.unreported > 0 ? "A worker did not say what it used." : "No model was called."}
        </p>
      </>
    );
  const parts = [
    ["first", prepared, "New input"],
    ["again", resent, "Sent again"],
    ["output", output, "Output"],
  ] as const;
  return (
    <>
      <p className="figure">
        {costOf(usage)}{" "}
        <small>
          {number(tokens)} tokens in {counted(modelCalls, "call")}
        </small>
      </p>
      <Bar parts={parts.map((part) => [...part])} whole={tokens} />
      <Legend
        entries={parts.map(([colour, amount, name]) => [colour, `${name} ${percent(amount, tokens)}`])}
      />
      <p className="muted">
        Largest: <b>{largest.cause}</b>, {percent(largest.tokens, tokens)} of the tokens
      </p>
    </>
  );
}

interface Props {
  run: Run;
  graph: Graph;
  timeline: UseQueryResult<Timeline>;
  usage: UseQueryResult<UsageReport>;
  writing: string;
}

export function Summary({ run, graph, timeline, usage, writing }: Props): ReactNode {
  return (
    <div className="summary">
      <section className={`card standing ${toneOf(run.status)}`} aria-label="Where it stands">
        <h2>Where it stands</h2>
        <p className="figure">
          {capital(run.status)}{" "}
          <small>
            {graph.run.endedAt === undefined && "last moved "}
            <When at={graph.run.endedAt ?? run.root.updatedAt} />
          </small>
        </p>
        <Standing run={run} graph={graph} />
        {writing && run.status === "running" && (
          <p className="muted">
            …<Plain text={writing} />
          </p>
        )}
      </section>
      <section className="card" aria-label="Time">
        <h2>Time</h2>
        <Loaded query={timeline}>{(data) => <Time timeline={data} />}</Loaded>
      </section>
      <section className="card" aria-label="Cost">
        <h2>Cost</h2>
        <Loaded query={usage}>{(data) => <Cost usage={data} />}</Loaded>
      </section>
    </div>
  );
}
