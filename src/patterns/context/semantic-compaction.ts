import { z } from "zod";
import {
  type AgentOptions,
  type AgentResult,
  type AgentSight,
  type AgentView,
  agent,
  type Conversation,
  estimateTokens,
  excerpt,
  goto,
  List,
  type Message,
  Settings,
  type Steering,
  tokensInView,
  type Workflow,
  workflow,
} from "../../index.ts";
import { asText } from "../delimited.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge } from "../judgement.ts";
import { judgementOrRule } from "../judgement-or-rule.ts";
import { stepsAt, textOfMessage } from "../transcript.ts";
import { extended, noteOn, type RecordEntry, spelled } from "./running-record.ts";

/** Turns that are about to be left out, and the record as the model now sees it. */
export interface OlderTurns {
  record: string;
  turns: readonly { role: Message["role"]; text: string }[];
}

/** What those turns add to the record. */
export type TurnsSummary = Partial<
  Record<"decisions" | "rejected" | "errors" | "findings", readonly string[]>
>;

export interface CompactionOptions {
  /** The share of the room for messages at which it compacts; 0.7 unless set. */
  compactAt?: number;
  /** The share that it comes down to, half of it for the record and half for recent turns; 0.4 unless set. */
  compactTo?: number;
  summarize?: Judge<OlderTurns, TurnsSummary>;
}

export interface SemanticCompactionOptions<Input, Output, Shared>
  extends Omit<AgentOptions<Input, Output, Shared>, "pattern">,
    CompactionOptions {}

/** The `state` of a compacted agent's view. */
export interface CompactionState {
  record: List<RecordEntry>;
  /** How many pieces were summarized by rule because `summarize` failed. */
  fallbacks: number;
}

type Sight = AgentSight<CompactionState>;
type View = AgentView<CompactionState>;

const RESULT_TOKENS = 400;
const LINES = z.array(z.string());
const SUMMARY = z.object({ decisions: LINES, rejected: LINES, errors: LINES, findings: LINES });
const SUMMARIZING = instructionsOf(
  "You are given an agent's record so far, and turns of its work that it will no longer see. List what it must " +
    "remember that the record lacks, one short sentence each: decisions with their reasons, approaches that it " +
    "rejected, errors that it met, and findings. Keep names, numbers and paths exact.",
);
const REJECTING =
  /\b(ruled? out|reject\w*|abandon\w*|gave up|(?:will|does|did) not work|(?:won|doesn|didn)['’]t work)\b/i;
const DECIDING = /\b(decid\w+|decision|chose|choos\w+|going with|settled on|(?:will|['’]ll) (?:use|keep))\b/i;

/** Summarizes with no model, by keeping the agent's own English sentences that announce a decision or a rejection. */
export function summaryByPhrases({ turns }: OlderTurns): TurnsSummary {
  const sentences = turns.flatMap(({ role, text }) =>
    role === "assistant" ? text.split(/(?<=[.!?])\s+|\n/) : [],
  );
  return {
    rejected: sentences.filter((sentence) => REJECTING.test(sentence)),
    decisions: sentences.filter((sentence) => DECIDING.test(sentence) && !REJECTING.test(sentence)),
  };
}

function roomOf({ contextTokens, fixedTokens }: AgentSight): number {
  // Every tool is counted as fixed, though another steering may offer only a few.
  return Math.max(contextTokens - fixedTokens, contextTokens / 4);
}

/** Where the turns begin that stay as they are: as many as fit, and at least the last. */
function recentFrom({ transcript, view }: AgentSight, tokens: number): number {
  const messages = transcript.toArray();
  let from = messages.length;
  let left = tokens;
  for (let place = from - 1; place >= view.start; place--) {
    left -= tokensInView(messages.slice(place, place + 1));
    if (left < 0 && from < messages.length) break;
    if (messages[place]?.role !== "tool") from = place;
  }
  return from;
}

/** What is entered by code, so that no summary can lose it. */
function factsIn(messages: readonly Message[], from: number, to: number): RecordEntry[] {
  return messages.slice(from, to).flatMap((message, offset): RecordEntry[] => {
    if (message.role === "user") {
      // A note is the runtime's correction, and nothing that the user said.
      const kind = message.note ? "errors" : from + offset === 0 ? "goal" : "requests";
      return [{ kind, text: textOfMessage(message) }];
    }
    return stepsAt(messages, from + offset).map(({ tool, input, failed, shown, stored }) => {
      const call = `${tool} ${asText(input).slice(0, 120)}`;
      if (failed) return { kind: "errors", text: `${call}: ${shown}` };
      return { kind: "calls", text: stored ? `${call}, stored as "${stored.handle}"` : call };
    });
  });
}

function turnsIn(messages: readonly Message[], from: number, to: number): OlderTurns["turns"] {
  return messages.slice(from, to).flatMap(({ role }, offset) => {
    const texts = stepsAt(messages, from + offset).map(({ tool, input, failed, shown, stored }) => {
      const handle = stored ? ` (stored as "${stored.handle}")` : "";
      return `${tool} ${asText(input)} ${failed ? "failed" : "gave"}${handle}:\n${shown}`;
    });
    return [textOfMessage(messages[from + offset] as Message), ...texts].flatMap((text) =>
      text ? { role, text } : [],
    );
  });
}

/** Turns in pieces that each fit one call, however long the history was when it arrived. */
async function piecesOf(turns: OlderTurns["turns"], record: string, tokens: number): Promise<OlderTurns[]> {
  const pieces: OlderTurns["turns"][number][][] = [];
  let left = 0;
  for (const { role, text } of turns) {
    const turn = {
      role,
      text: await excerpt(text, role === "tool" ? Math.min(RESULT_TOKENS, tokens) : tokens),
    };
    if (estimateTokens(turn) > left) {
      pieces.push([]);
      left = tokens;
    }
    left -= estimateTokens(turn);
    pieces.at(-1)?.push(turn);
  }
  return pieces.map((piece) => ({ record, turns: piece }));
}

/** Steering that keeps an agent's prompts small: old results become handles, and then old turns become a record. */
export function compactionSteering(name: string, options: CompactionOptions = {}): Steering {
  const settings = new Settings(`The compaction "${String(name)}"`);
  settings.only(options, ["compactAt", "compactTo", "summarize"]);
  const { compactAt = 0.7, compactTo = (compactAt * 4) / 7, summarize } = options;
  if (!(compactTo > 0 && compactTo < compactAt && compactAt <= 1))
    settings.refuse("compactTo and compactAt are shares, with 0 < compactTo < compactAt <= 1.");
  const halfOf = (sight: AgentSight): number => Math.floor((roomOf(sight) * compactTo) / 2);
  const summarizer = judgementOrRule<OlderTurns, TurnsSummary>(
    `${name}-summarize`,
    summarize,
    summaryByPhrases,
    {
      instructions: SUMMARIZING,
      output: isModel(summarize) ? SUMMARY : SUMMARY.partial(),
      maxOutputTokens: 2048,
      stream: false,
    },
  );

  const by = workflow<Sight>(`${name}-compact`, { pattern: "semantic-compaction" })
    .step("folded", ({ input: sight }): View & { state: CompactionState } => {
      const { transcript, view } = sight;
      const { record = List.of<RecordEntry>(), fallbacks = 0 } = view.state ?? {};
      const folded = Math.max(view.folded, recentFrom(sight, halfOf(sight)));
      // Folding hides errors' text, so they are entered now.
      const errors = factsIn(transcript.toArray(), view.folded, folded).filter(
        ({ kind }) => kind === "errors",
      );
      const state = { record: extended(record, errors), fallbacks };
      return { ...view, folded, state, note: noteOn(state.record, view.stored?.length ?? 0, halfOf(sight)) };
    })
    .route(
      "stage",
      ({ input, folded }) =>
        tokensInView(input.transcript.toArray(), folded) <= 2 * halfOf(input) ? "enough" : "more",
      { enough: goto("done"), more: goto("pieces") },
    )
    .step("pieces", ({ input, folded: { start, folded, note = "" } }) =>
      piecesOf(
        turnsIn(input.transcript.toArray(), start, folded),
        note,
        Math.min(Math.floor(roomOf(input) / 2), 30_000),
      ),
    )
    .map("summaries", ({ pieces }) => pieces, summarizer, { join: "partial", concurrency: 4 })
    .step("recorded", async ({ input, folded: view, pieces, summaries }, { store }): Promise<View> => {
      const { start, folded, state, stored = List.of() } = view;
      const messages = input.transcript.toArray();
      const summarized = summaries.branches.flatMap((branch, place) => {
        const summary =
          branch.status === "done" ? branch.value : summaryByPhrases(pieces[place] as OlderTurns);
        return Object.entries(summary).flatMap(([kind, texts = []]) =>
          texts.map((text) => ({ kind, text }) as RecordEntry),
        );
      });
      const entries = [...factsIn(messages, start, folded), ...summarized];
      const record = extended(state.record, entries);
      const turns = turnsIn(messages, start, folded).map(({ role, text }) => `[${role}] ${text}`);
      const artifact = await store([spelled(extended(List.of(), entries).toArray()), ...turns].join("\n\n"));
      return {
        start: folded,
        folded,
        note: noteOn(record, stored.length + 1, halfOf(input)),
        stored: stored.append({ handle: `history-${stored.length + 1}`, artifact }),
        state: { record, fallbacks: state.fallbacks + summaries.missing.length },
      };
    })
    .done(({ folded, recorded }) => recorded ?? folded, { evidence: "caller" });

  const when = (sight: AgentSight): boolean =>
    sight.tokens - sight.fixedTokens > roomOf(sight) * compactAt &&
    recentFrom(sight, halfOf(sight)) > sight.view.start;
  return { reshape: { when, by } };
}

/** An agent that can work past its context window without forgetting what it decided or what went wrong. */
export function semanticCompaction<Input = string, Output = string, Shared = undefined>(
  name: string,
  options: SemanticCompactionOptions<Input, Output, Shared> = {},
): Workflow<Input | Conversation<Input>, AgentResult<Output>> {
  const { compactAt, compactTo, summarize = options.model, steering = [], ...rest } = options;
  return agent(name, {
    ...rest,
    steering: [...steering, compactionSteering(name, { compactAt, compactTo, summarize })],
    pattern: "semantic-compaction",
  });
}
