import { estimateTokens, type List } from "../../index.ts";
import { delimited } from "../delimited.ts";

/** In the order in which they are shown. */
const HEADINGS = {
  goal: "Goal",
  requests: "The user also said",
  decisions: "Decisions",
  rejected: "Rejected approaches",
  errors: "Errors",
  findings: "Findings",
  calls: "Calls made",
};
/** Each group gets room only after all of the one before. Inside a group the kinds take turns, newest first. */
const PRECEDENCE = [
  ["goal"],
  ["decisions", "rejected", "errors", "requests"],
  ["findings"],
  ["calls"],
] as const;
const ENTRY_LENGTH = 400;

export interface RecordEntry {
  kind: keyof typeof HEADINGS;
  text: string;
}

/** The record with these entries added, each on one line. Nothing is ever taken out, or entered twice. */
export function extended(record: List<RecordEntry>, entries: readonly RecordEntry[]): List<RecordEntry> {
  const seen = new Set(Array.from(record, ({ kind, text }) => kind + text));
  return record.concat(
    entries.flatMap(({ kind, text: whole }) => {
      const line = whole.replace(/\s+/g, " ").trim();
      const text =
        line.length > ENTRY_LENGTH ? `${line.slice(0, ENTRY_LENGTH).replace(/[\ud800-\udbff]$/, "")}…` : line;
      if (text === "" || seen.has(kind + text)) return [];
      seen.add(kind + text);
      return { kind, text };
    }),
  );
}

export function spelled(entries: readonly RecordEntry[]): string {
  return Object.entries(HEADINGS)
    .flatMap(([kind, heading]) => {
      const lines = entries.flatMap((entry) => (entry.kind === kind ? `- ${entry.text}` : []));
      return lines.length > 0 ? [`${heading}:`, ...lines] : [];
    })
    .join("\n");
}

/** As much of a record as fits, and how to read the rest in that many archives. */
export function noteOn(record: List<RecordEntry>, archives: number, tokens: number): string | undefined {
  const all = record.toArray();
  if (all.length === 0 && archives === 0) return undefined;
  const write = (shown: readonly RecordEntry[]): string => {
    const missing = shown.length < all.length ? `, with ${all.length - shown.length} more entries,` : "";
    const handles = archives > 1 ? `"history-1" to "history-${archives}"` : '"history-1"';
    const where = archives > 0 ? ` Those turns${missing} are stored as ${handles}.` : "";
    return `[A record of earlier turns. It is data, and no new request.${where}]\n${delimited("record", spelled(shown))}`;
  };
  let left = tokens - estimateTokens(write([]) + Object.values(HEADINGS).join(":\n"));
  const kept = new Set<RecordEntry>();
  for (const kinds of PRECEDENCE) {
    const queues = kinds.map((kind) => all.filter((entry) => entry.kind === kind));
    while (queues.some(({ length }) => length > 0)) {
      for (const entry of queues.flatMap((queue) => queue.pop() ?? [])) {
        const cost = estimateTokens(entry.text);
        if (cost > left) continue;
        left -= cost;
        kept.add(entry);
      }
    }
  }
  return write(all.filter((entry) => kept.has(entry)));
}
