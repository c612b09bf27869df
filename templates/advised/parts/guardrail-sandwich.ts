import type { Duration } from "keelson";
import { type Gated, guardrailSandwich } from "keelson/patterns";
import type { Action } from "../action.ts";
import type { Item } from "../item.ts";

export default (parameters: { checkTimeout: Duration }, action: Action): Gated<Item, string> =>
  guardrailSandwich<Item, string>("guardrails", {
    ...parameters,
    before: { studied: ({ notes }) => notes.length > 0 || ["Nothing was found out about it."] },
    after: { written: ({ value }) => value !== undefined || ["Nothing says where it went."] },
    action,
  });
