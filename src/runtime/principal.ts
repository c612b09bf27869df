import type { Input, Refusal } from "../core/inputs.ts";
import type { Blob } from "../values/vault.ts";
import type { Position } from "./journal.ts";
import type { Replica } from "./replica.ts";

/** Something for a run's next commit. */
export interface Submission {
  input?: Input;
  blobs?: Blob[];
  /** What to record instead, if `input` comes too late to count. */
  late?: Input;
  /** `late` is the receipt of an effect, which is kept even by a worker that has lost the run. */
  receipt?: boolean;
  sync?: boolean;
  /** Only later events will name the blobs. */
  ahead?: boolean;
  /** Called once it is committed or refused. */
  settled?: (refusal?: Refusal) => void;
}

/** The run that duties are done for. */
export interface Principal {
  readonly replica: Replica;
  readonly stored: Position;
  submit(submission: Submission): void;
  fail(error: unknown): void;
}
