// What the steps of every contestant do.
import { randomBytes } from "node:crypto";
import { appendFileSync } from "node:fs";

export const PIECE_BYTES = 2048;

/** Random, so that no store can share or compress much of it. */
export const piece = () => randomBytes(1536).toString("base64");

export const range = (length) => Array.from({ length }, (_, index) => index);
export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/** A side effect. A doomed process dies just after it. */
export function act(key) {
  appendFileSync(process.env.BENCH_LOG, `${key}\n`);
  if (process.env.BENCH_DOOMED) process.kill(process.pid, "SIGKILL");
  return key;
}

/** Milliseconds on a clock that the processes of one machine share. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

/** The first step of a probe. One with no time is only load. */
export function arrive(sentAt) {
  if (sentAt) process.stdout.write(`picked ${now() - sentAt}\n`);
  return 1;
}
