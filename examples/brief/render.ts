import { existsSync } from "node:fs";
import type { Draft } from "./draft.ts";
import { describePosition, type Quotation } from "./evidence/index.ts";
import { CLOSING_WORDS } from "./request.ts";

/** One line of Markdown that shows exactly this text: no link, image, tag or heading can come of it. */
function plain(text: string): string {
  return text
    .replace(/\s+/g, " ")
    .trim()
    .replace(/[\\`*[~]|<(?=[a-z/!?])|&(?=#?\w+;)|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/giu, "\\$&")
    .replace(/^[#>+=-]/, "\\$&")
    .replace(/^(\d+)([.)] )/, "$1\\$2");
}

function code(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const pad = longest > 0 ? " " : "";
  return ["`".repeat(longest + 1), pad, text.replace(/[\r\n]+/g, " "), pad, "`".repeat(longest + 1)].join("");
}

function quote(quotation: Quotation): string {
  return `> ${plain(quotation.quote)}\n>\n> — ${code(quotation.file)}, ${describePosition(quotation)}`;
}

function coverage({ filesRead, unread, notSearched, omitted }: Draft): string {
  return [
    `- Files read: ${filesRead}.`,
    ...(omitted > 0 ? [`- At least ${omitted} more files match and are not quoted.`] : []),
    ...notSearched.map(({ search, reason }) => `- Not searched ${code(search)}: ${plain(reason)}`),
    ...unread.map(({ file, reason }) => `- Could not read ${code(file)}: ${plain(reason)}`),
  ].join("\n");
}

/** The brief as Markdown. It depends on the draft alone. */
export function render(draft: Draft): string {
  const { question, model, answer, quotations, contradictions } = draft;
  const method =
    model === null
      ? "No model was used: passages were ranked by their words."
      : `Written by the model ${code(model)}.`;
  const parts = [`# ${plain(question)}`, ...answer.split(/\n\s*\n/).map(plain)];
  if (contradictions.length > 0) parts.push("## Where the sources disagree");
  for (const { about, sides } of contradictions) parts.push(plain(about), ...sides.map(quote));
  const disputed = new Set(contradictions.flatMap(({ sides }) => sides.map(quote)));
  const others = quotations.map(quote).filter((each) => !disputed.has(each));
  if (others.length > 0) parts.push("## Quotations", ...others);
  parts.push("## Coverage", coverage(draft), `${method} ${CLOSING_WORDS}`);
  return `${parts.join("\n\n")}\n`;
}

/** What the reviewer reads. */
export function preview(draft: Draft): string {
  const replacing = existsSync(draft.publishTo) ? ", replacing the file that is there" : "";
  return `${render(draft)}\nTo be published to ${draft.publishTo}${replacing}`;
}
