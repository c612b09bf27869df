import { type ReactNode, useEffect, useState } from "react";
import { Dialog } from "./parts/dialog.tsx";
import { Icon } from "./parts/icon.tsx";
import { go, linkTo, type Section } from "./place.ts";

const JUMPS: Record<string, Section> = { i: "inbox", r: "runs", m: "mailboxes", w: "workflows" };

/** No key answers anything: an approval always takes its button. */
const KEYS = [
  ["g i", "Go to the inbox"],
  ["g r", "Go to the runs"],
  ["g m", "Go to the mailboxes"],
  ["g w", "Go to the workflows"],
  ["j", "Next row"],
  ["k", "Previous row"],
  ["Enter", "Open the row"],
  ["/", "Search"],
  ["Esc", "Close a dialog"],
  ["?", "Show these keys"],
] as const;

function moveAmongRows(step: 1 | -1): void {
  const rows = [...document.querySelectorAll<HTMLElement>("[data-row]")];
  const focused = rows.indexOf(document.activeElement as HTMLElement);
  const from = focused < 0 ? rows.findIndex((row) => row.ariaCurrent === "true") : focused;
  rows[Math.max(0, from + step)]?.focus();
}

function search(): void {
  const box = (): HTMLElement | null => document.querySelector("[type=search]");
  box()?.focus();
  if (box()) return;
  // React's listener is the earlier, and has drawn the page by then.
  addEventListener("hashchange", () => box()?.focus(), { once: true });
  go(linkTo("runs"));
}

/** Listens for the console's keys, and is the button that lists them. */
export function Keys(): ReactNode {
  const [shown, show] = useState(false);
  useEffect(() => {
    let last = "";
    const hear = (event: KeyboardEvent): void => {
      const { key, target, ctrlKey, metaKey, altKey } = event;
      if (ctrlKey || metaKey || altKey || (target as Element).closest("input, textarea, select, dialog"))
        return;
      const jump = last === "g" && JUMPS[key];
      last = key;
      if (jump) go(linkTo(jump));
      else if (key === "j" || key === "k") moveAmongRows(key === "j" ? 1 : -1);
      else if (key === "?") show(true);
      else if (key === "/") search();
      else return;
      event.preventDefault();
    };
    addEventListener("keydown", hear);
    return () => removeEventListener("keydown", hear);
  }, []);
  return (
    <>
      <button
        type="button"
        className="quiet wide-only"
        aria-label="Keys"
        title="Keys"
        onClick={() => show(true)}
      >
        <Icon name="keyboard" />
      </button>
      {shown && (
        <Dialog title="Keys" onClose={() => show(false)}>
          <dl className="facts">
            {KEYS.map(([keys, meaning]) => (
              <div key={keys}>
                <dt>
                  {keys.split(" ").map((key) => (
                    <kbd key={key}>{key}</kbd>
                  ))}
                </dt>
                <dd>{meaning}</dd>
              </div>
            ))}
          </dl>
        </Dialog>
      )}
    </>
  );
}
