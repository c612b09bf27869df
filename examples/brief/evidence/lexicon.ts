import { foldWord, termOf } from "keelson/documents";

const setOf = (words: string, key: (word: string) => string = foldWord): ReadonlySet<string> =>
  new Set(words.trim().split(/\s+/).map(key));

/** Keys of nouns for the files themselves or for whose they are: "which of these" asks for a list. */
export const FILE_NOUNS: ReadonlySet<string> = setOf(
  `agreement contract document doc file paper note report policy lease letter memo page article deal source invoice
  email company vendor supplier vertrag verträge dokument dokumente datei dateien contrat accord fichier contrato
  acuerdo documento archivo contratti documenti contracten договоры документы 合同 文件 契約`,
  termOf,
);

/** Those of the file nouns that are as often what a sentence is about: "invoices are paid monthly". */
export const SUBJECT_NOUNS: ReadonlySet<string> = setOf("invoice lease email vendor supplier", termOf);

/** Keys of words that frame a question, and that an answer need not repeat. */
export const FRAME_WORDS: ReadonlySet<string> = setOf(
  `according allow amount apply clause contain deadline describe detail discuss exactly exist explain find give
  happen include information kind know let list long look make mean mention name need number occur offer often
  party period permit possible provide provision refer regarding require rule say section set show soon specify state
  subject take talk tell thing time type use want way window work
  beträgt betragen dauert dauern gilt dure dura duurt bedraagt délai durée politique frist dauer plazo política prazo
  termijn срок 期限 天 日 期間`,
  termOf,
);

/** Keys of words that an answer leaves unsaid when the question has a more telling one. */
export const UNDERSTOOD_WORDS: ReadonlySet<string> = setOf(
  "customer employee staff user person item limit maximum minimum rate size length allowance current",
  termOf,
);

/** Keys of verbs that only tie a person to the thing asked about: to "request a refund" is to have one. */
export const LIGHT_VERBS: ReadonlySet<string> = setOf(
  "ask request claim obtain receive submit seek spend pay wait expect fit carry",
  termOf,
);

/** Words that end in a full stop without ending a sentence. */
export const ABBREVIATIONS: ReadonlySet<string> = setOf(
  "approx art bzw ca cf co corp dr etc fig inc jr ltd mr mrs ms no nr prof sec sr st vs",
);

export function isCapitalised(word: string): boolean {
  return /^\p{Lu}/u.test(word);
}
