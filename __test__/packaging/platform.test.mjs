// What depends on the operating system: shell, process trees, locks, paths. Unlike the other files,
// this one is written for every platform, needs no npm package, and tests each released addon.

import assert from "node:assert/strict";
import { once } from "node:events";
import { chmodSync, closeSync, openSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { discoverSchedules, saveSchedule, updateScheduleMeta } from "@open-gitagent/gitagent";
import { guard, pluginYaml } from "../support/files.mjs";
import { agent, folder, git, gitagent, put, ROOT, read, setEnv } from "../support/machine.mjs";
import { call, dialogue, say, serveModel } from "../support/model.mjs";
import { collect, contents, gate, run, start, use } from "../support/run.mjs";

const IS_WINDOWS = process.platform === "win32";

/** A command whose grandchild holds a connection open for as long as it lives. */
async function lingering(t) {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close());
  const connected = once(server, "connection");
  const died = connected.then(
    ([socket]) => new Promise((closed) => socket.on("error", closed).on("close", closed).resume()),
  );
  const script = `require("net").connect(${server.address().port}, "127.0.0.1")`;
  return { command: `(node -e '${script}'; true) &`, connected, died };
}

test("the shell is sh, and gets a command as it was written", async (t) => {
  const command = String.raw`printf '%s|' "a b" 'c\\d' '*' "é"; echo x >&2; exit 3`;
  assert.deepEqual(await use(t, agent(), ["cli", { command }]), [
    { error: "a b|c\\\\d|*|é|x\n\n\nExit code: 3" },
  ]);
});

test("a background process dies with its session", async (t) => {
  const { command, connected, died } = await lingering(t);
  await run(t, [call("cli", { command }), () => connected.then(() => say("Done"))]);
  await died;
});

test("an abort kills the command's whole tree", async (t) => {
  const { command, connected, died } = await lingering(t);
  const { q } = await start(t, [call("cli", { command: `${command} wait` })]);
  await connected;
  q.abort();
  await Promise.all([died, collect(q)]);
});

test("children die with a host that is killed", async (t) => {
  const { command, connected, died } = await lingering(t);
  const { model } = await serveModel(t, [call("cli", { command: `${command} wait` })]);
  const host = gitagent(["-m", model, "Go"], { cwd: agent() });
  await connected;
  host.child.kill("SIGKILL");
  await Promise.all([died, host]);
});

test("scripts run by their #! line or in sh, also with CRLF", async (t) => {
  const dir = agent({
    ...guard("if grep -q forbidden; then\r\n  echo No >&2\r\n  exit 1\r\nfi\r\n"),
    "tools/greet.yaml": "name: greet\ndescription: Greets\nimplementation: { script: greet }",
    "tools/greet": '#!/usr/bin/env node\nconsole.log("Hello")',
  });
  const [greeting, refusal] = await use(t, dir, ["greet"], ["read", { path: "forbidden" }]);
  assert.equal(greeting.trim(), "Hello");
  assert.match(refusal.error, /No/);
});

test("an MCP server starts through a shim on PATH, as npx is", async (t) => {
  const server = join(ROOT, "__test__/fixtures/mcp/server.mjs");
  const bin = folder({
    shim: `#!/bin/sh\nexec node '${server}' "$@"\n`,
    "shim.cmd": `@node "${server}" %*\r\n`,
  });
  chmodSync(join(bin, "shim"), 0o755);
  setEnv(t, { PATH: bin + delimiter + process.env.PATH });
  const mcpServers = { local: { command: "shim", args: ["{}", "a b&c"] } };
  const { results, dir } = await run(t, [call("local__echo", { show: true }), say("Done")], {
    mcpServers,
  });
  assert.deepEqual(JSON.parse(results[0].content), [dir, "a b&c"]);
});

test("a running session is locked, can be read, and is resumed past a torn line", async (t) => {
  const [asked, answer] = [gate(), gate()];
  const { q, dir } = await start(t, [() => asked.open() ?? answer]);
  await Promise.all([asked, q.next()]);
  const { messages } = await run(t, [], { dir, resume: q.sessionId() });
  assert.match(contents(messages, "error")[0], /running elsewhere/);
  assert.match((await gitagent(["sessions", "show", q.sessionId()], { cwd: dir })).stdout, /Go/);
  answer.open(say("First"));
  await collect(q);

  const journal = `.gitagent/sessions/${q.sessionId()}.jsonl`;
  put(dir, { [journal]: `${read(dir, journal)}{"torn` });
  const { requests } = await run(t, [say("Second")], { dir, resume: q.sessionId() });
  assert.deepEqual(dialogue(requests[0]), ["user: Go", "assistant: First", "user: Go"]);
  assert.doesNotMatch(read(dir, journal), /torn/);
});

test("a file that is open is replaced, paths have slashes, and errors have Node's names", async (t) => {
  const dir = agent({ "a/b.txt": "Old" });
  const held = openSync(join(dir, "a/b.txt"), "r");
  t.after(() => closeSync(held));
  const [, found, missing] = await use(
    t,
    dir,
    ["write", { path: "a/b.txt", content: "New" }],
    ["glob", { pattern: "a/*.txt" }],
    ["read", { path: "none.txt" }],
  );
  assert.deepEqual([read(dir, "a/b.txt"), found.trim()], ["New", "a/b.txt"]);
  assert.match(missing.error, /^ENOENT: no such file/);
});

test("a first run commits, keeps a memory, and is rewound and run from its commit", async (t) => {
  const cwd = folder();
  const { model } = await serveModel(t, [
    call("memory", { action: "append", content: "- Likes tea" }),
    call("write", { path: "a.txt", content: "A" }),
    say("Done"),
    say("Then"),
  ]);
  const succeed = async (...args) => {
    const { code, stdout, stderr } = await gitagent(args, { cwd });
    assert.equal(code, 0, stderr);
    assert.doesNotMatch(stderr, /Warning/);
    return stdout;
  };
  await succeed("-m", model, "Go");
  assert.match(git(cwd, "show", "HEAD:memory/MEMORY.md"), /Likes tea/);
  assert.match(git(cwd, "check-attr", "merge", "memory/MEMORY.md"), /gitagent-memory$/);
  const session = git(cwd, "log", "-1", "--format=%(trailers:key=Gitagent-Session,valueonly)");
  await succeed("rewind", session, "1", "--yes");
  assert.throws(() => read(cwd, "a.txt"), { code: "ENOENT" });
  assert.equal(await succeed("--ref", "HEAD", "Go"), "Then\n");
});

test("what is written under a lock: the audit log, a schedule, a plugin", async (t) => {
  const dir = agent({
    "agent.yaml": "name: a\ncompliance: { recordkeeping: { audit_logging: true } }\n",
  });
  await run(t, [say("Hi")], { dir });
  await saveSchedule(dir, { id: "daily", prompt: "Go", cron: "0 9 * * *" });
  await updateScheduleMeta(dir, "daily", { enabled: false });
  assert.equal((await discoverSchedules(dir))[0].enabled, false);
  const install = ["plugin", "install", folder({ "plugin.yaml": pluginYaml("p") }), "--name", "p"];
  for (const args of [["audit", "verify"], install, [...install, "--force"]]) {
    const { code, stderr } = await gitagent(args, { cwd: dir });
    assert.equal(code, 0, stderr);
  }
});

test("letter case counts in a variable's name, but on Windows", async (t) => {
  const command = "node -p process.env.COLOUR";
  const { model, requests } = await serveModel(t, [call("cli", { command }), say("Done")]);
  const cwd = put(agent(), { ".env": "Colour=file" });
  await gitagent(["-m", model, "Go"], { cwd, env: { COLOUR: "shell" } });
  assert.equal(requests[1].messages.at(-1).content.trim(), IS_WINDOWS ? "file" : "shell");
});

test("Windows refuses the local sandbox", { skip: !IS_WINDOWS }, async (t) => {
  const { messages } = await run(t, [], { sandbox: true });
  assert.match(contents(messages, "error")[0], /no local sandbox on Windows.*E2B_API_KEY/);
});
