import type { ReactNode } from "react";

const RING = "M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12Z";

/** Strokes on a grid of 16. */
const PATHS = {
  inbox: "M2 9l1.8-6h8.4L14 9v4H2ZM2 9h3.5l1 1.8h3l1-1.8H14",
  runs: "M1.5 8h3l2-5 3 10 2-5h3",
  mailboxes: "M2 3.5h12v9H2ZM2.5 4.5 8 9l5.5-4.5",
  workflows: "M2 2h5v4H2ZM9 10h5v4H9ZM4.5 6v4a2 2 0 0 0 2 2H9",
  keyboard: "M1.5 4h13v8h-13ZM4.5 6.7h.01M7 6.7h.01M9.3 6.7h.01M11.5 6.7h.01M5 9.5h6",
  theme: `${RING}M8 2v12M8 5h5M8 8h6M8 11h5`,
  leave: "M6.5 2.5h-4v11h4M10.5 5l3 3-3 3M13.5 8H6",
  check: "m3 8.5 3.2 3.2L13 4.5",
  cross: "m4 4 8 8M12 4l-8 8",
  done: `${RING}m-2.5-5.8 1.8 1.8 3.3-3.7`,
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  stopped: `${RING}M5.5 8h5`,
  waiting: `${RING}M6.5 6v4M9.5 6v4`,
  clock: `${RING}M8 5v3l2 1.5`,
  running: "M14 8a6 6 0 1 1-6-6",
  idle: RING,
  unknown: `${RING}M6.3 6.4A1.75 1.75 0 1 1 8 8.4v.5M8 11h.01`,
  warning: "M8 2.2 14.3 13H1.7ZM8 6.5v3M8 11.2h.01",
  review: "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8ZM8 10a2 2 0 1 0 0-4 2 2 0 0 0 0 4Z",
  effect: "M9 1.5 3 9h4.5L7 14.5 13 7H8.5Z",
  budget: "M8 1.5v13M11 4.5H6.7a1.8 1.8 0 0 0 0 3.5h2.6a1.8 1.8 0 0 1 0 3.5H4.7",
  edit: "m10.5 2.5 3 3-8 8h-3v-3ZM9 4l3 3",
  copy: "M5.5 5.5h8v8h-8ZM3 10.5h-.5v-8h8V3",
  search: "M7 12A5 5 0 1 0 7 2a5 5 0 0 0 0 10Zm7 2-3.4-3.4",
  back: "M10 3 5 8l5 5",
  onward: "m6 3 5 5-5 5",
  play: "M4.5 3v10L13 8Z",
  file: "M3.5 2h6l3 3v9h-9ZM9 2v3.5h3.5",
  agent: "M2 3h12v8H8l-3 2.5V11H2Z",
} as const;

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
