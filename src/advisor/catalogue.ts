// The matrix is that of Huang and Zhou, arXiv 2605.13850. This file imports nothing, so that a browser can load it.

export const FUNCTIONS = [
  "context",
  "memory",
  "reasoning",
  "action",
  "reflection",
  "collaboration",
  "governance",
] as const;
export const TOPOLOGIES = ["chain", "route", "parallel", "orchestrate", "loop", "hierarchy"] as const;

export type CognitiveFunction = (typeof FUNCTIONS)[number];
export type Topology = (typeof TOPOLOGIES)[number];

const ROWS = [
  ["Semantic Compaction", "context", "chain", "Keeps a long conversation inside its window"],
  ["Context Triage", "context", "route", "Fits sources into a token budget by priority"],
  ["Multi-Modal Fusion", "context", "parallel", "Merges text, tables, documents and images"],
  ["Progressive Discovery", "context", "orchestrate", "Searches a source that has no index"],
  ["RAG Pipeline", "memory", "chain", "Answers from retrieved passages, with citations"],
  ["Hierarchical Retention", "memory", "route", "Keeps facts in tiers that expire"],
  ["Progress Tracking", "memory", "orchestrate", "Keeps a to-do list outside the context"],
  ["Failure Journal", "memory", "loop", "Recalls past failures before acting"],
  ["Chain-of-Thought", "reasoning", "chain", "Reasons in stored steps"],
  ["Complexity-Based Routing", "reasoning", "route", "Spends effort by difficulty"],
  ["Parallel Exploration", "reasoning", "parallel", "Tries several ways and picks one"],
  ["Iterative Hypothesis Testing", "reasoning", "loop", "Probes until one explanation stands"],
  ["Prompt Chaining", "action", "chain", "Runs fixed steps with a check after each"],
  ["Tool Dispatch", "action", "route", "Chooses among many tools, within quotas"],
  ["Plan-and-Execute", "action", "orchestrate", "Checks a plan, runs it, and undoes it on failure"],
  ["ReAct Loop", "action", "loop", "Lets a model use tools until it has an answer"],
  ["Guardrail Sandwich", "action", "hierarchy", "Checks before an effect and after it"],
  ["Skill Package", "reflection", "route", "Picks a procedure that has passed its cases"],
  ["Reflection Routing", "reflection", "route", "Sends each output to its domain's critic"],
  ["Parallel Reflection", "reflection", "parallel", "Merges the verdicts of several critics"],
  ["Generator-Critic", "reflection", "loop", "Redrafts until a critic passes"],
  ["Self-Heal Loop", "reflection", "loop", "Repairs what an outside check reports"],
  ["Experience Replay", "reflection", "hierarchy", "Turns outcomes into lessons and rules"],
  ["Handoff Chain", "collaboration", "chain", "Passes declared facts from stage to stage"],
  ["Fan-Out/Gather", "collaboration", "parallel", "Gathers isolated workers' claims and conflicts"],
  ["Adversarial Review", "collaboration", "loop", "Releases only when no objection stands"],
  [
    "Hierarchical Delegation",
    "collaboration",
    "hierarchy",
    "Splits work into briefs and accepts it by level",
  ],
  ["Approval Gate", "governance", "route", "Denies, allows or asks a person"],
  ["Progressive Commitment", "governance", "parallel", "Grants autonomy in stages"],
  ["Observability Harness", "governance", "orchestrate", "Gives spans, totals and alerts from the journal"],
  ["Blast Radius Control", "governance", "hierarchy", "Caps impact at nested levels"],
] as const;

type Dashed<Name extends string> = Name extends `${infer Head} ${infer Rest}`
  ? `${Head}-${Dashed<Rest>}`
  : Name extends `${infer Head}/${infer Rest}`
    ? `${Head}-${Rest}`
    : Name;

/** What runs record, such as `fan-out-gather`. */
export type PatternId = Dashed<Lowercase<(typeof ROWS)[number][0]>>;

/** One pattern of the library, and its cell of the matrix. */
export interface PatternEntry {
  id: PatternId;
  name: string;
  /** The function that `keelson/patterns` exports for it. */
  exported: string;
  function: CognitiveFunction;
  topology: Topology;
  summary: string;
  /** It is not in the published matrix. */
  added: boolean;
}

const ADDED: readonly PatternId[] = ["reflection-routing", "parallel-reflection", "self-heal-loop"];

export const CATALOGUE: readonly PatternEntry[] = ROWS.map(([name, cognitive, topology, summary]) => {
  const id = name.toLowerCase().replace(/[ /]/g, "-") as PatternId;
  const exported = id.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
  return { id, name, exported, function: cognitive, topology, summary, added: ADDED.includes(id) };
});
