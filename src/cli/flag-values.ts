import { InvalidArgumentError } from "commander";

export function count(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number of at least 1.");
}

export function whole(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number.");
}

export function amount(text: string): number {
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a number, with no separators.");
}

export function share(text: string): number {
  const [, number, percent] = /^(\d*\.?\d+)(%?)$/.exec(text) ?? [];
  const value = Number(percent ? `${number}e-2` : number);
  if (value <= 1) return value;
  throw new InvalidArgumentError("It must be a share such as 0.9 or 90%.");
}

export function gather(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

export function lineRange(text: string): [first: number, last: number] {
  const [, first, dash, last] = /^([1-9]\d{0,14})(-(\d{1,15})?)?$/.exec(text) ?? [];
  const range: [number, number] = [Number(first), dash ? Number(last ?? Infinity) : Number(first)];
  if (range[0] <= range[1]) return range;
  throw new InvalidArgumentError("It must be lines counted from 1, such as 20-40, 20- or 20.");
}

export function speedUp(text: string, earlier: Record<string, number> = {}): Record<string, number> {
  const [, node, factor = "2"] = /^([^=]+)(?:=(\d+(?:\.\d+)?))?$/.exec(text) ?? [];
  if (node !== undefined && Number(factor) >= 1) return { ...earlier, [node]: Number(factor) };
  throw new InvalidArgumentError("It must be NODE or NODE=FACTOR, with a factor of at least 1.");
}
