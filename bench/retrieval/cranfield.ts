import { readFileSync } from "node:fs";
import { join } from "node:path";

export interface Abstract {
  id: number;
  title: string;
  text: string;
}

export interface Question {
  text: string;
  relevant: number[];
}

/** The Cranfield collection (Cleverdon), from a folder that holds documents.jsonl and queries.jsonl. */
export function readCranfield(folder: string): { abstracts: Abstract[]; questions: Question[] } {
  const rowsOf = <Row>(file: string): Row[] =>
    readFileSync(join(folder, file), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  return { abstracts: rowsOf("documents.jsonl"), questions: rowsOf("queries.jsonl") };
}
