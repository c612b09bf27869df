import { termOf, wordsOf } from "keelson/documents";

/** Everyday, office and software English. The members of a row stand in for each other. */
const ROWS = `
  allow, permit, entitled, authorize
  forbid, prohibit, ban, not allowed, not permitted
  require, mandatory, obliged, compulsory
  begin, start, commence
  end, terminate, cancel, expire
  stop, halt, abort, cancel
  renew, extend
  change, modify, amend, alter, edit
  remove, delete, erase, purge
  keep, retain, store, preserve
  choose, select, elect, pick
  buy, purchase
  cost, price, fee, charge
  salary, wage, compensation
  refund, reimburse, money back, repay
  refund, return
  agreement, contract
  cli, command line, command
  cap, limit, maximum, exceed, ceiling, at most
  minimum, at least
  assign, transfer
  govern, construe, interpret
  govern, control
  exclusive, sole
  convenience, without cause, any reason, no reason
  notice, notify, inform
  audit, inspect, examine
  warranty, guarantee
  confidential, secret, non disclosure
  dispute, controversy, disagreement
  approve, consent, sign off
  employee, staff, worker, personnel
  customer, client
  manager, supervisor, boss
  lead, head, manage, in charge, responsible
  vacation, holiday, annual leave, paid leave, time off, days off, pto
  sick, ill, illness
  remote, from home, telework
  ship, deliver, dispatch
  send, transmit, dispatch
  phone, telephone
  car, vehicle, automobile
  doctor, physician
  meal, food, lunch, dinner
  hotel, lodging, accommodation
  located, situated, based, address
  founded, established
  launch, release, go live
  due, deadline
  error, failure, fault
  kill, crash, die
  resume, restart, recover
  retry, try again, resend
  install, set up, setup
  configure, setting, option
  password, passphrase, passcode
  wifi, wi fi, wireless
  folder, directory
  big, large
  fast, quick, speed`;

/** Each row ends with the adjective. */
const PLACES = `
  england, english
  scotland, scottish
  britain, uk, united kingdom, british
  america, usa, united states, american
  australia, australian
  brazil, brazilian
  canada, canadian
  china, prc, chinese
  france, french
  germany, german
  india, indian
  ireland, irish
  israel, israeli
  italy, italian
  japan, japanese
  korea, korean
  mexico, mexican
  netherlands, dutch
  spain, spanish
  sweden, swedish
  switzerland, swiss`;

const spellings = new Map<string, string>();

function keyOf(entry: string): string {
  const key = wordsOf(entry).map(termOf).join(" ");
  spellings.set(key, entry.trim());
  return key;
}

/** Words that have this key: a table's own, if one has it. */
export function spell(key: string): string {
  return spellings.get(key) ?? key;
}

/** A table of comma-separated words and phrases, as rows of keys. */
export const parseRows = (table: string): string[][] =>
  table
    .trim()
    .split("\n")
    .map((row) => row.split(",").map(keyOf));
const rows: readonly (readonly string[])[] = parseRows(ROWS + PLACES);
const placeAdjectives: ReadonlySet<string | undefined> = new Set(parseRows(PLACES).map((row) => row.at(-1)));

/** Whether `key` is an adjective like "French", which is as often a language as a country. */
export function isPlaceAdjective(key: string): boolean {
  return placeAdjectives.has(key);
}

/** What may be written in place of `key`, as keys; those of a phrase are joined by spaces. */
export function synonymsOf(key: string): string[] {
  const related = rows.filter((row) => row.includes(key)).flat();
  return [...new Set(related)].filter((entry) => entry !== key);
}
