import { foldWord, type Language, languageOf, STOP_WORDS, termOf, wordsOf } from "keelson/documents";
import { caveatFor } from "./absence.ts";
import { type Expected, expectationOf, namesMeasure } from "./expectation.ts";
import { FILE_NOUNS, FRAME_WORDS, isCapitalised, UNDERSTOOD_WORDS } from "./lexicon.ts";
import { paraphrasesOf } from "./paraphrases.ts";
import { isPlaceAdjective, synonymsOf } from "./thesaurus.ts";

const MAX_TERMS = 32;
const MAX_EXTRA_TERMS = 24;

/** One thing that the question asks about. */
export interface Term {
  /** As asked, without case or accents. */
  word: string;
  key: string;
  synonyms: string[];
  /** Those of the synonyms that the question itself uses, which count in full. */
  aliases: string[];
  /** Looser than synonyms: they count only where the rest of the question is met, and never in a list. */
  paraphrases: string[];
  /** A name must be found; a topic counts by its rarity; a frame word barely counts. */
  role: "name" | "topic" | "frame";
  /** Says which files are meant ("the Acme contracts"), so a file's name or opening satisfies it. */
  scope: boolean;
  /** A value of the kind expected says it as well as the word does: "$5" for "cost". */
  measure: boolean;
  /** For a place's adjective, the key of the noun that it describes: "law" in "English law". */
  describes?: string;
}

/** A question, taken apart. Plain data. */
export interface Query {
  question: string;
  /** A list names every file that qualifies; a fact is answered by the best few passages. */
  kind: "list" | "fact";
  expects: Expected;
  language: Language;
  terms: Term[];
  /** Keys of suggested words and phrases. They can stand in for some topics, never for a name. */
  extra: string[];
  /** One sentence for the reader, set only if the question asks for an absence or an exclusion. */
  caveat?: string;
}

const LIST_OPENERS =
  /^(which|what|list|find|show|name|identify|any|all|many|welche|quel(le)?s|que|cuales|quais|quali|welke|какие|哪些)$/;

/** In "which leases choose X" the verb only ties the files to X; the files themselves seldom use it. */
const LINKING_VERBS =
  /^(choose|chose|select|pick|adopt|follow|designate|stipulate|fall|cover|address)(s|es|d|ed)?$/;

/** In capitals these are stressed, unlike "US" or "IT", which become names. */
const STRESSED = /^(not|no|never|cannot|without|only|all|any|and|or|must)$/;

/** Takes a question apart. `extraTerms` widen the search without changing what is asked. */
export function planQuery(question: string, extraTerms: readonly string[] = []): Query {
  const written = wordsOf(question.slice(0, 2000).normalize("NFC"));
  const words = written.map(foldWord);
  const language = languageOf(words);
  const isStop = (word: string): boolean => STOP_WORDS[language].has(word);
  const expects = expectationOf(words);
  const listed = listedNoun(words, isStop);
  // Capitals mark names only where other words go without them.
  const cased = language !== "de" && written.slice(1).some((word) => /^\p{Ll}{2}/u.test(word));

  const looseFor = (key: string): string[] => (language === "en" && listed === -1 ? paraphrasesOf(key) : []);

  const terms: Term[] = [];
  let inPartyPhrase = false;
  for (let at = 0; at < words.length && terms.length < MAX_TERMS; at++) {
    const word = words[at] ?? "";
    const capital = cased && at > 0 && isCapitalised(written[at] ?? "");
    const phrase = `${termOf(word)} ${termOf(words[at + 1] ?? "")}`;
    const isPhrase = !capital && synonymsOf(phrase).length + looseFor(phrase).length > 0;
    if (listed !== -1 && at === listed + 1) inPartyPhrase = /^(with|between|from|by|of)$/.test(word);
    else inPartyPhrase &&= capital;
    const acronym = capital && /^\p{Lu}{2,}$/u.test(written[at] ?? "") && !STRESSED.test(word);
    if (isStop(word) && !isPhrase && !acronym) continue;
    const key = isPhrase ? phrase : termOf(word);
    if (isPhrase) at++;
    const twin = terms.find((term) => term.key === key || (!term.scope && term.synonyms.includes(key)));
    if (twin !== undefined) {
      // Two words for one thing would otherwise both be satisfied by one occurrence.
      if (key !== twin.key && !twin.aliases.includes(key)) twin.aliases.push(key);
      if (language === "en")
        twin.synonyms = [...new Set([...twin.synonyms, ...synonymsOf(key)])].filter(
          (each) => each !== twin.key,
        );
      continue;
    }
    const linksList = listed !== -1 && at === listed + 1 && LINKING_VERBS.test(word);
    const measure = listed === -1 && !capital && !isPhrase && namesMeasure(words, at, expects);
    const next = words[at + 1];
    const describes = listed !== -1 && isPlaceAdjective(key) && next !== undefined && !isStop(next);
    const frame = linksList || measure || FILE_NOUNS.has(key) || isFrame(word, key, expects);
    terms.push({
      word,
      key,
      synonyms: language === "en" ? synonymsOf(key) : [],
      aliases: [],
      paraphrases: capital ? [] : looseFor(key),
      role: frame ? "frame" : capital ? "name" : "topic",
      scope: at <= listed || inPartyPhrase,
      measure,
      ...(describes && at > listed ? { describes: termOf(next) } : {}),
    });
  }
  const understood = terms.filter((term) => term.role === "topic" && UNDERSTOOD_WORDS.has(term.key));
  if (listed === -1 && terms.some((term) => term.role === "topic" && !understood.includes(term))) {
    for (const term of understood) term.role = "frame";
  }
  // "What is the policy?" has nothing else to go on.
  if (terms.every((term) => term.role === "frame")) for (const term of terms) term.role = "topic";

  const kind = listed === -1 ? "fact" : "list";
  const extra = extraKeys(extraTerms, terms, isStop);
  const caveat = caveatFor(question.slice(0, 2000).normalize("NFC"), kind === "list");
  return {
    question,
    kind,
    expects: kind === "list" ? "anything" : expects,
    language,
    terms,
    extra,
    ...(caveat === undefined ? {} : { caveat }),
  };
}

/** The index of "contracts" in "which of the supply contracts ...", or -1 if no list is asked for. */
function listedNoun(words: readonly string[], isStop: (word: string) => boolean): number {
  const opener = words.slice(0, 4).findIndex((word) => LIST_OPENERS.test(word));
  for (let at = opener + 1; at < Math.min(words.length, opener + 7); at++) {
    const word = words[at] ?? "";
    if (FILE_NOUNS.has(termOf(word))) {
      const plural =
        /(s|e|en|i|ы)$/.test(word) && !/^(note|page|file|lease|source|invoice|article)$/.test(word);
      const asksWhich =
        /^(which|哪些)$/.test(words[opener] ?? "") && !/^(company|vendor|supplier)$/.test(word);
      return asksWhich || (plural && (opener !== -1 || !words.slice(0, at).some(isStop))) ? at : -1;
    }
    if (isStop(word) && !/^(of|the|these|those|our|my|all|me|any)$/.test(word)) return -1;
  }
  return -1;
}

/** The question may ask in days what the answer gives as "two weeks". */
function isFrame(word: string, key: string, expects: Expected): boolean {
  if (
    expects === "duration" &&
    /^(minutes|hours|days|weeks|months|years|quickly|last|duration)$/.test(word)
  ) {
    return true;
  }
  if (expects === "date" && /^(date|day|year)$/.test(word)) return true;
  return word === "non" || word === "called" || FRAME_WORDS.has(key);
}

function extraKeys(
  extra: readonly string[],
  terms: readonly Term[],
  isStop: (word: string) => boolean,
): string[] {
  const termFor = (word: string): Term | undefined => terms.find((term) => term.key === termOf(word));
  const isNew = (word: string): boolean =>
    !isStop(foldWord(word)) && termFor(word) === undefined && !FRAME_WORDS.has(termOf(word));
  const phrases = extra
    .map((phrase) => wordsOf(phrase.slice(0, 100).normalize("NFC")))
    .filter((words) => words.some(isNew) && !words.some((word) => termFor(word)?.role === "name"));
  return [...new Set(phrases.map((words) => words.map(termOf).join(" ")))].slice(0, MAX_EXTRA_TERMS);
}
