// What a payload rests on, and what it had to do without.
import type { ReactNode } from "react";
import type { Pass, ReviewDetail } from "../../src/client/index.ts";
import { number } from "../format.ts";
import { Copyable } from "../parts/controls.tsx";
import { Card, Facts, Items } from "../parts/layout.tsx";
import { Callout } from "../parts/states.tsx";
import { StatusMark } from "../parts/status.tsx";
import { Plain } from "../parts/text.tsx";
import { When } from "../parts/time.tsx";
import { linkTo } from "../place.ts";

const SOURCES_OPEN = 5;
const ANSWERS = { approve: "approved", deny: "denied", revise: "edited" };

export function Missing({ review: { missing, omitted } }: { review: ReviewDetail }): ReactNode {
  const count = missing.length + omitted.missing;
  if (count === 0) return null;
  const items = missing.map(({ join, name, run, status, reason }) => (
    <>
      {run ? <a href={linkTo("runs", run)}>{`${join}.${name}`}</a> : `${join}.${name}`} ({status}):{" "}
      <Plain text={reason} />
    </>
  ));
  return (
    <Callout
      tone="warn"
      title={`Missing coverage: it was made without ${number(count)} ${count === 1 ? "branch" : "branches"}`}
    >
      <Items className="bounded" items={items} />
    </Callout>
  );
}

export function Passes({ passes }: { passes: Pass[] }): ReactNode {
  const items = passes.map(({ guard, by, note }) => (
    <>
      <StatusMark status="done" />
      <span>
        <b>{guard}</b> {by ? `approved by ${by}` : "passed"}
        {note && <Plain text={`: ${note}`} />}
      </span>
    </>
  ));
  return items.length > 0 ? (
    <Items className="marked tight" items={items} />
  ) : (
    <p className="muted">No guard has passed it.</p>
  );
}

function Sources({ review: { sources, omitted } }: { review: ReviewDetail }): ReactNode {
  const items = sources.map(({ uri, position, quote, from }) => (
    <>
      <b title={uri}>
        <Plain text={uri} />
      </b>
      <small className="muted">{[position, `from ${from}`].filter(Boolean).join(" · ")}</small>
      {quote && (
        <blockquote>
          <Plain text={quote} />
        </blockquote>
      )}
    </>
  ));
  return (
    <Card title="Sources" aside={number(sources.length + omitted.sources)}>
      {items.length === 0 ? (
        <p className="muted">It names no sources.</p>
      ) : (
        <Items className="sources" items={items.slice(0, SOURCES_OPEN)} />
      )}
      {items.length > SOURCES_OPEN && (
        <details>
          <summary>{items.length - SOURCES_OPEN} more</summary>
          <Items className="sources" items={items.slice(SOURCES_OPEN)} />
        </details>
      )}
    </Card>
  );
}

export function Grounds({ review }: { review: ReviewDetail }): ReactNode {
  const { digest, unlocks, passes, history, role, missing } = review;
  return (
    <aside className="stack">
      <Card title="What you approve">
        <Facts
          facts={{
            Digest: <Copyable text={digest} length={12} />,
            Unlocks: unlocks.length > 0 && `the effect ${unlocks.join(", ")}`,
            Role: role,
            Coverage: missing.length === 0 ? "No branch is missing" : "Incomplete",
          }}
        />
        <Passes passes={passes} />
      </Card>
      <Sources review={review} />
      {history.length > 0 && (
        <Card title="History">
          <Items
            className="sources"
            items={history.map(({ answer, by, at, note }) => (
              <>
                <span>
                  <b>{by}</b> {ANSWERS[answer]} <When at={at} />
                </span>
                {note && (
                  <blockquote>
                    <Plain text={note} />
                  </blockquote>
                )}
              </>
            ))}
          />
        </Card>
      )}
    </aside>
  );
}
