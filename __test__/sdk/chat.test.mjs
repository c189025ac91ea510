import assert from "node:assert/strict";
import { appendFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  appendMessage,
  DEFAULT_VOICE_INSTRUCTIONS,
  deleteHistory,
  getAgentContext,
  getVoiceContext,
  loadHistory,
  summarizeHistory,
} from "@open-gitagent/gitagent";
import {
  agent,
  folder,
  git,
  gitagent,
  list,
  MANIFEST,
  program,
  put,
  read,
} from "../support/machine.mjs";
import { refuse, say, serveModel, toolNames } from "../support/model.mjs";

const HISTORY = ".gitagent/chat-history/main.jsonl";
const said = (text, role = "user") => ({ type: "transcript", role, text });
const stored = (messages) => messages.map((msg) => `${JSON.stringify({ ts: 1, msg })}\n`).join("");
const numbered = (count) => Array.from({ length: count }, (_, at) => said(`line ${at}.`));
/** The body of a context's section. */
const section = (context, label) => context.split(`[${label}]\n`)[1]?.split("\n\n[")[0];

test("history keeps messages in order, but for the fleeting ones, and out of git", () => {
  const dir = agent();
  const kept = [
    said("Hi\nthere 😀"),
    { type: "custom", n: [1.5] },
    { ...said("x"), partial: false },
  ];
  const fleeting = [
    { type: "audio_delta", audio: "AA" },
    { type: "agent_thinking", text: "hm" },
    { ...said("H"), partial: true },
  ];
  const before = Date.now();
  for (const message of [...fleeting, ...kept])
    assert.equal(appendMessage(dir, "chat/a/b", message), undefined);
  assert.deepEqual(loadHistory(dir, "chat/a/b"), kept);
  const first = JSON.parse(read(dir, ".gitagent/chat-history/chat__a__b.jsonl").split("\n")[0]);
  assert.deepEqual(Object.keys(first), ["ts", "msg"]);
  assert.ok(first.ts >= before && first.ts <= Date.now());
  assert.deepEqual(loadHistory(dir, "main"), []);
  assert.equal(git(dir, "status", "--porcelain"), "");

  deleteHistory(dir, "chat/a/b");
  deleteHistory(dir, "chat/a/b");
  assert.deepEqual(loadHistory(dir, "chat/a/b"), []);
});

test("a bad or torn line loses only itself", async () => {
  const halved = said("cut \ud83d");
  const lines = `\ufeff${stored([said("a")]).replace("\n", "\r\n")}noise\n\n{"ts":1}\n{"msg":3}\n${stored([halved])}{"ts":1,"ms`;
  const dir = folder({ [HISTORY]: lines });
  appendMessage(dir, "main", said("b"));
  assert.deepEqual(loadHistory(dir, "main"), [said("a"), halved, said("b")]);
  assert.match(
    section(await getAgentContext(dir, "main"), "Recent chat"),
    /^User: a\nUser: cut \ufffd+\nUser: b$/,
  );
});

test("a branch's name stays in the history's folder", () => {
  const dir = folder();
  for (const branch of ["../../x", "..", "/abs", "..\\y"]) appendMessage(dir, branch, said("a"));
  assert.deepEqual(list(dir), [".gitagent"]);
  assert.deepEqual(list(dir, ".gitagent/chat-history"), [
    "...jsonl",
    "..__..__x.jsonl",
    "..__y.jsonl",
    "__abs.jsonl",
  ]);
  assert.throws(() => appendMessage(dir, undefined, said("a")), /branch/);
  assert.throws(
    () => appendMessage(folder({ ".gitagent": "" }), "main", said("a")),
    /main.jsonl cannot be written/,
  );
});

test("branches whose names give one file name keep their own chats", () => {
  const stored = `${JSON.stringify({ ts: 1, msg: said("old") })}\n`;
  const dir = folder({ ".gitagent/chat-history/a__b.jsonl": stored });
  for (const branch of ["a/b", "a__b", "a/b"]) appendMessage(dir, branch, said(branch));
  assert.deepEqual(loadHistory(dir, "a__b"), [said("a__b")]);
  deleteHistory(dir, "a__b");
  assert.deepEqual(
    loadHistory(dir, "a/b"),
    ["old", "a/b", "a/b"].map((text) => said(text)),
  );
  assert.deepEqual(list(dir, ".gitagent/chat-history"), ["a__b.jsonl"]);
});

test("each context has its own share of memory, mood and summary", async () => {
  const dir = folder({
    "memory/MEMORY.md": "é".repeat(6000),
    "memory/mood.md": "# Mood\r\n- 1\r\n- 2\r\n- 3\r\nnote\r\n- 4\r\n- 5\r\n- 6\r\n",
    ".gitagent/chat-summary-a__b.md": "s".repeat(2000),
  });
  const parts = (context) =>
    ["What you remember", "The user's mood lately", "Summary of earlier chat"].map((label) =>
      section(context, label),
    );
  assert.deepEqual(parts(await getVoiceContext(dir, "a/b")), [
    "é".repeat(1200),
    "- 2\n- 3\n- 4\n- 5\n- 6",
    "s".repeat(600),
  ]);
  assert.deepEqual(parts(await getAgentContext(dir, "a/b")), [
    "é".repeat(4800),
    undefined,
    "s".repeat(1200),
  ]);
});

test("memory is the private one, else the working layer, with secrets masked", async () => {
  const dir = folder({
    ".env": "SHOP_TOKEN=abcdef0123456789\n",
    "memory/memory.yaml": "layers:\n  - name: working\n    path: notes.md\n",
    "notes.md": "Pays with abcdef0123456789",
    ".gitagent/memory/MEMORY.md": "\n",
  });
  const memory = async () => section(await getVoiceContext(dir, "main"), "What you remember");
  assert.match(await memory(), /^Pays with (?!abcdef0123456789)/);
  put(dir, { ".gitagent/memory/MEMORY.md": "Private" });
  assert.equal(await memory(), "Private");
});

test("recent chat is the talk, results and tools among the last 30 entries", async () => {
  const messages = [
    said("too old"),
    said("first"),
    ...Array(26).fill({ type: "tool_result", toolName: "cli", content: "x".repeat(40_000) }),
    { type: "tool_call", toolName: "read", args: {} },
    { type: "agent_done", result: "r".repeat(300) },
    said("Done", "assistant"),
  ];
  const dir = folder({ [HISTORY]: stored(messages) });
  const recent = async () => section(await getVoiceContext(dir, "main"), "Recent chat");
  assert.equal(
    await recent(),
    `User: first\nTool used: read\nAgent: ${"r".repeat(200)}\nAssistant: Done`,
  );
  appendMessage(dir, "main", said("z".repeat(100_000)));
  assert.equal(await recent(), "z".repeat(3200));
});

test("a context reads only the end of a history", async () => {
  const dir = folder({ [HISTORY]: "" });
  // One line of a gigabyte, as a hole that takes no disk.
  truncateSync(join(dir, HISTORY), 2 ** 30);
  appendFileSync(join(dir, HISTORY), `\n${stored(numbered(31))}`);
  const { stdout } = await program(
    `sdk.getAgentContext(".", "main").then((context) =>
      console.log(JSON.stringify([context, process.resourceUsage().maxRSS])))`,
    { cwd: dir },
  );
  const [context, kilobytes] = JSON.parse(stdout);
  assert.match(context, /\[Recent chat\]\nUser: line 1\.\n[^[]*line 30\.$/);
  assert.ok(kilobytes < 500_000, `${kilobytes} kB`);
});

test("the stage follows what is known of the user", async () => {
  const stage = async (memory, chat = []) =>
    section(
      await getAgentContext(
        folder({ "memory/MEMORY.md": memory, [HISTORY]: stored(chat) }),
        "main",
      ),
      "Where things stand",
    );
  assert.match(await stage("# Memory\n"), /first meeting/);
  assert.match(await stage("", [said("Hi")]), /still learning/);
  assert.match(await stage("x".repeat(399)), /still learning/);
  assert.match(await stage("x".repeat(400)), /Greet them/);
  assert.equal(await stage("x".repeat(400), [said("Hi")]), undefined);
});

test("a part that cannot be read is named, and the rest is given", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const dir = folder({ "memory/memory.yaml": "layers: [", [HISTORY]: stored([said("Hi")]) });
  assert.match(await getVoiceContext(dir, "main"), /User: Hi/);
  assert.match(warn.mock.calls[0].arguments[0], /memory\/memory.yaml/);
});

async function chatting(t, script, messages) {
  const { model, requests } = await serveModel(t, script);
  const manifest = `${MANIFEST}model:\n  preferred: ${model}\n`;
  return { requests, dir: agent({ "agent.yaml": manifest, [HISTORY]: stored(messages) }) };
}

test("a summary is one turn with no tools, on the end of the chat", async (t) => {
  const messages = [...numbered(1000), { type: "agent_done", result: "Booked" }];
  const { dir, requests } = await chatting(t, [say("They ", "booked.\n")], messages);
  assert.equal(await summarizeHistory(dir, "main"), "They booked.");
  assert.equal(read(dir, ".gitagent/chat-summary-main.md"), "They booked.");
  assert.deepEqual(requests.map(toolNames), [[]]);
  const [request, excerpt] = requests[0].messages.at(-1).content.split("\n\n");
  assert.match(request, /200 words/);
  assert.equal(excerpt.length, 4000);
  assert.ok(excerpt.endsWith("User: line 999.\nAgent: Booked"));
  assert.equal((await gitagent(["sessions", "--json", "-d", dir])).stdout, "[]\n");
});

test("a short chat is not summarised", async (t) => {
  const other = (count) => Array(count).fill({ type: "files_changed" });
  const cases = [
    [[], ""],
    [numbered(9), ""],
    [[...numbered(4), ...other(20)], ""],
    [[...numbered(5), ...other(5)], "Yes"],
  ];
  for (const [messages, summary] of cases) {
    const { dir, requests } = await chatting(t, [say("Yes")], messages);
    assert.deepEqual(
      [await summarizeHistory(dir, "main"), requests.length],
      [summary, summary ? 1 : 0],
    );
  }
});

test("a failed summary says why, and leaves the old one", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const { dir } = await chatting(t, [refuse(400, "No thanks")], numbered(10));
  put(dir, { ".gitagent/chat-summary-main.md": "Old" });
  assert.equal(await summarizeHistory(dir, "main"), "");
  assert.equal(read(dir, ".gitagent/chat-summary-main.md"), "Old");
  assert.match(warn.mock.calls[0].arguments[0], /No thanks/);
});

test("the voice's instructions name the tool and the file marker that the web UI uses", () => {
  assert.match(DEFAULT_VOICE_INSTRUCTIONS, /run_agent.*\[File saved to: <path>\]/s);
});
