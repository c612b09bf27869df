import { z } from "zod";

/** What a complaint or a letter can say that bears on urgency, in the words and shorthand of triage notes. */
const WORDS = {
  arrest: /\b(cardiac|respiratory) arrest|\bcpr\b|not breathing|apno?ea\b/,
  stroke:
    /hemi(paresis|plegia)|monoparesis|(side|sided|motor) weakness|dysarthria|aphasia|slurred|facial droop|\bstroke/,
  chestPain: /chest[ -]?(pain|discomfort|tight\w*|pressure)|(pain|discomfort),? (in (the )?)?chest|angina/,
  breathless:
    /dyspno?ea|short(ness)? of breath|\bsob\b|breathless|(difficulty|trouble) (in )?breathing|breathing difficult\w+|(can['’]?t|cannot) breathe|wheez\w*|stridor/,
  collapse:
    /syncope|faint\w*|collapse|loss of consciousness|unconscious|unresponsive|\bloc\b|se[i]?zure|convulsion/,
  confusion: /confus\w+|mental change|altered mental|drows\w+|amnesia|delirium/,
  bleeding:
    /ha?ematemesis|mela?ena|ha?ematochezia|ha?emoptysis|(vomit|cough)\w* (up )?blood|vaginal bleeding|low hb/,
  poisoning: /overdose|poison\w*|drug intoxication|suicid\w+|self.harm/,
  allergy: /anaphyla\w+|angio-?o?edema|generali[sz]ed urticaria|(tongue|throat) swelling/,
  palpitation: /palpitation|arrhythmia|racing heart/,
  facialPalsy: /facial palsy/,
  dizziness: /dizz\w+|vertigo/,
  fever: /fever|febrile|chill|rigou?r/,
  fluidLoss: /vomit\w*|diarrho?ea|oliguria|dehydrat\w+/,
  weakness: /weakness/,
  /** Pain in the head, the trunk or an organ, which the scale ranks above pain in a limb or the skin. */
  centralPain:
    /abd|epigastri\w+|\b[rl][ul]q\b|flank|periumbilical|stomach|belly|chest|headache|\bha\b|back|\blbp\b|scrot\w+|testic\w+/,
};
export type SignName = keyof typeof WORDS;

export const Signs = z.array(
  z.object({ sign: z.enum(Object.keys(WORDS) as SignName[]), words: z.string().min(1) }),
);
export type Signs = z.infer<typeof Signs>;

/** Notes go without commas, so "no trauma chest pain" denies the trauma alone. No denial reaches into the next line. */
const DENIED =
  /\b(no|denies|denied|without|nil) ((any|further|more|new|recent|known|associated|obvious|focal|motor) )?$/;

export function levelled(text: string): string {
  return text.toLowerCase().replace(/\s+/g, " ");
}

/** The signs that a text names and does not deny. */
export function signsIn(text: string): Signs {
  const plain = levelled(text);
  const lined = text.toLowerCase().replace(/\s+/g, (gap) => (/[\r\n]/.test(gap) ? "\n" : " "));
  return Object.entries(WORDS).flatMap(([sign, words]) => {
    for (const { 0: found, index } of plain.matchAll(new RegExp(words, "g")))
      if (!DENIED.test(lined.slice(Math.max(0, index - 30), index)))
        return { sign: sign as SignName, words: found };
    return [];
  });
}
