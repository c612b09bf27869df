import canonicalize from "canonicalize";
import type { Artifact as Described } from "../api/run-shapes.ts";
import { KeelsonError, messageOf } from "../core/error.ts";
import type { Json } from "../core/ref.ts";
import type { Artifact } from "../values/artifact.ts";
import { decode } from "../values/decode.ts";
import { encode, MAX_DEPTH, TAG } from "../values/encode.ts";

/** An array with holes is a few bytes to send, however long it says that it is, and a schema visits every hole. */
const MAX_HOLES = 1_000_000;

/** Whether an encoding has any tag. It refuses one that is too deep, or too costly, to decode. */
function survey(root: Json, what: string): boolean {
  let tagged = false;
  let holes = 0;
  for (let level = [root], depth = 0; level.length > 0; depth++) {
    const objects = level.filter((json) => typeof json === "object" && json !== null);
    if (depth >= MAX_DEPTH && objects.length > 0)
      throw new KeelsonError("too_large", `${what} is nested more than ${MAX_DEPTH} deep.`);
    for (const json of objects) {
      if (Array.isArray(json) || !Object.hasOwn(json, TAG)) continue;
      tagged = true;
      // Only a plain number may stand where a length does, so that no encoded one slips past.
      const [length, content] = Array.isArray(json.v) ? json.v : [];
      if (json[TAG] === "array") holes += typeof length === "number" && length >= 0 ? length : Infinity;
      if (json[TAG] === "bytes" && typeof content !== "string")
        throw new KeelsonError("invalid_input", `In ${what}, bytes must be written as [type, Base64].`);
    }
    if (holes > MAX_HOLES)
      throw new KeelsonError("too_large", `${what} has arrays with more than ${MAX_HOLES} holes.`);
    level = objects.flatMap((json) => Object.values(json));
  }
  return tagged;
}

/** The value that a request means. An encoding that would be read as something else than it says is refused. */
export function valueFrom(json: Json | undefined, what: string): unknown {
  if (json === undefined || !survey(json, what)) return json;
  let problem: string;
  try {
    const value = decode(json);
    if (canonicalize(encode(value)) === canonicalize(json)) return value;
    problem = "it does not decode to what it says";
  } catch (error) {
    problem = error instanceof KeelsonError ? "it names an unknown type" : messageOf(error);
  }
  throw new KeelsonError(
    "invalid_input",
    `${what} has a "${TAG}" key, and is no encoded value: ${problem}. Write it as encode() of keelson/client does.`,
  );
}

export function encodeIfAny(value: unknown): Json | undefined {
  return value === undefined ? undefined : encode(value);
}

export function describeArtifact({ digest, bytes, mediaType, truncated }: Artifact): Described {
  return { digest, bytes, mediaType, truncated };
}
