import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { AwsClient } from "aws4fetch";
import { freePort, programsNamed, throwaway } from "./servers.ts";

export const CREDENTIALS = { accessKeyId: "keelson-key", secretAccessKey: "secret-not-to-be-shown" };

const PARTS = ["master", "volume", "filer", "s3"];

const weed = () => programsNamed("weed")[0];

export const noSeaweed = () =>
  !weed() && "SeaweedFS is not installed: put conda-forge's seaweedfs on the PATH.";

/** A real S3 service on loopback, which checks signatures, with the bucket `artifacts`. */
export async function startSeaweed() {
  const server = throwaway();
  const identity = {
    name: "keelson",
    credentials: [{ accessKey: CREDENTIALS.accessKeyId, secretKey: CREDENTIALS.secretAccessKey }],
    actions: ["Admin", "Read", "Write", "List"],
  };
  writeFileSync(join(server.folder, "s3.json"), JSON.stringify({ identities: [identity] }));
  const flags = {
    dir: ".",
    ip: "127.0.0.1",
    "ip.bind": "127.0.0.1",
    "master.telemetry": false,
    "master.raftHashicorp": true,
    "master.electionTimeout": "200ms",
    "master.heartbeatInterval": "100ms",
    "master.volumeSizeLimitMB": 64,
    "volume.max": 32,
    "volume.minFreeSpace": 0,
    "filer.localSocket": "filer.sock",
    s3: true,
    "s3.config": "s3.json",
    "s3.localSocket": "s3.sock",
    "s3.port.iceberg": 0,
  };
  for (const part of PARTS)
    for (const port of ["port", "port.grpc"]) flags[`${part}.${port}`] = await freePort();
  const endpoint = `http://127.0.0.1:${flags["s3.port"]}`;
  const client = new AwsClient({ ...CREDENTIALS, service: "s3", retries: 0 });
  const ask = (method, path, body?) => client.fetch(`${endpoint}/artifacts${path}`, { method, body });
  const args = ["server", ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)];
  await server.start(weed(), args, async () => {
    await ask("PUT", "");
    const written = await ask("PUT", "/ready", "x".repeat(100_000));
    if (!written.ok) throw new Error(await written.text());
  });
  const keys = async (prefix) =>
    [...(await (await ask("GET", `?list-type=2&prefix=${prefix}`)).text()).matchAll(/<Key>(.*?)</g)].map(
      ([, key]) => key,
    );
  const remove = async () => {
    await server.remove();
    // It has no setting for where these go.
    for (const part of PARTS)
      rmSync(`/tmp/seaweedfs-${part}-grpc-${flags[`${part}.port.grpc`]}.sock`, { force: true });
  };
  return { endpoint, ask, keys, remove };
}
