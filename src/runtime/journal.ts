import { KeelsonError } from "../core/error.ts";
import type { Event } from "../core/events.ts";
import type { TraceEvent } from "../ports/host.ts";
import type { Entry, RunIdentity, RunRecord, Store } from "../ports/store.ts";
import { sha256 } from "../values/digest.ts";

const PAGE = 1000;

/** A place in a run's journal. */
export interface Position {
  seq: number;
  head: string;
}

/** The chain starts from the run's id and plan, so no journal fits another run. */
export function genesis({ id, plan }: RunIdentity): Position {
  return { seq: 0, head: sha256(`${id}\n${plan}`) };
}

export function entryAfter({ seq, head }: Position, at: number, events: string): Entry {
  return { seq: seq + 1, at, events, hash: sha256(`${head}\n${seq + 1}\n${at}\n${events}`) };
}

/** An entry's events as a trace shows them, shared with no one. */
export function eventsIn(run: string, { seq, at, events }: Entry): TraceEvent[] {
  // A spread takes several times as long, since events have so many shapes.
  return (JSON.parse(events) as Event[]).map((event) =>
    Object.assign({ run: run + event.scope, seq, at }, event),
  );
}

function damaged(run: string, problem: string): KeelsonError {
  return new KeelsonError(
    "database_corrupt",
    `The journal of ${run} is damaged: ${problem}. Restore the database from a backup.`,
  );
}

/** Checks that an entry is the one that follows a position, and gives the position after it. */
export function follow(run: string, position: Position, entry: Entry): Position {
  if (entryAfter(position, entry.at, entry.events).hash !== entry.hash) {
    throw damaged(run, `entry ${position.seq + 1} was altered or is missing`);
  }
  return { seq: entry.seq, head: entry.hash };
}

/** Whether a journal still holds a position. A database server that crashes loses its last unsynced commits. */
export async function reaches(store: Store, record: RunRecord, { seq, head }: Position): Promise<boolean> {
  if (seq === 0 || head === record.head) return true;
  return (await store.entries(record.id, seq - 1, 1))[0]?.hash === head;
}

/** The entries after a position, each checked, at least as far as the record says that they go. */
export async function* entriesOf(
  store: Store,
  record: RunRecord,
  from = genesis(record),
): AsyncGenerator<Entry> {
  let position = from;
  for (let page: Entry[] | undefined; !page || page.length === PAGE; ) {
    page = await store.entries(record.id, position.seq, PAGE);
    for (const entry of page) {
      position = follow(record.id, position, entry);
      yield entry;
    }
  }
  if (position.seq < record.seq || (position.seq === record.seq && position.head !== record.head)) {
    throw damaged(record.id, `it does not end with entry ${record.seq} as recorded`);
  }
}
