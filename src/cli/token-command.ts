import { type Duration, Settings } from "../graph/settings.ts";
import type { Token } from "../identity/tokens.ts";
import { systemUser } from "../runtime/this-machine.ts";
import { DEFAULT_PORT, signInLink } from "../server/server.ts";
import type { CommonFlags, Invocation } from "./invocation.ts";
import { table } from "./terminal.ts";

export interface TokenFlags extends CommonFlags {
  role?: string[];
  tenant?: string;
  expires?: Duration;
  url?: string;
}

/** The options that each action takes. */
const ACTIONS = new Map<string, (keyof TokenFlags)[]>([
  ["create", ["role", "tenant", "expires"]],
  ["list", []],
  ["revoke", []],
  ["roles", ["role"]],
  ["link", ["role", "tenant", "url"]],
]);

function stateOf({ revokedAt, expiresAt, vouched }: Token): string {
  if (revokedAt !== undefined) return `revoked ${new Date(revokedAt).toISOString()}`;
  if (vouched) return "approved through the authenticate hook";
  if (expiresAt === undefined) return "good";
  return `${expiresAt > Date.now() ? "good until" : "expired"} ${new Date(expiresAt).toISOString()}`;
}

function describe(tokens: Token[]): string {
  const rows = tokens.map((each) => [
    each.id,
    each.name,
    each.roles.join(", "),
    each.tenant ?? "",
    stateOf(each),
  ]);
  return rows.length === 0
    ? "There are no tokens."
    : table([["ID", "NAME", "ROLES", "TENANT", "STATE"], ...rows]);
}

export async function token(
  invocation: Invocation,
  [action = "", name]: string[],
  { db: _, json: __, ...flags }: TokenFlags,
): Promise<number> {
  const { terminal } = invocation;
  const settings = new Settings(`token ${action}`, "invalid_option");
  const taken =
    ACTIONS.get(action) ?? settings.refuse(`the action must be one of ${[...ACTIONS.keys()].join(", ")}.`);
  for (const flag of Object.keys(flags))
    if (!taken.includes(flag as keyof TokenFlags)) settings.refuse(`it takes no --${flag}.`);
  const { role: roles = [], tenant, expires, url = `http://127.0.0.1:${DEFAULT_PORT}` } = flags;
  const named = (): string => name ?? settings.refuse("say whose token it is.");
  const { tokens } = await invocation.reader({ create: action === "create" });

  if (action === "create") {
    const issued = await tokens.create({ name: named(), roles, tenant, expires });
    terminal.note(`Token ${issued.token.id}, for ${name}. Only its hash is kept, so copy it now.`);
    terminal.result({ ...issued.token, secret: issued.secret }, () => issued.secret);
  } else if (action === "link") {
    if (!/^https?:\/\/[^?#]+$/.test(url))
      settings.refuse("--url must be the console's address, such as https://ops.example.com.");
    // Someone else gets only the roles that are spelled out.
    const identity =
      name === undefined ? { name: systemUser(), roles: flags.role ?? ["admin"] } : { name, roles };
    const link = signInLink(url, await tokens.createCode({ ...identity, tenant }));
    terminal.note(`It signs a browser in as ${identity.name}, once, within 15 minutes.`);
    terminal.result({ link }, () => link);
  } else {
    let found: Token[];
    if (action === "revoke") found = await tokens.revoke(named());
    else if (action === "roles") found = await tokens.setRoles(named(), roles);
    else found = (await tokens.list()).filter((each) => name === undefined || each.name === name);
    terminal.result(found, () => describe(found));
  }
  return 0;
}
