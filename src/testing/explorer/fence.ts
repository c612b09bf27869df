import { AsyncLocalStorage } from "node:async_hooks";
import childProcess from "node:child_process";
import dgram from "node:dgram";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import { resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";

// Keeps explored code from the network, other programs and the user's files. It guards against mistakes, and is no
// sandbox: native modules and threads get past it. Code that runs beside an exploration is left alone.

/** Whoever answers for the code inside the fence. */
export interface Keeper {
  readonly writable: string[];
  fetch(...request: Parameters<typeof fetch>): Promise<Response>;
  /** Hears of a deed that was stopped. */
  stopped(deed: string): void;
}

type Method = (...args: unknown[]) => unknown;
type Judge = (keeper: Keeper, args: unknown[], self: unknown) => string | undefined;

const inside = new AsyncLocalStorage<Keeper>();
/** Each function that changes files, and which of its arguments name them. */
const WRITERS = {
  ...Object.fromEntries(
    "appendFile chmod chown ftruncate mkdir rm rmdir truncate unlink utimes write writev writeFile"
      .split(" ")
      .map((name) => [name, [0]]),
  ),
  ...{ rename: [0, 1], copyFile: [1], cp: [1], link: [1], symlink: [1] },
};
const PROGRAMS = ["exec", "execFile", "execFileSync", "execSync", "fork", "spawn", "spawnSync"];
/** Loaders keep their caches in such folders, and a step may import on first use. */
const CACHES = /[\\/](node_modules|jiti)([\\/]|$)/;

/** The file behind a descriptor. Streams and terminals are no files, and neither is standard output. */
function fileOf(descriptor: number): string | undefined {
  try {
    if (descriptor <= 2 || !fs.fstatSync(descriptor).isFile()) return undefined;
  } catch {
    return undefined;
  }
  const link = `/proc/self/fd/${descriptor}`;
  return fs.existsSync(link) ? fs.readlinkSync(link) : "an open file";
}

function writing(keeper: Keeper, given: unknown): string | undefined {
  const descriptor: unknown = Object(given).fd ?? given;
  const target = typeof descriptor === "number" ? fileOf(descriptor) : given;
  if (typeof target !== "string" && !(target instanceof URL) && !Buffer.isBuffer(target)) return undefined;
  const path = resolve(target instanceof URL ? fileURLToPath(target) : String(target));
  const allowed =
    CACHES.test(path) || keeper.writable.some((folder) => (path + sep).startsWith(folder + sep));
  return allowed ? undefined : `write ${path}`;
}

function opensToWrite(flags: unknown): boolean {
  return typeof flags === "number" ? (flags & 3) !== 0 : typeof flags === "string" && /[wa+]/.test(flags);
}

function addressIn(args: unknown[]): string {
  const [first, second] = args.flat();
  const { host, hostname, port, path } = Object(first);
  if (typeof first !== "object") return typeof second === "string" ? `${second}:${first}` : String(first);
  return port === undefined ? String(path) : `${host ?? hostname ?? "localhost"}:${port}`;
}

let users = 0;
/** The prototype of open files, which Node does not export. */
let fileHandles: object | undefined;
const undo: (() => void)[] = [];

function replace(
  owner: object,
  name: string,
  by: (real: Method, keeper: Keeper, self: unknown) => Method,
): void {
  const real: Method | undefined = Reflect.get(owner, name);
  if (!real) return;
  const own = Object.hasOwn(owner, name);
  const guarded = new Proxy(real, {
    apply: (_, self, args) => {
      const keeper = inside.getStore();
      return (keeper ? by(real, keeper, self) : real).apply(self, args);
    },
  });
  Reflect.set(owner, name, guarded);
  undo.push(() => (own ? Reflect.set(owner, name, real) : Reflect.deleteProperty(owner, name)));
}

function guard(owner: object, name: string, judge: Judge): void {
  replace(owner, name, (real, keeper, self) => (...args) => {
    const deed = judge(keeper, args, self);
    if (deed === undefined) return real.apply(self, args);
    keeper.stopped(deed);
    const error = new Error(`Explored code may not ${deed}.`);
    if (owner === fs.promises || owner === fileHandles) return Promise.reject(error);
    // A socket's owner listens for its errors, and may have no way to catch one that is thrown.
    if (owner !== net.Socket.prototype) throw error;
    process.nextTick(() => (self as net.Socket).on("error", () => {}).destroy(error));
    return self;
  });
}

function raise(): void {
  replace(globalThis, "fetch", (_, keeper) => keeper.fetch.bind(keeper) as Method);
  guard(net.Socket.prototype, "connect", (_, args) => `connect to ${addressIn(args)}`);
  guard(net.Socket.prototype, "write", (_, __, self) => {
    const { remoteAddress, remotePort } = self as net.Socket;
    return remoteAddress && `use an open connection to ${remoteAddress}:${remotePort}`;
  });
  guard(dgram.Socket.prototype, "send", () => "send a datagram");
  for (const name of PROGRAMS) guard(childProcess, name, (_, [command]) => `run ${command}`);
  // A promisified `exec` holds the real one, and this is what all of them come to.
  guard(childProcess.ChildProcess.prototype, "spawn", (_, [options]) => `run ${Object(options).file}`);
  for (const [owner, ending] of [
    [fs, ""],
    [fs, "Sync"],
    [fs.promises, ""],
  ] as const) {
    for (const [name, places] of Object.entries(WRITERS))
      guard(owner, name + ending, (keeper, args) =>
        places.map((at) => writing(keeper, args[at])).find(Boolean),
      );
    guard(owner, `open${ending}`, (keeper, [path, flags]) =>
      opensToWrite(flags) ? writing(keeper, path) : undefined,
    );
    // A folder that the code has just made for itself holds nothing of anyone's.
    replace(owner, `mkdtemp${ending}`, (real, keeper) => (...args) => {
      const made = real(...args);
      const note = (folder: unknown): unknown => {
        if (typeof folder === "string") keeper.writable.push(resolve(folder));
        return folder;
      };
      return made instanceof Promise ? made.then(note) : note(made);
    });
  }
  for (const name of ["appendFile", "truncate", "write", "writeFile", "writev"])
    guard(fileHandles ?? {}, name, (keeper, _, self) => writing(keeper, self));
  for (const name of ["write", "end"])
    guard(fs.WriteStream.prototype, name, (keeper, _, self) => writing(keeper, Object(self).path ?? self));
  guard(fs, "createWriteStream", (keeper, [path]) => writing(keeper, path));
  syncBuiltinESMExports();
}

/** Keeps the fence up while `work` lasts. It holds only what `within` starts. */
export async function withFence<T>(work: () => Promise<T>): Promise<T> {
  if (!fileHandles) {
    const file = await fs.promises.open(process.execPath);
    fileHandles = Object.getPrototypeOf(file);
    await file.close();
  }
  if (users++ === 0) raise();
  try {
    return await work();
  } finally {
    if (--users === 0) {
      for (const restore of undo.splice(0).reverse()) restore();
      syncBuiltinESMExports();
      inside.disable();
    }
  }
}

export function within<T>(keeper: Keeper, work: () => T): T {
  return inside.run(keeper, work);
}
