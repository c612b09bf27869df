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

/** Data as JSON. Images and documents inside it become files, so that none reaches a model as Base64. */
function partsOf(data: unknown): OutputPart[] {
  const files: OutputPart[] = [];
  function plain(this: Record<string, unknown>, key: string, value: unknown): unknown {
    const raw = this[key];
    if (raw instanceof Uint8Array) {
      files.push({ type: "file", mediaType: mediaTypeOf(raw) ?? "application/octet-stream", data: raw });
      return `[file ${files.length}]`;
    }
    if (value instanceof Map || value instanceof Set) return [...value];
    if (value instanceof Error) return { ...value, name: value.name, message: value.message };
    return typeof value === "bigint" ? String(value) : value;
  }
  const text = JSON.stringify(data ?? null, plain) ?? "null";
  return [{ type: "text", text }, ...files];
}

/** Stores whatever a tool returned. */
export async function storeOutput(output: unknown, context: Context): Promise<StoredOutput> {
  const isStream = Symbol.asyncIterator in Object(output);
  if (typeof output === "string" || isStream || (output instanceof Uint8Array && !mediaTypeOf(output))) {
    return { artifact: await context.store(output as Content), files: [], failed: false };
  }
  const { parts, failed } = BRAND in Object(output) ? (output as ToolOutput) : toolOutput(partsOf(output));
  const files: Artifact[] = [];
  for (const part of parts)
    if (part.type === "file") files.push(await context.store(part.data, part.mediaType));
  const text = parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
  return { artifact: await context.store(text), files, failed };
}
