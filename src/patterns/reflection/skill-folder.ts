import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { join, posix } from "node:path";
import { type ListedFile, listFolder, readDocument, readTable, type Unread } from "../../documents/index.ts";
import { digestOf, KeelsonError } from "../../index.ts";
import { parseSkillFile, type SkillFile, UnusableSkill } from "./skill-file.ts";

/** A task on which a skill is tried, and what should come of it. */
export interface SkillCase {
  task: unknown;
  expected: unknown;
}

/** One version of a procedure. */
export interface Skill extends SkillFile {
  /** Of what it says, its cases and its other files. A skill with a new digest is on trial again. */
  digest: string;
  /** Its absolute path, and its other files relative to that. */
  folder: string;
  files: readonly string[];
}

export interface SkillFolder {
  skills: (Skill & { cases: readonly SkillCase[] })[];
  /** What may have been meant as a skill, and why it is not one. */
  skipped: Unread[];
}

type Read = SkillFolder["skills"][number];
/** What was last read from each SKILL.md, with the stamps that its files then had. */
export type SkillCache = Map<string, { stamps: string; skill: Read }>;

const MOST_SKILLS = 1000;
const MOST_CASES = 100;
const MIB = 1024 * 1024;
const MOST_MIB = 256;
const MANIFEST = /(^|\/)skill\.md$/i;
const CASES = /^cases\.(csv|tsv|jsonl?)$/i;

async function casesIn(folder: string, files: readonly string[], signal?: AbortSignal): Promise<SkillCase[]> {
  const [file, second] = files.filter((each) => CASES.test(each));
  if (file === undefined) return [];
  if (second) throw new UnusableSkill(`it has both ${file} and ${second}; keep one`);
  const columns = ["task", "expected"];
  const limits = { rows: MOST_CASES, textBytes: MIB };
  const reading = await readTable(join(folder, file), { columns, limits, signal });
  if (reading.status === "unread") throw new UnusableSkill(`${file} was not read: ${reading.reason}`);
  const { rows, badRows } = reading.table;
  // Passing over a case would verify a skill on less than its author asked for.
  const [bad] = [
    ...badRows,
    ...rows.flatMap(({ line, fields }) =>
      columns
        .filter((name) => fields[name] === undefined)
        .map((name) => ({ line, reason: `it has no "${name}"` })),
    ),
  ];
  if (bad) throw new UnusableSkill(`${file}, line ${bad.line}: ${bad.reason}`);
  return rows.map(({ fields: { task, expected } }) => ({ task, expected }));
}

async function hashOf(folder: string, file: string, signal?: AbortSignal): Promise<string> {
  const hash = createHash("sha256");
  try {
    for await (const chunk of createReadStream(join(folder, file), { signal })) hash.update(chunk);
  } catch (error) {
    signal?.throwIfAborted();
    throw new UnusableSkill(`${file} was not read (${(error as Error).message})`);
  }
  return hash.digest("hex");
}

async function readSkill(
  root: string,
  manifest: string,
  listed: readonly ListedFile[],
  signal?: AbortSignal,
): Promise<Read> {
  if (listed.reduce((total, { sizeBytes }) => total + sizeBytes, 0) > MOST_MIB * MIB)
    throw new UnusableSkill(`its folder holds more than ${MOST_MIB} MiB`);
  const reading = await readDocument(join(root, manifest), { limits: { textBytes: MIB }, signal });
  if (reading.status === "unread") throw new UnusableSkill(reading.reason);
  const said = await parseSkillFile(reading.document.text);
  const home = posix.dirname(manifest);
  const folder = join(root, home);
  const beside = listed.filter(({ file }) => file !== manifest).map(({ file }) => posix.relative(home, file));
  const cases = await casesIn(folder, beside, signal);
  const files = beside.filter((file) => !CASES.test(file));
  const hashes: string[] = [];
  for (const file of files) hashes.push(await hashOf(folder, file, signal));
  return { ...said, digest: digestOf([said, cases, files, hashes]), folder, files, cases };
}

/** Each skill's files, by its SKILL.md. One inside another skill's folder is just a file of that skill. */
function bySkill(files: readonly ListedFile[]): Map<string, ListedFile[]> {
  const manifests = new Map(
    files.filter(({ file }) => MANIFEST.test(file)).map(({ file }) => [posix.dirname(file), file]),
  );
  const skills = new Map<string, ListedFile[]>();
  for (const listed of files) {
    const homes = listed.file.split("/").map((_, depth, steps) => steps.slice(0, depth).join("/") || ".");
    const manifest = homes.map((home) => manifests.get(home)).find(Boolean);
    if (manifest === undefined) continue;
    const own = skills.get(manifest) ?? [];
    own.push(listed);
    skills.set(manifest, own);
  }
  return skills;
}

/** As `readSkills`, except that a skill whose files have not changed is not read again. */
export async function rereadSkills(
  folder: string,
  cache: SkillCache,
  signal?: AbortSignal,
): Promise<SkillFolder> {
  const listing = await listFolder(folder, { signal });
  const found = bySkill(listing.files);
  if (found.size > MOST_SKILLS)
    throw new KeelsonError(
      "invalid_input",
      `"${folder}" holds more than ${MOST_SKILLS} skills. Choose a smaller folder.`,
    );
  const skipped = listing.skipped.filter(({ file }) => !posix.basename(file).startsWith("."));
  const named = new Map<string, [file: string, skill: Read][]>();
  for (const file of cache.keys()) if (!found.has(file)) cache.delete(file);
  for (const [file, listed] of found) {
    try {
      const stamps = JSON.stringify([listing.root, listed]);
      const known = cache.get(file);
      const skill =
        known?.stamps === stamps ? known.skill : await readSkill(listing.root, file, listed, signal);
      cache.set(file, { stamps, skill });
      named.set(skill.name, [...(named.get(skill.name) ?? []), [file, skill]]);
    } catch (error) {
      if (!(error instanceof UnusableSkill)) throw error;
      skipped.push({ file, reason: error.message });
    }
  }
  const skills: Read[] = [];
  for (const [name, holders] of named)
    for (const [file, skill] of holders) {
      if (holders.length === 1) skills.push(skill);
      else
        skipped.push({ file, reason: `${holders.length} skills are named "${name}"; rename or remove one` });
    }
  return { skills, skipped };
}

/** Reads every folder with a SKILL.md at or under `folder`. Throws `FolderError` if that cannot be listed. */
export function readSkills(folder: string, { signal }: { signal?: AbortSignal } = {}): Promise<SkillFolder> {
  return rereadSkills(folder, new Map(), signal);
}
