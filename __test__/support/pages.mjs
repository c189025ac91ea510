// The web UI in a browser, as a user reaches it.

import assert from "node:assert/strict";
import { launchBrowser, openPage } from "./browser.mjs";
import { folder, setEnv } from "./machine.mjs";
import { serveWeb } from "./web.mjs";

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const shows = (page, text) => page.getByRole("main").getByText(text).first().waitFor();
export const card = (page, name) => page.getByRole("article", { name, exact: true });
/** Waits for three frames too, by which time the page that was open has gone. */
export const goTo = (page, place) =>
  page.evaluate(async (hash) => {
    location.assign(hash);
    await new Promise((resolve) => setTimeout(resolve));
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
  }, `#/${place}`);
export const idle = (page) => page.locator(".rows[aria-busy=false]").waitFor({ state: "attached" });

/** Fills in the open dialog, presses its button, and waits until it has closed. */
export async function submit(page, verb, fields = {}) {
  const dialog = page.getByRole("dialog");
  for (const [label, text] of Object.entries(fields))
    await dialog.getByLabel(label, { exact: true }).fill(text);
  await button(dialog, verb).click();
  await dialog.waitFor({ state: "detached" });
}

/**
 * A server and a page. `another()` is a second browser at the same address, and `restart(script)`
 * replaces the server, with a new model.
 */
export async function openWeb(t, files, script, { context, launch, ...options } = {}) {
  setEnv(t, { HOME: folder() });
  const web = await serveWeb(t, files, script, options);
  const browser = await (launch ?? launchBrowser)(t);
  const open = async (hash = "") => {
    const page = await openPage(browser, web.url, context);
    t.after(() => assert.deepEqual(page.problems, []));
    await page.getByRole("textbox", { name: "Message" }).waitFor();
    if (hash) await goTo(page, hash.slice(2));
    return page;
  };
  const page = await open();
  async function restart(next = []) {
    await web.stop();
    await shows(page, "Trying again");
    Object.assign(web, await serveWeb(t, web.dir, next, { ...options, port: web.port }));
    await page.getByText("Trying again").waitFor({ state: "detached" });
  }
  return Object.assign(web, { page, restart, another: () => open(new URL(page.url()).hash) });
}
