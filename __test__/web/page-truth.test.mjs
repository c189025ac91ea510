// In Chromium: the pages say what is so, and lose nothing that the user wrote.

import assert from "node:assert/strict";
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { forEditor, inStyleOf } from "../../voice/server/api/line-ends.js";
import { sendMessage } from "../support/browser.mjs";
import { manifest, skill } from "../support/files.mjs";
import { agent, git, put, read, setEnv, settles, until } from "../support/machine.mjs";
import { call, say, stall } from "../support/model.mjs";
import { button, card, goTo, idle, openWeb, shows, submit } from "../support/pages.mjs";
import { generator } from "../support/random.mjs";

const editor = (page) => page.getByRole("textbox", { name: /^Text of/ });

test("a step runs after its approval, beside the earlier results, and every run is kept", async (t) => {
  const long = `${"word ".repeat(3000)}The end`;
  const web = await openWeb(t, {}, [say("A draft"), say(long), say("Another draft")]);
  const { page, requests } = web;
  await goTo(page, "workflows");
  await button(page, "New workflow").click();
  await button(page, "Add a step").click();
  await page.getByLabel("Ask me before step 2").check();
  await page.keyboard.press("Escape");
  await submit(page, "Create", {
    Name: "post",
    Description: "Posts",
    "Step 1": "Draft",
    "Step 2": "Publish",
  });
  await button(page, "Run").click();
  const other = await web.another();
  await Promise.all([shows(other, "A draft"), shows(other, "The next step is: Publish")]);
  await button(other, "Allow").click();
  await shows(page, "The end");
  assert.match(requests[1].messages.at(-1).content, /^Publish/);

  await button(page, "Run").click();
  await button(page, "Allow").waitFor();
  await web.restart();
  await page.reload();
  await shows(page, "Did not finish");
  await page.locator(".run summary", { hasText: "Done" }).click();
  await Promise.all([
    shows(page, "Another draft"),
    shows(page, "The end"),
    shows(page, "You allowed"),
  ]);
});

test("a schedule is in the user's zone, keeps its whole runs, and stops", async (t) => {
  const long = `${"word ".repeat(3000)}The end`;
  const context = { timezoneId: "Asia/Tokyo" };
  const web = await openWeb(t, {}, [say(long), stall("One"), stall("Two")], { context });
  const { page, dir, requests } = web;
  const job = async () => (await web.api("GET", "schedules"))[0];
  // A run is listed a moment before it has ended.
  const runAgain = async () => {
    await until(async () => !(await job()).isRunning);
    await button(page, "Run now").click();
  };
  const create = async () => {
    await button(page, "New schedule").click();
    await submit(page, "Create", { Name: "daily", Prompt: "Report" });
    await shows(page, "Asia/Tokyo time");
  };
  await goTo(page, "schedules");
  await create();
  assert.match((await job()).nextRunAt, /T00:00:00/);
  await button(page, "Run now").click();
  await shows(page, "The end");
  await runAgain();
  await until(() => requests.length === 2);
  await button(page, "Stop").click();
  await Promise.all([requests[1].closed, shows(page, "Interrupted")]);
  await settles(() => page.locator(".run").count(), 2);

  await runAgain();
  await until(() => requests.length === 3);
  await button(page, "Delete daily").click();
  await submit(page, "Delete");
  await requests[2].closed;
  await create();
  await settles(
    async () => [(await job()).lastAnswer, await page.locator(".run").count()],
    [null, 0],
  );

  await web.restart([say("Ticked")]);
  put(dir, { "schedules/one.yaml": 'id: one\nprompt: Tick\nmode: once\ncron: "* * * * * *"\n' });
  await card(page, "one").getByText("Finished").waitFor();
});

test("each key shows where it comes from, and one that is mended by hand counts at once", async (t) => {
  const dir = put(agent(), { ".env": "TEST_API_KEY=old" });
  // `gitagent --voice` copies the files' variables into the process.
  setEnv(t, { TEST_API_KEY: "old", GROQ_API_KEY: "shell", OPENAI_BASE_URL: "http://127.0.0.1:1" });
  const { page, requests } = await openWeb(t, dir, () => say("Hi"));
  const row = (name) => page.getByRole("listitem").filter({ hasText: name });
  const ask = async () => {
    const count = requests.length;
    await goTo(page, "chat");
    await sendMessage(page, "Go");
    await until(() => requests.length > count);
    await idle(page);
    await goTo(page, "settings");
    return requests.at(-1).headers.authorization;
  };
  assert.equal(await ask(), "Bearer old");
  put(dir, { ".env": "TEST_API_KEY=mended" });
  put(process.env.HOME, { ".gitagent/.env": "TEST_API_KEY=home" });
  assert.equal(await ask(), "Bearer mended");
  await row("GROQ_API_KEY").getByText("From the shell").waitFor();
  await button(page, "Add OPENAI_API_KEY").waitFor();
  await button(page, "Remove TEST_API_KEY").click();
  await submit(page, "Remove");
  await row("TEST_API_KEY").getByText("In ~/.gitagent/.env").waitFor();
  assert.equal(await ask(), "Bearer home");
});

test("the page says when the flag's model wins, and puts no key into agent.yaml", async (t) => {
  const { page, dir } = await openWeb(t, manifest("model: { preferred: 'openai:gpt-4o' }"), []);
  await goTo(page, "settings");
  await shows(page, "started with --model, which wins over openai:gpt-4o");
  for (const address of ["http://127.0.0.1:1/v1?API_KEY=abc", "http://me:abc@127.0.0.1:1/v1"]) {
    await page.getByLabel("Model", { exact: true }).fill(`openai:m@${address}`);
    await Promise.all([page.waitForResponse(/settings\/model/), button(page, "Save").click()]);
    await shows(page, /address .*holds a (key|user name)/);
    assert.doesNotMatch(read(dir, "agent.yaml"), /abc/);
  }
});

test("memory shows the user's own lines as theirs, forgets one entry, and takes that back", async (t) => {
  const files = { "memory/MEMORY.md": "# Memory\n- uses Java\n- uses JavaScript\n- old\n" };
  const script = [call("memory", { action: "append", content: "- likes jazz" }), say("Noted")];
  const { page, dir } = await openWeb(t, files, script);
  put(dir, {
    "memory/MEMORY.md": "# Memory\n- uses Java\n- uses JavaScript\n- drinks green tea\n",
  });
  await goTo(page, "memory");
  await shows(page, "In the file, and not committed yet");
  await page
    .getByRole("listitem")
    .filter({ hasText: /^\+\s*old\s*Removed since/ })
    .waitFor();
  await goTo(page, "chat");
  await sendMessage(page, "Remember jazz");
  await shows(page, "Noted");

  await goTo(page, "memory");
  await page
    .getByRole("searchbox", { name: "Search the memory" })
    .fill("Why do you think I want tea?");
  await page.keyboard.press("Enter");
  await shows(page, "outside a chat");
  assert.doesNotMatch(await page.getByRole("article").innerText(), /Remember jazz/);

  await goTo(page, "memory");
  await button(page, "Forget: uses Java").click();
  await shows(page, "A chat in which it came up still sends the model");
  await submit(page, "Forget");
  assert.deepEqual(read(dir, "memory/MEMORY.md").match(/uses.*/g), ["uses JavaScript"]);
  await button(page, "Undo the forgetting").click();
  await page.getByText("It is remembered again.").waitFor();
  await button(page, "Undo the forgetting").waitFor({ state: "detached" });
  assert.deepEqual(read(dir, "memory/MEMORY.md").match(/uses.*/g), [
    "uses Java",
    "uses JavaScript",
  ]);
  assert.equal(git(dir, "status", "--porcelain"), "");
});

test("a slip in a part's file is shown with its line, in the editor and in place of its card", async (t) => {
  const files = {
    ...skill("a"),
    "workflows/w.yaml": "name: w\nsteps: [{prompt: Go}]\n",
    "schedules/s.yaml": "id: s\nprompt: Go\ncron: 0 0 29 2 *\n",
  };
  const { page } = await openWeb(t, files, []);
  for (const [place, path, text] of [
    ["skills", "skills/a/SKILL.md", "---\nname: a\ndescription: [\n  x: y: z\n---\nDo"],
    ["workflows", "workflows/w.yaml", "name: w\nsteps: [\n"],
    ["schedules", "schedules/s.yaml", "id: s\n\tprompt: [\n"],
    ["skills", "agent.yaml", "name: [\n"],
  ]) {
    await goTo(page, `files/${path}`);
    await page.getByRole("textbox", { name: `Text of ${path}` }).fill(text);
    await button(page, "Save").click();
    await shows(page, new RegExp(`${path}, line \\d`));
    await goTo(page, place);
    await page
      .getByRole("link", { name: `Edit ${path}` })
      .first()
      .click();
    await settles(() => editor(page).inputValue(), text);
  }
});

test("unsaved text outlasts a conflict, a rename and a file that has grown", async (t) => {
  const { page, dir } = await openWeb(t, { f2: "a", f10: "b", "sub/f3": "c" }, []);
  await goTo(page, "files/f2");
  await editor(page).fill("mine");
  put(dir, { f2: "theirs" });
  await settles(() => page.getByLabel("The file as it is now").inputValue(), "theirs");
  await button(page, "Replace it with mine").click();
  await until(() => read(dir, "f2") === "mine");

  for (const [path, disturb] of [
    ["f10", () => renameSync(join(dir, "f10"), join(dir, "f11"))],
    ["f2", () => put(dir, { f2: "x".repeat(2 << 20) })],
  ]) {
    await goTo(page, `files/${path}`);
    await page.getByRole("textbox", { name: `Text of ${path}` }).fill(`My ${path}`);
    await page.getByRole("link", { name: "Files Unsaved" }).waitFor();
    disturb();
    await shows(page, "save it under a name");
    await button(page, "Save as").click();
    await page.getByLabel("Name").fill("agent.yaml/x");
    await button(page.getByRole("dialog"), "Save").click();
    await shows(page, "A part of that path is a file");
    await submit(page, "Save", { Name: `${path}.txt` });
    assert.equal(read(dir, `${path}.txt`), `My ${path}`);
  }

  put(dir, { "sub/.env": "A=1", "other/x": "" });
  await goTo(page, "files/sub");
  await button(page, "Delete").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await shows(page, "holds .env, which is private");
  await goTo(page, "files/other");
  await button(page, "Delete").click();
  await submit(page, "Delete");
  await shows(page, "f11");
  await settles(
    () => page.locator(".listing .clip").allTextContents(),
    ["sub", "agent.yaml", "f2", "f2.txt", "f10.txt", "f11"],
  );
  assert.ok(!existsSync(join(dir, "other")));
});

test("one more character is one more byte, whatever the line ends", async (t) => {
  const { page, dir } = await openWeb(t, { a: "\ufeffone\r\ntwo\nthree\rfour" }, []);
  await goTo(page, "files/a");
  await editor(page).fill("one\ntwo!\nthree\nfour");
  await button(page, "Save").click();
  await until(() => read(dir, "a") === "\ufeffone\r\ntwo!\nthree\rfour");

  const random = generator(1);
  const pick = (choices) => choices[Math.floor(random() * choices.length)];
  const text = (pieces) => Array.from({ length: pick([0, 3, 12]) }, () => pick(pieces)).join("");
  for (let round = 0; round < 2000; round++) {
    const [old, other] = [text(["a", "b", "\n", "\r\n", "\r"]), text(["a", "b", "\n"])];
    const shown = forEditor(old);
    const at = Math.floor(random() * (shown.length + 1));
    assert.equal(inStyleOf(`${shown.slice(0, at)}!${shown.slice(at)}`, old).replace("!", ""), old);
    assert.equal(forEditor(inStyleOf(other, old)), other, JSON.stringify([old, other]));
  }
});

test("a message that comes a second time is shown for its whole time", async (t) => {
  const { page } = await openWeb(t, {}, []);
  await page.clock.install();
  await page.clock.pauseAt((await page.evaluate(() => Date.now())) + 60_000);
  const toast = () => page.evaluate(async () => (await import("/ui/toasts.js")).toast("Saved."));
  const shownAfter = (ms) => page.clock.runFor(ms).then(() => page.getByText("Saved.").count());
  await toast();
  assert.equal(await shownAfter(3000), 1);
  await toast();
  assert.equal(await shownAfter(3000), 1);
  assert.equal(await shownAfter(2000), 0);
});
