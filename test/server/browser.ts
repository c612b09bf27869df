import { afterAll, expect, onTestFinished } from "vitest";
import { launchChromium, missingChromium } from "../support/chromium.ts";
import { needs } from "../support/needs.ts";

export const PHONE = { viewport: { width: 375, height: 700 }, isMobile: true, hasTouch: true };

/**
 * Gives the way to open a link as a new person, in one Chromium for the whole file. A test fails if its pages throw,
 * break the content security policy, open an alert or ask anything of another origin.
 */
export function inChromium() {
  let launched: ReturnType<typeof launchChromium> | undefined;
  needs(missingChromium);
  afterAll(async () => (await launched)?.close());
  return async (link, options = {}) => {
    launched ??= launchChromium();
    const context = await (await launched).newContext({ reducedMotion: "reduce", ...options });
    const troubles = [];
    context.setDefaultTimeout(20_000);
    context.on("weberror", (failure) => troubles.push(failure.error().message));
    context.on("dialog", (dialog) => troubles.push(dialog.message()) && dialog.dismiss());
    context.on(
      "console",
      (message) => /Content.Security.Policy/i.test(message.text()) && troubles.push(message.text()),
    );
    context.on(
      "request",
      (request) => new URL(request.url()).origin === new URL(link).origin || troubles.push(request.url()),
    );
    onTestFinished(async () => {
      await context.close();
      expect(troubles).toEqual([]);
    });
    const page = await context.newPage();
    await page.goto(link);
    return page;
  };
}

export function button(page, name) {
  return page.getByRole("button", { name, exact: true });
}

/** Waits until the page, or the region of that name, shows a text. */
export function sees(page, text, region?) {
  const within = region ? page.getByRole("region", { name: region, exact: true }) : page;
  return within.getByText(text).first().waitFor();
}
