// The report depends on the findings alone, so a run that was killed and carried on gives the same bytes.
import { csvText } from "keelson/documents";
import type { Reading } from "./readers.ts";

export interface Review {
  method: string;
  contracts: (Reading & { file: string })[];
  /** Files that were not reviewed at all. */
  uncovered: { file: string; reason: string }[];
  guidance: { type: string; text: string | null; source?: string }[];
}

const text = (value: string): string => value.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
const list = (items: string[]): string =>
  items.length > 0 ? `<ul>\n${items.map((item) => `<li>${item}`).join("\n")}\n</ul>` : "<p>None.</p>";

function conflictsIn({ contracts }: Review): string[] {
  return contracts.flatMap(({ file, findings }) =>
    findings
      .filter(({ status }) => status === "conflict")
      .map(({ type, note }) => `${file}: ${type}: ${note}`),
  );
}

function gapsIn({ contracts, uncovered }: Review): Review["uncovered"] {
  return [...uncovered, ...contracts.flatMap(({ file, gaps }) => gaps.map((reason) => ({ file, reason })))];
}

function countOf({ contracts }: Review, type: string): number {
  return contracts.filter(({ findings }) =>
    findings.some((each) => each.type === type && each.passages.length > 0),
  ).length;
}

export function summaryOf(review: Review): string {
  const counts = review.guidance.map(({ type }) => `${type} ${countOf(review, type)}`).join(", ");
  return `Contracts read: ${review.contracts.length}. Conflicts: ${conflictsIn(review).length}. Gaps: ${gapsIn(review).length}. ${counts}. ${review.method}`;
}

export function csvOf({ contracts, uncovered }: Review): string {
  return csvText([
    ["file", "clause", "status", "note", "places", "quotations"],
    ...contracts.flatMap(({ file, findings, gaps }) => [
      ...findings.map(({ type, status, note, passages }) => [
        file,
        type,
        status,
        note,
        passages.map(({ place }) => place).join("; "),
        passages.map(({ quote }) => quote).join("\n"),
      ]),
      ...gaps.map((gap) => [file, "", "not covered", gap, "", ""]),
    ]),
    ...uncovered.map(({ file, reason }) => [file, "", "not covered", reason, "", ""]),
  ]);
}

function sectionOf({ file, findings }: Review["contracts"][number]): string {
  const rows = findings.map(({ type, status, note, passages }) => {
    const quotes = passages.map(
      ({ quote, place }) => `<blockquote>${text(quote)} <cite>${place}</cite></blockquote>`,
    );
    return `<tr><th scope="row">${type}<td>${status}<td>${text(note)}${quotes.join("")}`;
  });
  const found = findings.filter(({ passages }) => passages.length > 0).length;
  return `<details><summary>${text(file)} (${found} of ${findings.length})</summary><table>\n${rows.join("\n")}\n</table></details>`;
}

export function htmlOf(review: Review): string {
  const types = review.guidance.map(
    ({ type, text: advice, source }) =>
      `<tr><th scope="row">${type}<td>${countOf(review, type)}<td>${text(advice ?? "")} <cite>${text(source ?? "")}</cite>`,
  );
  return `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Due diligence</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
table { border-collapse: collapse; width: 100% } th, td { border-top: 1px solid #ccc; padding: .4rem; text-align: left; vertical-align: top }
blockquote { margin: .3rem 0; padding-left: .7rem; border-left: 3px solid #ccc } cite { color: #666 } summary { cursor: pointer }
</style>
<h1>Due diligence</h1>
<p>Contracts read: ${review.contracts.length}. ${text(review.method)} Each quotation was checked against its contract. A clause that was not found may still be there.</p>
<table><tr><th>Clause<th>Contracts<th>Playbook
${types.join("\n")}
</table>
<h2>Conflicts</h2>
${list(conflictsIn(review).map(text))}
<h2>Not covered</h2>
${list(gapsIn(review).map(({ file, reason }) => text(`${file}: ${reason}`)))}
<h2>Contracts</h2>
${review.contracts.map(sectionOf).join("\n")}
</html>
`;
}
