// A plan reads from top to bottom, so its graph is one column, with jumps on the left and guards on the right.
import type { CSSProperties, ReactNode } from "react";
import type { Graph } from "../../src/client/index.ts";
import { counted, number } from "../format.ts";
import { Icon } from "../parts/icon.tsx";
import { StatusMark, toneOf } from "../parts/status.tsx";
import { Plain } from "../parts/text.tsx";
import { Lasted } from "../parts/time.tsx";
import { linkTo } from "../place.ts";
import { type Arc, arcsOf } from "./arcs.ts";

type Node = Graph["nodes"][number];

const CHIPS_IN_LINE = 3;
const LANE = 12;
const MOST_LANES = 8;

function termsOf({ definition: node }: Node): string {
  const terms = [node.kind === node.name ? "" : node.kind];
  if ("join" in node)
    terms.push(node.join.kind === "quorum" ? `quorum of ${node.join.count}` : `join ${node.join.kind}`);
  if ("of" in node && node.of) terms[0] = `${node.kind} of ${node.of}`;
  if (node.kind === "loop") terms.push(`at most ${node.max}`);
  return terms.filter(Boolean).join(" · ");
}

interface Links {
  chosen: string | undefined;
  linkToTask(task: string): string;
}

function NodeCard({ node, graph, chosen, linkToTask }: Links & { node: Node; graph: Graph }): ReactNode {
  const { name, task, visits, nested } = node;
  const status = task?.status ?? (node.definition.kind === "input" ? "done" : undefined);
  const opened = Object.values(task?.nested ?? {}).reduce((sum, count) => sum + count, 0);
  const routes = graph.edges.filter(({ from, label }) => from === name && label);
  const next = graph.nodes[graph.nodes.indexOf(node) + 1]?.name;
  const ways = routes.filter(({ to, taken }) => to !== next || (taken && nested.length === 0));
  const head = (
    <>
      <StatusMark status={status} />
      <b className="clip">{name}</b>
      <small className="muted clip">{termsOf(node)}</small>
      {visits > 1 && <span className="badge warn">{counted(visits, "visit")}</span>}
      {task?.voided && <span className="badge plain">voided</span>}
    </>
  );
  return (
    <div
      className={`node ${status ? toneOf(status) : "unreached"} ${task && task.id === chosen ? "chosen" : ""}`}
    >
      {task ? (
        <a className="node-head" href={linkToTask(task.id)} aria-current={task.id === chosen} data-row>
          {head}
        </a>
      ) : (
        <div className="node-head">{head}</div>
      )}
      {nested.length + ways.length > 0 && (
        <div className={`chips ${nested.length + ways.length > CHIPS_IN_LINE ? "many" : ""}`}>
          {nested.map((run) => (
            <a key={run.id} className="chip" href={linkTo("runs", run.id)} title={run.error ?? run.workflow}>
              <StatusMark status={run.status} />
              {run.id.slice(`${task?.id}.`.length) || run.workflow}
              {run.kind === "agent" && <Icon name="agent" />}
            </a>
          ))}
          {task && opened > nested.length && (
            <a className="chip" href={linkToTask(task.id)}>
              {number(opened - nested.length)} more
            </a>
          )}
          {ways.map(({ label, to, kind, taken }) => (
            <span key={label} className={`chip way ${taken ? "taken" : ""}`}>
              {label}: {kind === "return" ? "back to" : "on to"} {to}
            </span>
          ))}
        </div>
      )}
      {task && (
        <small className="muted amount">
          {task.usage.tokens > 0 && `${number(task.usage.tokens)} tokens · `}
          <Lasted {...task} />
        </small>
      )}
      {task?.error && (
        <p className="node-error">
          <Plain text={task.error} />
        </p>
      )}
    </div>
  );
}

function widthOf(lane: number): number {
  return LANE * (Math.min(lane, MOST_LANES) + 1.5);
}

function Arcs({ arcs, column }: { arcs: Arc[]; column: number }): ReactNode {
  return arcs.map(({ edge: { from, to, label, kind, taken }, top, bottom, lane }) => {
    const style: CSSProperties = {
      gridColumn: column,
      gridRow: `${top + 1} / ${bottom + 1}`,
      width: widthOf(lane),
    };
    const title = kind === "requires" ? `${to} requires ${from}` : `${from} to ${to}, on ${label}`;
    return (
      <div
        key={title}
        className={`arc ${kind} ${taken ? "taken" : ""}`}
        style={style}
        title={title}
        role="img"
        aria-label={title}
      />
    );
  });
}

export function GraphView({ graph, ...links }: Links & { graph: Graph }): ReactNode {
  const { nodes, edges } = graph;
  const jumps = arcsOf(
    graph,
    edges.filter(({ kind }) => kind !== "requires"),
  );
  const guards = arcsOf(
    graph,
    edges.filter(({ kind }) => kind === "requires"),
  );
  return (
    <section className="canvas" aria-label="Graph">
      <div className="graph">
        {nodes.map((node, row) => {
          const onward = edges.filter(
            ({ from, to, kind }) => kind === "onward" && from === node.name && to === nodes[row + 1]?.name,
          );
          const link = onward.some(({ taken }) => taken) ? "linked taken" : onward.length > 0 ? "linked" : "";
          return (
            <div key={node.name} className={`graph-row ${link}`} style={{ gridRow: row + 1 }}>
              <NodeCard node={node} graph={graph} {...links} />
            </div>
          );
        })}
        <Arcs arcs={jumps} column={1} />
        <Arcs arcs={guards} column={3} />
      </div>
      {guards.length > 0 && (
        <small className="muted">A dashed line joins an effect to a guard that it requires.</small>
      )}
    </section>
  );
}
