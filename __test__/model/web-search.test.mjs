// The provider's own web search, and its blocks in the history.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openSession } from "@open-gitagent/gitagent";
import { agent, setEnv } from "../support/machine.mjs";
import { dialogue, refuse, say, serveModel } from "../support/model.mjs";
import { contents, journal, prompts, run, runOn } from "../support/run.mjs";
import { claude, claudeSays, gemini, outputText, responses } from "../support/wires.mjs";

const SONNET = "anthropic:claude-sonnet-5-6";
const PAGE = { url: "https://example.com/tides", title: "Tides" };
const USE = {
  type: "server_tool_use",
  id: "srvtoolu_1",
  name: "web_search",
  input: { query: "tides" },
};
const RESULT = {
  type: "web_search_tool_result",
  tool_use_id: USE.id,
  content: [{ type: "web_search_result", ...PAGE, encrypted_content: "SEALED" }],
};
const ANSWER = { type: "text", text: "At noon" };
const AS_TEXT = `assistant: [Searched the web for: tides]\n[Found: Tides, ${PAGE.url}]\nAt noon`;
const offers = (request) => request.tools.some(({ type }) => type?.startsWith("web_search"));
const searcher = () => agent({ "agent.yaml": "name: a\nmodel: {web_search: true}\n" });
const onChat = async (t, dir) => (await run(t, [say("Yes")], { dir, continue: true })).requests[0];

test("Claude's search survives a resume, and reaches another model as text", async (t) => {
  const reply = claude({ ...USE, input: {} }, RESULT, ANSWER);
  const delta = { type: "input_json_delta", partial_json: JSON.stringify(USE.input) };
  reply.events.splice(1, 0, { type: "content_block_delta", index: 0, delta });
  const dir = searcher();
  const { requests, messages } = await runOn(t, SONNET, [reply], { dir });
  assert.deepEqual(requests[0].tools.at(-1), { type: "web_search_20250305", name: "web_search" });
  assert.deepEqual(contents(messages, "assistant"), ["At noon"]);

  const resumed = await runOn(t, SONNET, [claudeSays("Yes")], { dir, continue: true });
  assert.deepEqual(resumed.requests[0].messages[1].content, [USE, RESULT, ANSWER]);
  assert.equal(dialogue(await onChat(t, dir))[1], AS_TEXT);

  const off = await runOn(t, SONNET, [claudeSays("Yes")], {
    dir,
    continue: true,
    webSearch: false,
  });
  assert.ok(!offers(off.requests[0]));
  assert.doesNotMatch(off.requests[0].raw, /server_tool_use/);
});

test("a reply that Claude pauses is continued, and kept as one", async (t) => {
  const paused = claude(USE);
  paused.events.at(-2).delta.stop_reason = "pause_turn";
  const [dir, script] = [searcher(), [paused, claude(RESULT, ANSWER), claudeSays("Yes")]];
  const { requests } = await runOn(t, SONNET, script, { dir, prompt: prompts("one", "two") });
  assert.deepEqual(requests[1].messages.at(-1), { role: "assistant", content: [USE] });
  assert.deepEqual(requests[2].messages[1].content, [USE, RESULT, ANSWER]);
  assert.equal(journal(dir).find(({ type }) => type === "reply").usage.outputTokens, 10);
});

test("OpenAI's search goes back as its item", async (t) => {
  const action = { type: "search", query: "tides", sources: [PAGE] };
  const item = { type: "web_search_call", status: "completed", action };
  const script = [
    responses({ ...item, id: "ws_1" }, outputText("At noon")),
    responses(outputText("Yes")),
  ];
  const { url, requests } = await serveModel(t, script);
  setEnv(t, { OPENAI_BASE_URL: url });
  const options = { dir: agent(), model: "openai:gpt-6.1-terra", webSearch: true, continue: true };
  await run(t, [], options);
  await run(t, [], options);
  assert.deepEqual(requests[0].tools.at(-1), { type: "web_search" });
  assert.deepEqual(requests[1].input[1], item);
  assert.equal(dialogue(await onChat(t, options.dir))[1], AS_TEXT);
});

test("Gemini's search goes back with its signatures", async (t) => {
  const parts = [
    { toolCall: { id: "1", args: { queries: ["tides"] } }, thoughtSignature: "A" },
    { toolResponse: { id: "1", response: {} }, thoughtSignature: "B" },
    { text: "At noon" },
  ];
  const reply = gemini(...parts);
  const groundingChunks = [{ web: { uri: PAGE.url, title: PAGE.title } }];
  reply.events[0].candidates[0].groundingMetadata = { groundingChunks };
  const options = { dir: searcher(), prompt: prompts("one", "two") };
  const script = [reply, gemini({ text: "Yes" })];
  const { requests } = await runOn(t, "google:gemini-3.8-flash", script, options);
  assert.deepEqual(requests[0].tools.at(-1), { googleSearch: {} });
  assert.deepEqual(requests[0].toolConfig, { includeServerSideToolInvocations: true });
  assert.deepEqual(requests[1].contents[1].parts, parts);
  assert.match(dialogue(await onChat(t, options.dir))[1], /for: tides[\s\S]*example\.com\/tides/);
});

test("it is off unless asked for, and in plan mode", async (t) => {
  assert.ok(!offers((await runOn(t, SONNET, [claudeSays("Hi")])).requests[0]));
  const options = { webSearch: true, permissionMode: "plan" };
  const { requests, warnings } = await runOn(t, SONNET, [claudeSays("Hi")], options);
  assert.deepEqual([offers(requests[0]), warnings], [false, ["Web search is off in plan mode"]]);
});

test("it is off where web_fetch is forbidden", async (t) => {
  for (const ban of [{ disallowedTools: ["web_*"] }, { permissions: { deny: ["web_fetch"] } }]) {
    const { requests, warnings } = await runOn(t, SONNET, [claudeSays("Hi")], {
      webSearch: true,
      ...ban,
    });
    assert.deepEqual([offers(requests[0]), /forbids web_fetch/.test(warnings)], [false, true]);
  }
});

test("it follows a change of permission mode", async (t) => {
  const { model, requests } = await serveModel(t, () => claudeSays("Hi"), SONNET);
  const session = await openSession({ model, dir: searcher() });
  t.after(() => session.close());
  for (const mode of ["acceptEdits", "plan", "acceptEdits"]) {
    await session.setPermissionMode(mode);
    await session.prompt("Go");
  }
  assert.deepEqual(requests.map(offers), [true, false, true]);
});

test("in a sandbox it needs the network", { skip: process.platform !== "linux" }, async (t) => {
  for (const network of [false, true]) {
    const options = { webSearch: true, sandbox: { network } };
    const { requests, warnings } = await runOn(t, SONNET, [claudeSays("Hi")], options);
    assert.equal(offers(requests[0]), network);
    assert.equal(warnings.includes("Web search is off in a sandbox without network"), !network);
  }
});

test("a provider that has none, or refuses it, gets a warning", async (t) => {
  const none = await runOn(t, "test:m", [say("Hi")], { webSearch: true });
  assert.ok(!offers(none.requests[0]));
  assert.match(none.warnings.join(), /test:m has no web search/);
  const script = [refuse(400, "Web search is not enabled for this organization"), claudeSays("Hi")];
  const { requests, warnings } = await runOn(t, SONNET, script, { webSearch: true });
  assert.deepEqual(requests.map(offers), [true, false]);
  assert.match(warnings.join(), /refused web search/);
});
