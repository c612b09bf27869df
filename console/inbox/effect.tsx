import { type ReactNode, useState } from "react";
import type { EffectDetail, RequestOf } from "../../src/client/index.ts";
import { counted } from "../format.ts";
import { Attempts } from "../parts/attempts.tsx";
import { Copyable } from "../parts/controls.tsx";
import { parseJson } from "../parts/fields.ts";
import { Card, Facts } from "../parts/layout.tsx";
import { Callout, Problem } from "../parts/states.tsx";
import { Plain, Value } from "../parts/text.tsx";
import { When } from "../parts/time.tsx";
import { api, useAction } from "../queries.ts";
import { Passes } from "./grounds.tsx";
import type { Outcome } from "./kinds.ts";

type Resolution = RequestOf<"resolve">["resolution"];

const RESOLUTIONS: Record<Resolution, { name: string; meaning: string; button: string; done: string }> = {
  happened: {
    name: "It happened",
    meaning: "You have seen it at the target. The run goes on, and nothing is sent.",
    button: "Record that it happened",
    done: "You recorded that it happened",
  },
  absent: {
    name: "It did not happen",
    meaning: "It is sent again. First make sure that the earlier send can no longer land.",
    button: "Send it again",
    done: "You recorded that it did not happen, so it is sent again",
  },
  abandon: {
    name: "Give up on it",
    meaning: "Nobody can tell. Nothing is sent, and its outcome stays unknown for good.",
    button: "Abandon it",
    done: "You abandoned it",
  },
};

function reconciliationOf({ looksUp, attempts }: EffectDetail): string {
  if (!looksUp) return "The effect declares no look-up, so the target could not be asked.";
  const lookups = attempts.filter(({ role }) => role === "lookup");
  const misses = lookups.filter(({ finding }) => finding === "not_found").length;
  if (misses === 0) return `The target gave no answer to ${counted(lookups.length, "look-up")}.`;
  return `The target did not have it in ${misses} of ${counted(lookups.length, "look-up")}. That is no proof, since a delayed send may still land.`;
}

interface Props {
  effect: EffectDetail;
  answered(outcome: Outcome): void;
}

function Resolve({ effect: { id, mayAnswer }, answered }: Props): ReactNode {
  const [chosen, choose] = useState<Resolution>();
  const resolving = useAction(
    async (form: FormData) => {
      const [note, receipt] = ["note", "receipt"].map(
        (name) => String(form.get(name) ?? "").trim() || undefined,
      );
      const resolution = chosen as Resolution;
      await api.resolve({ id, resolution, note, receipt: receipt && parseJson(receipt, "the receipt") });
      return RESOLUTIONS[resolution].done;
    },
    (title) => answered({ title }),
  );
  if (!mayAnswer) return <p className="muted">Resolving this needs the role operator or admin.</p>;
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        resolving.mutate(new FormData(event.currentTarget));
      }}
    >
      {(Object.keys(RESOLUTIONS) as Resolution[]).map((resolution) => (
        <label key={resolution} className="option">
          <input
            type="radio"
            name="resolution"
            checked={chosen === resolution}
            onChange={() => choose(resolution)}
          />
          <span>
            <b>{RESOLUTIONS[resolution].name}</b>
            <small className="muted">{RESOLUTIONS[resolution].meaning}</small>
          </span>
        </label>
      ))}
      {chosen === "happened" && (
        <input
          name="receipt"
          className="mono"
          aria-label="Receipt"
          placeholder="Receipt, as JSON (optional)"
        />
      )}
      <input name="note" aria-label="Note" placeholder="How you know (optional)" maxLength={8000} />
      <Problem error={resolving.error} />
      <button
        type="submit"
        className={chosen === "abandon" ? "danger" : "primary"}
        disabled={!chosen || resolving.isPending}
      >
        {chosen ? RESOLUTIONS[chosen].button : "Choose one"}
      </button>
    </form>
  );
}

export function Effect(props: Props): ReactNode {
  const { reason, key, digest, resource, idempotent, intendedAt, passes, payload, attempts, sends } =
    props.effect;
  return (
    <div className="question-body columns">
      <div className="stack">
        <Callout tone="warn" title="It may or may not have happened">
          <Plain text={reason} />
        </Callout>
        <Card title="What reconciliation found" aside={counted(sends, "send")}>
          <p>{reconciliationOf(props.effect)}</p>
          <Attempts attempts={attempts} />
        </Card>
        <Card title="Intent" aside={<When at={intendedAt} />}>
          <Facts
            facts={{
              Key: <Copyable text={key} />,
              Digest: <Copyable text={digest} length={12} />,
              Resource: resource && `${resource}, held until this is resolved`,
              Target: idempotent ? "Drops a repeat of this key" : "Does not drop repeats",
            }}
          />
          <Passes passes={passes} />
          <div className="bounded">
            <Value value={payload} />
          </div>
        </Card>
      </div>
      <aside className="stack">
        <Card title="What became of it?">
          <Resolve {...props} />
        </Card>
      </aside>
    </div>
  );
}
