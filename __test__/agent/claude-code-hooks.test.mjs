// A hook that was written for Claude Code gets the input that it expects, and its verdict is obeyed.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { tool } from "@open-gitagent/gitagent";
import { guard, opening } from "../support/files.mjs";
import { agent, gitagent, read } from "../support/machine.mjs";
import { call, calls, dialogue, say, serveModel } from "../support/model.mjs";
import { contents, prompts, run, use } from "../support/run.mjs";

const touch = (name) => ["cli", { command: `touch ${name}` }];
/** `body` is JavaScript that has the hook's `input`, and `reply(verdict)`. */
const hook = (event, matcher, body, more = {}) => ({
  "hooks/hooks.yaml": JSON.stringify({
    hooks: {
      [event]: [
        {
          matcher,
          hooks: [{ type: "command", command: 'node "$CLAUDE_PROJECT_DIR"/.claude/h.js', ...more }],
        },
      ],
    },
  }),
  ".claude/h.js": `const fs = require("node:fs"), input = JSON.parse(fs.readFileSync(0));
    const reply = (verdict) => console.log(JSON.stringify(verdict));
    ${body}`,
});
const LOG = 'fs.appendFileSync("log", JSON.stringify(input) + "\\n");';
const logged = (dir) =>
  read(dir, "log")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
const specific = (output) => `reply({ hookSpecificOutput: ${JSON.stringify(output)} });`;

test("exit code 2 blocks the forbidden command, and others run", async (t) => {
  const body = `if (input.tool_name === "Bash" && input.tool_input.command.includes("forbidden")) {
    console.error("Not that one");
    process.exit(2);
  }`;
  for (const matcher of ["Bash", "Edit|Bash", "^Ba", "*", ""]) {
    const dir = agent(hook("PreToolUse", matcher, body, { fail_open: true }));
    const [forbidden] = await use(t, dir, touch("forbidden"), touch("fine"));
    assert.deepEqual(forbidden, { error: 'Tool "cli" blocked by hook: Not that one' });
    assert.deepEqual(
      ["forbidden", "fine"].map((name) => existsSync(join(dir, name))),
      [false, true],
    );
  }
});

test("tools and arguments have Claude Code's names", async (t) => {
  const dir = agent({ ...hook("PreToolUse", "*", LOG), "agents/a.md": "Look" });
  const edit = { old_string: "x", new_string: "y" };
  const wanted = [
    ["write", { path: "sub/../f", content: "x" }],
    ["edit", { path: "f", ...edit }],
    ["read", { path: "./f", limit: 1 }],
    ["cli", { command: "true", timeout: 5 }],
    ["grep", { pattern: "y", ignore_case: true }],
    ["s__t", { path: "f" }],
    ["delegate", { agent: "a", task: "Look" }],
  ];
  const script = [
    calls(...wanted.slice(0, 1)),
    ...wanted.slice(1).map((it) => calls(it)),
    say("Seen"),
    say("Done"),
  ];
  await run(t, script, {
    dir,
    tools: [tool("s__t", "", {}, () => "")],
    permissionMode: "acceptEdits",
  });
  const file_path = join(dir, "f");
  assert.deepEqual(
    logged(dir).map((input) => [input.tool_name, input.tool_input]),
    [
      ["Write", { file_path, content: "x" }],
      ["Edit", { file_path, ...edit }],
      ["Read", { file_path, limit: 1 }],
      ["Bash", { command: "true", timeout: 5000 }],
      ["Grep", { pattern: "y", "-i": true }],
      ["mcp__s__t", { path: "f" }],
      ["Agent", { subagent_type: "a", prompt: "Look" }],
    ],
  );
  const { cwd, hook_event_name, permission_mode } = logged(dir)[0];
  assert.deepEqual([cwd, hook_event_name, permission_mode], [dir, "PreToolUse", "acceptEdits"]);
});

test("a hook in our own spelling, or that names our tool, sees our name", async (t) => {
  const own = agent(guard("cat >log"));
  await use(t, own, touch("f"));
  const [{ tool_name, tool_input, cwd }] = logged(own);
  assert.deepEqual([tool_name, tool_input, cwd], ["cli", undefined, undefined]);
  const mixed = agent(hook("PreToolUse", "cli", LOG));
  await use(t, mixed, touch("f"));
  assert.equal(logged(mixed)[0].tool_name, "cli");
  assert.match(
    (await opening(t, guard("jq .tool_input"))).warnings[0],
    /guard\.sh reads `tool_input`, which is only sent if the event is spelt `PreToolUse`/,
  );
});

test("a shell line is read by bash", async (t) => {
  const command = "[[ $(cat) == *forbidden* ]] && exit 2; exit 0";
  const dir = agent({ "hooks/hooks.yaml": JSON.stringify({ PreToolUse: [{ command }] }) });
  const results = await use(t, dir, touch("forbidden"), touch("fine"));
  assert.deepEqual(
    results.map((result) => Boolean(result.error)),
    [true, false],
  );
});

test("updatedInput replaces the arguments", async (t) => {
  const body = `reply({ hookSpecificOutput: { updatedInput: { ...input.tool_input, file_path: input.cwd + "/g" } } });`;
  const dir = agent(hook("PreToolUse", "Write", body));
  await use(t, dir, ["write", { path: "f", content: "x" }]);
  assert.deepEqual([read(dir, "g"), existsSync(join(dir, "f"))], ["x", false]);
});

test("ask needs an approval, and allow skips none", async (t) => {
  const write = () => [call("write", { path: "f", content: "x" }), say("Done")];
  const asking = hook(
    "PreToolUse",
    "Write",
    specific({ permissionDecision: "ask", permissionDecisionReason: "Risky" }),
  );
  const allowing = hook("PreToolUse", "Write", specific({ permissionDecision: "allow" }));
  const answer = (behavior) => ({ canUseTool: () => ({ behavior }) });
  for (const [files, options, isWritten] of [
    [asking, {}, false],
    [asking, { permissionMode: "acceptEdits" }, false],
    [asking, { ...answer("deny"), askAbout: "required" }, false],
    [asking, { ...answer("allow"), askAbout: "required" }, true],
    [allowing, {}, true],
    [allowing, answer("deny"), false],
  ]) {
    const { dir, messages } = await run(t, write(), { dir: agent(files), ...options });
    assert.equal(existsSync(join(dir, "f")), isWritten, JSON.stringify(options));
    const expected = files === asking ? ["A hook wants write approved: Risky"] : [];
    assert.deepEqual(contents(messages, "warning"), expected);
  }
});

test("what cannot be obeyed blocks the call", async (t) => {
  for (const files of [
    hook("PreToolUse", "Bash", specific({ permissionDecision: "defer" })),
    hook("PreToolUse", "Bash", specific({ updatedInput: "touch f" })),
    hook(
      "PreToolUse",
      "Bash",
      'reply({ decision: "block", hookSpecificOutput: { permissionDecision: "allow" } });',
    ),
    hook("PreToolUse", "Bash", "", { type: "prompt", command: undefined, prompt: "Is it safe?" }),
  ]) {
    const dir = agent(files);
    assert.match((await use(t, dir, touch("f")))[0].error, /blocked by hook/);
  }
});

test("continue: false ends the run, from a sub-agent's call too", async (t) => {
  const body = 'reply({ continue: false, stopReason: "Enough" });';
  const delegate = () => call("delegate", { agent: "a", task: "Look" });
  for (const [event, script, isMade] of [
    ["PreToolUse", [calls(touch("f"), ["write", { path: "g", content: "" }])], false],
    ["PreToolUse", [delegate(), calls(touch("f"))], false],
    ["PostToolUse", [calls(touch("f"), ["write", { path: "g", content: "" }])], true],
  ]) {
    const dir = agent({ ...hook(event, "Bash", body), "agents/a.md": "Look" });
    const { model, requests } = await serveModel(t, script);
    const { code, stderr } = await gitagent(["-d", dir, "-m", model, "Go"]);
    assert.match(stderr, /Error: Run blocked by hook: Enough/);
    const made = ["f", "g"].map((name) => existsSync(join(dir, name)));
    assert.deepEqual([code, requests.length, made], [1, script.length, [isMade, false]]);
  }
  const dir = agent(hook("PreToolUse", "Bash", body));
  const { model } = await serveModel(t, [calls(touch("f")), say("Next")]);
  assert.equal(
    (await gitagent(["-d", dir, "-m", model], { input: "One\nTwo\n" })).stdout,
    "Next\n",
  );
});

test("what a hook finds after a call reaches the model", async (t) => {
  for (const [event, command, body] of [
    [
      "PostToolUse",
      "echo hi",
      'console.error("Saw " + input.tool_response.stdout.trim()); process.exit(2);',
    ],
    ["PostToolUse", "true", 'reply({ decision: "block", reason: "Saw hi" });'],
    [
      "PostToolUseFailure",
      "false hi",
      'reply({ additionalContext: "Saw " + input.tool_input.command.slice(6) });',
    ],
  ]) {
    const dir = agent(hook(event, "Bash", body));
    const { requests } = await run(t, [call("cli", { command }), say("Done")], { dir });
    assert.match(dialogue(requests[1]).at(-1), /^user: A post_tool_\w+ hook says:\nSaw hi$/);
  }
});

test("UserPromptSubmit and SessionStart block, add context and warn", async (t) => {
  const body = `if (input.prompt === "Bad") process.exit(2);
    reply({ systemMessage: "Checked", hookSpecificOutput: { additionalContext: "It is late" } });`;
  const dir = agent(hook("UserPromptSubmit", undefined, body));
  const { requests, messages } = await run(t, [say("Hi")], { dir, prompt: prompts("Go", "Bad") });
  assert.match(dialogue(requests[0]).join("\n"), /^user: Go\n.*It is late$/s);
  assert.deepEqual(
    [contents(messages, "warning"), contents(messages, "hook_blocked")],
    [["Checked"], ["Query blocked by hook: no reason given"]],
  );

  const resumed = agent(hook("SessionStart", "resume", "console.log(input.source);"));
  assert.deepEqual(dialogue((await opening(t, resumed)).request), ["user: Go"]);
  const { request } = await opening(t, resumed, { continue: true });
  assert.match(dialogue(request).at(-1), /hook says:\nresume$/);
});

test("an event that we do not have is named", async (t) => {
  for (const event of ["Stop", "PermissionRequest"]) {
    const { warnings } = await opening(t, hook(event, undefined, ""));
    assert.match(warnings[0], new RegExp(`there is no event \`${event}\`, so its hooks never run`));
  }
});

test("a command of one word runs in the shell, and a misspelt one still blocks", async (t) => {
  const guarding = (command) => agent(hook("PreToolUse", "Bash", "", { command }));
  const dir = guarding("true");
  const untrusted = await run(t, [say("Done")], { dir, trust: false });
  assert.doesNotMatch(contents(untrusted.messages, "warning").join(), /does not exist/);
  await use(t, dir, touch("fine"));
  assert.ok(existsSync(join(dir, "fine")));
  const [blocked] = await use(t, guarding("no-such-guard"), touch("never"));
  assert.match(blocked.error, /no-such-guard/);
});

test("permission_mode follows a change of the mode", async (t) => {
  const cwd = agent({ ...hook("PreToolUse", "*", LOG), f: "" });
  const turn = [call("read", { path: "f" }), say("Done")];
  const { model } = await serveModel(t, [...turn, ...turn]);
  await gitagent(["-m", model, "--trust"], { cwd, input: "One\n/plan\nTwo\n" });
  assert.deepEqual(
    logged(cwd).map((input) => input.permission_mode),
    ["default", "plan"],
  );
});
