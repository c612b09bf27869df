import { describe, expect, test } from "vitest";
import {
  byKeyword,
  byPhrase,
  byProximity,
  contradictions,
  planQuery,
  type Quotation,
  select,
} from "../../examples/brief/evidence/index.ts";
import { folderWith } from "../documents/fixtures.ts";
import { surveyed } from "./surveyed.ts";

async function ask(files: Record<string, string>, question: string): Promise<Quotation[]> {
  const [folder, query] = [folderWith(files), planQuery(question)];
  const library = await surveyed(folder);
  const [phrase, keyword, proximity] = await Promise.all([
    byPhrase(folder, query, library),
    byKeyword(folder, query, library),
    byProximity(folder, query, library),
  ]);
  return select(query, { phrase, keyword, proximity }).quotations;
}

const quotesOf = (quotations: readonly Quotation[]): string[] => quotations.map(({ quote }) => quote);
const filesOf = (quotations: readonly Quotation[]): string[] => quotations.map(({ file }) => file).sort();

describe("a question in other words than its answer", () => {
  const ANSWERED: [question: string, answer: string][] = [
    ["What is the dog called?", "The office dog is Rex."],
    ["When did the project start?", "The project launched in March 2021."],
    ["Wie lang ist die Kündigungsfrist?", "Die Kündigungsfrist beträgt drei Monate."],
    ["Wie hoch ist die Miete?", "Die Miete beträgt 900 Euro."],
    ["When are invoices due?", "Invoices are payable within 30 days."],
    ["When are wages paid?", "Salaries are paid on the 25th of each month."],
    ["Who started the company?", "The company was founded by Ines Marr."],
    ["What time does the shop shut?", "The shop closes at 6pm."],
    ["Who is in charge of design?", "Priya Nair runs the design team."],
    ["When did the migration finish?", "The migration was completed on 4 June 2022."],
    ["How much does it cost to be a member?", "Membership is $40 a year."],
    ["How often do I get a new laptop?", "Laptops are replaced every three years."],
    ["When did we relocate to Bristol?", "We moved to Bristol in 2019."],
    ["When does the lease expire?", "The lease runs until 31 December 2027."],
    ["How many people fit in the hall?", "The hall seats 300."],
    ["When is the regatta held?", "The regatta is on 12 August."],
    ["How long is the guarantee valid?", "The warranty covers two years."],
    ["Was kostet der Versand?", "Der Versand ist gratis."],
    ["When was Omar hired?", "Omar joined in May 2020."],
    ["How much can I spend on a hotel?", "Hotels are capped at £120 a night."],
    ["How much notice do I give if I quit?", "Give four weeks' notice to resign."],
    ["How much does a locker cost?", "Lockers are in the basement. They are $3 a month."],
  ];
  const notes = { "notes.txt": ANSWERED.map(([, answer]) => answer).join("\n\n") };

  test.each(ANSWERED)("is answered: %s", async (question, answer) => {
    expect(quotesOf(await ask(notes, question))).toEqual([answer]);
  });

  test.each([
    "When did the project end?",
    "When did the audit start?",
    "When did the marketing project start?",
    "When did the lease start?",
    "When did Omar leave?",
    "What is the office cat called?",
    "How much does a laptop cost?",
    "How heavy is a laptop?",
    "How many people work in the design team?",
    "How long do I have to request a locker key?",
    "Wie lang ist die Probezeit?",
  ])("has no answer: %s", async (question) => expect(await ask(notes, question)).toEqual([]));

  test("the subject of the question tells two like statements apart", async () => {
    expect(quotesOf(await ask(notes, "When are invoices paid?"))).toEqual([
      "Invoices are payable within 30 days.",
    ]);
  });

  test("the price of something else nearby is no answer", async () => {
    const files = { "a.txt": "Book trains online. Keep the receipt. Hotels may cost £120." };
    expect(await ask(files, "How much does a train cost?")).toEqual([]);
  });
});

describe("values in words", () => {
  async function messages(question: string, one: string, other: string): Promise<string[]> {
    const quotations = await ask({ "a.txt": one, "b.txt": other }, question);
    expect(filesOf(quotations)).toEqual(["a.txt", "b.txt"]);
    return contradictions(planQuery(question), quotations).map(({ message }) => message);
  }

  test.each([
    [
      "How long do I have to request a refund?",
      "Request a refund within 30 days.",
      "Refunds are accepted for up to sixty days.",
      "sixty days",
    ],
    ["How much does shipping cost?", "Standard shipping costs $5.", "Standard shipping is free.", "free"],
    ["Is shipping free?", "Standard shipping costs $5.", "Standard shipping is free.", "free"],
    ["What is the parking fee?", "The parking fee is €4.", "Parking is offered at no charge.", "no charge"],
    ["How long are logs kept?", "Logs are kept for a year.", "Logs are kept indefinitely.", "indefinitely"],
    [
      "Wie lang ist die Probezeit?",
      "Die Probezeit dauert 6 Monate.",
      "Die Probezeit beträgt drei Monate.",
      "drei Monate",
    ],
  ])("disagree: %s", async (question, one, other, written) => {
    expect(await messages(question, one, other)).toEqual([
      expect.stringContaining(`b.txt says "${written}"`),
    ]);
  });

  test.each([
    ["How much does shipping cost?", "Shipping costs $0.", "Shipping is free."],
    ["How much does shipping cost?", "Express shipping costs $9.", "Standard shipping is free."],
    ["How long is the trial?", "The trial lasts a fortnight.", "The trial lasts 14 days."],
  ])("do not disagree: %s %s %s", async (question, one, other) => {
    expect(await messages(question, one, other)).toEqual([]);
  });

  test.each(["Feel free to ask about lunch.", "Lunch is gluten-free.", "Lunch is free of nuts."])(
    "no price is stated: %s",
    async (text) => expect(await ask({ "a.txt": text }, "How much does lunch cost?")).toEqual([]),
  );
});

describe("names in a list", () => {
  test("a country's adjective must describe the noun that it does in the question", async () => {
    const files = {
      "a.txt": "This Agreement is governed by English law.",
      "b.txt": "This Agreement is governed by the laws of England.",
      "c.txt": "This Agreement is governed by English and Welsh law.",
      "d.txt": "This Agreement, which is in English, is governed by the laws of Oregon.",
      "e.txt": "Oregon law governs, and the English version controls.",
      "f.txt": "This Agreement is made in English; Oregon law governs it.",
    };
    const found = await ask(files, "Which agreements are governed by English law?");
    expect(filesOf(found)).toEqual(["a.txt", "b.txt", "c.txt"]);
  });

  test("a pronoun is not taken for an acronym", async () => {
    const files = { "a.txt": "US law governs this Agreement.", "b.txt": "Swiss law governs us." };
    expect(filesOf(await ask(files, "Which agreements are governed by US law?"))).toEqual(["a.txt"]);
  });
});

describe("the caveat", () => {
  test.each([
    "Which agreements are NOT governed by US law?",
    "Which contracts don’t mention insurance?",
    "Which contracts do not say that fees are fixed?",
    "Which contracts have no cap on liability?",
    "Which leases lack a break clause?",
    "List the contracts without an audit clause.",
    "Are there any contracts without a warranty?",
    "Which agreements are governed by a law other than Ohio's?",
    "Which agreements are under non-US law?",
    "Who has not signed the policy?",
    "Welche Verträge haben keine Kündigungsfrist?",
  ])("is set: %s", (question) => expect(planQuery(question).caveat).toMatch(/^[^.]+absence[^.]+\.$/));

  test.each([
    "Which agreements are governed by US law?",
    "Which agreements cannot be assigned without consent?",
    "Which agreements may not be assigned?",
    "Which licences are not transferable?",
    "Which contracts can be terminated without cause?",
    "Which contracts have a non-compete clause?",
    "Which contracts have a no-hire clause?",
    "Which contracts include a covenant not to sue?",
    "Which contracts say the seller is not responsible for delay?",
    "Which contracts exclude consequential damages?",
    "Which invoices are due no later than June?",
    'Which files contain "not for resale"?',
    "What happens if I do not pay?",
    "Why is the printer not working?",
  ])("is not set: %s", (question) => expect(planQuery(question)).not.toHaveProperty("caveat"));
});
