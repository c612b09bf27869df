import { type ReactNode, useRef } from "react";
import type { Json } from "../../src/client/index.ts";
import { go, linkTo } from "../place.ts";
import { permissions, useAction } from "../queries.ts";
import type { Schema } from "./fields.ts";
import { ValueForm } from "./form.tsx";
import { Icon } from "./icon.tsx";
import { Callout } from "./states.tsx";

interface Props {
  schema: Schema | undefined;
  label: string;
  start(request: { input: Json | undefined; key: string }): Promise<{ id: string }>;
}

/** Starts a run and goes to it. The same input keeps its key, so trying again after a lost reply starts nothing twice. */
export function StartForm({ schema, label, start }: Props): ReactNode {
  const keys = useRef(new Map<string, string>());
  const starting = useAction(
    (input: Json | undefined) => {
      const text = String(JSON.stringify(input));
      const key =
        keys.current.get(text) ?? `console-${crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(36)}`;
      keys.current.set(text, key);
      return start({ input, key });
    },
    ({ id }) => go(linkTo("runs", id)),
  );
  if (!permissions().operate)
    return <Callout tone="plain">Starting work needs the role operator or admin.</Callout>;
  return (
    <ValueForm schema={schema} problem={starting.error} submit={starting.mutate}>
      <div className="actions">
        <button type="submit" className="primary" disabled={starting.isPending}>
          <Icon name="play" /> {label}
        </button>
      </div>
    </ValueForm>
  );
}
