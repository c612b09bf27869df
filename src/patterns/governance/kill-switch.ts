import { z } from "zod";
import { type Context, KeelsonError, type Memory, type Workflow, workflow } from "../../index.ts";
import { type Approvers, signOff } from "./gate/sign-off.ts";

/** A kill switch that is on. */
export interface Halt {
  level: string;
  reason: string;
  at: number;
  /** The run that threw it. */
  run: string;
}

const Request = z.object({ reason: z.string().trim().min(1), by: z.string().trim().min(1).optional() });

function switches(shared: Pick<Context, "memory">): Memory<Halt> {
  return shared.memory("kill-switches");
}

/** The outermost halt among some levels. */
export async function haltAmong(
  levels: readonly { path: string }[],
  shared: Pick<Context, "memory">,
): Promise<Halt | undefined> {
  return (await Promise.all(levels.map(({ path }) => switches(shared).get(path)))).find(Boolean);
}

/** Anyone may stop a level at once. Only a person can start it again. */
export function killSwitch(
  level: string,
  pattern: string,
  approvers: Approvers<unknown>,
): {
  halt: Workflow<{ reason: string }, Halt>;
  resume: Workflow<{ reason: string; by?: string }, { lifted: Halt }>;
} {
  const name = level.replaceAll("/", "-");
  const halt = workflow(`${name}-halt`, { input: Request, pattern }).done(({ input: { reason } }, context) =>
    switches(context).update(level, () => ({ level, reason, at: context.now(), run: context.run })),
  );
  const asked = workflow(`${name}-resume`, { input: Request, pattern })
    .step("request", async ({ input }, context) => {
      const lifts = await switches(context).get(level);
      if (!lifts) throw new KeelsonError("not_open", `The kill switch of "${level}" is not on.`);
      return { ...input, lifts };
    })
    .open();
  const requesters = ({ input }: { input?: unknown }): string[] => [Object(input).by ?? []].flat();
  const resume = signOff(asked, { name: "resume", of: "request", approvers, requesters }).done(
    async ({ request }, context) => {
      const { lifts } = request as { lifts: Halt };
      // The approval is of the halt that the person saw, and does not lift a later one.
      const left = await switches(context).update(level, (now) => (now?.run === lifts.run ? undefined : now));
      if (left)
        throw new KeelsonError("unauthorized", `"${level}" was halted again meanwhile: ${left.reason}`);
      return { lifted: lifts };
    },
  );
  return { halt, resume };
}
