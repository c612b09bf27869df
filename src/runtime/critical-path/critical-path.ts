import { KeelsonError } from "../../core/error.ts";
import { known } from "../../core/plan.ts";
import type { Host, TraceEvent } from "../../ports/host.ts";
import { splitId } from "../../values/run-id.ts";
import { chainOf, type Gate } from "./chain.ts";
import { ScheduleReader } from "./read-schedule.ts";
import { lengthOf } from "./reschedule.ts";
import { type Place, type Span, TIME_KINDS, type TimeKind, type Track } from "./schedule.ts";
import { leewaysOf } from "./slack.ts";

export type { Gate, TimeKind };

const NODES_TRIED = 3;
const NODES_SUGGESTED = 10;

export interface CriticalPathOptions {
  /** How many times as fast each node would be, as in `{ draft: 2 }`. Unless set, the chain's longest are tried at 2. */
  faster?: Record<string, number>;
  /** The time up to which an unfinished run is measured; the present unless set. */
  now?: number;
}

/** A stretch of the chain. `node` is the path of `task` without the numbers of items, passes and visits. */
export interface Link extends Place {
  kind: TimeKind;
  /** From the start of the run. */
  startMs: number;
  ms: number;
  /** What it waited for, or why no worker had it. */
  cause?: string;
}

export interface Slack extends Place {
  ms: number;
  /** It could have taken this much longer without delaying the outcome. Null if nothing waited for it. */
  slackMs: number | null;
}

export interface WhatIf {
  faster: Record<string, number>;
  wallMs: number;
  savedMs: number;
  /** Some of that work was cancelled before it ended. Had it been in time, more might be saved. */
  atLeast: boolean;
}

export interface CriticalPath {
  id: string;
  finished: boolean;
  startedAt: number;
  wallMs: number;
  /** The chain's milliseconds by kind. They add up to `wallMs`. */
  split: Record<TimeKind, number>;
  /** What gated the outcome, in order and with no gaps. */
  chain: Link[];
  gates: Gate[];
  /** Each task that took time and is not on the chain, tightest first. */
  slack: Slack[];
  whatIf: WhatIf[];
}

function named({ task, node }: Place): Place {
  return { task: task.slice(1), node: node.slice(1) };
}

function linksOf(spans: Span[], start: number): Link[] {
  const links: Link[] = [];
  for (const { place, kind, cause, from, to } of spans) {
    const link = { ...named(place), kind, startMs: from - start, ms: to - from, ...(cause && { cause }) };
    const last = links.at(-1);
    if (last?.task === link.task && last.kind === kind && last.cause === cause) last.ms += link.ms;
    else links.push(link);
  }
  return links;
}

/** The nodes that did work of their own in some spans, longest first. */
function longestNodes(spans: Span[]): string[] {
  const totals = new Map<string, number>();
  for (const { place, own, from, to } of spans)
    if (own) totals.set(place.node, (totals.get(place.node) ?? 0) + to - from);
  return [...totals].sort((a, b) => b[1] - a[1]).map(([node]) => node.slice(1));
}

/** Every place in a track, and whether a scope around it was cut short. */
function placesOf(track: Track, places = new Map<Place, boolean>(), within = false): Map<Place, boolean> {
  const cut = within || track.cutAt !== undefined;
  for (const stage of track.stages) {
    if (stage.type === "span") places.set(stage.place, cut);
    else if (stage.type === "child") placesOf(stage.child, places, cut);
    else if (stage.type === "fan") for (const branch of stage.branches) placesOf(branch, places, cut);
  }
  return places;
}

/** The places at or beneath a path. One that leads nowhere from the root may start at any depth. */
function placesAt(name: string, places: Place[]): Place[] {
  const path = `/${name.replace(/^\//, "").replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}($|[/.:@])`;
  const matching = (pattern: RegExp): Place[] =>
    places.filter(({ node, task }) => pattern.test(node) || pattern.test(task));
  const fromRoot = matching(new RegExp(`^${path}`));
  return fromRoot.length > 0 ? fromRoot : matching(new RegExp(path));
}

function whatIf(track: Track, faster: Record<string, number>, chain: Span[]): WhatIf {
  const places = placesOf(track);
  const factors = new Map<Place, number>();
  for (const [name, factor] of Object.entries(faster)) {
    if (typeof factor !== "number" || !(factor >= 1))
      throw new KeelsonError("invalid_option", `The factor for "${name}" must be a number of at least 1.`);
    const found = placesAt(name, [...places.keys()]);
    if (found.length === 0) {
      const nodes = longestNodes(chain).slice(0, NODES_SUGGESTED).join(", ") || "none";
      const message = `No node "${name}" took any time in this run. The longest on its chain: ${nodes}.`;
      throw new KeelsonError("not_found", message);
    }
    for (const place of found) factors.set(place, Math.max(factor, factors.get(place) ?? 1));
  }
  const before = lengthOf(track, ({ from, to }) => to - from);
  const after = lengthOf(
    track,
    ({ from, to, own, place }) => (to - from) / ((own && factors.get(place)) || 1),
  );
  const savedMs = Math.round(before - after);
  const atLeast = [...factors.keys()].some((place) => places.get(place));
  return { faster, wallMs: track.to - track.from - savedMs, savedMs, atLeast };
}

/** Explains, from its journal alone, why a run or nested run took as long as it did. */
export async function criticalPath(
  runtime: Pick<Host, "summary" | "plan"> & {
    trace(id: string): Iterable<TraceEvent> | AsyncIterable<TraceEvent>;
  },
  id: string,
  { faster, now = Date.now() }: CriticalPathOptions = {},
): Promise<CriticalPath> {
  if (!Number.isSafeInteger(now))
    throw new KeelsonError("invalid_option", "now must be a whole number of milliseconds since 1970.");
  const { id: run } = await runtime.summary(id);
  const reader = new ScheduleReader(await runtime.plan(run));
  // Claims and signals are events of the root, so a nested run needs the whole journal too.
  for await (const event of runtime.trace(run)) reader.see(event);
  reader.finish(now);
  const track = known(reader.tracks.get(splitId(id).path), "the scope of a run");

  const { spans, gates } = chainOf(track);
  const split = Object.fromEntries(TIME_KINDS.map((kind) => [kind, 0])) as CriticalPath["split"];
  for (const { kind, from, to } of spans) split[kind] += to - from;
  const onChain = new Set(spans.map(({ place }) => place));
  const slack = [...leewaysOf(track)]
    .filter(([place]) => !onChain.has(place))
    .sort(([, a], [, b]) => (a.slackMs === b.slackMs ? b.ms - a.ms : a.slackMs - b.slackMs))
    .map(([place, { ms, slackMs }]) => ({
      ...named(place),
      ms,
      slackMs: slackMs < Infinity ? slackMs : null,
    }));
  const questions = faster
    ? [faster]
    : longestNodes(spans)
        .slice(0, NODES_TRIED)
        .map((node) => ({ [node]: 2 }));
  return {
    id,
    finished: track.status !== undefined,
    startedAt: track.from,
    wallMs: track.to - track.from,
    split,
    chain: linksOf(spans, track.from),
    gates: gates.map((gate) => ({ ...gate, join: gate.join.slice(1), branch: gate.branch.slice(1) })),
    slack,
    whatIf: questions.map((question) => whatIf(track, question, spans)).sort((a, b) => b.savedMs - a.savedMs),
  };
}
