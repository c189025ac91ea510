// What can be done to a query while it runs, and its keys.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { tool } from "@open-gitagent/gitagent";
import { setEnv, until } from "../support/machine.mjs";
import { call, calls, dialogue, refuse, say, serveModel, stall } from "../support/model.mjs";
import { contents, prompts, run, start } from "../support/run.mjs";

test("interrupt ends the prompt, and the next one goes on in the session", async (t) => {
  const { q, requests } = await start(t, [stall("Half"), say("Second")], {
    prompt: prompts("One", "Two"),
  });
  await until(() => requests.length === 1);
  q.interrupt();
  assert.equal((await q.result()).result, "Second");
  assert.deepEqual(dialogue(requests[1]), ["user: One", "user: Two"]);
});

test("a handler can change the model and the mode of its own query", async (t) => {
  const other = await serveModel(t, [say("From the other")]);
  const change = tool("change", "", {}, async () => {
    await assert.rejects(q.setModel("no model"), { kind: "usage" });
    await assert.rejects(q.setPermissionMode("wild"), { kind: "usage" });
    await Promise.all([q.setModel(other.model), q.setPermissionMode("plan")]);
    return "Changed";
  });
  const script = [calls(["change"], ["write", { path: "a", content: "" }])];
  const { q } = await start(t, script, { tools: [change] });
  assert.equal((await q.result()).result, "From the other");
  assert.match(contents(q.messages(), "tool_result").join(), /^Changed,.*in plan mode/);
  await assert.rejects(q.setModel(other.model), { kind: "aborted" });
});

test("rewind and compact wait for the prompt", async (t) => {
  const { q, dir } = await start(t, [call("write", { path: "a.txt", content: "A" }), say("Done")]);
  const [{ plan }, isCompacted] = await Promise.all([q.rewind(1), q.compact()]);
  assert.deepEqual([plan.files.map((it) => it.path), isCompacted], [["a.txt"], false]);
  assert.equal(existsSync(join(dir, "a.txt")), false);
});

test("apiKeys wins over variables, and reaches no tool and no message", async (t) => {
  setEnv(t, { TEST_API_KEY: "the-servers-own-key" });
  const key = "key-of-one-customer";
  const script = [
    call("cli", { command: "env | grep -c one-customer" }),
    refuse(401, `Bad key ${key}`),
  ];
  const { q, requests, messages, results } = await run(t, script, { apiKeys: { test: key } });
  assert.equal(requests[0].headers.authorization, `Bearer ${key}`);
  assert.match(results[0].content, /^0/);
  assert.doesNotMatch(JSON.stringify(messages), /key-of-one/);
  assert.match(contents(messages, "error")[0], /apiKeys\.test/);
  assert.equal((await q.result()).errorKind, "auth");

  const missing = await run(t, [], { apiKeys: { test: undefined } });
  assert.equal((await missing.q.result()).errorKind, "usage");
});
