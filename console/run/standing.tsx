import type { ReactNode } from "react";
import { decode, type Graph, type Run, type Waiting } from "../../src/client/index.ts";
import { nodeIn, number } from "../format.ts";
import { Items } from "../parts/layout.tsx";
import { Plain } from "../parts/text.tsx";
import { When } from "../parts/time.tsx";
import { linkTo } from "../place.ts";

const WAITS_SHOWN = 3;

function waitOf(item: Waiting): ReactNode {
  const node = <b>{nodeIn(item.id)}</b>;
  const answer = (label: string): ReactNode => <a href={linkTo("inbox", item.id)}>{label} →</a>;
  switch (item.kind) {
    case "review":
      return (
        <>
          {node} needs a review{item.role && ` by the role ${item.role}`}. {answer("Review it")}
        </>
      );
    case "effect":
      return (
        <>
          The outcome of {node} is unknown. {answer("Resolve it")}
        </>
      );
    case "budget":
      return (
        <>
          <Plain text={item.reason} /> {answer("Raise the budget")}
        </>
      );
    case "signal":
      return (
        <>
          {node} waits for the signal {item.signals.join(item.for === "all" ? " and " : " or ")}
          {item.until && (
            <>
              , and moves on <When at={item.until} />
            </>
          )}
          .
        </>
      );
    case "resource":
      return (
        <>
          {node} waits for {item.resource}, which{" "}
          <a href={linkTo("runs", item.heldBy.split("/")[0])}>another run</a> holds.
        </>
      );
    case "version":
      return (
        <>
          No worker has this version of the workflow: <Plain text={item.difference} />
        </>
      );
  }
}

function workOf({ status, root }: Run, graph: Graph | undefined): ReactNode {
  const task = graph?.nodes.find((node) => node.task && node.task.endedAt === undefined)?.task;
  const at = task ? <b>{task.node}</b> : "its next step";
  if (task?.status === "sleeping") return <>It sleeps at {at}, until a timer or another attempt is due.</>;
  if (status === "running" && !root.attended) return <>Its worker is gone. It waits at {at} for another.</>;
  if (status === "queued" && !graph) return "It waits for a worker or a timer.";
  if (status === "queued")
    return (
      <>
        No worker has taken it up{root.mailbox && ` from the mailbox ${root.mailbox}`}. It is at {at}.
      </>
    );
  const counts = Object.entries(task?.nested ?? {}).map(([each, count]) => `${number(count)} ${each}`);
  return (
    <>
      It is working on {at}
      {counts.length > 0 && `: ${counts.join(", ")}`}.
    </>
  );
}

/** In a sentence or three, what holds a run up or how it ended. */
export function Standing({ run, graph }: { run: Run; graph?: Graph }): ReactNode {
  const { status, waiting, waitingCount, error } = run;
  if (status === "done") return <p>It is done, and its output was accepted.</p>;
  if (error !== undefined) {
    const { message, node } = Object(decode(error));
    return (
      <p className="bounded">
        {node && <b>{String(node)}: </b>}
        <Plain text={String(message)} />
      </p>
    );
  }
  const items = waiting.slice(0, WAITS_SHOWN).map(waitOf);
  if (waitingCount > WAITS_SHOWN) items.push(`And ${number(waitingCount - WAITS_SHOWN)} more.`);
  if (status === "running" || status === "queued") items.unshift(workOf(run, graph));
  return <Items className="sentences" items={items} />;
}
