import { type BlastRadiusOptions, blastRadiusControl, type Gated } from "keelson/patterns";
import type { Action } from "../action.ts";
import type { Item } from "../item.ts";

export default (parameters: BlastRadiusOptions, action: Action): Gated<Item, string> =>
  blastRadiusControl("radius", parameters).guard<Item, string>("capped", { action });
