// Repo mode, against an authenticated `git http-backend`.

import assert from "node:assert/strict";
import { chmodSync, existsSync, statSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { initLocalSession, query } from "@open-gitagent/gitagent";
import { serveRemote, TOKEN } from "../support/e2b.mjs";
import { commit, guard, manifest, scriptTool, under } from "../support/files.mjs";
import {
  agent,
  folder,
  git,
  gitagent,
  launch,
  list,
  MANIFEST,
  put,
  read,
  setEnv,
} from "../support/machine.mjs";
import { call, say, serveModel, stall, systemPrompt, toolNames } from "../support/model.mjs";
import { collect, contents, gate, outline } from "../support/run.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const WORK = call("write", { path: "work.txt", content: "done" });
const shell = (command) => call("cli", { command });

async function setUp(t, files = { "agent.yaml": MANIFEST }) {
  const remote = await serveRemote(t, files);
  const temp = folder();
  setEnv(t, { TMPDIR: temp });
  const sessions = () =>
    git(remote.dir, "branch", "--list", "gitagent/*", "--format=%(refname:short)")
      .split("\n")
      .filter(Boolean);
  return {
    ...remote,
    temp,
    sessions,
    tree: (branch = sessions()[0]) =>
      git(remote.dir, "ls-tree", "-r", "--name-only", branch).split("\n"),
    async sdk(script, repo, options) {
      const { model, requests } = await serveModel(t, script);
      const all = { url: remote.url, token: TOKEN, ...repo };
      const messages = await collect(query({ prompt: "Go", model, repo: all, ...options }));
      const [errors, warnings] = ["error", "warning"].map((kind) =>
        contents(messages, kind).join(),
      );
      const results = contents(messages, "tool_result");
      return { messages, requests, errors, warnings, results, ...messages[0].metadata?.repo };
    },
    async args(script) {
      const { model } = await serveModel(t, script);
      return ["-r", remote.url, "--pat", TOKEN, "-m", model];
    },
  };
}

function rejectPushes(remote) {
  put(remote.dir, { "hooks/pre-receive": "#!/bin/sh\necho Closed today >&2\nexit 1\n" });
  chmodSync(join(remote.dir, "hooks/pre-receive"), 0o755);
}

const holdsToken = async (...dirs) => (await launch("grep", ["-r", TOKEN, ...dirs])).code !== 1;

test("a run works in a private clone, pushes its branch and leaves nothing", async (t) => {
  const remote = await setUp(t, { "notes.txt": "one\n", "old.txt": "", ".env": "A=1\n" });
  const command = `rm old.txt; ln -s /etc/passwd link; mkdir sub; echo B=2 >sub/.ENV
    git add -f sub/.ENV; touch './-odd $(name)*'; ls`;
  let mode;
  const done = () => {
    mode = statSync(join(remote.temp, list(remote.temp)[0])).mode & 0o777;
    return say("Done");
  };
  const { messages, branch, dir, results } = await remote.sdk([shell(command), done]);
  assert.equal(outline(messages).at(-1), "session_end");
  assert.deepEqual(contents(messages, "warning"), []);
  assert.match(branch, /^gitagent\/session-[0-9a-f]{8}$/);
  assert.deepEqual([dirname(dirname(dir)), mode], [remote.temp, 0o700]);
  assert.doesNotMatch(results[0], /workspace|SOUL/);
  const files = ["-odd $(name)*", ".env", "agent.yaml", "link", "memory/MEMORY.md", "notes.txt"];
  assert.deepEqual(remote.tree(branch), files);
  assert.equal(git(remote.dir, "show", `${branch}:.env`), "A=1");
  assert.match(git(remote.dir, "show", `${branch}:agent.yaml`), /name: "project".*preferred: ""/s);
  assert.equal(
    git(remote.dir, "log", "--format=%s", branch),
    `gitagent: auto-commit (${branch})\nScaffold gitagent agent\nFirst`,
  );
  assert.equal(
    git(remote.dir, "log", "-1", "--format=%b", branch),
    `Gitagent-Session: ${messages[0].metadata.sessionId}\nGitagent-Model: test:m\nGitagent-Turn: 2`,
  );
  assert.equal(git(remote.dir, "log", "--format=%s", "main"), "First");
  assert.deepEqual(list(remote.temp), []);
  assert.ok(!existsSync(join(process.env.HOME, ".gitagent/trust.json")));
});

test("the token is on no disk, in no argument and not in the model's view", async (t) => {
  const remote = await setUp(t);
  const [dir, home] = [folder(), folder({ ".gitconfig": "[credential]\nhelper = store\n" })];
  const { model, requests } = await serveModel(t, [
    shell("touch a; env; cat .git/config; ps -o args= -p $PPID"),
    say("Done"),
  ]);
  for (const login of [
    ["-r", remote.url, "--pat", TOKEN],
    ["-r", remote.url.replace("//", `//me:${TOKEN}@`)],
  ]) {
    requests.length = 0;
    const ended = await gitagent([...login, "-m", model, "-d", dir, "Go"], { env: { HOME: home } });
    assert.equal(ended.code, 0, ended.stderr);
    assert.equal(ended.stdout, "Done\n");
    assert.match(ended.stderr, /^(Cloning|Fetching) http.*\nBranch gitagent\/session-\w+ in \//);
    assert.ok(!(ended.stderr + requests[1].raw).includes(TOKEN));
    assert.doesNotMatch(requests[1].raw, /masked:/);
    assert.ok(!(await holdsToken(dir, home, remote.temp)));
  }
  assert.equal(remote.sessions().length, 2);
});

test("each token goes only to its own host", async (t) => {
  const remote = await setUp(t);
  const errors = async (repo) =>
    (await remote.sdk([say("Done")], { token: undefined, ...repo })).errors;
  const wrong = await errors({ token: "wrong-0123456789" });
  assert.match(wrong, /could not be cloned: Authentication failed.*repo\.token/);
  assert.doesNotMatch(wrong, /wrong-0/);
  assert.match(await errors({ token: "a\nb" }), /line break/);
  assert.match(await errors({ url: "http://[bad" }), /not a valid URL/);
  assert.match(await errors({ url: "--upload-pack=x" }), /no git source/);
  const plain = { url: "http://git.invalid/a.git", token: TOKEN };
  assert.match(await errors(plain), /not sent to http:\/\/git.invalid\/a.git: use https/);
  setEnv(t, { GITHUB_TOKEN: TOKEN });
  assert.match(await errors(), /could not be cloned/);
  assert.deepEqual(list(remote.temp), []);
  setEnv(t, { GITHUB_SERVER_URL: new URL(remote.url).origin });
  assert.equal(await errors(), "");
  setEnv(t, { GITHUB_SERVER_URL: "", HOME: folder({ ".gitagent/.env": `GIT_TOKEN=${TOKEN}` }) });
  assert.equal(await errors(), "");
  const own = `[credential]\nhelper = "!f() { echo username=me; echo password=${TOKEN}; }; f"\n`;
  setEnv(t, { HOME: folder({ ".gitconfig": own }) });
  assert.equal(await errors(), "");
});

test("a session resumes on another machine, and back on the first", async (t) => {
  const remote = await setUp(t);
  const dir = join(folder(), "new");
  const { branch } = await remote.sdk([WORK, say("Done")], {}, { dir });
  const args = await remote.args([shell("echo ' twice' >>work.txt"), say("Done")]);
  const other = await gitagent([...args, "--session", branch, "Go"], { env: { HOME: folder() } });
  assert.equal(other.code, 0, other.stderr);
  const back = await remote.sdk([shell("cat work.txt"), say("Done")], { dir, session: branch });
  assert.deepEqual([back.results, remote.sessions()], [["done twice\n"], [branch]]);

  const fresh = await remote.sdk([shell("touch other"), say("Done")], { dir });
  assert.ok(!remote.tree(fresh.branch).includes("work.txt"));
  assert.match((await remote.sdk([], { session: "nope" })).errors, /has no branch nope/);
  for (const session of ["--force", "a..b", "HEAD"])
    assert.match((await remote.sdk([], { session })).errors, /not a valid branch name/);
  assert.deepEqual(list(remote.temp), []);
});

test("a folder that is not a clean clone of the URL is left alone", async (t) => {
  const remote = await setUp(t);
  const other = agent();
  git(other, "remote", "add", "origin", `${remote.url}-fork`);
  for (const dir of [folder({ "mine.txt": "" }), other]) {
    const before = list(dir);
    assert.match((await remote.sdk([], { dir })).errors, /not empty, and not a clone/);
    assert.deepEqual(list(dir), before);
  }
  const dir = folder();
  let second;
  const meanwhile = async () => {
    second = await remote.sdk([], { dir });
    return say("Done");
  };
  await remote.sdk([meanwhile], { dir });
  assert.match(second.errors, /Another session is working/);
  put(dir, { "draft.txt": "mine" });
  assert.match((await remote.sdk([], { dir })).errors, /uncommitted changes/);
  assert.equal(read(dir, "draft.txt"), "mine");
});

test("runs side by side get a clone each, and an empty remote will do", async (t) => {
  const remote = await setUp(t, null);
  const runs = await Promise.all([1, 2].map((n) => remote.sdk([shell(`touch ${n}`), say("Done")])));
  assert.deepEqual(
    runs.map(({ errors, branch }) => [errors, remote.tree(branch)]),
    ["1", "2"].map((name) => ["", [name, "agent.yaml", "memory/MEMORY.md"]]),
  );
});

test("work is pushed after an error, a blocked start and an early return", async (t) => {
  const remote = await setUp(t, {
    "agent.yaml": MANIFEST,
    "hooks/hooks.yaml": "hooks:\n  on_session_start:\n    - script: no.sh\n",
    "hooks/no.sh": `touch "$PWD/tried"; echo '{"action":"block","reason":"no"}'`,
  });
  const failed = await remote.sdk([WORK]);
  assert.match(failed.errors, /unscripted/);
  assert.ok(remote.tree(failed.branch).includes("work.txt"));

  const blocked = await remote.sdk([], { trust: true });
  assert.deepEqual(outline(blocked.messages), ["hook_blocked"]);
  const branch = remote.sessions().find((name) => name !== failed.branch);
  assert.ok(remote.tree(branch).some((path) => path.endsWith("tried")));

  const { model } = await serveModel(t, [WORK, stall("Hm")]);
  const q = query({ prompt: "Go", model, repo: { url: remote.url, token: TOKEN } });
  for await (const { type } of q) if (type === "tool_result") break;
  assert.ok(remote.tree(q.messages()[0].metadata.repo.branch).includes("work.txt"));

  const unloaded = await remote.sdk([], {}, { model: undefined });
  assert.match(unloaded.errors, /No model is set/);
  assert.deepEqual([remote.sessions().length, list(remote.temp)], [3, []]);
});

for (const [signal, code] of [
  ["SIGINT", 130],
  ["SIGTERM", 143],
]) {
  test(`work is pushed after ${signal}`, async (t) => {
    const remote = await setUp(t);
    const interrupt = () => {
      running.child.kill(signal);
      return stall();
    };
    const running = gitagent([...(await remote.args([WORK, interrupt])), "Go"]);
    assert.equal((await running).code, code);
    assert.ok(remote.tree().includes("work.txt"));
    assert.deepEqual(list(remote.temp), []);
  });
}

test("the end of the REPL's input pushes", async (t) => {
  const remote = await setUp(t);
  const { code, stderr } = await gitagent(await remote.args([WORK, say("Done")]), {
    input: "Go\n",
  });
  assert.equal(code, 0, stderr);
  assert.match(stderr, /Pushed gitagent\/session-/);
  assert.ok(remote.tree().includes("work.txt"));
});

test("a clone that is interrupted leaves nothing", async (t) => {
  const asked = gate();
  const server = createServer(asked.open);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close());
  const dir = folder();
  const running = gitagent(["-r", `http://127.0.0.1:${server.address().port}/a`, "-d", dir, "Go"]);
  await asked;
  running.child.kill("SIGINT");
  assert.deepEqual([(await running).code, list(dir)], [130, []]);
});

test("a rejected push keeps the work and says where", async (t) => {
  const remote = await setUp(t);
  rejectPushes(remote);
  const { messages, errors, dir, branch } = await remote.sdk([WORK, say("Done")]);
  assert.deepEqual(outline(messages).slice(-2), ["error", "session_end"]);
  assert.match(errors, /could not be pushed.*Closed today/);
  assert.ok(errors.includes(dir));
  assert.equal(git(dir, "show", `${branch}:work.txt`), "done");

  const { code, stderr } = await gitagent([...(await remote.args([WORK, say("Done")])), "Go"]);
  assert.equal(code, 1);
  assert.equal(read(stderr.match(/on that branch in (\S*)\. /)[1], "work.txt"), "done");
  assert.ok(!(await holdsToken(remote.temp)));

  put(remote.dir, { "hooks/pre-receive": "#!/bin/sh\n" });
  assert.equal((await remote.sdk([say("Done")], { dir, session: branch })).errors, "");
  assert.ok(remote.tree(branch).includes("work.txt"));
});

test("nothing is lost or leaked when the agent uses git itself", async (t) => {
  const remote = await setUp(t);
  const as = "git -c user.name=A -c user.email=a@example.com";
  const after = (command) => remote.sdk([shell(command), say("Done")]);

  const onward = await after(`git switch -qc fix; touch a .env; git add -A; ${as} commit -qm A`);
  assert.deepEqual(remote.tree(onward.branch), ["a", "agent.yaml", "memory/MEMORY.md"]);
  assert.ok(!existsSync(onward.dir));

  const away = await after("git switch -q main; touch b");
  assert.match(away.errors, /the agent had left it/);
  assert.ok(existsSync(join(away.dir, "b")));
  assert.equal(git(remote.dir, "log", "--format=%s", "main"), "First");

  for (const command of [
    `touch c; ${as} stash -qu`,
    `git init -q in; cd in; ${as} commit -q --allow-empty -m In`,
  ]) {
    const { warnings, dir } = await after(command);
    assert.match(warnings, /is kept, since it holds work that is not pushed/);
    assert.ok(existsSync(dir));
  }

  const forced = await after(`touch .env; git add -f .env; ${as} commit -qm Env`);
  assert.match(forced.errors, /holds a \.env/);
  assert.ok(!remote.sessions().includes(forced.branch));
});

test("a clone is kept for work that no branch holds, and .env files stay in it", async (t) => {
  const remote = await setUp(t, { "agent.yaml": MANIFEST, ".env": "A=1\n" });
  const commit = "git -c user.name=a -c user.email=a@b commit -q --allow-empty -m Aside";
  for (const command of [
    "git worktree add -q ../aside -b aside; touch ../aside/f",
    `git switch -q --detach; ${commit}; git switch -q -`,
    "echo B=2 | tee .env >.env.local",
    "echo B=2 | tee .env >.env.local; rm .git/info/exclude",
  ]) {
    const { warnings, dir, branch } = await remote.sdk([shell(`${command}; touch a`), say("Done")]);
    assert.match(warnings, /is kept, since it holds work that is not pushed/);
    assert.ok(existsSync(dir));
    assert.equal(git(remote.dir, "show", `${branch}:.env`), "A=1");
    assert.ok(!remote.tree(branch).includes(".env.local"));
  }
});

test("a stored conversation needs its branch", async (t) => {
  const { errors } = await (await setUp(t)).sdk([], {}, { continue: true });
  assert.match(errors, /Name its branch with repo\.session/);
});

test("a clone with an audit log is kept", async (t) => {
  const audited = manifest("compliance:\n  recordkeeping:\n    audit_logging: true\n");
  const { warnings, dir } = await (await setUp(t, audited)).sdk([say("Done")]);
  assert.match(warnings, /holds the audit log/);
  assert.ok(existsSync(join(dir, ".gitagent/audit.jsonl")));
});

test("a clone's code needs trust, and its .env is never read", async (t) => {
  const remote = await setUp(t, {
    "agent.yaml": MANIFEST,
    ".env": "GREETING=hi\nOTEL_TRACES_EXPORTER=console\n",
    ...scriptTool("greet", 'echo "[$GREETING]"'),
    ...guard("exit 0"),
  });
  const wary = await remote.sdk([WORK, say("Done")]);
  assert.ok(wary.warnings.startsWith(`${remote.url} is not trusted`));
  assert.ok(!toolNames(wary.requests[0]).includes("greet"));
  assert.deepEqual(
    [wary.messages.find((it) => it.type === "tool_result").isError, remote.sessions()],
    [true, []],
  );
  const trusting = await remote.sdk([call("greet"), say("Done")], { trust: true });
  assert.equal(trusting.results[0].trim(), "[]");

  const [dir, env] = [folder(), { HOME: folder() }];
  const cli = async (...more) =>
    gitagent([...(await remote.args([call("greet"), say("Done")])), "-d", dir, ...more], { env });
  assert.match((await cli("Go")).stderr, /is not trusted/);
  const { stdout, stderr } = await cli("--trust", "Go");
  assert.equal(stdout, "Done\n");
  assert.match(stderr, /^ {2}\[\]$/m);
  assert.deepEqual(JSON.parse(read(env.HOME, ".gitagent/trust.json")).trusted, {
    [remote.url]: true,
  });
});

test("a sub-agent's code needs trust too, and only its parent pushes", async (t) => {
  const sub = under("agents/aide", { "agent.yaml": "name: aide\n", ...scriptTool("greet", "") });
  const remote = await setUp(t, { "agent.yaml": MANIFEST, ...sub });
  const script = [call("delegate", { agent: "aide", task: "Do" }), WORK, say("Did"), say("Done")];
  const { warnings, requests, branch } = await remote.sdk(script);
  assert.ok(warnings.includes(`${remote.url} is not trusted`));
  assert.ok(!toolNames(requests[1]).includes("greet"));
  assert.match(git(remote.dir, "log", "-1", "--format=%b", branch), /Turn: 2/);
});

test("a terminal asks once for each URL", NEEDS_TERMINAL, async (t) => {
  const remote = await setUp(t, { "agent.yaml": MANIFEST, ...scriptTool("greet", "echo Hello") });
  const env = { HOME: folder() };
  const open = async () =>
    inTerminal(t, [...(await remote.args([call("greet"), say("Done")])), "Go"], { env });
  const first = await open();
  await first.when("Trust it?", "y\r");
  assert.equal((await first.ended).code, 0);
  const second = await open();
  await second.when("Hello");
  assert.equal((await second.ended).code, 0);
});

test("a repository on this machine is cloned too, from its default branch", async (t) => {
  const remote = await setUp(t);
  const url = agent({ "SOUL.md": "Old soul" });
  git(url, "switch", "-qc", "trunk");
  commit(url, { "SOUL.md": "New soul" });
  const { requests, branch } = await remote.sdk([WORK, say("Done")], { url });
  assert.match(systemPrompt(requests[0]), /New soul/);
  assert.equal(git(url, "show", `${branch}:work.txt`), "done");

  const outside = folder();
  symlinkSync(outside, join(url, ".gitagent"));
  commit(url, {});
  assert.match((await remote.sdk([], { url })).errors, /\.gitagent is a link/);
  assert.deepEqual(list(outside), []);
});

// It blocks this thread, so its remote is a folder rather than this process's server.
test("initLocalSession clones, commits and pushes on demand", async (t) => {
  const remote = await setUp(t, { "notes.txt": "" });
  const options = { url: remote.dir, token: TOKEN, dir: join(folder(), "clone") };
  const session = initLocalSession(options);
  assert.deepEqual(
    [session.dir, session.branch],
    [options.dir, `gitagent/session-${session.sessionId}`],
  );
  assert.deepEqual(list(session.dir, "memory"), ["MEMORY.md"]);
  put(session.dir, { "a.txt": "", ".env": "A=1" });
  assert.equal(session.commitChanges("Add $(touch x) `a`"), undefined);
  session.commitChanges("Nothing");
  assert.deepEqual(remote.sessions(), []);
  session.push();
  put(session.dir, { "b.txt": "" });
  session.finalize();
  assert.deepEqual(git(remote.dir, "log", "--format=%s", session.branch).split("\n"), [
    `gitagent: auto-commit (${session.branch})`,
    "Add $(touch x) `a`",
    "Scaffold gitagent agent",
    "First",
  ]);
  const files = ["a.txt", "agent.yaml", "b.txt", "memory/MEMORY.md", "notes.txt"];
  assert.deepEqual(remote.tree(), files);

  const resumed = initLocalSession({ ...options, dir: folder(), session: session.branch });
  assert.equal(resumed.sessionId, session.sessionId);
  rejectPushes(remote);
  put(resumed.dir, { "c.txt": "" });
  assert.throws(() => resumed.finalize(), /could not be pushed.*Closed today/);
  assert.throws(() => initLocalSession({ url: folder(), dir: folder() }), /could not be cloned/);
});

test("a secret is not pushed after its .env is gone, nor a .env by the agent's own push", async (t) => {
  const remote = folder();
  git(remote, "clone", "-q", "--bare", agent(), ".");
  setEnv(t, { TMPDIR: folder() });
  const commit = "git -c user.name=A -c user.email=a@b commit -qm Add";
  const { model, requests } = await serveModel(t, [
    shell("echo API_KEY=sk-live-0123456789abcdef >.env"),
    shell(`git add -f .env; ${commit}; git push -q origin HEAD:own; git reset -q HEAD~`),
    shell("mv .env env.bak"),
    say("Done"),
  ]);
  const messages = await collect(query({ prompt: "Go", model, repo: { url: remote } }));
  assert.match(requests[2].messages.at(-1).content, /never pushed.*\n\.env/);
  assert.match(contents(messages, "error")[0], /env\.bak holds the value of the secret API_KEY/);
  assert.equal(git(remote, "branch", "--format=%(refname:short)"), "main");
});
