import type { Duration, OpenBuilder, Pass, Schema, Settings } from "../../../index.ts";

/** Who may approve, and for how long they are waited for. */
export interface Approvers<Payload> {
  /** Shown to reviewers. To enforce it, give `people`. */
  role?: string;
  /** The only people whose approval counts. Anyone's unless set. */
  people?: readonly string[] | ((by: string, payload: Payload) => boolean | PromiseLike<boolean>);
  /** An expired review is a denial; three days unless set. */
  expires?: Duration;
  /** Puts the payload into words. */
  preview?: (payload: Payload) => string;
}

/** How often a review opens again after an approval that does not count. */
const MAX_VOID_APPROVALS = 5;

export function checkApprovers(settings: Settings, approvers: Approvers<never> = {}): Approvers<unknown> {
  settings.only(approvers, ["role", "people", "expires", "preview"], "the approvers' settings");
  const { people } = approvers;
  const listed = Array.isArray(people) && people.length > 0 && people.every(isName);
  if (people !== undefined && typeof people !== "function" && !listed)
    settings.refuse("approvers.people must be a list of names, or a function.");
  settings.duration(approvers.expires, "approvers.expires");
  return approvers as Approvers<unknown>;
}

export function isName(name: unknown): name is string {
  return typeof name === "string" && name.trim() !== "";
}

/** Two spellings of one name must not count as two people. */
function isAmong(by: string, names: readonly string[]): boolean {
  const plain = (name: string): string => name.normalize("NFKC").trim().toLowerCase();
  return names.some((name) => plain(name) === plain(by));
}

export interface SignOff {
  name: string;
  of: string;
  approvers: Approvers<unknown>;
  /** Those who asked for it, and so may not approve it. */
  requesters(scope: Readonly<Record<string, unknown>>): string[];
  edit?: Schema;
}

/** The names of a sign-off's two guards: the review, and the check of who approved. */
export function guardsOf(name: string): [review: string, approver: string] {
  return [`${name}-review`, `${name}-approver`];
}

/** Adds a review that only the right person can pass. Anyone else's approval opens it again. */
export function signOff<In>(
  flow: OpenBuilder<In>,
  { name, of, approvers, requesters, edit }: SignOff,
): OpenBuilder<In> {
  const { role, people, expires = "3d", preview } = approvers;
  const [review, approver] = guardsOf(name);
  return flow
    .review(review, { of, role, expires, preview, edit })
    .open()
    .validate(approver, {
      of,
      rework: { to: review, max: MAX_VOID_APPROVALS },
      check: async (payload, scope) => {
        const { by = "" } = scope[review] as Pass;
        if (isAmong(by, requesters(scope))) return [`${by} asked for this, and so may not approve it.`];
        const may = typeof people === "function" ? await people(by, payload) : !people || isAmong(by, people);
        return may === true || [`${by} is not one of its approvers.`];
      },
    })
    .open();
}
