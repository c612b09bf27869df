import { KeelsonError } from "../../core/error.ts";
import type { RuntimeOptions } from "../../create-runtime.ts";
import type { Workflow } from "../../graph/program.ts";
import { type Duration, Settings } from "../../graph/settings.ts";
import { assertInvariants } from "../../graph/vocabulary.ts";
import type { ModelChoice, ModelSetting } from "../../ports/model.ts";
import { Catalog } from "../../runtime/catalog.ts";
import type { Runtime } from "../../runtime/options.ts";
import type { Invariants } from "../../verify/invariants.ts";
import { Bench, killed, type Process } from "./bench.ts";
import { SCRIPTED, SCRIPTED_PRICE } from "./scripted-model.ts";

const PROCESS_OPTIONS = [
  "workflows",
  "mailboxes",
  "model",
  "secrets",
  "services",
  "adopt",
  "onEvent",
] as const;

/** What a restart may change. */
export type ProcessOptions = Pick<RuntimeOptions, (typeof PROCESS_OPTIONS)[number]>;

export interface TestRuntimeOptions extends ProcessOptions {
  /** Checked for every run by `close()`, beside the built-in ones. */
  invariants?: Invariants;
  /** For the jitter of retries; 1 unless set. */
  seed?: number;
  /** How long, in real time, an attempt may run before `advance` and `close` take it to hang; 1 s unless set. */
  patience?: Duration;
  /** Hears of failures that no caller is waiting for. Unless it is set, `close()` throws the first. */
  onError?: (error: unknown) => void;
}

export interface TestClock {
  /** Milliseconds since 1970. It starts at the beginning of 2030, UTC. */
  now(): number;
  /** Moves time on, and resolves when the runs have done all that fell due. */
  advance(by: Duration): Promise<void>;
}

export interface TestRuntime extends Runtime {
  readonly clock: TestClock;
  /** Kills the process and starts another on the same data. Calls that were under way reject. */
  restart(changes?: ProcessOptions): Promise<void>;
  /** Checks every run against the invariants, and throws if one is broken. */
  close(options?: { grace?: Duration }): Promise<void>;
}

function priced(choice: ModelChoice): ModelChoice {
  if (Array.isArray(choice)) return choice.map(priced) as ModelSetting[];
  const { provider, model, price } = Object(choice);
  if (provider === SCRIPTED) return { model: choice, price: SCRIPTED_PRICE } as ModelSetting;
  return model?.provider === SCRIPTED && !price ? { ...Object(choice), price: SCRIPTED_PRICE } : choice;
}

function catalogOf(workflows: readonly Workflow[] = [], settings: Settings): Catalog {
  if (!Array.isArray(workflows)) settings.refuse("workflows must be a list.");
  const catalog = new Catalog();
  for (const workflow of workflows) catalog.declare(workflow);
  return catalog;
}

/** Throws if any run breaks an invariant. */
export async function assertSound(host: Runtime, invariants?: Invariants): Promise<void> {
  const violations = [];
  for (const { id } of (await host.list({ limit: Number.MAX_SAFE_INTEGER })).reverse())
    for (const violation of (await host.verify(id, invariants)).violations)
      violations.push({ run: id, ...violation });
  if (violations.length === 0) return;
  const lines = violations.map(
    ({ run, node, invariant, message }) =>
      `${node ? `${run}/${node}` : run} breaks "${invariant}": ${message}`,
  );
  throw new KeelsonError("invalid", lines.join("\n"), { details: { violations } });
}

/** The real host on an in-memory database, with virtual time and repeatable ids. */
export async function testRuntime(options: TestRuntimeOptions = {}): Promise<TestRuntime> {
  const settings = new Settings("testRuntime", "invalid_option");
  settings.only(options, [...PROCESS_OPTIONS, "invariants", "seed", "patience", "onError"]);
  const failures: unknown[] = [];
  const { invariants = {}, seed = 1, patience = "1s", onError, ...first } = options;
  assertInvariants(invariants);
  const patienceMs = settings.duration(patience, "patience") ?? 0;
  let given: ProcessOptions = first;
  let catalog = catalogOf(given.workflows, settings);
  const bench = await Bench.open({
    seed: settings.count(seed, "seed", 0),
    runId: (count) => `run_${count}`,
    models: priced,
    report: onError ?? ((error) => void failures.push(error)),
  });
  const { time } = bench;
  let process: Process = await bench.launch(catalog, given).catch(async (error: unknown) => {
    await bench.close();
    throw error;
  });
  let closing: Promise<void> | undefined;
  const underWay = new Set<() => void>();
  const kill = (): Promise<void> => {
    for (const cutOff of underWay) cutOff();
    underWay.clear();
    return process.kill();
  };
  const assertOpen = (): void => {
    if (closing) throw killed();
  };

  const own: Pick<TestRuntime, "clock" | "restart" | "close"> = {
    clock: {
      now: () => time.now,
      advance: async (by) => {
        assertOpen();
        const ms =
          settings.duration(by, "the time to advance by") ?? settings.refuse("advance needs a time.");
        await time.reach(time.now + ms, patienceMs);
      },
    },
    restart: async (changes = {}) => {
      assertOpen();
      settings.only(changes, PROCESS_OPTIONS, "the options of a restart");
      given = { ...given, ...changes };
      if (changes.workflows || given.mailboxes) catalog = catalogOf(given.workflows, settings);
      await kill();
      process = await bench.launch(catalog, given);
    },
    close: async ({ grace = patience } = {}) => {
      const graceMs = settings.duration(grace, "grace") ?? 0;
      const close = async (): Promise<void> => {
        try {
          await time.reach(time.now, graceMs);
          await assertSound(process.host, invariants);
          if (failures.length > 0) throw failures[0];
        } finally {
          await kill();
          await bench.close();
        }
      };
      closing ??= close();
      return closing;
    },
  };

  /** A call that a kill cuts off rejects, but fails only a test that awaits it. */
  const call = (name: string, args: unknown[]): unknown => {
    const result: unknown = Reflect.get(process.host, name).apply(process.host, args);
    if (!(result instanceof Promise)) return result;
    const watched = new Promise((resolve, reject) => {
      const cutOff = (): void => {
        watched.catch(() => {});
        reject(killed());
      };
      underWay.add(cutOff);
      void result.then(resolve, reject).finally(() => underWay.delete(cutOff));
    });
    return watched;
  };
  const methods = Object.getOwnPropertyNames(Object.getPrototypeOf(process.host))
    .filter((name) => name !== "constructor")
    .map((name) => [name, (...args: unknown[]): unknown => call(name, args)]);
  return { ...Object.fromEntries(methods), ...own };
}
