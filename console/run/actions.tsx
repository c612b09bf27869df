import { type ReactNode, useState } from "react";
import type { Graph, Run } from "../../src/client/index.ts";
import { hasEnded } from "../../src/core/ref.ts";
import { Dialog } from "../parts/dialog.tsx";
import { parseJson } from "../parts/fields.ts";
import { Problem } from "../parts/states.tsx";
import { go, linkTo } from "../place.ts";
import { api, permissions, useAction } from "../queries.ts";

interface ActionProps {
  name: string;
  title: string;
  look?: string;
  act(field: (name: string) => string | undefined): Promise<unknown>;
  children: ReactNode;
}

/** A button that asks before it acts. */
function Action({ name, title, look = "primary", act, children }: ActionProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const acting = useAction(
    async (form: FormData) => act((field) => String(form.get(field) ?? "").trim() || undefined),
    () => setOpen(false),
  );
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        {name}
      </button>
      {isOpen && (
        <Dialog title={title} onClose={() => setOpen(false)}>
          <form
            className="stack"
            onSubmit={(event) => {
              event.preventDefault();
              acting.mutate(new FormData(event.currentTarget));
            }}
          >
            {children}
            <Problem error={acting.error} />
            <div className="actions">
              <button type="submit" className={look} disabled={acting.isPending}>
                {title}
              </button>
            </div>
          </form>
        </Dialog>
      )}
    </>
  );
}

function Pick({ label, name, options }: { label: string; name: string; options: string[] }): ReactNode {
  return (
    <label className="field">
      <span>{label}</span>
      <select name={name} defaultValue={options.at(-1)}>
        {options.map((option) => (
          <option key={option}>{option}</option>
        ))}
      </select>
    </label>
  );
}

export function Actions({
  run: { id, status, waiting, root },
  graph,
}: {
  run: Run;
  graph: Graph;
}): ReactNode {
  if (!permissions().operate) return null;
  const signals = new Set([
    ...graph.nodes.flatMap(({ definition }) => (definition.kind === "wait" ? definition.signals : [])),
    ...waiting.flatMap((item) => (item.kind === "signal" ? item.signals : [])),
  ]);
  const reached = graph.nodes
    .filter(({ task, definition }) => task && definition.kind !== "input")
    .map(({ name }) => name);
  return (
    <div className="actions">
      {!hasEnded(status) && signals.size > 0 && (
        <Action
          name="Signal"
          title="Send the signal"
          act={(field) => {
            const value = field("value");
            return api.signal({
              id,
              name: field("name") ?? "",
              value: value && parseJson(value, "the value"),
            });
          }}
        >
          <Pick label="Signal" name="name" options={[...signals]} />
          <label className="field">
            <span>Value, as JSON (optional)</span>
            <textarea name="value" className="mono" />
          </label>
        </Action>
      )}
      {id === root.id && reached.length > 0 && (
        <Action
          name="Fork"
          title="Fork the run"
          act={async (field) => go(linkTo("runs", (await api.fork({ id, from: field("from") ?? "" })).id))}
        >
          <p className="muted">
            A new run takes over the results before a node, and runs again from there. It asks before it
            repeats an effect.
          </p>
          <Pick label="Run again from" name="from" options={reached} />
        </Action>
      )}
      {!hasEnded(status) && (
        <Action
          name="Cancel"
          title="Cancel the run"
          look="danger"
          act={(field) => api.cancel({ id, note: field("note") })}
        >
          <p className="muted">
            It stops, with all beneath it. An effect that is in flight or unknown must still be settled.
          </p>
          <input name="note" aria-label="Note" placeholder="Why (optional)" maxLength={8000} />
        </Action>
      )}
    </div>
  );
}
