import { type ReactNode, useState } from "react";
import type { MailboxInfo } from "../../src/client/index.ts";
import { duration, number } from "../format.ts";
import { Dialog } from "../parts/dialog.tsx";
import { Bar, Legend, Table } from "../parts/layout.tsx";
import { StartForm } from "../parts/start-form.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { linkTo, useTitle } from "../place.ts";
import { api, POLL_MS, permissions, useApi } from "../queries.ts";

const STATES = [
  ["queued", "queue"],
  ["running", "step"],
  ["waiting", "human"],
] as const;
const HEADINGS = [
  "Mailbox",
  "Depth",
  ">Queued",
  ">Running",
  ">Waiting",
  ">Pick-up, median",
  ">95th percentile",
  ">Slowest",
  "",
];

function depthOf({ queued, running, waiting }: MailboxInfo): number {
  return queued + running + waiting;
}

function Row({ info, deepest, submit }: { info: MailboxInfo; deepest: number; submit(): void }): ReactNode {
  const { mailbox, pickup } = info;
  return (
    <tr>
      <td>
        <a href={linkTo("runs", undefined, { mailbox })} data-row>
          <b>{mailbox}</b>
        </a>
      </td>
      <td className="chart narrow">
        <Bar parts={STATES.map(([state, colour]) => [colour, info[state], state])} whole={deepest} />
      </td>
      {STATES.map(([status]) => (
        <td key={status} className="amount muted">
          {info[status] === 0 ? (
            0
          ) : (
            <a href={linkTo("runs", undefined, { mailbox, status })}>{number(info[status])}</a>
          )}
        </td>
      ))}
      {(["medianMs", "p95Ms", "maxMs"] as const).map((measure) => (
        <td key={measure} className="amount" title={pickup && `Over the latest ${pickup.tasks}`}>
          {pickup ? duration(pickup[measure]) : "–"}
        </td>
      ))}
      <td className="amount">
        {permissions().operate && (
          <button type="button" aria-label={`Submit a task to ${mailbox}`} onClick={submit}>
            Submit
          </button>
        )}
      </td>
    </tr>
  );
}

export function Mailboxes(): ReactNode {
  useTitle("Mailboxes");
  const query = useApi("mailboxes", {}, { everyMs: POLL_MS });
  const [chosen, choose] = useState<MailboxInfo>();
  return (
    <div className="page">
      <header className="spread wrap">
        <div className="stack tight">
          <h1>Mailboxes</h1>
          <p className="muted">
            Pick-up is the time from being handed in to being claimed, over the latest tasks.
          </p>
        </div>
        <Legend entries={STATES.map(([state, colour]) => [colour, state])} />
      </header>
      <section className="card flush" aria-label="Mailboxes">
        <Loaded query={query}>
          {({ mailboxes }) =>
            mailboxes.length === 0 ? (
              <Empty icon="mailboxes" title="There are no mailboxes">
                Declare them in <code>keelson.config.ts</code>, and serve that file.
              </Empty>
            ) : (
              <Table headings={HEADINGS}>
                {mailboxes.map((info) => (
                  <Row
                    key={info.mailbox}
                    info={info}
                    deepest={Math.max(...mailboxes.map(depthOf))}
                    submit={() => choose(info)}
                  />
                ))}
              </Table>
            )
          }
        </Loaded>
      </section>
      {chosen && (
        <Dialog title={`A task for ${chosen.mailbox}`} onClose={() => choose(undefined)}>
          <StartForm
            schema={chosen.input}
            label="Submit the task"
            start={(request) => api.submit({ mailbox: chosen.mailbox, ...request })}
          />
        </Dialog>
      )}
    </div>
  );
}
