import { NODES } from "../agent/agent.ts";
import type { TraceEvent } from "../ports/host.ts";
import { Narrator } from "../runtime/narrate.ts";
import { oneLine } from "../values/one-line.ts";
import { inert } from "./terminal.ts";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
/** A node that a run returns to a thousand times should not fill the screen. */
const MAX_LINES = 200;

/** An agent's turn in a path, with the nodes in it that only Keelson knows of, and the tool if it has come to one. */
const TURN = new RegExp(
  `(?<=^|/)${NODES.turns}\\.(\\d+)/(?:${NODES.reply}|${NODES.calls}(?:\\.\\d+(?:/tool(?:\\.([\\w-]+?)(?:_reviewed)?(?:/(?:output|arguments|valid|review|sent|run))?)?)?)?)(?=$|/)`,
  "g",
);
const CALLS = new RegExp(`(^|/)${NODES.turns}\\.\\d+/${NODES.calls}$`);

/** A path in the words of whoever wrote the workflow, who named agents and tools but not their parts. */
function plainPath(path: string): string {
  return path.replace(TURN, (_, turn: string, tool?: string) => `turn ${turn}${tool ? `/${tool}` : ""}`);
}

/** Shows a run on stderr as it goes: a line for each top-level node and, on a terminal, what is running. */
export class Progress {
  readonly #narrator = new Narrator();
  readonly #running = new Set<string>();
  readonly #live = process.stderr.isTTY === true && process.env.TERM !== "dumb";
  #node?: { name: string; since: number; told: boolean };
  #timer?: NodeJS.Timeout;
  #frame = 0;
  #lines = 0;

  #muted = false;

  mute(): void {
    this.#muted = true;
  }

  readonly onEvent = (event: TraceEvent): void => {
    if (this.#muted || event.type === "attempt.emitted") return;
    const line = this.#narrator.tell(event);
    if (event.type === "attempt.started") this.#running.add(event.scope);
    else if (event.type.startsWith("attempt.") || event.type === "task.withdrawn")
      this.#running.delete(event.scope);
    if (event.scope === "" && event.type === "node.entered") {
      const last = this.#node;
      if (last && !last.told)
        this.#print(`✓ ${last.name} (${((event.at - last.since) / 1000).toFixed(1)} s)`);
      this.#node = { name: event.node, since: event.at, told: false };
    }
    if (
      event.scope === "" &&
      this.#node &&
      ["scope.rewound", "review.opened", "attempt.failed"].includes(event.type)
    )
      this.#node.told = true;
    // The loop of an agent that is the run itself is no step of the user's, and nor is the join of its calls.
    const isTurn =
      event.scope === `/${NODES.turns}.1` && event.type === "node.entered" && event.node === NODES.reply;
    if (isTurn && this.#node) this.#node.told = true;
    if (line?.notable && !(event.type === "join.closed" && CALLS.test(line.path)))
      this.#print(`· ${plainPath(line.path)}: ${line.text}`);
    if (this.#live) this.#timer ??= setInterval(() => this.#draw(), 80).unref();
  };

  /** Clears the live line, so that something else can be printed. */
  pause(): void {
    if (this.#timer) process.stderr.write("\r\u001b[K");
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #print(text: string): void {
    if (++this.#lines > MAX_LINES + 1) return;
    const line = this.#lines > MAX_LINES ? "· (the rest is in the trace)" : inert(text);
    process.stderr.write(`${this.#live ? "\r\u001b[K" : ""}${line}\n`);
  }

  #draw(): void {
    const paths: string[] = [];
    for (const scope of this.#running) if (paths.push(plainPath(this.#narrator.pathOf(scope))) === 3) break;
    const more = this.#running.size > paths.length ? ` and ${this.#running.size - paths.length} more` : "";
    const seconds = this.#node ? ` ${Math.floor((Date.now() - this.#node.since) / 1000)} s` : "";
    const text = `${FRAMES[this.#frame++ % FRAMES.length]} ${paths.join(", ") || this.#node?.name || ""}${more}${seconds}`;
    process.stderr.write(`\r\u001b[K${oneLine(text, (process.stderr.columns || 80) - 1)}`);
  }
}
