import { withoutPassword } from "../values/database-url.ts";

/** Quotes a word so that a shell takes it as text. */
export function quoted(word: string): string {
  return /^[\p{L}\p{N}_@%+=:,./-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export type Hint = (...words: string[]) => string;

/** Writes commands for the user to type next, in the way that this one was started. */
export function hinting(db: string | undefined): Hint {
  const program = process.env.npm_execpath ? "npx keelson" : "keelson";
  return (...words) =>
    [program, ...[...words, ...(db === undefined ? [] : ["--db", withoutPassword(db)])].map(quoted)].join(
      " ",
    );
}
