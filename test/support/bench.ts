import { testRuntime } from "keelson/testing";
import { onTestFinished } from "vitest";

/** A test runtime that is closed, and so verified, when the test ends. */
export async function bench(options = {}) {
  const runtime = await testRuntime(options);
  onTestFinished(() => runtime.close());
  return runtime;
}

/** Approves a run's first review as someone, and carries the run on. */
export async function answer(runtime, { id, waiting: [review] }, by) {
  await runtime.approve(review.id, { digest: review.digest, by });
  return runtime.resume(id);
}
