import { type ReactNode, useEffect, useRef, useState } from "react";
import type { WaitingDetail } from "../../src/client/index.ts";
import { splitId } from "../../src/values/run-id.ts";
import { nodeIn } from "../format.ts";
import { Icon } from "../parts/icon.tsx";
import { Callout, Loaded } from "../parts/states.tsx";
import { StatusBadge } from "../parts/status.tsx";
import { When } from "../parts/time.tsx";
import { go, linkTo } from "../place.ts";
import { codeOf, useApi } from "../queries.ts";
import { Standing } from "../run/standing.tsx";
import { Budget } from "./budget.tsx";
import { Effect } from "./effect.tsx";
import { askerOf, KINDS, type Outcome } from "./kinds.ts";
import { Review } from "./review.tsx";

const FOLLOW_MS = 700;

/** Follows the run once a question is closed, and moves on to the next revision of an edit. */
function Afterwards({ id, outcome, next }: { id: string; outcome?: Outcome; next?: string }): ReactNode {
  const root = splitId(id).run;
  const run = useApi("run", { id: root }, { everyMs: FOLLOW_MS });
  const successor = run.data?.waiting.find((item) => item.id !== id && askerOf(item.id) === askerOf(id))?.id;
  useEffect(() => {
    if (outcome?.reopens && successor) go(linkTo("inbox", successor), { replace: true });
  }, [outcome, successor]);
  return (
    <div className="stack question-body">
      {outcome ? (
        <Callout tone="good" title={outcome.title} />
      ) : (
        <Callout tone="plain" title="This no longer waits for an answer">
          It has been answered, or edited and opened as a new revision.
        </Callout>
      )}
      <Loaded query={run}>
        {(now) => (
          <section className="card stack" aria-label="The run now">
            <header className="spread">
              <h2>The run now</h2>
              <StatusBadge status={now.status} />
            </header>
            <Standing run={{ ...now, waiting: now.waiting.filter((item) => item.id !== id) }} />
          </section>
        )}
      </Loaded>
      <div className="actions">
        <a className="button" href={linkTo("runs", root)}>
          Open the run
        </a>
        {next && (
          <a className="button primary" href={next}>
            Next in the inbox <Icon name="onward" />
          </a>
        )}
      </div>
    </div>
  );
}

function Heading({ item, focusOn }: { item: WaitingDetail; focusOn: unknown }): ReactNode {
  const heading = useRef<HTMLHeadingElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: an answer removes the button that had the focus.
  useEffect(() => {
    scrollTo(0, 0);
    heading.current?.focus();
  }, [focusOn]);
  const { name, tone } = KINDS[item.kind];
  return (
    <header className="question-head">
      <div className="line">
        <h1 ref={heading} tabIndex={-1}>
          {item.run.workflow} <span className="muted">› {nodeIn(item.id)}</span>
        </h1>
        <span className={`badge ${tone}`}>
          <Icon name={item.kind} /> {name}
        </span>
      </div>
      <p className="meta">
        {item.kind === "review" && (
          <span>
            Revision {item.revision}
            {item.editedBy && `, edited by ${item.editedBy}`}
          </span>
        )}
        {"since" in item && (
          <span>
            Asked <When at={item.since} />
          </span>
        )}
        {item.kind === "review" && item.expiresAt && (
          <span>
            Expires <When at={item.expiresAt} />
          </span>
        )}
        <a className="mono" href={linkTo("runs", item.run.id)}>
          {item.run.id}
        </a>
      </p>
    </header>
  );
}

/** One thing that waits for a person. */
export function Question({ id, back, next }: { id: string; back: string; next?: string }): ReactNode {
  const question = useApi("waiting", { id }, { pinned: true });
  const [outcome, answered] = useState<Outcome>();
  const body = (item: WaitingDetail): ReactNode => {
    if (outcome) return <Afterwards id={id} outcome={outcome} next={next} />;
    if (item.kind === "review") return <Review review={item} answered={answered} />;
    return item.kind === "effect" ? (
      <Effect effect={item} answered={answered} />
    ) : (
      <Budget budget={item} answered={answered} />
    );
  };
  return (
    <article className="question">
      <a className="narrow-only back" href={back}>
        <Icon name="back" /> Inbox
      </a>
      {codeOf(question.error) === "not_open" ? (
        <Afterwards id={id} next={next} />
      ) : (
        <Loaded query={question}>
          {(item) => (
            <>
              <Heading item={item} focusOn={outcome} />
              {body(item)}
            </>
          )}
        </Loaded>
      )}
    </article>
  );
}
