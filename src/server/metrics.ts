import type { Runtime } from "../runtime/options.ts";
import { activeRuns } from "./active-runs.ts";

type Labels = Record<string, string | number>;
type Sample = [suffix: string, labels: Labels, value: number];

const BUCKETS_S = [0.005, 0.025, 0.1, 0.5, 2, 10, Infinity];

function family(name: string, type: string, help: string, samples: Sample[]): string {
  const spell = (labels: Labels): string =>
    Object.entries(labels)
      .map(
        ([label, value]) => `${label}="${String(value).replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`,
      )
      .join(",");
  const lines = samples.map(([suffix, labels, value]) => `${name}${suffix}{${spell(labels)}} ${value}\n`);
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}

async function runGauges(runtime: Runtime): Promise<Sample[]> {
  const counts = new Map<string, Sample>();
  for await (const { workflow, status } of activeRuns(runtime)) {
    const sample = counts.get(`${status} ${workflow}`) ?? ["", { workflow, status }, 0];
    sample[2]++;
    counts.set(`${status} ${workflow}`, sample);
  }
  return [...counts.values()];
}

/** Counts this server's requests, and writes them with the database's gauges in Prometheus's text format. */
export class Metrics {
  readonly #routes = new Map<string, { statuses: Map<number, number>; buckets: number[]; seconds: number }>();

  count(route: string, status: number, ms: number): void {
    const counts = this.#routes.get(route) ?? { statuses: new Map(), buckets: [], seconds: 0 };
    this.#routes.set(route, counts);
    counts.statuses.set(status, (counts.statuses.get(status) ?? 0) + 1);
    counts.buckets = BUCKETS_S.map((bound, at) => (counts.buckets[at] ?? 0) + Number(ms / 1000 <= bound));
    counts.seconds += ms / 1000;
  }

  async text(runtime: Runtime): Promise<string> {
    const routes = [...this.#routes];
    const tasks = (await runtime.mailboxes()).flatMap(({ mailbox, ...counts }) =>
      Object.entries(counts).map(([status, count]): Sample => ["", { mailbox, status }, count]),
    );
    const requests = routes.flatMap(([route, { statuses }]) =>
      Array.from(statuses, ([status, count]): Sample => ["", { route, status }, count]),
    );
    const durations = routes.flatMap(([route, { buckets, seconds }]): Sample[] => [
      ...BUCKETS_S.map(
        (bound, at): Sample => [
          "_bucket",
          { route, le: bound < Infinity ? bound : "+Inf" },
          buckets[at] ?? 0,
        ],
      ),
      ["_sum", { route }, seconds],
      ["_count", { route }, buckets.at(-1) ?? 0],
    ]);
    return [
      family("keelson_runs", "gauge", "Runs that are running or waiting.", await runGauges(runtime)),
      family("keelson_mailbox_tasks", "gauge", "Unfinished tasks in each mailbox.", tasks),
      family("keelson_http_requests_total", "counter", "Requests to this server.", requests),
      family("keelson_http_request_duration_seconds", "histogram", "Time until a response began.", durations),
    ].join("");
  }
}
