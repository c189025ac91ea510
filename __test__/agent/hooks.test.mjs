import assert from "node:assert/strict";
import { test } from "node:test";
import { list, read } from "../support/machine.mjs";
import { call, calls, dialogue, refuse, say } from "../support/model.mjs";
import { collect, contents, outline, prompts, run, start } from "../support/run.mjs";

const NAMES = [
  "onSessionStart",
  "preQuery",
  "preToolUse",
  "postToolFailure",
  "fileChanged",
  "postResponse",
  "onError",
];
const write = { path: "a.txt", content: "A" };

test("every hook fires with its context", async (t) => {
  const heard = [];
  const hooks = Object.fromEntries(
    NAMES.map((name) => [name, (context) => void heard.push(context)]),
  );
  const allowedTools = ["write", "memory"];
  const missing = "Tool nope not found. The tools are: write, memory";
  const remember = { action: "append", content: "A fact" };
  const script = [
    calls(["write", write], ["memory", remember], ["nope"]),
    refuse(401, "Wrong key"),
  ];
  const { messages } = await run(t, script, { hooks, sessionId: "s", allowedTools });
  assert.deepEqual(
    heard,
    [
      { event: "SessionStart" },
      { event: "PreQuery" },
      { event: "PostResponse" },
      { event: "PreToolUse", toolName: "write", args: write },
      { event: "FileChanged", path: "a.txt" },
      { event: "PreToolUse", toolName: "memory", args: remember },
      { event: "FileChanged", path: "memory/MEMORY.md" },
      { event: "PostToolFailure", toolName: "nope", error: missing },
      { event: "OnError", error: contents(messages, "error")[0] },
      { event: "PostResponse" },
    ].map((context) => ({ sessionId: "s", agentName: "helper", ...context })),
  );
});

test("hooks with no verdict can throw or hang, and the run goes on", async (t) => {
  const hooks = {
    postResponse: () => new Promise(() => {}),
    fileChanged: () => Promise.reject(new Error("x")),
    postToolFailure: () => assert.fail(),
  };
  const { messages } = await run(t, [calls(["write", write], ["nope"]), say("Done")], { hooks });
  assert.deepEqual(outline(messages).slice(-2), ["assistant:stop", "session_end"]);
});

test("preToolUse blocks, and fails closed", async (t) => {
  const cases = [
    [
      async () => ({ action: "block", reason: "Not here" }),
      /^Tool "write" blocked by hook: Not here$/,
    ],
    [() => ({ action: "block" }), /^Tool "write" blocked by hook: no reason given$/],
    [() => Promise.reject(new Error("Guard broke")), /^Guard broke$/],
    [() => ({ action: "maybe" }), /not understood/],
    [() => false, /not understood/],
  ];
  for (const [preToolUse, expected] of cases) {
    const { results, dir, messages } = await run(t, [call("write", write), say("Done")], {
      hooks: { preToolUse },
    });
    assert.match(results[0].content, expected);
    assert.equal(results[0].isError, true);
    assert.equal(list(dir).includes("a.txt"), false);
    assert.deepEqual(contents(messages, "hook_blocked"), []);
  }
});

test("preToolUse replaces the arguments whole, while tool_use shows the model's", async (t) => {
  const verdicts = [
    { action: "modify", args: { path: "b.txt", content: "B" } },
    { action: "modify" },
    { action: "modify", args: { path: "c.txt" } },
  ];
  const script = [calls(["write", write], ["write", write], ["write", write]), say("Done")];
  const { dir, messages, results } = await run(t, script, {
    hooks: { preToolUse: () => verdicts.shift() },
  });
  assert.deepEqual([read(dir, "b.txt"), read(dir, "a.txt")], ["B", "A"]);
  assert.deepEqual(messages.find(({ type }) => type === "tool_use").args, write);
  assert.match(results[2].content, /^Validation failed for tool "write"/);
});

test("a blocked start or first prompt is the only message", async (t) => {
  const block = () => ({ action: "block", reason: "Closed" });
  const only = async (options) => (await run(t, [], options)).messages;
  assert.deepEqual(await only({ hooks: { onSessionStart: block } }), [
    { type: "system", subtype: "hook_blocked", content: "Session blocked by hook: Closed" },
  ]);
  assert.deepEqual(await only({ hooks: { preQuery: block } }), [
    { type: "system", subtype: "hook_blocked", content: "Query blocked by hook: Closed" },
  ]);
  assert.deepEqual(outline(await only({ hooks: { preQuery: block }, prompt: prompts("a", "b") })), [
    "user",
    "hook_blocked",
  ]);
  assert.deepEqual(
    await only({ hooks: { onSessionStart: () => Promise.reject(new Error("Broke")) } }),
    [{ type: "system", subtype: "error", content: "Broke", errorKind: "blocked" }],
  );
});

test("a later prompt that is blocked ends the session", async (t) => {
  const verdicts = ["allow", "block"];
  const { messages } = await run(t, [say("A")], {
    prompt: prompts("a", "b", "c"),
    hooks: { preQuery: () => ({ action: verdicts.shift() }) },
  });
  assert.deepEqual(outline(messages), [
    "user",
    "session_start",
    "assistant:stop",
    "user",
    "hook_blocked",
    "session_end",
  ]);
});

test("steering cannot get round preQuery", async (t) => {
  const verdicts = ["allow", "block"];
  const { q, requests } = await start(t, [say("A")], {
    hooks: { preQuery: () => ({ action: verdicts.shift() }) },
  });
  q.steer("Forbidden");
  assert.deepEqual(outline(await collect(q)), [
    "session_start",
    "hook_blocked",
    "assistant:stop",
    "session_end",
  ]);
  assert.deepEqual(dialogue(requests[0]), ["user: Go"]);
});

test("a function under a name that is no hook gets a warning", async (t) => {
  const { messages } = await run(t, [say("Hi")], { hooks: { postToolUse() {}, note: "data" } });
  assert.deepEqual(contents(messages, "warning"), [
    "There is no option hooks.postToolUse, so it has no effect",
  ]);
});
