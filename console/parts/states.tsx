// What is shown in place of content, or above it.
import type { UseQueryResult } from "@tanstack/react-query";
import { Component, type ReactNode } from "react";
import { Icon, type IconName } from "./icon.tsx";
import type { Tone } from "./status.tsx";
import { Plain } from "./text.tsx";

export function Callout({
  tone,
  title,
  children,
}: {
  tone: Tone;
  title?: ReactNode;
  children?: ReactNode;
}): ReactNode {
  return (
    <div className={`callout ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={tone === "good" ? "done" : tone === "plain" ? "unknown" : "warning"} />
      <div>
        {title && <b>{title}</b>}
        {children && <div>{children}</div>}
      </div>
    </div>
  );
}

export function Problem({ error, title }: { error: Error | null | undefined; title?: string }): ReactNode {
  return (
    error && (
      <Callout tone="bad" title={title}>
        <Plain text={error.message} />
      </Callout>
    )
  );
}

export function Empty({
  icon,
  title,
  children,
}: {
  icon: IconName;
  title: string;
  children?: ReactNode;
}): ReactNode {
  return (
    <div className="empty">
      <Icon name={icon} />
      <b>{title}</b>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Spinner(): ReactNode {
  return (
    <output className="spinner" aria-label="Loading">
      <Icon name="running" />
    </output>
  );
}

/** What was read stays on the page if a later reading fails. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>;
  children(data: Data): ReactNode;
}): ReactNode {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <Problem error={query.error} /> : <Spinner />;
}

/** Keeps a page that fails to draw from taking the navigation with it. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <Problem error={error} title="This page could not be drawn" /> : this.props.children;
  }
}
