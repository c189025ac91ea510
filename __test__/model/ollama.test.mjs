// Ollama's small window, and any server that cuts a prompt without saying so.

import assert from "node:assert/strict";
import { test } from "node:test";
import { query } from "@open-gitagent/gitagent";
import { agent, gitagent } from "../support/machine.mjs";
import { serveOllama } from "../support/ollama.mjs";
import { collect, contents } from "../support/run.mjs";

const TASK = "Compare a.txt with b.txt";
const prose = (bytes) => "The quick brown fox jumps over the lazy dog.\n".repeat(bytes / 45);
const SUMMARY = /Summarise this transcript/;

/** Reads both files, then answers. It knows its task only if the task is still in the prompt. */
function reader() {
  return (seen) => {
    const text = JSON.stringify(seen.slice(1));
    if (SUMMARY.test(text)) return { content: "It has read a.txt." };
    if (!text.includes(TASK)) return { content: "What was the task?" };
    const next = ["a.txt", "b.txt"].findIndex((_, at, all) =>
      all.slice(at).every((later) => !new RegExp(`path\\W+${later}`).test(text)),
    );
    return next < 0 ? { content: "Same" } : { call: ["read", { path: ["a.txt", "b.txt"][next] }] };
  };
}

async function ask(t, options = {}) {
  const { bytes = 18_000, prompt = TASK, answer = reader(), env, name } = options;
  const server = await serveOllama(t, answer, options);
  const cwd = agent({ "a.txt": prose(bytes), "b.txt": prose(bytes) });
  const model = name ? `${name}:m@${server.url}` : "ollama:m";
  const ended = await gitagent(["-m", model, "-"], {
    cwd,
    input: prompt,
    env: { OLLAMA_HOST: server.host, ...env },
  });
  return { ...ended, ...server, windows: [...new Set(server.chats.map((chat) => chat.window))] };
}

test("the window grows with the conversation, and nothing is cut or compacted", async (t) => {
  const { code, stdout, stderr, chats, windows } = await ask(t);
  assert.deepEqual([code, stdout, chats.length], [0, "Same\n", 3]);
  assert.deepEqual([windows[0], windows.at(-1)], [4096, 16_384]);
  assert.ok(chats.every((chat) => !chat.wasCut && chat.shift === false));
  assert.doesNotMatch(stderr, /Compacted|Asking/);
});

test("text with more tokens than expected is sent again in a larger window", async (t) => {
  const { stdout, stderr, windows } = await ask(t, { density: 1 });
  assert.deepEqual([stdout, windows.at(-1)], ["Same\n", 65_536]);
  assert.match(stderr, /Asking for a window of 65536 tokens/);
});

test("a larger window of the server's is kept", async (t) => {
  assert.deepEqual((await ask(t, { window: 100_000 })).windows, [100_000]);
});

const SMALL = {
  "the model has no more": { trained: 4096 },
  "the Modelfile sets it": { parameters: 'num_ctx    4096\nstop    "x"', window: 8192 },
  "the user sets it": { env: { OLLAMA_CONTEXT_LENGTH: "4096" }, parameters: "num_ctx 8192" },
  "memory is short": { affordable: 4096 },
  "an old release cuts all the same": { trained: 4096, isOld: true },
  "only /v1 is served": { isNative: false },
  "only /v1 is served, with no fingerprint": { isNative: false, fingerprint: null },
  "Ollama has another name": { name: "local" },
  "another server cuts tokens": { name: "local", fingerprint: null, keepsMessages: true },
};
for (const [name, options] of Object.entries(SMALL)) {
  test(`the conversation is compacted to fit when ${name}`, async (t) => {
    const { code, stdout, stderr, chats, windows } = await ask(t, options);
    assert.deepEqual([code, stdout, windows, chats.at(-1).wasCut], [0, "Same\n", [4096], false]);
    assert.match(stderr, /Compacted/);
  });

  test(`a prompt that cannot fit fails when ${name}`, async (t) => {
    const { code, stdout, stderr } = await ask(t, { ...options, prompt: prose(30_000) });
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, /OLLAMA_CONTEXT_LENGTH/);
  });
}

test("dropped messages are noticed, though the count stays below the window", async (t) => {
  const { stdout, chats } = await ask(t, { isNative: false, bytes: 7000 });
  assert.deepEqual([stdout, chats[2].wasCut, chats.at(-1).wasCut], ["Same\n", true, false]);
});

test("a server with only /v1 and a large window is not suspected", async (t) => {
  const { stdout, chats } = await ask(t, { isNative: false, window: 65_536 });
  assert.deepEqual([stdout, chats.length], ["Same\n", 3]);
});

test("a reply to a cut prompt is voided, and its calls never run", async (t) => {
  const answer = (seen) => {
    const reply = reader()(seen);
    const isLost = reply.content === "What was the task?";
    return isLost ? { ...reply, call: ["write", { path: "lost", content: "" }] } : reply;
  };
  const { url } = await serveOllama(t, answer, { isNative: false });
  const dir = agent({ "a.txt": prose(18_000), "b.txt": "" });
  const messages = await collect(query({ prompt: TASK, dir, model: `ollama:m@${url}` }));
  const lost = messages.findIndex(({ content }) => content === "What was the task?");
  assert.equal(messages[lost].type, "delta");
  assert.equal(
    messages.slice(lost).find((it) => it.subtype === "retry" || it.usage).type,
    "system",
  );
  assert.ok(messages.every(({ toolName }) => toolName !== "write"));
  assert.equal(contents(messages, "assistant").at(-1), "Same");
});

test("a reply that runs into the end of the window gets a larger one", async (t) => {
  const answer = () => ({ content: "Long", tokens: 5000 });
  const { code, stdout, windows } = await ask(t, { answer, env: { GITAGENT_MAX_RETRIES: "0" } });
  assert.deepEqual([code, stdout, windows], [0, "Long\n", [4096, 8192]]);
});

test("constraints, images, thinking and calls travel in Ollama's own form", async (t) => {
  const replies = [{ thinking: "Hm", call: ["read", { path: "a.txt" }] }, { content: "Done" }];
  const { url, chats } = await serveOllama(t, () => replies.shift(), { window: 8192 });
  const data = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";
  async function* prompt() {
    yield { type: "user", content: "Look", images: [{ data, mimeType: "image/gif" }] };
  }
  const constraints = { temperature: 0, maxTokens: 50 };
  const dir = agent({ "a.txt": "A" });
  const messages = await collect(
    query({ prompt: prompt(), dir, model: `ollama:m@${url}`, constraints }),
  );
  const { toolCallId: id } = messages.find(({ type }) => type === "tool_use");
  assert.deepEqual(chats[1].options, { num_ctx: 8192, num_predict: 50, temperature: 0 });
  assert.deepEqual(chats[1].messages.slice(1), [
    { role: "user", content: "Look", images: [data] },
    {
      role: "assistant",
      content: "",
      thinking: "Hm",
      tool_calls: [{ id, function: { name: "read", arguments: { path: "a.txt" } } }],
    },
    { role: "tool", content: "A", tool_name: "read", tool_call_id: id },
  ]);
});

test("a window that is no number is refused", async (t) => {
  const { code, stderr, chats } = await ask(t, { env: { OLLAMA_CONTEXT_LENGTH: "32k" } });
  assert.deepEqual([code, chats], [1, []]);
  assert.match(stderr, /OLLAMA_CONTEXT_LENGTH is "32k"/);
});
