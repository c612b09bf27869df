import * as z from "zod";
import { addressOf, type RouteName } from "../api/addresses.ts";
import { ROUTES, type Route } from "../api/routes.ts";
import { Problem } from "../api/server-shapes.ts";
import { rolesFor } from "../identity/roles.ts";

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** A schema as JSON Schema. Those in it that have names go into `named`, and are referred to there. */
function told(schema: z.ZodType, io: "input" | "output", named: Record<string, unknown>): JsonSchema {
  // Inside a list, a named schema is referred to even when it is the whole of a reply.
  const json = JSON.stringify(z.toJSONSchema(z.array(schema), { io }));
  const { items, $defs } = JSON.parse(json.replaceAll('"#/$defs/', '"#/components/schemas/'));
  Object.assign(named, $defs);
  return items;
}

function operationOf(name: RouteName, named: Record<string, unknown>): object {
  const { summary, needs, request, reply, headers = {}, media = "application/json" }: Route = ROUTES[name];
  const { method, parameters: inPath } = addressOf(name);
  const { properties = {}, required = [] } = told(request, "input", named);
  const parameter = (field: string, place: string, called = field): object => ({
    name: called,
    in: place,
    required: required.includes(field),
    description: Object(properties[field]).description,
    schema: properties[field],
  });
  const others = Object.keys(properties).filter((field) => !inPath.includes(field));
  const body = {
    type: "object",
    properties: Object.fromEntries(others.map((field) => [field, properties[field]])),
    required: required.filter((field) => others.includes(field)),
    additionalProperties: false,
  };
  const content = { [media]: { schema: told(reply, "output", named) } };
  return {
    operationId: name,
    summary,
    description:
      needs === "anyone" || needs === "identity"
        ? undefined
        : `Needs one of the roles ${rolesFor(needs).join(", ")}.`,
    security: needs === "anyone" ? [] : undefined,
    parameters: [
      ...inPath.map((field) => parameter(field, "path")),
      ...(method === "GET" ? others.map((field) => parameter(field, "query")) : []),
      ...Object.entries(headers).map(([field, header]) => parameter(field, "header", header)),
    ],
    requestBody:
      method === "POST"
        ? { required: body.required.length > 0, content: { "application/json": { schema: body } } }
        : undefined,
    responses: {
      200: { description: "Done", content },
      206: headers.range && { description: "The range that was asked for", content },
      default: {
        description: "Refused",
        content: { "application/json": { schema: told(Problem, "output", named) } },
      },
    },
  };
}

/** The API as an OpenAPI 3.1 document. Its server is relative, so it holds under any prefix. */
export function openApiDocument(): Record<string, unknown> {
  const schemas: Record<string, unknown> = {};
  const paths: Record<string, Record<string, object>> = {};
  for (const name of Object.keys(ROUTES) as RouteName[]) {
    const { method, path } = addressOf(name);
    paths[path] = { ...paths[path], [method.toLowerCase()]: operationOf(name, schemas) };
  }
  const document = {
    openapi: "3.1.0",
    info: { title: "Keelson", version: "1" },
    servers: [{ url: "." }],
    security: [{ token: [] }],
    paths,
    components: { schemas, securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
  return JSON.parse(JSON.stringify(document));
}
