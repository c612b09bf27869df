import { z } from "zod";
import {
  type Attempts,
  type Claim,
  type Conflict,
  digestOf,
  type Settings,
  type Settlement,
  type Workflow,
  workflow,
} from "../../index.ts";
import { instructionsOf } from "../instructions.ts";
import { type Judge, judgement } from "../judgement.ts";

/** One of the values that are claimed for a subject, with every claim of it. */
export interface DisputeSide<Value = unknown> {
  side: number;
  value: Value;
  claims: readonly Claim<Value>[];
}

/** What the advocate of one side said in one round, and which side it then backed. */
export interface DisputeArgument {
  round: number;
  advocate: number;
  side: number;
  reason: string;
}

/** A conflict as a judge or an advocate sees it. */
export interface Dispute<Value = unknown> {
  subject: string;
  sides: readonly DisputeSide<Value>[];
  arguments: readonly DisputeArgument[];
}

export interface DisputeOptions<Value> extends Pick<Attempts, "retry" | "timeout"> {
  /** Each side gets an advocate, and the conflict is settled if they all come to back one. 2 rounds unless set. */
  debate?: {
    by?: Judge<Dispute<Value> & { advocate: number }, { side: number; reason: string }>;
    instructions?: string;
    rounds?: number;
  };
  /** Picks a side of what is still in conflict, or `null` to leave it standing. `{}` is the runtime's model. */
  judge?: { by?: Judge<Dispute<Value>, { side: number | null; reason: string }>; instructions?: string };
}

/** A dispute after those who could settle it have tried. */
export interface Heard extends Dispute {
  settlement?: Settlement<unknown>;
}

export function disputeOf({ subject, claims }: Conflict<unknown>): Dispute {
  const sides = new Map<string, DisputeSide & { claims: Claim<unknown>[] }>();
  for (const claim of claims) {
    const digest = digestOf(claim.value);
    const side = sides.get(digest) ?? { side: sides.size, value: claim.value, claims: [] };
    side.claims.push(claim);
    sides.set(digest, side);
  }
  return { subject, sides: [...sides.values()], arguments: [] };
}

/** The value that more than half of the workers who spoke on a subject claim. Repeating a claim adds nothing. */
export function byMajority(conflict: Conflict<unknown>): Settlement<unknown> | undefined {
  const voices = ({ claims }: Pick<DisputeSide, "claims">): number =>
    new Set(claims.map(({ origin }) => origin.branch)).size;
  const all = voices(conflict);
  const [side, rival] = disputeOf(conflict).sides.filter((each) => voices(each) > all / 2);
  return side && !rival
    ? { value: side.value, reason: `${voices(side)} of ${all} workers claim it.` }
    : undefined;
}

/** Only a value that some worker claimed can win. */
function settledFor(dispute: Dispute, side: number | null, reason: string): Heard {
  const winner = dispute.sides.find((each) => each.side === side);
  return winner ? { ...dispute, settlement: { value: winner.value, reason } } : dispute;
}

function debateOf(
  settings: Settings,
  { debate = {}, retry, timeout }: DisputeOptions<unknown>,
): Workflow<Heard, Heard> {
  settings.only(debate, ["by", "instructions", "rounds"], "the debate's settings");
  const max = settings.count(debate.rounds ?? 2, "debate.rounds");
  const advocate = judgement("advocate", debate.by, {
    instructions: instructionsOf(
      "Sources disagree on a subject. You are the advocate of the side whose number is in `advocate`. Weigh the sources and the arguments so far. Argue for your side if it holds; if another is better supported, back that one.",
      debate.instructions,
    ),
    output: z.object({ reason: z.string(), side: z.int() }),
    stream: false,
    retry,
    timeout,
  });
  const roundsOf = (dispute: Dispute): number => dispute.arguments.at(-1)?.round ?? 0;
  const round = workflow<Heard>("round")
    .map("spoken", ({ input }) => input.sides.map(({ side }) => ({ ...input, advocate: side })), advocate, {
      join: "partial",
    })
    .done(
      ({ input, spoken }): Heard => {
        const round = roundsOf(input) + 1;
        // Silence is no concession: an advocate that fails holds to its own side.
        const said = spoken.branches.map((branch, own) => ({
          round,
          advocate: own,
          ...(branch.status === "done"
            ? branch.value
            : { side: own, reason: `It did not speak: ${branch.reason}` }),
        }));
        const backed = new Set(said.map(({ side }) => side));
        const argued = { ...input, arguments: [...input.arguments, ...said] };
        const [only = null] = backed.size === 1 ? backed : [];
        return settledFor(argued, only, `Every advocate backed it in round ${round}.`);
      },
      { evidence: "caller" },
    );
  return workflow<Heard>("debate")
    .loop("rounds", ({ input }) => input, round, {
      until: (heard) => heard.settlement !== undefined || roundsOf(heard) >= max,
      max,
    })
    .done(({ rounds }) => rounds, { evidence: "caller" });
}

function rulingOf(
  settings: Settings,
  { judge = {}, retry, timeout }: DisputeOptions<unknown>,
): Workflow<Heard, Heard> {
  settings.only(judge, ["by", "instructions"], "the judge's settings");
  const ruling = judgement("judge", judge.by, {
    instructions: instructionsOf(
      "Sources disagree on a subject. Give your reason, then the number of the side that the sources best support, or null if they do not settle it.",
      judge.instructions,
    ),
    output: z.object({ reason: z.string(), side: z.int().nullable() }),
    stream: false,
    retry,
    timeout,
  });
  return workflow<Heard>("ruling")
    .child("ruled", ruling)
    .done(({ input, ruled }) => settledFor(input, ruled.side, ruled.reason), { evidence: "caller" });
}

/** The debate and then the judge, as far as there are such, until one settles the dispute. */
export function hearingOf(
  settings: Settings,
  options: DisputeOptions<unknown>,
): Workflow<Heard, Heard> | undefined {
  const debate = options.debate === undefined ? undefined : debateOf(settings, options);
  const ruling = options.judge === undefined ? undefined : rulingOf(settings, options);
  if (!debate || !ruling) return debate ?? ruling;
  return workflow<Heard>("hearing")
    .child("debated", debate)
    .route(
      "heard",
      ({ debated }) => (debated.settlement ? "agreed" : "judged"),
      { agreed: ({ debated }) => debated, judged: ruling },
      { input: ({ debated }) => debated },
    )
    .done(({ heard }) => heard, { evidence: "caller" });
}
