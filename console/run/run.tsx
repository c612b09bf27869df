import type { ReactNode } from "react";
import type { Graph, Run } from "../../src/client/index.ts";
import { Choices, Copyable } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
import { Loaded } from "../parts/states.tsx";
import { StatusBadge } from "../parts/status.tsx";
import { Value } from "../parts/text.tsx";
import { When } from "../parts/time.tsx";
import { go, linkTo, type Query, useTitle } from "../place.ts";
import { useApi } from "../queries.ts";
import { Actions } from "./actions.tsx";
import { Cost } from "./cost.tsx";
import { GraphView } from "./graph.tsx";
import { useLive } from "./live.ts";
import { NestedRuns } from "./nested.tsx";
import { Receipts } from "./receipts.tsx";
import { Summary } from "./summary.tsx";
import { Section, TaskPanel } from "./task.tsx";
import { TimelineView, timelineRequest } from "./timeline.tsx";
import { Transcripts } from "./transcripts.tsx";

/** A wait or a dead worker writes no event, and the time that it takes still grows. */
const QUIET_MS = 10_000;

function Heading({ run, graph }: { run: Run; graph: Graph }): ReactNode {
  const { key, mailbox, correlation, parent, tenant } = run.root;
  return (
    <header className="spread wrap">
      <div className="stack tight">
        <nav className="crumbs" aria-label="Runs around this one">
          <a href={linkTo("runs")}>Runs</a>
          {graph.parents.map(({ id, workflow }) => (
            <span key={id}>
              <Icon name="onward" />
              <a href={linkTo("runs", id)}>{workflow}</a>
            </span>
          ))}
        </nav>
        <div className="line">
          <h1>{run.workflow}</h1>
          <StatusBadge status={run.status} />
          {graph.run.pattern && <span className="badge plain">{graph.run.pattern}</span>}
        </div>
        <p className="meta">
          <Copyable text={run.id} />
          <span>
            Started <When at={graph.run.startedAt} />
          </span>
          {key && <span className="clip">Key {key}</span>}
          {tenant && <span>Tenant {tenant}</span>}
          {mailbox && <a href={linkTo("runs", undefined, { mailbox })}>Mailbox {mailbox}</a>}
          {correlation && <a href={linkTo("runs", undefined, { correlation })}>Related runs</a>}
          {parent && <a href={linkTo("runs", parent)}>The run that handed it on</a>}
        </p>
      </div>
      <Actions run={run} graph={graph} />
    </header>
  );
}

function Ends({ run, graph }: { run: Run; graph: Graph }): ReactNode {
  return (
    <aside className="card stack panel" aria-label="Input and output">
      {Object.entries({ Input: graph.input, Output: run.output, Error: run.error }).map(
        ([title, value]) =>
          value !== undefined && (
            <Section key={title} title={title}>
              <Value value={value} />
            </Section>
          ),
      )}
      <small className="muted">Choose a node for its output, attempts and events.</small>
    </aside>
  );
}

const TABS = ["graph", "timeline", "transcripts", "cost", "nested", "receipts"];

export function RunPage({ id, query: { tab: asked, task } }: { id: string; query: Query }): ReactNode {
  const tab = TABS.find((each) => each === asked) ?? "graph";
  const graphing = useApi("graph", { id });
  const isOpen = graphing.data !== undefined && graphing.data.run.endedAt === undefined;
  const everyMs = isOpen ? QUIET_MS : undefined;
  const running = useApi("run", { id }, { everyMs });
  const timeline = useApi("timeline", timelineRequest(id), { everyMs });
  const usage = useApi("usage", { id });
  const writing = useLive(id, isOpen ? graphing.data?.cursor : undefined);
  useTitle(running.data?.workflow ?? "Run");
  const links = { chosen: task, linkToTask: (chosen: string) => linkTo("runs", id, { tab, task: chosen }) };
  const panel = task && <TaskPanel key={task} id={task} close={linkTo("runs", id, { tab })} />;

  const page = (run: Run, graph: Graph): ReactNode => (
    <>
      <Heading run={run} graph={graph} />
      <Summary run={run} graph={graph} timeline={timeline} usage={usage} writing={writing} />
      <Choices
        label="View"
        look="tabs"
        choices={[
          ["graph", "Graph"],
          ["timeline", "Timeline"],
          ["transcripts", "Transcripts"],
          ["cost", "Cost"],
          ["nested", "Nested runs"],
          run.root.mailbox !== undefined && ["receipts", "Receipts"],
        ]}
        chosen={tab}
        choose={(chosen) => go(linkTo("runs", id, { tab: chosen }), { replace: true })}
      />
      {tab === "graph" && (
        <div className="beside">
          <GraphView graph={graph} {...links} />
          {panel || <Ends run={run} graph={graph} />}
        </div>
      )}
      {tab === "timeline" && (
        <div className={panel ? "beside" : ""}>
          <TimelineView id={id} {...links} />
          {panel}
        </div>
      )}
      {tab === "transcripts" && <Transcripts id={id} isAgent={graph.run.kind === "agent"} />}
      {tab === "cost" && <Loaded query={usage}>{(report) => <Cost usage={report} />}</Loaded>}
      {tab === "nested" && (
        <section className="card" aria-label="Nested runs">
          <NestedRuns id={id} />
        </section>
      )}
      {tab === "receipts" && <Receipts id={run.root.id} createdAt={run.root.createdAt} />}
    </>
  );
  return (
    <div className="page">
      <Loaded query={running}>
        {(run) => <Loaded query={graphing}>{(graph) => page(run, graph)}</Loaded>}
      </Loaded>
    </div>
  );
}
