import { isAgentResult } from "../../agent/options.ts";
import type { Reply } from "../../agent/progress.ts";
import type { Ref } from "../../core/ref.ts";
import { readValue } from "../../executor/resolve.ts";
import { Narrator } from "../../runtime/narrate.ts";
import { oneLine } from "../../values/one-line.ts";
import type { Frame, Placed } from "../../verify/frame.ts";
import { Trail } from "../../verify/trail.ts";
import { type Cast, RUN } from "./cast.ts";
import type { Path } from "./path.ts";
import { textOf } from "./samples.ts";

const MAX_LINES = 40;

function shown(value: unknown): string {
  return oneLine(textOf(isAgentResult(value) ? value.output : value), 140);
}

/** An event in words, if a reader needs it. Of an agent's insides, that is what its model said and what was sent. */
function tell(
  event: Placed,
  { flow, stay, values }: Frame,
  isOwn: boolean,
  read: (ref?: Ref) => unknown,
): string | boolean {
  const node = stay?.node;
  switch (event.type) {
    case "effect.sending":
      return `sending ${shown(read(values.get(node?.kind === "effect" ? node.of : "")))}`;
    case "attempt.succeeded": {
      if (flow.agent?.part === "turn" && node?.kind === "step") {
        const { calls, answer } = read(event.value) as Reply;
        const called = calls.map(({ tool, input }) => `${tool} with ${shown(input)}`).join(", and ");
        return called
          ? `the model called ${called}`
          : answer !== undefined && `the model answered ${shown(answer.value)}`;
      }
      if (event.fault) return event.fault.message;
      return isOwn && stay?.task === "run" && `gave ${shown(read(event.value))}`;
    }
    case "node.routed":
    case "join.closed":
      return isOwn;
    case "scope.ended":
      return event.scope === "";
    default:
      return true;
  }
}

/** What happened on a path, with its surprises marked by "!". */
export function storyOf({ plan, plumbing, vault }: Cast, { events, surprises }: Path): string[] {
  const [narrator, trail] = [new Narrator(), new Trail(plan)];
  const read = (ref?: Ref): unknown => ref && readValue(vault, RUN, ref);
  const lines: string[] = [];
  const tellSurprises = (index: number): void => {
    for (const [{ at, what }, before] of surprises)
      if (before === index) lines.push(`! ${at.slice(0, at.indexOf(" "))}: ${what}`);
  };
  for (const [index, event] of events.entries()) {
    tellSurprises(index);
    const frame = trail.frameOf(event);
    const line = narrator.tell({ ...event, run: RUN });
    const told = frame && tell(event, frame, !plumbing.has(plan.flows.indexOf(frame.flow)), read);
    const wanted = line?.notable || event.type === "node.routed" || event.type === "scope.ended";
    if (event.type === "run.started") lines.push(`  (run): started with ${shown(read(event.input))}`);
    else if (line && told && (wanted || told !== true))
      lines.push(`  ${line.path}: ${told === true ? line.text : told}`);
    trail.follow(event);
  }
  tellSurprises(events.length);
  if (lines.length <= MAX_LINES) return lines;
  const isKept = (index: number): boolean =>
    index === 0 || lines[index]?.startsWith("!") === true || index >= lines.length - MAX_LINES / 2;
  return lines.flatMap((line, index) => (isKept(index) ? [line] : isKept(index - 1) ? ["  …"] : []));
}
