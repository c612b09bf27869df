import { createElement, type ReactNode, useState } from "react";
import type { Message } from "../../src/client/index.ts";
import { splitId } from "../../src/values/run-id.ts";
import { bytes, number, percent } from "../format.ts";
import { ArtifactView } from "../parts/artifact.tsx";
import { Pager } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
import { Items } from "../parts/layout.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { Code, inOrder, Plain, Prose, Value } from "../parts/text.tsx";
import { useApi } from "../queries.ts";

const PAGE = 30;
const ROLES = { user: "User", assistant: "Model", tool: "Tools" };

type Part = Message["parts"][number];

function Result({ run, part }: { run: string; part: Extract<Part, { type: "tool-result" }> }): ReactNode {
  const { tool, failed, shown, stored, files } = part;
  const seen = new TextEncoder().encode(shown).length;
  return (
    <div className="stack tight">
      <div className="line">
        <code>{tool}</code>
        {failed && <span className="badge bad">failed</span>}
      </div>
      <div className={stored ? "halves" : ""}>
        <section className="side" aria-label="What the model saw">
          <h3>
            What the model saw{" "}
            <small>
              {bytes(seen)}
              {stored && stored.bytes > seen
                ? `, ${percent(seen, stored.bytes)} of it`
                : !stored && ", which is all that was stored"}
            </small>
          </h3>
          <Code text={shown} />
        </section>
        {stored && (
          <section className="side" aria-label="What was stored">
            <h3>
              What was stored <small>{bytes(stored.bytes)}</small>
            </h3>
            <ArtifactView run={run} artifact={stored} />
          </section>
        )}
      </div>
      {files.map((file) => (
        <ArtifactView key={file.digest} run={run} artifact={file} />
      ))}
    </div>
  );
}

function PartView({ run, part }: { run: string; part: Part }): ReactNode {
  switch (part.type) {
    case "text":
      return <Prose text={part.text} />;
    case "reasoning":
      return (
        <details>
          <summary>Reasoning</summary>
          <Prose text={part.text} />
        </details>
      );
    case "tool-call":
      return (
        <div className="side">
          <h3>
            Calls{" "}
            <code>
              <Plain text={part.tool} />
            </code>
          </h3>
          <Value value={part.input} />
        </div>
      );
    case "tool-result":
      return <Result run={run} part={part} />;
    case "file":
      return (
        <div className="side">
          <h3>
            <Icon name="file" /> <Plain text={part.filename ?? part.mediaType} />
          </h3>
          {part.stored && <ArtifactView run={run} artifact={part.stored} />}
        </div>
      );
  }
}

function Transcript({ id }: { id: string }): ReactNode {
  const [offset, setOffset] = useState(0);
  const query = useApi("transcript", { id, offset, limit: PAGE });
  return (
    <Loaded query={query}>
      {({ messages, total }) => (
        <>
          <Items
            className="transcript"
            items={messages.map(({ role, note, parts }) => (
              <>
                <b className={`speaker ${role}`}>{note ? "Keelson" : ROLES[role]}</b>
                <div className="stack tight">
                  {inOrder(parts.map((part) => createElement(PartView, { run: id, part })))}
                </div>
              </>
            ))}
          />
          <Pager offset={offset} size={PAGE} total={total} move={setOffset} />
        </>
      )}
    </Loaded>
  );
}

/** The transcript of an agent, or of one of the agents beneath a run. */
export function Transcripts({ id, isAgent }: { id: string; isAgent: boolean }): ReactNode {
  const [chosen, choose] = useState(isAgent ? id : undefined);
  const agents = useApi("nested", { id, kind: "agent", limit: 1000 });
  return (
    <Loaded query={agents}>
      {({ runs, total }) => {
        const shown = chosen ?? runs[0]?.id;
        if (!shown) return <Empty icon="agent" title="No agent has run here" />;
        return (
          <section className="card stack" aria-label="Transcript">
            {runs.length > 0 && (
              <div className="line">
                <select
                  className="filter"
                  aria-label="Agent"
                  value={shown}
                  onChange={({ target }) => choose(target.value)}
                >
                  {isAgent && <option value={id}>This agent</option>}
                  {runs.map((run) => (
                    <option key={run.id} value={run.id}>
                      {`${splitId(run.id).path.slice(1)}: ${run.status}, ${number(run.usage.tokens)} tokens`}
                    </option>
                  ))}
                </select>
                {total > runs.length && <small className="muted">The rest are under Nested runs.</small>}
              </div>
            )}
            <Transcript key={shown} id={shown} />
          </section>
        );
      }}
    </Loaded>
  );
}
