import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/**
 * Stands between a test and its own PostgreSQL server, as a network does. `onSend` sees what a client sends, and may
 * set `line.silent`, after which nothing more comes back on that connection, or call `line.cut()`.
 */
export async function relayTo(url, onSend) {
  const target = new URL(url);
  const port = Number(target.port);
  const sockets = [];
  const server = createServer((client) => {
    const upstream = connect(port, "127.0.0.1");
    const line = { silent: false, cut: () => client.destroy(), replies: 0 };
    sockets.push(client, upstream);
    for (const socket of [client, upstream]) socket.on("error", () => {}).setNoDelay();
    client.on("data", (bytes) => {
      upstream.write(bytes);
      onSend(String(bytes), line);
    });
    upstream.on("data", (bytes) => {
      line.replies++;
      if (!line.silent) client.write(bytes);
    });
    client.on("close", () => upstream.end());
    upstream.on("close", () => line.silent || client.end());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  target.port = String(server.address().port);
  return target.href;
}
