import { setTimeout as sleep } from "node:timers/promises";
import { KeelsonError } from "../core/error.ts";
import type { Event } from "../core/events.ts";
import { hasEnded } from "../core/ref.ts";
import { copyValue } from "../executor/resolve.ts";
import type { Chunk, StreamItem, StreamOptions } from "../ports/host.ts";
import type { Entry, RunRecord } from "../ports/store.ts";
import { splitId } from "../values/run-id.ts";
import { entriesOf, genesis, type Position } from "./journal.ts";
import { isWithin, type Runs } from "./runs.ts";
import { show } from "./views.ts";

const POLL_MS = 20;

/** A cursor is an entry's number and an item's place in that entry, so it means the same to every reader. */
function parseCursor(cursor: string | undefined, record: RunRecord): { seq: number; place: number } {
  if (cursor === undefined) return { seq: 1, place: -1 };
  const [, seq, place] = /^([1-9]\d{0,9})\.(\d{1,9})$/.exec(cursor) ?? [];
  if (Number(seq) <= record.seq) return { seq: Number(seq), place: Number(place) };
  throw new KeelsonError("invalid_option", `${JSON.stringify(cursor)} is not a cursor of ${record.id}.`);
}

async function* itemsOf(
  runs: Runs,
  id: string,
  { seq, at, events }: Entry,
): AsyncGenerator<[string, StreamItem]> {
  let place = 0;
  for (const event of JSON.parse(events) as Event[]) {
    const run = id + event.scope;
    if (event.type !== "attempt.emitted") {
      yield [
        event.scope,
        { type: "event", event: { run, seq, at, ...event }, run, cursor: `${seq}.${place++}` },
      ];
      continue;
    }
    for (const chunk of (await copyValue(runs.vault, id, event.chunks)) as Chunk[]) {
      yield [event.scope, { ...chunk, run, attempt: event.attempt, cursor: `${seq}.${place++}` }];
    }
  }
}

/** Follows a run's journal from a cursor, until the run ends or needs a person. */
export async function* stream(
  runs: Runs,
  id: string,
  { cursor, signal }: StreamOptions,
): AsyncGenerator<StreamItem> {
  const { run, path } = splitId(id);
  if (path !== "") await show(runs, id);
  let record = await runs.record(run);
  const after = parseCursor(cursor, record);
  const [before] = after.seq > 1 ? await runs.store.entries(run, after.seq - 2, 1) : [];
  let position: Position = before ? { seq: before.seq, head: before.hash } : genesis(record);
  while (!signal?.aborted) {
    for await (const entry of entriesOf(runs.store, record, position)) {
      position = { seq: entry.seq, head: entry.hash };
      let place = 0;
      for await (const [scope, item] of itemsOf(runs, run, entry)) {
        if (signal?.aborted) return;
        if ((place++ > after.place || entry.seq > after.seq) && isWithin(scope, path)) yield item;
        if (path !== "" && scope === path && item.type === "event" && item.event.type === "scope.ended")
          return;
      }
    }
    if (hasEnded(record.status) || record.status === "waiting") return;
    await sleep(POLL_MS);
    record = await runs.record(run);
  }
}
