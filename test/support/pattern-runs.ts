import { describeExploration, explore, testRuntime } from "keelson/testing";
import { expect, onTestFinished } from "vitest";
import { gate, untilAborted } from "./scratch.ts";

/** A runtime with virtual time, whose runs are checked against the invariants when the test ends. */
export async function bench(options = {}) {
  const runtime = await testRuntime({ patience: 0, ...options });
  onTestFinished(() => runtime.close());
  return runtime;
}

export async function ran(workflow, input, options = {}) {
  return (await bench(options)).run(workflow, input);
}

/** A workflow records this pattern, which its nodes inherit, and passes exploration. */
export async function expectSound(pattern, workflow, options) {
  expect(workflow.plan.flows[0].pattern).toBe(pattern);
  const result = await explore(workflow, { bound: 1, samples: 2, ...options });
  expect(result.findings, describeExploration(result)).toEqual([]);
  expect(result.exhaustive).toBe(true);
  expect(result.endings.done).toBeGreaterThan(0);
}

/** A place at which work hangs the first time that it gets there. `reached` says when it has. */
export function snag() {
  const reached = gate();
  let met = false;
  const hang = async ({ signal }) => {
    if (met) return;
    met = true;
    reached.open();
    await untilAborted(signal);
  };
  return { reached, hang };
}

/** Runs a workflow, kills its process at the snag, and gives the result that the next process comes to. */
export async function killedAt({ reached }, workflow, input) {
  const runtime = await bench({ workflows: [workflow] });
  runtime.run(workflow, input).catch(() => {});
  await reached;
  await runtime.restart();
  return runtime.resume("run_1");
}

/** Runs a workflow, and lets time pass while it hangs at the snag. */
export async function lateAt({ reached }, time, workflow, input) {
  const runtime = await bench();
  const result = runtime.run(workflow, input);
  await reached;
  await runtime.clock.advance(time);
  return result;
}

/** What a pattern told a model: its instructions, and the data of its first message. */
export function asked({ messages }) {
  const textOf = (role) => {
    const { content } = messages.find((message) => message.role === role);
    return typeof content === "string" ? content : content.map(({ text }) => text).join("");
  };
  return { told: textOf("system"), data: JSON.parse(textOf("user")) };
}

export function fails(message) {
  return () => {
    throw new Error(message);
  };
}
