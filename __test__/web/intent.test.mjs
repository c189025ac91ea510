// In Chromium: nothing runs, stops or goes elsewhere that the user did not mean.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { launchBrowser, openPage, sendMessage } from "../support/browser.mjs";
import { folder, setEnv, settles, until } from "../support/machine.mjs";
import { calls, dialogue, say, stall } from "../support/model.mjs";
import { button, shows } from "../support/pages.mjs";
import { gate } from "../support/run.mjs";
import { serveWeb } from "../support/web.mjs";

const box = (page) => page.getByRole("textbox", { name: "Message" });
const modeOf = (page) => page.getByLabel("Approvals");
const pastChat = (page, title) =>
  page.getByRole("navigation", { name: "Past chats" }).getByText(title);

async function setUp(t, script) {
  setEnv(t, { HOME: folder() });
  const web = await serveWeb(t, {}, script);
  const page = await openPage(await launchBrowser(t));
  t.after(() => assert.deepEqual(page.problems, []));
  return { ...web, page };
}

/** Stops the page's timers, so that all that follows is within one double click. */
const stopClock = async (page) =>
  page.clock.pauseAt((await page.evaluate(() => Date.now())) + 60_000);

/** The page draws once a frame, so the stopped clock goes on a frame at a time. */
const drawn = (page, locator) => until(() => page.clock.runFor(16).then(() => locator.isVisible()));

async function clickOn(page, locator) {
  const { x, y, width, height } = await locator.boundingBox();
  await page.mouse.click(x + width / 2, y + height / 2);
}

test("the second half of a double click answers no other question", async (t) => {
  const script = [
    calls(["cli", { command: "touch one" }], ["cli", { command: "touch two" }]),
    say("Done"),
  ];
  const { page, url, dir } = await setUp(t, script);
  await page.clock.install();
  await page.goto(url);
  await shows(page, "What shall we work on?");
  await modeOf(page).selectOption("ask");
  await sendMessage(page, "Go");
  await button(page, "Allow").click({ trial: true });
  await stopClock(page);
  await clickOn(page, button(page, "Allow"));
  await drawn(page, page.locator(".question", { hasText: "touch two" }));
  await page.clock.runFor(350);
  await clickOn(page, button(page, "Allow"));
  await page.clock.resume();
  await button(page, "Deny").click();
  await shows(page, /^Done$/);
  assert.deepEqual(
    ["one", "two"].map((name) => existsSync(join(dir, name))),
    [true, false],
  );
});

test("a double click on Send does not stop the turn", async (t) => {
  const answer = gate();
  const { page, url } = await setUp(t, [() => answer, stall("Half")]);
  await page.clock.install();
  await page.goto(url);
  await shows(page, "What shall we work on?");
  await box(page).fill("Go");
  await button(page, "Send").click({ trial: true });
  await stopClock(page);
  await clickOn(page, button(page, "Send"));
  await drawn(page, page.locator("#message:placeholder-shown"));
  await drawn(page, button(page, "Stop"));
  await page.clock.runFor(350);
  await clickOn(page, button(page, "Stop"));
  await page.clock.resume();
  answer.open(say("Whole"));
  await shows(page, "Whole");

  await sendMessage(page, "More");
  await shows(page, "Half");
  await button(page, "Stop").click();
  await shows(page, "Stopped.");
  await settles(() => page.getByText("Stopped.").count(), 1);
});

test("a page that reconnects takes the server's mode", async (t) => {
  const { page, url, visit } = await setUp(t, () => say("Yes"));
  let [socket, isCut] = [undefined, false];
  await page.routeWebSocket(/socket/, (route) => {
    socket = route;
    if (isCut) route.close();
    else route.connectToServer();
  });
  await page.goto(url);
  await shows(page, "What shall we work on?");
  await modeOf(page).selectOption("bypassPermissions");
  await sendMessage(page, "Hi");
  await shows(page, "Yes");
  const other = await visit(page.url().split("/").at(-1));
  await other.idle();
  isCut = true;
  await socket.close();
  other.send({ type: "mode", mode: "ask" });
  await other.ask("Meanwhile");
  isCut = false;
  await shows(page, "Meanwhile");
  await sendMessage(page, "Back");
  await other.find("prompt", ({ text }) => text === "Back");
  await settles(async () => [other.status.mode, await modeOf(page).inputValue()], ["ask", "ask"]);
});

test("a message goes to the chat in which it was sent, and drafts stay in theirs", async (t) => {
  const { page, url, requests } = await setUp(t, () => say("Yes"));
  await page.goto(url);
  for (const title of ["First", "Second"]) {
    await button(page, "New chat").click();
    await shows(page, "What shall we work on?");
    await sendMessage(page, title);
    await shows(page, "Yes");
  }
  await box(page).fill("For the second");
  await pastChat(page, "First").click();
  await shows(page, "First");
  await settles(() => box(page).inputValue(), "");

  let upload;
  await page.route("**/api/uploads*", (route) => {
    upload = route;
  });
  const file = { name: "n.txt", mimeType: "text/plain", buffer: Buffer.from("n") };
  await page.locator("input[type=file]").setInputFiles(file);
  await box(page).fill("Read it");
  const sendAndLeave = async () => {
    upload = undefined;
    await box(page).press("Enter");
    await page.getByRole("progressbar", { name: /Uploading/ }).waitFor();
    await pastChat(page, "Second").click();
    await shows(page, /^Second$/);
    await until(() => upload);
  };
  await sendAndLeave();
  await upload.abort();
  await page.getByRole("alert").getByText("is still a draft in its chat").waitFor();
  await pastChat(page, "First").click();
  await shows(page, /^First$/);
  await sendAndLeave();
  await upload.continue();
  await until(() => requests.length === 3);
  assert.deepEqual(dialogue(requests[2]), [
    "user: First",
    "assistant: Yes",
    "user: Read it\n\n[File saved to: workspace/uploads/n.txt]",
  ]);

  // The page drops the draft when it hears that the server has the message.
  await page.waitForFunction(() => !Object.values(sessionStorage).includes("Read it"));
  await page.reload();
  await shows(page, /^Second$/);
  await settles(() => box(page).inputValue(), "For the second");
  await pastChat(page, "First").click();
  await shows(page, "Read it");
  await settles(() => box(page).inputValue(), "");
});

test("Sign out leaves nothing in the browser, and Sign out everywhere reaches another", async (t) => {
  const { page, url } = await setUp(t, []);
  const other = await openPage(page.context().browser(), url);
  await page.goto(url);
  await box(page).fill("Private");
  await page.getByRole("link", { name: "Settings" }).click();
  // The page can be refused another request before it hears that it has signed out.
  const delay = async (route) => {
    const refused = page.waitForResponse((it) => it.status() === 401);
    const response = await route.fetch();
    await refused;
    await route.fulfill({ response });
  };
  await page.route("**/api/sign-out", delay, { times: 1 });
  await button(page, "Sign out").click();
  await shows(page, "Open the launch link");
  await settles(() => page.context().cookies(), []);
  const stored = await page.evaluate(() => Object.keys({ ...localStorage, ...sessionStorage }));
  assert.deepEqual(stored, ["gitagent-theme"]);

  t.mock.method(console, "error", () => {});
  await page.goto(url);
  await page.getByRole("link", { name: "Settings" }).click();
  await shows(other, "What shall we work on?");
  await button(page, "Sign out everywhere").click();
  await button(page, "Sign out all browsers").click();
  for (const each of [page, other]) await shows(each, "Open the launch link");
});
