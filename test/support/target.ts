import { createServer } from "node:http";

/**
 * A loopback publication target that never deduplicates. `onPost` and `onGet` decide what becomes of each
 * request; a POST is kept only once its `store` is called.
 */
export async function startTarget({
  onPost = ({ store, reply }) => reply(201, store()),
  onGet = ({ serve }) => serve(),
} = {}) {
  const posts = [];
  const stored = new Map();
  const server = createServer((request, response) => {
    const chunks = [];
    const reply = (status, body?) => response.writeHead(status, { Location: "/elsewhere" }).end(body);
    const drop = () => request.socket.destroy();
    const key = request.headers["idempotency-key"] ?? request.url.split("/").at(-1);
    if (request.method === "POST") posts.push(key);
    request.on("data", (chunk) => chunks.push(chunk)).on("error", () => {});
    request.on("end", () => {
      if (request.method === "POST")
        onPost({ store: () => void stored.set(key, String(Buffer.concat(chunks))), reply, drop });
      else onGet({ serve: () => reply(stored.has(key) ? 200 : 404, stored.get(key)), reply, drop });
    });
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const close = () => void server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}/briefs`, posts, stored, close };
}
