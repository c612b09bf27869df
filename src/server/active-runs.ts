import { pacer } from "../documents/pace.ts";
import type { Host, RunSummary } from "../ports/host.ts";

const PAGE = 1000;

/** Every run that is running or waiting, newest first, read a page at a time. */
export async function* activeRuns(host: Host, updatedSince?: number): AsyncGenerator<RunSummary> {
  const pace = pacer();
  let before: string | undefined;
  do {
    const page = await host.list({ active: true, updatedSince, before, limit: PAGE });
    yield* page;
    before = page[PAGE - 1]?.id;
    await pace();
  } while (before !== undefined);
}
