import { contextTriage } from "keelson/patterns";
import { type Item, type Stage, stage } from "../item.ts";

export default (parameters: { tokens: number }): Stage =>
  stage(
    contextTriage<Item>("context", {
      ...parameters,
      query: ({ text }) => text,
      sources: [
        { name: "policy", priority: "P0", text: "Never promise a date." },
        { name: "leaks", priority: "P1", file: "knowledge/leaks.md" },
        { name: "rent", priority: "P1", file: "knowledge/rent.md" },
        { name: "payroll", priority: "P3" },
      ],
    }).workflow,
    (item) => item,
    ({ prefix, body }) => `${prefix}\n${body}`,
  );
