import { apply } from "../core/apply.ts";
import { decide } from "../core/decide.ts";
import type { Event } from "../core/events.ts";
import type { Input, Refusal } from "../core/inputs.ts";
import { nextWork, statusOf } from "../core/pending.ts";
import type { Plan } from "../core/plan.ts";
import { emptyState, planOf, type State } from "../core/state.ts";
import type { Change, Entry, RunIdentity, RunRecord, Store } from "../ports/store.ts";
import { sha256 } from "../values/digest.ts";
import { entriesOf, entryAfter, follow, genesis, type Position } from "./journal.ts";

/** A journal shorter than this replays faster than a snapshot is written. */
const MIN_SNAPSHOT_GAP = 32 * 1024;
/** A wide fan-out makes a state that is larger than the journal which led to it, and is soon gone. */
const GAP_FOR_SCOPE = 1024;

const LEDGER_NEWS = {
  "effect.acquired": "known",
  "effect.unknown": "unknown",
  "effect.cleared": "known",
  "effect.confirmed": "settled",
  "effect.rejected": "settled",
  "effect.abandoned": "settled",
} as const;

/** A run's state in memory. It runs ahead of the journal while deciding, and is dropped if a commit fails. */
export class Replica {
  readonly identity: RunIdentity;
  readonly #begun: Plan;
  state: State = emptyState();
  position: Position;
  /** Decided since the last `seal`. */
  events: Event[] = [];
  #snapshotLength = 0;
  #lengthSinceSnapshot = 0;

  constructor(identity: RunIdentity, plan: Plan) {
    this.identity = identity;
    this.#begun = plan;
    this.position = genesis(identity);
  }

  get plan(): Plan {
    return planOf(this.#begun, this.state);
  }

  static async load(store: Store, record: RunRecord, plan: Plan): Promise<Replica> {
    const replica = new Replica(record, plan);
    const snapshot = record.seq > 1 ? await store.snapshot(record.id) : undefined;
    // A snapshot is only a shortcut, so a damaged one is passed over.
    if (snapshot && snapshot.checksum === sha256(`${snapshot.head}\n${snapshot.seq}\n${snapshot.state}`)) {
      replica.state = JSON.parse(snapshot.state);
      replica.position = { seq: snapshot.seq, head: snapshot.head };
      replica.#snapshotLength = snapshot.state.length;
    }
    for await (const entry of entriesOf(store, record, replica.position)) replica.#replay(entry);
    return replica;
  }

  /** Catches up by one entry that someone else wrote. */
  absorb(entry: Entry): void {
    follow(this.identity.id, this.position, entry);
    this.#replay(entry);
  }

  decide(input: Input, now: number): Refusal | undefined {
    const decided = decide(this.plan, this.state, input, now);
    if (!Array.isArray(decided)) return decided;
    for (const event of decided) this.events.push(event);
    return undefined;
  }

  /** Turns what has been decided into a change for the store. */
  seal(now: number, release: boolean): Change {
    const { identity, state, events } = this;
    const change: Change = {
      run: identity.id,
      after: this.position.head,
      status: statusOf(state),
      effects: [],
    };
    if (this.position.seq === 0) change.create = identity;
    if (release) {
      const dueAt = nextWork(state);
      change.release = dueAt === Infinity ? {} : { dueAt };
    }
    if (events.length === 0) return change;

    this.events = [];
    const entry = entryAfter(this.position, now, JSON.stringify(events));
    change.entry = entry;
    this.position = { seq: entry.seq, head: entry.hash };
    for (const event of events) {
      if (event.type === "run.migrated") change.migrate = { shape: event.shape, origin: event.origin };
      if ("key" in event && event.key && event.type in LEDGER_NEWS) {
        change.effects.push({ key: event.key, now: LEDGER_NEWS[event.type as keyof typeof LEDGER_NEWS] });
      }
    }

    // Waiting for as much journal as the last snapshot took keeps the cost of all snapshots linear.
    this.#lengthSinceSnapshot += entry.events.length;
    const due =
      this.#lengthSinceSnapshot >=
      Math.max(MIN_SNAPSHOT_GAP, this.#snapshotLength, GAP_FOR_SCOPE * state.busy);
    if (due || (state.ending && this.#snapshotLength > 0)) {
      const text = JSON.stringify(state);
      change.snapshot = {
        ...this.position,
        state: text,
        checksum: sha256(`${entry.hash}\n${entry.seq}\n${text}`),
      };
      this.#snapshotLength = text.length;
      this.#lengthSinceSnapshot = 0;
    }
    return change;
  }

  #replay(entry: Entry): void {
    for (const event of JSON.parse(entry.events) as Event[]) apply(this.plan, this.state, event);
    this.position = { seq: entry.seq, head: entry.hash };
    this.#lengthSinceSnapshot += entry.events.length;
  }
}
