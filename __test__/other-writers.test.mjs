// People, hooks and other sessions change files while the agent works.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { agent, put, read } from "./support/machine.mjs";
import { calls, say } from "./support/model.mjs";
import { run } from "./support/run.mjs";

const edit = (old_string, new_string) => ["edit", { path: "f", old_string, new_string }];

const SLOW_FORMATTER = 'text=$(cat f); sleep 0.3; printf "%s;" "$text" > f';
const formatting = (event) => ({
  f: "a b",
  "hooks/hooks.yaml": `hooks:\n  ${event}:\n    - script: format.sh\n      matcher: edit\n`,
  "hooks/format.sh": SLOW_FORMATTER,
});

for (const event of ["post_tool_use", "file_changed"]) {
  test(`a call waits for the ${event} hooks of an earlier change`, async (t) => {
    const script = [
      calls(edit("a", "A")),
      calls(edit("b", "B"), ["read", { path: "f" }]),
      say("Done"),
    ];
    const { results } = await run(t, script, { dir: agent(formatting(event)) });
    assert.equal(results[2].content, "A B;;");
  });
}

test("a call waits for the SDK's fileChanged hook", async (t) => {
  const dir = agent({ f: "a b" });
  const fileChanged = async () => {
    const text = read(dir, "f");
    await pause(300);
    put(dir, { f: `${text};` });
  };
  const script = [calls(edit("a", "A"), edit("b", "B"), ["read", { path: "f" }]), say("Done")];
  const { results } = await run(t, script, { dir, hooks: { fileChanged } });
  assert.equal(results[2].content, "A B;;");
});

test("a sub-agent's call waits for its parent's hooks", async (t) => {
  const dir = agent({ ...formatting("post_tool_use"), "agents/helper.md": "You help." });
  const script = [
    calls(["delegate", { agent: "helper", task: "Edit" }]),
    calls(edit("a", "A"), edit("b", "B")),
    say("Edited"),
    say("Done"),
  ];
  await run(t, script, { dir });
  assert.equal(read(dir, "f"), "A B;;");
});
