import type { Rule } from "../rule.ts";

export const EFFECT_RULES: Rule[] = [
  {
    name: "intent-first",
    guarantee: "honest effects",
    on: {
      "effect.intended": ({ key }, { trail, stay }) => {
        if (stay?.node.kind !== "effect" || stay.effect) return "An intent was recorded where none was due.";
        return trail.keys.has(key) && `The key ${key} belongs to an earlier effect.`;
      },
      "effect.sending": (_, { stay }) =>
        (!stay?.effect || stay.effect.settled) && "It was sent with no open intent.",
    },
  },
  {
    name: "no-blind-resend",
    guarantee: "honest effects",
    on: {
      "effect.sending": (_, { stay }) => {
        const [earlier] = stay?.effect?.doubtful ?? [];
        return (
          earlier !== undefined &&
          !stay?.effect?.intent.idempotent &&
          `It was sent again, though attempt ${earlier} may have landed and the target does not deduplicate.`
        );
      },
      "effect.cleared": ({ source }, { stay }) =>
        (source === "person" ? stay?.effect?.resolution !== "absent" : stay?.result?.label !== "never") &&
        "It was taken not to have happened, with no proof and no word from a person.",
    },
  },
  {
    name: "outcome-has-grounds",
    guarantee: "honest effects",
    on: {
      "effect.rejected": (_, { stay }) => {
        const [earlier] = stay?.effect?.doubtful ?? [];
        return (
          earlier !== undefined &&
          `It is said not to have happened, though attempt ${earlier} may have landed.`
        );
      },
      "effect.confirmed": ({ key, source, reused }, { trail, stay }) => {
        const grounds = {
          response: stay?.effect?.answered,
          lookup: stay?.result?.label === "found",
          person: stay?.effect?.resolution === "happened",
        };
        const shown = reused
          ? trail.fork?.sent.some((sent) => sent.key === key && sent.receipt)
          : grounds[source];
        return !shown && `It is confirmed by a ${source} that the journal does not hold.`;
      },
      "effect.resolved": ({ id }, { stay }) =>
        stay?.effect?.waiting !== id && "It was resolved while it was not waiting to be.",
      "effect.abandoned": (_, { stay }) =>
        stay?.effect?.resolution !== "abandon" && "It was abandoned, and no person asked for that.",
    },
  },
  {
    name: "one-holder",
    guarantee: "one owner",
    on: {
      "effect.acquired": (_, { trail, stay }) => {
        const resource = stay?.effect?.intent.resource ?? "";
        return trail.holders.has(resource) && `It took "${resource}" while another effect held it.`;
      },
      "effect.sending": (_, { stay }) =>
        stay?.effect?.intent.resource !== undefined &&
        !stay.effect.holds &&
        `It was sent without holding "${stay.effect.intent.resource}".`,
    },
  },
];
