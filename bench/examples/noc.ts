// Against the operators' labels of BGL_2k.log, from Loghub (Zhu et al., ISSRE 2023).
// The rules were written with the first 1,000 lines in view.
import { join } from "node:path";
import { playShift, stage } from "../../examples/noc/shift.ts";
import { startSimulator } from "../../examples/noc/simulator.ts";
import { linesOf } from "../../examples/noc/workflow.ts";
import { target } from "./targets.ts";

const TUNING_LINES = 1000;

export async function measure(data: string, scratch: string): Promise<void> {
  const labelled = (await linesOf(join(data, "logs/BGL_2k.log"))).filter(Boolean);
  const kindAt = (line: number): string => labelled[line - 1]?.split(" ", 1)[0] ?? "-";
  const lines = labelled.map((text) => text.slice(text.indexOf(" ") + 1));
  const simulator = await startSimulator();
  stage(lines, simulator);
  const started = performance.now();
  const shift = await playShift(lines, { db: join(scratch, "noc.db"), devices: simulator.url }).finally(
    simulator.close,
  );
  console.log(
    `${shift.incidents.length} incidents in ${Math.round((performance.now() - started) / 1000)} s. Workers: ${shift.workers}.`,
  );
  const outcomes: Record<string, number> = {};
  for (const { priority, status } of shift.incidents)
    outcomes[`${priority} ${status}`] = (outcomes[`${priority} ${status}`] ?? 0) + 1;
  console.log(outcomes);

  const statusAt = new Map(
    shift.incidents.flatMap(({ lines: folded, status }) => folded.map((line) => [line, status])),
  );
  const alerts = lines.map((_, index) => index + 1).filter((line) => kindAt(line) !== "-");
  for (const [part, isHeldOut] of [
    ["tuning", false],
    ["held out", true],
  ] as const) {
    const own = alerts.filter((line) => line > TUNING_LINES === isHeldOut);
    const paged = own.filter((line) => statusAt.get(line) === "paged").length;
    const landed = own.filter((line) => statusAt.has(line)).length;
    target(
      `${part}: ${landed} of ${own.length} labelled lines are in an incident (${paged} in one that paged)`,
      landed === own.length,
    );
  }
  const kindsOf = shift.incidents.map(({ lines: folded }) => new Set(folded.map(kindAt)));
  const mixed = kindsOf.filter((kinds) => kinds.size - Number(kinds.has("-")) > 1).length;
  target(
    `${mixed} incidents mix two kinds (${kindsOf.filter((kinds) => kinds.size > 1).length} if no label counts as a kind)`,
    mixed === 0,
  );
  target(`${shift.pages} pages, at most 150`, shift.pages <= 150);
  const grave = shift.incidents.filter(({ priority = "" }) => priority <= "P2");
  target(
    `all ${grave.length} of P1 and P2 went to a person`,
    grave.every(({ status }) => status === "paged"),
  );
  const distinct = new Set(simulator.ran.map(({ device, remedy }) => `${device} ${remedy}`)).size;
  target(
    `${simulator.ran.length} remedies ran, ${distinct} of them distinct`,
    distinct > 0 && distinct === simulator.ran.length && distinct === shift.remedies,
  );
  target(
    `${shift.unread.length} unread lines, ${shift.alarms.length} alarms ${shift.alarms[0] ?? ""}`,
    shift.unread.length + shift.alarms.length === 0,
  );
}
