// Governed against raw tool output.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { agent, createRuntime, estimateTokens, tool } from "../../dist/index.js";
import { scriptedModel } from "../../dist/testing/index.js";
import { Random } from "../../src/testing/random.ts";
import { type Findings, interleaved, mean, share, type Terms } from "./figures.ts";

const CAP = 4096;
const LOGS = ["BGL_2k.log", "Hadoop_2k.log", "OpenStack_2k.log"];

/** `searches` follow from the question alone. `decisive` must be seen, and `answer` must be given. */
type Case = { text: string; question: string; searches: string[]; decisive: string; answer: string };

const plain = (text: string): string => text.replace(/\s+/g, " ");

/** For each kind of warning or error, when it was first logged. */
function logCases(data: string): Case[] {
  return LOGS.flatMap((name) => {
    const stored = readFileSync(join(data, "logs", name), "utf8");
    const text = name.startsWith("BGL") ? stored.replace(/^\S+ /gm, "") : stored;
    const firsts = new Map<string, string>();
    for (const line of text.split(/\r?\n/)) {
      const [, words] = /\b(?:WARN|WARNING|ERROR|FATAL|SEVERE)\b.*?((?: [A-Za-z]{2,}){3})/.exec(line) ?? [];
      if (words && !firsts.has(words.trim())) firsts.set(words.trim(), line);
    }
    return [...firsts].map(([words, line]) => ({
      text,
      question: `At what time of day was "${words}" first logged?`,
      searches: [words],
      decisive: line.slice(0, 120),
      answer: [.../[ -](\d\d[:.]\d\d[:.]\d\d)/.exec(line)].at(-1),
    }));
  });
}

function contractCases(data: string): Case[] {
  return readFileSync(join(data, "contracts/labels.jsonl"), "utf8")
    .trim()
    .split("\n")
    .flatMap((line) => {
      const { file, clauses } = JSON.parse(line);
      const [decisive, answer] =
        /laws? of (?:the )?(?:State|Commonwealth) of ([A-Z][a-z]+(?: [A-Z][a-z]+)?)/.exec(
          plain(clauses["Governing Law"][0] ?? ""),
        ) ?? [];
      if (!decisive) return [];
      const text = readFileSync(join(data, "contracts/txt", file), "utf8");
      return {
        text,
        question: "Which state's law governs this contract?",
        searches: ["governed by", "laws of"],
        decisive,
        answer,
      };
    });
}

/** All the text that a call shows the model of its tools' results. */
function sightOf({ prompt }): string {
  const texts = (value: unknown): string[] =>
    typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap(texts);
  return prompt
    .flatMap(({ role, content }) =>
      role === "tool" ? content.flatMap(({ output }) => texts(output.value)) : [],
    )
    .join("\n");
}

/** A reader that misses nothing that it is shown, and searches while it can. It bounds what a real model could do. */
function reader({ searches, decisive, answer }: Case) {
  return scriptedModel((call, turn) => {
    if (turn === 0) return { toolCalls: [{ tool: "read", input: {} }] };
    if (plain(sightOf(call)).includes(plain(decisive))) return answer;
    const search = call.tools?.find(({ name }) => name === "search_output");
    if (!search || turn > searches.length) return "Not found.";
    const [, handle] = /Stored as "(.+?)"/.exec(sightOf(call)) ?? [];
    return { toolCalls: [{ tool: search.name, input: { handle, text: searches[turn - 1] } }] };
  });
}

export async function governor({ folder, trials, model, data, contextTokens }: Terms): Promise<Findings> {
  if (!data) return { basis: "It needs --data, a folder with logs/ and contracts/.", rows: {} };
  const runtime = await createRuntime({ db: join(folder, "runs.db") });
  const arm =
    (maxResultBytes: number, cut = (text: string) => text) =>
    async (given: Case) => {
      // The agent would cut such a result to fit, which is governing it. A provider would refuse it.
      const whole = { bytes: Buffer.byteLength(given.text), tokens: estimateTokens(given.text) };
      if (maxResultBytes > whole.bytes && cut(given.text) === given.text && whole.tokens > contextTokens)
        return { ...whole, overflowed: true };
      const read = tool({
        kind: "read",
        description: "Gives the document.",
        input: z.object({}),
        execute: () => cut(given.text),
      });
      const flow = agent("reader", {
        model: model ?? reader(given),
        instructions: "Answer from the document, briefly.",
        tools: { read },
        maxResultBytes,
        contextTokens,
        maxTurns: 4,
        maxOutputTokens: 256,
        settings: { temperature: 0 },
      });
      const { output, error } = await runtime.run(flow, given.question);
      const transcript = (output ?? error.last)?.transcript?.toArray() ?? [];
      const shown = transcript.flatMap(({ results = [] }) => results.map((result) => result.shown));
      const holds = (texts: string[]): boolean => plain(texts.join("\n")).includes(plain(given.decisive));
      const all = shown.join("\n");
      return {
        bytes: Buffer.byteLength(all),
        tokens: estimateTokens(all),
        atOnce: holds(shown.slice(0, 1)),
        recovered: holds(shown),
        accepted: output?.output.includes(given.answer) === true,
      };
    };
  const arms = {
    governed: arm(CAP),
    raw: arm(2 ** 24),
    "raw, cut at 4 KB": arm(2 * CAP, (text) => text.slice(0, CAP)),
  };
  const rows = {};
  const random = new Random(1);
  for (const [kind, all] of Object.entries({ logs: logCases(data), contracts: contractCases(data) })) {
    const cases = Array.from(
      { length: Math.min(trials, all.length) },
      () => all.splice(random.between(0, all.length - 1), 1)[0],
    );
    for (const [name, results] of await interleaved(cases, arms)) {
      const each = (measure: string) => results.map((result) => result[measure]);
      rows[`${cases.length} on ${kind}, ${name}`] = {
        "bytes to show": mean(each("bytes")),
        "tokens to show": mean(each("tokens")),
        "too large": share(each("overflowed")),
        "decisive line at once": share(each("atOnce")),
        "in the end": share(each("recovered")),
        accepted: share(each("accepted")),
      };
    }
  }
  await runtime.close();
  const who = model
    ? `The model is real: ${model.split("#").at(-1)}.`
    : "The model is scripted: it searches, and misses nothing that it is shown.";
  return {
    rows,
    basis: `An agent with a window of ${contextTokens.toLocaleString("en")} tokens and four turns. ${who}`,
  };
}
