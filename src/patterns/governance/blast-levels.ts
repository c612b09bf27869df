import { type Duration, digestOf, narrowSandbox, type Sandbox, type Settings } from "../../index.ts";
import { labelled } from "../labels.ts";
import type { Charge } from "./blast-ledger.ts";

/** The caps on one measure, such as `actions`, `usd` or `devices`. */
export interface BlastLimit {
  /** For any one action. */
  each?: number;
  /** For all actions together, in any stretch of time as long as `per`. */
  max?: number;
  /** As `max`, for the actions on any one target. */
  perTarget?: number;
  per?: Duration;
}

export interface BlastRadiusOptions {
  /** By measure. Each action counts as one of `actions`; its `impact` gives the rest. */
  limits?: Readonly<Record<string, BlastLimit>>;
  /** What its commands may do. The outermost level grants nothing unless set. */
  sandbox?: Sandbox;
}

type Limit = BlastLimit & { windowMs: number };

export interface Level {
  /** The names from the outermost level to this one, joined by "/". */
  path: string;
  limits: Map<string, Limit>;
  sandbox: Sandbox;
}

/** What an action would use, and on what. */
export interface Impact {
  amounts: Record<string, number>;
  target?: string;
}

const CAPS = ["each", "max", "perTarget"] as const;
const MAX_LEVELS = 16;

export function isAmount(value: unknown): value is number {
  return typeof value === "number" && Number.isFinite(value) && value >= 0;
}

function limitOf(settings: Settings, measure: string, limit: BlastLimit, above: readonly Level[]): Limit {
  settings.only(limit, [...CAPS, "per"], `the caps on ${measure}`);
  const windowMs = settings.duration(limit.per, `${measure}.per`) ?? 0;
  const caps = CAPS.filter((cap) => limit[cap] !== undefined);
  if (caps.length === 0) settings.refuse(`${measure} needs each, max or perTarget.`);
  if (caps.some((cap) => cap !== "each") !== windowMs > 0)
    settings.refuse(`${measure}.per, a time of more than zero, goes with max or perTarget.`);
  for (const cap of caps) {
    const amount = limit[cap];
    if (!isAmount(amount)) settings.refuse(`${measure}.${cap} must be a number of zero or more.`);
    for (const { path, limits } of above) {
      const outer = limits.get(measure);
      if (!outer) continue;
      // Over a longer time, a larger amount can still be the narrower rate.
      const windows = cap === "each" ? 1 : Math.ceil(windowMs / outer.windowMs);
      if (amount > (outer[cap] ?? Infinity) * windows)
        settings.refuse(`a level can only narrow, and ${measure}.${cap} is more than "${path}" allows.`);
    }
  }
  return { ...limit, windowMs };
}

/** Checks a level against those above it. */
export function levelOf(
  settings: Settings,
  name: string,
  { limits, sandbox }: BlastRadiusOptions,
  above: readonly Level[],
): Level {
  if (above.length >= MAX_LEVELS) settings.refuse(`at most ${MAX_LEVELS} levels may nest.`);
  const parent = above.at(-1);
  const given = limits === undefined ? [] : labelled(settings, limits, "limits");
  return {
    path: [...(parent ? [parent.path] : []), settings.name(name, "its name")].join("/"),
    limits: new Map(given.map(([measure, limit]) => [measure, limitOf(settings, measure, limit, above)])),
    sandbox: parent ? narrowSandbox(parent.sandbox, sandbox ?? {}) : narrowSandbox(sandbox ?? {}, {}),
  };
}

export function counterOf({ path }: Level, measure: string): string {
  return `${path} ${measure}`;
}

/** Why an impact could never fit, if it could not. */
export function excessOf(levels: readonly Level[], { amounts }: Impact): string | undefined {
  for (const { path, limits } of levels) {
    for (const [measure, limit] of limits) {
      const most = Math.min(...CAPS.map((cap) => limit[cap] ?? Infinity));
      const amount = amounts[measure] ?? 0;
      if (amount > most) return `It needs ${amount} ${measure}, and "${path}" allows one action ${most}.`;
    }
  }
  return undefined;
}

export function chargesOf(levels: readonly Level[], { amounts, target }: Impact): Charge[] {
  const charges: Charge[] = [];
  for (const level of levels) {
    for (const [measure, { max, perTarget, per, windowMs }] of level.limits) {
      const amount = amounts[measure] ?? 0;
      const counter = counterOf(level, measure);
      const charge = (name: string, most: number, on = ""): void => {
        const cap = `the ${most} ${measure} that "${level.path}" allows${on} in ${typeof per === "number" ? `${per} ms` : per}`;
        if (amount > 0)
          charges.push({ counter: name, amount, max: most, windowMs, cap, perTarget: on !== "" });
      };
      if (max !== undefined) charge(counter, max);
      if (perTarget !== undefined)
        charge(`${counter} ${digestOf(target).slice(0, 16)}`, perTarget, " on one target");
    }
  }
  return charges;
}
