import { createElement, type ReactNode } from "react";
import { inOrder } from "./text.tsx";

export function Card({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <section className="card stack" aria-label={title}>
      <header className="spread">
        <h2>{title}</h2>
        {aside && <span className="muted">{aside}</span>}
      </header>
      {children}
    </section>
  );
}

/** Names and values. One with no value is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          (value || value === 0) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** A table that scrolls sideways on a narrow screen. A heading that starts with `>` is of numbers. */
export function Table({ headings, children }: { headings: string[]; children: ReactNode }): ReactNode {
  return (
    <div className="table">
      <table>
        <thead>
          <tr>
            {headings.map((heading) => (
              <th key={heading} scope="col" className={heading.startsWith(">") ? "amount" : undefined}>
                {heading.replace(/^>/, "")}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

/** A list whose items have no identity but their place. */
export function Items({ className, items }: { className: string; items: ReactNode[] }): ReactNode {
  return <ul className={className}>{inOrder(items.map((item) => createElement("li", null, item)))}</ul>;
}

export type Segment = [colour: string, amount: number, title: string];

/** A bar of parts, as long as their share of `whole`. The figures always stand beside it. */
export function Bar({ parts, whole }: { parts: Segment[]; whole: number }): ReactNode {
  return (
    <div className="bar" aria-hidden="true">
      {parts.map(
        ([colour, amount, title]) =>
          amount > 0 && (
            <span
              key={colour}
              className={`fill-${colour}`}
              title={title}
              style={{ width: `${(100 * amount) / whole}%` }}
            />
          ),
      )}
    </div>
  );
}

export function Legend({ entries }: { entries: [colour: string, label: ReactNode][] }): ReactNode {
  return (
    <ul className="legend">
      {entries.map(([colour, label]) => (
        <li key={colour}>
          <i className={`fill-${colour}`} />
          {label}
        </li>
      ))}
    </ul>
  );
}
