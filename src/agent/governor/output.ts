import { isAnyArrayBuffer } from "node:util/types";
import type { Context } from "../../graph/context.ts";
import type { Artifact, Content } from "../../values/artifact.ts";

const BRAND = Symbol.for("keelson.toolOutput");

export type OutputPart =
  { type: "text"; text: string } | { type: "file"; mediaType: string; data: Uint8Array };

/** A tool's result made of text and files, which may be an error for the model to read. */
export interface ToolOutput {
  readonly parts: readonly OutputPart[];
  readonly failed: boolean;
}

export function toolOutput(parts: readonly OutputPart[], { failed = false } = {}): ToolOutput {
  return Object.defineProperty({ parts, failed }, BRAND, { value: true });
}

/** A tool's result, stored whole. */
export interface StoredOutput {
  artifact: Artifact;
  files: Artifact[];
  failed: boolean;
}

interface File {
  data: Content;
  mediaType?: string;
}

/** Whether a type is one to look at or listen to, of which no text can be read. */
export function isMedia(mediaType = ""): boolean {
  return /^(image\/(?!svg)|audio\/|video\/|application\/pdf$)/.test(mediaType);
}

const SIGNATURES: [RegExp, string][] = [
  [/^\x89PNG/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF.{4}WEBP/s, "image/webp"],
  [/^%PDF-/, "application/pdf"],
];

function mediaTypeOf(bytes: Uint8Array): string | undefined {
  const start = Buffer.from(bytes.subarray(0, 12)).toString("latin1");
  return SIGNATURES.find(([signature]) => signature.test(start))?.[1];
}

/** The bytes of a buffer, or of a view of one that is not a list of numbers. */
function bytesOf(value: unknown): Uint8Array | undefined {
  if (value instanceof Uint8Array) return value;
  if (value instanceof DataView) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return isAnyArrayBuffer(value) ? new Uint8Array(value) : undefined;
}

async function* bodyOf(response: Response): AsyncGenerator<string | Uint8Array> {
  // A model must not take an error page for what it asked for.
  if (!response.ok) yield `HTTP ${response.status}\n`;
  if (response.body) yield* response.body;
}

/** A value that is content and not data, with its media type if that is known. */
function fileOf(value: unknown): File | undefined {
  const bytes = bytesOf(value);
  if (bytes) return { data: bytes, mediaType: mediaTypeOf(bytes) };
  const plain = (type: string | null): string | undefined => type?.split(";")[0]?.trim() || undefined;
  if (value instanceof Blob) return { data: value.stream(), mediaType: plain(value.type) };
  if (value instanceof Response)
    return {
      data: bodyOf(value),
      mediaType: value.ok ? plain(value.headers.get("content-type")) : undefined,
    };
  return Symbol.asyncIterator in Object(value) ? { data: value as Content } : undefined;
}

/** Data as JSON. Content inside it becomes files, so that none reaches a model as Base64 or as `{}`. */
function split(data: unknown): { text: string; files: File[] } {
  const files: File[] = [];
  function plain(this: Record<string, unknown>, key: string, value: unknown): unknown {
    const file = fileOf(this[key]);
    if (file) return `[file ${files.push(file)}]`;
    if (typeof value === "bigint" || value instanceof RegExp) return String(value);
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    if (Symbol.iterator in value) return [...(value as Iterable<unknown>)];
    if (value instanceof Error) return { ...value, name: value.name, message: value.message };
    return value instanceof Promise ? "[a promise that the tool did not await]" : value;
  }
  return { text: JSON.stringify(data ?? null, plain) ?? "null", files };
}

function join({ parts }: ToolOutput): { text: string; files: File[] } {
  return {
    text: parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n"),
    files: parts.filter((part) => part.type === "file"),
  };
}

/** Stores whatever a tool returned. */
export async function storeOutput(output: unknown, context: Context): Promise<StoredOutput> {
  const whole = typeof output === "string" ? { data: output } : fileOf(output);
  if (whole && !isMedia(whole.mediaType))
    return { artifact: await context.store(whole.data, whole.mediaType), files: [], failed: false };
  const declared = BRAND in Object(output) ? (output as ToolOutput) : undefined;
  const { text, files } = declared ? join(declared) : split(output);
  const stored: Artifact[] = [];
  for (const { data, mediaType } of files) stored.push(await context.store(data, mediaType));
  return { artifact: await context.store(text), files: stored, failed: declared?.failed ?? false };
}
