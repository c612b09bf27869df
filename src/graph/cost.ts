/** An upper bound on one measure. It is also at most `free`, plus `perCall` for each call that a budget counts. */
export interface Bound {
  most: number;
  free: number;
  perCall: number;
  /** The maps that make `most` infinite. */
  maps: readonly string[];
}

/** Bounds by measure. An absent measure is zero. Each is a bound by itself, so two may come from different paths. */
export type Cost = ReadonlyMap<string, Bound>;

const ZERO: Bound = { most: 0, free: 0, perCall: 0, maps: [] };

/** Nothing done without end is still nothing. */
function product(a: number, b: number): number {
  return a === 0 || b === 0 ? 0 : a * b;
}

function each(cost: Cost, change: (bound: Bound) => Bound): Cost {
  return new Map([...cost].map(([measure, bound]) => [measure, change(bound)]));
}

function merge(costs: readonly Cost[], combine: (a: number, b: number) => number): Cost {
  const merged = new Map<string, Bound>();
  for (const cost of costs) {
    for (const [measure, bound] of cost) {
      const other = merged.get(measure) ?? ZERO;
      merged.set(measure, {
        most: combine(bound.most, other.most),
        free: combine(bound.free, other.free),
        perCall: Math.max(bound.perCall, other.perCall),
        maps: bound.maps.length > 0 ? [...new Set([...other.maps, ...bound.maps])] : other.maps,
      });
    }
  }
  return merged;
}

export function costOf(amounts: Record<string, number>): Cost {
  return new Map(Object.entries(amounts).map(([measure, most]) => [measure, { ...ZERO, most, free: most }]));
}

export function allOf(costs: readonly Cost[]): Cost {
  return merge(costs, (a, b) => a + b);
}

export function worstOf(costs: readonly Cost[]): Cost {
  return merge(costs, Math.max);
}

export function repeated(cost: Cost, times: number): Cost {
  if (times === 0) return new Map();
  return each(cost, (bound) => ({
    ...bound,
    most: product(bound.most, times),
    free: product(bound.free, times),
  }));
}

/** Once for each item of a list that is known only at run time. */
export function mappedBy(map: string, cost: Cost): Cost {
  return each(repeated(cost, Infinity), (bound) =>
    bound.most === 0 ? bound : { ...bound, maps: [...new Set([map, ...bound.maps])] },
  );
}

/** Work that starts only after one call has been reserved for it. */
export function paidFor(cost: Cost): Cost {
  return each(cost, (bound) => ({
    ...bound,
    free: 0,
    perCall: Math.min(bound.most, Math.max(bound.free, bound.perCall)),
  }));
}

function atMost(bound: Bound, limit: number): Bound {
  if (limit >= bound.most) return bound;
  return { most: limit, free: Math.min(bound.free, limit), perCall: bound.perCall, maps: [] };
}

export function withinCalls(cost: Cost, calls: number): Cost {
  return each(cost, (bound) => atMost(bound, bound.free + product(bound.perCall, calls)));
}

export function capped(cost: Cost, measure: string, limit: number): Cost {
  return new Map([...cost, [measure, atMost(cost.get(measure) ?? ZERO, limit)]]);
}
