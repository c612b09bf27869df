import { KeelsonError } from "../core/error.ts";
import { Settings } from "../graph/settings.ts";
import type { Ledger } from "../ports/ledger.ts";
import type { Notes, NotesChange } from "../ports/post.ts";
import { setField } from "../values/encode.ts";
import type { Secrets } from "../values/secrets.ts";

const MAX_NOTES_BYTES = 16_384;
const VERSIONS_KEPT = 1000;

/** Notes as they are stored, with the version in which each entry of the state last changed. */
interface Stored extends Omit<Notes, "version"> {
  changed: Record<string, number>;
}

function sizeOf({ role, state, decisions }: Stored): number {
  return Buffer.byteLength(JSON.stringify({ role, state, decisions }));
}

function own<T>(record: Record<string, T>, name: string): T | undefined {
  return Object.hasOwn(record, name) ? record[name] : undefined;
}

function check(change: NotesChange): void {
  const settings = new Settings("The change to the notes", "invalid_input");
  settings.only(change, ["role", "state", "decisions", "version"], "its parts");
  const { role = "", state = {}, decisions = [], version = 0 } = change;
  if (typeof role !== "string") settings.refuse("role must be text.");
  if (
    Object(state) !== state ||
    Array.isArray(state) ||
    Object.values(state).some((text) => text !== null && typeof text !== "string")
  )
    settings.refuse("state must be an object whose entries are text, or null to take one out.");
  if (!Array.isArray(decisions) || decisions.some((text) => typeof text !== "string"))
    settings.refuse("decisions must be a list of texts.");
  settings.count(version, "version", 0);
}

/** The notes after a change. The oldest decisions make room, and stay in the earlier versions. */
function merged(notes: Stored, version: number, change: NotesChange): Stored {
  const { state, changed } = notes;
  const added = [...(change.decisions ?? [])];
  for (const [name, text] of Object.entries(change.state ?? {})) {
    const present = own(state, name);
    if ((text ?? undefined) === present) continue;
    if (present !== undefined && (own(changed, name) ?? 0) > (change.version ?? Infinity))
      added.push(`Two writers changed "${name}" at once. The earlier wrote: ${present}`);
    if (text === null) {
      delete state[name];
      delete changed[name];
    } else {
      setField(state, name, text);
      setField(changed, name, version);
    }
  }
  const next = { role: change.role ?? notes.role, state, changed, decisions: [...notes.decisions, ...added] };
  while (sizeOf(next) > MAX_NOTES_BYTES && next.decisions.length > added.length) next.decisions.shift();
  if (sizeOf(next) <= MAX_NOTES_BYTES) return next;
  const message = `The notes would have ${sizeOf(next)} bytes, and may have ${MAX_NOTES_BYTES}. They were not changed. Shorten the change, or take entries out of the state.`;
  throw new KeelsonError("invalid_input", message);
}

/** The one owner of every role's notes. Each change is merged into the latest version, so none overwrites another. */
export class NoteKeeper {
  readonly #ledger: Ledger;
  readonly #secrets: Secrets;

  constructor(ledger: Ledger, secrets: Secrets) {
    this.#ledger = ledger;
    this.#secrets = secrets;
  }

  async read(role: string, wanted?: number): Promise<Notes> {
    const [version, { changed: _, ...notes }] = await this.#load(role, wanted);
    if (wanted === undefined || wanted === version) return { version, ...notes };
    throw new KeelsonError(
      "not_found",
      `The notes of "${role}" have no version ${wanted}. The last ${VERSIONS_KEPT} are kept.`,
    );
  }

  async change(role: string, change: NotesChange, key?: string): Promise<Notes> {
    check(change);
    const { redact } = this.#secrets;
    const safe: NotesChange = {
      ...change,
      role: change.role && redact(change.role),
      state: Object.fromEntries(
        Object.entries(change.state ?? {}).map(([name, text]) => [redact(name), text && redact(text)]),
      ),
      decisions: change.decisions?.map(redact),
    };
    for (;;) {
      const [last, notes] = await this.#load(role);
      const page = { version: last + 1, text: JSON.stringify(merged(notes, last + 1, safe)) };
      if (await this.#ledger.turnPage(`notes ${role}`, page, { key, keep: VERSIONS_KEPT, sync: true }))
        return this.read(role);
    }
  }

  async #load(role: string, version?: number): Promise<[number, Stored]> {
    new Settings("The notes", "invalid_option").name(role, "a role");
    const page = await this.#ledger.page(`notes ${role}`, version);
    return page
      ? [page.version, JSON.parse(page.text)]
      : [0, { role: "", state: {}, changed: {}, decisions: [] }];
  }
}
