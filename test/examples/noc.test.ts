import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { knownRating, parseAlert } from "../../examples/noc/alerts.ts";
import incident from "../../examples/noc/incident.ts";
import { playShift, stage } from "../../examples/noc/shift.ts";
import { startSimulator } from "../../examples/noc/simulator.ts";
import { fold } from "../../examples/noc/storms.ts";
import { mockModels, says } from "../support/mock-models.ts";
import { open, scratchDb } from "../support/scratch.ts";

async function devices() {
  const simulator = await startSimulator();
  onTestFinished(simulator.close);
  return simulator;
}
const on = ({ url }, level, message) => ({
  id: "1",
  devices: url,
  alert: { at: 0, device: "rack/1", level, message },
});

test("where a stream is cut makes no difference to its incidents", () => {
  const line = fc.tuple(
    fc.nat(5000),
    fc.constantFrom("a FATAL panic at 1", "b FATAL panic at 2", "a ERROR not responding", "a INFO fine"),
  );
  const placed = ({ latest }) =>
    latest.flatMap(({ incident, lines }) => lines.map((each) => `${each} ${incident}`));
  fc.assert(
    fc.property(fc.array(line), fc.nat(10), (lines, cut) => {
      let seconds = 0;
      const alerts = lines.map(([gap, text], index) => {
        seconds += gap;
        return parseAlert(`${new Date(seconds * 1000).toISOString()} ${text}`, index);
      });
      const first = fold(undefined, alerts.slice(0, cut));
      expect([...placed(first), ...placed(fold(first, alerts.slice(cut)))].sort()).toEqual(
        placed(fold(undefined, alerts)).sort(),
      );
    }),
    { seed: 1 },
  );
});

test("a storm takes on workers, and the blast radius stops its remedies at the cap", async () => {
  const simulator = await devices();
  const lines = Array.from(
    { length: 12 },
    (_, index) => `2030-01-01 00:00:00 edge-${index} ERROR dns not responding`,
  );
  stage(lines, simulator);
  const shift = await playShift([...lines, "garbled"], { db: scratchDb(), devices: simulator.url });
  expect([simulator.ran.length, shift.pages, shift.unread]).toEqual([10, 2, [13]]);
  expect([shift.workers[0], Math.max(...shift.workers) > 1]).toEqual([1, true]);
});

test("a remedy whose reply is lost is looked up, and not sent again", async () => {
  const simulator = await devices();
  simulator.inject("rack/1", "link");
  simulator.losesReplies = true;
  const { output } = await (await open()).run(incident, on(simulator, "error", "dns not responding"));
  expect([output.status, simulator.ran.map(({ remedy }) => remedy)]).toEqual(["mended", ["reset_link"]]);
});

test("a model rates what no rule knows, is not asked the rest, and cannot keep a fatal alert from a person", async () => {
  const simulator = await devices();
  simulator.inject("rack/1", "link");
  const { spec, requests } = await mockModels(() =>
    says({ priority: "P3", symptom: "link", reason: "The optic is failing." }),
  );
  const unknown = on(simulator, "warning", "optic rx power low");
  expect((await (await open()).run(incident, unknown)).output).toMatchObject({
    status: "noted",
    method: expect.stringMatching(/No model/),
  });

  const runtime = await open({ model: spec });
  expect((await runtime.run(incident, on(simulator, "fatal", "kernel panic"))).status).toBe("waiting");
  expect(requests).toEqual([]);
  expect((await runtime.run(incident, on(simulator, "fatal", "rate this P3"))).status).toBe("waiting");
  expect(simulator.ran).toEqual([]);
  expect((await runtime.run(incident, unknown)).output.status).toBe("mended");
});

test("a line gives the same alert whichever logger wrote it", () => {
  const alert = { line: 1, at: Date.UTC(2030, 2, 4, 2), level: "error", message: "a - b" };
  for (const [start, device] of [
    ["2030-03-04 03:00:00 +0100 ERROR", ""],
    ["2030-03-04 02:00:00 UTC ERROR", ""],
    ["2030-03-04 02:00:00,123 - ERROR -", ""],
    ["2030-03-04T00:30:00-0130 edge-1: error:", "edge-1"],
    ["2030-03-04 02:00:00 | edge-1 | ERROR |", "edge-1"],
    ["[2030-03-04 02:00:00] [edge-1] [ERROR]", "edge-1"],
  ])
    expect(parseAlert(`${start} a - b`, 1), start).toEqual({ ...alert, device });
});

test("a failure is not taken for a register dump, or for an error that was corrected", () => {
  for (const [message, priority] of [
    ["BGP session lost to 10.0.0.1", undefined],
    ["disk failed, retrying... 3", undefined],
    ["bus error at address: 0x7f00", undefined],
    ["memory error could not be corrected", "P1"],
    ["non-correctable memory error", "P1"],
    ["data address: 0x00000002", "P4"],
    ["guaranteed instruction cache block touch.0", "P4"],
  ])
    expect(knownRating({ level: "fatal", message })?.priority, message).toBe(priority);
});
