/** Why a whole folder cannot be listed. */
export type FolderErrorCode = "folder_missing" | "not_a_folder" | "folder_unreadable" | "folder_too_large";

/** The folder as a whole cannot be used. Trouble with one file is reported, never thrown. */
export class FolderError extends Error {
  override readonly name: string = "FolderError";
  readonly code: FolderErrorCode;

  constructor(code: FolderErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}

/** Thrown by a format's reader; its message is the reason that a person is shown. */
export class Unreadable extends Error {}

/** The operating system's code for a failure, such as `ENOENT`. */
export function systemCode(error: unknown): string | undefined {
  return typeof error === "object" && error !== null && "code" in error ? String(error.code) : undefined;
}

/** Any failure to read a file, in plain words. */
export function reasonFor(error: unknown): string {
  if (error instanceof Unreadable) return error.message;
  switch (systemCode(error)) {
    case "EACCES":
    case "EPERM":
      return "permission to read it is denied";
    case "ENOENT":
    case "ENOTDIR":
      return "it does not exist";
    case "ELOOP":
      return "it is a link that leads back to itself";
    case "ENAMETOOLONG":
      return "its path is too long for this system";
    case "EBUSY":
      return "another program has locked it";
    default:
      return `it could not be read (${error instanceof Error ? error.message : String(error)})`;
  }
}
