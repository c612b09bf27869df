import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { FAULT_NAMES, FAULTS, type Fault } from "./devices.ts";

export interface Simulator {
  url: string;
  /** Every remedy that ran. It does not deduplicate, so one that was sent twice is here twice. */
  ran: { key: string; device: string; remedy: string }[];
  inject(device: string, fault: Fault): void;
  /** While set, a remedy runs and its reply is lost. */
  losesReplies: boolean;
  close(): Promise<void>;
}

/** Pretend devices, on a free port of the loopback interface. */
export async function startSimulator(): Promise<Simulator> {
  const faults = new Map<string, Set<Fault>>();
  const server = createServer((request, response) => {
    const answer = (status: number, body: unknown = {}): void =>
      void response.writeHead(status).end(JSON.stringify(body));
    let path: string[];
    try {
      path = (request.url ?? "").split("/").map(decodeURIComponent);
    } catch {
      return answer(400);
    }
    const [, kind, name = "", remedy = ""] = path;
    if (kind === "remedies") return answer(simulator.ran.some(({ key }) => key === name) ? 200 : 404);
    if (kind === "devices" && request.method === "GET")
      return answer(200, { faults: [...(faults.get(name) ?? [])] });
    const fault = FAULT_NAMES.find((each) => FAULTS[each].remedy === remedy);
    if (kind !== "devices" || request.method !== "POST" || !fault) return answer(404);
    simulator.ran.push({ key: String(request.headers["idempotency-key"]), device: name, remedy });
    faults.get(name)?.delete(fault);
    return simulator.losesReplies ? void response.destroy() : answer(200);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const simulator: Simulator = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    ran: [],
    losesReplies: false,
    inject: (device, fault) => void faults.set(device, (faults.get(device) ?? new Set<Fault>()).add(fault)),
    close: async () => {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
  return simulator;
}
