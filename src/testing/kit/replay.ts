import { KeelsonError } from "../../core/error.ts";
import { hasEnded } from "../../core/ref.ts";
import type { RuntimeOptions } from "../../create-runtime.ts";
import { isWorkflow, type Workflow } from "../../graph/program.ts";
import { type Duration, Settings } from "../../graph/settings.ts";
import { assertInvariants } from "../../graph/vocabulary.ts";
import type { RunResult } from "../../ports/host.ts";
import { Catalog } from "../../runtime/catalog.ts";
import type { Runtime } from "../../runtime/options.ts";
import { writeArtifact } from "../../values/artifact.ts";
import { decode } from "../../values/decode.ts";
import { Secrets } from "../../values/secrets.ts";
import type { Blob } from "../../values/vault.ts";
import type { Invariants } from "../../verify/invariants.ts";
import { Bench } from "./bench.ts";
import { departureOf } from "./departure.ts";
import { Player } from "./player.ts";
import { transcribe } from "./record.ts";
import { type Exchange, overtakenBy, type Recording, readRecording } from "./recording.ts";
import { withoutRealModels } from "./replayed-model.ts";
import { withStandIns } from "./stand-ins.ts";
import { assertSound } from "./test-runtime.ts";

export interface ReplayOptions extends Pick<RuntimeOptions, "secrets" | "services" | "onEvent"> {
  /** `ignore` gives a model's recorded reply even though its prompt has changed. */
  prompts?: "compare" | "ignore";
  /** The `provider:id` that `context.model` goes by, or null for none. It is the first model called unless set. */
  model?: string | null;
  invariants?: Invariants;
  /** How long, in real time, a step may run before it is taken to hang; 30 s unless set. */
  patience?: Duration;
}

async function restoreArtifacts({ artifacts }: Recording, { store }: Bench): Promise<void> {
  const blobs: Blob[] = [];
  const sink = {
    secrets: new Secrets(undefined),
    room: async (bytes: number) => bytes,
    write: async (blob: Blob) => void blobs.push(blob),
  };
  for (const [digest, base64] of Object.entries(artifacts)) {
    if ((await writeArtifact(Buffer.from(base64, "base64"), "", sink)).digest !== digest)
      throw new KeelsonError(
        "invalid_input",
        `The recording's artifact ${digest} does not match its digest.`,
      );
  }
  await store.commit({ worker: "", leaseMs: 0, blobs, changes: [], sync: false });
}

/** Does what a person did, if the run is at a point where that can be done. */
async function act(host: Runtime, player: Player, now: RunResult, exchange: Exchange): Promise<boolean> {
  const id = exchange.node ? `${now.id}/${exchange.node}` : now.id;
  const waiting = now.waiting.find((each) => each.id === id);
  const { answer, ...given } = Object(decode(exchange.answer ?? null));
  if (player.mustWait(exchange.node)) return false;
  if (exchange.kind === "cancel") return player.isOpen(id) && Boolean(await host.cancel(id, given));
  // An approved payload may be edited until it is sent, when its review is no longer waiting.
  if (answer === "revise") return host.revise(id, given).then(({ recorded }) => recorded, unlessClosed);
  if (waiting?.kind === "budget") await host.raise(id, given);
  else if (waiting?.kind === "signal") await host.signal(id, given.name, given.value, { by: given.by });
  else if (waiting?.kind === "effect") await host.resolve(id, given);
  else if (waiting?.kind !== "review") return false;
  else if (answer === "approve") await host.approve(id, { ...given, digest: waiting.digest });
  else await host.deny(id, given);
  return true;
}

function unlessClosed(error: unknown): false {
  const closed = ["not_found", "not_open", "not_editable", "already_answered"];
  if (error instanceof KeelsonError && closed.includes(error.code)) return false;
  throw error;
}

function isAct({ kind, answer }: Exchange): boolean {
  if (kind === "review") return ["approve", "deny", "revise"].includes(Object(answer).answer);
  if (kind === "signal") return Object(answer).answer !== "expired";
  return kind === "resolve" || kind === "raise" || kind === "cancel";
}

/** Each time the run comes to rest, gives it the next answer of a person, or else lets time pass. */
async function attend(
  host: Runtime,
  { time }: Bench,
  player: Player,
  patienceMs: number,
): Promise<RunResult> {
  const { run, exchanges, ending } = player.recording;
  const acts = exchanges.filter(isAct);
  const looked = new Set<Exchange>();
  /** Answers keep their order, but no one waits for an answer that today's run may have no use for. */
  const actNext = async (now: RunResult): Promise<boolean> => {
    for (const [index, exchange] of acts.entries()) {
      if (await act(host, player, now, exchange)) return acts.splice(index, 1).length > 0;
      if (exchange.kind !== "raise" && overtakenBy(player.recording, exchange.node).length === 0) break;
    }
    return false;
  };
  for (let until = time.now; ; until = Math.max(until, time.now)) {
    await time.reach(until, patienceMs);
    const now = await host.show(run);
    if (hasEnded(now.status)) return now;
    const lookup = now.waiting
      .map(({ id, kind }) =>
        kind === "effect" ? player.peek(id.slice(run.length + 1).replace(/:\d+$/, "")) : undefined,
      )
      .find((next) => next?.kind === "lookup" && !looked.has(next));
    if (lookup && now.status === "waiting") {
      looked.add(lookup);
      // It may stay under way for as long as there is a branch to hold back.
      host.resume(run).catch(() => {});
    } else if (!(await actNext(now))) {
      const { next, underWay } = await time.ahead();
      const expiries = exchanges.some(
        ({ node, answer }) =>
          Object(answer).answer === "expired" && now.waiting.some(({ id }) => id === `${run}/${node}`),
      );
      const sleeps = now.status === "running";
      if (
        next === Infinity ||
        !(underWay || sleeps || expiries || acts.length > 0 || hasEnded(ending.status))
      )
        return now;
      until = next;
    }
  }
}

/**
 * Runs today's code with its models, tools, effects and people answered from a recording, and gives the
 * result. It throws at the first node where the code does something other than what was recorded.
 */
export async function replay<Output>(
  workflow: Workflow<never, Output>,
  source: Recording | string | URL,
  options: ReplayOptions = {},
): Promise<RunResult<Output>> {
  const settings = new Settings("replay", "invalid_option");
  settings.only(options, ["prompts", "model", "invariants", "patience", "secrets", "services", "onEvent"]);
  if (!isWorkflow(workflow)) settings.refuse("it needs a workflow that ends with .done().");
  const recording = await readRecording(source);
  const {
    prompts = "compare",
    model = recording.model,
    invariants = {},
    patience = "30s",
    ...rest
  } = options;
  if (prompts !== "compare" && prompts !== "ignore")
    settings.refuse('prompts must be "compare" or "ignore".');
  if (model !== null && model !== undefined && (typeof model !== "string" || !model.includes(":")))
    settings.refuse('model must be a name such as "openai.responses:gpt-5", or null.');
  if (recording.workflow !== workflow.name)
    settings.refuse(`the recording is of "${recording.workflow}", and this workflow is "${workflow.name}".`);
  assertInvariants(invariants);
  const patienceMs = settings.duration(patience, "patience") ?? 0;

  const { run } = recording;
  const failures: unknown[] = [];
  const models = withoutRealModels(model ?? "none:none");
  // The same id gives each node the key that it had.
  const bench = await Bench.open({
    seed: 1,
    runId: () => run,
    models,
    report: (error) => failures.push(error),
  });
  const player = new Player(recording, bench.time);
  let kill = async (): Promise<void> => {};
  try {
    await restoreArtifacts(recording, bench);
    const process = await bench.launch(new Catalog(), {
      ...rest,
      model: model ?? undefined,
      onEvent: (event) => {
        player.see(event);
        rest.onEvent?.(event);
      },
    });
    const { host } = process;
    kill = process.kill;
    await host.start(withStandIns(workflow, player), decode(recording.input));
    const result = await attend(host, bench, player, patienceMs);
    if (failures.length > 0) throw failures[0];
    const steps = recording.exchanges.filter(({ kind }) => kind === "step");
    const departure = departureOf(recording, await transcribe(host, run, steps), prompts === "compare");
    if (departure) {
      const message = `"${workflow.name}" departs from its recording at "${departure.node}": ${departure.message}`;
      throw new KeelsonError("invalid", message, { details: { node: departure.node, result } });
    }
    await assertSound(host, invariants);
    return result as RunResult<Output>;
  } finally {
    await kill();
    await bench.close();
  }
}
