export type { Identity } from "../identity/identity.ts";
export type { Issued, Token, Tokens } from "../identity/tokens.ts";
export { type McpOptions, mcpServers } from "./mcp.ts";
export type { Notice, Webhook } from "./notices/webhook.ts";
export { openApiDocument } from "./openapi.ts";
export type { Limits, ServerOptions } from "./options.ts";
export { createServer, type ListenOptions, type Server, signInLink } from "./server.ts";
