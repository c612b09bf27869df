import type { ReactNode } from "react";
import type { WaitingDetail } from "../../src/client/index.ts";
import { bytes, dollars, number } from "../format.ts";
import { Bar, Card } from "../parts/layout.tsx";
import { Callout, Problem } from "../parts/states.tsx";
import { Plain } from "../parts/text.tsx";
import { When } from "../parts/time.tsx";
import { api, useAction } from "../queries.ts";
import type { Outcome } from "./kinds.ts";

const AMOUNTS = [
  ["tokens", "Tokens", number],
  ["usd", "Dollars", dollars],
  ["calls", "Calls", number],
  ["bytes", "Bytes", bytes],
] as const;

interface Props {
  budget: Extract<WaitingDetail, { kind: "budget" }>;
  answered(outcome: Outcome): void;
}

export function Budget({
  budget: { id, reason, limit, spent, deadline, mayAnswer },
  answered,
}: Props): ReactNode {
  const limited = AMOUNTS.filter(([name]) => limit[name] !== undefined);
  const raising = useAction(
    (form: FormData) => {
      const given = [...form].filter(([, text]) => text !== "").map(([name, text]) => [name, Number(text)]);
      const { minutes, ...more } = Object.fromEntries(given);
      return api.raise({ id, ...more, timeMs: minutes && Math.ceil(minutes * 60_000) });
    },
    () => answered({ title: "You raised the budget" }),
  );
  const input = (name: string, label: string): ReactNode => (
    <label key={name} className="field">
      <span>More {label.toLowerCase()}</span>
      <input name={name} type="number" min={0} step={name === "usd" ? "any" : 1} />
    </label>
  );
  return (
    <div className="question-body columns">
      <div className="stack">
        <Callout tone="warn" title="Its work waits for a larger budget">
          <Plain text={reason} />
        </Callout>
        <Card title="Spent so far">
          {limited.map(([name, label, format]) => (
            <div key={name} className="field">
              <div className="spread">
                <b>{label}</b>
                {format(spent[name])} of {format(limit[name] ?? 0)}
              </div>
              <Bar parts={[["human", spent[name], label]]} whole={limit[name] ?? 0} />
            </div>
          ))}
          {deadline && (
            <p>
              Deadline: <When at={deadline} />
            </p>
          )}
        </Card>
      </div>
      <aside className="stack">
        <Card title="Add to it">
          {mayAnswer ? (
            <form
              className="stack"
              onSubmit={(event) => {
                event.preventDefault();
                raising.mutate(new FormData(event.currentTarget));
              }}
            >
              {limited.map(([name, label]) => input(name, label))}
              {deadline && input("minutes", "Minutes")}
              <Problem error={raising.error} />
              <button type="submit" className="primary" disabled={raising.isPending}>
                Raise the budget
              </button>
            </form>
          ) : (
            <p className="muted">Raising it needs the role operator or admin.</p>
          )}
        </Card>
      </aside>
    </div>
  );
}
