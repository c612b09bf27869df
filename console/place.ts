// Where the person is. It is all in the fragment, so the console works beneath any prefix and every view has a link.
import { useEffect, useSyncExternalStore } from "react";

export type Section = "inbox" | "runs" | "mailboxes" | "workflows";
export type Query = Record<string, string | undefined>;

export interface Place {
  section: string;
  id?: string;
  query: Query;
}

export function linkTo(section: Section, id?: string, query: Query = {}): string {
  const search = String(
    new URLSearchParams(Object.entries(query).filter(([, value]) => value) as string[][]),
  );
  return `#/${section}${id === undefined ? "" : `/${encodeURIComponent(id)}`}${search && `?${search}`}`;
}

export function go(link: string, { replace = false } = {}): void {
  if (replace) location.replace(link);
  else location.assign(link);
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function onMove(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

export function useFragment(): string {
  return useSyncExternalStore(onMove, () => location.hash);
}

export function usePlace(): Place {
  const [, section, id, search] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(useFragment()) ?? [];
  return {
    section: section || "inbox",
    id: id ? decoded(id) : undefined,
    query: Object.fromEntries(new URLSearchParams(search)),
  };
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Keelson`;
  }, [title]);
}
