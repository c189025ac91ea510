// What the model is told of where and when it works.

import assert from "node:assert/strict";
import { test } from "node:test";
import { opening } from "../support/files.mjs";
import { agent, folder, git, gitagent, put, setEnv } from "../support/machine.mjs";
import { call, dialogue, say, serveModel, systemPrompt, toolNames } from "../support/model.mjs";
import { prompts, run } from "../support/run.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

test("the prompt has the date, the system, the shell, the branch and a short status", async (t) => {
  setEnv(t, { TZ: "UTC" });
  const many = Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`z${index}`, ""]));
  const dir = put(agent({ "a.txt": "" }), { "a.txt": "new", "b\n<i>": "", ...many });
  const { prompt } = await opening(t, dir);
  assert.ok(prompt.includes(`${new Date().toISOString().slice(0, 10)}. The git branch is main.`));
  assert.match(prompt, /System: \w+\. Shell: (ba)?sh\.\n.*\nM a\.txt\n\? b.&lt;i>\n/);
  assert.match(prompt, /\nand 17 more\n/);
  assert.equal((await opening(t, dir, { systemPrompt: "Mine" })).prompt, "Mine");
});

test("it stays the same over turns and on resume, and news comes as a message", async (t) => {
  const script = [call("write", { path: "f", content: "" }), say("1"), say("2")];
  const { dir, requests } = await run(t, script, { sessionId: "s", prompt: prompts("One", "Two") });
  git(dir, "switch", "-qc", "topic");
  const resumed = await run(t, [say("3"), say("4")], {
    dir,
    resume: "s",
    prompt: prompts("Three", "Four"),
  });
  assert.equal(new Set([...requests, ...resumed.requests].map(systemPrompt)).size, 1);
  assert.equal(
    dialogue(resumed.requests[1])
      .join()
      .match(/The git branch is topic/g).length,
    1,
  );
});

test("a new agent's first request is under 10,000 bytes", async (t) => {
  const { model, requests } = await serveModel(t, [say("Hi")]);
  await gitagent(["-m", model, "Hi"], { cwd: folder() });
  assert.ok(Buffer.byteLength(requests[0].raw) < 10_000);
  assert.ok(!toolNames(requests[0]).includes("ask_user"));
});

test("at a terminal the model can ask the user", NEEDS_TERMINAL, async (t) => {
  const { model, requests } = await serveModel(t, [
    call("ask_user", { question: "Which port?" }),
    say("Done"),
  ]);
  const terminal = inTerminal(t, ["-m", model, "Go"], { cwd: agent() });
  await terminal.when("Your answer:", "8080 please\r");
  assert.equal((await terminal.ended).code, 0);
  assert.equal(requests[1].messages.at(-1).content, "8080 please");
});
