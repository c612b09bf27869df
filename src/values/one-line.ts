/** Any text as one short line. */
export function oneLine(text: string, length = 160): string {
  const line = text.slice(0, length * 4).replace(/\s+/g, " ");
  return line.length > length ? `${line.slice(0, length - 1).toWellFormed()}…` : line;
}

/** A number with its noun, as in "1 run" and "1,200 runs". */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
