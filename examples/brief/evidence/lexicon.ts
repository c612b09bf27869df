import { fold, keyOf } from "./words.ts";

const setOf = (words: string, key: (word: string) => string = fold): ReadonlySet<string> =>
  new Set(words.trim().split(/\s+/).map(key));

/** Words that carry no subject, by language. A question's language is the one with most of its words. */
export const STOP_WORDS = {
  en: setOf(`a about above after again against all also am an and any anyone anything are as at be because been
    before being below between both but by can cannot could d did didn do does doesn doing don during each either
    else ever for from get gets getting go goes got had has have having he her here hereby herein hereof him his how
    i if in into is isn it its just ll m many may me might more most much must my neither no nor not of off on once
    one only onto or other our out over own per please re s shall she should so some someone something still such t
    than that the their them then there these they this those through to too under until up upon us ve very via was
    we were what whatever when where whether which while who whom whose why will with within without would you your`),
  de: setOf(`aber als am an auf aus bei bis das dass dem den der des die du ein eine einem einen einer eines es für
    gibt haben hat ich ihr im in ist kann können lange man mein meine mit muss nach nicht oder sich sie sind über um
    und uns viel viele vom von wann warum was welche welchem welchen welcher welches wer werden wie wir wird wo zu
    zum zur`),
  fr: setOf(`à au aux avec ce ces combien comment d dans de des du elle en est et il ils j je l la le les leur ma mes
    mon ne nous on ont ou où par pas peut pour pourquoi puis qu quand que quel quelle quelles quels qui quoi s sa se
    ses son sont sur t un une vous y a`),
  es: setOf(`a al cómo con cuál cuáles cuándo cuánta cuántas cuánto cuántos de del dónde el en es está están hay la
    las lo los me mi no o para por puede puedo qué quién se son su sus tengo tiene tienen un una y`),
  pt: setOf(`a ao as com como da das de do dos é em eu na nas no nos o onde os para por posso quais qual quando
    quantas quanto quantos que quem são se tem têm um uma`),
  it: setOf(`a al che chi ci come con cosa da dei del della di dove è gli ha hanno i il in l la le lo nel per posso
    qual quale quali quando quanti quanto si sono un una`),
  nl: setOf(`aan de dat die een en er hebben heeft het hoe hoeveel ik in is kan lang met op te van voor waar wanneer
    wat welke wie wordt zijn`),
  ru: setOf(
    "в во где для и из как какая какие каков какова какой когда кто ли на не о от по с сколько у что это",
  ),
  cjk: setOf(`的 了 是 在 有 和 吗 呢 我 什么 多少 多久 哪 哪些 哪里 谁 怎么 如何 几 可以 の は が を に で と も へ か
    です ます ですか ますか 何 いつ どこ どの 誰 いくら する し た て いる ある あり`),
} as const satisfies Record<string, ReadonlySet<string>>;

/** A language whose questions are understood; others are searched word for word. */
export type Language = keyof typeof STOP_WORDS;

/** Keys of nouns for the files themselves or for whose they are: "which of these" asks for a list. */
export const FILE_NOUNS: ReadonlySet<string> = setOf(
  `agreement contract document doc file paper note report policy lease letter memo page article deal source invoice
  email company vendor supplier vertrag verträge dokument dokumente datei dateien contrat accord fichier contrato
  acuerdo documento archivo contratti documenti contracten договоры документы 合同 文件 契約`,
  keyOf,
);

/** Those of the file nouns that are as often what a sentence is about: "invoices are paid monthly". */
export const SUBJECT_NOUNS: ReadonlySet<string> = setOf("invoice lease email vendor supplier", keyOf);

/** Keys of words that frame a question, and that an answer need not repeat. */
export const FRAME_WORDS: ReadonlySet<string> = setOf(
  `according allow amount apply clause contain deadline describe detail discuss exactly exist explain find give
  happen include information kind know let list long look make mean mention name need number occur offer often
  party period permit possible provide provision refer regarding require rule say section set show soon specify state
  subject take talk tell thing time type use want way window work
  beträgt betragen dauert dauern gilt dure dura duurt bedraagt délai durée politique frist dauer plazo política prazo
  termijn срок 期限 天 日 期間`,
  keyOf,
);

/** Keys of words that an answer leaves unsaid when the question has a more telling one. */
export const UNDERSTOOD_WORDS: ReadonlySet<string> = setOf(
  "customer employee staff user person item limit maximum minimum rate size length allowance current",
  keyOf,
);

/** Keys of verbs that only tie a person to the thing asked about: to "request a refund" is to have one. */
export const LIGHT_VERBS: ReadonlySet<string> = setOf(
  "ask request claim obtain receive submit seek spend pay wait expect fit carry",
  keyOf,
);

/** Words that end in a full stop without ending a sentence. */
export const ABBREVIATIONS: ReadonlySet<string> = setOf(
  "approx art bzw ca cf co corp dr etc fig inc jr ltd mr mrs ms no nr prof sec sr st vs",
);
