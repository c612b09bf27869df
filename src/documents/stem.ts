const IRREGULAR: ReadonlyMap<string, string> = new Map(
  `sent:send paid:pay sold:sell bought:buy chose:choose chosen:choose choice:choose wrote:write written:write
  kept:keep held:hold lost:lose ran:run began:begin begun:begin built:build broke:break broken:break spent:spend
  stolen:steal met:meet children:child people:person liable:liability died:die dies:die dying:die fed:feed led:lead
  competition:compete competitive:compete competitor:compete competitors:compete delivery:deliver
  deliveries:deliver expiry:expire failure:fail failures:fail recovery:recover indemnity:indemnify
  indemnification:indemnify notification:notify notifications:notify solicitation:solicit payment:pay
  payments:pay payable:pay licence:license licences:license retention:retain maintenance:maintain
  renewal:renew renewals:renew`
    .split(/\s+/)
    .map((pair) => pair.split(":") as [string, string]),
);

/** Words that the rules would merge with an unrelated one. */
const WHOLE = /^(government|news|business|department|general|organ|series|university|several|authority)$/;

/** Tried in order; each leaves at least four letters. */
const DERIVATIONS: readonly (readonly [string, string])[] = [
  ["ization", "iz"],
  ["isation", "is"],
  ["ability", ""],
  ["ibility", ""],
  ["ication", "y"],
  ["ation", ""],
  ["ator", ""],
  ["ment", ""],
  ["ness", ""],
  ["ally", ""],
  ["able", ""],
  ["ible", ""],
  ["ance", ""],
  ["ence", ""],
  ["tion", "t"],
  ["ity", ""],
  ["ate", ""],
  ["at", ""],
  ["ly", ""],
  ["al", ""],
];

/** Reduces a lower-case English word to a key that its inflections share. The key need not be a word. */
export function stem(word: string): string {
  const regular = IRREGULAR.get(word) ?? word;
  if (WHOLE.test(regular)) return regular;
  let base = uninflect(regular);
  for (let round = 0; round < 2 && !WHOLE.test(base); round++) {
    const rule = DERIVATIONS.find(([end]) => base.endsWith(end) && base.length - end.length >= 4);
    if (rule === undefined) break;
    base = base.slice(0, -rule[0].length) + rule[1];
  }
  if (base.length > 4 || !isShortSyllable(base.slice(0, -1))) base = base.replace(/(?<=..)e$/, "");
  return base.replace(/(?<=...l)l$/, "").replace(/(?<=...)iz$/, "is");
}

function uninflect(word: string): string {
  if (word.length <= 3) return word;
  if (/..ie[sd]$/.test(word)) return `${word.slice(0, -3)}y`;
  const singular = /[^siu]s$/.test(word) ? word.slice(0, -1) : word;
  const root = /^(.*[aeiouy].*)(?:(?<!e)ed|ing)$/.exec(singular)?.[1];
  if (root === undefined) return singular.replace(/(?<=agree|tee)d$/, "");
  if (/..([^lszf])\1$/.test(root)) return root.slice(0, -1);
  return isShortSyllable(root) ? `${root}e` : root;
}

/** Tells "hop" and "rat", whose final e makes another word, from "tax" and "agre". */
function isShortSyllable(root: string): boolean {
  return /^[^aeiou]?[aeiou][^aeiouwxy]$/.test(root);
}
