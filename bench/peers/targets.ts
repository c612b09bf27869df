import { WORKLOADS } from "./workloads.ts";

const times = (ratio) => ({ says: `${ratio} times the best peer`, met: ({ lead }) => lead >= ratio });
const atMost = (limit) => ({ says: `at most ${limit}`, met: ({ figure }) => figure <= limit });
const AHEAD = { says: "ahead of every peer", met: ({ lead }) => lead > 1 };

/** For each row of a workload, what Keelson must reach on SQLite and on PostgreSQL. */
const MUST = {
  chain: [[times(3), times(2)]],
  distinct: [[times(3), times(2)]],
  throughput: [[times(5), times(3)]],
  fanout: [[times(4), AHEAD]],
  growth: [[atMost(1.5), AHEAD]],
  cold: [[times(2), AHEAD]],
  idle: [
    [atMost(25), AHEAD],
    [atMost(1), atMost(1)],
  ],
  pickup: [
    [atMost(5), AHEAD],
    [atMost(22), AHEAD],
  ],
  killed: [[atMost(1), atMost(1)]],
  raced: [[atMost(0), atMost(0)]],
};

/** On SQLite the best of all peers counts, and on PostgreSQL the best of those that need a server. */
export function verdictsOf(figures, entrants) {
  return Object.entries(figures).flatMap(([workload, byEntrant]) =>
    (MUST[workload] ?? []).flatMap((targets, row) =>
      entrants
        .filter(({ ours }) => ours)
        .map(({ name, league }) => {
          const { rows, more } = WORKLOADS[workload];
          const peers = entrants
            .filter((peer) => !peer.ours && !peer.aside && (league === "sqlite" || peer.league !== "sqlite"))
            .flatMap((peer) => byEntrant[peer.name]?.[row] ?? []);
          const figure = byEntrant[name]?.[row];
          const lead =
            peers.length === 0 ? undefined : more ? figure / Math.max(...peers) : Math.min(...peers) / figure;
          const { says, met } = targets[league === "sqlite" ? 0 : 1];
          const comparable = lead !== undefined || says.startsWith("at most");
          return {
            row: rows[row],
            name,
            must: says,
            figure,
            lead,
            met: comparable ? met({ figure, lead }) : undefined,
          };
        }),
    ),
  );
}
