import { isAgentResult } from "../agent/options.ts";
import { KeelsonError } from "../core/error.ts";
import type { Workflow } from "../graph/program.ts";
import { workflow } from "../graph/workflow.ts";
import { counted, oneLine } from "../values/one-line.ts";
import type { Exception } from "./mailbox.ts";
import type { Report } from "./protocol.ts";

/** How often one task may be blocked, and how often it may be escalated. */
export const MAX_BLOCKS = 20;
export const MAX_ESCALATIONS = 3;
const ATTEMPTS_SHOWN = 10;

/** Where a task stands between attempts. */
export interface Round {
  input: unknown;
  /** When it was first taken up. */
  since: number;
  /** Attempts made, and how many more may fail. */
  made: number;
  left: number;
  blocks: number;
  escalations: number;
  failures: Exception["attempts"];
  advice?: string;
  /** The report that the evidence bore out, and the version of the notes that its worker had. */
  verified?: Pick<Report, "output" | "notes" | "submit"> & { notesVersion?: number };
}

export function withFailure(round: Round, { output, log }: Report, problem: string): Round {
  const failure = { number: round.made, problems: [problem], output, log };
  return { ...round, left: round.left - 1, failures: [...round.failures, failure].slice(-ATTEMPTS_SHOWN) };
}

export function giveUp({ made, failures }: Round, reason?: string): never {
  const { problems = [], log } = failures.at(-1) ?? {};
  const last =
    problems.join(" ") + (log ? ` It last printed: ${oneLine(log.slice(-300).toWellFormed(), 300)}` : "");
  const message = `It was not verified in ${counted(made, "attempt")}. ${last}${reason ? ` ${reason}` : ""}`;
  throw new KeelsonError("evidence_failed", message, { details: { attempts: failures } });
}

function again(round: Round, advice?: string): Round {
  return { ...round, left: 1, escalations: round.escalations + 1, advice };
}

function spell({ mailbox, input, attempts }: Exception): string[] {
  const tried = attempts.map(
    ({ number, problems, log }) =>
      `Attempt ${number}: ${problems.join(" ")}${log ? `\n${log.replace(/^/gm, "  ")}` : ""}`,
  );
  return [
    `A task of "${mailbox}" could not be verified.`,
    `Input: ${JSON.stringify(input) ?? "none"}`,
    ...tried,
  ];
}

/** A blocked task waits for a person, and then goes on as if that attempt had not been made. */
export function unblocking(): Workflow<{ round: Round; report: Report }, Round> {
  return workflow<{ round: Round; report: Report }>("blocked")
    .step("obstacle", ({ input: { round, report } }) => {
      const { reason, evidence, artifacts } = report;
      return { blocked: reason, evidence, input: round.input, artifacts };
    })
    .review("person", {
      of: "obstacle",
      preview: ({ blocked, evidence, artifacts }) => {
        const files = Object.keys(artifacts).filter((name) => name.startsWith("files/"));
        return [
          `The worker is blocked: ${blocked}`,
          evidence !== undefined && `Evidence: ${JSON.stringify(evidence)}`,
          files.length > 0 && `Kept: ${files.join(", ")}`,
          "Approve once the way is clear, with a note for the worker if it needs one. Deny to give the task up.",
        ]
          .filter(Boolean)
          .join("\n");
      },
    })
    .done(({ input: { round }, person }) => ({ ...round, blocks: round.blocks + 1, advice: person.note }));
}

export function backingOff(attempts: number, delayMs: number): Workflow<{ round: Round }, Round> {
  return workflow<{ round: Round }>("retry")
    .sleep("pause", ({ input }) =>
      Math.min(delayMs * 2 ** Math.max(0, attempts - input.round.left - 1), 3_600_000),
    )
    .done(({ input }) => input.round);
}

/**
 * Takes a task whose attempts have run out to a judge, a person, or the one and then the other. Neither can call it
 * done: they can only buy one more attempt. A judge may not buy one where work could be repeated.
 */
export function escalating(
  mailbox: string,
  judge: Workflow<never> | "person",
): Workflow<{ round: Round; risky: boolean }, Round> {
  type Given = { round: Round; risky: boolean; said?: string };
  const exceptionOf = ({ round }: Given): Exception => ({
    mailbox,
    input: round.input,
    attempts: round.failures,
  });
  const person = workflow<Given>("exception")
    .step("evidence", ({ input }) => ({ ...exceptionOf(input), judge: input.said, mayRepeat: input.risky }))
    .review("person", {
      of: "evidence",
      preview: (exception) =>
        [
          ...spell(exception),
          exception.judge && `The judge said: ${exception.judge}`,
          exception.mayRepeat && "Its work may have happened, and another attempt may repeat it.",
          "Approve for one more attempt, with a note for the worker if it needs one. Deny to give the task up.",
        ]
          .filter(Boolean)
          .join("\n"),
    })
    .done(({ input, person }) => again(input.round, person.note));
  if (judge === "person") return person;

  const wordOf = (output: unknown): { action?: unknown; text?: string } => {
    const said = isAgentResult(output) ? output.output : output;
    const { action, advice, reason } = Object(said);
    const text =
      typeof said === "string" ? said : action === undefined ? JSON.stringify(said) : (advice ?? reason);
    return { action, text: typeof text === "string" ? text : undefined };
  };
  return workflow<Given>("judgement")
    .child("judge", judge as Workflow<Exception, unknown, false>, {
      input: ({ input }) => exceptionOf(input),
      onError: ({ message }) => `It failed: ${message}`,
      onExhausted: ({ message }) => `It gave no answer: ${message}`,
    })
    .route(
      "verdict",
      ({ input, judge }) => {
        const { action } = wordOf(judge);
        return action === "fail" ? "fail" : action === "retry" && !input.risky ? "retry" : "person";
      },
      {
        retry: ({ input, judge }) => again(input.round, wordOf(judge).text),
        fail: ({ input, judge }) =>
          giveUp(input.round, `The judge gave it up: ${wordOf(judge).text ?? "no reason"}`),
        person,
      },
      { input: ({ input, judge }) => ({ ...input, said: wordOf(judge).text }) },
    )
    .done(({ verdict }) => verdict, { evidence: "caller" });
}
