// A safeguard that is written a little wrong still holds, or its author is told.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { guard, manifest, pluginYaml, scriptTool } from "../support/files.mjs";
import { agent, folder, gitagent, read } from "../support/machine.mjs";
import { call, say, serveModel, toolNames } from "../support/model.mjs";
import { contents, run, use } from "../support/run.mjs";

const TOUCH = ["cli", { command: "touch ran" }];

test("validate names a misspelt or misplaced key, and a broken schedule", async () => {
  for (const [files, expected] of [
    [manifest("complaince: {human_in_the_loop: true}"), /did you mean `compliance`/],
    [manifest("compliance: {human_in_the_lop: true}"), /did you mean `human_in_the_loop`/],
    [manifest("human_in_the_loop: true"), /did you mean `compliance.human_in_the_loop`/],
    [manifest("compliance: {audit_logging: true}"), /`compliance.recordkeeping.audit_logging`/],
    [manifest("runtime: {max_turn: 3}"), /did you mean `max_turns`/],
    [{ "schedules/a.yaml": "prompt: Go\ncron: never" }, /schedules\/a\.yaml/],
  ]) {
    assert.match((await gitagent(["validate"], { cwd: agent(files) })).stdout, expected);
  }
  const cwd = agent(manifest("model: openai:gpt-4o\nRuntime: {maxTurns: 3}\nauthor: x"));
  assert.equal((await gitagent(["validate"], { cwd })).stdout, "No problems found.\n");
});

test("a guard under a misspelt event stops the run", async (t) => {
  for (const yaml of ["hooks: {pre_tool_us: [g.sh]}", "hook: {pre_tool_use: [g.sh]}"]) {
    const dir = agent({ "hooks/hooks.yaml": yaml });
    const { messages } = await run(t, [], { dir });
    assert.match(contents(messages, "error")[0], /there is no event/);
  }
});

test("guards and bans written for Claude Code hold", async (t) => {
  const nested = { hookSpecificOutput: { permissionDecision: "deny" } };
  for (const files of [
    guard(`echo '${JSON.stringify(nested)}'`),
    guard(`echo '{"behavior": "deny"}'`),
    {
      ...guard("exit 1"),
      "hooks/hooks.yaml": "pre_tool_use: [{script: guard.sh, applies_to: Bash}]",
    },
  ]) {
    const dir = agent(files);
    const [result] = await use(t, dir, TOUCH);
    assert.match(result.error, /blocked/i);
    assert.equal(existsSync(join(dir, "ran")), false);
  }
  const { requests } = await run(t, [say("Hi")], { disallowedTools: ["Bash", "Write"] });
  const offered = ["cli", "write", "read"].filter((it) => toolNames(requests[0]).includes(it));
  assert.deepEqual(offered, ["read"]);
});

test("a tool filter that matches nothing says so", async (t) => {
  const filters = { allowedTools: ["reed", "cli"], disallowedTools: ["s__*", "delegate"] };
  assert.deepEqual(contents((await run(t, [say("Hi")], filters)).messages, "warning"), [
    'The tool filter "reed" matches no tool; did you mean read?',
    'The tool filter "s__*" matches no tool',
  ]);
});

test("an SDK hook in the wrong case is an error", async (t) => {
  const { messages } = await run(t, [], { hooks: { PreToolUse: () => ({ action: "block" }) } });
  assert.match(contents(messages, "error")[0], /hooks\.PreToolUse: it is called preToolUse/);
});

test("a sub-agent that is one file keeps to its own list of tools", async (t) => {
  const dir = agent({ "agents/scout.md": "---\ntools: Read, grep\n---\nLook around." });
  const script = [call("delegate", { agent: "scout", task: "Look" }), say("Seen"), say("Done")];
  const { requests } = await run(t, script, { dir });
  assert.deepEqual(toolNames(requests[1]).sort(), ["grep", "read"]);
});

test("a command with no terminal keeps to a refusal of trust", async (t) => {
  const cwd = agent(scriptTool("t", "true"));
  const answers = JSON.stringify({ version: 1, trusted: { [cwd]: false } });
  const { model, requests } = await serveModel(t, () => say("Hi"));
  const env = { HOME: folder({ ".gitagent/trust.json": answers }) };
  const { stderr } = await gitagent(["-m", model, "Go"], { cwd, env, input: "piped" });
  assert.match(stderr, /is not trusted/);
  assert.equal(toolNames(requests[0]).includes("t"), false);
});

test("plugin commands edit the key as it is spelt", async () => {
  const files = manifest("Plugins:\n  p:\n    enabled: true\n");
  const cwd = agent({ ...files, "plugins/p/plugin.yaml": pluginYaml("p") });
  await gitagent(["plugin", "disable", "p"], { cwd });
  assert.equal(read(cwd, "agent.yaml"), files["agent.yaml"].replace("true", "false"));
});

test("a workflow that would not run as written is refused", async () => {
  for (const [step, expected] of [
    ["inputs: {command: touch ran}, if: false", /has the key `if`/],
    ['inputs: {command: "cat >ran <<E\\n{{ 1 }}\\nE"}', /cannot follow `<<`/],
  ]) {
    const cwd = agent({ "workflows/w.yaml": `name: w\nsteps: [{tool: cli, ${step}}]` });
    const { code, stderr } = await gitagent(["workflow", "run", "w", "-m", "ollama:m"], { cwd });
    assert.match(stderr, expected);
    assert.deepEqual([code, existsSync(join(cwd, "ran"))], [1, false]);
  }
});
