import { KeelsonError } from "keelson";
import { createServer } from "keelson/server";
import { expect, onTestFinished, test, vi } from "vitest";
import { refusalOf } from "../../src/server/refusal.ts";

test("health says 503 while the database is silent, asks it once, and recovers with it", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  let answer = (_) => {};
  const answered = new Promise((resolve) => {
    answer = resolve;
  });
  const list = vi.fn(() => answered);
  const server = createServer({ show() {}, list }, { onError() {} });
  const probe = async () => (await server.fetch(new Request("http://localhost/api/health"))).status;
  const probes = Promise.all([probe(), probe()]);
  await vi.advanceTimersByTimeAsync(2000);
  expect(await probes).toEqual([503, 503]);
  expect(list).toHaveBeenCalledOnce();
  answer([]);
  expect(await probe()).toBe(200);
});

test("while Temporal is away, a caller hears that its answer may yet count, and not the address", async () => {
  const response = refusalOf(new KeelsonError("host_unavailable", "temporal.internal is away"), () => {});
  expect(response.status).toBe(503);
  expect((await response.json()).error).toEqual({
    code: "host_unavailable",
    message: expect.stringMatching(/^The server cannot reach Temporal just now\. .*may yet be recorded/),
  });
});
