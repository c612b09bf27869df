import type { BadRow } from "../documents/index.ts";
import type { Comparison, EvalReport, Trial, VariantSummary } from "../eval/index.ts";
import { OUTCOMES } from "../eval/trial.ts";
import { counted, oneLine } from "../values/one-line.ts";
import { hinting } from "./hints.ts";
import { indent, table } from "./terminal.ts";

const ROWS_SHOWN = 10;
const LETTERS = ["A", "B"];
const SIGNIFICANCE = 0.05;

export function percent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}

function points(share: number): string {
  return `${share > 0 ? "+" : ""}${(100 * share).toFixed(1)}`;
}

function dollars(usd: number | null): string {
  if (usd === null) return "unknown";
  return `$${usd >= 1 ? usd.toFixed(2) : usd.toLocaleString("en-US", { maximumSignificantDigits: 3 })}`;
}

function duration(ms: number | null): string {
  return ms === null ? "-" : ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`;
}

function listed(heading: string, rows: string[][], rest = "--json lists them all"): string {
  const more = rows.length > ROWS_SHOWN ? `\nand ${rows.length - ROWS_SHOWN} more; ${rest}` : "";
  return `${heading}\n${indent(table(rows.slice(0, ROWS_SHOWN)) + more)}`;
}

export function describeBadRows(heading: string, badRows: readonly BadRow[], rest?: string): string {
  const rows = badRows.map(({ line, reason }) => [`line ${line}:`, oneLine(reason, 300)]);
  const remedy = badRows.some(({ reason }) => reason.includes("say whether the decimal mark"));
  return (
    listed(heading, rows, rest) + (remedy ? "\nName the decimal mark with --decimal . or --decimal ," : "")
  );
}

function figuresOf(variants: VariantSummary[]): string {
  const row = (label: string, cell: (variant: VariantSummary) => string): string[] => [
    label,
    ...variants.map(cell),
  ];
  const scored = (name: string): string[] =>
    row(`scorer ${name}`, ({ scorers }) => {
      const { passed = 0, failed = 0, errors = 0, mean = null } = scorers[name] ?? {};
      const average =
        mean === null || mean === passed / (passed + failed) ? "" : `, mean ${Number(mean.toPrecision(3))}`;
      return `${passed}/${passed + failed + errors} passed${average}${errors > 0 ? `, ${counted(errors, "error")}` : ""}`;
    });
  return table([
    ...(variants.length > 1 ? [["", ...LETTERS]] : []),
    row(
      "accepted",
      ({ outcomes, trials, acceptedRate }) => `${outcomes.accepted}/${trials} (${percent(acceptedRate)})`,
    ),
    row("  95% interval", ({ interval }) => interval.map(percent).join(" to ")),
    ...OUTCOMES.filter(
      (name) => name !== "accepted" && variants.some(({ outcomes }) => outcomes[name] > 0),
    ).map((name) => row(name.replace("_", " "), ({ outcomes }) => String(outcomes[name]))),
    ...Object.keys(variants[0]?.scorers ?? {}).map(scored),
    row("tokens", ({ tokens }) => tokens.toLocaleString("en-US")),
    row("cost", ({ usd }) => dollars(usd)),
    row("  per accepted", ({ usdPerAccepted, outcomes }) =>
      outcomes.accepted > 0 ? dollars(usdPerAccepted) : "-",
    ),
    ...(variants.some(({ scoringUsd }) => scoringUsd !== 0)
      ? [row("cost of scoring", ({ scoringUsd }) => dollars(scoringUsd))]
      : []),
    row("latency p50, p95", ({ latencyMs }) => `${duration(latencyMs.p50)}, ${duration(latencyMs.p95)}`),
  ]);
}

function describeComparison(comparison: Comparison): string {
  const { difference, interval, pValue, costRatio, latencyDifferenceMs: delayMs } = comparison;
  const chance = pValue < 0.001 ? "p < 0.001" : `p = ${pValue.toFixed(3)}`;
  const verdict =
    pValue < SIGNIFICANCE
      ? `B is accepted ${difference > 0 ? "more" : "less"} often than A.`
      : "These cases do not show that either is accepted more often.";
  return [
    `B against A: ${points(difference)} points (95% interval ${interval.map(points).join(" to ")}; exact paired test ${chance}).`,
    verdict,
    costRatio !== null &&
      `An accepted outcome costs ${Number(costRatio.toPrecision(3))} times as much with B.`,
    delayMs &&
      `On the median case, B is ${duration(Math.abs(delayMs))} ${delayMs > 0 ? "slower" : "faster"}.`,
  ]
    .filter(Boolean)
    .join("\n");
}

/** An eval's result for a person, with what to type next. */
export function describeEval(report: EvalReport): string {
  const { key, db, cases, repeats, variants, comparison, trials } = report;
  const letterOf = ({ variant }: Trial): string[] =>
    comparison ? [LETTERS[variants.findIndex(({ name }) => name === variant)] ?? ""] : [];
  const misses = trials.filter(({ outcome }) => outcome !== "accepted");
  const reused = trials.filter((trial) => trial.reused).length;
  const example = misses.find(({ run }) => run)?.run;
  const heading = [
    `${key}: ${counted(cases, "case")}${repeats > 1 ? `, ${repeats} times each` : ""}`,
    reused > 0 && `${reused} of ${counted(trials.length, "run")} came from an earlier eval with this key.`,
    ...variants.map(
      ({ name, models }, index) =>
        `${comparison ? `${LETTERS[index]}: ` : ""}${name}${models.length > 0 ? ` (called ${models.join(", ")})` : ""}`,
    ),
  ];
  const changes = (comparison?.changed ?? []).map(({ case: id, accepted: [a, b] }) => [
    oneLine(id, 40),
    b > a ? "better with B" : "worse with B",
    repeats > 1 ? `${a}/${repeats} to ${b}/${repeats}` : "",
  ]);
  const missed = misses.map((trial) => [
    oneLine(trial.case, 40),
    ...letterOf(trial),
    trial.outcome.replace("_", " "),
    trial.run ?? "",
    oneLine(trial.reason ?? ""),
  ]);
  return [
    heading.filter(Boolean).join("\n"),
    figuresOf(variants),
    Object.keys(variants[0]?.scorers ?? {}).length === 0 &&
      "There are no scorers, so every run that ends done is accepted.",
    comparison && describeComparison(comparison),
    changes.length > 0 && listed("Changed:", changes),
    missed.length > 0 && listed("Not accepted:", missed),
    misses.some(({ outcome, reason }) => outcome === "waiting" && reason?.startsWith("review ")) &&
      "Reviews were left waiting. --approve approves them unread.",
    example && db !== ":memory:" && `Every step of one: ${hinting(db)("trace", example)}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}
