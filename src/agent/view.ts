import { KeelsonError } from "../core/error.ts";
import type { Workflow } from "../graph/program.ts";
import { List } from "../values/list.ts";
import { folded, tokensOf } from "./governor/window.ts";
import type { AgentView, Message } from "./message.ts";
import { tokensIn } from "./models/estimate.ts";

/** What a reshaping is given. */
export interface AgentSight<State = unknown> {
  transcript: List<Message>;
  view: AgentView<State>;
  /** About what the next prompt takes under this view, and how much of that is instructions and tools. */
  tokens: number;
  fixedTokens: number;
  contextTokens: number;
}

/** Before each turn `when` is asked, and if it holds then `by` runs as a nested run and gives the view from then on. */
export interface Reshaping {
  when: (sight: AgentSight) => boolean;
  by: Workflow<AgentSight<never>, AgentView>;
}

export const WHOLE_VIEW: AgentView = { start: 0, folded: 0 };

/** Refuses a view that would hide every message, or part a call from its result. */
export function checkView(view: AgentView, transcript: List<Message>): AgentView {
  const { start, folded, note = "", stored = List.of() } = Object(view);
  const isPlace = (place: number, end: number): boolean =>
    Number.isInteger(place) && place >= 0 && place <= end;
  const { length } = transcript;
  if (
    isPlace(start, length - 1) &&
    transcript.at(start)?.role !== "tool" &&
    isPlace(folded, length) &&
    typeof note === "string" &&
    stored instanceof List
  )
    return view;
  throw new KeelsonError(
    "invalid_input",
    `A view needs start and folded, as places among the transcript's ${length} messages, with start not at a tool's result. Its note is text, and stored is a List.`,
  );
}

/** The messages that a view shows, without its note. */
export function inView(messages: readonly Message[], view: AgentView): readonly Message[] {
  if (view.start === 0 && view.folded === 0) return messages;
  const task = messages.findLastIndex((message) => message.role === "user" && !message.note);
  const end = Math.max(view.start, view.folded);
  return [
    ...(task >= 0 && task < view.start ? messages.slice(task, task + 1) : []),
    ...folded(messages.slice(view.start, end)),
    ...messages.slice(end),
  ];
}

/** About how many tokens a model is shown of some messages, under a view if one is given. */
export function tokensInView(messages: readonly Message[], view: AgentView = WHOLE_VIEW): number {
  const note = view.note ? tokensIn(view.note) : 0;
  return inView(messages, view).reduce((total, message) => total + tokensOf(message), note);
}
