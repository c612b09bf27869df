import type { Context, Memory } from "../../index.ts";

export const STAGES = ["observe", "recommend", "shadow", "limited", "autonomous"] as const;
export type CommitmentStage = (typeof STAGES)[number];

/** Where an action stands, with the evidence gathered since it came there. */
export interface CommitmentRecord {
  stage: CommitmentStage;
  /** Counts promotions and incidents, so that no evidence or approval outlives the stay that it belongs to. */
  epoch: number;
  /** Proposals that were withheld or sent. */
  seen: number;
  agreed: number;
  disagreed: number;
  /** The latest changes, oldest first. */
  history: { at: number; from: CommitmentStage; to: CommitmentStage; reason: string; by?: string }[];
}

/** What a stage must show before a person is asked to promote it. */
export interface CommitmentBar {
  /** 20 unless set. */
  trials?: number;
  /** The share that must agree; 0.95 unless set. */
  agreement?: number;
}

const HISTORY_KEPT = 100;
const REASON_KEPT = 1000;
const FIRST: CommitmentRecord = { stage: "observe", epoch: 0, seen: 0, agreed: 0, disagreed: 0, history: [] };

/** Why the evidence does not earn a promotion. */
export function shortfallsOf(
  { stage, seen, agreed, disagreed }: CommitmentRecord,
  { trials, agreement }: Required<CommitmentBar>,
): string[] {
  if (stage === "autonomous") return ["It is autonomous already."];
  const judged = agreed + disagreed;
  // Observing shows only that there is work to do, since it may have nothing to be compared with.
  const count = stage === "observe" ? seen : judged;
  if (count < trials) return [`It has ${count} of the ${trials} trials that ${stage} needs.`];
  if (stage === "observe" || agreed / judged >= agreement) return [];
  return [`${agreed} of ${judged} trials agreed, and ${stage} needs a share of ${agreement}.`];
}

/** The stored record of one action, as one node sees it. */
export class Commitments {
  readonly #name: string;
  readonly #memory: Memory<CommitmentRecord>;

  constructor(name: string, shared: Pick<Context, "memory">) {
    this.#name = name;
    this.#memory = shared.memory("commitments");
  }

  async read(): Promise<CommitmentRecord> {
    return (await this.#memory.get(this.#name)) ?? structuredClone(FIRST);
  }

  /** Adds evidence, unless the epoch that it belongs to is over. */
  count(epoch: number | undefined, seen: 0 | 1, agreed: boolean | undefined): Promise<CommitmentRecord> {
    return this.#memory.update(this.#name, (record = FIRST) =>
      record.epoch !== (epoch ?? record.epoch)
        ? record
        : {
            ...record,
            seen: record.seen + seen,
            agreed: record.agreed + Number(agreed === true),
            disagreed: record.disagreed + Number(agreed === false),
          },
    );
  }

  /** Moves to the stage that `next` gives, and starts the evidence afresh. */
  move(
    next: (record: CommitmentRecord) => CommitmentStage,
    { at, reason, by }: { at: number; reason: string; by?: string },
  ): Promise<CommitmentRecord> {
    return this.#memory.update(this.#name, (record = FIRST) => {
      const change = { at, from: record.stage, to: next(record), reason: reason.slice(0, REASON_KEPT), by };
      const history = [...record.history, change].slice(-HISTORY_KEPT);
      return { ...FIRST, stage: change.to, epoch: record.epoch + 1, history };
    });
  }

  /** Goes down one stage, or to `to` if that is lower. */
  demote(reason: string, at: number, to: CommitmentStage = "autonomous"): Promise<CommitmentRecord> {
    const lower = ({ stage }: CommitmentRecord): CommitmentStage =>
      STAGES[Math.min(STAGES.indexOf(stage) - 1, STAGES.indexOf(to))] ?? "observe";
    return this.move(lower, { at, reason });
  }
}
