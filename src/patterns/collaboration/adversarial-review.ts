import { z } from "zod";
import {
  type Attempts,
  type Budget,
  type Duration,
  digestOf,
  List,
  type Schema,
  Settings,
  type Workflow,
  workflow,
} from "../../index.ts";
import { embed } from "../embed.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge, judgement } from "../judgement.ts";
import { byLabel, labelled } from "../labels.ts";
import { giveUp } from "../otherwise.ts";
import {
  type Appraisal,
  type Critic,
  type Critique,
  type CritiqueIssue,
  critic,
  isBlocker,
  type Submission,
  spellBlockers,
} from "../reflection/critique.ts";

/** What one reviewer holds against one revision. */
export interface Objection extends CritiqueIssue {
  id: string;
  reviewer: string;
  revision: number;
  /** The digest of that revision. */
  digest: string;
  /** The author's answer, if there was one. */
  reply?: string;
}

/** What an author is shown, with every open objection; and a reviewer, with its own from the round before. */
export interface Contested<Task = unknown, Draft = unknown> extends Submission<Task, Draft> {
  objections: readonly Objection[];
}

/** An author mends the draft, or answers objections by their ids, or both. */
export interface AuthorResponse<Draft = unknown> {
  draft: Draft;
  replies?: readonly { objection: string; reply: string }[];
}

export interface AdversarialReviewOptions<Task, Draft> extends Pick<Attempts, "retry" | "timeout"> {
  /** The criteria, by name. */
  rubric: Readonly<Record<string, string>>;
  /** `by` is the runtime's model unless set, and `stance` tells a model from where to attack. */
  reviewers: Readonly<
    Record<string, { by?: Judge<Contested<Task, Draft>, Appraisal<Draft>>; stance?: string }>
  >;
  /** The runtime's model unless set. It is not called if `maxRounds` is 1. */
  author?: Judge<Contested<Task, Draft>, AuthorResponse<Draft>>;
  instructions?: string;
  /** The schema of a revised draft. Without it a model writes text. */
  output?: Schema<unknown, Draft>;
  /** The most rounds of review; 3 unless set. */
  maxRounds?: number;
  /** For the reviewers of each round. One that is late prevents release. */
  within?: Duration;
  budget?: Budget;
}

/** A revision that every reviewer has seen, and that none blocks. */
export interface Released<Draft> {
  draft: Draft;
  revision: number;
  digest: string;
  /** The minor objections to this revision. */
  open: readonly Objection[];
  /** Those of earlier rounds, which their reviewers did not raise again. */
  closed: readonly Objection[];
}

interface Case extends Submission {
  revision: number;
  round: number;
  open: readonly Objection[];
  closed: List<Objection>;
  /** The reviewers who gave no word in the last round, and why. */
  silent: readonly string[];
  stalemate?: boolean;
}

type Options = AdversarialReviewOptions<unknown, unknown>;

const OPTIONS = ["rubric", "reviewers", "author", "instructions", "output", "maxRounds", "within"];

function reviewerOf(
  label: string,
  { by, stance }: Options["reviewers"][string],
  options: Options,
): Workflow<Case, Critique> {
  const { rubric, retry, timeout } = options;
  const instructions = `Look for the strongest objections that the draft really deserves. \`objections\` holds yours from the last round, with any reply: raise one again if it still holds. ${stance ?? ""}`;
  // Only a blocker holds a draft back, whatever its score.
  const judge = critic(label, { by: by as Critic, rubric, instructions, threshold: 0, retry, timeout });
  return workflow<Case>(label)
    .child("critique", judge, {
      input: ({ input: { task, draft, open } }): Contested => ({
        task,
        draft,
        objections: open.filter(({ reviewer }) => reviewer === label),
      }),
    })
    .done(({ critique }) => critique, { evidence: "caller" });
}

function responseOf({ author, instructions, output, retry, timeout }: Options): Workflow<Case, Case> {
  const replies = z.array(z.object({ objection: z.string(), reply: z.string() }));
  const asked = judgement<Contested, AuthorResponse>("author", author, {
    instructions: instructionsOf(
      instructions,
      "Reviewers object to your draft. Give the whole draft again, mended wherever they are right. Where one is wrong, reply to that objection by its id.",
    ),
    output: isModel(author)
      ? z.object({ replies, draft: embed(output ?? z.string()) })
      : z.strictObject({ replies: replies.optional(), draft: embed(output) }),
    retry,
    timeout,
  });
  return workflow<Case>("respond")
    .child("response", asked, {
      input: ({ input: { task, draft, open } }) => ({ task, draft, objections: open }),
    })
    .done(
      ({ input, response: { draft, replies = [] } }): Case => {
        const answers = new Map(replies.map(({ objection, reply }) => [objection, reply]));
        const open = input.open.map((each) =>
          answers.has(each.id) ? { ...each, reply: answers.get(each.id) } : each,
        );
        if (digestOf(draft) !== digestOf(input.draft))
          return { ...input, draft, open, revision: input.revision + 1 };
        // Asking again with nothing new would only give a blocker the chance to be overlooked.
        return { ...input, open, stalemate: open.some((each) => isBlocker(each) && !each.reply) };
      },
      { evidence: "caller" },
    );
}

/** Independent reviewers attack a draft, and its author answers, until one revision has no blocker. */
export function adversarialReview<Task = unknown, Draft = string>(
  name: string,
  given: AdversarialReviewOptions<Task, Draft>,
): Workflow<Submission<Task, Draft>, Released<Draft>> {
  const settings = new Settings(`The Adversarial Review "${String(name)}"`);
  settings.only(given, [...OPTIONS, "retry", "timeout", "budget"]);
  const options = given as Options;
  labelled(settings, options.rubric, "rubric");
  settings.schema(options.output, "output");
  const maxRounds = settings.count(options.maxRounds ?? 3, "maxRounds");
  const reviewers = byLabel(labelled(settings, options.reviewers, "reviewers"), (reviewer, label) => {
    settings.only(reviewer, ["by", "stance"], `the settings of "${label}"`);
    return reviewerOf(label, reviewer, options);
  });
  const over = ({ open, round, stalemate }: Case): boolean =>
    !open.some(isBlocker) || round >= maxRounds || stalemate === true;

  const reviewed = workflow<Case>("round")
    .parallel("reviews", reviewers, { join: "partial", within: options.within })
    .step("heard", ({ input, reviews }): Case => {
      const { revision } = input;
      const [round, digest] = [input.round + 1, digestOf(input.draft)];
      const raised = reviews.branches.flatMap((branch) =>
        (branch.status === "done" ? branch.value.issues : []).map((issue, index) => ({
          ...issue,
          id: `${branch.name}-${round}.${index + 1}`,
          reviewer: branch.name,
          revision,
          digest,
        })),
      );
      // A reviewer's silence withdraws none of its objections.
      const silent = new Set(reviews.missing.map((branch) => branch.name));
      return {
        ...input,
        round,
        open: [...input.open.filter(({ reviewer }) => silent.has(reviewer)), ...raised],
        closed: input.closed.concat(input.open.filter(({ reviewer }) => !silent.has(reviewer))),
        silent: reviews.missing.map((branch) => `"${branch.name}" gave no review: ${branch.reason}`),
      };
    });
  const round =
    maxRounds === 1
      ? reviewed.done(({ heard }) => heard, { evidence: "caller" })
      : reviewed
          .route(
            "next",
            ({ heard }) => (over(heard) ? "over" : "respond"),
            { over: ({ heard }) => heard, respond: responseOf(options) },
            { input: ({ heard }) => heard },
          )
          .done(({ next }) => next, { evidence: "caller" });

  return workflow<Submission>(name, { pattern: "adversarial-review", budget: options.budget })
    .loop(
      "rounds",
      ({ input: { task, draft } }): Case => ({
        task,
        draft,
        revision: 1,
        round: 0,
        open: [],
        closed: List.of(),
        silent: [],
      }),
      round,
      { until: over, max: maxRounds },
    )
    .validate("attended", { of: "rounds", check: ({ silent }) => silent })
    .done(
      ({ rounds: { draft, revision, open, closed } }): Released<unknown> => {
        const record = { draft, revision, digest: digestOf(draft), open, closed: closed.toArray() };
        if (!open.some(isBlocker)) return record;
        return giveUp(
          `"${name}" did not release revision ${revision}: ${spellBlockers({ issues: open })}`,
          record,
        );
      },
      { evidence: "caller" },
    ) as Workflow<Submission, Released<Draft>>;
}
