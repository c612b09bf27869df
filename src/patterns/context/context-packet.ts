import { estimateTokens, KeelsonError } from "../../index.ts";
import { delimited } from "../delimited.ts";
import type { ContextPriority, ContextSource } from "./context-sources.ts";

export interface TriageDecision {
  name: string;
  priority: ContextPriority;
  outcome: "loaded" | "on-demand" | "excluded" | "failed";
  reason: string;
  /** Estimated, if it was read. */
  tokens?: number;
}

export interface TriagedContext {
  query: string;
  /** Instruction files and stable P0 sources. It is the same, byte for byte, for as long as they are. */
  prefix: string;
  /** The other P0 sources, the P1 sources that were chosen, and a list of what can be asked for. */
  body: string;
  /** Estimated, of the two together. */
  tokens: number;
  /** One for each source, in the order given. */
  decisions: TriageDecision[];
}

/** A source with its class and, if it was fetched, its text or why there is none. */
export interface Weighed extends ContextSource {
  priority: ContextPriority;
  /** An instruction file, which is to be followed and not only known. */
  layer?: boolean;
  problem?: string;
}

const LAYERED = "Follow these instruction files. Where they differ, a later one holds.";
const ON_DEMAND = "More sources, which are not loaded:";

function blockOf({ name, text = "", layer }: Weighed): string {
  return delimited(layer ? "instructions" : "source", text, { name });
}

/** Fills a budget: every P0, then each relevant P1 that fits, best first, then the names of what can be asked for. */
export function pack(
  query: string,
  sources: readonly Weighed[],
  relevant: readonly string[],
  budget: number,
): TriagedContext {
  const always = sources.filter(({ priority }) => priority === "P0");
  const broken = always.find(({ problem }) => problem !== undefined);
  if (broken)
    throw new KeelsonError(
      "invalid_input",
      `The P0 source "${broken.name}" failed to load: ${broken.problem}`,
    );
  const lead = always.some(({ layer }) => layer) ? [LAYERED] : [];
  const prefix = [...lead, ...always.filter(({ stable }) => stable).map(blockOf)];
  const body = always.filter(({ stable }) => !stable).map(blockOf);
  let left = [...prefix, ...body].reduce((room, block) => room - estimateTokens(block), budget);
  if (left < 0) {
    const sizes = always.map((source) => `${source.name} (${estimateTokens(blockOf(source))})`).join(", ");
    const message = `The P0 sources take about ${budget - left} tokens, and the budget is ${budget}: ${sizes}. Raise tokens, or lower a priority.`;
    throw new KeelsonError("context_overflow", message);
  }
  const take = (text: string): boolean => {
    if (estimateTokens(text) > left) return false;
    left -= estimateTokens(text);
    return true;
  };

  const candidates = new Map(
    sources.flatMap((each) =>
      each.priority === "P1" && each.problem === undefined ? [[each.name, each]] : [],
    ),
  );
  const fitted = new Map<string, boolean>();
  for (const source of [...new Set(relevant)].flatMap((name) => candidates.get(name) ?? [])) {
    const fits = take(blockOf(source));
    fitted.set(source.name, fits);
    if (fits) body.push(blockOf(source));
  }
  const verdictOn = ({ name, priority, problem }: Weighed): [TriageDecision["outcome"], string] => {
    if (priority === "P3") return ["excluded", "It is never loaded."];
    if (priority === "P0") return ["loaded", "It is always loaded."];
    if (priority === "P2") return ["on-demand", "It is loaded only if asked for."];
    if (problem !== undefined) return ["failed", problem];
    if (fitted.get(name)) return ["loaded", "It is relevant, and fits."];
    return ["on-demand", fitted.has(name) ? "It is relevant, but does not fit." : "It is not relevant."];
  };
  const decisions = sources.map((source): TriageDecision => {
    const [outcome, reason] = verdictOn(source);
    const tokens = source.text === undefined ? {} : { tokens: estimateTokens(blockOf(source)) };
    return { name: source.name, priority: source.priority, outcome, reason, ...tokens };
  });

  const offered = sources.filter((_, place) => decisions[place]?.outcome === "on-demand");
  const wanted = ({ name, priority }: Weighed): number => (fitted.has(name) ? 0 : priority === "P2" ? 1 : 2);
  const lines = offered
    .sort((a, b) => wanted(a) - wanted(b))
    .map(({ name, description }) => JSON.stringify({ name, description }));
  const listed = lines.length > 0 && take(ON_DEMAND) ? lines.filter(take) : [];
  if (listed.length > 0) body.push([ON_DEMAND, ...listed].join("\n"));
  return { query, prefix: prefix.join("\n\n"), body: body.join("\n\n"), tokens: budget - left, decisions };
}
