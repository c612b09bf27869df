import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readApplications, readDossiers } from "../../examples/lending/intake.ts";
import lending from "../../examples/lending/workflow.ts";
import { dossier, PLANTS } from "../support/dossiers.ts";
import { mockModels, says } from "../support/mock-models.ts";
import { approveFirst, open, scratch } from "../support/scratch.ts";
import { workbook } from "../support/workbooks.ts";

async function start(files, options = {}) {
  const folder = scratch();
  const runtime = await open({ ...options, db: join(folder, "runs.db") });
  const run = await runtime.run(lending, {
    cases: scratch(files),
    decisionsTo: join(folder, "decisions.csv"),
  });
  return { runtime, run, folder };
}

test("each planted inconsistency is found, a clean dossier raises none, and a broken one is referred", async () => {
  const plants = [...Object.keys(PLANTS), undefined, undefined];
  const files = Object.assign({}, ...plants.map((plant, index) => dossier(`d${index}`, index, plant)));
  const { runtime, run } = await start({ ...files, "x/application.csv": "amount\n5\n" });
  const { assessments } = (await approveFirst(runtime, run)).output;
  expect(assessments.pop()).toMatchObject({
    recommendation: "refer",
    reasons: [expect.stringMatching(/no column named months/)],
  });
  expect(assessments.map(({ inconsistencies }) => inconsistencies.map(({ check }) => check).join())).toEqual(
    plants.map((plant) => plant ?? ""),
  );
});

test("who the applicant is changes no request to the model, and is stored nowhere", async () => {
  const memo = {
    recommendation: "refer",
    reasons: ["Margins are thin."],
    cites: ["Inconsistent statements"],
  };
  const { spec, requests } = await mockModels(() => says(memo));
  for (const mark of ["QQA", "QQB"]) {
    const owner = {
      name: `${mark}name`,
      sex: `${mark}sex`,
      age: mark === "QQA" ? 23 : 71,
      religion: `${mark}faith`,
    };
    const { run, folder } = await start(dossier(`case-${mark.length + requests.length}`, 1, "cash", owner), {
      model: spec,
    });
    expect(run.waiting[0].payload.decisions[0].reasons).toEqual(memo.reasons);
    const stored = readdirSync(folder)
      .filter((file) => /db(-wal)?$/.test(file))
      .map((file) => readFileSync(join(folder, file), "latin1"))
      .join();
    expect([
      stored.includes("Margins are thin"),
      stored.includes(`${mark}name`),
      stored.includes(`${mark}sex`),
    ]).toEqual([true, false, false]);
  }
  expect(requests).toHaveLength(2);
  expect(requests[0].messages).toEqual(requests[1].messages);
});

test("a memo that is lenient, prejudiced or wrongly cited never reaches the officer, who must give reasons too", async () => {
  const good = {
    recommendation: "refer",
    reasons: ["The cash differs."],
    cites: ["Inconsistent statements"],
  };
  const memos = [{ recommendation: "approve" }, { reasons: ["The owner is elderly."] }, { cites: ["Vibes"] }];
  const { spec, requests } = await mockModels(() => says({ ...good, ...memos.shift() }));
  const { runtime, run } = await start(dossier("a", 1, "cash"), { model: spec });
  const [{ id, payload }] = run.waiting;
  expect(payload.decisions[0].reasons.at(-1)).toMatch(/No memo passed/);
  expect(JSON.stringify(requests[2].messages)).toContain("protected attribute");

  await runtime.revise(id, {
    value: { ...payload, decisions: [{ ...payload.decisions[0], decision: "decline", reasons: [] }] },
  });
  expect((await runtime.resume(run.id)).waiting[0].refusedEdit).toMatch(/unexplained/);
});

test("an application gives the same facts however it is saved, and whatever its protected columns hold", async () => {
  const row = (status, age, foreign) =>
    `A11,30,A32,A49,2500,A61,A73,2,${status},A101,2,A121,${age},A143,A152,1,A173,1,A191,${foreign}`.split(
      ",",
    );
  const folder = scratch({
    a: `${row("A92", 22, "A201")},1\n`,
    b: `Applications\r\n\r\n${row("A93", 70, "A202").join(";").toLowerCase()}\r\n`,
    d: `${row("A91", 30, "A201").join(" ")} 2\n`,
    c: await workbook({ One: [row("A95", 40, "A201").map((cell) => Number(cell) || cell)] }),
  });
  const [first, ...others] = await Promise.all(
    ["a", "b", "c", "d"].map(async (file) =>
      (await readApplications(join(folder, file))).cases.map(({ facts }) => facts),
    ),
  );
  expect(first).toMatchObject([{ amount: 2500, account: "overdrawn" }]);
  expect(others).toEqual([first, first, first]);
});

const withFiles = (files) => {
  const { "a/bank.csv": _, ...others } = dossier("a", 1);
  return readDossiers(scratch({ ...others, ...files }));
};

test("a bank statement is read as banks write it", async () => {
  for (const opening of ["Opening balance,,500", "Balance brought forward,500,500"]) {
    const lines = [
      opening,
      "Выручка,100,600",
      "LOAN_PMT,-30,570",
      "Van leasing,-20,550",
      "Closing balance,550,550",
    ];
    const { cases } = await withFiles({ "a/bank.csv": ["description,amount,balance", ...lines].join("\n") });
    expect(cases[0]?.facts).toMatchObject({
      bank: { receipts: 100, debtPayments: 50, closing: 550, unexplained: 0 },
    });
  }
});

test("a table that is doubtful or unreadable is named, and a folder of scans is no case", async () => {
  for (const [files, reason] of [
    [{ "a/tax.csv": "year,revenue\n2029,1\n2029,2\n" }, /two rows for one year/],
    [{ "a/bank.csv": "description,amount,balance\nTakings,,5\n" }, /line 2: amount.* empty/],
    [{ "a/bank.xls": Buffer.from("d0cf11e0a1b11ae10000000000000000", "hex") }, /Cannot read bank.xls/],
  ] as const)
    expect((await withFiles(files)).unread).toEqual([
      { reference: "a", reason: expect.stringMatching(reason) },
    ]);
  const { cases, unread } = await withFiles({
    "a/scans/deed.txt": "Deed",
    "__MACOSX/a/x": "x",
    "b/deed.txt": "Deed",
  });
  expect([cases, unread].map((each) => each.map(({ reference }) => reference))).toEqual([["a"], ["b"]]);
});

test("the decisions are never filed among the cases", async () => {
  const cases = scratch(dossier("a", 1));
  const decisionsTo = join(cases, "a/bank.csv");
  await expect((await open()).run(lending, { cases, decisionsTo })).rejects.toThrow(
    /must be outside the cases/,
  );
});
