import { type ReactNode, useEffect, useState } from "react";
import { number } from "../format.ts";
import { Icon } from "./icon.tsx";

interface ChoicesProps<Key extends string> {
  label: string;
  look: "tabs" | "pills";
  choices: readonly (readonly [key: Key, label: ReactNode] | false | undefined)[];
  chosen: Key;
  choose(key: Key): void;
}

/** A row of buttons of which one is on. */
export function Choices<Key extends string>({
  label,
  look,
  choices,
  chosen,
  choose,
}: ChoicesProps<Key>): ReactNode {
  return (
    <fieldset className={look} aria-label={label}>
      {choices.map(
        (choice) =>
          choice && (
            <button
              key={choice[0]}
              type="button"
              aria-pressed={choice[0] === chosen}
              onClick={() => choose(choice[0])}
            >
              {choice[1]}
            </button>
          ),
      )}
    </fieldset>
  );
}

interface PagerProps {
  offset: number;
  size: number;
  total: number;
  move(offset: number): void;
}

export function Pager({ offset, size, total, move }: PagerProps): ReactNode {
  if (total <= size && offset === 0) return null;
  return (
    <div className="pager">
      <span className="muted">
        {number(offset + 1)}–{number(Math.min(total, offset + size))} of {number(total)}
      </span>
      <button type="button" disabled={offset === 0} onClick={() => move(Math.max(0, offset - size))}>
        Previous
      </button>
      <button type="button" disabled={offset + size >= total} onClick={() => move(offset + size)}>
        Next
      </button>
    </div>
  );
}

/** An id or a digest, with a button that copies all of it. */
export function Copyable({ text, length }: { text: string; length?: number }): ReactNode {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    const timer = copied ? setTimeout(() => setCopied(false), 1500) : undefined;
    return () => clearTimeout(timer);
  }, [copied]);
  return (
    <span className="copyable">
      <code title={text}>{text.slice(0, length)}</code>
      {navigator.clipboard && (
        <button
          type="button"
          className="quiet"
          aria-label={`Copy ${text}`}
          onClick={() =>
            navigator.clipboard.writeText(text).then(
              () => setCopied(true),
              () => {},
            )
          }
        >
          <Icon name={copied ? "check" : "copy"} />
        </button>
      )}
    </span>
  );
}
