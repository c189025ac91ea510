// Headless Chromium, with a fake microphone and camera and no traffic of its own.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import playwright, { chromium } from "playwright-core";
import { OUTER_ENV } from "./machine.mjs";

/** The first of these programs that is there. A server's is often not on a user's PATH. */
export const findProgram = (...names) =>
  names
    .flatMap((name) =>
      [...process.env.PATH.split(delimiter), "/usr/sbin"].map((dir) => join(dir, name)),
    )
    .find(existsSync);

const executablePath =
  OUTER_ENV.CHROMIUM ?? findProgram("chromium", "chromium-browser", "google-chrome");

/** How long a page may take over one thing. A test that passes never waits for it. */
const PATIENCE_MS = 60_000;

/** `microphone` is a WAV file, which plays in a loop. The browser closes when `t` ends. */
export async function launchBrowser(t, { microphone, sharesScreen } = {}) {
  if (!executablePath)
    throw new Error("These tests need chromium on PATH, or its path in CHROMIUM");
  const browser = await chromium.launch({
    executablePath,
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE agent.localhost, EXCLUDE 127.0.0.1",
      "--use-fake-device-for-media-stream",
      ...(sharesScreen ? ["--use-fake-ui-for-media-stream"] : []),
      ...(microphone ? [`--use-file-for-fake-audio-capture=${microphone}`] : []),
    ],
  });
  t.after(() => browser.close());
  return browser;
}

/** The system's own Firefox, through WebDriver BiDi. Its traffic to other machines goes nowhere. */
export async function launchFirefox(t) {
  const browser = await playwright._bidiFirefox.launch({
    channel: "moz-firefox",
    executablePath: findProgram("firefox-esr", "firefox"),
    firefoxUserPrefs: { "network.dns.forceResolve": "127.0.0.1", "network.proxy.type": 0 },
  });
  t.after(() => browser.close());
  return browser;
}

/**
 * A page in a profile of its own. `options` are those of Playwright's `newContext`, and
 * `page.problems` collects uncaught errors and breaches of the content security policy.
 */
export async function openPage(browser, url, options) {
  const page = await (await browser.newContext(options)).newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  page.problems = [];
  page.on("pageerror", (error) => page.problems.push(error.stack));
  page.on("console", (message) => {
    if (/Content Security Policy|Trusted/.test(message.text())) page.problems.push(message.text());
  });
  if (url) await page.goto(url);
  return page;
}

/** Types a message into the web UI's chat, and waits until the server has it. */
export async function sendMessage(page, text) {
  const box = page.getByRole("textbox", { name: "Message" });
  await page.locator(".welcome, .rows > :not(.loading)").first().waitFor();
  await box.fill(text);
  await box.press("Enter");
  await page.locator("#message:placeholder-shown").waitFor();
}
