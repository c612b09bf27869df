import type { UsageReport } from "../ports/host.ts";
import { oneLine } from "../values/one-line.ts";
import type { Invocation } from "./invocation.ts";
import { table } from "./terminal.ts";

const BAR_WIDTH = 20;

const count = (amount: number): string => amount.toLocaleString("en-US");

function describeUsage(report: UsageReport): string {
  const {
    id,
    tokens,
    usd,
    calls,
    modelCalls,
    input,
    prepared,
    resent,
    cached,
    output,
    reasoning,
    estimated,
    unpricedCalls,
    unreported,
    causes,
    models,
  } = report;
  const cost =
    unpricedCalls === 0
      ? `$${usd}`
      : usd > 0
        ? `$${usd} and ${unpricedCalls} calls of unknown price`
        : "price unknown";
  const unknown =
    unreported === 0
      ? ""
      : `\nUnknown: ${count(unreported)} ${unreported === 1 ? "attempt" : "attempts"} by a worker that reported no usage. That is not zero; each was charged what it had reserved.`;
  const heading = `${id}: ${unreported > 0 && tokens === 0 ? "unknown" : count(tokens)} tokens, ${count(calls)} calls (${count(modelCalls)} to a model), ${unreported > 0 && usd === 0 ? "price unknown" : cost}${unknown}`;
  if (tokens === 0) return heading;

  const percent = (amount: number): string => `${Math.round((100 * amount) / tokens)}%`;
  const row = (name: string, total: number, first = "", again = ""): string[] => [
    oneLine(name, 48),
    ...[first, again, count(total)].map((cell) => cell.padStart(11)),
    `${percent(total).padStart(4)} ${"█".repeat(Math.round((BAR_WIDTH * total) / tokens))}`,
  ];
  const other = tokens - input - output;
  const rows = [
    ["CAUSE", ...["FIRST SENT", "SENT AGAIN", "TOTAL"].map((cell) => cell.padStart(11)), ""],
    ...causes.map(({ cause, first, again }) =>
      row(cause === "messages" ? "messages (history)" : cause, first + again, count(first), count(again)),
    ),
    row(reasoning > 0 ? `output (${count(reasoning)} reasoning)` : "output", output),
    ...(other > 0 ? [row("reserved, unreported or handed on", other)] : []),
  ];
  return [
    heading,
    resent > 0 &&
      `${count(prepared)} tokens were prepared. Sending them again on later turns, with the replies, took ${count(resent)} more (${percent(resent)}).`,
    table(rows),
    [
      `Cached: ${count(cached)} of ${count(input)} input tokens.`,
      estimated > 0 &&
        `Estimated: ${count(estimated)} tokens, for calls that were cut off or reported no usage.`,
      ...models.map((each) => `${each.model}: ${count(each.calls)} calls, ${count(each.tokens)} tokens`),
    ]
      .filter(Boolean)
      .join("\n"),
    resent > tokens / 2 &&
      "Every turn sends the whole history. To spend less, lower the agent's contextTokens, maxResultBytes or maxTurns.",
  ]
    .filter(Boolean)
    .join("\n\n");
}

export async function usage(invocation: Invocation, id: string): Promise<number> {
  const report = await (await invocation.reader()).usage(id);
  invocation.terminal.result(report, () => describeUsage(report));
  return 0;
}
