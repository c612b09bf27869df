const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|-?\d[\d.eE+-]*|[{}]/g;

/** What `JSON.parse` would change or drop in silence, in a text that it has accepted. */
export function ambiguityIn(text: string): string | undefined {
  const keys: Set<string>[] = [];
  for (const [token, quoted, colon] of text.matchAll(TOKEN)) {
    if (token === "{") keys.push(new Set());
    else if (token === "}") keys.pop();
    else if (quoted && colon) {
      const key: string = JSON.parse(quoted);
      if (keys.at(-1)?.has(key)) return `the key ${quoted} is given twice. Keep one`;
      keys.at(-1)?.add(key);
    } else if (
      !quoted &&
      (!Number.isFinite(Number(token)) || (/^-?\d+$/.test(token) && BigInt(token) !== BigInt(Number(token))))
    ) {
      return `the number ${token} cannot be held exactly. Put it in quotes`;
    }
  }
  return undefined;
}
