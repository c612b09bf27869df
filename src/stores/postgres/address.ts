import { KeelsonError } from "../../core/error.ts";
import { withoutPassword } from "../../values/database-url.ts";

/** What a `postgres://` URL says. */
export interface Address {
  /** For the driver alone: it may hold the password. */
  connectionString: string;
  /** For messages. */
  shown: string;
  schema: string;
  /** The most connections for queries. */
  connections: number;
}

/** The driver would pass over a misspelled one, and `sslmod=verify-full` would then connect in the clear. */
const PARAMETERS = `schema connections application_name host port user password options
  ssl sslmode sslcert sslkey sslrootcert sslnegotiation uselibpqcompat channel_binding`.split(/\s+/);

function refuse(problem: string): never {
  throw new KeelsonError("invalid_option", `The database URL ${problem}`);
}

/** No message repeats a URL that was not understood, since any part of it may be the password. */
export function addressOf(url: string): Address {
  const [, authority, rest = ""] = /^postgres(?:ql)?:\/\/([^/?#]*)(.*)$/is.exec(url) ?? [];
  if (authority === undefined) refuse("must start with postgres://. A SQLite database is named by its path.");
  if (/[@#]/.test(rest) || !URL.canParse(`postgres://${authority.replace(/@$/, "@host")}/`))
    refuse(
      "is not of the form postgres://user:password@host:port/database. In a user or password, write / as %2F, ? as %3F, # as %23 and @ as %40.",
    );
  const parameters = new URLSearchParams(rest.split(/\?(.*)/s)[1]);
  if ([...parameters.keys()].some((name) => !PARAMETERS.includes(name)))
    refuse(`has a parameter that is not one of: ${PARAMETERS.join(", ")}.`);
  const schema = parameters.get("schema") ?? "keelson";
  if (!/^(?!pg_)[a-z_][a-z0-9_]{0,62}$/.test(schema))
    refuse("must name its schema in up to 63 lower-case letters, digits and underscores.");
  const connections = parameters.get("connections") ?? "8";
  if (!/^[1-9]\d{0,2}$/.test(connections)) refuse("must give connections as a number from 1 to 999.");
  return { connectionString: url, shown: withoutPassword(url), schema, connections: Number(connections) };
}
