import {
  condition,
  defineSignal,
  proxyActivities,
  proxyLocalActivities,
  setHandler,
} from "@temporalio/workflow";

// Local activities are its quickest steps. A side effect belongs in a whole one.
const local = proxyLocalActivities({ startToCloseTimeout: "1m" });
const whole = proxyActivities({ startToCloseTimeout: "2s" });

export async function adding(steps, start = 0) {
  let count = start;
  for (let step = 0; step < steps; step++) count = await local.increment(count);
  return count;
}

/** In windows, since 2,000 pending activities are its limit. */
export async function fan(branches) {
  let total = 0;
  for (let from = 0; from < branches; from += 1000) {
    const window = Array.from({ length: Math.min(1000, branches - from) }, (_, index) =>
      local.increment(from + index),
    );
    for (const each of await Promise.all(window)) total += each;
  }
  return total;
}

export const effect = (key) => whole.act(key);
export const probe = (sentAt) => local.arrive(sentAt);

export async function paused(key) {
  let approved = false;
  setHandler(defineSignal("approval"), () => {
    approved = true;
  });
  await condition(() => approved);
  return whole.act(key);
}
