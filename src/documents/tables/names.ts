/** A column's name without what people vary when they type it. */
export function looseName(name: string): string {
  return name
    .normalize("NFC")
    .toLowerCase()
    .replace(/[\s_\u200b-]+/g, "");
}

/** Gives each name the spelling of the wanted one that it resembles, unless another has that spelling already. */
export function respell(written: readonly string[], wanted: readonly string[]): string[] {
  const unmet = new Map(
    wanted.filter((name) => !written.includes(name)).map((name) => [looseName(name), name]),
  );
  return written.map((name) => (wanted.includes(name) ? name : (unmet.get(looseName(name)) ?? name)));
}
