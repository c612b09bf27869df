import type { Duration } from "keelson";
import { approvalGate, type Gated } from "keelson/patterns";
import type { Action } from "../action.ts";
import { type Item, isUrgent } from "../item.ts";

type Parameters = { mode: "ask-always" | "rules"; approvers: { expires: Duration } };

export default (parameters: Parameters, action: Action): Gated<Item, string> =>
  approvalGate<Item, string>("approval", {
    ...parameters,
    // Under "rules", what these allow is not put to a person.
    allow: { routine: ({ text }) => !isUrgent(text) },
    action,
  });
