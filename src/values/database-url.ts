/** Whether a `db` was meant as a URL. A mistyped one counts, so that no file is ever named after a password. */
export function isDatabaseUrl(db: string): boolean {
  return /^\s*postgres(ql)?:|[a-z0-9+]{2}:\/\//i.test(db);
}

/** A `db` as it may be shown or kept. It errs towards cutting too much from a URL that is malformed. */
export function withoutPassword(db: string): string {
  if (!isDatabaseUrl(db)) return db;
  return db
    .replace(/([?&])(ssl)?password=[^&]*&?/gi, "$1")
    .replace(/[?&]$/, "")
    .replace(/^(.*?:\/+[^:]*):.*@/s, "$1@");
}
