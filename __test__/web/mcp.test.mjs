import assert from "node:assert/strict";
import { test } from "node:test";
import { guarded } from "../fixtures/mcp/guarded.mjs";
import { sendMessage } from "../support/browser.mjs";
import { MANIFEST, put } from "../support/machine.mjs";
import { call, dialogue, say, toolNames } from "../support/model.mjs";
import { button, card, goTo, idle, openWeb, shows } from "../support/pages.mjs";

const declaring = (servers) => ({
  "agent.yaml": `${MANIFEST}mcp_servers: ${JSON.stringify(servers)}\n`,
});

test("the MCP page signs in and out, and an open chat gets the tools and prompts", async (t) => {
  const server = await guarded(t);
  const files = declaring({ tracker: { url: server.url }, broken: { command: "no-such-program" } });
  const script = [say("Before"), call("tracker__act"), say("After")];
  const { page, requests } = await openWeb(t, files, script);
  await sendMessage(page, "Hello");
  await shows(page, "Before");
  await idle(page);
  assert.ok(!toolNames(requests[0]).includes("tracker__act"));

  await goTo(page, "mcp");
  const tracker = card(page, "tracker");
  await card(page, "broken").getByText("it cannot be started").waitFor();
  await tracker.getByText("Needs sign-in").waitFor();
  await button(tracker, "Sign in").click();
  await tracker.getByText("Signed in").waitFor();
  await tracker.getByText("Plans <b>the</b> day").waitFor();

  await button(tracker, "/tracker__plan").click();
  await page.getByRole("textbox", { name: "Message" }).press("Enter");
  await shows(page, "After");
  assert.ok(dialogue(requests[2]).includes("user: Plan my day"));
  assert.equal(dialogue(requests[2]).at(-1), "tool: done");

  await goTo(page, "mcp");
  await button(tracker, "Sign out").click();
  await tracker.getByText("Needs sign-in").waitFor();
});

test("a sign-in can be cancelled, refused, or finished with a pasted address", async (t) => {
  const server = await guarded(t);
  const { page, dir } = await openWeb(t, {}, []);
  await goTo(page, "mcp");
  await shows(page, "No MCP servers yet");
  put(dir, declaring({ tracker: { url: server.url } }));
  await button(page, "Check again").click();
  // As a browser that blocks pop-ups does.
  await page.evaluate(() => Object.assign(window, { open: () => null }) && undefined);
  const tracker = card(page, "tracker");
  await button(tracker, "Sign in").click();
  await button(tracker, "Cancel").click();

  async function paste() {
    await button(tracker, "Sign in").click();
    const url = await tracker.getByRole("link").getAttribute("href");
    const last = (await fetch(url, { redirect: "manual" })).headers.get("location");
    await tracker.getByLabel("Last address").fill(url);
    await button(tracker, "Finish").click();
    await tracker.getByText("That is not the address").waitFor();
    await tracker.getByLabel("Last address").fill(last);
    await button(tracker, "Finish").click();
  }
  server.denies = true;
  await paste();
  await tracker.getByText("no access was granted (access_denied)").waitFor();
  server.denies = false;
  await paste();
  await tracker.getByText("Signed in").waitFor();
});
