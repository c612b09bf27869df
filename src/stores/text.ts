const UNSTORABLE = /[\0\uffff\p{Cs}]/gu;
const ESCAPED = /\uffff([0-9a-f]{4})/g;

/**
 * A database's text holds no lone surrogate, and may hold no NUL. Each becomes the noncharacter U+FFFF and four hex
 * digits, so that two keys which differ only there stay apart.
 */
export function toStored(text: string): string {
  return text.replace(UNSTORABLE, (unit) => `\uffff${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function fromStored(text: string): string {
  return text.includes("\uffff")
    ? text.replace(ESCAPED, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)))
    : text;
}
