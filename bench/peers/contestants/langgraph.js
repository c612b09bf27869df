import {
  Annotation,
  Command,
  DeltaValue,
  END,
  interrupt,
  Send,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { z } from "zod";
import { act, piece, range } from "../deeds.js";

async function saverFor({ file, url }) {
  if (!url) return (await import("@langchain/langgraph-checkpoint-sqlite")).SqliteSaver.fromConnString(file);
  const saver = (await import("@langchain/langgraph-checkpoint-postgres")).PostgresSaver.fromConnString(url);
  await saver.setup();
  return saver;
}

export async function open(place) {
  const checkpointer = await saverFor(place);
  const Count = Annotation.Root({ count: Annotation() });
  const config = (thread_id = crypto.randomUUID()) => ({
    configurable: { thread_id },
    durability: "sync",
    recursionLimit: 1e6,
  });
  const running = (graph, read = ({ count }) => count) => {
    const compiled = graph.compile({ checkpointer });
    return async (count = 0) => read(await compiled.invoke({ count }, config()));
  };
  const increment = ({ count }) => ({ count: count + 1 });
  const adding = (steps) => {
    const graph = new StateGraph(Count);
    for (const step of range(steps))
      graph.addNode(`n${step}`, increment).addEdge(step === 0 ? START : `n${step - 1}`, `n${step}`);
    return running(graph);
  };
  const looping = (State, node, steps) =>
    new StateGraph(State)
      .addNode("pass", node)
      .addEdge(START, "pass")
      .addConditionalEdges("pass", ({ count }) => (count < steps ? "pass" : END));
  const acting = (before) =>
    new StateGraph(Count)
      .addNode("before", before)
      .addNode("act", ({ count }) => ({ count: act(count) }))
      .addEdge(START, "before")
      .addEdge("before", "act")
      .compile({ checkpointer });
  const paused = () => acting(() => void interrupt("Approve?"));
  return {
    chain: (steps) => running(looping(Count, increment, steps)),
    distinct: adding,
    five: () => adding(5),
    fanOut: (branches) =>
      running(
        new StateGraph(Annotation.Root({ count: Annotation({ reducer: (a, b) => a + b, default: () => 0 }) }))
          .addNode("branch", increment)
          .addConditionalEdges(START, () => range(branches).map((count) => new Send("branch", { count }))),
      ),
    growth(steps) {
      // Its beta delta channel takes a fortieth of the room that its usual one does.
      const list = new DeltaValue(
        z.array(z.string()).default(() => []),
        {
          inputSchema: z.string(),
          reducer: (current, writes) => [...current, ...writes],
        },
      );
      const State = new StateSchema({ count: z.number(), list });
      return running(
        looping(State, (state) => ({ ...increment(state), list: piece() }), steps),
        (state) => state.list.length,
      );
    },
    effect: (key, again) => acting(() => ({})).invoke(again ? null : { count: key }, config(key)),
    pause: (key) => paused().invoke({ count: key }, config(key)),
    async resumer(key) {
      const graph = paused();
      await graph.getState(config(key));
      return () => graph.invoke(new Command({ resume: true }), config(key));
    },
    close: () => (place.url ? checkpointer.end() : checkpointer.db.close()),
  };
}
