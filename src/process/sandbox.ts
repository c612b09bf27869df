import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { type Duration, Settings } from "../graph/settings.ts";

/** Bytes, or a number and a unit, as in "64KB" or "512MB". A KB is 1,024 bytes. */
export type Size = number | `${number}${"B" | "KB" | "MB" | "GB"}`;

/**
 * What a program and all that it starts may do. The system folders that programs need are readable;
 * nothing else is, home included. Relative paths start from the host's working folder.
 */
export interface Sandbox {
  /** Files and folders that it may read. They must exist when it starts. */
  read?: readonly string[];
  /** Files and folders that it may read and change. They must exist when it starts. */
  write?: readonly string[];
  /** The host's whole network, loopback included. None unless set. */
  network?: boolean;
  /** Processor time of the whole tree, sampled; 5 minutes unless set. */
  cpu?: Duration;
  /** Memory in use by the whole tree, sampled; 1GB unless set. */
  memory?: Size;
  /** Standard output and standard error together; 16MB unless set. */
  output?: Size;
  /** By the clock; 10 minutes unless set. */
  time?: Duration;
}

/** In milliseconds and bytes. */
export type SandboxLimits = Record<"cpu" | "memory" | "output" | "time", number>;

const DEFAULTS: Required<Pick<Sandbox, keyof SandboxLimits>> = {
  cpu: "5m",
  memory: "1GB",
  output: "16MB",
  time: "10m",
};
const LIMITS = ["cpu", "memory", "output", "time"] as const;
const UNIT_BYTES: Record<string, number> = { B: 1, KB: 2 ** 10, MB: 2 ** 20, GB: 2 ** 30 };

function bytes(size: unknown, what: string, settings: Settings): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?([KMG]?B)$/.exec(String(size)) ?? [];
  const count = Math.ceil(
    typeof size === "number" ? size : Number(amount) * (UNIT_BYTES[unit] ?? Number.NaN),
  );
  if (Number.isSafeInteger(count)) return count;
  return settings.refuse(`${what} must be bytes or a size such as "512MB", not ${JSON.stringify(size)}.`);
}

/** Checks a sandbox, and gives its limits with the defaults filled in. */
export function limitsOf(sandbox: Sandbox, settings: Settings): SandboxLimits {
  settings.only(sandbox, ["read", "write", "network", ...LIMITS], "the sandbox's settings");
  for (const name of ["read", "write"] as const) {
    const { [name]: paths = [] } = sandbox;
    if (!Array.isArray(paths) || !paths.every((path) => typeof path === "string" && /^[^\0]+$/.test(path)))
      settings.refuse(`sandbox.${name} must be a list of paths.`);
    if (paths.some((path) => /^~(\/|$)/.test(path)))
      settings.refuse(`sandbox.${name} does not expand "~". Give the whole path.`);
  }
  if (sandbox.network !== undefined && typeof sandbox.network !== "boolean")
    settings.refuse("sandbox.network must be true or false.");
  const limits: SandboxLimits = {
    cpu: settings.duration(sandbox.cpu ?? DEFAULTS.cpu, "sandbox.cpu") ?? 0,
    memory: bytes(sandbox.memory ?? DEFAULTS.memory, "sandbox.memory", settings),
    output: bytes(sandbox.output ?? DEFAULTS.output, "sandbox.output", settings),
    time: settings.duration(sandbox.time ?? DEFAULTS.time, "sandbox.time") ?? 0,
  };
  for (const name of LIMITS)
    if (limits[name] <= 0) settings.refuse(`sandbox.${name} must be more than zero.`);
  return limits;
}

/** Refuses bad options by name. It does not look at the disk, so it suits definition time. */
export function checkSandbox(sandbox: Sandbox, settings: Settings): void {
  limitsOf(sandbox, settings);
}

/** Where a path leads. The part of it that does not exist yet is kept as written. */
export function realPath(path: string): string {
  const absolute = resolve(path);
  try {
    return realpathSync.native(absolute);
  } catch {
    return join(realPath(dirname(absolute)), basename(absolute));
  }
}

/** For absolute, normal paths. */
export function isWithin(path: string, folders: readonly string[]): boolean {
  return folders.some((folder) => folder === "/" || path === folder || path.startsWith(`${folder}/`));
}

/**
 * The child's sandbox, with each unset field taken from the parent's. Anything wider than the parent's is
 * refused, a default limit included. The child's paths are judged by where they lead now, and returned so.
 */
export function narrow(parent: Sandbox, child: Sandbox): Sandbox {
  const settings = new Settings("A sandbox can only be narrowed", "invalid_option");
  const allowed = limitsOf(parent, settings);
  const asked = limitsOf(child, settings);
  const set = Object.entries(child).filter(([, value]) => value !== undefined && value !== null);
  const narrowed: Sandbox = { ...parent, ...Object.fromEntries(set) };
  if (child.network && !parent.network) settings.refuse("its parent has no network.");
  for (const name of LIMITS) {
    if (child[name] && asked[name] > allowed[name])
      settings.refuse(
        `${name} of ${child[name]} is more than its parent's ${parent[name] ?? DEFAULTS[name]}.`,
      );
  }
  const write = (parent.write ?? []).map(realPath);
  const granted = { write, read: [...write, ...(parent.read ?? []).map(realPath)] };
  for (const name of ["read", "write"] as const) {
    const paths = child[name]?.map((path) => {
      const real = realPath(path);
      if (isWithin(real, granted[name])) return real;
      return settings.refuse(`its parent may not ${name} ${path}${real === path ? "" : ` (${real})`}.`);
    });
    if (paths) narrowed[name] = paths;
  }
  return narrowed;
}
