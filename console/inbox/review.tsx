import { type ReactNode, useState } from "react";
import type { Json, ReviewDetail } from "../../src/client/index.ts";
import { Choices } from "../parts/controls.tsx";
import { Diff } from "../parts/diff.tsx";
import { ValueForm } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { Callout, Problem } from "../parts/states.tsx";
import { Plain, Prose, Value } from "../parts/text.tsx";
import { linkTo } from "../place.ts";
import { api, codeOf, POLL_MS, useAction, useApi } from "../queries.ts";
import { Grounds, Missing } from "./grounds.tsx";
import { askerOf, type Outcome, runAround } from "./kinds.ts";

const STALE = new Set(["not_open", "digest_mismatch", "already_answered"]);

/** An edit that the guards undo is offered again, so that nobody types it twice. */
const lastEdits = new Map<string, Json>();

interface Props {
  review: ReviewDetail;
  answered(outcome: Outcome): void;
}

function enter(form: HTMLElement | null): void {
  if (!form) return;
  scrollTo(0, 0);
  form.querySelector<HTMLElement>("textarea, input, select")?.focus({ preventScroll: true });
}

function Payload({ review }: { review: ReviewDetail }): ReactNode {
  const { payload, previous, editedBy } = review;
  const text = review.preview ?? (typeof payload === "string" ? payload : undefined);
  const [view, setView] = useState(previous && editedBy ? "changes" : text === undefined ? "exact" : "read");
  return (
    <section className="card sheet" aria-label="Payload">
      <Choices
        label="View"
        look="tabs"
        choices={[
          text !== undefined && ["read", review.preview === undefined ? "Text" : "Preview"],
          ["exact", "Exact payload"],
          previous && ["changes", "Changes"],
        ]}
        chosen={view}
        choose={setView}
      />
      {view === "read" && <Prose text={text ?? ""} />}
      {view === "exact" && <Value value={payload} />}
      {view === "changes" && previous && (
        <div className="stack tight">
          <small className="muted">
            From revision {previous.revision} to {review.revision}
          </small>
          <Diff before={previous.payload} after={payload} />
        </div>
      )}
    </section>
  );
}

function Warnings({ review: { mayRepeat, refusedEdit, denial } }: { review: ReviewDetail }): ReactNode {
  return (
    <>
      {mayRepeat && (
        <Callout tone="warn" title="This may repeat an effect">
          This is a fork, and <a href={linkTo("runs", mayRepeat)}>the earlier run</a> may have sent it
          already.
        </Callout>
      )}
      {refusedEdit && (
        <Callout tone="bad" title="The last edit did not pass the checks, and was undone">
          <Plain text={refusedEdit} />
        </Callout>
      )}
      {denial && (
        <Callout tone="warn" title={`${denial.by} denied this`}>
          {denial.note && <Plain text={denial.note} />}
        </Callout>
      )}
    </>
  );
}

/** Says so when someone else has answered or edited the revision that is on the page. */
function Overtaken({ id, refusal }: { id: string; refusal?: Error }): ReactNode {
  const { data: run } = useApi("run", { id: runAround(id) }, { everyMs: POLL_MS });
  const successor = run?.waiting.find((item) => askerOf(item.id) === askerOf(id));
  const hasMoved = successor ? successor.id !== id : run && run.waiting.length === run.waitingCount;
  if (!refusal && !hasMoved) return null;
  return (
    <Callout
      tone={refusal ? "bad" : "warn"}
      title={refusal ? "Refused: this revision is out of date" : "This revision is out of date"}
    >
      {refusal && "Your answer was not recorded. "}
      {successor && successor.id !== id ? (
        <a href={linkTo("inbox", successor.id)}>Read the current revision</a>
      ) : (
        <>
          It is no longer open. <a href={linkTo("runs", runAround(id))}>See where the run stands</a>
        </>
      )}
    </Callout>
  );
}

export function Review({ review, answered }: Props): ReactNode {
  const { id, digest, revision, role, payload, editable, mayAnswer, unlocks } = review;
  const [isEditing, setEditing] = useState(false);
  const [typed, setNote] = useState("");
  const note = typed.trim() || undefined;
  const answer = useAction(
    (verdict: "approve" | "deny") => api[verdict]({ id, digest, note }),
    (_, verdict) =>
      answered({ title: `You ${verdict === "approve" ? "approved" : "denied"} revision ${revision}` }),
  );
  const edit = useAction(
    (value: Json | undefined = null) => {
      lastEdits.set(askerOf(id), value);
      return api.revise({ id, digest, value, note });
    },
    () => answered({ title: "Your edit is saved, and faces the checks again", reopens: true }),
  );
  const stale = [answer.error, edit.error].find((error) => STALE.has(codeOf(error) ?? "")) ?? undefined;
  const noteField = (
    <input
      aria-label="Note"
      placeholder="Add a note (optional)"
      maxLength={8000}
      value={typed}
      onChange={({ target }) => setNote(target.value)}
    />
  );

  if (isEditing)
    return (
      <div className="question-body">
        <section ref={enter} className="card" aria-label="Edit">
          <ValueForm
            initial={(review.refusedEdit ? lastEdits.get(askerOf(id)) : undefined) ?? payload}
            problem={stale ? null : edit.error}
            submit={edit.mutate}
          >
            <div className="answer inside">
              <Overtaken id={id} refusal={stale} />
              {noteField}
              <button type="button" onClick={() => setEditing(false)}>
                Discard
              </button>
              <button type="submit" className="primary" disabled={edit.isPending}>
                Save revision
              </button>
            </div>
          </ValueForm>
        </section>
      </div>
    );
  return (
    <>
      <div className="question-body columns">
        <div className="stack">
          <Warnings review={review} />
          <Missing review={review} />
          <Payload review={review} />
        </div>
        <Grounds review={review} />
      </div>
      <footer className="answer">
        <Overtaken id={id} refusal={stale} />
        {!stale && <Problem error={answer.error} title="Your answer was refused" />}
        {mayAnswer ? (
          <>
            {noteField}
            <button
              type="button"
              className="danger"
              disabled={answer.isPending}
              onClick={() => answer.mutate("deny")}
            >
              <Icon name="cross" /> Deny
            </button>
            {editable && (
              <button type="button" onClick={() => setEditing(true)}>
                <Icon name="edit" /> Edit
              </button>
            )}
            <button
              type="button"
              className="primary"
              title={unlocks.length > 0 ? `Lets ${unlocks.join(" and ")} send this very payload` : undefined}
              disabled={answer.isPending}
              onClick={() => answer.mutate("approve")}
            >
              <Icon name="check" /> Approve
            </button>
          </>
        ) : (
          <p className="muted">
            Answering this needs {role ? `the roles reviewer and ${role}` : "the role reviewer"}.
          </p>
        )}
      </footer>
    </>
  );
}
