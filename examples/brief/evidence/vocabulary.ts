import { foldWord, STOP_WORDS, termOf } from "keelson/documents";
import { ABBREVIATIONS, isCapitalised } from "./lexicon.ts";

/** One spelling, analysed once however often it occurs. */
export interface Spelling {
  readonly id: number;
  readonly folded: string;
  readonly key: string;
  readonly capitalised: boolean;
  readonly lowerCase: boolean;
  readonly stop: boolean;
  readonly abbreviation: boolean;
}

/** Every spelling that has been read. Split text refers to them by id. */
export class Vocabulary {
  readonly spellings: Spelling[] = [];
  readonly #byWord = new Map<string, Spelling>();

  /** The spelling of `word`, added if it is new. */
  intern(word: string): Spelling {
    return this.#byWord.get(word) ?? this.#add(word);
  }

  #add(word: string): Spelling {
    const folded = foldWord(word);
    const spelling: Spelling = {
      id: this.spellings.length,
      folded,
      key: termOf(word),
      capitalised: isCapitalised(word),
      lowerCase: /^\p{Ll}/u.test(word),
      stop: STOP_WORDS.en.has(folded),
      abbreviation: ABBREVIATIONS.has(folded) || /^[a-z]$/.test(folded),
    };
    this.spellings.push(spelling);
    this.#byWord.set(word, spelling);
    return spelling;
  }
}
