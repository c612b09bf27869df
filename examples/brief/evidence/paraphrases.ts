import { parseRows } from "./thesaurus.ts";

/**
 * Words that tell the same event or fact of one subject, but differ too much to be synonyms: a project
 * that "launched" has started, though a start is seldom a launch.
 */
const ROWS: readonly (readonly string[])[] = parseRows(`
  start, begin, commence, launch, kick off, go live, open, since
  start, begin, founded, founder, establish, set up, create, formed, incorporated
  start, begin, join, hire, recruit
  end, finish, complete, conclude, wrap up, close, done
  end, expire, run out, until, valid, lapse
  close, shut
  quit, resign, depart, left
  leave, left
  fire, dismiss, sack, lay off
  move, relocate
  postpone, delay, defer, reschedule, move
  arrive, deliver, come
  due, payable, owe, settle
  earn, salary, wage, compensation, paid
  cost, price, fee, charge, free, complimentary
  lead, head, manage, in charge, responsible, run, own, chair, oversee, look after
  approve, authorize, sign off, permission
  contact, call, phone, email, reach, report, notify
  book, reserve, reservation
  fix, repair, mend, resolve
  new, replace, upgrade, renew
  write, author
  make, build, create, construct, develop, produce
  change, update, reset, rotate, revise
  pick up, collect, fetch, obtain
  return, give back, hand in, bring back, send back
  send, submit, hand in, upload
  check, review, inspect, test, verify
  clean, wash, tidy
  increase, raise, rise, go up, grow
  decrease, reduce, drop, fall, go down, cut
  cancel, call off, scrap, abandon
  buy, order, acquire
  rent, hire, borrow, lend
  supply, supplier, provider, vendor
  live, reside, based
  decide, decision, agree, choose
  help, support, assist
  hold, capacity, seat, accommodate
  guest, visitor
  child, kid
  sick, ill, unwell
  old, age, born, built, founded
  wear, dress, clothes, attire
  bin, rubbish, trash, garbage, waste
  parental, maternity
  parental, paternity
  sign in, log in, login, check in
  sign up, register, enrol, enroll`);

/** What may tell the same as `key` where the rest of the question is met, as keys. */
export function paraphrasesOf(key: string): string[] {
  return [...new Set(ROWS.filter((row) => row.includes(key)).flat())].filter((entry) => entry !== key);
}
