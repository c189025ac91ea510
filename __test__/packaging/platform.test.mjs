// What depends on the operating system: shell, process trees, locks, paths. Unlike the other files,
// this one is written for every platform, needs no npm package, and tests each released addon.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, closeSync, existsSync, openSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join, resolve } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import {
  discoverSchedules,
  openAgent,
  saveSchedule,
  updateScheduleMeta,
} from "@open-gitagent/gitagent";
import { platformName } from "../../js/engine/addon.js";
import { cases, doing, has, statuses, withCases } from "../support/evals.mjs";
import { guard, pluginYaml } from "../support/files.mjs";
import {
  agent,
  folder,
  git,
  gitagent,
  OUTER_ENV,
  put,
  ROOT,
  read,
  setEnv,
} from "../support/machine.mjs";
import { call, calls, dialogue, say, serveModel } from "../support/model.mjs";
import { startPeer } from "../support/rpc.mjs";
import { collect, contents, gate, run, start, use } from "../support/run.mjs";

const IS_WINDOWS = process.platform === "win32";
// Under Wine the shell starts with a warning, and cannot run a program once it has forked.
const IS_WINE = "WINEHOMEDIR" in OUTER_ENV;
const withoutWarning = (text) => text.replace(/^Cygwin WARNING:.*?\n\n/s, "");
const FINDS_DAEMONS = { skip: process.platform === "darwin" && "macOS has no way to find one" };
const LACKS_SANDBOX =
  process.platform !== "darwin" &&
  spawnSync("bwrap", ["--unshare-user", "--ro-bind", "/", "/", "true"]).status !== 0;

/** Commands whose grandchild holds a connection open for as long as it lives. */
async function lingering(t) {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close());
  const connected = once(server, "connection");
  const died = connected.then(
    ([socket]) => new Promise((closed) => socket.on("error", closed).on("close", closed).resume()),
  );
  const script = `require("net").connect(${server.address().port}, "127.0.0.1")`;
  const detach = `require("child_process").spawn(process.execPath, ["-e", process.argv[1]], { detached: true, stdio: "ignore" })`;
  const daemon = `node -e '${detach}' '${script}'`;
  const background = `(node -e '${script}'; true) &`;
  const [leaving, waiting] = IS_WINE
    ? [`node -e '${detach}.unref()' '${script}'`, daemon]
    : [background, `${background} wait`];
  return { leaving, waiting, daemon, connected, died };
}

test("the platform is named by its system, processor and C library", () => {
  const { platform, arch, report } = process;
  const libc = report.getReport().header.glibcVersionRuntime ? "-gnu" : "-musl";
  assert.equal(platformName(), `${platform}-${arch}${platform === "linux" ? libc : ""}`);
});

test("the shell is sh, and gets a command as it was written", async (t) => {
  const command = String.raw`printf '%s|' "a b" 'c\\d' '*' "é"; echo x >&2; exit 3`;
  const [{ error }] = await use(t, agent(), ["cli", { command }]);
  assert.equal(withoutWarning(error), "a b|c\\\\d|*|é|x\n\n\nExit code: 3");
});

test("a background process dies with its session", async (t) => {
  const { leaving: command, connected, died } = await lingering(t);
  await run(t, [call("cli", { command }), () => connected.then(() => say("Done"))]);
  await died;
});

test("an abort kills the command's whole tree", async (t) => {
  const { waiting: command, connected, died } = await lingering(t);
  const { q } = await start(t, [call("cli", { command })]);
  await connected;
  q.abort();
  await Promise.all([died, collect(q)]);
});

async function killHost(t, command, ready) {
  const { model } = await serveModel(t, [call("cli", { command })]);
  const host = gitagent(["-m", model, "Go"], { cwd: agent() });
  await ready;
  host.child.kill("SIGKILL");
  await host;
}

test("children die with a host that is killed", async (t) => {
  const { waiting, connected, died } = await lingering(t);
  await killHost(t, waiting, connected);
  await died;
});

test("a daemon dies with a host that is killed", FINDS_DAEMONS, async (t) => {
  const { daemon, connected, died } = await lingering(t);
  await killHost(t, daemon, connected);
  await died;
});

test("a background job is read, and is stopped with its tree", async (t) => {
  const { waiting, connected, died } = await lingering(t);
  const { results } = await run(t, [
    call("cli", { command: waiting, background: true }),
    call("cli", { command: "echo Built; exit 3", background: true }),
    call("job", { action: "read", id: 2, wait: 600 }),
    () => connected.then(() => call("job", { action: "stop", id: 1 })),
    () => died.then(() => say("Done")),
  ]);
  const [, started, ended, stopped] = results.map(({ content }) => content);
  assert.match(`${started}\n${ended}`, /^Built$/m);
  assert.match(ended, /^Job 2: exited with code 3/);
  assert.match(stopped, /^Job 1: stopped/);
});

test("scripts run by their #! line or in sh, also with CRLF", async (t) => {
  const dir = agent({
    ...guard("read -r call\r\ncase $call in *forbidden*)\r\n  echo No >&2\r\n  exit 1\r\nesac\r\n"),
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

test("a path that the shell prints is one that tools take", async (t) => {
  const readPrinted = ({ messages }) =>
    call("read", { path: `${withoutWarning(messages.at(-1).content).trim()}/package.json` });
  const script = [".", ROOT].flatMap((place) => [
    call("cli", { command: `cd '${place}' && pwd -P` }),
    readPrinted,
  ]);
  const dir = agent({ "package.json": "Temporary" });
  const { results } = await run(t, [...script, say("Done")], { dir });
  assert.match(results[1].content, /Temporary/);
  assert.match(results[3].content, /@open-gitagent/);
});

test("grep and glob take whole paths, skip what git ignores, and read CRLF", async (t) => {
  const dir = agent({
    ".gitignore": "out/\r\n",
    "a/b/c.txt": "one\r\ntwo\r\n",
    "out/d.txt": "two",
  });
  const found = await use(
    t,
    dir,
    ["grep", { pattern: "two$" }],
    ["grep", { pattern: "two$", path: join(dir, "a"), glob: "b/*.txt" }],
    ["glob", { pattern: join(dir, "a", "**", "*.txt") }],
  );
  assert.deepEqual(
    found.map((text) => text.trim()),
    ["a/b/c.txt:2:two", "a/b/c.txt:2:two", "a/b/c.txt"],
  );
});

test("a rule holds for each way to write a path or a program", async (t) => {
  const dir = agent({ "secrets/key.txt": "hunter2" });
  const permissions = {
    mode: "default",
    allow: ["write(src/**)"],
    deny: ["read(secrets)", "cli(git push *)"],
  };
  const denied = [
    ["read", { path: "secrets/key.txt" }],
    ["read", { path: join(dir, "SECRETS", "key.txt") }],
    ["cli", { command: "cat sec*/key.txt" }],
    ["cli", { command: `cat '${join(dir, "secrets", "key.txt")}'` }],
    ["cli", { command: "git.exe push" }],
  ];
  const writes = [join(dir, "src", "a", "b.txt"), "src/c.txt", "d.txt", join("src", ".git", "e")];
  const wanted = [...denied, ...writes.map((path) => ["write", { path, content: "" }])];
  const script = [calls(...wanted, ["grep", { pattern: "hunter" }]), say("Done")];
  const { results } = await run(t, script, { dir, permissions });
  for (const { content } of results.slice(0, denied.length)) assert.match(content, /denies it/);
  assert.deepEqual(
    writes.map((path) => existsSync(resolve(dir, path))),
    [true, true, false, false],
  );
  assert.doesNotMatch(results.at(-1).content, /hunter2/);
});

test("a rewind takes back what a command did, byte for byte, and is undone", async (t) => {
  const dir = agent({ "a/b.txt": "one\r\n" });
  git(dir, "config", "core.autocrlf", "true");
  const command = "echo two >a/b.txt; echo new >a/é.txt";
  await run(t, [call("cli", { command }), say("Done")], { dir, sessionId: "s" });
  const after = async (...args) => {
    const { code, stderr } = await gitagent(["rewind", "s", ...args, "--yes"], { cwd: dir });
    assert.equal(code, 0, stderr);
    return [read(dir, "a/b.txt"), existsSync(join(dir, "a/é.txt"))];
  };
  assert.deepEqual(await after("1"), ["one\r\n", false]);
  assert.deepEqual(await after("--undo"), ["two\n", true]);
});

test("a change to an executable script is reverted", async () => {
  const dir = agent({ "tools/run.sh": "echo one\n" });
  for (const word of ["one", "two"]) {
    chmodSync(join(put(dir, { "tools/run.sh": `echo ${word}\n` }), "tools/run.sh"), 0o755);
    git(dir, "add", "--chmod=+x", "tools/run.sh");
    git(dir, "commit", "-qm", word);
  }
  await openAgent({ dir }).revert(git(dir, "rev-parse", "HEAD"));
  assert.equal(read(dir, "tools/run.sh"), "echo one\n");
  assert.match(git(dir, "ls-tree", "HEAD", "tools/run.sh"), /^100755/);
});

test("an eval runs its tools and its checks in a folder of its own", async (t) => {
  const prompt = doing(["write", { path: "a/b.txt", content: "Hi" }]);
  const { json, run, dir } = await withCases(
    t,
    cases({
      good: { prompt, assert: [{ type: "command", value: "test -f a/b.txt" }] },
      bad: { assert: [has("Bye")] },
    }),
  );
  const report = await json(LACKS_SANDBOX ? ["--no-sandbox"] : []);
  assert.deepEqual(statuses(report), { bad: "failed", good: "passed" });
  assert.equal(git(dir, "status", "--porcelain"), "");

  put(dir, { "hooks/hooks.yaml": "hooks: [" });
  assert.match((await run()).stderr, /(^|\s)hooks.hooks\.yaml/);
});

test("an editor talks to `gitagent acp` on stdio, and names a file by its URL", async (t) => {
  const cwd = agent({ "a b.txt": "Found" });
  const file = join(cwd, "a b.txt");
  const { model, requests } = await serveModel(t, [call("read", { path: file }), say("Done")]);
  const editor = startPeer(t, ["acp", "-m", model]);
  await editor.request("initialize", { protocolVersion: 1 });
  const { sessionId } = await editor.request("session/new", { cwd, mcpServers: [] });
  const prompt = [{ type: "resource_link", name: "a b.txt", uri: pathToFileURL(file).href }];
  const { stopReason } = await editor.request("session/prompt", { sessionId, prompt });
  assert.equal(stopReason, "end_turn");
  assert.ok(dialogue(requests[0])[0].includes(file));
  assert.match(requests[1].messages.at(-1).content, /Found/);
  assert.equal((await editor.leave()).code, 0);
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
  assert.equal(
    withoutWarning(requests[1].messages.at(-1).content).trim(),
    IS_WINDOWS ? "file" : "shell",
  );
});

test("the local sandbox runs git and Node, and keeps what it guards", {
  skip: LACKS_SANDBOX && "there is no local sandbox here",
}, async (t) => {
  const [dir, outside] = [put(agent(), { ".env": "A=hunter2" }), folder({ b: "hunter2" })];
  const script = [
    call("cli", { command: "git log --format=%s && node -p 6*7" }),
    call("cli", { command: `cat .env '${outside}/b'; echo x >.git/x; echo x >'${outside}/x'` }),
    call("write", { path: "a/b.txt", content: "New" }),
    say("Done"),
  ];
  const { results } = await run(t, script, { dir, sandbox: true });
  assert.match(results[0].content, /^First\n42$/m);
  assert.doesNotMatch(results[1].content, /hunter2/);
  assert.deepEqual([join(dir, ".git/x"), join(outside, "x")].filter(existsSync), []);
  assert.equal(read(dir, "a/b.txt"), "New");
});

test("Windows refuses the local sandbox", { skip: !IS_WINDOWS }, async (t) => {
  const { messages } = await run(t, [], { sandbox: true });
  assert.match(contents(messages, "error")[0], /no local sandbox on Windows.*E2B_API_KEY/);
});
