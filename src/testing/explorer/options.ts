import type { Json } from "../../core/ref.ts";
import type { Context, Services } from "../../graph/context.ts";
import type { Verdict } from "../../graph/options.ts";
import type { Duration } from "../../graph/settings.ts";
import type { RunError } from "../../ports/host.ts";
import type { Invariants } from "../../verify/invariants.ts";
import type { Guarantee } from "../../verify/rule.ts";
import type { Surprise } from "./choices.ts";
import type { Coverage } from "./coverage.ts";

/** How one path ended, as `check` sees it. */
export interface PathResult<Output, Fakes> {
  status: "done" | "failed" | "denied" | "exhausted" | "cancelled" | "unknown";
  input: unknown;
  output?: Output;
  error?: RunError;
  /** What reached a target, in order. A repeat that an idempotent target dropped is not in it. */
  landed: { node: string; payload: unknown }[];
  services: Fakes;
}

export interface ExploreOptions<Input = unknown, Output = unknown, Fakes extends Services = Services> {
  /** Typical inputs. Others are made from the first and from the input's schema. */
  inputs?: readonly Input[];
  /** The most inputs that are made by changing those; 400 unless set, and at most. Lower it if each path is slow. */
  madeInputs?: number;
  invariants?: Invariants;
  /**
   * What a step, branch, effect, tool or agent may give, by its name or `workflow/name`. The first is the usual
   * one. A function is called with the scope, the payload, the arguments or the prompt; an error is thrown.
   */
  standIns?: Readonly<Record<string, readonly unknown[]>>;
  /** Makes fresh fakes for `context.services`, once for each path. Each call to one may fail, or lose its reply. */
  services?: () => Fakes;
  /** Fills memory and indexes, once. Every path starts from what it leaves, and sees nothing of any other path. */
  remember?: (shared: Pick<Context, "memory" | "index">) => unknown;
  /** Answers every `fetch`, which otherwise gets an empty JSON object. */
  fetch?: (request: Request, services: Fakes) => Response | Promise<Response>;
  /** The effects and tools whose own code runs, against `services` and `fetch`; and `done` for an acceptance check. */
  real?: readonly string[];
  /** Judges each path when it ends. */
  check?: (result: PathResult<Output, Fakes>) => Verdict | undefined | Promise<Verdict | undefined>;
  /** Suspicions that are meant: a rule, or `rule:node`. */
  allow?: readonly string[];
  /** Numbers and texts that the code compares with, beside those that can be read from its functions. */
  values?: readonly (number | string)[];
  /** Folders in which steps may write. */
  writable?: readonly string[];
  /** Every path with up to this many surprises is taken; 2 unless set. */
  bound?: number;
  /** How many paths with more are picked at random; 50 unless set. */
  samples?: number;
  seed?: number;
  /** When the search stops, and says how far it got; two minutes unless set. */
  time?: Duration;
  /** Takes this one path and no other. */
  only?: Counterexample;
}

/** All that it takes to go down one path again. It is plain JSON. */
export interface Counterexample {
  workflow: string;
  /** In the form in which it is stored. */
  input: Json;
  model: boolean;
  surprises: Surprise[];
}

/** Something that is wrong on some path. */
export interface Breach {
  /** An invariant's name, a suspicion's, or `check`. */
  rule: string;
  guarantee?: Guarantee;
  node: string;
  message: string;
}

export interface Finding extends Breach {
  /** What happened on the shortest path to it, a line for each thing. */
  story: string[];
  counterexample: Counterexample;
}

export interface Exploration {
  workflow: string;
  findings: Finding[];
  /** Whether every path within the bound was taken. If not, `exhaustiveTo` is the bound that was finished. */
  exhaustive: boolean;
  exhaustiveTo: number;
  bound: number;
  paths: number;
  /** How many of the paths lie past the bound. */
  sampled: number;
  seed: number;
  inputs: { tried: number; refused: number };
  /** Paths by how they ended. */
  endings: Record<string, number>;
  coverage: Coverage;
  /** What limits the worth of this result. */
  notes: string[];
}
