import { randomBytes } from "node:crypto";
import { sha256 } from "../values/digest.ts";

export interface Ids {
  traceId: string;
  spanId: string;
}

// A command may hold two copies of this module: its own, and the one that a user's file imports.
const NEXT = Symbol.for("keelson.nextSpan");
const shared = globalThis as { [NEXT]?: Ids };

/**
 * The `idGenerator` for your tracer provider. Keelson's spans get ids that follow from their run, so that any process
 * can add to its trace. All other spans get random ones.
 */
export const runIds = {
  generateTraceId: (): string => shared[NEXT]?.traceId ?? randomBytes(16).toString("hex"),
  generateSpanId(): string {
    const ids = shared[NEXT];
    // The SDK asks for a span's id, then its trace's, and then calls processors, which may start spans of their own.
    if (!ids?.spanId) return randomBytes(8).toString("hex");
    shared[NEXT] = { ...ids, spanId: "" };
    return ids.spanId;
  },
};

/** The trace of a root run, and one span in it. */
export function idsOf(run: string, span = `${run}/`): Ids {
  return { traceId: sha256(run).slice(0, 32), spanId: sha256(span).slice(0, 16) };
}

/** OpenTelemetry's API takes no ids, so they reach the SDK this way while `start` runs. */
export function withIds<T>(ids: Ids, start: () => T): T {
  shared[NEXT] = ids;
  try {
    return start();
  } finally {
    shared[NEXT] = undefined;
  }
}
