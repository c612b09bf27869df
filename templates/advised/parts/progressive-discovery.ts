import { folderSource, progressiveDiscovery } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";

export default (parameters: { maxCycles: number; breadth: number }): Stage =>
  stage(
    progressiveDiscovery("discovery", { ...parameters, source: folderSource("knowledge") }),
    ({ text }) => text,
    ({ items }) => items.map(({ id }) => id).join(", ") || "nothing found",
  );
