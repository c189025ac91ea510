// In Chromium: a chat is the same wherever it is opened, and has the terminal's powers.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { sendMessage } from "../support/browser.mjs";
import { manifest } from "../support/files.mjs";
import { isRunning, put, read, settles, until } from "../support/machine.mjs";
import { call, chunk, dialogue, say, serveModel, stall } from "../support/model.mjs";
import { button, goTo, idle, openWeb, shows, submit } from "../support/pages.mjs";

const rows = (page) => page.locator(".rows > *").allInnerTexts();
const pastChats = (page) => page.getByRole("navigation", { name: "Past chats" });

test("diffs, notices, a stop and a message that waited are the same after a restart", async (t) => {
  const script = [
    call("read", { path: "a.txt" }),
    call("edit", {
      path: "a.txt",
      old_string: "t(\\w+)",
      new_string: "T$1",
      regex: true,
      replace_all: true,
    }),
    { events: [chunk({ content: "Cut" }), chunk({}, "length")] },
    say("Short"),
    say(""),
    say("Whole"),
    stall("Half"),
    stall("Busy"),
  ];
  const web = await openWeb(
    t,
    { "a.txt": "one\ntwo\nthree\n", "agent.yaml": "model: {constraints: {max_tokens: 50}}" },
    script,
  );
  const { page } = web;
  await sendMessage(page, "Change it");
  await Promise.all([shows(page, "cut at the model's output limit"), shows(page, "Short")]);
  await settles(
    () => page.locator(".diff > div").allTextContents(),
    ["1 one", "2-two", "3-three", "2+Two", "3+Three"],
  );
  await idle(page);
  await sendMessage(page, "Next");
  await Promise.all([shows(page, "Whole"), shows(page, "The model is asked again")]);
  await sendMessage(page, "Further");
  await shows(page, "Half");
  await page.locator(".scroller").click({ position: { x: 2, y: 2 } });
  await page.keyboard.press("Escape");
  await shows(page, "Stopped.");
  await idle(page);
  const live = await rows(page);

  await sendMessage(page, "Work");
  await shows(page, "Busy");
  await sendMessage(page, "Waiting");
  await shows(page, "Waiting for its turn");
  await web.restart([say("Taken")]);
  const other = await web.another();
  await Promise.all([shows(page, "Not sent"), shows(other, "Not sent")]);
  await settles(async () => (await rows(other)).slice(0, live.length), live);
  await settles(async () => isDeepStrictEqual(await rows(page), await rows(other)), true);
  await button(other, "Try again").click();
  await shows(page, "Taken");
  assert.match(dialogue(web.requests[0]).at(-1), /Waiting$/);
});

test("a background job outlasts Stop and a change of mode, and can be ended", async (t) => {
  const command = "echo $$ > pid; exec sleep 600";
  const { page, dir } = await openWeb(t, {}, [
    call("cli", { command, background: true }),
    stall("Serving"),
  ]);
  await sendMessage(page, "Serve");
  await shows(page, "Serving");
  await button(page, "Stop").click();
  await shows(page, "Stopped.");
  await page.getByLabel("Approvals").selectOption("Ask first");
  await button(page, "Rules").click();
  await shows(page, "There are no rules");
  await submit(page, "Close");
  assert.ok(isRunning(read(dir, "pid")));
  await button(page, "End job 1").click();
  await button(page, "End job 1").waitFor({ state: "detached" });
  await until(() => !isRunning(read(dir, "pid")));
});

test("a command's output is shown as it runs, and its end is kept", async (t) => {
  const command =
    "echo start$((1+1)); until [ -e go ]; do sleep 0.1; done; seq 30000; echo bro$()ken; exit 1";
  const { page, dir } = await openWeb(t, {}, [call("cli", { command }), say("It failed")]);
  await sendMessage(page, "Run");
  await shows(page, "start2");
  put(dir, { go: "" });
  await shows(page, "It failed");
  assert.match(await page.locator(".tool .result").innerText(), /30000\nbroken/);
});

test("a chat shows all that it changed, forks at a message, and rewinds", async (t) => {
  const write = (path) => call("write", { path, content: `${path}\n` });
  const script = [
    write("one"),
    say("First"),
    write("two"),
    say("Second"),
    say("Forked"),
    say("Anew"),
  ];
  const web = await openWeb(t, {}, script);
  const { page, dir, requests } = web;
  for (const [text, answer] of [
    ["A", "First"],
    ["B", "Second"],
  ]) {
    await sendMessage(page, text);
    await shows(page, answer);
  }
  await button(page, "Changes").click();
  await page.getByRole("dialog").getByText("+two").waitFor();
  await submit(page, "Close");
  const other = await web.another();

  await button(page, "Edit prompt 2").click();
  await submit(page, "Start the copy", { "Your text": "C" });
  await shows(page, "Forked");
  assert.deepEqual(dialogue(requests.at(-1)).slice(-2), ["assistant: First", "user: C"]);
  assert.ok(existsSync(join(dir, "two")));
  await pastChats(page).getByText("C", { exact: true }).waitFor();

  await button(other, "Rewind to before prompt 2").click();
  await other.getByRole("dialog").getByText("two Deleted").waitFor();
  await submit(other, "Rewind");
  assert.deepEqual(
    ["one", "two"].map((it) => existsSync(join(dir, it))),
    [true, false],
  );
  await settles(() => other.getByRole("textbox", { name: "Message" }).inputValue(), "B");
  await settles(() => other.getByRole("log").getByText("Second").count(), 0);

  // A chat that is rewound to its start is still that chat.
  const address = other.url();
  await other.getByRole("textbox", { name: "Message" }).fill("");
  await button(other, "Rewind to before prompt 1").click();
  await other.getByRole("dialog").getByText("one Deleted").waitFor();
  await submit(other, "Rewind");
  await settles(() => other.getByRole("textbox", { name: "Message" }).inputValue(), "A");
  assert.equal(other.url(), address);
});

test("always lasts over a restart until it is taken back, and a no has its reason", async (t) => {
  const touch = (name) => call("cli", { command: `touch ${name}` });
  const files = manifest("permissions: { mode: default }");
  const web = await openWeb(t, files, [touch("a"), touch("b"), say("Left b alone")]);
  const { page } = web;
  await sendMessage(page, "Go");
  await button(page, "Always").click();
  await page.locator(".question").getByText("touch b").waitFor();
  await page.getByLabel("Reason for a no").fill("Not that one");
  await page.keyboard.press("Enter");
  await shows(page, "Left b alone");
  assert.match(web.requests[2].messages.at(-1).content, /Not that one/);

  await web.restart([touch("a"), say("Unasked"), touch("a")]);
  await sendMessage(page, "Again");
  await shows(page, "Unasked");
  await button(page, "Rules").click();
  await submit(page, "Take back each always");
  await sendMessage(page, "Once more");
  await button(page, "Allow").waitFor();
});

test("a chat has its own model and effort, and shows how full its context is", async (t) => {
  const chosen = await serveModel(t, () => say("From the other"), "test:other");
  const web = await openWeb(t, {}, []);
  const { page } = web;
  await button(page, "Model").click();
  await page.getByLabel("Effort").selectOption("high");
  await submit(page, "Save", { Model: chosen.model });
  await sendMessage(page, "Hi");
  await shows(page, /test:other · high · .*Context \d+% full/);
  await idle(page);
  await web.restart();
  await shows(await web.another(), /Context \d+% full/);
  await sendMessage(page, "Again");
  await until(() => chosen.requests.length === 2);
  assert.deepEqual([web.requests.length, chosen.requests[1].reasoning_effort], [0, "high"]);

  await button(page, "Model").click();
  await page.getByLabel("Effort").selectOption("");
  await submit(page, "Save");
  await sendMessage(page, "As the agent has it");
  await until(() => chosen.requests.length === 3);
  assert.equal(chosen.requests[2].reasoning_effort, undefined);
});

test("chats can be found, renamed and deleted", async (t) => {
  const web = await openWeb(t, {}, () => say("Yes"));
  const { page, visit } = web;
  for (const text of ["apples", "pears", "plums", "figs", "limes", "red apples"])
    await (await visit()).ask(text);
  await page.getByLabel("Search the chats").fill("APPLES red");
  await pastChats(page).getByText("pears").waitFor({ state: "detached" });
  await pastChats(page).getByRole("link").click();
  await button(page, "Rename").click();
  await submit(page, "Save", { Title: "Shopping" });
  await web.restart();
  const other = await web.another();
  await pastChats(other).getByText("Shopping").waitFor();
  await button(page, "Delete").click();
  await submit(page, "Delete the chat");
  await shows(other, "What shall we work on?");
  await settles(async () => (await web.api("GET", "chats")).length, 5);
});

test("a phone's photo is scaled and upright, and a format that cannot be shown is named", async (t) => {
  const { page, requests } = await openWeb(t, {}, [say("Seen")]);
  const wide = await page.evaluate(() => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 4032, height: 3024 });
    return canvas.toDataURL("image/jpeg").split(",")[1];
  });
  // EXIF with the orientation 6, and padding after the image's end.
  const exif = Buffer.from(
    "ffe100224578696600004d4d002a00000008000101120003000000010006000000000000",
    "hex",
  );
  const jpeg = Buffer.from(wide, "base64");
  const buffer = Buffer.concat([
    jpeg.subarray(0, 2),
    exif,
    jpeg.subarray(2),
    Buffer.alloc(6 << 20),
  ]);
  await page.locator("input[type=file]").setInputFiles([
    { name: "a.jpg", mimeType: "image/jpeg", buffer },
    { name: "b.HEIC", mimeType: "image/heic", buffer: Buffer.from("x") },
  ]);
  await page.getByRole("alert").getByText("The model cannot see b.HEIC").waitFor();
  await page.evaluate(async () =>
    (await import("/chat/stored-files.js")).loadFiles("gitagent-draft"),
  );
  await page.reload();
  await button(page, "Remove b.HEIC").click();
  await sendMessage(page, "Look");
  await shows(page, "Seen");
  const sent = requests[0].messages.at(-1).content.find((part) => part.image_url).image_url.url;
  const size = await page.evaluate(async (data) => {
    const bytes = Uint8Array.from(atob(data), (it) => it.charCodeAt(0));
    const { width, height } = await createImageBitmap(new Blob([bytes]));
    return [width, height];
  }, sent.split(",")[1]);
  assert.deepEqual(size, [1500, 2000]);
});

test("an outage names its cause and the next step, and that of the server clears", async (t) => {
  process.env.GITAGENT_MAX_RETRIES = "0";
  t.after(() => delete process.env.GITAGENT_MAX_RETRIES);
  const script = [
    { status: 503, body: "<html><body>Oops</body></html>" },
    say("Fish &amp; chips &#x263A; `&amp;`"),
  ];
  const web = await openWeb(t, {}, script);
  const { page } = web;
  await sendMessage(page, "Hi");
  await shows(page, /HTTP 503.*down or overloaded. Try again later/);
  await sendMessage(page, "Again");
  await shows(page, "Fish & chips ☺ &amp;");
  await goTo(page, "settings");
  await button(page, "Save").waitFor();
  await web.stop();
  await button(page, "Save").click();
  await shows(page, "Is gitagent --voice still running?");
  await web.restart();
  await page.getByText("cannot be reached").waitFor({ state: "detached" });
});
