import type { ReactNode } from "react";
import type { TaskDetail } from "../../src/client/index.ts";
import { Narrator } from "../../src/runtime/narrate.ts";
import { splitId } from "../../src/values/run-id.ts";
import { dollars, duration, number } from "../format.ts";
import { ArtifactView } from "../parts/artifact.tsx";
import { Attempts } from "../parts/attempts.tsx";
import { Icon } from "../parts/icon.tsx";
import { Facts, Items } from "../parts/layout.tsx";
import { Callout, Loaded } from "../parts/states.tsx";
import { StatusBadge } from "../parts/status.tsx";
import { Plain, Value } from "../parts/text.tsx";
import { Lasted, When } from "../parts/time.tsx";
import { useApi } from "../queries.ts";
import { NestedRuns } from "./nested.tsx";

const ARTIFACTS_SHOWN = 10;

export function Section({
  title,
  open = true,
  children,
}: {
  title: string;
  open?: boolean;
  children: ReactNode;
}): ReactNode {
  return (
    <details className="section" open={open}>
      <summary>{title}</summary>
      {children}
    </details>
  );
}

function Events({ task, events }: TaskDetail): ReactNode {
  const narrator = new Narrator();
  const items = events.flatMap((event) => {
    const text = narrator.tell(event)?.text;
    return text === undefined ? (
      []
    ) : (
      <>
        <small className="muted amount">+{duration(event.at - task.startedAt)}</small>
        <span>
          <Plain text={text} />
        </span>
      </>
    );
  });
  return <Items className="events" items={items} />;
}

function Detail({ detail }: { detail: TaskDetail }): ReactNode {
  const { task, output, error, attempts, artifacts } = detail;
  const { tokens, usd } = task.usage;
  return (
    <>
      <Facts
        facts={{
          Status: <StatusBadge status={task.status} />,
          Kind: task.kind,
          Started: <When at={task.startedAt} />,
          Took: <Lasted {...task} />,
          Route: task.route,
          Used: tokens > 0 && `${number(tokens)} tokens${usd > 0 ? `, ${dollars(usd)}` : ""}`,
          Voided: task.voided && "Rework or an edit went back over it",
        }}
      />
      {task.error && (
        <Callout tone="bad">
          <Plain text={task.error} />
        </Callout>
      )}
      {attempts.length > 0 && (
        <Section title="Attempts">
          <Attempts attempts={attempts} />
        </Section>
      )}
      {Object.keys(task.nested).length > 0 && (
        <Section title="Nested runs">
          <NestedRuns id={task.id} brief />
        </Section>
      )}
      {output !== undefined && (
        <Section title="Output">
          <Value value={output} />
        </Section>
      )}
      {error !== undefined && (
        <Section title="The error in full" open={false}>
          <Value value={error} />
        </Section>
      )}
      {artifacts.slice(0, ARTIFACTS_SHOWN).map((artifact) => (
        <Section
          key={artifact.digest}
          title={`Artifact ${artifact.digest.slice(0, 12)}`}
          open={artifacts.length === 1}
        >
          <ArtifactView run={task.run} artifact={artifact} />
        </Section>
      ))}
      <Section title="Events" open={output === undefined}>
        <Events {...detail} />
      </Section>
    </>
  );
}

export function TaskPanel({ id, close }: { id: string; close: string }): ReactNode {
  const detail = useApi("task", { id });
  return (
    <aside className="card stack panel floating" aria-label="Task">
      <header className="spread">
        <h2>{splitId(id).path.slice(1)}</h2>
        <a className="button quiet" href={close} aria-label="Close the task">
          <Icon name="cross" />
        </a>
      </header>
      <Loaded query={detail}>{(data) => <Detail detail={data} />}</Loaded>
    </aside>
  );
}
