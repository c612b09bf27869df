import { type ReactNode, useEffect, useState } from "react";
import type { RunSummary } from "../../src/client/index.ts";
import { hasEnded } from "../../src/core/ref.ts";
import { Icon } from "../parts/icon.tsx";
import { Table } from "../parts/layout.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { STATUSES, StatusBadge, StatusSelect } from "../parts/status.tsx";
import { Lasted, When } from "../parts/time.tsx";
import { go, linkTo, type Query, useTitle } from "../place.ts";
import { POLL_MS, permissions, useApi } from "../queries.ts";

const TYPING_MS = 200;

function Search({ search = "", find }: { search?: string; find(text: string): void }): ReactNode {
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return;
    if (typed === search) return setTyped(undefined);
    const timer = setTimeout(() => find(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, search, find]);
  return (
    <label className="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label="Search"
        placeholder="Search by id, workflow, key or correlation id"
        value={typed ?? search}
        onChange={({ target }) => setTyped(target.value)}
      />
    </label>
  );
}

function Row({ run }: { run: RunSummary }): ReactNode {
  const { id, workflow, status, key, mailbox, tenant, attended, createdAt, updatedAt } = run;
  return (
    <tr>
      <td>
        <a className="row-link" href={linkTo("runs", id)} data-row>
          <b>{mailbox ?? workflow}</b>
        </a>{" "}
        <small className="muted">{[mailbox && "task", tenant].filter(Boolean).join(" · ")}</small>
      </td>
      <td>
        <StatusBadge status={status} />{" "}
        {status === "running" && !attended && <span className="badge bad">no worker</span>}
      </td>
      <td className="mono muted">{id}</td>
      <td className="muted clip key">{key}</td>
      <td className="amount muted">
        <When at={createdAt} />
      </td>
      <td className="amount">
        <Lasted startedAt={createdAt} endedAt={hasEnded(status) ? updatedAt : undefined} />
      </td>
    </tr>
  );
}

export function Runs({ query }: { query: Query }): ReactNode {
  useTitle("Runs");
  const { search, workflow, mailbox, correlation, before } = query;
  const status = STATUSES.find((each) => each === query.status);
  const filter = { search: search?.trim() || undefined, status, workflow, mailbox, correlation };
  const runs = useApi("runs", { ...filter, before }, { everyMs: POLL_MS, keep: true });
  const offered = useApi("workflows", {}).data?.workflows.map(({ name }) => name) ?? [];
  const names = new Set([
    ...offered,
    ...(runs.data?.runs.map((run) => run.workflow) ?? []),
    ...(workflow ? [workflow] : []),
  ]);
  const linkWith = (more: Query): string =>
    linkTo("runs", undefined, { ...query, before: undefined, ...more });
  const narrow = (more: Query): void => go(linkWith(more), { replace: true });
  return (
    <div className="page">
      <header className="spread">
        <h1>Runs</h1>
        {permissions().operate && offered.length > 0 && (
          <a className="button primary" href={linkTo("workflows")}>
            <Icon name="play" /> Start a run
          </a>
        )}
      </header>
      <div className="line wrap">
        <Search search={search} find={(text) => narrow({ search: text })} />
        <StatusSelect status={status} choose={(chosen) => narrow({ status: chosen })} />
        <select
          className="filter"
          aria-label="Workflow"
          value={workflow ?? ""}
          onChange={({ target }) => narrow({ workflow: target.value })}
        >
          <option value="">Any workflow</option>
          {[...names].sort().map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        {Object.entries({ mailbox, correlation }).map(
          ([name, value]) =>
            value && (
              <a
                key={name}
                className="button"
                href={linkWith({ [name]: undefined })}
                aria-label={`Any ${name}`}
              >
                {name}: {value} <Icon name="cross" />
              </a>
            ),
        )}
      </div>
      <Loaded query={runs}>
        {({ runs: found, next }) => (
          <>
            <section className="card flush runs" aria-label="Runs" aria-busy={runs.isPlaceholderData}>
              {found.length > 0 ? (
                <Table headings={["Workflow", "Status", "Run", "Key", ">Started", ">Took"]}>
                  {found.map((run) => (
                    <Row key={run.id} run={run} />
                  ))}
                </Table>
              ) : (
                <Empty
                  icon="runs"
                  title={Object.values(filter).some(Boolean) ? "No run matches" : "There are no runs yet"}
                />
              )}
            </section>
            <div className="pager">
              {before && (
                <a className="button" href={linkWith({})}>
                  Newest
                </a>
              )}
              {next && (
                <a className="button" href={linkWith({ before: next })}>
                  Older
                </a>
              )}
            </div>
          </>
        )}
      </Loaded>
    </div>
  );
}
