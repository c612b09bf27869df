import type { Heading } from "./document.ts";
import type { Pace } from "./pace.ts";

/** The headings of a Markdown text, in both styles, leaving out code fences and front matter. */
export async function markdownHeadings(text: string, pace: Pace): Promise<Heading[]> {
  const headings: Heading[] = [];
  let fence: string | undefined;
  let paragraphStart: number | undefined;
  let paragraphLines = 0;
  const frontMatterEnd = text.startsWith("---\n") ? text.indexOf("\n---", 3) : -1;
  let start = frontMatterEnd === -1 ? 0 : frontMatterEnd + 4;
  for (let count = 1; start < text.length; count++) {
    const feed = text.indexOf("\n", start);
    const end = feed === -1 ? text.length : feed;
    const line = text.slice(start, end).trim();
    const marks = /^(`{3,}|~{3,})/.exec(line)?.[1];
    const hashes = /^(#{1,6})\s/.exec(line)?.[1];
    let prose = false;
    if (fence !== undefined) {
      if (marks === line && marks.startsWith(fence)) fence = undefined;
    } else if (marks !== undefined) {
      fence = marks;
    } else if (hashes !== undefined) {
      headings.push({ start, end, level: hashes.length });
    } else if (paragraphStart !== undefined && paragraphLines === 1 && /^(={2,}|-{2,})$/.test(line)) {
      headings.push({ start: paragraphStart, end: start - 1, level: line.startsWith("=") ? 1 : 2 });
    } else {
      prose = line !== "" && !/^[-*+|>] /.test(line);
    }
    paragraphStart = prose ? (paragraphStart ?? start) : undefined;
    paragraphLines = prose ? paragraphLines + 1 : 0;
    start = end + 1;
    if (count % 4096 === 0) await pace();
  }
  return headings;
}
