import { KeelsonError, messageOf } from "../../core/error.ts";

function codeOf(error: unknown): string {
  return String(Object(error).code ?? "");
}

/** The server is there, and asks for patience: it is starting, stopping or full, or it broke a deadlock. */
export function isPassing(error: unknown): boolean {
  // For some seconds after its server was away, PgBouncer turns new clients down.
  return (
    /^(57P0[123]|53300|40001|40P01|25P03)$/.test(codeOf(error)) || /server_login_retry/.test(messageOf(error))
  );
}

/** The connection failed, so whether a commit was made is not known. The driver gives some of these no code. */
export function isDisconnection(error: unknown): boolean {
  return (
    /^(08...|E(CONN[A-Z]+|PIPE|TIMEDOUT|HOSTUNREACH|NETUNREACH|NOTFOUND|AI_AGAIN|NOENT))$/.test(
      codeOf(error),
    ) || /connection (terminated|error)|timeout (expired|exceeded)/i.test(messageOf(error))
  );
}

/** A server that has become a standby. Its name may soon lead to the new primary. */
export function isReadOnly(error: unknown): boolean {
  return codeOf(error) === "25006";
}

const KEPT = "Everything recorded so far is kept";
const PASSWORD = "Give the right one in the URL, in PGPASSWORD or in ~/.pgpass.";

const ADVICE: [codes: RegExp, advice: string][] = [
  [/^(ENOTFOUND|EAI_AGAIN)$/, "its host's name was not found. Check the URL."],
  [/^ECONNREFUSED$/, "no server listens there. Check the host and port, and that PostgreSQL is running."],
  [/^28P01$/, `the user or password was refused. ${PASSWORD}`],
  [/^3D000$/, "that database does not exist. Create it, as with createdb: Keelson makes only its schema."],
];

/** Says what a failure means for the person who named the database. */
export function explain(error: unknown, shown: string): KeelsonError {
  const [code, message] = [codeOf(error), messageOf(error)];
  const fail = (kind: KeelsonError["code"], text: string): KeelsonError =>
    new KeelsonError(kind, text, { cause: error });
  if (code === "53100") return fail("disk_full", `The disk of ${shown} is full. ${KEPT}: free some space.`);
  if (/^XX00[12]$/.test(code))
    return fail(
      "database_corrupt",
      `The database ${shown} is corrupt: ${message}. Restore it from a backup.`,
    );
  if (/^(55P03|57014|40...)$/.test(code))
    return fail("database_busy", `${shown} is too busy: ${message}. ${KEPT}: try again.`);
  const advice =
    ADVICE.find(([codes]) => codes.test(code))?.[1] ??
    (/password must be a/.test(message) ? `it asks for a password. ${PASSWORD}` : `${message || code}.`);
  const grant = code === "42501" ? " Its user must own the schema, or be allowed to create it." : "";
  return fail("database_unavailable", `Cannot use the database ${shown}: ${advice}${grant}`);
}
