import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

const executablePath =
  process.env.CHROMIUM ??
  (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => NAMES.map((name) => join(folder, name)))
    .find(existsSync);

export function missingChromium() {
  return executablePath ? undefined : "Chromium is not on the PATH. Install it, or name it in CHROMIUM.";
}

/** The system's own Chromium, with no window. */
export async function launchChromium() {
  if (!executablePath) throw new Error(missingChromium());
  const { chromium } = await import("playwright-core");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--font-render-hinting=none"] });
}
