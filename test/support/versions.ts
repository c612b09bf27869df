import { signal, workflow } from "keelson";

// Parts from which tests of migration build the versions of a workflow.

export const ACCEPT = { evidence: () => true };

export function world() {
  const log = [];
  const note = (name) => () => log.push(name) && name;
  const drafted = workflow("post").step("draft", note("draft"));
  const posting = (chain, name = "sent", requires = ["editor"]) =>
    chain.effect(name, note(name), { of: "draft", requires }).done(() => "done", ACCEPT);
  return { log, note, drafted, posting, reviewed: drafted.review("editor", { of: "draft" }) };
}

export async function approve(runtime, { id, waiting: [{ id: review, digest }] }) {
  await runtime.approve(review, { digest, by: "editor" });
  return runtime.resume(id);
}

export const pause = (chain, name = "pause") => chain.wait(name, { go: signal() });

export async function release(runtime, id) {
  await runtime.signal(id, "go");
  return runtime.resume(id);
}
