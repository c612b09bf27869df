import { termOf } from "keelson/documents";
import { LIGHT_VERBS, UNDERSTOOD_WORDS } from "./lexicon.ts";

/** The kind of value that would answer the question. */
export type Expected = "duration" | "money" | "number" | "date" | "name" | "yes-no" | "anything";

const EXPECTATIONS: readonly (readonly [RegExp, Expected])[] = [
  [/^(is|are|was|were|can|could|may|do|does|did|must|should|will|has|have)\b/, "yes-no"],
  [
    /\bhow (long|soon|often|frequently|quickly|many (\w+ )?(minutes|hours|days|weeks|months|years))\b/,
    "duration",
  ],
  [
    /\bhow much (notice|time|leave|vacation|holiday)\b|\b(wie (lange?|oft|schnell)|hoe (lang|vaak)|combien de temps|(cu|qu)anto (tiempo|tempo))\b/,
    "duration",
  ],
  [/^what\b.*\b(period|window|duration)\b|^what is the term of\b/, "duration"],
  [/^what (is|s)\b.*\b(limit|maximum|minimum|rate|size|allowance)\b/, "number"],
  [
    /^(what|how much)\b.*\b(costs?|price|fees?|salary|budget|rent)\b|^how much\b.*\b(pay|paid|charged?|spend)\b/,
    "money",
  ],
  [
    /\b(how expensive|wie teuer|hoe duur|kostet|kosten (die|sie)|coute(nt)?|cuestan?|quanto c[ou]sta|kost)\b/,
    "money",
  ],
  [
    /\b(how (many|much|old|big|large|far|high|tall|wide|heavy|fast)|wie (viele?|hoch|gross|weit)|hoe (groot|hoog)|combien|cuant[oa]s?|quant[oaie]s?|hoeveel)\b/,
    "number",
  ],
  [/^(when|wann|quand|cuando|quando)\b|\b(what|which) (date|day|year|time)\b|\bdeadline\b/, "date"],
  [/^(who|whom|where|wer|wo|qui|ou|quien|donde)\b/, "name"],
];

const HOW = /^(how|wie|hoe)$/;
const DIMENSIONS =
  /^(big|large|far|high|tall|wide|heavy|fast|frequently|expensive|lang|oft|schnell|hoch|gross|weit|teuer|vaak|groot|hoog|duur)$/;
const PRICE_WORDS = /^(costs?|prices?|fees?|charge[sd]?|kostet|kosten|coute(nt)?|cuestan?|custa|costa|kost)$/;
/** "When is the fair held?" and "How long is the pass valid?" ask the same without their last word. */
const FILLERS: Readonly<Partial<Record<Expected, RegExp>>> = {
  date: /^(held|scheduled|planned|expected|place)$/,
  duration: /^(valid|good|available|run|stay|remain)$/,
};
const BEFORE_VERB = /^(to|i|we|you|they|can|may|must|should|people|customers?|employees?|staff|users?)$/;

/** What a question, given as folded words, asks for. */
export function expectationOf(words: readonly string[]): Expected {
  // The German "was" opens no yes-or-no question.
  const asked = words.join(" ").replace(/^was (?=(ist|sind|kostet|kosten)\b)/, "");
  return EXPECTATIONS.find(([pattern]) => pattern.test(asked))?.[1] ?? "anything";
}

/** Whether the word at `at` only says which value is wanted, so that an answer may give the value alone. */
export function namesMeasure(words: readonly string[], at: number, expects: Expected): boolean {
  if (expects === "anything" || expects === "yes-no" || expects === "name") return false;
  const [before = "", word = ""] = [words[at - 1], words[at]];
  if (HOW.test(before) && DIMENSIONS.test(word)) return true;
  if (FILLERS[expects]?.test(word)) return true;
  if (before === "many" && UNDERSTOOD_WORDS.has(termOf(word))) return true;
  if (expects === "money" && PRICE_WORDS.test(word)) return true;
  // When to pay is a question about paying; how much to pay is one about a price.
  if (word === "pay" && expects !== "money") return false;
  return BEFORE_VERB.test(before) && LIGHT_VERBS.has(termOf(word));
}
