import { stored } from "./stored.ts";

const chosen = stored("theme");

export function applyTheme(): void {
  document.documentElement.dataset.theme = chosen.get() ?? "system";
}

/** Changes between light and dark. Coming back to the system's own theme follows the system again. */
export function toggleTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (chosen.get() ?? system) === "dark" ? "light" : "dark";
  chosen.set(next === system ? undefined : next);
  applyTheme();
}
