import {
  type CommandOptions,
  type CommandResult,
  type Context,
  describeExit,
  KeelsonError,
  type Memory,
  narrowSandbox,
  runCommand,
  type Sandbox,
  Settings,
  type Workflow,
  workflow,
} from "../../index.ts";
import { type BlastLedger, byLedger, held, released, settled, usedIn } from "./blast-ledger.ts";
import {
  type BlastRadiusOptions,
  chargesOf,
  counterOf,
  excessOf,
  type Impact,
  isAmount,
  type Level,
  levelOf,
} from "./blast-levels.ts";
import { designOf, GATE_OPTIONS, type Gated, type GateOptions } from "./gate/design.ts";
import { gate } from "./gate/gate.ts";
import type { Finding, Layer, Passage } from "./gate/layer.ts";
import { type Approvers, checkApprovers, isName } from "./gate/sign-off.ts";
import { type Halt, haltAmong, killSwitch } from "./kill-switch.ts";

const PATTERN = "blast-radius-control";

export interface BlastGuardOptions<Payload, Value> extends GateOptions<Payload, Value> {
  /** The most that the action would use of each measure that any level limits, apart from `actions`. */
  impact?: (payload: NoInfer<Payload>) => Readonly<Record<string, number>>;
  /** What it acts on, for `perTarget`. */
  target?: (payload: NoInfer<Payload>) => string;
}

export interface BlastStatus {
  halted?: Halt;
  /** Each `max` of this level and those above it. */
  caps: { level: string; measure: string; used: number; max: number }[];
}

/** One level of nested limits. */
export interface BlastRadius {
  /** A level inside this one. It can only narrow, and its actions count here too. */
  narrow(name: string, options: BlastRadiusOptions): BlastRadius;
  /** A gate that reserves an action's impact at this level and all above it, or else denies it. */
  guard<Payload, Value>(name: string, options: BlastGuardOptions<Payload, Value>): Gated<Payload, Value>;
  /** Runs a program in this level's sandbox, from the action of a guard. If it is killed part-way, it throws. */
  command(
    context: Context,
    command: readonly string[],
    options?: Omit<CommandOptions, "sandbox"> & { sandbox?: Sandbox; input?: string | Uint8Array },
  ): Promise<CommandResult>;
  /** The kill switch. It stops every send at this level and inside it, approved or not. */
  readonly halt: Workflow<{ reason: string }, Halt>;
  /** Asks a person, other than `by`, to lift this level's halt. */
  readonly resume: Workflow<{ reason: string; by?: string }, { lifted: Halt }>;
  /** Takes a node's context, or a runtime. */
  status(shared: Pick<Context, "memory"> & Partial<Pick<Context, "now">>): Promise<BlastStatus>;
}

function ledgers(shared: Pick<Context, "memory">): Memory<BlastLedger> {
  return shared.memory("blast-ledgers");
}

function haltedBy(halt: Halt | undefined): string | undefined {
  return halt && `The kill switch of "${halt.level}" is on: ${halt.reason}`;
}

function findingOf(refusal: string | undefined): Finding<never> {
  return refusal
    ? { verdict: "deny", reason: refusal }
    : { verdict: "allow", reason: "It is within every limit." };
}

/** A measure that is limited and not given would otherwise count as nothing. */
function measurer(
  settings: Settings,
  levels: readonly Level[],
  { impact, target }: BlastGuardOptions<unknown, unknown>,
): (payload: unknown) => Impact {
  const limits = levels.flatMap((level) => [...level.limits]);
  const measures = new Set(limits.map(([measure]) => measure));
  if (impact || [...measures].some((measure) => measure !== "actions"))
    settings.function(impact, `impact, which gives ${[...measures].join(", ")},`);
  if (target || limits.some(([, { perTarget }]) => perTarget !== undefined))
    settings.function(target, "target, which perTarget needs,");
  return (payload) => {
    const given: Record<string, unknown> = { actions: 1, ...impact?.(payload) };
    const amounts = [...measures].map((measure) => {
      if (isAmount(given[measure])) return [measure, given[measure]];
      const message = `The impact must give ${measure} as a number of zero or more, not ${String(given[measure])}.`;
      throw new KeelsonError("invalid_output", message);
    });
    const on = target?.(payload);
    if (target && !isName(on))
      throw new KeelsonError("invalid_output", "The target must be text that is not empty.");
    return { amounts: Object.fromEntries(amounts), target: on };
  };
}

function layerOf(name: string, levels: readonly Level[], measure: (payload: unknown) => Impact): Layer {
  const root = levels[0]?.path ?? "";
  /** Gives the reason if it does not fit. The gate then releases whatever part of it did. */
  const hold = async (
    id: string,
    attempt: number,
    impact: Impact,
    context: Context,
  ): Promise<string | undefined> => {
    for (const { key, charges, expires } of byLedger(root, chargesOf(levels, impact))) {
      const take = (ledger?: BlastLedger): BlastLedger =>
        held(ledger, { id, attempt, charges }, context.now());
      // An attempt is first given the results of the updates that earlier attempts made, two at most for each.
      for (let left = 2 * attempt; ; left--) {
        const ledger: BlastLedger | undefined = await ledgers(context).update(key, take, { expires });
        if (ledger?.refusal) return ledger.refusal;
        if (ledger?.holds.get(id)?.attempt === attempt) break;
        if (left <= 0) return "Its reservation could not be renewed.";
      }
    }
    return undefined;
  };
  const layer: Layer<Impact> = {
    name,
    examine: workflow<unknown>(name, { pattern: PATTERN }).done(async ({ input }, context) => {
      const facts = measure(input);
      return { ...findingOf(haltedBy(await haltAmong(levels, context)) ?? excessOf(levels, facts)), facts };
    }),
    reserve: workflow<Passage<Impact>>(`${name}-reserve`, { pattern: PATTERN }).done(
      async ({ input: { id, facts } }, context) => findingOf(await hold(id, 0, facts, context)),
    ),
    // A send can come long after its reservation, so it is counted again as of now.
    permit: async ({ payload }, id, context) =>
      (await hold(id, context.attempt, measure(payload), context)) ??
      haltedBy(await haltAmong(levels, context)),
    release: async (payload, id, context) => {
      for (const { key } of byLedger(root, chargesOf(levels, measure(payload))))
        await ledgers(context).update(key, (ledger) => ledger && released(ledger, id, context.now()));
    },
    record: workflow<Passage<Impact>>(`${name}-settle`, { pattern: PATTERN }).done(
      async ({ input }, context) =>
        void (await ledgers(context).update(root, (ledger) => settled(ledger, input.id))),
      { retry: 3 },
    ),
  };
  return layer as Layer;
}

function radiusOf(levels: readonly Level[], approvers: Approvers<unknown>): BlastRadius {
  const { path, sandbox } = levels.at(-1) as Level;
  return {
    ...killSwitch(path, PATTERN, approvers),
    narrow: (name, options) => {
      const settings = new Settings(`The blast radius "${path}/${String(name)}"`);
      settings.only(options, ["limits", "sandbox"]);
      return radiusOf([...levels, levelOf(settings, name, options, levels)], approvers);
    },
    guard: (name, options) => {
      const settings = new Settings(`The guard "${String(name)}" of "${path}"`);
      settings.only(options, [...GATE_OPTIONS, "impact", "target"]);
      const measure = measurer(settings, levels, options as BlastGuardOptions<unknown, unknown>);
      return gate(name, PATTERN, settings, designOf(settings, options, [layerOf(name, levels, measure)]));
    },
    command: async (context, command, options = {}) => {
      const narrowed = narrowSandbox(sandbox, options.sandbox ?? {});
      const result = await runCommand(context, command, { ...options, sandbox: narrowed });
      if (result.exit.limit || result.exit.signal)
        throw new Error(`The command ${describeExit(result.exit)}, so what it changed is not known.`);
      return result;
    },
    status: async (shared) => {
      const ledger = await ledgers(shared).get(levels[0]?.path ?? "");
      const now = shared.now?.() ?? Date.now();
      const caps = levels.flatMap((level) =>
        [...level.limits].flatMap(([measure, { max }]) =>
          max === undefined
            ? []
            : { level: level.path, measure, used: usedIn(ledger, counterOf(level, measure), now), max },
        ),
      );
      return { halted: await haltAmong(levels, shared), caps };
    },
  };
}

/** The outermost level of nested limits on what actions may do, together and across runs. */
export function blastRadiusControl(
  name: string,
  options: BlastRadiusOptions & { /** Who may lift a halt. */ approvers?: Approvers<unknown> },
): BlastRadius {
  const settings = new Settings(`The blast radius "${String(name)}"`);
  settings.only(options, ["limits", "sandbox", "approvers"]);
  return radiusOf([levelOf(settings, name, options, [])], checkApprovers(settings, options.approvers));
}
