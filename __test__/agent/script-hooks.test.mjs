import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { guard, opening } from "../support/files.mjs";
import { agent, gitagent, list, read, until } from "../support/machine.mjs";
import { call, calls, refuse, say, serveModel, stall } from "../support/model.mjs";
import { collect, contents, outline, run, start, use } from "../support/run.mjs";

const EVENTS = [
  "on_session_start",
  "pre_query",
  "pre_tool_use",
  "post_tool_use",
  "post_tool_failure",
  "file_changed",
  "pre_response",
  "post_response",
  "on_error",
  "on_session_end",
];
const WRITE = { path: "f", content: "x" };
const BLOCK = `echo '{"action":"block","reason":"No"}'`;
const hook = (event, script, more = "") => ({
  "hooks/hooks.yaml": `hooks:\n  ${event}:\n    - script: h.sh\n${more}`,
  "hooks/h.sh": script,
});
const logging = () => ({
  "hooks/hooks.yaml": `hooks:\n${EVENTS.map((event) => `  ${event}: [{script: log.sh}]\n`).join("")}`,
  "hooks/log.sh": 'printf "%s\\n" "$(cat)" >> log',
});
const logged = (dir) =>
  read(dir, "log")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

test("every event fires alike from the SDK and the command line, in both spellings", async (t) => {
  const failing = () => [calls(["write", WRITE], ["nope"]), refuse(401, "No")];
  const sdk = await run(t, failing(), { dir: agent(logging()), sessionId: "s" });
  const cwd = agent(logging());
  await gitagent(["-m", (await serveModel(t, failing())).model, "-d", cwd, "Go"]);
  const expected = [
    "file_changed",
    "on_error",
    "on_session_end",
    "on_session_start",
    "post_response",
    "post_response",
    "post_tool_failure",
    "post_tool_use",
    "pre_query",
    "pre_tool_use",
  ];
  for (const dir of [sdk.dir, cwd])
    assert.deepEqual(
      logged(dir)
        .map(({ event }) => event)
        .sort(),
      expected,
    );

  const heard = Object.fromEntries(logged(sdk.dir).map((input) => [input.event, input]));
  const { timestamp, ...call } = heard.pre_tool_use;
  assert.match(timestamp, /^\d{4}-.*\.\d{3}Z$/);
  assert.deepEqual(call, {
    event: "pre_tool_use",
    session_id: "s",
    tool: "write",
    tool_name: "write",
    args: WRITE,
    data: { tool_name: "write", arguments: WRITE },
    session: { id: "s", agent: "helper", model_version: "test:m", turn: 1 },
  });
  assert.deepEqual(
    [
      heard.on_session_start.agent,
      heard.pre_query.prompt,
      heard.file_changed.file_path,
      heard.post_tool_use.data.result,
      heard.post_tool_failure.error.split(".")[0],
    ],
    ["helper", "Go", "f", "Wrote 1 bytes to f", "Tool nope not found"],
  );
  assert.match(heard.on_error.error, /401/);
  assert.equal(heard.on_error.data.error.message, heard.on_error.error);
  assert.equal(logged(sdk.dir).at(-1).event, "on_session_end");
});

const GUARDS = [
  ["blocks", BLOCK, /No$/],
  ["logs before its block", `echo checking; echo '{"level":"info"}'; ${BLOCK}; echo done`, /No$/],
  ["logs on the line of its block", `printf 'checking... '; ${BLOCK}`, /No$/],
  [
    "prints a block over several lines",
    `printf 'log\\n{\\n "action": "block",\\n "reason": "No"\\n}\\n'`,
    /No$/,
  ],
  ["prints a block and exits 1", `${BLOCK}; exit 1`, /No$/],
  ["says decision: deny", `echo '{"decision":"deny"}'`, /no reason given$/],
  [
    "needs bash",
    `#!/bin/bash\nset -o pipefail\nif [[ $(cat) == *write* ]]; then ${BLOCK}; fi`,
    /No$/,
  ],
  ["exits 1", "echo oops >&2; exit 1", /guard\.sh failed: it exited with code 1: oops$/],
  ["prints broken JSON", `echo '{"action":"allow"'`, /broken JSON/],
  ["invents an action", `echo '{"action":"maybe"}'`, /no action "maybe"/],
  ["prints without end", "yes | head -c 5000000", /too much/],
  ["times out", "sleep 300", /timed out after 0\.2 s$/, "      timeout: 0.2\n"],
  ["only logs", "echo seen; cat"],
  ["exits without reading a megabyte", "exit 0"],
  [
    "allows with null modifications",
    `echo '{"action":"allow","modifications":null,"audit":{"a":1}}'`,
  ],
  ["fails, with fail_open", "exit 1", undefined, "      fail_open: true\n"],
  ["is for other tools", BLOCK, undefined, "      applies_to: [cli, edit]\n"],
  ["is for this tool", BLOCK, /No$/, "      applies_to: [write, cli]\n"],
];
for (const [name, script, reason, more] of GUARDS) {
  test(`a guard that ${name} ${reason ? "stops" : "allows"} the call`, async (t) => {
    const dir = agent(guard(script, more));
    const content = name.includes("megabyte") ? "x".repeat(1 << 20) : "x";
    const [result] = await use(t, dir, ["write", { path: "f", content }]);
    assert.equal(existsSync(join(dir, "f")), !reason);
    if (reason)
      assert.match(result.error, new RegExp(`^Tool "write" blocked by hook: .*${reason.source}`));
  });
}

const SPELLINGS = [
  [
    "a path from the agent's folder",
    "hooks:\n  pre_tool_use: [{script: hooks/g.sh}]",
    { "hooks/g.sh": BLOCK },
  ],
  [
    "JavaScript with no #!",
    "hooks:\n  pre_tool_use: [{script: g.mjs}]",
    { "hooks/g.mjs": 'console.log(JSON.stringify({ action: "block", reason: "No" }))' },
  ],
  [
    "a runtime",
    "hooks:\n  pre_tool_use: [{script: g.sh, runtime: node}]",
    { "hooks/g.sh": '#!/bin/sh\nconsole.log(\'{"action":"block","reason":"No"}\')' },
  ],
  [
    "a matcher at the top",
    "PreToolUse: [{matcher: edit|write, command: ./hooks/g.sh, timeout_ms: 9000}]",
    { "hooks/g.sh": BLOCK },
  ],
  [
    "a nested command line",
    "hooks:\n  PreToolUse:\n    - matcher: Write\n      hooks: [{type: command, command: sh hooks/g.sh}]",
    { "hooks/g.sh": BLOCK },
  ],
  [
    "a BOM and CRLF",
    "\ufeffhooks:\r\n  pre_tool_use:\r\n    - script: g.sh\r\n",
    { "hooks/g.sh": `#!/bin/sh\r\nif true; then\r\n${BLOCK}\r\nfi\r\n` },
  ],
];
for (const [name, yaml, files] of SPELLINGS) {
  test(`a guard works with ${name}`, async (t) => {
    const dir = agent({ "hooks/hooks.yaml": yaml, ...files });
    assert.deepEqual(await use(t, dir, ["write", WRITE]), [
      { error: 'Tool "write" blocked by hook: No' },
    ]);
    if (name.includes("matcher"))
      assert.deepEqual(await use(t, dir, ["cli", { command: "true" }]), ["(no output)"]);
  });
}

test("a guard that is missing or outside the agent blocks", async (t) => {
  for (const entry of [
    "script: gone.sh",
    "script: ../../../../../../bin/true",
    "description: Nothing",
  ]) {
    const { results, messages } = await run(t, [call("write", WRITE), say("Done")], {
      dir: agent({ "hooks/hooks.yaml": `hooks:\n  pre_tool_use:\n    - ${entry}` }),
    });
    assert.match(results[0].content, /^Tool "write" blocked by hook: /);
    assert.match(contents(messages, "warning")[0], /^hooks\/hooks\.yaml:\d: .*blocks/);
  }
});

test("a hooks.yaml that cannot be read stops the run", async (t) => {
  for (const yaml of ["hooks:\n  pre_tool_use: [", "hooks: [guard.sh]", "just words"]) {
    const { messages } = await run(t, [], { dir: agent({ "hooks/hooks.yaml": yaml }) });
    assert.deepEqual(outline(messages), ["error"]);
    assert.match(messages[0].content, /hooks\/hooks\.yaml/);
  }
});

test("no hooks is not a fault, and an odd one only warns", async (t) => {
  for (const files of [
    ...["", "hooks:", "hooks: {}", "version: 1\nhooks: {pre_tool_use: []}"].map((yaml) => ({
      "hooks/hooks.yaml": yaml,
    })),
    { "hooks/bootstrap.md": "Prose" },
  ]) {
    assert.deepEqual((await opening(t, files)).warnings, []);
  }
  const yaml =
    "hooks:\n  on_coffee: [{script: h.sh}]\n  on_error: [{script: gone.sh}]\n  on_session_start: [{script: h.sh}]\n";
  const { warnings } = await opening(t, { "hooks/hooks.yaml": yaml, "hooks/h.sh": "exit 1" });
  assert.deepEqual(
    warnings.map((text) => text.match(/on_coffee|gone\.sh|exited with code 1/)[0]),
    ["on_coffee", "gone.sh", "exited with code 1"],
  );
});

test("each guard judges what the one before it left, after the SDK's", async (t) => {
  const modify = (from, change) => `grep -q '"${from}"' && echo '{"action":"modify",${change}}'`;
  const files = {
    "hooks/hooks.yaml": "hooks:\n  pre_tool_use: [{script: 1.sh}, {script: 2.sh}, {script: 3.sh}]",
    "hooks/1.sh": modify("a", '"args":{"path":"b","content":"x"}'),
    "hooks/2.sh": modify("b", '"modifications":{"arguments":{"path":"c","content":"x"}}'),
  };
  const hooks = { preToolUse: () => ({ action: "modify", args: { path: "a", content: "x" } }) };
  const write = async (third) =>
    run(t, [call("write", WRITE), say("Done")], {
      hooks,
      dir: agent({ ...files, "hooks/3.sh": third }),
    });
  assert.equal((await write("")).results[0].content, "Wrote 1 bytes to c");
  const blocked = await write(`grep -q '"c"' && ${BLOCK}`);
  assert.deepEqual([blocked.results[0].isError, list(blocked.dir).includes("c")], [true, false]);
});

test("post_tool_use hears the arguments that ran", async (t) => {
  const args = { path: "moved", content: "y" };
  const dir = agent(hook("post_tool_use", 'printf "%s\\n" "$(cat)" >> log'));
  const hooks = { preToolUse: () => ({ action: "modify", args }) };
  await run(t, [call("write", WRITE), say("Done")], { dir, hooks });
  assert.deepEqual(logged(dir)[0].args, args);
});

test("a script can block the start or a prompt, before the SDK's onSessionStart", async (t) => {
  const hooks = { onSessionStart: () => assert.fail("ran first") };
  assert.deepEqual(
    contents(
      (await run(t, [], { dir: agent(hook("on_session_start", BLOCK)), hooks })).messages,
      "hook_blocked",
    ),
    ["Session blocked by hook: No"],
  );
  const { code, stderr } = await gitagent(["-m", "test:m@http://127.0.0.1:1", "-d", ".", "Go"], {
    cwd: agent(hook("pre_query", BLOCK)),
  });
  assert.deepEqual([code, stderr.endsWith("Error: Query blocked by hook: No\n")], [1, true]);
});

test("pre_response changes or blocks the answer before any of it is seen", async (t) => {
  const dir = agent(
    hook(
      "pre_response",
      `grep -q '"response":"Secret"' && echo '{"action":"modify","modifications":{"response":"Clean"}}'`,
    ),
  );
  const changed = await run(t, [say("Sec", "ret")], { dir });
  assert.deepEqual(
    [contents(changed.messages, "delta"), contents(changed.messages, "assistant")],
    [["Clean"], ["Clean"]],
  );
  const blocked = await run(t, [say("Secret")], { dir: agent(hook("pre_response", BLOCK)) });
  assert.deepEqual(outline(blocked.messages), ["session_start", "hook_blocked", "session_end"]);
  assert.doesNotMatch(JSON.stringify(blocked.messages), /Secret/);
});

test("a hook with no verdict does not hold up the turn", async (t) => {
  const dir = agent(hook("post_response", "while [ ! -e f ]; do sleep 0.02; done; echo >> done"));
  await run(t, [call("write", WRITE), say("Done")], { dir });
  assert.equal(read(dir, "done"), "\n\n");
});

test("on_session_end runs after an abort and a blocked start, and an abort ends a pending guard", async (t) => {
  const yaml = (event) =>
    `hooks:\n  on_session_end: [{script: end.sh}]\n  ${event}: [{script: h.sh}]`;
  const files = (event, script) =>
    agent({
      "hooks/hooks.yaml": yaml(event),
      "hooks/end.sh": "echo >> ended",
      "hooks/h.sh": script,
    });
  const blocked = await run(t, [], { dir: files("on_session_start", BLOCK) });
  const { q, dir } = await start(t, [call("write", WRITE), stall()], {
    dir: files("pre_tool_use", "touch asked; sleep 300"),
  });
  await until(() => existsSync(join(dir, "asked")));
  q.abort();
  assert.deepEqual(contents(await collect(q), "tool_result"), ["Operation aborted"]);
  assert.deepEqual([read(blocked.dir, "ended"), read(dir, "ended")], ["\n", "\n"]);
});

test("a file of hooks in a place that is not read is named", async (t) => {
  const { warnings } = await opening(t, { "hooks.yaml": guard("")["hooks/hooks.yaml"] });
  assert.match(warnings.join(), /hooks\.yaml.*is not read, so its hooks never run/);
});
