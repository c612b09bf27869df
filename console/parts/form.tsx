import { type ChangeEvent, type ReactNode, useId, useMemo, useState } from "react";
import type { Json } from "../../src/client/index.ts";
import { Choices } from "./controls.tsx";
import { type Field, fieldsOf, labelOf, parseJson, type Schema, schemaOf, valueFrom } from "./fields.ts";
import { Problem } from "./states.tsx";
import { pretty } from "./text.tsx";

const HINTS = { text: "", number: "number", choice: "", lines: "one a line", json: "JSON" };

function Input({ field, text, type }: { field: Field; text: string; type(text: string): void }): ReactNode {
  const { kind, required, description, choices } = field;
  const id = useId();
  const common = {
    id,
    value: text,
    "aria-describedby": description && `${id}-about`,
    onChange: ({ target }: ChangeEvent<{ value: string }>) => type(target.value),
  };
  return (
    <div className="field">
      <span>
        <label htmlFor={id}>{labelOf(field)}</label>
        <small className="muted">{[HINTS[kind], !required && "optional"].filter(Boolean).join(", ")}</small>
      </span>
      {choices ? (
        <select {...common} required={required}>
          <option value="">{required ? "Choose…" : "Left out"}</option>
          {choices.map((choice) => (
            <option key={JSON.stringify(choice)} value={JSON.stringify(choice)}>
              {typeof choice === "string" ? choice : JSON.stringify(choice)}
            </option>
          ))}
        </select>
      ) : kind === "number" ? (
        <input {...common} inputMode="decimal" required={required} />
      ) : (
        <textarea
          {...common}
          rows={Math.min(12, text.split("\n").length)}
          className={kind === "json" ? "mono" : ""}
          spellCheck={false}
        />
      )}
      {description && (
        <small id={`${id}-about`} className="muted">
          {description}
        </small>
      )}
    </div>
  );
}

interface Props {
  /** With neither this nor `initial`, it takes any JSON, or nothing. */
  schema?: Schema;
  /** The value to edit. */
  initial?: Json;
  problem: Error | null;
  submit(value: Json | undefined): void;
  /** Its buttons, and any other fields. */
  children: ReactNode;
}

/** A form for one value, as fields or as JSON. What was typed stays when the server refuses it. */
export function ValueForm({ schema, initial, problem, submit, children }: Props): ReactNode {
  const [base, setBase] = useState(initial);
  const [typed, setTyped] = useState<(string | undefined)[]>([]);
  const [json, setJson] = useState<string>();
  const [mistake, setMistake] = useState<Error>();
  const fields = useMemo(
    () => (base === undefined ? fieldsOf(schema ?? {}, [], schema !== undefined) : fieldsOf(schemaOf(base))),
    [schema, base],
  );
  const current = (): Json | undefined =>
    json === undefined ? valueFrom(fields, typed, base) : parseJson(json, "the value");
  const trying = (act: () => void): void => {
    try {
      act();
      setMistake(undefined);
    } catch (error) {
      setMistake(error as Error);
    }
  };
  const change = (mode: "fields" | "json"): void => {
    const value = current() ?? null;
    setJson(mode === "json" ? pretty(value) : undefined);
    setBase(value);
    setTyped([]);
  };
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        trying(() => submit(current()));
      }}
    >
      {initial !== undefined && (
        <Choices
          label="Edit as"
          look="pills"
          choices={[
            ["fields", "Fields"],
            ["json", "JSON"],
          ]}
          chosen={json === undefined ? "fields" : "json"}
          choose={(mode) => trying(() => change(mode))}
        />
      )}
      {json === undefined ? (
        fields.map((field, at) => (
          <Input
            key={JSON.stringify(field.path)}
            field={field}
            text={typed[at] ?? field.text}
            type={(text) => setTyped(fields.map((_, other) => (other === at ? text : typed[other])))}
          />
        ))
      ) : (
        <textarea
          className="mono tall"
          aria-label="JSON"
          spellCheck={false}
          value={json}
          onChange={({ target }) => setJson(target.value)}
        />
      )}
      <Problem error={mistake ?? problem} />
      {children}
    </form>
  );
}
