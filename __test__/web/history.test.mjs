// In Chromium: the agent's history, and the folders that chats work in.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { sendMessage } from "../support/browser.mjs";
import { git, put, read, repository, settles } from "../support/machine.mjs";
import { call, say, systemPrompt } from "../support/model.mjs";
import { button, goTo, idle, openWeb, shows, submit } from "../support/pages.mjs";

const change = (page, subject) => page.getByRole("listitem", { name: subject, exact: true });
const subjects = (dir) => git(dir, "log", "--format=%s").split("\n").slice(0, -1);

test("a page's change is a commit of that file alone, which can be read, tried and reverted", async (t) => {
  const files = { "SOUL.md": "Be calm.\n", "RULES.md": "One\n", "work.txt": "a\n" };
  const web = await openWeb(t, files, () => say("Hello"));
  const { page, dir } = web;
  git(put(dir, { "work.txt": "staged\n", "RULES.md": "Two\n" }), "add", "work.txt");
  await goTo(page, "history");
  await page.getByRole("link", { name: "Its personality: SOUL.md" }).click();
  await page.getByRole("textbox", { name: "Text of SOUL.md" }).fill("Be loud.\n");
  await button(page, "Save").click();
  await page.getByText("Saved.").waitFor();
  assert.equal(git(dir, "show", "--format=%s", "--name-only"), "Edit SOUL.md\n\nSOUL.md");
  assert.equal(git(dir, "status", "--porcelain"), " M RULES.md\nM  work.txt");

  await goTo(page, "history");
  const other = await web.another();
  await shows(other, "Not committed yet");
  await change(page, "Edit SOUL.md").locator("summary").click();
  await shows(page, "Be loud.");
  await settles(() => page.locator(".diff > div").allTextContents(), ["1-Be calm.", "1+Be loud."]);
  await button(change(page, "Edit SOUL.md"), "Revert").click();
  await submit(page, "Revert");
  await change(other, 'Revert "Edit SOUL.md"').waitFor();
  assert.equal(read(dir, "SOUL.md"), "Be calm.\n");

  await button(change(page, "Edit SOUL.md"), "Try this version").click();
  await shows(page, "This chat has the agent as of");
  await sendMessage(page, "Hi");
  await shows(page, "Hello");
  assert.match(systemPrompt(web.requests[0]), /Be loud/);
  await web.restart([say("Again")]);
  await sendMessage(page, "And now");
  await shows(page, "Again");
  assert.match(systemPrompt(web.requests[0]), /Be loud/);

  await button(other, "Commit").click();
  await submit(other, "Commit", { "What they do": "Count further" });
  assert.equal(git(dir, "status", "--porcelain"), "M  work.txt");
});

test("what a chat changes of the agent is in its name, and counts from the next message", async (t) => {
  const script = [
    call("edit", { path: "SOUL.md", old_string: "calm", new_string: "merry" }),
    call("edit", { path: "RULES.md", old_string: "One", new_string: "Uno" }),
    call("write", { path: "work.txt", content: "x" }),
    say("Changed"),
    say("Ho ho"),
  ];
  const { page, dir, requests } = await openWeb(
    t,
    { "SOUL.md": "Be calm.\n", "RULES.md": "One\n" },
    script,
  );
  put(dir, { "RULES.md": "One\nMine\n" });
  await sendMessage(page, "Cheer up");
  await shows(page, "Changed");
  await sendMessage(page, "Well?");
  await shows(page, "Ho ho");
  assert.match(systemPrompt(requests.at(-1)), /Be merry/);
  assert.equal(git(dir, "status", "--porcelain"), " M RULES.md\n?? work.txt");
  await goTo(page, "history");
  await change(page, "Edit SOUL.md").getByRole("link", { name: "Open the chat" }).click();
  await shows(page, "Ho ho");
});

test("skills, workflows and schedules are committed as they come and go", async (t) => {
  const { page, api, dir } = await openWeb(t, {}, []);
  await api("POST", "skills", { name: "a", description: "A", instructions: "Do it" });
  await api("POST", "workflows", { name: "b", description: "B", steps: [{ prompt: "Go" }] });
  await api("POST", "schedules", { name: "c", prompt: "Go", cron: "0 0 29 2 *" });
  await api("PATCH", "schedules", { id: "c", enabled: false });
  for (const [place, name] of [
    ["skills", "a"],
    ["workflows", "b"],
    ["schedules", "c"],
  ]) {
    await goTo(page, place);
    await button(page, `Delete ${name}`).click();
    await submit(page, "Delete");
    await page.locator(".empty").waitFor();
  }
  await goTo(page, "history");
  await button(change(page, "Delete the skill a"), "Revert").click();
  await submit(page, "Revert");
  assert.match(read(dir, "skills/a/SKILL.md"), /Do it/);
  assert.deepEqual([subjects(dir).length, git(dir, "status", "--porcelain")], [8, ""]);

  put(dir, { ".git/MERGE_HEAD": git(dir, "rev-parse", "HEAD") });
  await goTo(page, "skills");
  await button(page, "New skill").click();
  await submit(page, "Create", { Name: "d", "When to use it": "D", Instructions: "D" });
  await page
    .getByRole("alert")
    .getByText("made, but not committed: a merge is in progress")
    .waitFor();
});

test("a chat works in the folder that was chosen for it, also after a restart", async (t) => {
  const secret = "sk-project-0123456789abcdef";
  const project = put(repository({ "a.txt": "a" }), {
    ".env": `SHOP_API_KEY=${secret}`,
    "k.txt": secret,
  });
  const write = (path) => call("write", { path, content: "x" });
  const web = await openWeb(t, {}, [write("one"), say("See [it](one)")]);
  const { page, dir } = web;
  await goTo(page, "settings");
  for (const [path, outcome] of [
    ["shop", "Give the whole path"],
    [`${project}/no`, "There is no folder"],
    [project, project],
  ]) {
    await page.getByLabel("A folder on the server").fill(path);
    await button(page, "Add the folder").click();
    await page
      .locator(".notice, .list")
      .getByText(outcome, { exact: path === project })
      .waitFor();
  }
  await button(page, "New chat").click();
  await page.getByLabel("Work in").selectOption(project);
  await page.getByRole("region", { name: "This chat" }).getByText(basename(project)).waitFor();
  await sendMessage(page, "Write");
  await page.getByRole("link", { name: "it", exact: true }).click();
  await settles(() => page.getByRole("textbox", { name: /Text of .*one/ }).inputValue(), "x");
  await page.getByRole("link", { name: basename(project) }).click();
  await page.getByRole("link", { name: "k.txt" }).click();
  await settles(() => page.locator("textarea").inputValue(), "[masked:SHOP_API_KEY]");

  await web.restart([write("two"), say("Wrote two")]);
  await page.getByRole("navigation", { name: "Past chats" }).getByText("Write").click();
  await sendMessage(page, "More");
  await shows(page, "Wrote two");
  await idle(page);
  assert.deepEqual([read(project, "two"), existsSync(join(dir, "two"))], ["x", false]);
  const [{ id }] = await web.api("GET", "chats");
  assert.equal((await web.api("PUT", "chats/folder", { id, folder: dir })).status, 409);
  await web.api("DELETE", "settings/folder", { path: project });
  await sendMessage(page, "Once more");
  await shows(page, "is gone, or not in the list");
});
