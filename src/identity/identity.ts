import type { Settings } from "../graph/settings.ts";
import { permits, ROLES } from "./roles.ts";

/** Someone who calls the server. */
export interface Identity {
  /** Their answers are recorded under it. */
  name: string;
  roles: readonly string[];
  /** The only tenant whose runs they can see and start. Without one, they see every run. */
  tenant?: string;
}

const MAX_LENGTH = 200;

function isLabel(text: unknown): boolean {
  return (
    typeof text === "string" &&
    text !== "" &&
    text.length <= MAX_LENGTH &&
    text.isWellFormed() &&
    !/\p{Cc}/u.test(text)
  );
}

/** The fields of an identity, and no others. */
export function identityIn({ name, roles, tenant }: Identity, settings: Settings): Identity {
  const label = `one line of 1 to ${MAX_LENGTH} characters`;
  if (!isLabel(name)) settings.refuse(`its name must be ${label}.`);
  if (!Array.isArray(roles) || !roles.every(isLabel))
    settings.refuse(`its roles must be a list, each ${label}.`);
  if (tenant !== undefined && !isLabel(tenant)) settings.refuse(`its tenant must be ${label}.`);
  return { name, roles: [...new Set(roles)], tenant };
}

/** As `identityIn`, for a grant. One that permits nothing is surely a slip. */
export function checkIdentity(given: Identity, settings: Settings): Identity {
  const identity = identityIn(given, settings);
  if (!permits(identity.roles, "read"))
    settings.refuse(
      `it needs one of the roles ${Object.keys(ROLES).join(", ")}. A review's own role goes beside reviewer.`,
    );
  return identity;
}
