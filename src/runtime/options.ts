import type { Services } from "../graph/context.ts";
import type { Workflow } from "../graph/program.ts";
import type { Duration } from "../graph/settings.ts";
import type { Host, RunResult, TraceEvent } from "../ports/host.ts";
import type { ModelChoice } from "../ports/model.ts";

export interface RuntimeOptions {
  /** A SQLite file, created if need be; `.keelson/keelson.db` unless set. `:memory:` keeps nothing. */
  db?: string;
  /** The workflows whose unfinished runs this process carries on. */
  workflows?: readonly Workflow[];
  /** For agents that name no model: a model object, a spec such as `openai:gpt-5`, or a list to fall back along. */
  model?: ModelChoice;
  /** Read with `context.secret()`, and kept out of everything that is stored. */
  secrets?: Readonly<Record<string, string | undefined>>;
  /** Live objects, such as clients, read from `context.services`. */
  services?: Services;
  /** How long a silent worker keeps its runs; 15 s unless set. A dead one on this machine keeps none. */
  lease?: Duration;
  /** `all` syncs every commit to disk, not only those that the world can see. */
  sync?: "visible" | "all";
  /** False drives only the runs that this runtime is asked to, and leaves other unfinished ones alone. */
  adopt?: boolean;
  /** Hears each event that this runtime commits. */
  onEvent?: (event: TraceEvent) => void;
  /** Hears of failures that no caller is waiting for. The default is a process warning. */
  onError?: (error: unknown) => void;
}

export interface RunOptions {
  /** The same key with the same input is the same run of this workflow. Another input is refused. */
  key?: string;
  /** Kept with the run, and given back in its summary. */
  origin?: string;
}

export interface Runtime extends Host {
  /** Starts or resumes a run, and resolves when it ends or needs a person. A failed run does not throw. */
  run<Input, Output>(
    workflow: Workflow<Input, Output>,
    input: NoInfer<Input>,
    options?: RunOptions,
  ): Promise<RunResult<Output>>;
  /** Starts a run, and resolves with its id once it is on disk. */
  start<Input>(workflow: Workflow<Input>, input: NoInfer<Input>, options?: RunOptions): Promise<string>;
  /** Gives running attempts `grace` (5 s unless set) to finish. Any that does not runs again later. */
  close(options?: { grace?: Duration }): Promise<void>;
}
