// If a change to the core or the workflow fails this, it would stop the runs that are busy when it is deployed.
// A version that has not been released may record its histories anew: npm run record:histories
import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import proto from "@temporalio/proto";
import { Worker } from "@temporalio/worker";
import { describe, expect, test } from "vitest";
import { workflowBundle } from "../../src/temporal/bundle.ts";
import { claimCheck } from "../../src/temporal/claim-check.ts";
import { installRuntime } from "../../src/temporal/connect.ts";
import { fixture } from "../support/processes.ts";

/** What went wrong in replaying each history of a file, after an edit to the workflow's code. */
async function replay(file, edit = (code) => code) {
  installRuntime();
  const { histories, blobs } = JSON.parse(String(gunzipSync(readFileSync(fixture(`histories/${file}`)))));
  const results = Worker.runReplayHistories(
    {
      workflowBundle: { code: edit((await workflowBundle()).code) },
      dataConverter: claimCheck({
        keep: async () => {},
        blob: async (hash) => Buffer.from(blobs[hash], "base64"),
      }),
    },
    histories.map(({ run, history }) => ({
      workflowId: run,
      history: proto.temporal.api.history.v1.History.decode(Buffer.from(history, "base64")),
    })),
  );
  const problems = [];
  for await (const { error } of results) problems.push(error?.message);
  return problems;
}

describe.each(readdirSync(fixture("histories")))("the histories in %s", (file) => {
  test("replay", async () => {
    const problems = await replay(file);
    expect(problems.length).toBeGreaterThan(2);
    expect(problems.filter(Boolean)).toEqual([]);
  });

  test("do not replay on a core that decides otherwise", async () => {
    const problems = await replay(file, (code) => code.replaceAll('"join.closed"', '"join.shut"'));
    expect(problems).toContainEqual(expect.stringContaining("otherwise than the one that wrote its history"));
  });
});
