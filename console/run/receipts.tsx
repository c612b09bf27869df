import type { ReactNode } from "react";
import { duration } from "../format.ts";
import { ArtifactView } from "../parts/artifact.tsx";
import { Card, Items } from "../parts/layout.tsx";
import { Loaded } from "../parts/states.tsx";
import { Plain } from "../parts/text.tsx";
import { useApi } from "../queries.ts";
import { Section } from "./task.tsx";

/** The attempts at a mailbox's task, each with what its worker printed and wrote. */
export function Receipts({ id, createdAt }: { id: string; createdAt: number }): ReactNode {
  return (
    <div className="stack">
      <Loaded query={useApi("receipts", { id })}>
        {({ attempts }) =>
          attempts.map(({ number, receipts, artifacts }) => (
            <Card key={number} title={`Attempt ${number}`}>
              <Items
                className="events"
                items={receipts.map(({ state, at, worker, note }) => (
                  <>
                    <small className="muted amount">+{duration(at - createdAt)}</small>
                    <span>
                      <b>{state}</b>{" "}
                      <Plain text={[worker && `by ${worker}`, note].filter(Boolean).join(": ")} />
                    </span>
                  </>
                ))}
              />
              {Object.entries(artifacts).map(([name, artifact]) => (
                <Section key={name} title={name} open={artifact.bytes > 0}>
                  <ArtifactView run={id} artifact={artifact} />
                </Section>
              ))}
            </Card>
          ))
        }
      </Loaded>
    </div>
  );
}
