import { createRuntime, List, mailbox, workflow } from "../../../dist/index.js";
import { act, arrive, piece, range, sum } from "../deeds.js";

const accepted = { evidence: () => true };

function adding(name, steps) {
  let flow = workflow(name);
  for (const step of range(steps))
    flow = flow.step(`n${step}`, (scope) => scope[step === 0 ? "input" : `n${step - 1}`] + 1);
  return flow.done((scope) => scope[`n${steps - 1}`]);
}

const looping = (name, max, start, body, count) =>
  workflow(name)
    .loop("last", start, body, { until: (value) => count(value) === max, max })
    .done(({ last }) => count(last));

/** As keelson.config.ts has them. */
function mailboxes() {
  const probe = (name) => mailbox({ workflow: workflow(name).done(({ input }) => arrive(input)) });
  return Object.fromEntries(range(8).map((index) => [`box${index}`, probe(`box${index}`)]));
}

export async function open({ file, url, sync }, { queues }) {
  const runtime = await createRuntime({
    db: url ?? file,
    sync,
    ...(queues ? { mailboxes: mailboxes() } : {}),
  });
  const running = (flow) => async (input) => (await runtime.run(flow, input)).output;
  const paused = () =>
    workflow("paused")
      .review("approved", { of: "input" })
      .effect("acted", act, { of: "input", requires: ["approved"] })
      .done(() => 1, accepted);
  let turn = 0;
  return {
    chain: (steps) =>
      running(
        looping(
          "chain",
          steps,
          () => 0,
          (count) => count + 1,
          Number,
        ),
      ),
    distinct: (steps) => running(adding("distinct", steps)),
    five: () => running(adding("five", 5)),
    fanOut: (branches) =>
      running(
        workflow("fan")
          .map(
            "all",
            () => range(branches),
            (item) => item + 1,
            { concurrency: branches },
          )
          .done(({ all }) => sum(all.results)),
      ),
    growth: (steps) =>
      running(
        looping(
          "growth",
          steps,
          () => List.of(),
          (list) => list.append(piece()),
          ({ length }) => length,
        ),
      ),
    effect: (key) =>
      runtime.run(
        workflow("effect")
          .effect("acted", act, { of: "input" })
          .done(() => 1, accepted),
        key,
        { key },
      ),
    pause: (key) => runtime.run(paused(), key, { key }),
    async resumer(key) {
      const flow = paused();
      const { waiting } = await runtime.run(flow, key, { key });
      return async () => {
        await runtime.approve(waiting[0].id, { digest: waiting[0].digest });
        await runtime.run(flow, key, { key });
      };
    },
    submit: (sentAt) => runtime.submit(`box${turn++ % 8}`, sentAt),
    close: () => runtime.close(),
  };
}
