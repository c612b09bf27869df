import { type ReactNode, useState } from "react";
import type { Status } from "../../src/client/index.ts";
import { splitId } from "../../src/values/run-id.ts";
import { number } from "../format.ts";
import { Pager } from "../parts/controls.tsx";
import { Table } from "../parts/layout.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { StatusMark, StatusSelect } from "../parts/status.tsx";
import { Plain } from "../parts/text.tsx";
import { Lasted } from "../parts/time.tsx";
import { linkTo } from "../place.ts";
import { useApi } from "../queries.ts";

/** The runs beneath a run, at any depth. With `brief`, only those that a task opened itself. */
export function NestedRuns({ id, brief = false }: { id: string; brief?: boolean }): ReactNode {
  const [[status, offset], setPage] = useState<[Status | undefined, number]>([undefined, 0]);
  const limit = brief ? 10 : 100;
  const query = useApi("nested", { id, direct: brief, status, offset, limit }, { keep: true });
  return (
    <Loaded query={query}>
      {({ runs, total }) => (
        <div className="stack">
          {(status || total > 10) && (
            <StatusSelect status={status} choose={(chosen) => setPage([chosen, 0])} />
          )}
          {total === 0 ? (
            <Empty icon="workflows" title={status ? `No nested run is ${status}` : "It has no nested runs"} />
          ) : (
            <Table headings={brief ? ["Path", ">Took"] : ["Path", "Workflow", "Pattern", ">Tokens", ">Took"]}>
              {runs.map((run) => (
                <tr key={run.id}>
                  <td>
                    <a
                      className="line row-link"
                      href={linkTo("runs", run.id)}
                      data-row={brief ? undefined : true}
                    >
                      <StatusMark status={run.status} />
                      {splitId(run.id).path.slice(1)}
                    </a>
                    {run.error && (
                      <small className="muted gist">
                        <Plain text={run.error} />
                      </small>
                    )}
                  </td>
                  {!brief && (
                    <>
                      <td>
                        {run.kind === "function" ? <span className="muted">a function</span> : run.workflow}
                      </td>
                      <td className="muted">{run.pattern}</td>
                      <td className="amount">{number(run.usage.tokens)}</td>
                    </>
                  )}
                  <td className="amount">
                    <Lasted {...run} />
                  </td>
                </tr>
              ))}
            </Table>
          )}
          <Pager offset={offset} size={limit} total={total} move={(to) => setPage([status, to])} />
        </div>
      )}
    </Loaded>
  );
}
