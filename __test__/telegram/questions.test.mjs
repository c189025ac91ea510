// Approvals, workflows and schedules.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { openAgent } from "@open-gitagent/gitagent";
import { doing } from "../support/evals.mjs";
import { read, until } from "../support/machine.mjs";
import { call, say } from "../support/model.mjs";
import { GROUP, GUEST, OWNER, refusal, STRANGER } from "./stand-in.mjs";
import { ASKING, serveBot } from "./support.mjs";

const SHIP = {
  "workflows/ship.yaml": `name: ship
inputs: [{ name: what, default: all }]
steps:
  - { skill: __approval_gate__, prompt: Ship it? }
  - { tool: cli, inputs: { command: 'echo \${{ inputs.what }} | tee -a shipped' } }
`,
};
const lastRun = async (api) => (await api("GET", "workflows/runs", { name: "ship", limit: 1 }))[0];

test("an approval is the owner's to press, and counts once", async (t) => {
  const { telegram, dir } = await serveBot(t, { files: ASKING });
  const append = doing(["cli", { command: "echo once >> log # \u202e" }]);
  telegram.write(OWNER, append);
  const question = await telegram.next(OWNER);
  assert.equal(question.text, "cli needs your approval\n\ncommand: echo once >> log # \\u{202e}");
  for (const person of [GUEST, STRANGER])
    assert.match(await telegram.press(person, question, "Allow"), /not yours/);
  assert.match(await telegram.ask(OWNER, "yes"), /still open/);
  assert.equal(existsSync(join(dir, "log")), false);
  assert.equal(await telegram.press(OWNER, question, "Allow"), "Allowed");
  assert.match(await telegram.press(OWNER, question, "Allow"), /no longer open/);
  await telegram.next(OWNER, /^yes$/);
  await until(() => question.verdict === "Allowed");

  telegram.write(OWNER, append);
  await telegram.press(OWNER, await telegram.next(OWNER, /approval/), "Deny");
  await telegram.next(OWNER, /the user said no/);
  telegram.write(OWNER, append);
  const withdrawn = await telegram.next(OWNER, /approval/);
  telegram.write(OWNER, "/stop");
  await until(() => withdrawn.verdict === "No longer open");
  assert.match(await telegram.press(OWNER, withdrawn, "Allow"), /no longer open/);

  telegram.intercept = (_, { reply_markup }) => reply_markup && refusal(403, "Forbidden");
  telegram.write(OWNER, append);
  await telegram.next(OWNER, /denied.*403/);
  assert.equal(read(dir, "log"), "once\n");
});

test("in a group, a long question is shown whole, and only who asked or the owner answers", async (t) => {
  const content = `${"line\n".repeat(1000)}last\n`;
  const script = [call("write", { path: "a.txt", content }), say("Written")];
  const other = { id: 9, first_name: "Otto" };
  const variables = { TELEGRAM_ALLOWED_USERS: `${GUEST.id},${other.id}` };
  const { telegram } = await serveBot(t, { files: ASKING, script, variables });
  telegram.write(GUEST, "@helper_bot write", { chat: GROUP });
  const question = await telegram.next(GROUP, /Allow the above/);
  assert.match(telegram.texts(GROUP).join(""), /(\+line\n){1000}\+last/);
  for (const person of [other, STRANGER])
    assert.match(await telegram.press(person, question, "Allow"), /not yours/);
  await telegram.press(GUEST, question, "Allow");
  await telegram.next(GROUP, /Written/);
});

test("an agent with a rule against reading asks before it sends a file", async (t) => {
  const files = { "agent.yaml": "name: a\npermissions: { deny: [read(pay)] }", "pay/a.txt": "A" };
  const { telegram } = await serveBot(t, { files });
  telegram.write(OWNER, doing(["send_file", { path: "pay/a.txt" }]));
  await telegram.press(OWNER, await telegram.next(OWNER, /^Send the file pay\/a.txt/), "Deny");
  await telegram.next(OWNER, /said no/);
  assert.equal(telegram.count("sendDocument"), 0);
});

test("/run is the owner's, and its gate is a button", async (t) => {
  const { telegram, dir } = await serveBot(t, { files: SHIP });
  assert.match(await telegram.ask(GUEST, "/run ship"), /Only the owner/);
  assert.match(await telegram.ask(OWNER, '/run ship what="open'), /^Write it as/);
  telegram.write(OWNER, "/run shop");
  await telegram.next(OWNER, /^shop failed/);

  telegram.write(OWNER, "/run ship");
  await telegram.press(OWNER, await telegram.next(OWNER, /^Workflow ship: .*Ship it\?/s), "Deny");
  await telegram.next(OWNER, /^ship failed/);
  telegram.write(OWNER, "/run ship what=“two boxes”");
  const gate = await telegram.next(OWNER, /Ship it\?/);
  assert.match(await telegram.press(GUEST, gate, "Allow"), /not yours/);
  await telegram.press(OWNER, gate, "Allow");
  await telegram.next(OWNER, /^ship is done\.\n\ntwo boxes/);

  telegram.intercept = (_, { reply_markup }) => reply_markup && refusal(403, "Forbidden");
  telegram.write(OWNER, "/run ship");
  await telegram.next(OWNER, /^ship failed/);
  assert.equal(read(dir, "shipped"), "two boxes\n");
});

test("the gate of a page's run goes to the owner too, and the first answer counts", async (t) => {
  const { telegram, dir, api } = await serveBot(t, { files: SHIP });
  await api("POST", "workflows/run", { name: "ship" });
  const gate = await telegram.next(OWNER, /Ship it/);
  const question = (await lastRun(api)).question.id;
  await api("POST", "workflows/answer", { name: "ship", question, isAllowed: false });
  await until(() => gate.verdict);
  assert.match(await telegram.press(OWNER, gate, "Allow"), /no longer open/);
  await until(async () => (await lastRun(api)).state === "failed");

  await api("POST", "workflows/run", { name: "ship" });
  await telegram.press(OWNER, await telegram.next(OWNER, /Ship it/), "Allow");
  await until(async () => (await lastRun(api)).state === "done");
  assert.equal(read(dir, "shipped"), "all\n");
});

test("with no owner, a gate is put to nobody and does not approve", async (t) => {
  const variables = { TELEGRAM_OWNER_ID: "" };
  const { telegram, dir, api, stop } = await serveBot(t, { files: SHIP, variables });
  await telegram.ask(GUEST, "One");
  await api("POST", "workflows/run", { name: "ship" });
  await until(async () => (await lastRun(api)).question);
  await telegram.ask(GUEST, "yes");
  await stop();
  assert.deepEqual(
    telegram.sent.map((it) => it.text),
    ["One", "yes"],
  );
  assert.equal(existsSync(join(dir, "shipped")), false);
});

test("the owner gets each result of a schedule whole and once, whoever ran it", async (t) => {
  const files = { "schedules/news.yaml": 'id: news\nprompt: News\ncron: "0 0 1 1 *"\nenabled: no' };
  const long = `${"word ".repeat(700)}end`;
  const script = [say("Hi"), say(long), say("While down"), undefined];
  const { telegram, api, stop, serve, dir, model } = await serveBot(t, { files, script });
  await telegram.ask(OWNER, "Hi");
  await api("POST", "schedules/run", { id: "news" });
  assert.equal((await telegram.next(OWNER)).text, `Schedule news:\n\n${long}`);
  // The bot answers this only once the result has left its outbox.
  await telegram.ask(OWNER, "/help");
  await stop();
  await openAgent({ dir }).runSchedule("news", { model });
  const again = await serve();
  await telegram.next(OWNER, /While down/);
  await again.api("POST", "schedules/run", { id: "news" });
  await telegram.next(OWNER, /^Schedule news failed/);
  assert.equal(telegram.sent.filter((it) => it.text.startsWith("Schedule")).length, 3);
  assert.deepEqual(telegram.texts(GUEST), []);
});
