/** Any scheme; ours with a slash or colon missing, or joined to a folder; no scheme; and libpq's keywords. */
const URL_LIKE = [
  /[a-z0-9+]{2}:\/\//i,
  /(^|[\s/\\"'=])postgres(ql)?(:|\/\/.*@)/i,
  /^[^/\\:]{2,}:[^/\\]+@/,
  /(^|[\s;])(host|dbname|password)\s*=[^/\\]*[\s;]\w+\s*=/i,
];

/** Whether a `db` was meant as a URL. A mistyped one counts, so that no file is ever named after a password. */
export function isDatabaseUrl(db: string): boolean {
  return URL_LIKE.some((form) => form.test(db));
}

/** A `db` as it may be shown or kept. It errs towards cutting too much from a URL that is malformed. */
export function withoutPassword(db: string): string {
  if (!isDatabaseUrl(db)) return db;
  return db
    .replace(/([?&])(ssl)?password=[^&]*&?/gi, "$1")
    .replace(/[?&]$/, "")
    .replace(/\bpassword\s*=.*/is, "")
    .replace(/^((?:[^@]*?:\/+)?[^:]*):(?!\/\/).*@/s, "$1@");
}
