// `gitagent acp`: a conversation in an editor.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { choose, connect, openEditor } from "../support/editor.mjs";
import { guard, manifest, skill } from "../support/files.mjs";
import { agent, folder, list, put, ROOT, read, repository, until } from "../support/machine.mjs";
import { call, chunk, cut, dialogue, refuse, say, stall, toolNames } from "../support/model.mjs";
import { gate } from "../support/run.mjs";

const ASK = "session/request_permission";
const DONE = { stopReason: "end_turn" };
const allowing = () => ({ [ASK]: choose("allow_once") });
const shown = ({ content }) => content.map((it) => it.content.text).join();
const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

test("text and thinking stream, and a call has its kind, its place and its real diff", async (t) => {
  const answer = { events: [chunk({ reasoning_content: "Hmm" }), ...say("Do", "ne").events] };
  const script = [
    call("read", { path: "a.txt" }),
    call("edit", { path: "a.txt", old_string: "t(wo)", new_string: "T$1", regex: true }),
    call("write", { path: "new.txt", content: "x\n" }),
    answer,
  ];
  const editor = await openEditor(t, script, {
    files: { "a.txt": "one\ntwo\n" },
    handlers: allowing(),
  });
  assert.deepEqual(await editor.prompt("Go"), DONE);
  assert.deepEqual([editor.text("agent_thought_chunk"), editor.text()], ["Hmm", "Done"]);
  const [path, created] = ["a.txt", "new.txt"].map((it) => join(editor.dir, it));
  const diff = [{ type: "diff", path, oldText: "one\ntwo", newText: "one\nTwo" }];
  assert.deepEqual(
    editor
      .calls()
      .map(({ kind, status, locations, content }) => [kind, status, locations, content]),
    [
      [
        "read",
        "completed",
        [{ path }],
        [{ type: "content", content: { type: "text", text: "```\none\ntwo\n```" } }],
      ],
      ["edit", "completed", [{ path, line: 2 }], diff],
      [
        "edit",
        "completed",
        [{ path: created, line: 1 }],
        [{ type: "diff", path: created, newText: "x" }],
      ],
    ],
  );
  assert.deepEqual(editor.sent(ASK)[0].toolCall.content, diff);
  assert.equal(editor.sent(ASK).length, 2);
  assert.equal(editor.updates("usage_update").at(-1).cost, undefined);
});

test("a rejected call does not run, and always lasts into the next process", async (t) => {
  const touch = call("cli", { command: "touch a" });
  const env = { HOME: folder() };
  const editor = await openEditor(t, [touch, touch, say("Done")], { env });
  const answers = ["reject_once", "allow_always"];
  editor.handlers[ASK] = (request) => {
    assert.ok(!existsSync(join(editor.dir, "a")));
    return choose(answers.shift())(request);
  };
  await editor.prompt("Go");
  assert.deepEqual(
    editor.calls().map(({ title, status }) => [title, status]),
    [
      ["touch a", "failed"],
      ["touch a", "completed"],
    ],
  );
  const next = await openEditor(t, [touch, say("Done")], { dir: editor.dir, env });
  assert.deepEqual(
    [await next.prompt("Again"), next.sent(ASK), next.calls()[0].status],
    [DONE, [], "completed"],
  );
});

test("an answer that names no option, or an error, is a no", async (t) => {
  const write = () => call("write", { path: "a", content: "x" });
  const editor = await openEditor(t, [write(), write(), write(), say("Done")]);
  const answers = [
    { outcome: { outcome: "selected", optionId: "yes" } },
    { outcome: { outcome: "cancelled" } },
  ];
  editor.handlers[ASK] = () => answers.shift() ?? assert.fail("Broken");
  await editor.prompt("Go");
  assert.deepEqual(
    editor.calls().map((it) => it.status),
    ["failed", "failed", "failed"],
  );
  assert.ok(!existsSync(join(editor.dir, "a")));
});

test("a command's output is shown while it runs, masked, and cannot leave its fence", async (t) => {
  const command = "echo '```'; echo $SHOP_API_KEY; until [ -e go ]; do sleep 0.1; done; echo last";
  const env = { SHOP_API_KEY: "sk-0123456789abcdef" };
  const editor = await openEditor(t, [call("cli", { command }), say("Done")], {
    handlers: allowing(),
    env,
  });
  const answer = editor.prompt("Go");
  await until(() => editor.calls()[0]?.content && shown(editor.calls()[0]).includes("masked"));
  assert.equal(editor.calls()[0].status, "in_progress");
  assert.equal(shown(editor.calls()[0]), "````\n```\n[masked:SHOP_API_KEY]\n````");
  put(editor.dir, { go: "" });
  await answer;
  assert.match(shown(editor.calls()[0]), /\nlast\n````$/);
});

test("a cancel stops a reply, a question and a waiting prompt, and the session goes on", async (t) => {
  const script = [stall("Half"), call("write", { path: "a", content: "x" }), say("Back")];
  const editor = await openEditor(t, script, { handlers: { [ASK]: () => gate() } });
  const first = [editor.prompt("One"), editor.prompt("Waits")];
  await until(() => editor.text() === "Half");
  editor.cancel();
  assert.deepEqual(await Promise.all(first), Array(2).fill({ stopReason: "cancelled" }));
  const second = editor.prompt("Two");
  await until(() => editor.sent(ASK).length === 1);
  editor.cancel();
  assert.deepEqual(
    [await second, editor.calls()[0].status],
    [{ stopReason: "cancelled" }, "failed"],
  );
  editor.cancel();
  assert.deepEqual(await editor.prompt("Three"), DONE);
  assert.doesNotMatch(editor.requests[2].raw, /Waits/);
});

test("the mode, model and effort change, also in mid-turn", async (t) => {
  const reply = gate();
  const write = (path) => call("write", { path, content: "x" });
  const script = [() => reply, say("Done"), write("b"), say("Planned"), say("Other"), say("First")];
  const env = { OPENAI_API_KEY: "sk-0123456789abcdef" };
  const editor = await openEditor(t, script, { env });
  const current = ({ configOptions }) => configOptions.map((it) => it.currentValue);
  assert.deepEqual(current(editor.session), ["default", "test:m", "default"]);
  const providers = editor.session.configOptions[1].options.map((it) => it.value.split(":")[0]);
  assert.deepEqual([...new Set(providers)], ["test", "openai"]);

  const answer = editor.prompt("Go");
  await until(() => editor.requests.length === 1);
  await editor.request("session/set_mode", { sessionId: editor.sessionId, modeId: "acceptEdits" });
  assert.deepEqual(current(await editor.set("effort", "high")), ["acceptEdits", "test:m", "high"]);
  reply.open(write("a"));
  assert.deepEqual(
    [await answer, read(editor.dir, "a"), editor.requests[1].reasoning_effort],
    [DONE, "x", "high"],
  );

  await editor.set("mode", "plan");
  assert.equal(editor.updates("current_mode_update").at(-1).currentModeId, "plan");
  await editor.prompt("More");
  assert.match(shown(editor.calls()[1]), /plan mode/);

  await editor.set("model", `test:other@http://${editor.requests[0].headers.host}/v1`);
  await editor.prompt("Who?");
  assert.equal(current(await editor.set("model", "test:m"))[1], "test:m");
  await editor.prompt("Who?");
  assert.deepEqual(
    editor.requests.slice(4).map((it) => it.model),
    ["other", "m"],
  );
  for (const [option, value, cause] of [
    ["mode", "yolo", /no mode "yolo"/],
    ["effort", "huge", /low, medium, high or max/],
    ["colour", "red", /no option colour/],
    ["model", "anthropic:claude-sonnet-4-5", /ANTHROPIC_API_KEY/],
  ])
    assert.match((await editor.set(option, value)).error.message, cause);
});

test("the agent's own mode, rules and guards hold", async (t) => {
  const files = {
    ...manifest("permissions: { mode: acceptEdits, deny: ['cli(rm *)'] }"),
    ...guard(`grep -q secret && echo '{"action":"block","reason":"Not that"}'; exit 0`),
  };
  const dir = agent(files);
  const script = [
    call("cli", { command: "rm agent.yaml" }),
    call("write", { path: "secret", content: "" }),
    say("No"),
  ];
  const editor = await openEditor(t, script, {
    dir,
    args: ({ model }) => ["-m", model, "--agent", dir],
  });
  assert.equal(editor.session.modes.currentModeId, "acceptEdits");
  await editor.set("mode", "bypassPermissions");
  await editor.prompt("Go");
  assert.match(editor.calls().map(shown).join(), /denies it.*Not that/s);

  const stranger = await openEditor(t, [say("Hi")], { dir });
  await stranger.prompt("Go");
  assert.equal(stranger.session.modes.currentModeId, "default");
  assert.match(stranger.text(), /^> .* is not trusted.*run gitagent once in a terminal.*\n\nHi$/s);
});

test("skills are commands, and images, mentions and attached text reach the model", async (t) => {
  const editor = await openEditor(t, [say("One"), say("Two")], { files: skill("deploy") });
  await until(() => editor.updates("available_commands_update").length === 1);
  const [{ availableCommands }] = editor.updates("available_commands_update");
  assert.deepEqual(
    availableCommands.map((it) => it.name),
    ["skill:deploy", "compact"],
  );
  const file = join(editor.dir, "my file.txt");
  const uri = pathToFileURL(file).href;
  await editor.prompt("/skill:deploy see", { type: "resource_link", name: "f", uri }, " and ", {
    type: "resource",
    resource: { uri: `${uri}#L1:2`, text: "a\u2028b" },
  });
  const sent = dialogue(editor.requests[0])[0];
  assert.match(sent, /Do the deploy thing/);
  assert.ok(
    sent.endsWith(
      `see ${file} and ${file}#L1:2\n\n<attached from="${file}#L1:2">\na\u2028b\n</attached>`,
    ),
    sent,
  );

  for (const block of [
    { type: "image", mimeType: "image/png", data: "AAAA" },
    { type: "image", mimeType: "image/png", data: "not base64" },
    { type: "audio", mimeType: "audio/wav", data: "AAAA" },
  ])
    assert.equal((await editor.prompt("Look", block)).error.code, -32602);
  await editor.prompt("Look", { type: "image", mimeType: "image/png", data: PIXEL });
  assert.ok(editor.requests[1].raw.includes(`data:image/png;base64,${PIXEL}`));
  assert.match((await editor.prompt("/skill:deplyo")).error.message, /Unknown skill: deplyo/);
  assert.match((await editor.prompt("/compcat")).error.message, /Did you mean \/compact\?/);
  assert.match((await editor.prompt("/deploy now")).error.message, /Did you mean \/skill:deploy\?/);
});

test("the editor's MCP servers give tools and commands", async (t) => {
  const server = join(ROOT, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");
  const mcpServers = [
    {
      name: "ide",
      command: process.execPath,
      args: [server],
      env: [{ name: "FROM", value: "the editor" }],
    },
  ];
  const editor = await openEditor(t, [call("ide__get-env"), say("Done"), say("Cold")], {
    mcpServers,
    handlers: allowing(),
  });
  await editor.prompt("Go");
  assert.match(shown(editor.calls()[0]), /"FROM": "the editor"/);
  const { availableCommands } = await until(() => editor.updates("available_commands_update")[0]);
  const command = availableCommands.find((it) => it.name === "ide__args-prompt");
  assert.equal(command.input.hint, "<city> [state]");
  await editor.prompt("/ide__args-prompt Oslo");
  assert.match(dialogue(editor.requests[2]).at(-1), /weather in Oslo/);
});

test("a session is listed, loaded with all its history, resumed without it, and deleted", async (t) => {
  const sameId = (path) => {
    const reply = call("write", { path, content: "x\n" });
    reply.events[0].choices[0].delta.tool_calls[0].id = "call_0";
    return reply;
  };
  const args = ({ model }) => ["-m", model, "--yes"];
  const first = await openEditor(t, [sameId("a"), sameId("b"), say("Done")], {
    files: skill("deploy"),
    args,
  });
  const { sessionId, dir: cwd } = first;
  await first.prompt("/skill:deploy now");
  await first.request("session/new", { cwd, mcpServers: [] });
  const second = await connect(t, [say("Yes")]);
  const load = (method = "session/load") =>
    second.request(method, { sessionId, cwd, mcpServers: [] });
  assert.match((await load()).error.message, /Or start a new session/);
  assert.equal((await first.leave()).code, 0);

  const listed = async (cwd) => (await second.request("session/list", { cwd })).sessions;
  assert.deepEqual(
    (await listed(cwd)).map((it) => [it.sessionId, it.cwd, it.title]),
    [[sessionId, cwd, "/skill:deploy now"]],
  );
  assert.deepEqual(await listed(folder({ a: "" })), []);
  assert.equal((await load()).modes.currentModeId, "default");
  assert.deepEqual(
    [second.text("user_message_chunk"), second.text()],
    ["/skill:deploy now", "Done"],
  );
  const paths = (editor) => editor.calls().map((it) => [it.status, it.content[0].path]);
  assert.deepEqual(
    paths(second),
    ["a", "b"].map((it) => ["completed", join(cwd, it)]),
  );
  assert.deepEqual(paths(first), paths(second));

  assert.ok((await load("session/resume")).modes);
  await second.request("session/prompt", { sessionId, prompt: [{ type: "text", text: "More" }] });
  assert.deepEqual(
    [second.text(), dialogue(second.requests[0]).slice(-2)],
    ["DoneYes", ["assistant: Done", "user: More"]],
  );
  assert.deepEqual(
    [await second.request("session/delete", { sessionId }), await listed(cwd)],
    [{}, []],
  );
  assert.equal((await load()).error.code, -32002);
});

test("the home agent works in the editor's folders, and leaves nothing there", async (t) => {
  const env = { HOME: folder() };
  const [empty, project] = [folder(), repository({ "a.txt": "From the project" })];
  const editor = await openEditor(t, [call("read", { path: "a.txt" }), say("Done")], {
    dir: project,
    env,
  });
  assert.ok((await editor.request("session/new", { cwd: empty, mcpServers: [] })).sessionId);
  await editor.prompt("Go");
  assert.match(shown(editor.calls()[0]), /From the project/);
  assert.deepEqual([list(empty), list(project)], [[], [".git", "a.txt"]]);
  assert.ok(existsSync(join(env.HOME, ".gitagent/agent/agent.yaml")));
});

test("limits and failures have their stop reasons, and a broken reply is marked", async (t) => {
  const long = { events: [chunk({ content: "Cut" }), chunk({}, "length")] };
  let script = [cut("Half"), say("Whole")];
  const args = ({ model }) => ["-m", model, "--max-turns", "2"];
  const editor = await openEditor(t, () => (script.length > 1 ? script.shift() : script[0]), {
    args,
  });
  assert.deepEqual(await editor.prompt("Go"), DONE);
  assert.match(editor.text(), /^Half\n\n> The reply above broke off.*\n\nWhole$/);
  script = [call("glob", { pattern: "*" })];
  assert.deepEqual(await editor.prompt("Go"), { stopReason: "max_turn_requests" });
  script = [long];
  assert.deepEqual(await editor.prompt("Go"), { stopReason: "max_tokens" });
  script = [refuse(400, "No such thing")];
  assert.match((await editor.prompt("Go")).error.message, /No such thing/);
  script = [refuse(401, "Revoked")];
  assert.equal((await editor.prompt("Go")).error.code, -32000);
});

test("the model's question is a form, for an editor that shows forms", async (t) => {
  const handlers = {
    "elicitation/create": () => ({ action: "accept", content: { answer: "Blue" } }),
  };
  const capabilities = { elicitation: { form: {} } };
  const editor = await openEditor(t, [call("ask_user", { question: "Which?" }), say("Done")], {
    handlers,
    capabilities,
  });
  await editor.prompt("Go");
  assert.deepEqual(
    [editor.sent("elicitation/create")[0].message, dialogue(editor.requests[1]).at(-1)],
    ["Which?", "tool: Blue"],
  );
  const plain = await openEditor(t, [say("Done")]);
  await plain.prompt("Go");
  assert.ok(!toolNames(plain.requests[0]).includes("ask_user"));
});

test("a sub-agent's call asks too", async (t) => {
  const files = { "agents/scribe.md": "---\nname: scribe\ndescription: Writes\n---\nWrite.\n" };
  const script = [
    call("delegate", { agent: "scribe", task: "Write" }),
    call("write", { path: "a", content: "x" }),
    say("Wrote"),
    say("Done"),
  ];
  const editor = await openEditor(t, script, { files, handlers: allowing() });
  await editor.prompt("Go");
  assert.equal(editor.sent(ASK).at(-1).toolCall.content[0].newText, "x");
  assert.deepEqual(
    editor.calls().map((it) => it.status),
    ["completed", "completed"],
  );
});

test("plan mode holds when a session is loaded, a looser mode does not, and sloppy calls replay", async (t) => {
  const first = await openEditor(t, [call("Read", { file_path: "agent.yaml" }), say("Done")]);
  const { sessionId, dir: cwd } = first;
  await first.prompt("Go");
  await first.set("mode", "plan");
  await first.leave();
  const second = await connect(t, [call("write", { path: "a", content: "" }), say("Done")]);
  const load = async () =>
    (await second.request("session/load", { sessionId, cwd, mcpServers: [] })).modes.currentModeId;
  assert.equal(await load(), "plan");
  assert.deepEqual([second.calls()[0].kind, second.calls()[0].title], ["read", "read agent.yaml"]);
  await second.request("session/prompt", { sessionId, prompt: [{ type: "text", text: "Write" }] });
  assert.match(shown(second.calls()[1]), /plan mode/);
  await second.request("session/set_mode", { sessionId, modeId: "bypassPermissions" });
  assert.equal(await load(), "default");
});

test("after a refused key, the same session takes the new one", async (t) => {
  const HOME = folder({ ".gitagent/.env": "TEST_API_KEY=wrong\n" });
  const editor = await openEditor(t, [say("First"), refuse(401, "Revoked"), say("Back")], {
    env: { HOME },
  });
  await editor.set("effort", "high");
  await editor.prompt("One");
  assert.equal((await editor.prompt("Two")).error.code, -32000);
  put(HOME, { ".gitagent/.env": "TEST_API_KEY=right\n" });
  assert.deepEqual(await editor.prompt("Three"), DONE);
  const last = editor.requests[2];
  assert.deepEqual(
    [last.headers.authorization, last.reasoning_effort, dialogue(last)[1]],
    ["Bearer right", "high", "assistant: First"],
  );
});

test("a cancelled command keeps its output, and a change of line endings alone says so", async (t) => {
  const script = [
    call("write", { path: "a", content: "x" }),
    call("cli", { command: "echo PAID; sleep 600" }),
  ];
  const editor = await openEditor(t, script, { files: { a: "x\n" }, handlers: allowing() });
  const answer = editor.prompt("Go");
  await until(() => editor.calls()[1]?.content);
  editor.cancel();
  await answer;
  assert.deepEqual(editor.calls().map(shown), [
    "```\nOnly line endings change.\n```",
    "```\nPAID\nOperation aborted\n```",
  ]);
});
