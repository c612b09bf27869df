import { foldWord, wordsOf } from "keelson/documents";

const CAVEAT =
  "This question asks for an absence or an exclusion, which matching words cannot establish, so any passage quoted only mentions the subject and may say the opposite.";

/** Besides a list of files, the questions that pick some things out of many. */
const PICKS =
  /^(which|who|list|welche|wer|quel(le)?s?|cuales)\b|^(what|how many) (\w+ )?((is|are|was|were|do|does|did|has|have)(n t| not| no| never| missing)|lacks?)\b/;

/** From here on the words describe what a text says, as a prohibition or a condition, and not which texts are meant. */
const REPORTED =
  /\b(cannot|can t|won t|mustn t|shouldn t|(can|could|may|must|shall|should|will) (not|never)|(says?|states?|provides?) (that|the|an?|we|you|it|there)|if|when|unless|because|kann|konnen|darf|durfen|peu(ven)?t|pueden?)\b/;

/** A text forbids or sets a bound in so many words, so these negations are there to be found. */
const SPELLED_OUT =
  /^ (allow\w*|permit\w*|\w{2,}[ai]ble|to|only|exceed\w*|(later|earlier|more|less|fewer) than)\b/;

const NEGATION =
  /\b(not|never|neither|\w+n t|(ha(ve|s)|with|\w+s|contain|include|make|give|set) no|nicht|keine?[nrs]?|pas|aucune?)\b/g;

const EXCLUSION: readonly RegExp[] = [
  /\b(lack(s|ing)?|omits?|(is|are) (missing|silent)|fails? to (mention|name|state|specify|include))\b/,
  /\b(other than|apart from|except|excluding|besides|(is|are|falls?) outside|ausser|sauf|excepto)\b/,
  // Straight after the things asked for, and not after a verb as in "ended without notice".
  /^(which|list|find|show|name|any|how many|are there|welche)( (me|all|any|the|our|of))* \w+( (is|are|come))? (without|ohne)\b/,
  /\bwithout( \w+){1,5} (clause|provision|section)s?\b/,
];

/** A warning for a question that asks which things lack something; undefined for any other. */
export function caveatFor(question: string, isList: boolean): string | undefined {
  // A quoted phrase is text to find, and "no-fault" is the name of a thing.
  const plain = question.replace(/["“][^"”]*["”]|\bno-(?=\p{L})/giu, " ");
  const asked = wordsOf(plain).map(foldWord).join(" ");
  if (!isList && !PICKS.test(asked)) return undefined;
  const main = asked.slice(0, REPORTED.exec(asked)?.index);
  const negated = [...main.matchAll(NEGATION)].some(
    (found) => !SPELLED_OUT.test(main.slice(found.index + found[0].length)),
  );
  const excludesName = /\bnon-\p{Lu}/u.test(plain);
  return negated || excludesName || EXCLUSION.some((pattern) => pattern.test(main)) ? CAVEAT : undefined;
}
