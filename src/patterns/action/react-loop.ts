import {
  type AgentOptions,
  type AgentResult,
  agent,
  type Conversation,
  digestOf,
  Settings,
  type Steering,
  type Workflow,
} from "../../index.ts";
import { type AgentStep, currentTask } from "../transcript.ts";

export interface StallOptions {
  /** How many turns in a row may bring nothing new; 3 unless set. */
  maxStaleTurns?: number;
  /** Tools that are meant to be asked again and again, such as one that waits for a job. */
  polls?: readonly string[];
  /** What makes two steps the same. Use it to leave out what always differs, such as a timestamp. */
  identify?: (step: AgentStep) => unknown;
}

export interface ReactLoopOptions<Input, Output, Shared>
  extends Omit<AgentOptions<Input, Output, Shared>, "pattern">,
    StallOptions {}

/** New arguments that meet the same error are no progress. What was shown holds a handle, which always differs. */
function usualIdentity({ tool, input, failed, shown, stored, files = [] }: AgentStep): unknown {
  return [tool, failed ? null : input, stored?.artifact.digest ?? shown, files.map(({ digest }) => digest)];
}

/** Steering that warns an agent whose turns only repeat earlier steps, and then stops it. */
export function stallSteering(options: StallOptions = {}): Steering {
  const settings: Settings = new Settings("A ReAct loop");
  settings.only(options, ["maxStaleTurns", "polls", "identify"]);
  const most = settings.count(options.maxStaleTurns ?? 3, "maxStaleTurns");
  const identify = settings.function(options.identify ?? usualIdentity, "identify");
  const { polls = [] } = options;
  if (!Array.isArray(polls)) settings.refuse("polls must be a list of tools' names.");
  return {
    beforeTurn: ({ messages }) => {
      const seen = new Set<string>();
      let stale: AgentStep[][] = [];
      for (const turn of currentTask(messages).turns) {
        const steps = turn.filter(({ tool, failed }) => failed || !polls.includes(tool));
        const known = seen.size;
        for (const step of steps) seen.add(digestOf(identify(step)));
        if (seen.size > known) stale = [];
        else if (steps.length > 0) stale.push(steps);
      }
      if (stale.length === 0) return undefined;
      const tools = [...new Set(stale.flat().map(({ tool }) => tool))].join(", ");
      return stale.length >= most
        ? {
            halt: `its last ${stale.length} turns only repeated earlier calls of ${tools}, with the same results.`,
          }
        : {
            note: `Calling ${tools} again told you nothing new. Try another way, or answer with what you have.`,
          };
    },
  };
}

/** An agent that reasons, acts and observes until it answers, and is stopped if it goes round in circles. */
export function reactLoop<Input = string, Output = string, Shared = undefined>(
  name: string,
  options: ReactLoopOptions<Input, Output, Shared> = {},
): Workflow<Input | Conversation<Input>, AgentResult<Output>> {
  const { maxStaleTurns, polls, identify, steering = [], ...rest } = options;
  return agent(name, {
    ...rest,
    steering: [...steering, stallSteering({ maxStaleTurns, polls, identify })],
    pattern: "react-loop",
  });
}
