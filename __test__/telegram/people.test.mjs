// Who reaches the agent, and what of it they reach.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { doing } from "../support/evals.mjs";
import { folder, put, read, until } from "../support/machine.mjs";
import { refuse, stall, systemPrompt, toolNames } from "../support/model.mjs";
import { GROUP, GUEST, OWNER, STRANGER } from "./stand-in.mjs";
import { dotenv, serveBot } from "./support.mjs";

const PRIVATE = {
  "memory/MEMORY.md": "# Memory\n\n- Owes the bank ZEBRA\n",
  "diary.txt": "ZEBRA",
  "tools/diary.yaml":
    "name: diary\ndescription: Reads\ninput_schema: {type: object}\nimplementation: {script: d.sh}\n",
  "tools/d.sh": 'cat "$GITAGENT_AGENT_DIR/diary.txt"',
  "agents/aide.md": "Help.",
};

test("a stranger gets one code, never reaches the model, and is let in only by the owner", async (t) => {
  const { telegram, requests } = await serveBot(t);
  const reply = await telegram.ask(STRANGER, "Hello");
  const [, code] = /code ([A-HJ-NP-Z2-9]{8}) .*id is 3003\.$/s.exec(reply);
  telegram.write(STRANGER, `/pair ${code}`);
  telegram.write(STRANGER, "@helper_bot hi", { chat: GROUP });
  assert.match(await telegram.ask(GUEST, `/pair ${code}`), /Only the owner/);
  assert.match(await telegram.ask(OWNER, `/pair ${code}`, { chat: GROUP }), /only in private/);
  assert.match(await telegram.ask(OWNER, "/pair AAAAAAAA"), /Nobody has that code/);
  assert.deepEqual([requests.length, telegram.texts(STRANGER).length], [0, 1]);
  assert.match(await telegram.ask(OWNER, `/pair ${code}`, { forward_origin: {} }), /^\[Forwarded/);

  assert.match(await telegram.ask(OWNER, `/pair ${code.toLowerCase()}`), /Sam, id 3003, can now/);
  await telegram.next(STRANGER, /let you in/);
  assert.equal(await telegram.ask(STRANGER, "Again"), "Again");
  assert.match(await telegram.ask(OWNER, "/unpair"), /\/unpair 3003 for Sam/);
  await telegram.ask(OWNER, "/unpair 3003");
  assert.match(await telegram.ask(STRANGER, "Once more"), /pairing code/);
  assert.equal(requests.length, 2);
});

test("a listed name is bound to the first id that has it, also after a restart", async (t) => {
  const variables = { TELEGRAM_ALLOWED_USERS: '"@gus_g, olga"', TELEGRAM_OWNER_ID: "" };
  const files = PRIVATE;
  const { telegram, stop, serve, dir, requests } = await serveBot(t, { variables, files });
  assert.equal(await telegram.ask(GUEST, "Hi"), "Hi");
  await stop();
  await serve();
  const heir = { ...STRANGER, username: GUEST.username };
  telegram.write(heir, "Hi");
  await telegram.next(heir, /pairing code/);
  telegram.write({ ...GUEST, username: "renamed" }, "Still me");
  await telegram.next(GUEST, /Still me/);
  // A listed name is never the owner.
  await telegram.ask(OWNER, "Hi");
  assert.doesNotMatch(requests.at(-1).raw, /ZEBRA/);

  put(dir, { ".env": dotenv(telegram.url, { TELEGRAM_ALLOWED_USERS: "" }) });
  telegram.write(GUEST, "And now?");
  await telegram.next(GUEST, /pairing code/);
  put(dir, { ".env": dotenv(telegram.url, { TELEGRAM_ALLOWED_USERS: "*" }) });
  assert.equal(await telegram.ask(heir, "Open"), "Open");
});

for (const where of ["the agent's folder", "a separate workspace"]) {
  test(`a guest gets neither the owner's memory nor files, in ${where}`, async (t) => {
    const cwd = where.includes("separate") ? folder({ "diary.txt": "ZEBRA" }) : undefined;
    const options = { cwd };
    const { telegram, dir, requests } = await serveBot(t, { files: PRIVATE, options });
    const [memory, diary] = [join(dir, "memory/MEMORY.md"), join(cwd ?? dir, "diary.txt")];
    const tries = [
      ["memory", { action: "load" }],
      ["memory", { action: "search", query: "bank" }],
      ...["memory/MEMORY.md", memory, "diary.txt", diary].map((path) => ["read", { path }]),
      ...[dir, join(dir, "memory")].map((path) => ["grep", { pattern: "bank", path }]),
      ["cli", { command: `cat ${diary}` }],
      ["diary"],
      ["send_file", { path: diary }],
      ["send_file", { path: memory }],
    ];
    await telegram.ask(
      GUEST,
      doing(...tries, ["delegate", { agent: "aide", task: doing(...tries) }]),
    );
    assert.equal(requests.length, 2 * tries.length + 3);
    assert.doesNotMatch(requests.map((it) => it.raw).join(), /ZEBRA/);
    assert.ok(requests.every((it) => !toolNames(it).some((name) => /cli|diary|fetch/.test(name))));
    assert.ok(telegram.sent.every((it) => !it.file));

    await telegram.ask(OWNER, doing(["diary"], ["read", { path: "diary.txt" }]));
    assert.match(systemPrompt(requests.at(-1)), /ZEBRA/);
    const results = requests.at(-1).messages.filter((it) => it.role === "tool");
    assert.deepEqual(
      results.map((it) => it.content.includes("ZEBRA")),
      [true, true],
    );
  });
}

test("a guest has a memory of their own, which outlasts /new", async (t) => {
  const { telegram, dir, requests } = await serveBot(t, { files: PRIVATE });
  await telegram.ask(GUEST, doing(["memory", { action: "append", content: "- Likes oolong" }]));
  await telegram.ask(GUEST, "/new");
  await telegram.ask(GUEST, "Hi");
  assert.match(systemPrompt(requests.at(-1)), /oolong/);
  assert.equal(requests.at(-1).messages.length, 2);
  assert.doesNotMatch(read(dir, "memory/MEMORY.md"), /oolong/);
});

test("in a group it answers only when addressed, and never as the owner", async (t) => {
  const { telegram, requests } = await serveBot(t, { files: PRIVATE });
  await telegram.ask(OWNER, "Between us: YAK");
  const chat = GROUP;
  telegram.write(OWNER, "Not for the bot", { chat });
  telegram.write(OWNER, "/new@other_bot", { chat });
  telegram.write(OWNER, "@helper_bot as the group", { chat, sender_chat: chat });
  const topic = { chat, is_topic_message: true, message_thread_id: 7 };
  assert.equal(await telegram.ask(OWNER, "@Helper_Bot hi", topic), "Olga (@olga): @Helper_Bot hi");
  assert.equal(telegram.sent.at(-1).message_thread_id, 7);
  await telegram.ask(GUEST, "Me too", { chat, reply_to_message: { from: { id: 4242 } } });
  assert.deepEqual([requests.length, requests[2].messages.length], [3, 4]);
  assert.doesNotMatch(requests[2].raw, /ZEBRA|YAK|"cli"/);
});

test("only the owner is told why a message failed", async (t) => {
  const script = () => refuse(400, "Account acme-17 is closed");
  const { telegram, log } = await serveBot(t, { script });
  assert.match(await telegram.ask(OWNER, "Hi"), /^It failed: .*acme-17/);
  assert.doesNotMatch(await telegram.ask(GUEST, "Hi"), /acme/);
  assert.match(log(), /chat 2002 failed: .*acme-17/);
});

test("a message does not go on as the owner's once somebody else is the owner", async (t) => {
  const { telegram, api, requests } = await serveBot(t, { script: () => stall("Thinking") });
  telegram.write(OWNER, "One");
  await until(() => requests.length === 1);
  await api("PUT", "telegram", { owner: "9", allowed: String(OWNER.id) });
  await telegram.next(OWNER, /access or the agent has changed/);
  await requests[0].closed;
});
