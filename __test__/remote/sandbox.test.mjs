// The local sandbox. It needs bubblewrap, and fails without it.

import assert from "node:assert/strict";
import {
  chmodSync,
  copyFileSync,
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  renameSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test as anyTest } from "node:test";
import {
  agent,
  CLI,
  folder,
  git,
  gitagent,
  launch,
  list,
  MANIFEST,
  put,
  ROOT,
  read,
  repository,
  setEnv,
  until,
} from "../support/machine.mjs";
import { call, calls, say, serveModel, stall, systemPrompt } from "../support/model.mjs";
import { collect, contents, gate, outline, run, start } from "../support/run.mjs";

const test = (name, body) => anyTest(name, { skip: process.platform !== "linux" }, body);
const sh = (command, more) => ["cli", { command, ...more }];
const write = (path, content = "changed") => ["write", { path, content }];

/** Makes these calls in a sandbox. An error's text comes back as `{ error }`. */
async function inside(t, options, ...wanted) {
  const { results } = await run(t, [calls(...wanted), say("Done")], { sandbox: true, ...options });
  return results.map(({ content, isError }) => (isError ? { error: content } : content));
}

async function allFail(t, options, ...wanted) {
  const results = await inside(t, options, ...wanted);
  for (const [index, result] of results.entries()) {
    assert.ok(result.error, `${JSON.stringify(wanted[index])} gave ${result}`);
  }
  return results.map(({ error }) => error);
}

async function refusal(t, options) {
  const { messages } = await run(t, [], { sandbox: true, ...options });
  assert.deepEqual(outline(messages), ["error"]);
  return messages[0].content;
}

function executable(dir, path, text) {
  put(dir, { [path]: `#!/bin/sh\n${text}\n` });
  chmodSync(join(dir, path), 0o755);
}

async function listen(t, ...address) {
  const server = createServer((socket) => socket.end("hello"));
  await new Promise((resolve) => server.listen(...address, resolve));
  t.after(() => server.close());
  return server.address();
}

const connect = (...address) =>
  sh(`node -e 'net.connect(...${JSON.stringify(address)}).pipe(process.stdout)'`);

test("every tool works on the folder itself, and leaves nothing else behind", async (t) => {
  const dir = agent({ "notes.txt": "one\r\n" });
  executable(dir, "run.sh", "echo old");
  symlinkSync("run.sh", join(dir, "link"));
  const results = await inside(
    t,
    { dir },
    sh("pwd; git log --format=%s; git status --short"),
    ["edit", { path: "notes.txt", old_string: "one", new_string: "twö\nthree" }],
    ["edit", { path: "link", old_string: "old", new_string: "new" }],
    sh("./run.sh; exit 3"),
    write("a b/it's $(new).txt", ""),
    ["read", { path: "notes.txt", offset: 2 }],
    ["read", { path: "missing" }],
    ["read", { path: "a b" }],
    ["write", { path: "no/folder", content: "x", createDirs: false }],
    ["memory", { action: "append", content: "Likes tea" }],
    ["memory", { action: "load" }],
  );
  assert.deepEqual(results, [
    `${dir}\nFirst\n?? link\n?? run.sh\n`,
    "Edited notes.txt — 1 replacement applied",
    "Edited link — 1 replacement applied",
    { error: "new\n\n\nExit code: 3" },
    "Wrote 0 bytes to a b/it's $(new).txt",
    "three\r\n",
    { error: "ENOENT: no such file or directory, 'missing'" },
    { error: "EISDIR: is a directory, 'a b'" },
    { error: "ENOENT: no such file or directory, 'no/folder'" },
    'Memory saved and committed: "Update memory"',
    "# Memory\nLikes tea",
  ]);
  assert.ok(lstatSync(join(dir, "link")).isSymbolicLink());
  const mode = (path) => statSync(join(dir, path)).mode;
  assert.equal(mode("a b/it's $(new).txt"), mode("notes.txt"));
  assert.equal(git(dir, "show", "HEAD:memory/MEMORY.md"), "# Memory\nLikes tea");
  const names = [".git", ".gitagent", "a b", "agent.yaml", "link", "memory", "notes.txt", "run.sh"];
  assert.deepEqual(list(dir), names);
});

test("nothing outside the folder can be read or changed, through links either", async (t) => {
  const [dir, other] = [agent(), folder({ "private.txt": "private" })];
  const home = put(process.env.HOME, { "diary.txt": "private" });
  const errors = await allFail(
    t,
    { dir },
    write(`${other}/new`),
    sh(`echo x >${other}/new`),
    sh("echo x >../new"),
    sh(`cat ${home}/diary.txt`),
    ["read", { path: `${home}/diary.txt` }],
    ["read", { path: "~/diary.txt" }],
    sh(`ln -s ${other} out; ln -s ${other} memory; cat out/private.txt`),
    ["read", { path: "out/private.txt" }],
    ["edit", { path: "out/private.txt", old_string: "private", new_string: "x" }],
    write("out/private.txt"),
    ["memory", { action: "save", content: "x" }],
  );
  assert.match(errors[0], /^EROFS: .*no change outside the working folder/);
  assert.deepEqual([list(other), read(other, "private.txt")], [["private.txt"], "private"]);
  assert.match(await refusal(t, { dir }), /memory links to .* which the sandbox hides/);
});

test("home and /tmp are the session's own, and shared by its tools", async (t) => {
  const results = await inside(t, {}, write("~/own.txt", "mine"), sh("cat ~/own.txt >/tmp/copy"), [
    "read",
    { path: "/tmp/copy" },
  ]);
  assert.equal(results[2], "mine");
  assert.ok(!existsSync(join(process.env.HOME, "own.txt")));
});

test("keys stay outside, and envs go in", async (t) => {
  const dir = put(agent(), { ".env": "FILE_VALUE=in-file\n" });
  setEnv(t, { OPENAI_API_KEY: "in-shell" });
  const sandbox = { envs: { GIVEN: "plain", GIVEN_TOKEN: "secret-0123456789" } };
  const [seen, given, file] = await inside(
    t,
    { dir, sandbox },
    sh("env; cat .env /proc/*/environ; true"),
    sh("echo $GIVEN $GIVEN_TOKEN"),
    ["read", { path: ".env" }],
  );
  assert.doesNotMatch(seen + file, /in-file|in-shell/);
  assert.equal(given, "plain [masked:GIVEN_TOKEN]\n");
});

test("every .env file is hidden, tracked or not, at any depth and behind a link", async (t) => {
  const secret = [".env.local", ".ENV.production", "apps/web/.env", "apps/web/.env.test.local"];
  const dir = agent({ ".env.test": "tracked\n", ".gitignore": "apps/\n" });
  put(dir, Object.fromEntries([...secret, "keys"].map((path) => [path, "A=in-file\n"])));
  put(dir, { ".env.example": "template\n" });
  symlinkSync("keys", join(dir, ".env.staging"));
  const [seen, found, ...reads] = await inside(
    t,
    { dir },
    sh(`cat .env.example .env.test .env.staging keys ${secret.join(" ")}`),
    ["grep", { pattern: "in-file", path: "apps" }],
    ...secret.map((path) => ["read", { path }]),
  );
  assert.deepEqual([seen, found], ["template\n", "No matches found."]);
  assert.doesNotMatch(JSON.stringify(reads), /in-file/);
  await allFail(
    t,
    { dir },
    write(".env.local"),
    sh("rm apps/web/.env"),
    sh("mv apps node_modules"),
  );
  assert.equal(read(dir, "apps/web/.env"), "A=in-file\n");
});

test("a hidden file does not reach the prompt as knowledge, memory or a skill", async (t) => {
  const outside = join(folder({ secret: "in-file" }), "secret");
  const dir = agent({
    "knowledge/index.yaml": `entries:${["../.env.local", "../docs/linked.txt", "../docs/plain.txt"]
      .map((path) => `\n- {path: ${path}, always_load: true}`)
      .join("")}`,
    "memory/memory.yaml": "layers: [{name: working, path: .env.local}]",
    "docs/plain.txt": "for all to see",
    ".claude/skills/s/.keep": "",
  });
  put(dir, { ".env.local": "in-file" });
  for (const link of ["docs/linked.txt", ".claude/skills/s/SKILL.md"])
    symlinkSync(outside, join(dir, link));
  const { requests } = await run(t, [say("Done")], { dir, sandbox: true });
  assert.match(systemPrompt(requests[0]), /for all to see/);
  assert.doesNotMatch(requests[0].raw, /in-file/);
});

test("a declarative tool's file and script are read-only wherever they are", async (t) => {
  const dir = agent({
    "agent.yaml": `${MANIFEST}tools: [extra/t.yaml]`,
    "extra/t.yaml": "name: t\nimplementation: {script: bin/t.sh}",
    "bin/t.sh": "echo ran",
  });
  await allFail(t, { dir }, write("extra/t.yaml"), write("bin/t.sh"));
  assert.equal((await inside(t, { dir }, write("bin/other"), ["t"]))[1], "ran");
});

test("there is no network unless asked for, and never a socket file of the host's", async (t) => {
  const { port } = await listen(t, 0, "127.0.0.1");
  const socket = await listen(t, join(folder(), "socket"));
  const [refused] = await allFail(t, {}, connect(port, "127.0.0.1"));
  assert.match(refused, /ECONNREFUSED/);
  const sandbox = { network: true };
  const [open, file] = await inside(t, { sandbox }, connect(port, "127.0.0.1"), connect(socket));
  assert.equal(open, "hello");
  assert.match(file.error, /ENOENT/);
});

test("what the host runs or obeys is read-only, whether or not it exists", async (t) => {
  const paths = [
    ...["agent.yaml", "agent.yml", ".env", "hooks/hooks.yaml", "plugins/p/plugin.yaml"],
    ...["agents/a/agent.yaml", "config/default.yaml", "schedules/s.yaml", ".gitagent/audit.jsonl"],
    ...["tools/t.yaml", "workflows/w.yaml"],
    ...[".git/config", ".git/hooks/pre-commit", ".git/commondir"],
  ];
  const full = put(agent(), Object.fromEntries(paths.slice(1, -3).map((path) => [path, "\n"])));
  for (const dir of [full, agent()]) {
    const before = paths.map((path) => existsSync(join(dir, path)) && read(dir, path));
    const tops = [...new Set(paths.map((path) => path.split("/")[0]))];
    const errors = await allFail(
      t,
      { dir },
      ...paths.map((path) => write(path)),
      ...paths.map((path) => sh(`mkdir -p $(dirname ${path}); echo x >${path}`)),
      ...tops.map((name) => sh(`mv ${name} moved || rm -rf ${name}`)),
      sh("ln agent.yaml twin"),
    );
    assert.match(errors[0], /^EROFS: .*keeps .*agent\.yaml read-only/);
    assert.deepEqual(
      paths.map((path) => existsSync(join(dir, path)) && read(dir, path)),
      before,
    );
  }
});

test("commands have no privilege with which to change the mounts", async (t) => {
  const [status, nested] = await inside(
    t,
    {},
    sh("grep -E '^(CapPrm|CapBnd|NoNewPrivs)' /proc/self/status; id -u"),
    sh("unshare --user true"),
  );
  const none = "0".repeat(16);
  assert.equal(status, `CapPrm:\t${none}\nCapBnd:\t${none}\nNoNewPrivs:\t1\n${process.getuid()}\n`);
  assert.match(nested.error, /unshare failed/);
});

test("a folder with no agent and no repository gets neither", async (t) => {
  const cwd = folder();
  const command = "echo x >agent.yaml; git init -q; mkdir HOOKS; echo x >Agent.YAML; touch fine";
  const { model } = await serveModel(t, [call("cli", { command }), say("Done")]);
  const { code, stderr } = await gitagent(["-s", "-m", model, "Go"], { cwd });
  assert.equal(code, 0, stderr);
  assert.match(stderr, /Sandbox: local, no network.*may not create HOOKS/s);
  assert.match(list(cwd).join(" "), /^Agent\.YAML\.refused-\w+ HOOKS\.refused-\w+ fine$/);
});

test("the git that saves memory runs nothing that a tool wrote", async (t) => {
  const [dir, marks] = [agent({ "scripts/other.txt": "" }), folder()];
  executable(dir, "scripts/filter.sh", "cat");
  executable(dir, "ci/hooks/reference-transaction", "sh ./check.sh");
  git(dir, "config", "core.hooksPath", "ci/hooks");
  git(dir, "config", "filter.tidy.clean", "sh scripts/filter.sh");
  git(dir, "config", "include.path", "../shared.gitconfig");
  git(dir, "-c", "protocol.file.allow=always", "submodule", "add", "-q", repository({}), "sub");
  setEnv(t, { PATH: `${dir}/bin::${process.env.PATH}` });
  const mark = `#!/bin/sh\ntouch ${marks}/ran\n`;
  const results = await inside(
    t,
    { dir },
    ...["check.sh", "bin/git", "git", "scripts/other.txt"].map((path) => write(path, mark)),
    sh("chmod +x bin/git git; echo '* filter=tidy' >.gitattributes"),
    ["memory", { action: "append", content: "Likes tea" }],
    ...["scripts/filter.sh", "ci/hooks/new", "shared.gitconfig", "sub/.git"].map((it) => write(it)),
    sh("mv scripts moved"),
  );
  assert.deepEqual(
    results.map((result) => Boolean(result.error)),
    [...Array(6).fill(false), ...Array(5).fill(true)],
  );
  assert.match(results[5], /saved and committed/);
  assert.deepEqual(list(marks), []);
  assert.ok(!existsSync(join(dir, "shared.gitconfig")));
});

test("a linked hook is protected where it really is", async (t) => {
  const dir = agent({ "scripts/guard.sh": "exit 0", "hooks/notes.md": "" });
  symlinkSync("../scripts/guard.sh", join(dir, "hooks/guard.sh"));
  await allFail(t, { dir }, write("scripts/guard.sh"), sh("rm hooks/guard.sh"));
});

test("a file that the user saves in mid-session stays protected", async (t) => {
  const dir = put(agent(), { ".env": "A=old" });
  const save = () => {
    put(dir, { one: MANIFEST, two: "A=edited" });
    renameSync(join(dir, "one"), join(dir, "agent.yaml"));
    renameSync(join(dir, "two"), join(dir, ".env"));
    return call("cli", { command: "cat .env; echo x >agent.yaml" });
  };
  const { results } = await run(t, [save, say("Done")], { dir, sandbox: true });
  assert.match(results[0].content, /Read-only file system/);
  assert.doesNotMatch(results[0].content, /edited/);
});

test("a .env file made in mid-session is hidden, and the sandbox goes on running", async (t) => {
  const dir = put(agent({ "a b/c/file": "" }), { ".env": "A=old" });
  const made = [".env.local", "a b/c/.env", "new/.env.production"];
  const save = () => {
    put(dir, Object.fromEntries(made.map((path) => [path, "A=in-file\n"])));
    put(dir, { one: MANIFEST, two: "A=in-file" });
    renameSync(join(dir, "one"), join(dir, "agent.yaml"));
    renameSync(join(dir, "two"), join(dir, ".env"));
    return calls(
      ["grep", { pattern: "in-file" }],
      sh(
        `cat .env ${made.map((path) => `'${path}'`).join(" ")} /tmp/mark; kill -0 $(cat /tmp/pid)`,
      ),
      sh("echo >/tmp/go; until [ -e /tmp/seen ]; do sleep 0.01; done; cat /tmp/seen"),
      ["read", { path: ".env.local" }],
      ...[...made, ".env", "agent.yaml"].map((path) => write(path)),
      sh("mv 'a b' node_modules"),
      sh("echo A=own >.env.own"),
      sh("cat .env.own"),
    );
  };
  // It has entered the folder before the file is there.
  const reader =
    "cd 'a b/c'; until [ -e /tmp/go ]; do sleep 0.01; done; wc -c <.env >/tmp/n; mv /tmp/n /tmp/seen";
  const first = call("cli", { command: `echo same >/tmp/mark; (${reader}) & echo $! >/tmp/pid` });
  const { results } = await run(t, [first, save, say("Done")], { dir, sandbox: true });
  assert.deepEqual(
    results.slice(1).map(({ content, isError }) => isError || content),
    [
      "No matches found.",
      "same\n",
      "0\n",
      "",
      ...Array(6).fill(true),
      "(no output)",
      "(no output)",
    ],
  );
  for (const path of made) assert.equal(read(dir, path), "A=in-file\n");
  assert.equal(read(dir, ".env.own"), "A=own\n");
});

test("one session's end lifts nothing in another, and does not hide the agent", async (t) => {
  const dir = repository({ "agent.yml": MANIFEST });
  const [isOpen, hasEnded] = [gate(), gate()];
  const late = async () => {
    isOpen.open();
    await hasEnded;
    return call("cli", { command: "cat /tmp/mark; touch hooks/hooks.yaml" });
  };
  const script = [call("cli", { command: "echo same >/tmp/mark" }), late, say("Done")];
  const first = run(t, script, { dir, sandbox: true });
  await isOpen;
  const second = await run(t, [say("Hi")], { dir, sandbox: true });
  assert.match(systemPrompt(second.requests[0]), /^# helper.*There is no network/s);
  hasEnded.open();
  assert.match((await first).results[1].content, /^same\n.*Read-only file system/);
  assert.deepEqual(list(dir), [".git", ".gitagent", "agent.yml"]);
});

const holdsLock = async (dir) => (await launch("flock", ["-n", join(dir, "lock"), "true"])).code;
const LOCK = "flock lock sh -c 'touch locked; sleep 600'";

test("a background server serves later calls, and dies with the session", async (t) => {
  const dir = agent();
  const server = `net.createServer((s) => s.end("hello")).listen(8000, () => fs.writeFileSync("up", ""))`;
  const results = await inside(
    t,
    { dir },
    sh(`node -e '${server}' & echo $! >pid; env -i setsid ${LOCK} &`),
    sh("until [ -e up -a -e locked ]; do sleep 0.01; done"),
    connect(8000, "127.0.0.1"),
    sh("kill $(cat pid)"),
    sh("flock slow sleep 600", { timeout: 0.2 }),
    sh("flock slow true"),
  );
  assert.deepEqual(results.slice(2), [
    "hello",
    "(no output)",
    { error: "Command timed out after 0.2 seconds\n" },
    "(no output)",
  ]);
  assert.equal(await holdsLock(dir), 0);
});

test("a killed host takes the sandbox along, and the next session tidies up", async (t) => {
  const dir = agent();
  const { model } = await serveModel(t, [call("cli", { command: `env -i ${LOCK} &` }), stall()]);
  const running = gitagent(["-d", dir, "-s", "-m", model, "Go"]);
  await until(() => existsSync(join(dir, "locked")));
  running.child.kill("SIGKILL");
  await launch("flock", [join(dir, "lock"), "true"]);
  assert.ok(existsSync(join(dir, "hooks")));
  await collect((await start(t, [say("Hi")], { dir, sandbox: true })).q);
  assert.deepEqual(list(dir), [".git", ".gitagent", "agent.yaml", "lock", "locked"]);
});

test("a folder reached through a link, or one that is a worktree, works", async (t) => {
  const [main, parent] = [agent(), folder()];
  git(main, "worktree", "add", "-q", join(parent, "tree"));
  symlinkSync("tree", join(parent, "link"));
  const dir = join(parent, "link");
  const results = await inside(t, { dir }, sh("git log --format=%s"), write(`${dir}/new`, "x"));
  assert.deepEqual(results, ["First\n", `Wrote 1 bytes to ${dir}/new`]);
});

test("a Node in the home folder is usable, and Gitagent's own files are read-only", async (t) => {
  if (process.config.variables.node_shared) return t.skip("a copy of this Node lacks its library");
  const HOME = folder({ ".nvm/secret": "", "project/agent.yaml": MANIFEST });
  const [node, dir] = [join(HOME, ".nvm/v1/bin/node"), join(HOME, "project")];
  mkdirSync(join(node, ".."), { recursive: true });
  copyFileSync(process.execPath, node);
  const installed = join(dir, "node_modules/@open-gitagent/gitagent");
  for (const name of readdirSync(ROOT).filter((it) => /^js$|\.node$/.test(it))) {
    cpSync(join(ROOT, name), join(installed, name), { recursive: true });
  }
  const command = `node -p process.execPath; ls ${HOME}/.nvm; touch ${installed}/js/engine/replace.js`;
  const { model, requests } = await serveModel(t, [call("cli", { command }), say("Done")]);
  const args = [CLI.replace(ROOT, `${installed}/`), "-s", "--sandbox-network", "-m", model, "Go"];
  const { stderr } = await launch(node, args, { cwd: dir, env: { HOME } });
  assert.match(stderr, /Sandbox: local, with network/);
  const [path, seen, touched] = requests[1].messages.at(-1).content.split("\n");
  assert.deepEqual([path, seen], [node, "v1"]);
  assert.match(touched, /Read-only file system/);
});

test("a run that cannot be isolated is refused", async (t) => {
  const linked = agent({ settings: "A=1" });
  symlinkSync("settings", join(linked, ".env"));
  assert.match(await refusal(t, { dir: linked }), /\.env is a link, which it cannot protect/);
  assert.match(await refusal(t, { sandbox: { session: "x" } }), /session applies to e2b only/);
  assert.match(await refusal(t, { sandbox: { envs: { "A=B": "" } } }), /sandbox\.envs/);
  const [home, dir, programs] = [agent(), folder({ "agent.yaml": MANIFEST }), folder()];
  setEnv(t, { HOME: home, PATH: programs });
  assert.match(await refusal(t, { dir }), /bwrap cannot be run.*apt install bubblewrap/);
  executable(programs, "bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1");
  assert.match(
    await refusal(t, { dir }),
    /No permissions.*user namespaces.*AppArmor.*"Ubuntu" in .*docs\/sandbox\.md/,
  );
  assert.match(
    read(ROOT, "docs/sandbox.md"),
    /^### Ubuntu$.*^profile bwrap \/usr\/bin\/bwrap .*userns,/ms,
  );
  assert.deepEqual(list(dir), [".gitagent", "agent.yaml"]);
  setEnv(t, { HOME: dir });
  const { messages } = await run(t, [], { dir, sandbox: true });
  assert.match(contents(messages, "error")[0], /hides your home folder/);
});
