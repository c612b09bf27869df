import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import diligence from "../../examples/diligence/workflow.ts";
import { mockModels, says } from "../support/mock-models.ts";
import { approveFirst, open, scratch } from "../support/scratch.ts";

async function report(files, options = {}) {
  const [folder, reportTo] = [scratch(files), scratch()];
  const runtime = await open(options);
  expect((await approveFirst(runtime, await runtime.run(diligence, { folder, reportTo }))).status).toBe(
    "done",
  );
  return ["report.csv", "report.html"].map((name) => readFileSync(join(reportTo, name), "utf8"));
}

test("a file that cannot be read is reported, and a contract's text stays text", async () => {
  const [csv, html] = await report({
    "=a<b>.txt": "=1+1 <img src=x> is governed by the\r\nlaws of Peru.",
    "empty.txt": "",
    "run-on.txt": "shall not assign compete may terminate ".repeat(300),
  });
  expect(csv).toContain(`"'=a<b>.txt","Governing Law","found","Peru","line 1","'=1+1 <img`);
  expect(csv).toMatch(/"empty.txt","","not covered",".*it is empty/);
  expect(html).not.toMatch(/<img|<b>/);
});

test("a model finds what the rules miss, sees one contract at a time, and cannot invent a quotation", async () => {
  const cap = "Whatever its liability, Alpha never owes over a year's fees.";
  const { spec, requests } = await mockModels((request) => {
    const text = JSON.stringify(request.messages);
    if (text.includes("Answer `question`")) return says({ answer: null, citations: [] });
    if (text.includes("Cap On Liability.")) return says({ quotes: text.includes(cap) ? [cap] : [] });
    return says({
      quotes:
        text.includes("Most Favored Nation.") && text.includes("Beta")
          ? ["Beta always gets the best terms."]
          : [],
    });
  });
  const files = {
    "a.txt": cap,
    "b.txt": "Beta pays the prices. Beta may terminate this contract at any time.",
  };
  expect((await report(files))[0]).toContain('"a.txt","Cap On Liability","not found"');
  const [csv] = await report(files, { model: spec });
  expect(csv).toContain(`"a.txt","Cap On Liability","found","","line 1","${cap}"`);
  expect(csv).toContain('"b.txt","Termination For Convenience","conflict"');
  expect(csv).toContain('"b.txt","Most Favored Nation","not covered"');
  expect(csv).not.toContain("best terms");
  expect(
    requests
      .map((each) => JSON.stringify(each))
      .filter((text) => text.includes("Alpha") && text.includes("Beta")),
  ).toEqual([]);
});

test("Markdown's marks hide no wording, and move no line", async () => {
  const [csv] = await report({
    "a.md":
      "# Terms of the supply of rope and twine\n\n> 5\\. This is **governed by** the laws of the\n> State of _Maine_, for [***].\n",
  });
  expect(csv).toContain(
    `"Maine","line 3","5. This is governed by the laws of the State of Maine, for [***]."`,
  );
});

test("a governing law is read across double spacing, and in capitals", async () => {
  const [csv] = await report({
    "spaced.txt": "This Agreement is governed by the laws of the State of\n\nMaine.",
    "loud.txt": "THIS AGREEMENT IS GOVERNED BY THE LAWS OF ENGLAND AND WALES.",
  });
  expect(csv).toContain('"spaced.txt","Governing Law","found","Maine"');
  expect(csv).toContain('"loud.txt","Governing Law","found","England"');
});
