import type { Secrets } from "../values/secrets.ts";
import type { Settings } from "./settings.ts";

const MAX_NAME_BYTES = 256;

/**
 * A name that a database will index. One that a database would alter, or that redaction would, is refused, since two
 * names could then become one.
 */
export function storedName(
  name: unknown,
  what: string,
  settings: Settings,
  secrets: Secrets,
  maxBytes = MAX_NAME_BYTES,
): string {
  if (typeof name !== "string" || name === "" || Buffer.byteLength(name) > maxBytes)
    return settings.refuse(`${what} must be text of 1 to ${maxBytes} bytes.`);
  if (name.includes("\0") || !name.isWellFormed())
    settings.refuse(`${what} must not hold a NUL or half a surrogate pair.`);
  if (secrets.redact(name) !== name) settings.refuse(`${what} must not hold a secret.`);
  return name;
}

export function tenantOf(tenant: unknown, settings: Settings, secrets: Secrets): string | undefined {
  return tenant === undefined ? undefined : storedName(tenant, "a tenant", settings, secrets);
}
