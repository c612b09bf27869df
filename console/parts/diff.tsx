import { type Change, diffArrays, diffLines } from "diff";
import { createElement, type ReactNode, useMemo } from "react";
import type { Json } from "../../src/client/index.ts";
import { counted } from "../format.ts";
import { Callout } from "./states.tsx";
import { Code, inOrder, Plain, pretty } from "./text.tsx";

const CONTEXT_LINES = 3;
/** Comparing is quadratic at worst, and the page must not hang. */
const LINES_MS = 500;
const WORDS_MS = 300;
const MOST_EDITS = 2000;
/** A word takes the space after it, or spaces would be all that two sentences were found to share. */
const WORD = /(?:[\p{L}\p{N}]+|.) */gsu;

function row(kind: "same" | "added" | "removed" | "gap", content: ReactNode): ReactNode {
  const sign = { same: "", added: "+", removed: "−", gap: "" }[kind];
  return (
    <div className={`diff-row ${kind}`}>
      <span>{sign}</span>
      <span>{content}</span>
    </div>
  );
}

function unchanged(text: string, isFirst: boolean, isLast: boolean): ReactNode[] {
  const lines = text.replace(/\n$/, "").split("\n");
  const [head, tail] = [isFirst ? 0 : CONTEXT_LINES, isLast ? 0 : CONTEXT_LINES];
  const same = (some: string[]): ReactNode =>
    some.length > 0 && row("same", <Plain text={some.join("\n")} />);
  const hidden = lines.length - head - tail;
  if (hidden < 2) return [same(lines)];
  return [
    same(lines.slice(0, head)),
    row("gap", counted(hidden, "unchanged line")),
    same(lines.slice(head + hidden)),
  ];
}

function side(words: Change[], kind: "added" | "removed"): ReactNode {
  const own = words.filter((word) => word[kind] || !(word.added || word.removed));
  const pieces = own.map((word) =>
    createElement(
      word[kind] ? (kind === "added" ? "ins" : "del") : "span",
      null,
      <Plain text={word.value} />,
    ),
  );
  return row(kind, inOrder(pieces));
}

/** Past the deadline, all of both texts counts as changed. */
function wordsOf(before: string, after: string, deadline: number): Change[] {
  const timeout = deadline - performance.now();
  const words = timeout > 0 && diffArrays(before.match(WORD) ?? [], after.match(WORD) ?? [], { timeout });
  if (words) return words.map((change) => ({ ...change, value: change.value.join("") }));
  return [
    { value: before, removed: true, added: false, count: 1 },
    { value: after, removed: false, added: true, count: 1 },
  ];
}

function rowsOf(changes: Change[]): ReactNode[] {
  const deadline = performance.now() + WORDS_MS;
  const trimmed = (change: Change): string => change.value.replace(/\n$/, "");
  return changes.flatMap((change, at) => {
    if (!change.added && !change.removed) return unchanged(change.value, at === 0, at === changes.length - 1);
    if (change.added && changes[at - 1]?.removed) return [];
    const next = changes[at + 1];
    const [before, after] = change.added
      ? ["", trimmed(change)]
      : [trimmed(change), next?.added ? trimmed(next) : ""];
    const words = wordsOf(before, after, deadline);
    return [change.removed && side(words, "removed"), (change.added || next?.added) && side(words, "added")];
  });
}

/** Two texts are compared as they read, and all else as JSON. */
export function Diff({ before, after }: { before: Json; after: Json }): ReactNode {
  return useMemo(() => {
    const areTexts = typeof before === "string" && typeof after === "string";
    const [old, now] = areTexts ? [before, after] : [pretty(before), pretty(after)];
    if (old === now) return <Callout tone="plain">The two revisions are the same.</Callout>;
    const changes = diffLines(old, now, { timeout: LINES_MS, maxEditLength: MOST_EDITS });
    if (changes) return <div className="code diff">{inOrder(rowsOf(changes))}</div>;
    return (
      <>
        <Callout tone="warn">Too much has changed to compare. This is the earlier revision, whole.</Callout>
        <Code text={old} />
      </>
    );
  }, [before, after]);
}
