import type { IndexDocument, Runtime, SearchOptions } from "../../src/index.ts";
import { Random } from "../../src/testing/random.ts";
import type { Abstract, Question } from "./cranfield.ts";

const DIMENSIONS = 384;
const SENTENCES_IN_CHUNK = 6;
const GROUPS = 100;
const SEARCHES: Record<string, SearchOptions> = {
  lexical: { mode: "lexical" },
  vector: { mode: "vector" },
  fused: { mode: "fused" },
  "fused, 1% of sources": { mode: "fused", where: { group: 7 } },
};

/** Documents of one chunk each, made of the collection's sentences drawn at random. */
function* shuffled(abstracts: readonly Abstract[], count: number): Generator<IndexDocument> {
  const sentences = abstracts
    .flatMap(({ text }) => text.split(/(?<= \.) /))
    .filter((each) => each.length < 260);
  const random = new Random(1);
  const draw = (): string | undefined => sentences[Math.floor(random.next() * sentences.length)];
  for (let n = 0; n < count; n++) {
    const text = Array.from({ length: SENTENCES_IN_CHUNK }, draw).join(" ");
    yield { source: String(n), text, metadata: { group: n % GROUPS } };
  }
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Prints the index's own times. The vectors are random: every one is compared, so their values do not matter. */
export async function measureSpeed(
  runtime: Runtime,
  { abstracts, questions }: { abstracts: Abstract[]; questions: Question[] },
  count: number,
): Promise<void> {
  const random = new Random(2);
  const vector = (): Float32Array => new Float32Array(DIMENSIONS).map(() => random.next() - 0.5);
  const index = runtime.index("large", { embedding: (texts) => texts.map(vector) });
  const first = await timed(() => index.sync(shuffled(abstracts, count)));
  const again = await timed(() => index.sync(shuffled(abstracts, count)));
  const { chunks } = await index.count();
  console.log(`${chunks} chunks, with vectors of ${DIMENSIONS} numbers`);
  console.log(
    `  indexed in ${(first / 1000).toFixed(1)} s, and found unchanged in ${(again / 1000).toFixed(1)} s`,
  );
  for (const [name, options] of Object.entries(SEARCHES)) {
    const times: number[] = [];
    for (const { text } of questions) times.push(await timed(() => index.search(text, options)));
    times.sort((a, b) => a - b);
    const at = (share: number): string | undefined => times[Math.floor(share * times.length)]?.toFixed(0);
    console.log(`  ${name.padEnd(22)}median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms`);
  }
}
