import { workflow } from "keelson";
import { vi } from "vitest";
import { z } from "zod";
import { untilAborted } from "./scratch.ts";

// Small workflows and nodes that several files of tests build on.

export const accepted = { evidence: () => true };
export const quickly = { attempts: 3, delay: 1 };
export const lost = () => Promise.reject(new Error("connection reset"));
export const sending = (action, options = {}, done = accepted) =>
  workflow("flow")
    .effect("sent", action, { of: "input", retry: quickly, ...options })
    .done(({ sent }) => sent, done);

export function publishing(review = {}) {
  const send = vi.fn();
  const check = vi.fn((text) => !text.includes("bad") || ["it says bad"]);
  const flow = workflow("flow")
    .step("draft", (_, { rework }) => (rework ? `redone: ${rework.issues[0].message}` : "first"))
    .validate("clean", { of: "draft", check })
    .review("editor", { of: "draft", edit: z.string().min(1), role: "editor", ...review })
    .effect("sent", (text) => send(text), { of: "draft", requires: ["clean", "editor"] })
    .done(({ editor }) => editor, accepted);
  return { flow, send, check };
}

export const hang = (_, { signal }) => untilAborted(signal);
export const broken = () => {
  throw new RangeError("broken");
};
export const joining = (branches, options?) =>
  workflow("flow")
    .parallel("found", branches, options)
    .done(({ found }) => found);

export const sum = workflow("sum")
  .step("a", ({ input }) => input + 1)
  .step("b", ({ a }) => a + 1)
  .done(({ b }) => b);

export const doing = (name, work) =>
  workflow(name)
    .step("work", ({ input }, context) => work(input, context))
    .done(({ work }) => work);
export const all = (runtime, tasks) => Promise.all(tasks.map(({ id }) => runtime.resume(id)));

export async function submitEach(runtime, mailbox, inputs, options = () => ({})) {
  const tasks = [];
  for (const input of inputs) tasks.push(await runtime.submit(mailbox, input, options(input)));
  return tasks;
}

export const statuses = ({ branches }) =>
  Object.fromEntries(branches.map(({ name, status }) => [name, status]));
