// The device API, and the guards round each remedy.
import { effect, Rejected, type Tool, tool } from "keelson";
import { approvalGate, blastRadiusControl } from "keelson/patterns";
import { z } from "zod";
import { PRIORITIES } from "./alerts.ts";

/** Each fault that a device can report, and the one remedy that mends it. */
export const FAULTS = {
  service: { remedy: "restart_service", statement: "A service has hung.", does: "Restarts a hung service." },
  link: { remedy: "reset_link", statement: "A link is degraded.", does: "Resets a degraded card or link." },
  memory: {
    remedy: "scrub_memory",
    statement: "Memory needs scrubbing.",
    does: "Scrubs memory that has corrected errors.",
  },
} as const;
export type Fault = keyof typeof FAULTS;
export const FAULT_NAMES = Object.keys(FAULTS) as Fault[];

export const Api = z.url({ protocol: /^https?$/ });
const Order = z.object({ api: Api, device: z.string().min(1), priority: z.enum(PRIORITIES) });
export type Order = z.infer<typeof Order>;

const READ_TIMEOUT_MS = 10_000;

function urlOf(api: string, ...path: string[]): string {
  return [api.replace(/\/$/, ""), ...path.map(encodeURIComponent)].join("/");
}

async function get(url: string): Promise<unknown> {
  const response = await fetch(url, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
  const text = await response.text();
  if (response.status === 404) return undefined;
  if (!response.ok) throw new Error(`${url} answered ${response.status}.`);
  return JSON.parse(text);
}

export async function faultsOf(api: string, device: string): Promise<string[]> {
  const status = z
    .object({ faults: z.array(z.string()) })
    .safeParse(await get(urlOf(api, "devices", device)));
  if (!status.success) throw new Error(`The device API does not know ${device}.`);
  return status.data.faults;
}

export const radius = blastRadiusControl("network", {
  limits: { actions: { max: 25, perTarget: 1, per: "1h" } },
  approvers: { role: "on call" },
});
/** These interrupt service, which scrubbing does not. */
const disruptive = radius.narrow("disruptive", { limits: { actions: { max: 10, per: "1h" } } });

function remedyFor(fault: Fault): Tool {
  const { remedy, does } = FAULTS[fault];
  // The API is not taken to deduplicate, so a remedy whose reply is lost is looked up and never sent again.
  const action = effect({
    send: async ({ api, device }: Order, { key, signal }) => {
      const request = {
        method: "POST",
        headers: { "Idempotency-Key": key },
        redirect: "manual",
        signal,
      } as const;
      const response = await fetch(urlOf(api, "devices", device, remedy), request);
      const said = `${device} answered ${response.status}. ${(await response.text()).slice(0, 200)}`;
      if ([400, 401, 403, 404, 422].includes(response.status)) throw new Rejected(said);
      if (!response.ok) throw new Error(said);
    },
    lookup: async ({ api }, { key }) =>
      (await get(urlOf(api, "remedies", key)))
        ? { status: "found", value: undefined }
        : { status: "not_found" },
    resource: ({ device }) => `device ${device}`,
  });
  const gate = approvalGate<Order, void>(remedy, {
    input: Order,
    mode: "unattended",
    allow: { minor: ({ priority }) => priority === "P3" || priority === "P4" },
    action: (fault === "memory" ? radius : disruptive).guard(`${remedy}-radius`, {
      action,
      target: ({ device }: Order) => device,
    }),
    evidence: async ({ payload: { api, device } }) =>
      !(await faultsOf(api, device)).includes(fault) || [`${device} still has the fault.`],
  });
  return tool({ description: does, workflow: gate });
}

export const remedies = Object.fromEntries(
  FAULT_NAMES.map((fault) => [FAULTS[fault].remedy, remedyFor(fault)]),
);
