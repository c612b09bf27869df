import type { Context } from "hono";
import type * as z from "zod";
import { addressOf, type RouteName } from "../api/addresses.ts";
import { ROUTES, type Route } from "../api/routes.ts";
import { KeelsonError, messageOf } from "../core/error.ts";
import { ambiguityIn } from "../documents/json-ambiguity.ts";
import { parse } from "../graph/schema.ts";

function refuse(problem: string): never {
  throw new KeelsonError("invalid_input", problem);
}

async function bytesOf(request: Request, most: number): Promise<Buffer> {
  const tooLarge = (): KeelsonError =>
    new KeelsonError("too_large", `A request's body may have at most ${most} bytes.`);
  if (Number(request.headers.get("Content-Length")) > most) throw tooLarge();
  const pieces: Uint8Array[] = [];
  let size = 0;
  for await (const piece of request.body ?? []) {
    size += piece.length;
    if (size > most) throw tooLarge();
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}

async function bodyOf(request: Request, most: number): Promise<[string, unknown][]> {
  const bytes = await bytesOf(request, most);
  if (bytes.length === 0) return [];
  // A page of another site cannot send this type without asking first.
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get("Content-Type") ?? ""))
    refuse("A body must be sent with Content-Type: application/json.");
  let text: string;
  let body: unknown;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    body = JSON.parse(text);
  } catch (error) {
    return refuse(`The body is not JSON in UTF-8: ${messageOf(error)}`);
  }
  if (typeof body !== "object" || body === null || Array.isArray(body))
    return refuse("The body must be a JSON object.");
  const ambiguity = ambiguityIn(text);
  return ambiguity ? refuse(`In the body, ${ambiguity}.`) : Object.entries(body);
}

/** A query is all text, so a field that is declared a number or a flag is read as one. */
function fromText(text: string, schema: z.ZodType | undefined): unknown {
  if (schema && "unwrap" in schema) return fromText(text, (schema as z.ZodOptional<z.ZodType>).unwrap());
  if (schema?.def.type === "number" && /^-?\d+$/.test(text)) return Number(text);
  return schema?.def.type === "boolean" && /^(true|false)$/.test(text) ? text === "true" : text;
}

/** Gathers a request's fields from its path, its query or body and its headers, and checks them. */
export async function readRequest(
  c: Context,
  name: RouteName,
  bodyBytes: number,
): Promise<Record<string, unknown>> {
  const { request: schema, headers = {} }: Route = ROUTES[name];
  const { method, parameters } = addressOf(name);
  const query = Array.from(new URL(c.req.url).searchParams, ([field, text]): [string, unknown] => [
    field,
    fromText(text, Object.hasOwn(schema.shape, field) ? schema.shape[field] : undefined),
  ]);
  if (method === "POST" && query.length > 0)
    refuse("The fields of a POST go in its body, and not in the query.");
  const fields = new Map<string, unknown>(parameters.map((field) => [field, c.req.param(field)]));
  for (const [field, value] of method === "GET" ? query : await bodyOf(c.req.raw, bodyBytes)) {
    if (fields.has(field)) refuse(`"${field}" is given twice.`);
    fields.set(field, value);
  }
  for (const [field, header] of Object.entries(headers)) {
    const value = c.req.header(header);
    if (!value) continue;
    // A browser that reconnects repeats its first URL, and says in the header how far it has come since.
    if (method === "POST" && (fields.get(field) ?? value) !== value)
      refuse(`"${field}" and the ${header} header differ.`);
    fields.set(field, value);
  }
  return (await parse(schema, Object.fromEntries(fields), "invalid_input", "The request")) as Record<
    string,
    unknown
  >;
}
