import type { Host, ListFilter, RunSummary } from "../ports/host.ts";

const PAGE = 500;

/** All the runs that match, newest first, with one page of them in memory at a time. */
export async function* everyRun(
  host: Pick<Host, "list">,
  filter: Omit<ListFilter, "before" | "limit"> = {},
): AsyncGenerator<RunSummary> {
  let before: string | undefined;
  do {
    const page = await host.list({ ...filter, before, limit: PAGE });
    yield* page;
    before = page[PAGE - 1]?.id;
  } while (before !== undefined);
}
