// Text from a run. It only ever becomes text nodes: no markup, link or image is made of it.
import { Children, createElement, Fragment, type ReactNode, useState } from "react";
import type { Json } from "../../src/client/index.ts";
import { number } from "../format.ts";

const AT_FIRST = 20_000;
/** Past this many pieces of a text, marking each would cost more than it helps. */
const MOST_PIECES = 20_000;
/** Characters that show nothing or reorder their neighbours, and so could hide something from a reviewer. */
const UNSEEN =
  /([^\P{Cc}\t\n\r]|[\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}])/u;
const JSON_TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*":?|-?\d[\d.e+-]*|true|false|null)/;

/** For pieces that have no identity but their place. */
export function inOrder(pieces: ReactNode[]): ReactNode {
  return createElement(Fragment, null, Children.toArray(pieces));
}

function codePointOf(character: string): string {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

export function Plain({ text }: { text: string }): ReactNode {
  const pieces = text.split(UNSEEN);
  if (pieces.length === 1) return text;
  const shown = pieces.map((piece, at) => (at % 2 ? codePointOf(piece) : piece));
  if (pieces.length > MOST_PIECES) return shown.join("");
  return inOrder(
    shown.map((piece, at) => (at % 2 ? createElement("mark", { className: "unseen" }, piece) : piece)),
  );
}

/** Shows the start of a long text, and says how much more there is. */
function Bounded({ text, children }: { text: string; children(part: string): ReactNode }): ReactNode {
  const [most, setMost] = useState(AT_FIRST);
  return (
    <>
      {children(text.slice(0, most))}
      {text.length > most && (
        <button type="button" className="more" onClick={() => setMost(most * 5)}>
          Show more ({number(text.length - most)} characters are not shown)
        </button>
      )}
    </>
  );
}

export function Code({ text }: { text: string }): ReactNode {
  return (
    <Bounded text={text}>
      {(part) => (
        <pre className="code">
          <Plain text={part} />
        </pre>
      )}
    </Bounded>
  );
}

function lineOf(line: string): ReactNode {
  const [, sign = "", rest = ""] = /^(#{1,6} |>(?: |$))?(.*)$/s.exec(line) ?? [];
  const kind = sign.startsWith("#") ? `heading-${Math.min(2, sign.length - 1)}` : sign ? "quoted" : "";
  return (
    <div className={`${kind}${rest.trim() ? "" : " blank"}`}>
      {sign && <span className="sign">{sign}</span>}
      <Plain text={rest} />
    </div>
  );
}

/** Text for reading. Headings and quotations are set off, and every character stays where it is. */
export function Prose({ text }: { text: string }): ReactNode {
  return (
    <Bounded text={text}>
      {(part) => {
        const lines = part.split("\n");
        return (
          <div className="prose">
            {lines.length > MOST_PIECES ? <Plain text={part} /> : inOrder(lines.map(lineOf))}
          </div>
        );
      }}
    </Bounded>
  );
}

function coloured(json: string): ReactNode {
  const pieces = json.split(JSON_TOKEN);
  if (pieces.length > MOST_PIECES) return <Plain text={json} />;
  return inOrder(
    pieces.map((text, at) => {
      const className = text.endsWith(":") ? "json-key" : text.startsWith('"') ? "json-text" : "json-atom";
      return at % 2 ? createElement("span", { className }, Plain({ text })) : Plain({ text });
    }),
  );
}

export function pretty(value: Json): string {
  return JSON.stringify(value, null, 2);
}

/** A value exactly as it is encoded. */
export function Value({ value }: { value: Json }): ReactNode {
  return <Bounded text={pretty(value)}>{(part) => <pre className="code">{coloured(part)}</pre>}</Bounded>;
}
