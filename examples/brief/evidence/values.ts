import { foldWord, STOP_WORDS, termOf } from "keelson/documents";
import type { Expected } from "./expectation.ts";

/** A number, amount, date or name that a passage states. */
export interface Value {
  readonly kind: "duration" | "money" | "number" | "date" | "name";
  /** See `comparable`. */
  readonly unit: string;
  /** Equal for two ways of writing one value, such as "two weeks" and "14 days". */
  readonly normal: string;
  readonly written: string;
  readonly offset: number;
}

const ONES =
  `zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
  seventeen eighteen nineteen`.split(/\s+/);
const TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split(" ");
const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const MONTH = `(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)`;
const DAY = String.raw`\d{1,2}(?:st|nd|rd|th)?`;
const DATE = new RegExp(
  String.raw`\b(?:\d{4}-\d\d-\d\d|\d{1,2}[/.]\d{1,2}[/.]\d{4}|(?:${DAY}\s(?:day\s)?(?:of\s)?${MONTH}|${MONTH}\.?\s${DAY})(?:,?\s\d{4})?|${MONTH}\s\d{4})\b`,
  "gi",
);
const WEEKDAY = /\b(?:mon|tues|wednes|thurs|fri|satur|sun)days?\b/gi;
const CLOCK = /\b(\d{1,2})(?:(?:[:.](\d\d))?\s?([ap])\.?m\b|:(\d\d)\b)/gi;
const NUMBER = String.raw`\d{1,15}(?:[.,]\d{1,6}){0,4}|(?:${TENS.join("|")})(?:[- ](?:${ONES.slice(1, 10).join("|")}))?\b|(?:${ONES.join("|")})\b|(?<=within\s)an?\b`;
const QUANTITY = new RegExp(
  String.raw`(?:([$€£¥]|\b(?:USD|EUR|GBP))\s?|(?<![a-z\d.]))(${NUMBER})(?:\s\(\d{1,6}%?\))?(?:\s?(hundred|thousand|million|billion|[km])\b)?\)?[\s-]?(?:(?!of|the|per|an?\s|each|every|for)\p{L}{3,12}\s(?=(?:days|weeks|hours|months)\b)|(?:business|working|calendar)\s)?([%€$£]|\p{L}{1,30})?`,
  "giu",
);
const NAME =
  /[\w.+-]{1,64}@[\w-]{1,64}(?:\.\w{1,24}){1,3}|\p{Lu}[\p{L}'’-]{1,30}(?: \p{Lu}[\p{L}'’-]{1,30}){0,3}/gu;

/** A price of nothing, but not "free to leave", "free of defects", "sugar-free" or "not free". */
const NO_PRICE =
  /(?<!-|\b(?:not|never|feel|longer) |n['’]t )\b(?:free of charge|free(?![\w-]| (?:to|of|from|and clear|time)\b)|(?:no|without) (?:extra |additional )?(?:charge|cost|fee)s?|costs? nothing|complimentary|kostenlos|kostenfrei|gratis|gratuit[eoa]?s?)\b/gi;
const ANY_CURRENCY = "any currency";
const ENDLESS = /\b(?:forever|indefinitely|permanently|no time limit)\b/gi;
const ONE_PERIOD = /(?<=\b(?:for|to|after|takes?|lasts?|is) )an? (hour|day|week|fortnight|month|year)\b/gi;
const DAY_OF_MONTH = /\bthe (\d{1,2})(?:st|nd|rd|th)(?= of (?:each|every|the) month|[.,;]|$)/gi;
/** From two to twelve. They are read only before a unit of time, as some are English words too. */
const FOREIGN_COUNTS: readonly (readonly string[])[] = [
  "zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
  "deux trois quatre cinq six sept huit neuf dix onze douze",
  "dos tres cuatro cinco seis siete ocho nueve diez once doce",
].map((row) => row.split(" "));
const FOREIGN_PERIOD = new RegExp(
  String.raw`\b(${FOREIGN_COUNTS.flat().join("|")}) (stunden|tagen?|wochen|monaten?|jahren?|heures|jours|semaines|mois|ans|horas|días|semanas|meses|años)\b`,
  "gi",
);

const MINUTES: readonly (readonly [RegExp, number])[] = [
  [/^(seconds?|secs?)$/, 1 / 60],
  [/^(minutes?|mins?|minuten|minutos)$/, 1],
  [/^(hours?|hrs?|stunden?|heures?|horas?)$/, 60],
  [/^(days?|tage?n?|jours?|dias?|giorni|dagen|дн[еия]+|[天日].*)$/, 1440],
  [/^(weeks?|wochen?|semaines?|semanas?)$/, 7 * 1440],
  [/^fortnights?$/, 14 * 1440],
  [/^(months?|monate?n?|mois|mes|meses|mesi)$/, 30 * 1440],
  [/^(years?|jahre?n?|ans?|anos?|anni)$/, 360 * 1440],
];
const CURRENCIES: readonly (readonly [RegExp, string])[] = [
  [/^(\$|usd|dollars?)$/, "dollar"],
  [/^(€|eur|euros?)$/, "euro"],
  [/^(£|gbp|pounds?)$/, "pound"],
  [/^(¥|yen)$/, "yen"],
];
const SCALES: Readonly<Record<string, number>> = {
  hundred: 100,
  k: 1e3,
  thousand: 1e3,
  m: 1e6,
  million: 1e6,
  billion: 1e9,
};

/** Whether a passage states a value of the kind expected; true if no particular kind is. */
export function holdsValue(text: string, expects: Expected): boolean {
  if (expects === "anything" || expects === "yes-no" || expects === "name") return true;
  return valuesIn(text.replace(/\s+/g, " ")).some((value) => answers(value, expects));
}

/** Whether a passage states a value that can stand for a word like "cost". A price in a table may have no sign. */
export function holdsMeasure(text: string, expects: Expected): boolean {
  const isAmount = expects === "money" || expects === "number";
  return valuesIn(text.replace(/\s+/g, " ")).some((value) =>
    isAmount ? value.kind === "money" || value.kind === "number" : answers(value, expects),
  );
}

/** Whether two values measure in one unit. "Free" is a price in every currency. */
export function comparable(a: Value, b: Value): boolean {
  return a.unit === b.unit || (a.kind === b.kind && [a.unit, b.unit].includes(ANY_CURRENCY));
}

/** Whether a value could be the answer to a question that expects this kind. */
export function answers({ kind }: Value, expects: Expected): boolean {
  if (expects === "name" || kind === "name") return expects === kind;
  if (expects === "date") return kind === "date" || kind === "duration";
  if (expects === "number") return kind !== "date";
  return expects === "duration" || expects === "money" ? kind === expects : true;
}

/** The values in a text whose whitespace is single spaces. No stretch of it yields two. */
export function valuesIn(text: string): Value[] {
  const values: Value[] = [];
  let rest = text;
  const take = (
    pattern: RegExp,
    read: (found: RegExpExecArray) => Omit<Value, "written" | "offset"> | undefined,
  ): void => {
    for (const found of rest.matchAll(pattern)) {
      const value = read(found);
      if (value !== undefined) values.push({ written: found[0].trim(), offset: found.index, ...value });
    }
    rest = rest.replace(pattern, (found) => "\0".repeat(found.length));
  };
  take(DATE, ([written]) => readDate(written));
  take(WEEKDAY, ([day]) => ({ kind: "date", unit: "weekday", normal: day.slice(0, 3).toLowerCase() }));
  take(CLOCK, ([, hour, minute, half, plainMinute]) => {
    const hours = half === undefined ? Number(hour) : (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0);
    return { kind: "date", unit: "time", normal: `${hours}:${minute ?? plainMinute ?? "00"}` };
  });
  take(DAY_OF_MONTH, ([, day]) => ({ kind: "date", unit: "day of month", normal: `${day}` }));
  take(NO_PRICE, () => ({ kind: "money", unit: ANY_CURRENCY, normal: "0" }));
  take(ENDLESS, () => ({ kind: "duration", unit: "duration", normal: "endless" }));
  take(ONE_PERIOD, ([, unit = ""]) => readPeriod(1, unit));
  take(FOREIGN_PERIOD, ([, count = "", unit = ""]) =>
    readPeriod(2 + Math.max(...FOREIGN_COUNTS.map((row) => row.indexOf(count.toLowerCase()))), unit),
  );
  take(QUANTITY, (found) => readQuantity(found, text));
  take(NAME, ([name]) => {
    const words = name
      .replace(/['’]s\b/g, "")
      .split(" ")
      .map(foldWord)
      .filter((word) => !STOP_WORDS.en.has(word));
    const unit = name.includes("@") ? "address" : "name";
    return words.length === 0 ? undefined : { kind: "name", unit, normal: words.join(" ") };
  });
  return values;
}

/** As words, so that "March 2024" is seen to be part of "1 March 2024". */
function readDate(written: string): Pick<Value, "kind" | "unit" | "normal"> {
  const numbers = (written.match(/\d+/g) ?? []).map(Number);
  const named = MONTHS.findIndex((month) => written.toLowerCase().includes(month)) + 1;
  // Whether 01/02/2024 is in January cannot be known, so it is compared only with its own kind.
  if (named === 0 && !written.includes("-"))
    return { kind: "date", unit: "numeric date", normal: numbers.join("/") };
  const year = numbers.find((number) => number > 31);
  const day = named === 0 ? numbers[2] : numbers.find((number) => number <= 31);
  const parts = [year && `y${year}`, `m${named || numbers[1]}`, day && `d${day}`];
  return { kind: "date", unit: "date", normal: parts.filter(Boolean).join(" ") };
}

function readQuantity(
  found: RegExpExecArray,
  text: string,
): (Pick<Value, "kind" | "unit" | "normal"> & { written?: string }) | undefined {
  const [whole, sign, digits = "", scale = "", after = ""] = found;
  const before = text.slice(Math.max(0, found.index - 16), found.index);
  const numbering = found.index === 0 && /^[\d.]+[.)] /.test(text);
  if (numbering || /(section|clause|article|§|page|step) ?$/i.test(before)) return undefined;
  // Long numbers in words are left to the figures that follow them.
  if (
    /(hundred|thousand) (and )?$/i.test(before) ||
    (scale !== "" && [...ONES, ...TENS, "and"].includes(foldWord(after)))
  )
    return undefined;
  const amount = readNumber(digits.toLowerCase()) * (SCALES[scale.toLowerCase()] ?? 1);
  const noun = foldWord(after);
  const bare = whole.slice(0, whole.length - after.length).trim();
  const currency = CURRENCIES.find(([pattern]) => pattern.test(sign?.toLowerCase() ?? noun))?.[1];
  if (currency !== undefined) {
    return { kind: "money", unit: currency, normal: `${amount}`, written: sign === undefined ? whole : bare };
  }
  const period = readPeriod(amount, noun);
  if (period !== undefined) return period;
  if (/^(%|percent)$/.test(noun)) return { kind: "number", unit: "percent", normal: `${amount}` };
  if (/^(one|an?)$/i.test(digits)) return undefined;
  if (/^(19|20)\d\d$/.test(digits))
    return { kind: "date", unit: "date", normal: `y${digits}`, written: bare };
  if (noun === "" || STOP_WORDS.en.has(noun))
    return { kind: "number", unit: "", normal: `${amount}`, written: bare };
  return { kind: "number", unit: termOf(noun), normal: `${amount}` };
}

function readPeriod(count: number, unit: string): Pick<Value, "kind" | "unit" | "normal"> | undefined {
  const noun = foldWord(unit);
  const minutes = MINUTES.find(([pattern]) => pattern.test(noun))?.[1];
  return minutes === undefined
    ? undefined
    : { kind: "duration", unit: "duration", normal: `${count * minutes}` };
}

function readNumber(written: string): number {
  if (/^an?$/.test(written)) return 1;
  if (/^\d/.test(written)) {
    // A separator before exactly three digits groups thousands, in either convention.
    const plain = written.startsWith("0") ? written : written.replace(/[.,](?=\d{3}(?!\d))/g, "");
    return Number.parseFloat(plain.replace(",", "."));
  }
  const worth = (word: string): number =>
    TENS.includes(word) ? (TENS.indexOf(word) + 2) * 10 : ONES.indexOf(word);
  return written.split(/[- ]/).reduce((sum, word) => sum + worth(word), 0);
}
