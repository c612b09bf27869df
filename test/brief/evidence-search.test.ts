import { describe, expect, test } from "vitest";
import {
  byKeyword,
  byPhrase,
  byProximity,
  checkQuotations,
  contradictions,
  type Hit,
  planQuery,
  Quotation,
  select,
} from "../../examples/brief/evidence/index.ts";
import { docxOf, folderWith, paragraph, pdfOf } from "../documents/fixtures.ts";
import { surveyed } from "./surveyed.ts";

async function searchAll(
  folder: string,
  question: string,
  extra: string[] = [],
): Promise<[Hit[], Hit[], Hit[]]> {
  const query = planQuery(question, extra);
  const library = await surveyed(folder);
  return Promise.all([
    byPhrase(folder, query, library),
    byKeyword(folder, query, library),
    byProximity(folder, query, library),
  ]);
}

async function ask(folder: string, question: string, extra: string[] = []): Promise<Quotation[]> {
  const [phrase, keyword, proximity] = await searchAll(folder, question, extra);
  return select(planQuery(question, extra), { phrase, keyword, proximity }).quotations;
}

const filesOf = (quotations: readonly Quotation[]): string[] => quotations.map(({ file }) => file).sort();

async function contracts(): Promise<string> {
  return folderWith({
    "acme.txt":
      "Acme is organized under the laws of Oregon.\n\n9. Governing Law. This Agreement is governed by the laws of the State of Ohio.",
    "birch.pdf": pdfOf([["Supply terms"], ["This Agreement shall be construed under Ohio law."]]),
    "cedar.docx": await docxOf(paragraph("Lease"), paragraph("The laws of Ohio govern this lease.")),
    "DUNMOREINC_2020.txt":
      "Dunmore is organized under the laws of Ohio. This Agreement is governed by the laws of Oregon.",
    "elm.html": "<p>This Agreement is governed by French law.</p>",
    "fir.txt": "This Agreement, which is written in French, is governed by the laws of Oregon.",
  });
}

describe("lists", () => {
  test.each([
    "Which agreements are governed by the law of Ohio?",
    "which contracts are governed by ohio law",
  ])("any two searches answer: %s", async (question) => {
    const folder = await contracts();
    const [a, b, c] = await searchAll(folder, question);
    for (const results of [
      { a, b },
      { a, c },
      { b, c },
    ] as Record<string, Hit[]>[]) {
      const { quotations, omitted } = select(planQuery(question), results);
      expect([filesOf(quotations), omitted]).toEqual([["acme.txt", "birch.pdf", "cedar.docx"], 0]);
      expect(await checkQuotations(folder, quotations)).toEqual([]);
      expect(quotations.map((quotation) => Quotation.parse(quotation))).toStrictEqual(quotations);
    }
  });

  test("a country's adjective counts only beside the topic", async () => {
    expect(
      filesOf(await ask(await contracts(), "Which contracts are governed by the laws of France?")),
    ).toEqual(["elm.html"]);
  });

  test("files past the cap are counted, and differing terms are no contradiction", async () => {
    const files = Array.from({ length: 130 }, (_, at) => [`${at}.txt`, `The deposit is ${at + 2} dollars.`]);
    const question = "Which leases require a deposit?";
    const [a, b] = await searchAll(folderWith(Object.fromEntries(files)), question);
    const { quotations, omitted } = select(planQuery(question), { a, b });
    expect([quotations.length, omitted]).toEqual([100, 30]);
    expect(contradictions(planQuery(question), quotations)).toEqual([]);
  });
});

describe("facts", () => {
  test("a name in the question picks the file", async () => {
    const [best] = await ask(await contracts(), "What law governs the Dunmore agreement?");
    expect(best).toMatchObject({
      file: "DUNMOREINC_2020.txt",
      quote: "This Agreement is governed by the laws of Oregon.",
    });
  });

  test.each([
    "Which agreements are governed by the law of Mars?",
    "What is the recipe for pancakes?",
    "",
    "?!",
  ])("nothing answers: %s", async (question) => expect(await ask(await contracts(), question)).toEqual([]));

  test("half of a short question is no answer", async () => {
    expect(
      await ask(folderWith({ "a.txt": "We shared a recipe for soup." }), "What is the recipe for pancakes?"),
    ).toEqual([]);
  });

  test("a heading speaks for the text below it", async () => {
    const folder = folderWith({
      "a.md": "# Guide\n\n## Parking\n\nUse the yard behind the mill.\n\n## Lunch\n\nAt noon.",
    });
    expect(await ask(folder, "Where is parking?")).toMatchObject([
      { quote: "Use the yard behind the mill.", line: 5 },
    ]);
  });

  test("an explanation is quoted with the sentences that carry it on", async () => {
    const answer =
      "If a worker crashes while sending an effect, the effect is unknown. It is never sent twice.";
    const folder = folderWith({ "a.md": `Effects have keys.\n\n${answer} Logs rotate daily.` });
    const [best] = await ask(folder, "What happens when a process is killed while an effect is being sent?");
    expect(best?.quote).toBe(answer);
  });

  test("extra terms stand in for a topic, never for a name", async () => {
    const folder = folderWith({ "a.txt": "Bicycles go in the shed in Leeds." });
    expect(await ask(folder, "Where do bikes go?")).toEqual([]);
    expect(await ask(folder, "Where do bikes go?", ["bicycle"])).toHaveLength(1);
    expect(await ask(folder, "Where do bikes go in York?", ["bicycle", "Leeds"])).toEqual([]);
  });

  test.each([
    ["Wie viele Urlaubstage haben Mitarbeiter?", "Mitarbeiter haben 30 Tage Urlaub."],
    ["Quel est le délai de remboursement ?", "Les remboursements sont acceptés sous 30 jours."],
    ["Где находится офис?", "Офис находится в Москве."],
    ["本社はどこですか？", "本社は東京にあります。"],
    ["办公室在哪里？", "办公室在上海。"],
  ])("answers %s", async (question, answer) => {
    const folder = folderWith({ "a.txt": `Nothing here.\n\n${answer}\n\nNor here.` });
    expect((await ask(folder, question)).map(({ quote }) => quote)).toEqual([answer]);
  });

  test("a lettered item on the same line is a sentence of its own", async () => {
    const folder = folderWith({
      "a.txt": "(i) The heron fishes at dawn. (ii) The walrus sleeps on the ice.",
    });
    const [best] = await ask(folder, "Where does the walrus sleep?");
    expect(best?.quote).toBe("(ii) The walrus sleeps on the ice.");
  });

  test("a quotation from one endless line is bounded and holds the match", async () => {
    const filler = "antidisestablishmentarianism ".repeat(20_000);
    const [best] = await ask(
      folderWith({ "a.txt": `${filler}the walrus sleeps ${filler}` }),
      "Where does the walrus sleep?",
    );
    expect(best?.quote).toContain("walrus sleeps");
    expect(best?.quote.length).toBeLessThanOrEqual(900);
  });
});

describe("contradictions", () => {
  async function disagreements(question: string, one: string, other: string): Promise<string[]> {
    const quotations = await ask(
      folderWith({ "policy-2023.md": one, "faq.html": `<p>${other}</p>` }),
      question,
    );
    expect(filesOf(quotations)).toEqual(["faq.html", "policy-2023.md"]);
    return contradictions(planQuery(question), quotations).map(({ kind }) => kind);
  }

  test.each([
    [
      "duration",
      "What is the refund policy?",
      "Refunds are accepted within 30 days.",
      "You can get a refund within 14 days.",
    ],
    [
      "duration",
      "How long do I have to get a refund?",
      "Refunds are accepted within thirty (30) days.",
      "You can get your money back within two weeks.",
    ],
    [
      "money",
      "How much does the Pro plan cost?",
      "The Pro plan costs $25 a month.",
      "Pro plan: 20 dollars monthly.",
    ],
    [
      "number",
      "How many seats does the hall have?",
      "The hall has 1,200 seats.",
      "There are 900 seats in the hall.",
    ],
    ["date", "When is the launch?", "The launch is on 3 March 2025.", "We launch on April 7, 2025."],
    [
      "name",
      "Who leads the Atlas project?",
      "Ada Okafor leads the Atlas project.",
      "The Atlas project is led by Ben Ruiz.",
    ],
    ["name", "Where is the head office?", "The head office is in Lyon.", "Our head office is in Paris."],
    [
      "negation",
      "Are dogs allowed in the office?",
      "Dogs are allowed in the office.",
      "Dogs aren’t allowed in the office.",
    ],
  ])("finds a differing %s: %s", async (kind, question, one, other) => {
    expect(await disagreements(question, one, other)).toEqual([kind]);
  });

  test.each([
    [
      "What is the refund window?",
      "Refunds are accepted within 14 days.",
      "You can get a refund within two weeks.",
    ],
    [
      "What is the refund window?",
      "Refunds are accepted within 30 days.",
      "Refunds are not accepted after 30 days.",
    ],
    ["How long does shipping take?", "Standard shipping takes 5 days.", "Express shipping takes 2 days."],
    ["When is the launch?", "The launch is on 2025-03-03.", "The launch is in March 2025."],
    [
      "What is the notice period?",
      "This Agreement ends on 30 days notice.",
      "This Agreement ends on 60 days notice.",
    ],
  ])("finds none: %s %s %s", async (question, one, other) => {
    expect(await disagreements(question, one, other)).toEqual([]);
  });

  test("a lone dissenter is kept among many that agree", async () => {
    const copies = Array.from({ length: 50 }, (_, at) => [
      `${at}.txt`,
      "Refunds are accepted within 30 days.",
    ]);
    const folder = folderWith({
      ...Object.fromEntries(copies),
      "faq.txt": "You can get a refund within 14 days.",
    });
    const question = "What is the refund window?";
    const found = contradictions(planQuery(question), await ask(folder, question));
    expect(found.map(({ sides }) => sides[1].file)).toEqual(["faq.txt"]);
  });
});
