import type { ModelChoice } from "../ports/model.ts";

/** Names a model, or a list of fallbacks, without its keys or settings. */
export function nameOfModel(choice: ModelChoice): string {
  if (typeof choice === "string") return choice;
  if ("specificationVersion" in choice) return `${choice.provider}:${choice.modelId}`;
  return "model" in choice ? nameOfModel(choice.model) : choice.map(nameOfModel).join(", ");
}
