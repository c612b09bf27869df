import { sum } from "../core/envelope.ts";
import type { Spend } from "../core/plan.ts";
import { usageOf } from "../executor/meter.ts";
import type { TokenCause, TraceEvent, UsageReport } from "../ports/host.ts";
import type { CallPlan, CallUse } from "../ports/model.ts";

interface Reserved {
  plan: CallPlan;
  amount: Spend;
}

function estimatedInput(causes: CallPlan["causes"]): number {
  return Object.values(causes).reduce((total, [first, again]) => total + first + again, 0);
}

/** Adds up where a run's tokens went. A provider reports only totals, which are shared out by size. */
export async function explainUsage(
  id: string,
  events: Iterable<TraceEvent> | AsyncIterable<TraceEvent>,
): Promise<UsageReport> {
  const open = new Map<number, Reserved[]>();
  const causes = new Map<string, TokenCause>();
  const models = new Map<string, UsageReport["models"][number]>();
  const totals = {
    modelCalls: 0,
    input: 0,
    cached: 0,
    output: 0,
    outputUsd: 0,
    reasoning: 0,
    estimated: 0,
    unpricedCalls: 0,
    unreported: 0,
  };
  let spent: Spend = {};

  const count = ({ plan, amount }: Reserved, reported: CallUse | undefined): void => {
    if (plan.outside && !reported) {
      totals.unreported++;
      return;
    }
    // Another program's prompts cannot be seen into, so all of them are one cause.
    const shares: CallPlan["causes"] = plan.outside ? { [plan.model]: [1, 0] } : plan.causes;
    const planned = estimatedInput(shares);
    const usd = amount.microUsd === undefined ? undefined : amount.microUsd / 1e6;
    const use: CallUse = reported ?? {
      input: planned,
      output: (amount.tokens ?? 0) - planned,
      usd,
      estimated: true,
    };
    // Where only a call's whole cost is known, its input and output share it by size.
    const inputUsd = use.inputUsd ?? ((use.usd ?? 0) * use.input) / (use.input + use.output || 1);
    totals.outputUsd += (use.usd ?? 0) - inputUsd;
    totals.modelCalls++;
    totals.input += use.input;
    totals.cached += use.cacheRead ?? 0;
    totals.output += use.output;
    totals.reasoning += use.reasoning ?? 0;
    if (use.estimated) totals.estimated += use.input + use.output;
    if (use.usd === undefined) totals.unpricedCalls++;
    const model = models.get(plan.model) ?? { model: plan.model, calls: 0, tokens: 0, usd: 0 };
    models.set(plan.model, {
      ...model,
      calls: model.calls + 1,
      tokens: model.tokens + use.input + use.output,
      usd: model.usd + (use.usd ?? 0),
    });

    // Rounding the running total, and not each share, makes the shares add up exactly.
    let seen = 0;
    const share = (tokens: number): number => {
      const scaled = (amount: number): number => Math.round((amount * use.input) / (planned || 1));
      seen += tokens;
      return scaled(seen) - scaled(seen - tokens);
    };
    for (const [cause, [first, again]] of Object.entries(shares)) {
      const row = causes.get(cause) ?? { cause, first: 0, again: 0, usd: 0 };
      causes.set(cause, {
        cause,
        first: row.first + share(first),
        again: row.again + share(again),
        usd: row.usd + (inputUsd * (first + again)) / (planned || 1),
      });
    }
  };

  for await (const event of events) {
    if (event.type === "budget.reserved" && event.call) {
      open.set(event.attempt, [
        ...(open.get(event.attempt) ?? []),
        { plan: event.call as CallPlan, amount: event.amount },
      ]);
    } else if (
      event.type !== "scope.ended" &&
      "spent" in event &&
      event.spent &&
      event.attempt !== undefined
    ) {
      spent = sum(spent, event.spent);
      const reported = ("calls" in event ? event.calls : undefined) as (CallUse | null)[] | undefined;
      for (const [index, reserved] of (open.get(event.attempt) ?? []).entries())
        count(reserved, reported?.[index] ?? undefined);
      open.delete(event.attempt);
    }
  }
  const rows = [...causes.values()].sort((a, b) => b.first + b.again - a.first - a.again);
  const resent = rows.reduce((total, { again }) => total + again, 0);
  return {
    id,
    ...usageOf(spent),
    ...totals,
    prepared: totals.input - resent,
    resent,
    causes: rows,
    models: [...models.values()],
  };
}
