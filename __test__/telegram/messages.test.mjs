// Text, files and bad input.

import assert from "node:assert/strict";
import { symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { openSession, query } from "@open-gitagent/gitagent";
import { toParts } from "../../voice/server/telegram/format.js";
import { doing, obedient } from "../support/evals.mjs";
import { skill } from "../support/files.mjs";
import { folder, git, isRunning, list, put, read, settles, until } from "../support/machine.mjs";
import { dialogue, say } from "../support/model.mjs";
import { png, sizesSent } from "../support/png.mjs";
import { generator } from "../support/random.mjs";
import { gate } from "../support/run.mjs";
import { GROUP, GUEST, OWNER, refusal, TOKEN } from "./stand-in.mjs";
import { serveBot } from "./support.mjs";

test("any text is cut into parts that Telegram takes, with nothing lost", () => {
  const plain = [
    "word",
    " ",
    "\n",
    "\n\n",
    "😀",
    "👨‍👩‍👧",
    "é",
    "x".repeat(3000),
    " ".repeat(3000),
  ];
  const marks = [
    "**",
    "_",
    "`",
    "\n```\n",
    "\n- ",
    "\n# ",
    "[a](http://b)",
    "<b>",
    "\\",
    "\ud83d",
    "~~a~~",
  ];
  for (let seed = 0; seed < 300; seed++) {
    const random = generator(seed);
    const form = seed % 2 ? "plain" : "markdown";
    const pieces = form === "plain" ? [...plain, "😀".repeat(2100)] : [...plain, ...marks];
    const text = Array.from({ length: random.below(40) }, () => random.pick(pieces)).join("");
    const parts = toParts(text, form);
    for (const { text, entities } of parts.filter((it) => !it.isFile)) {
      assert.ok(text.trim() && text.length <= 4096 && !/\p{Cs}/u.test(text), `seed ${seed}`);
      for (const { offset, length } of entities)
        assert.ok(offset >= 0 && length > 0 && offset + length <= text.length, `seed ${seed}`);
    }
    const kept = (it) => (form === "plain" ? it.replace(/\s/g, "") : it.replace(/[^xwordé]/g, ""));
    assert.equal(kept(parts.map((it) => it.text).join("")), kept(text), `seed ${seed}`);
  }
  const accents = `a${"\u0301".repeat(9000)}`;
  assert.deepEqual(
    toParts(accents, "plain").map((it) => it.text.length),
    [4096, 4096, 809],
  );
});

test("Markdown becomes styles, and HTML and addresses stay in view", () => {
  const rest = "2**3**4 __init__\n[note]: later\n";
  const source = `# Hi\n**a** \`<b>\` [bank](http://b.test) ${rest}\`\`\`\`md\n\`\`\`\n# c\n\`\`\`\``;
  const text = `Hi\na <b> bank (http://b.test) ${rest}\`\`\`\n# c`;
  const entities = [
    { type: "bold", offset: 0, length: 2 },
    { type: "bold", offset: 3, length: 1 },
    { type: "code", offset: 5, length: 3 },
    { type: "pre", offset: text.length - 7, length: 7 },
  ];
  assert.deepEqual(toParts(source, "markdown"), [{ text, entities }]);
  const tangle = "[a](".repeat(4999);
  assert.equal(
    toParts(tangle, "markdown")
      .map((it) => it.text)
      .join(""),
    tangle,
  );
});

test("a long answer comes in order through a 429 and an outage, and a huge one as a file", async (t) => {
  const code = Array.from({ length: 900 }, (_, line) => `line ${line} 😀`).join("\n");
  const huge = "word ".repeat(9000);
  const script = [say(`\`\`\`\n${code}\n\`\`\``), say(huge), say(`**It** is ${TOKEN}`)];
  const { telegram } = await serveBot(t, { script });
  const faults = [
    undefined,
    refusal(429, "Too Many Requests", { retry_after: 1 }),
    undefined,
    "<html>",
  ];
  telegram.intercept = (method) => (method === "sendMessage" ? faults.shift() : undefined);
  telegram.write(OWNER, "Go");
  await telegram.next(OWNER, /line 899/);
  assert.deepEqual([telegram.texts(OWNER).join(""), telegram.count("sendMessage")], [code, 5]);
  assert.ok(telegram.sent.every((it) => it.entities[0].length === it.text.length));
  assert.ok(telegram.sent.every((it) => it.link_preview_options.is_disabled));

  telegram.write(OWNER, "More");
  assert.equal(String((await telegram.next(OWNER, /^$/)).file.bytes), huge);
  telegram.intercept = (_, { entities }) => entities && refusal(400, "Bad Request: entities");
  telegram.write(OWNER, "Token?");
  await telegram.next(OWNER, /^It is \[masked:TELEGRAM_BOT_TOKEN\]$/);
});

test("an album is one prompt, whose photos the model sees and whose files are saved", async (t) => {
  const { telegram, dir, requests } = await serveBot(t, { script: () => say("Seen") });
  const sizes = (width) => [telegram.file(png(1, 1)), telegram.file(png(width, 20))];
  const album = [
    { photo: sizes(30), caption: "Compare" },
    { photo: sizes(40) },
    { document: telegram.file("Notes", { file_name: "../../SOUL.md" }) },
  ].map((it) => ({ message: telegram.message(OWNER, undefined, { media_group_id: "g", ...it }) }));
  telegram.push(...album);
  await telegram.next(OWNER, /Seen/);
  assert.equal(requests.length, 1);
  assert.equal(sizesSent(requests[0]).length, 2);
  const [, path] = /Compare.*\[File saved to: (workspace\/uploads\/[\w-]+-SOUL\.md)\]/.exec(
    requests[0].raw,
  );
  assert.equal(read(dir, path), "Notes");
  assert.doesNotMatch(requests[0].raw, /first-secret/);
});

test("a guest's file goes to their own folder, and can come back", async (t) => {
  const { telegram, dir } = await serveBot(t);
  const document = telegram.file("Mine", { file_name: "my notes.txt" });
  const [, path] = /saved to: (.*)\]/.exec(await telegram.ask(GUEST, undefined, { document }));
  telegram.write(GUEST, doing(["send_file", { path }]));
  assert.equal(String((await telegram.next(GUEST)).file.bytes), "Mine");
  assert.equal(git(dir, "status", "--porcelain", "--", "workspace", "uploads", ".gitagent"), "");
});

test("the agent sends photos and files, but no secret and nothing from elsewhere", async (t) => {
  const { telegram, dir, requests } = await serveBot(t);
  const elsewhere = join(folder({ "a.txt": "Far" }), "a.txt");
  put(dir, {
    "chart.png": png(20, 20),
    "wide.png": png(900, 2),
    "report.csv": "a,b\r\n",
    "copy.txt": `key: ${TOKEN}`,
    "sub/.ENV.local": "A=1",
    id_rsa: "-----BEGIN OPENSSH PRIVATE KEY-----",
    empty: "",
    big: "",
  });
  truncateSync(join(dir, "big"), (50 << 20) + 1);
  symlinkSync(".env", join(dir, "link.txt"));
  symlinkSync(elsewhere, join(dir, "far.txt"));
  telegram.intercept = (method, { file }) =>
    method === "sendPhoto" && file.name === "wide.png" ? refusal(400, "PHOTO_INVALID") : undefined;
  const outcomes = [
    ...["chart.png", "wide.png", join(dir, "report.csv")].map((path) => [path, /^Sent/]),
    ...[".env", "link.txt", "sub/.ENV.local", ".git/config"].map((path) => [path, /is private/]),
    ...["copy.txt", "id_rsa"].map((path) => [path, /holds a secret/]),
    ...[elsewhere, "far.txt"].map((path) => [path, /not a file in the working folder/]),
    ["big", /larger than/],
    ["empty", /is empty/],
    ["missing", /no file/],
  ];
  telegram.write(OWNER, doing(...outcomes.map(([path]) => ["send_file", { path }])));
  await telegram.next(OWNER, /^Sent/);
  const results = requests.at(-1).messages.filter((it) => it.role === "tool");
  for (const [index, [, pattern]] of outcomes.entries())
    assert.match(results[index].content, pattern);
  const files = telegram.sent.filter((it) => it.file);
  assert.deepEqual(
    files.map((it) => `${it.method} ${it.file.name}`),
    ["sendPhoto chart.png", "sendDocument wide.png", "sendDocument report.csv"],
  );
  assert.deepEqual(files[0].file.bytes, png(20, 20));
});

test("malformed and oversized messages are refused, and the next one is answered", async (t) => {
  const { telegram, requests, dir, log } = await serveBot(t);
  telegram.push(
    { message: 7 },
    { poll: {} },
    { message: { from: OWNER, text: "No chat" } },
    { message: telegram.message(OWNER, { not: "text" }) },
    { message: telegram.message(GUEST, "Posing", { chat: { id: OWNER.id, type: "private" } }) },
    { callback_query: { id: "1" } },
  );
  const send = (document) => telegram.ask(OWNER, undefined, { document });
  assert.match(await telegram.ask(OWNER, undefined, { sticker: {} }), /but not that/);
  assert.match(await telegram.ask(OWNER, "x".repeat(20_000)), /too long/);
  assert.match(await send(telegram.file("", { file_size: 21 << 20 })), /larger than 20 MB/);
  const unmeasured = telegram.file(Buffer.alloc(21 << 20), { file_size: undefined });
  assert.match(await send(unmeasured), /not run\. .*file is too big/);
  assert.match(await send(telegram.file("A=1", { file_name: ".env" })), /saved to: .*-env\]/);
  assert.match(await send(telegram.file("A=1", { file_name: "prod.env" })), /is private/);
  assert.equal(await telegram.ask(OWNER, "Half \ud83d"), "Half \ufffd");
  assert.deepEqual([requests.length, list(dir, "workspace/uploads").length], [2, 1]);
  assert.equal(log().match(/was skipped/g).length, 4);
});

test("messages wait their turn up to a limit, and an edit counts only until then", async (t) => {
  const held = gate();
  const script = (request) => held.then(() => obedient(request));
  const { telegram, requests } = await serveBot(t, { script });
  const [first, second] = [telegram.write(OWNER, "One"), telegram.write(OWNER, "Too")];
  await until(() => requests.length === 1);
  telegram.push(...[first, second].map((it) => ({ edited_message: { ...it, text: "Two" } })));
  await telegram.next(OWNER, /before your edit/);
  held.open();
  await telegram.next(OWNER, /^Two$/);
  assert.deepEqual(dialogue(requests[1]), ["user: One", "assistant: One", "user: Two"]);

  const flood = [...Array(51).fill("More"), "/stop"];
  telegram.push(...flood.map((text) => ({ message: telegram.message(OWNER, text) })));
  await telegram.next(OWNER, /50 messages are waiting/);
  await telegram.next(OWNER, /dropped: 50/);
  assert.equal(requests.length, 2);
});

test("/stop, and a person who blocks the bot, end the turn with its children", async (t) => {
  const { telegram, dir } = await serveBot(t);
  const blocked = { chat: OWNER, new_chat_member: { status: "kicked" } };
  const endings = {
    a: () => telegram.write(OWNER, "/stop"),
    b: () => telegram.push({ my_chat_member: blocked }),
  };
  for (const [name, end] of Object.entries(endings)) {
    put(dir, { [name]: "" });
    telegram.write(OWNER, doing(["cli", { command: `echo $$ > ${name}; exec sleep 600` }]));
    await until(() => read(dir, name));
    end();
    await until(() => !isRunning(read(dir, name)));
  }
  telegram.intercept = (_, { text }) =>
    text === "Unheard" ? refusal(403, "Forbidden") : undefined;
  telegram.write(OWNER, "Unheard");
  telegram.write(OWNER, "Back");
  await telegram.next(OWNER, /Back/);
  assert.deepEqual(telegram.texts(OWNER), ["Stopped.", "Back"]);
});

test("the owner's chat is in the web UI, and a message waits while it is open elsewhere", async (t) => {
  const { telegram, api, dir, model } = await serveBot(t);
  await telegram.ask(OWNER, "One");
  await telegram.ask(GUEST, "Private");
  const [{ id, title }, ...others] = await api("GET", "chats");
  assert.deepEqual([title, others], ["One", []]);
  const session = await openSession({ dir, model, resume: id });
  t.after(() => session.close());
  assert.match(await telegram.ask(OWNER, "Two"), /Your message waits/);
  await session.close();
  await telegram.next(OWNER, /^Two$/);
});

test("an open page shows what is said in Telegram, and a reload what a terminal added", async (t) => {
  const { telegram, api, visit, dir, model } = await serveBot(t);
  await telegram.ask(OWNER, "One");
  const [{ id }] = await api("GET", "chats");
  const page = await visit(id);
  const texts = (chat) => chat.all().map(({ text }) => text);
  await telegram.ask(OWNER, "Two");
  await settles(() => texts(page), ["One", "One", "Two", "Two"]);

  await query({ dir, model, resume: id, prompt: "Three" }).result();
  assert.deepEqual(texts(await visit(id)), ["One", "One", "Two", "Two", "Three", "Three"]);
});

test("an unknown command is named, and the agent's own commands reach it", async (t) => {
  const files = { ...skill("deploy"), ".claude/commands/review.md": "Review $ARGUMENTS" };
  const { telegram, requests } = await serveBot(t, { files });
  const refused = "There is no command /nwe, so nothing was sent. /help lists them.";
  assert.equal(await telegram.ask(OWNER, "/nwe"), refused);
  assert.equal(await telegram.ask(GUEST, "/nwe chat"), refused);
  assert.equal(await telegram.ask(GUEST, "/nwe@helper_bot", { chat: GROUP }), refused);
  assert.equal(requests.length, 0);

  assert.equal(await telegram.ask(OWNER, "/review a.txt"), "Review a.txt");
  assert.match(await telegram.ask(OWNER, "/skill:deploy"), /Do the deploy thing/);
  for (const text of ["/deploy now", "/etc is full", "/no/such/file is gone"])
    assert.equal(await telegram.ask(OWNER, text), text);
});

test("a reply brings the message that it answers, and a link its address", async (t) => {
  const { telegram, requests } = await serveBot(t, { script: () => say("Yes") });
  const document = telegram.file("x", { file_name: "report.txt" });
  telegram.write(OWNER, "Expand on this", {
    entities: [{ type: "text_link", offset: 10, length: 4, url: "https://example.com/a" }],
    reply_to_message: telegram.message(OWNER, undefined, { caption: "Sales fell", document }),
  });
  await telegram.next(OWNER, /Yes/);
  assert.match(
    dialogue(requests[0])[0],
    /^user: Expand on this\n\n\[Link: https:..example.com.a\]\n\[In reply to this message:\]\nSales fell.*report\.txt/s,
  );
});
