import type { ReactNode } from "react";
import type { InboxItem } from "../../src/client/index.ts";
import { nodeIn } from "../format.ts";
import { Choices } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { Plain } from "../parts/text.tsx";
import { When } from "../parts/time.tsx";
import { go, linkTo, type Query, useTitle } from "../place.ts";
import { POLL_MS, useApi } from "../queries.ts";
import { askerOf, KINDS } from "./kinds.ts";
import { Question } from "./question.tsx";

const FILTERS = {
  all: {},
  mine: { mine: true },
  review: { kind: "review" },
  effect: { kind: "effect" },
} as const;

function Row({ item, link, isOpen }: { item: InboxItem; link: string; isOpen: boolean }): ReactNode {
  const { kind, run, gist, role, expiresAt, mayAnswer } = item;
  return (
    <a className="inbox-row" href={link} aria-current={isOpen} data-row>
      <span className={`tile ${KINDS[kind].tone}`}>
        <Icon name={kind} />
      </span>
      <div>
        <div className="spread">
          <b className="clip">
            {run.workflow} <span className="muted">› {nodeIn(item.id)}</span>
          </b>
          <small className="muted">
            <When at={run.updatedAt} />
          </small>
        </div>
        <p className="gist">
          <Plain text={gist} />
        </p>
        <small className="muted">
          {KINDS[kind].name}
          {role && ` for ${role}`}
          {!mayAnswer && " · not yours to answer"}
          {expiresAt && (
            <>
              {" · expires "}
              <When at={expiresAt} />
            </>
          )}
        </small>
      </div>
    </a>
  );
}

export function Inbox({ id, query }: { id?: string; query: Query }): ReactNode {
  useTitle("Inbox");
  const show = (Object.hasOwn(FILTERS, query.show ?? "") ? query.show : "all") as keyof typeof FILTERS;
  const { after } = query;
  const inbox = useApi("inbox", { ...FILTERS[show], after }, { everyMs: POLL_MS });
  const kept = { show: query.show, after };
  const items = inbox.data?.items ?? [];
  const next = items.find((item) => item.mayAnswer && askerOf(item.id) !== askerOf(id ?? ""));
  return (
    <div className={`inbox ${id ? "has-open" : ""}`}>
      <section className="inbox-list" aria-label="Waiting for a person">
        <header className="stack">
          <h1>Inbox</h1>
          <Choices
            label="Show"
            look="pills"
            choices={[
              ["all", "All"],
              ["mine", "For me"],
              ["review", "Reviews"],
              ["effect", "Unknown"],
            ]}
            chosen={show}
            choose={(chosen) => go(linkTo("inbox", id, { show: chosen }), { replace: true })}
          />
        </header>
        <Loaded query={inbox}>
          {({ next: older }) => (
            <>
              {items.map((item) => (
                <Row
                  key={item.id}
                  item={item}
                  link={linkTo("inbox", item.id, kept)}
                  isOpen={item.id === id}
                />
              ))}
              {items.length === 0 && !older && (
                <Empty icon="done" title="Nothing waits">
                  Reviews, unknown effects and spent budgets come here.
                </Empty>
              )}
              <div className="pager">
                {after && (
                  <a className="button" href={linkTo("inbox", id, { show })}>
                    Newest
                  </a>
                )}
                {older && (
                  <a className="button" href={linkTo("inbox", id, { show, after: older })}>
                    Older
                  </a>
                )}
              </div>
            </>
          )}
        </Loaded>
      </section>
      <section className="inbox-open" key={id} aria-label="The open item">
        {id ? (
          <Question
            id={id}
            back={linkTo("inbox", undefined, kept)}
            next={next && linkTo("inbox", next.id, kept)}
          />
        ) : (
          items.length > 0 && (
            <Empty icon="inbox" title="Choose something to answer">
              <kbd>j</kbd> and <kbd>k</kbd> move through the list, and <kbd>Enter</kbd> opens.
            </Empty>
          )
        )}
      </section>
    </div>
  );
}
