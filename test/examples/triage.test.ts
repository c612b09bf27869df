import { readFileSync } from "node:fs";
import { join } from "node:path";
import { testRuntime } from "keelson/testing";
import { expect, test } from "vitest";
import { signsIn } from "../../examples/triage/signs.ts";
import { readVisits } from "../../examples/triage/visit.ts";
import triage from "../../examples/triage/workflow.ts";
import { mockModels, says } from "../support/mock-models.ts";
import { ROOT } from "../support/processes.ts";
import { eventually, open, scratch } from "../support/scratch.ts";
import { workbook } from "../support/workbooks.ts";

const calm = {
  nurseLevel: 4,
  complaint: "Sore thumb",
  age: 40,
  alertness: 1,
  pain: 2,
  systolic: 120,
  pulse: 70,
  breaths: 16,
  celsius: 36.8,
  saturation: 99,
};
const adviceIn = ({ output, waiting }) => output ?? waiting[0].payload;

test("only a whole chart with which it agrees passes without the nurse", async () => {
  const runtime = await open();
  expect((await runtime.run(triage, { visits: [calm] })).output.method).toMatch(/No model was used/);
  for (const [change, missing, level] of [
    [{ pulse: undefined }, "pulse", 3],
    [{ celsius: 98.6 }, "celsius", 4],
    [{ saturation: undefined }, "saturation", 4],
    [{ saturation: 0.98 }, "saturation", 4],
  ]) {
    const run = await runtime.run(triage, { visits: [{ ...calm, ...change }] });
    expect(run.status).toBe("waiting");
    expect(adviceIn(run).opinions[0]).toMatchObject({ level, missing: [missing] });
  }
});

test("a letter that came with the patient is read, and one that cannot be is named", async () => {
  const folder = scratch({ "letter.html": "<p>Found with slurred speech.</p>" });
  const attachments = [join(folder, "letter.html"), join(folder, "lost.pdf")];
  const [opinion] = adviceIn(
    await (await open()).run(triage, { visits: [{ ...calm, attachments }] }),
  ).opinions;
  expect(opinion).toMatchObject({ level: 2, caveats: [expect.stringMatching(/lost.pdf was not read/)] });
  expect(opinion.protocol[0].quote).toMatch(/unknown onset/);
});

test("a table gives the same visits however it was saved, and names the row that it cannot use", async () => {
  const sample = join(ROOT, "examples/triage/sample/visits.csv");
  const clean = await readVisits(sample);
  const rows = [
    Object.keys(calm).concat("id"),
    ...clean.visits.map((visit) =>
      Object.keys(calm)
        .concat("id")
        .map((name) => visit[name] ?? "#N/A"),
    ),
  ];
  const folder = scratch({
    "a.xlsx": await workbook({ Visits: [["Night shift"], [], ...rows] }),
    "b.csv": Buffer.from(
      `\ufeff${rows
        .map((cells) => cells.join(";"))
        .join("\r\n\r\n")
        .replaceAll(".", ",")
        .replace("pulse", "HR")}`,
      "utf16le",
    ),
    "c.csv": readFileSync(sample, "utf8").replace("138", "high"),
    "d.csv": "a,b\n1,2\n",
    "e.csv": readFileSync(sample, "utf8")
      .replace("celsius,saturation", "TEMP,SpO2")
      .replace(",pain,", ",pain_score,"),
  });
  for (const file of ["a.xlsx", "b.csv", "e.csv"])
    expect(await readVisits(join(folder, file))).toEqual(clean);
  expect((await readVisits(join(folder, "c.csv"))).unassessed).toEqual([
    { id: "line 3", reason: 'systolic: "high" is not a number' },
  ]);
  await expect(readVisits(join(folder, "d.csv"))).rejects.toThrow(/no column named nurseLevel/);
});

test("a model raises what the rules cannot read, lowers nothing, and sees nothing from after triage", async () => {
  const { spec, requests } = await mockModels((request) => {
    const text = JSON.stringify(request.messages);
    if (text.includes("List the signs"))
      return says({
        value: text.includes("Brustschmerz") ? [{ sign: "chestPain", words: "Brustschmerz" }] : [],
      });
    if (text.includes("Give the next")) return says({ steps: ["Weighed."], ready: true });
    return says({ value: text.includes("Cold white foot") ? 2 : 5 });
  });
  const rows = ["Brustschmerz,4", "Cold white foot,4", "Sore thumb,1"].map(
    (row) => `${row},60,1,2,120,70,16,36.8,99,LATER`,
  );
  const header =
    "complaint,nurseLevel,age,alertness,pain,systolic,pulse,breaths,celsius,saturation,Diagnosis in ED";
  const visits = join(scratch({ "v.csv": [header, ...rows].join("\n") }), "v.csv");
  const levels = async (options) =>
    adviceIn(await (await open(options)).run(triage, { visits })).opinions.map(({ level, caveats }) => [
      level,
      ...caveats,
    ]);
  expect(await levels({})).toEqual([[4], [4], [1]]);
  expect(await levels({ model: spec })).toEqual([[2], [2], [1]]);
  expect(JSON.stringify(requests)).not.toContain("LATER");
});

test("a model that never answers costs under a minute, and the rules still raise", async () => {
  let calls = 0;
  const hang = ({ abortSignal }) =>
    new Promise((_, reject) => {
      calls++;
      abortSignal.addEventListener("abort", () => reject(abortSignal.reason));
    });
  const model = {
    specificationVersion: "v3",
    provider: "silent",
    modelId: "silent",
    supportedUrls: {},
    doGenerate: hang,
    doStream: hang,
  };
  const runtime = await testRuntime({ model, patience: 50 });
  const running = runtime.run(triage, { visits: [{ ...calm, systolic: 85 }] });
  for (const [index, wait] of ["16s", "26s"].entries()) {
    await eventually(() => expect(calls).toBe(index + 1));
    await runtime.clock.advance(wait);
  }
  const [{ level, caveats }] = adviceIn(await running).opinions;
  expect([level, caveats.length]).toEqual([2, 2]);
  await runtime.close();
});

test("a denial covers its own sign, and not the next", () => {
  const hasChestPain = (text) => signsIn(text).some(({ sign }) => sign === "chestPain");
  for (const text of [
    "no trauma chest pain",
    "No fever\nChest pain",
    "Allergies: nil\r\nchest\npain",
    "Chest-pain",
  ])
    expect(hasChestPain(text), text).toBe(true);
  for (const text of ["no chest pain", "Denies  any chest pain"])
    expect(hasChestPain(text), text).toBe(false);
  expect(signsIn("difficulty breathing, then unconscious").map(({ sign }) => sign)).toEqual([
    "breathless",
    "collapse",
  ]);
});
