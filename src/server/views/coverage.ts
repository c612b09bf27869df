import type { MissingBranch, ReviewDetail, Source } from "../../api/inbox-shapes.ts";
import type { JoinReport } from "../../core/ref.ts";
import { type Joined, sourcesOf } from "../../graph/joined.ts";
import type { Host } from "../../ports/host.ts";
import type { Stay } from "./outline.ts";

const SHOWN = 200;

/** The tasks whose values a task could read: those before it in its scope, and in each scope around that. */
function staysBefore({ nest, index }: Stay): Stay[] {
  const own = nest.stays.filter((stay) => !stay.voided && stay.index < index);
  return [...own.reverse(), ...(nest.opener ? staysBefore(nest.opener) : [])];
}

/** Each join that fired in or beneath a task, and that went into its value. */
function joinsIn({ output, children, voided }: Stay): JoinReport[] {
  if (voided) return [];
  const beneath = children.flatMap(({ span, stays }) =>
    span.status === "done" ? stays.flatMap(joinsIn) : [],
  );
  return output && "join" in output ? [output.join, ...beneath] : beneath;
}

function textOrNothing(value: unknown): string | undefined {
  return typeof value === "string" || typeof value === "number" ? String(value) : undefined;
}

/** What a payload under review rests on, and what it had to do without. */
export async function coverageOf(
  host: Host,
  run: string,
  review: Stay,
  of: string,
  payload: unknown,
): Promise<Pick<ReviewDetail, "sources" | "missing" | "omitted">> {
  const sources = new Map<string, Source>();
  const add = (from: string, value: unknown): void => {
    for (const source of sourcesOf(value)) {
      const [uri, position, quote] = [
        source.uri,
        textOrNothing(source.position),
        textOrNothing(source.quote),
      ];
      const key = JSON.stringify([uri, position, quote]);
      if (!sources.has(key)) sources.set(key, { uri, position, quote, from: from.slice(1) });
    }
  };
  add(`${review.nest.path}/${of}`, payload);
  const before = staysBefore(review);
  for (const { path, output } of before) {
    if (!output) continue;
    const value = await host.value(run, output);
    if ("join" in output)
      for (const branch of (value as Joined<unknown>).branches) add(`${path}.${branch.name}`, branch);
    else add(path, value);
  }

  const missing: MissingBranch[] = [];
  for (const join of before.flatMap(joinsIn)) {
    if (join.endings.filter((ending) => ending?.status === "done").length === join.size) continue;
    for (const { name, run: branch, status, reason } of ((await host.value(run, { join })) as Joined<unknown>)
      .missing)
      missing.push({ join: join.visit.slice(1), name, run: branch, status, reason });
  }
  return {
    sources: [...sources.values()].slice(0, SHOWN),
    missing: missing.slice(0, SHOWN),
    omitted: { sources: Math.max(0, sources.size - SHOWN), missing: Math.max(0, missing.length - SHOWN) },
  };
}
