import { diagramOf } from "../graph/diagram.ts";
import { toDot, toMermaid } from "../graph/diagram-formats.ts";
import type { Invocation } from "./invocation.ts";
import { loadWorkflowFile } from "./workflow-file.ts";

export interface GraphFlags {
  format: "mermaid" | "dot";
}

export async function graph({ terminal }: Invocation, file: string, { format }: GraphFlags): Promise<number> {
  // The result is piped to other programs, so what the file prints as it loads must stay out of it.
  process.stdout.write = process.stderr.write.bind(process.stderr) as typeof process.stdout.write;
  const { workflow } = await loadWorkflowFile(file);
  const text = (format === "dot" ? toDot : toMermaid)(diagramOf(workflow.plan));
  terminal.result({ workflow: workflow.name, format, text }, () => text);
  return 0;
}
