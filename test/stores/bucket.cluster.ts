import { randomBytes, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { inspect } from "node:util";
import { workflow } from "keelson";
import { afterAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { S3Client } from "../../src/stores/s3/client.ts";
import { needs } from "../support/needs.ts";
import { noPostgres, sharedPostgres } from "../support/postgres.ts";
import { CREDENTIALS, noSeaweed, startSeaweed } from "../support/s3.ts";
import { gate, open, scratchDb } from "../support/scratch.ts";

const CHUNK = 256 * 1024;
const storing = (content) =>
  workflow("storing")
    .step("kept", (_, { store }) => store(content))
    .done(({ kept }) => kept);

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) vi.stubEnv(name, undefined);
});

describe("artifacts in a real S3 service", () => {
  needs(noSeaweed);
  let s3 = null;
  beforeEach(async () => {
    s3 ??= await startSeaweed();
  });
  afterAll(() => s3?.remove());
  const bucketAt = (prefix, more = {}) => ({
    url: `s3://artifacts/${prefix}`,
    endpoint: s3.endpoint,
    credentials: CREDENTIALS,
    ...more,
  });

  async function roundTrip(db) {
    const [prefix, content] = [randomUUID(), randomBytes(10 * CHUNK + 100)];
    const runtime = await open({ db, artifacts: bucketAt(prefix) });
    const { id, output } = await runtime.run(storing(content));
    // The small last chunk stays in the database.
    expect((await s3.keys(prefix)).sort()).toEqual(
      output.chunks
        .slice(0, 10)
        .map((hash) => `${prefix}/${hash}`)
        .sort(),
    );
    expect((await runtime.verify(id)).violations).toEqual([]);
    await runtime.close();

    vi.stubEnv("AWS_ENDPOINT_URL", s3.endpoint);
    vi.stubEnv("AWS_ACCESS_KEY_ID", CREDENTIALS.accessKeyId);
    vi.stubEnv("AWS_SECRET_ACCESS_KEY", `${CREDENTIALS.secretAccessKey}\n`);
    const reader = await open({ db });
    expect((await reader.read(output)).equals(content)).toBe(true);
    expect(await reader.read(output, { offset: CHUNK - 2, length: 4 })).toEqual(
      content.subarray(CHUNK - 2, CHUNK + 2),
    );
  }

  test("leave only pointers in SQLite, which a reader follows with the environment's settings", async () => {
    const db = scratchDb();
    await roundTrip(db);
    const file = readFileSync(db);
    expect(file.length).toBeLessThan(CHUNK);
    expect(file.includes(CREDENTIALS.secretAccessKey)).toBe(false);
  });

  describe("with PostgreSQL", () => {
    needs(noPostgres);
    test("do the same", async () => roundTrip((await sharedPostgres()).fresh()));
  });

  test("are checked when read, and a missing one is named", async () => {
    const runtime = await open({ artifacts: bucketAt("damaged") });
    const { id, output } = await runtime.run(storing(randomBytes(CHUNK)));
    await s3.ask("PUT", `/damaged/${output.digest}`, "something else");
    await expect(runtime.read(output)).rejects.toThrow("does not match its digest");
    expect((await runtime.verify(id)).violations).toHaveLength(1);
    await s3.ask("DELETE", `/damaged/${output.digest}`);
    await expect(runtime.read(output)).rejects.toThrow(`/damaged/${output.digest} holds part of an artifact`);
  });

  test("a wrong secret fails the step alone, with advice and without the secret", async () => {
    const credentials = async () => ({ ...CREDENTIALS, secretAccessKey: "wrong-and-not-to-be-shown" });
    const runtime = await open({ artifacts: bucketAt("refused", { credentials }) });
    const [large, small] = await Promise.all(
      [CHUNK * 3, 10].map((size) => runtime.run(storing(randomBytes(size)))),
    );
    expect([large.error?.code, small.status]).toEqual(["bucket_unavailable", "done"]);
    expect(large.error.message).toContain("403 SignatureDoesNotMatch. Check the access key");
    expect(inspect(large, { depth: null })).not.toContain("not-to-be-shown");
  });
});

describe("a bucket", () => {
  async function served(answer) {
    const server = createServer((request, response) =>
      request.resume().on("end", () => answer(response, request)),
    );
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void server.close().closeAllConnections());
    const endpoint = `http://127.0.0.1:${server.address().port}`;
    return { url: "s3://artifacts", endpoint, credentials: CREDENTIALS };
  }

  test("that stumbles is tried again, and one that redirects is not followed", async () => {
    const script = [503, "drop", 200, 307];
    const artifacts = await served((response) => {
      const next = script.shift();
      if (next === "drop") response.destroy();
      else response.writeHead(next, { Location: "/elsewhere" }).end();
    });
    const runtime = await open({ artifacts });
    expect((await runtime.run(storing(randomBytes(CHUNK)))).status).toBe("done");
    expect((await runtime.run(storing(randomBytes(CHUNK)))).error.message).toContain("it answered 307");
  });

  test("that hangs holds up no other run, and cancelling drops the request", async () => {
    const [asked, dropped] = [gate(), gate()];
    const runtime = await open({
      artifacts: await served((response) => asked.open(response.on("close", dropped.open))),
    });
    const id = await runtime.start(storing(randomBytes(CHUNK)));
    await asked;
    expect((await runtime.run(workflow("other").done(() => 1))).output).toBe(1);
    await runtime.cancel(id);
    await dropped;
    expect((await runtime.resume(id)).status).toBe("cancelled");
  });

  test("is sought where the settings say, and never where a pointer does", () => {
    const client = new S3Client({ credentials: CREDENTIALS }, { AWS_REGION: "eu-west-1" });
    expect(["plain", "with.dot"].map((bucket) => client.urlOf({ bucket, key: "k" }))).toEqual([
      "https://plain.s3.eu-west-1.amazonaws.com/k",
      "https://s3.eu-west-1.amazonaws.com/with.dot/k",
    ]);
    const pointer = { bucket: "plain", key: "k", endpoint: "http://old.invalid" };
    expect(() => client.urlOf(pointer)).toThrow("was at http://old.invalid when this was stored");
    const moved = new S3Client({ credentials: CREDENTIALS, endpoint: "http://new.invalid/" }, {});
    expect(moved.urlOf(pointer)).toBe("http://new.invalid/plain/k");
  });

  test.each([
    ["artifacts", "must be s3://bucket"],
    ["s3://artifacts/../up", "must be s3://bucket"],
    ["s3://key:not-to-be-shown@artifacts", "must be s3://bucket"],
    [null, "must be s3://bucket"],
    ["s3://artifacts", "has no credentials"],
    [{ url: "s3://artifacts", endpiont: "x" }, '"endpiont" is not one of'],
    [{ url: "s3://artifacts", endpoint: "localhost:9000" }, "needs an endpoint"],
    [{ url: "s3://artifacts", endpoint: "http://key:not-to-be-shown@host.invalid" }, "needs an endpoint"],
    [{ url: "s3://artifacts", region: "eu west" }, "needs a region"],
  ])("named as %j is refused at once", async (artifacts, message) => {
    const error = await open({ artifacts }).catch((error) => error);
    expect(error).toMatchObject({ code: "invalid_option", message: expect.stringContaining(message) });
    expect(inspect(error)).not.toContain("not-to-be-shown");
  });
});
