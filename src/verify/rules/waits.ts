import type { Rule } from "../rule.ts";

export const WAIT_RULES: Rule[] = [
  {
    name: "signal-delivered-once",
    guarantee: "durable",
    on: {
      "signal.received": ({ name, key }, { trail }) =>
        key !== undefined &&
        trail.signalKeys.has(`${name}:${key}`) &&
        `The signal with the key ${key} was taken in twice.`,
      "wait.closed": ({ taken = [] }, { trail, stay }) => {
        const wrong = taken.find((number) => !stay?.wait?.signals.includes(trail.signals.get(number) ?? ""));
        return (
          wrong !== undefined && `It took signal ${wrong}, which was spent, never came, or has another name.`
        );
      },
    },
  },
  {
    name: "wait-ends-for-cause",
    guarantee: "explicit joins",
    on: {
      "wait.rang": ({ at }, { stay }) =>
        !((stay?.wait?.timer?.at ?? Infinity) <= at) && "Its timer rang early.",
      "wait.closed": ({ reason, taken = [], at }, { stay }) => {
        if (!stay?.wait || stay.node.kind !== "wait") return "A wait that was not open was closed.";
        const { signals, timer, rung, deadline = Infinity } = stay.wait;
        if (reason !== "met")
          return reason === "expired" && deadline > at && "It expired before its deadline.";
        const met =
          stay.node.for === "first"
            ? taken.length === 1 || (taken.length === 0 && rung)
            : taken.length === signals.length && (rung || !timer);
        return (
          !met &&
          `It ended without the ${stay.node.for === "first" ? "one thing" : "things"} that it waited for.`
        );
      },
      "node.entered": (_, { stay }) => stay?.wait !== undefined && "It was left with its wait open.",
    },
  },
];
