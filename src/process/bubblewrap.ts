import { accessSync, constants, existsSync, lstatSync, readlinkSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { KeelsonError } from "../core/error.ts";
import type { Settings } from "../graph/settings.ts";
import { isWithin, realPath, type Sandbox, type SandboxLimits } from "./sandbox.ts";

const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/** The rest of /etc holds credentials. */
const SYSTEM_SETTINGS = [
  "alternatives",
  "ld.so.cache",
  "localtime",
  "passwd",
  "group",
  "nsswitch.conf",
  "hosts",
  "ssl/openssl.cnf",
].map((name) => `/etc/${name}`);
const NETWORK_SETTINGS = ["resolv.conf", "ssl/certs", "ssl/cert.pem", "pki/tls/certs", "pki/ca-trust"].map(
  (name) => `/etc/${name}`,
);
/** Not under /tmp, which a sandbox may be granted. */
export const PRIVATE_FOLDERS = { HOME: "/dev/shm/home", TMPDIR: "/dev/shm/tmp" };
/** Runtimes map far more than they touch, so the kernel's cap on one process lies above the sampled limit. */
const MAPPED_SPARE_BYTES = 256 * 2 ** 20;

export const INSTALL =
  'Install bubblewrap 0.8 or later and util-linux: "apt-get install bubblewrap util-linux", or the same with dnf.';

/** The sandbox's own programs come from the host's PATH, never from the one given to the command. */
export function locate(program: "bwrap" | "prlimit"): string {
  for (const folder of (process.env.PATH ?? "").split(delimiter).filter(isAbsolute)) {
    try {
      accessSync(join(folder, program), constants.X_OK);
      return join(folder, program);
    } catch {}
  }
  throw new KeelsonError(
    "sandbox_unavailable",
    `The sandbox needs "${program}", which is not on the PATH. ${INSTALL}`,
  );
}

type Mount = { at: string; flags: string[] };
const mount = (at: string, ...flags: string[]): Mount => ({ at, flags });

/** Follows the links in a granted path, except one that a sandboxed program could have planted. */
function follow(path: string, writable: readonly string[], settings: Settings): string {
  if (!existsSync(path)) settings.refuse(`the sandbox grants ${path}, which does not exist.`);
  const real = realPath(path);
  for (let part = path; part !== "/"; part = dirname(part)) {
    const holder = writable.find((folder) => isWithin(realPath(dirname(part)), [folder]));
    if (holder && !isWithin(realPath(part), [holder]))
      settings.refuse(`the sandbox grants ${path}, which leads out of the writable ${holder} by a link.`);
  }
  return real;
}

function mounts(sandbox: Sandbox, cwd: string, limits: SandboxLimits, settings: Settings): Mount[] {
  const named = [...(sandbox.read ?? []), ...(sandbox.write ?? [])].map((path) => resolve(path));
  const write = (sandbox.write ?? []).map(realPath);
  const granted = named.map((path) => follow(path, write, settings));
  const system = [...SYSTEM, ...SYSTEM_SETTINGS, ...(sandbox.network ? NETWORK_SETTINGS : [])].filter(
    (path) => existsSync(path) && !isWithin(path, granted),
  );
  const inMemory = ["--size", String(limits.memory), "--tmpfs"];
  const visible = [...granted, ...system];
  const links = [...new Set(named)].filter((path) => path !== realPath(path) && !isWithin(path, visible));
  return [
    ...system.map((path) =>
      SYSTEM.includes(path) && lstatSync(path).isSymbolicLink()
        ? mount(path, "--symlink", readlinkSync(path))
        : mount(path, "--ro-bind", path),
    ),
    mount("/proc", "--proc"),
    mount("/dev", "--dev"),
    mount("/dev/shm", ...inMemory),
    ...Object.values(PRIVATE_FOLDERS).map((path) => mount(path, "--dir")),
    ...(isWithin("/tmp", granted) ? [] : [mount("/tmp", ...inMemory)]),
    ...granted.map((path) => mount(path, isWithin(path, write) ? "--bind" : "--ro-bind", path)),
    ...links
      .filter((path) => !isWithin(dirname(path), links))
      .map((path) => mount(path, "--symlink", realPath(path))),
    ...(isWithin(cwd, visible) ? [] : [mount(cwd, "--dir")]),
  ];
}

/** The words that go before a command to confine it. The command becomes process 1 of the sandbox. */
export function confine(
  sandbox: Sandbox,
  folder: string,
  limits: SandboxLimits,
  settings: Settings,
): string[] {
  const cwd = realPath(folder);
  const cpuSeconds = Math.ceil(limits.cpu / 1000);
  // A later mount hides an earlier one, so outer folders go first.
  const ordered = mounts(sandbox, cwd, limits, settings).sort((a, b) => a.at.length - b.at.length);
  const writesRoot = sandbox.write?.some((path) => realPath(path) === "/");
  return [
    locate("prlimit"),
    "--core=0",
    `--cpu=${cpuSeconds}:${cpuSeconds + 1}`,
    `--data=${2 * limits.memory + MAPPED_SPARE_BYTES}`,
    locate("bwrap"),
    ...["--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"],
    // It needs no --new-session: every program already starts in a session with no terminal.
    ...["--die-with-parent", "--as-pid-1"],
    ...(sandbox.network ? ["--share-net"] : []),
    ...ordered.flatMap(({ at, flags }) => [...flags, at]),
    // Even with no capabilities, root could otherwise change kernel settings through /proc.
    ...["/proc", "/dev", ...(writesRoot ? [] : ["/"])].flatMap((path) => ["--remount-ro", path]),
    ...["--chdir", cwd],
  ];
}
