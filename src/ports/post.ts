import type { Limits } from "../core/plan.ts";

/** A task that has been handed in. */
export interface Submitted {
  /** Its run. */
  id: string;
  /** False when its key already named this very task. */
  created: boolean;
}

/** What a role knows. Every fresh worker is given it whole. */
export interface Notes {
  /** 0 until the first change. */
  version: number;
  role: string;
  state: Record<string, string>;
  /** Oldest first. */
  decisions: string[];
}

export interface NotesChange {
  role?: string;
  /** Null takes an entry out. */
  state?: Readonly<Record<string, string | null>>;
  decisions?: readonly string[];
  /** The version that the change was made from. An entry that has changed since is kept beside the new one. */
  version?: number;
}

export interface Handover {
  /** The root run that hands it on. */
  from: string;
  key: string;
  priority?: number;
  budget?: Limits;
  /** Sets the task's envelope aside from the giver's, and gives it as it then is. Not asked for a known key. */
  escrow(wanted: Limits): Promise<Limits>;
}

/** What attempts may ask of the mailboxes. */
export interface Post {
  hand(mailbox: string, input: unknown, handover: Handover): Promise<Submitted>;
  notes(role: string, version?: number): Promise<Notes>;
  /** A change with a key that has been seen is not made again. */
  changeNotes(role: string, change: NotesChange, key?: string): Promise<Notes>;
}
