export { counted } from "../src/values/one-line.ts";

export function number(amount: number): string {
  return amount.toLocaleString("en");
}

export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_500) return `${(ms / 1000).toFixed(ms < 9950 ? 1 : 0)} s`;
  const two = (count: number, per: number, large: string, small: string): string =>
    `${Math.floor(count / per)} ${large}${count % per ? ` ${count % per} ${small}` : ""}`;
  if (ms < 3_599_500) return two(Math.round(ms / 1000), 60, "min", "s");
  if (ms < 86_370_000) return two(Math.round(ms / 60_000), 60, "h", "min");
  return two(Math.round(ms / 3_600_000), 24, "d", "h");
}

export function dollars(usd: number): string {
  if (usd > 0 && usd < 0.0001) return "<$0.0001";
  const digits = usd > 0 && usd < 1 ? 4 : 2;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

export function bytes(count: number): string {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, count)) / 3));
  return power === 0 ? `${count} B` : `${(count / 1000 ** power).toFixed(1)} ${" kMG"[power]}B`;
}

export function percent(part: number, whole: number): string {
  const share = whole > 0 ? (100 * part) / whole : 0;
  return share > 0 && share < 1 ? "<1%" : `${Math.round(share)}%`;
}

/** The path of a task, or of something that waits, without its run and the number of its visit. */
export function nodeIn(id: string): string {
  return id.replace(/^[^/:@]*\/?/, "").replace(/(@\d+)?(:\w+)*$/, "");
}

export function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
