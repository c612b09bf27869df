import type { ReactNode } from "react";
import { CATALOGUE, FUNCTIONS, TOPOLOGIES } from "../../src/advisor/catalogue.ts";
import type { WorkflowInfo } from "../../src/client/index.ts";
import { capital, counted } from "../format.ts";
import { Icon } from "../parts/icon.tsx";
import { Card, Table } from "../parts/layout.tsx";

/** The library's patterns by function and topology, with those that a workflow uses marked. */
export function Matrix({ workflow: { name, patterns } }: { workflow: WorkflowInfo }): ReactNode {
  const users = new Map(patterns.map(({ pattern, workflows }) => [pattern, workflows]));
  const own = [...users.keys()].filter((pattern) => !CATALOGUE.some(({ id }) => id === pattern));
  return (
    <Card
      title="Pattern matrix"
      aside={`${name} uses ${users.size === 0 ? "none of them" : counted(users.size, "pattern")}`}
    >
      <div className="matrix">
        <Table headings={["Function", ...TOPOLOGIES.map(capital)]}>
          {FUNCTIONS.map((row) => (
            <tr key={row}>
              <th scope="row">{capital(row)}</th>
              {TOPOLOGIES.map((column) => (
                <td key={column}>
                  {CATALOGUE.filter((entry) => entry.function === row && entry.topology === column).map(
                    (entry) => (
                      <div
                        key={entry.id}
                        className={`pattern ${users.has(entry.id) ? "used" : ""}`}
                        title={entry.summary}
                      >
                        {entry.name}
                        {users.has(entry.id) && (
                          <small>
                            <Icon name="check" /> in {users.get(entry.id)?.join(", ")}
                          </small>
                        )}
                      </div>
                    ),
                  )}
                </td>
              ))}
            </tr>
          ))}
        </Table>
      </div>
      {own.length > 0 && <p className="muted">It also names patterns of its own: {own.join(", ")}.</p>}
    </Card>
  );
}
