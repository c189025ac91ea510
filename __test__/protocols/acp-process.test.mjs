// `gitagent acp` as a process: its handshake, sign-in, bad input and end, and a real client.

import assert from "node:assert/strict";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { checkMessages, connect, openEditor } from "../support/editor.mjs";
import { manifest, pluginYaml } from "../support/files.mjs";
import {
  agent,
  CLI,
  folder,
  gitagent,
  isRunning,
  launch,
  ROOT,
  read,
  until,
} from "../support/machine.mjs";
import { call, dialogue, say, serveModel, stall } from "../support/model.mjs";
import { counterpart, NODE_22 } from "../support/rpc.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const KEY = "sk-0123456789abcdef";
const [ACPX, NEEDS_ACPX] = counterpart("acpx");

test("the registry's entry starts this version's acp command", () => {
  const { name, version } = JSON.parse(read(ROOT, "package.json"));
  const entry = JSON.parse(read(ROOT, "acp/agent.json"));
  assert.deepEqual(
    [entry.version, entry.distribution],
    [version, { npx: { package: `${name}@${version}`, args: ["acp"] } }],
  );
});

test("with no key a session needs a sign-in, which only a capable editor gets as a terminal", async (t) => {
  const options = { env: { HOME: folder() }, args: () => [] };
  const editor = await connect(t, [], options);
  const [{ id: methodId, type }] = editor.greeting.authMethods;
  assert.equal(type, undefined);
  const open = () => editor.request("session/new", { cwd: folder({ a: "" }), mcpServers: [] });
  assert.equal((await open()).error.code, -32000);
  assert.equal((await editor.request("authenticate", { methodId })).error.code, -32000);

  const capable = await connect(t, [], { ...options, capabilities: { auth: { terminal: true } } });
  const [method] = capable.greeting.authMethods;
  assert.deepEqual([method.type, method.args], ["terminal", ["--login"]]);
  const older = await connect(t, [], {
    ...options,
    capabilities: { _meta: { "terminal-auth": true } },
  });
  const { command, args } = older.greeting.authMethods[0]._meta["terminal-auth"];
  for (const input of ["", "opnai\n", "openai\n\n"])
    assert.match((await launch(command, args, { ...options, input })).stderr, /nothing was saved/);
  assert.equal(
    (await launch(command, args, { ...options, input: `OpenAI\r\n ${KEY}\r\n` })).code,
    0,
  );
  assert.deepEqual(await editor.request("authenticate", { methodId }), {});
  assert.match((await open()).configOptions[1].currentValue, /^openai:/);
});

test(
  "the sign-in does not show the key, and keeps the file's other lines",
  NEEDS_TERMINAL,
  async (t) => {
    const HOME = folder({ ".gitagent/.env": "OTHER=1\n" });
    const terminal = inTerminal(t, ["acp", "--login"], { env: { HOME } });
    await terminal.when("Provider: ", "anthropic\r");
    await terminal.when("(not shown): ", `${KEY}x\x7f\r`);
    assert.equal((await terminal.ended).code, 0);
    assert.ok(!terminal.raw().includes(KEY));
    assert.equal(read(HOME, ".gitagent/.env"), `OTHER=1\nANTHROPIC_API_KEY=${KEY}\n`);
    assert.equal(statSync(join(HOME, ".gitagent/.env")).mode & 0o777, 0o600);
  },
);

test("bad messages get the protocol's errors, and the connection goes on", async (t) => {
  const editor = await openEditor(t, [say("Fine")]);
  const codeOf = async (...request) => (await editor.request(...request)).error.code;
  assert.equal((await editor.request("initialize", { protocolVersion: 99 })).protocolVersion, 1);
  editor.write("{not json");
  assert.equal((await editor.find((it) => it.id === null)).error.code, -32700);
  editor.write("\r\n[1]");
  await editor.find((it) => it.id === null && it.error.code === -32600);
  editor.notify("what/ever", {});
  editor.notify("session/cancel", { sessionId: "none" });
  assert.deepEqual(
    [
      await codeOf("what/ever"),
      await codeOf("what/ever", { sessionId: editor.sessionId }),
      await codeOf("_private/thing"),
      await codeOf("session/new", { cwd: 1 }),
      await codeOf("session/new", { cwd: "relative", mcpServers: [] }),
      await codeOf("session/new", { cwd: join(editor.dir, "gone"), mcpServers: [] }),
      await codeOf("session/prompt", { sessionId: "none", prompt: [] }),
      await codeOf("session/load", {
        sessionId: editor.sessionId.slice(0, 8),
        cwd: editor.dir,
        mcpServers: [],
      }),
      (await editor.prompt()).error.code,
    ],
    [-32601, -32601, -32601, -32602, -32602, -32002, -32002, -32002, -32602],
  );
  assert.match((await editor.prompt("x".repeat(33 << 20))).error.message, /limit of 32 MB/);
  const deep = JSON.parse("[".repeat(200) + "]".repeat(200));
  assert.equal(await codeOf("session/list", { _meta: { deep } }), -32700);
  assert.deepEqual(await editor.prompt("\\ud83d 😀 \ud83d"), { stopReason: "end_turn" });
  assert.deepEqual(dialogue(editor.requests[0]), ["user: \\ud83d 😀 \ufffd"]);
  assert.equal((await gitagent(["acp", "--cwd", "."])).code, 2);
});

test("what a plugin or the telemetry prints stays off stdout", async (t) => {
  const dir = agent({
    ...manifest("plugins: { noisy: {} }"),
    "plugins/noisy/plugin.yaml": pluginYaml("noisy", "entry: index.mjs"),
    "plugins/noisy/index.mjs": `export function register() { console.log("log"); process.stdout.write("raw\\n"); }`,
  });
  const env = { OTEL_TRACES_EXPORTER: "console" };
  const editor = await openEditor(t, [say("Done")], {
    dir,
    env,
    args: ({ model }) => ["-m", model, "-a", dir],
  });
  await editor.prompt("Go");
  const { code, stderr } = await editor.leave();
  assert.equal(code, 0);
  assert.match(stderr, /log\nraw\n.*traceId/s);
});

for (const [how, end, code] of [
  ["closes the connection", (editor) => editor.leave(), 0],
  ["stops the process", (editor) => editor.ended.child.kill("SIGTERM") && editor.ended, 143],
]) {
  test(`no child is left when the editor ${how} in mid-turn`, async (t) => {
    const script = [call("cli", { command: "sleep 600 & echo $! > p; mv p pid; wait" })];
    const editor = await openEditor(t, script, { args: ({ model }) => ["-m", model, "--yes"] });
    editor.prompt("Go");
    await until(() => existsSync(join(editor.dir, "pid")));
    assert.equal((await end(editor)).code, code);
    await until(() => !isRunning(read(editor.dir, "pid")));
  });
}

test("acpx drives a session with an approval, a cancel and a load", NEEDS_ACPX, async (t) => {
  const script = [
    call("write", { path: "a", content: "x" }),
    say("Wrote"),
    stall("Half"),
    say("Loaded"),
  ];
  const { model, requests } = await serveModel(t, script);
  const options = { cwd: agent(), env: { HOME: folder() } };
  const flags = [
    "--agent",
    `${process.execPath} ${CLI} acp -m ${model}`,
    "--format",
    "json",
    "--ttl",
    "120",
    "--approve-all",
  ];
  const acpx = (...args) => launch(NODE_22, [ACPX, ...flags, ...args], options);
  /** acpx keeps the agent in a process of its own, which the next prompt starts again. */
  async function endAgent() {
    const { pid } = JSON.parse((await acpx("status")).stdout);
    process.kill(pid);
    await until(() => !isRunning(pid));
    await until(
      async () => !JSON.parse((await gitagent(["sessions", "--json"], options)).stdout)[0].running,
    );
  }
  /** The traffic in both directions. */
  const traffic = async (running) => {
    const { code, stdout, stderr } = await running;
    assert.equal(code, 0, stdout + stderr);
    const messages = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    checkMessages(
      messages.filter((it) => it.method),
      new Map(),
    );
    return messages;
  };
  const stopReason = (messages) =>
    messages.findLast((it) => it.result?.stopReason).result.stopReason;
  assert.equal((await acpx("sessions", "new")).code, 0);

  const approved = await traffic(acpx("prompt", "Write"));
  assert.ok(approved.some((it) => it.method === "session/request_permission"));
  assert.deepEqual([stopReason(approved), read(options.cwd, "a")], ["end_turn", "x"]);

  const stalled = acpx("prompt", "Stall");
  await until(() => stalled.output.stdout.includes("Half"));
  await acpx("cancel");
  assert.equal(stopReason(await traffic(stalled)), "cancelled");

  await endAgent();
  const loaded = await traffic(acpx("prompt", "Again"));
  assert.ok(loaded.some((it) => /^session\/(load|resume)$/.test(it.method)));
  assert.ok(dialogue(requests[3]).includes("assistant: Wrote"));
  await endAgent();
});
