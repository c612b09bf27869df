// Against the experts' levels of Moon et al. 2019, PLOS ONE 14(9). The rules were tuned on the even lines alone.
import { join } from "node:path";
import { createRuntime } from "keelson";
import { readTable } from "keelson/documents";
import { BIASES } from "../../examples/triage/rules.ts";
import triage from "../../examples/triage/workflow.ts";
import { approved, percent, target } from "./targets.ts";

const DEFAULT_BIAS = "high";

export async function measure(data: string): Promise<void> {
  const file = join(data, "triage/ktas.csv");
  const reading = await readTable(file);
  if (reading.status === "unread") throw new Error(`Cannot read ${file}: ${reading.reason}.`);
  const all = reading.table.rows;
  const parts = {
    tuning: all.filter(({ line }) => line % 2 === 0),
    "held out": all.filter(({ line }) => line % 2 === 1),
    all,
  };

  const table: Record<string, object> = {};
  for (const bias of ["nurses", ...BIASES] as const) {
    const levels = new Map<string, number>();
    if (bias !== "nurses") {
      const runtime = await createRuntime({ db: ":memory:" });
      const { opinions, unassessed } = await approved(
        runtime,
        await runtime.run(triage, { visits: file, bias }),
      );
      await runtime.close();
      for (const { id, level } of opinions) levels.set(id, level);
      if (bias === DEFAULT_BIAS)
        target(`${opinions.length} of ${all.length} visits assessed`, unassessed.length === 0);
    }
    for (const [part, rows] of Object.entries(parts)) {
      const errors = rows.map(
        ({ line, fields }) =>
          (levels.get(`line ${line}`) ?? Number(fields.KTAS_RN)) - Number(fields.KTAS_expert),
      );
      const [under = 1, over = 1] = [1, -1].map(
        (sign) => errors.filter((error) => error * sign > 0).length / rows.length,
      );
      table[bias] = { ...table[bias], [`${part}: under / over`]: `${percent(under)} / ${percent(over)}` };
      if (bias !== DEFAULT_BIAS || part === "tuning") continue;
      target(`${part}: under-triage ${percent(under)}, at most 5.5%`, under <= 0.055);
      target(`${part}: over-triage ${percent(over)}, at most 18%`, over <= 0.18);
    }
  }
  console.table(table);
}
