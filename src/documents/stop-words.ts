import { foldWord } from "./words.ts";

function setOf(words: string): ReadonlySet<string> {
  return new Set(words.trim().split(/\s+/).map(foldWord));
}

/** Words that carry no subject, by language. They are folded. */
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

/** A language whose stop words are known. */
export type Language = keyof typeof STOP_WORDS;

/** The language that has most of these folded words among its stop words; English if none has more. */
export function languageOf(words: readonly string[]): Language {
  const count = (language: Language): number => words.filter((word) => STOP_WORDS[language].has(word)).length;
  const languages = Object.keys(STOP_WORDS) as Language[];
  return languages.reduce((best, language) => (count(language) > count(best) ? language : best));
}
