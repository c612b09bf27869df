import type { ReactNode } from "react";
import type { UsageReport } from "../../src/client/index.ts";
import { counted, dollars, number, percent } from "../format.ts";
import { Bar, Card, Legend, type Segment, Table } from "../parts/layout.tsx";
import { Callout, Empty } from "../parts/states.tsx";

interface Cause {
  cause: string;
  tokens: number;
  usd: number;
  parts: Segment[];
}

/** The input's causes and the output, largest first. */
export function causesOf({ causes, output, outputUsd }: UsageReport): Cause[] {
  const rows = causes.map(
    ({ cause, first, again, usd }): Cause => ({
      cause,
      tokens: first + again,
      usd,
      parts: [
        ["first", first, `${number(first)} new`],
        ["again", again, `${number(again)} sent again`],
      ],
    }),
  );
  rows.push({ cause: "output", tokens: output, usd: outputUsd, parts: [["output", output, number(output)]] });
  return rows.filter(({ tokens }) => tokens > 0).sort((a, b) => b.tokens - a.tokens);
}

/** A price that is not known is never shown as zero. */
export function costOf({ usd, unpricedCalls, unreported }: UsageReport): string {
  if (unpricedCalls + unreported === 0) return dollars(usd);
  return usd > 0 ? `${dollars(usd)} or more` : "Price unknown";
}

export function Cost({ usage }: { usage: UsageReport }): ReactNode {
  const { tokens, usd, resent, cached, input, estimated, unpricedCalls, unreported, models, nodes } = usage;
  const causes = causesOf(usage);
  const priced = (amount: number): string =>
    amount === 0 && unpricedCalls > 0 ? "unknown" : dollars(amount);
  const doubts = [
    unpricedCalls > 0 && `The price of ${counted(unpricedCalls, "call")} is not known.`,
    estimated > 0 &&
      `${number(estimated)} tokens are estimates, for calls that were cut off or reported no usage.`,
    unreported > 0 &&
      `${counted(unreported, "attempt")} by a worker reported no usage, which is not the same as none.`,
  ].filter(Boolean);
  const doubt = doubts.length > 0 && <Callout tone="plain">{doubts.join(" ")}</Callout>;
  if (causes.length === 0) return doubt || <Empty icon="budget" title="No model was called" />;
  const dearest = Math.max(...causes.map((cause) => cause.usd));
  return (
    <div className="stack">
      {resent > tokens / 2 && (
        <Callout
          tone="warn"
          title={`${percent(resent, tokens)} of the tokens were history, sent again on later turns`}
        >
          To spend less, lower the agent's <code>contextTokens</code>, <code>maxResultBytes</code> or{" "}
          <code>maxTurns</code>.
        </Callout>
      )}
      {doubt}
      <Card title="Tokens and cost by cause" aside={`${percent(cached, input)} of the input was cached`}>
        <Legend
          entries={[
            ["first", "New input"],
            ["again", "Sent again"],
            ["output", "Output"],
          ]}
        />
        <Table headings={["Cause", "Share of tokens", ">Tokens", "Share of cost", ">Cost"]}>
          {causes.map((row) => (
            <tr key={row.cause}>
              <th scope="row">{row.cause}</th>
              <td className="chart">
                <Bar parts={row.parts} whole={causes[0]?.tokens ?? 0} />
              </td>
              <td className="amount">{number(row.tokens)}</td>
              <td className="chart narrow">
                <Bar parts={[["money", row.usd, percent(row.usd, usd)]]} whole={dearest} />
              </td>
              <td className="amount">{priced(row.usd)}</td>
            </tr>
          ))}
        </Table>
      </Card>
      <div className="halves">
        {[
          {
            title: "Node",
            rows: nodes
              .filter((row) => row.tokens + row.calls > 0)
              .map((row) => ({ ...row, name: row.node })),
          },
          { title: "Model", rows: models.map((row) => ({ ...row, name: row.model })) },
        ].map(({ title, rows }) => (
          <Card key={title} title={`By ${title.toLowerCase()}`}>
            <Table headings={[title, ">Calls", ">Tokens", ">Cost"]}>
              {rows.map((row) => (
                <tr key={row.name}>
                  <th scope="row">{row.name}</th>
                  <td className="amount">{number(row.calls)}</td>
                  <td className="amount">{number(row.tokens)}</td>
                  <td className="amount">{priced(row.usd)}</td>
                </tr>
              ))}
            </Table>
          </Card>
        ))}
      </div>
    </div>
  );
}
