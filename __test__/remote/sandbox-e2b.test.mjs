// The e2b sandbox, through the real SDK against a stand-in.

import assert from "node:assert/strict";
import { chmodSync, cpSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test as anyTest } from "node:test";
import { createSandboxContext } from "@open-gitagent/gitagent";
import { API_KEY, NEEDS_E2B, serveE2b, serveRemote, TOKEN } from "../support/e2b.mjs";
import {
  agent,
  folder,
  git,
  gitagent,
  isRunning,
  launch,
  list,
  program,
  put,
  ROOT,
  read,
  setEnv,
  until,
} from "../support/machine.mjs";
import { call, calls, say, serveModel, stall, systemPrompt } from "../support/model.mjs";
import { collect, contents, outline, run, start } from "../support/run.mjs";

const test = (name, body) => anyTest(name, NEEDS_E2B, body);

async function setUp(t, files = { "notes.txt": "one\n" }) {
  const [e2b, remote] = [await serveE2b(t), await serveRemote(t, files)];
  const temp = folder();
  setEnv(t, { ...e2b.env, TMPDIR: temp });
  return { ...e2b, remote, temp, sandbox: { repository: remote.url, token: TOKEN } };
}

const branchOf = (messages) => messages[0].metadata.sandbox.branch;
const branches = (remote) => git(remote.dir, "branch", "--format=%(refname:short)").split("\n");
const texts = (results) => results.map(({ content }) => content);
const WORK = call("write", { path: "work.txt", content: "done" });

test("tools act in the VM's clone, and the work is pushed to a session branch", async (t) => {
  const { vms, heard, remote, sandbox, temp } = await setUp(t);
  setEnv(t, { OPENAI_API_KEY: "sk-host-0123456789" });
  const script = calls(
    ["cli", { command: "echo \"$GREETING$OPENAI_API_KEY\"; echo 'it'\\''s' >&2; exit 3" }],
    ["edit", { path: "notes.txt", old_string: "one", new_string: "twö" }],
    ["read", { path: "notes.txt" }],
    ["write", { path: "~/own.txt", content: "x" }],
    ["write", { path: ".env", content: "A=1" }],
    ["read", { path: "missing" }],
    ["memory", { action: "append", content: "Likes tea", message: "Note 'tea'" }],
    ["memory", { action: "load" }],
  );
  const options = { ...sandbox, template: "custom", timeout: 900, envs: { GREETING: "hi" } };
  const { dir, messages, results, requests } = await run(t, [script, say("Done")], {
    sandbox: { ...options, network: false },
  });
  assert.deepEqual(texts(results), [
    "hi\nit's\n\n\nExit code: 3",
    "Edited notes.txt — 1 replacement applied",
    "twö\n",
    "Wrote 1 bytes to ~/own.txt",
    "Wrote 3 bytes to .env",
    "ENOENT: no such file or directory, 'missing'",
    "Memory saved and committed: \"Note 'tea'\"",
    "# Memory\nLikes tea",
  ]);
  assert.match(systemPrompt(requests[0]), /You work in `\/home\/user\/project`/);
  const [{ settings, home, isRunning }] = vms;
  assert.deepEqual(settings, {
    templateID: "custom",
    timeout: 900,
    envVars: { GREETING: "hi" },
    allow_internet_access: false,
  });
  assert.equal(isRunning, false);
  assert.equal(read(home, "own.txt"), "x");
  assert.deepEqual(list(dir), [".git", ".gitagent", "agent.yaml"]);

  const branch = branchOf(messages);
  assert.match(branch, /^gitagent\/session-[0-9a-f]{8}$/);
  assert.equal(
    git(remote.dir, "log", "--format=%s", branch),
    `gitagent: auto-commit (${branch})\nNote 'tea'\nFirst`,
  );
  assert.match(git(remote.dir, "log", "--format=%b", branch), /Gitagent-Turn: 1/);
  assert.equal(
    git(remote.dir, "log", "-1", "--format=%b", branch),
    `Gitagent-Session: ${messages[0].metadata.sessionId}\nGitagent-Model: test:m\nGitagent-Turn: 2`,
  );
  assert.equal(
    git(remote.dir, "ls-tree", "-r", "--name-only", branch),
    "memory/MEMORY.md\nnotes.txt",
  );
  for (const secret of [TOKEN, "sk-host"]) assert.ok(!heard.join().includes(secret), secret);
  assert.deepEqual(readdirSync(temp), []);
});

test("a session resumes its branch, and autoCommit false pushes only what was committed", async (t) => {
  const { remote, sandbox } = await setUp(t, { ".gitignore": ".env\n" });
  const session = { ...sandbox, session: "topic" };
  await run(t, [call("cli", { command: "echo done >work.txt; touch .env" }), say("Done")], {
    sandbox: session,
  });
  const command = "cat work.txt; git commit -q --allow-empty -m Mine; touch loose";
  const { results } = await run(t, [call("cli", { command }), say("Done")], {
    sandbox: { ...session, autoCommit: false },
  });
  assert.deepEqual(texts(results), ["done\n"]);
  assert.equal(git(remote.dir, "log", "-1", "--format=%s", "topic"), "Mine");
  assert.equal(git(remote.dir, "ls-tree", "--name-only", "topic"), ".gitignore\nwork.txt");
});

test("an empty repository gets its first commit, and no work means no branch", async (t) => {
  const { remote, sandbox } = await setUp(t, null);
  const idle = await run(t, [say("Hi")], { sandbox });
  assert.deepEqual(contents(idle.messages, "error"), []);
  const { messages } = await run(t, [WORK, say("Done")], { sandbox });
  assert.deepEqual(branches(remote), [branchOf(messages)]);
});

test("a command times out, leaves a background process, or prints without end", async (t) => {
  const { sandbox, vms } = await setUp(t);
  const script = calls(
    ["cli", { command: "sleep 600 & echo $! >~/slow; echo so far; wait", timeout: 2 }],
    ["cli", { command: "sleep 600 & echo $!" }],
    ["cli", { command: "seq 1000000" }],
  );
  const [slow, background, long] = texts(
    (await run(t, [script, say("Done")], { sandbox })).results,
  );
  process.kill(Number(background));
  assert.equal(slow, "Command timed out after 2 seconds\nso far\n");
  await until(() => !isRunning(read(vms[0].home, "slow")));
  assert.match(long, /^1\n2\n.*\[output truncated.*\n1000000\n$/s);
});

test("the VM stops after a blocked start and after an abort, which keeps the work", async (t) => {
  const { vms, remote, sandbox } = await setUp(t);
  const hooks = { onSessionStart: () => ({ action: "block", reason: "closed" }) };
  const blocked = await run(t, [], { sandbox, hooks });
  assert.deepEqual(outline(blocked.messages), ["hook_blocked"]);

  const command = "echo done >work.txt; echo $$ >~/pid; sleep 600";
  const { q } = await start(t, [call("cli", { command })], { sandbox });
  await until(() => vms[1] && existsSync(join(vms[1].home, "pid")));
  q.abort();
  assert.equal(git(remote.dir, "show", `${branchOf(await collect(q))}:work.txt`), "done");
  await until(() => !isRunning(read(vms[1].home, "pid")));

  const early = await start(t, [], { sandbox });
  await until(() => vms[2]);
  early.q.abort();
  await collect(early.q);
  assert.deepEqual(
    vms.map((vm) => vm.isRunning),
    [false, false, false],
  );
});

for (const [how, ending, code] of [
  ["exits", "process.exit(7)", 7],
  ["gets a signal that it does not handle", 'process.kill(process.pid, "SIGINT")', null],
  ["is killed", 'process.kill(process.pid, "SIGKILL")', null],
]) {
  test(`the work is saved and the VM stops when the program ${how} in mid-run`, async (t) => {
    const { vms, remote, sandbox } = await setUp(t);
    const aside = call("cli", { command: "touch aside; git stash -qu" });
    const { model } = await serveModel(t, [aside, WORK, stall("Thinking")]);
    const options = {
      prompt: "Go",
      dir: agent(),
      model,
      sandbox: { ...sandbox, session: "topic" },
    };
    const ended = await program(`(async () => {
      for await (const { content } of sdk.query(${JSON.stringify(options)}))
        if (content === "Thinking") ${ending};
    })()`);
    assert.deepEqual([ended.code, vms[0].isRunning], [code, false]);
    assert.equal(git(remote.dir, "show", "topic:work.txt"), "done");
    const [, archive] = ended.stderr.match(
      /^Gitagent: .*\nPushed topic\.\n.* as (\S+),.*a stash\n$/,
    );
    assert.ok(existsSync(archive));
  });
}

test("a program that exits with no work done leaves no VM, file or message", async (t) => {
  const { vms, sandbox, temp } = await setUp(t);
  const { model } = await serveModel(t, [stall("Thinking")]);
  const options = JSON.stringify({ prompt: "Go", dir: agent(), model, sandbox });
  const { code, stderr } = await program(`(async () => {
    for await (const { type } of sdk.query(${options})) if (type === "delta") process.exit(7);
  })()`);
  assert.deepEqual([code, stderr, vms[0].isRunning, readdirSync(temp)], [7, "", false, []]);
});

test("the work is pushed before the VM's time is up, and no more is taken", async (t) => {
  const { vms, remote, sandbox } = await setUp(t);
  const context = await createSandboxContext({ ...sandbox, session: "topic", timeout: 900 }, ".");
  const timers = t.mock.method(globalThis, "setTimeout");
  await context.gitMachine.start();
  await context.machine.writeFile("work.txt", "done");
  const [timeIsUp, delay] = timers.mock.calls.findLast((it) => it.arguments[1] > 700_000).arguments;
  assert.ok(delay <= 840_000);
  await timeIsUp();
  assert.deepEqual([git(remote.dir, "show", "topic:work.txt"), vms[0].isRunning], ["done", false]);
  await assert.rejects(context.machine.writeFile("late.txt", ""), /its time is up/);
  await context.gitMachine.stop();
});

test("a VM whose work cannot be copied out runs on, and one that is gone is reported", async (t) => {
  const { vms, sandbox } = await setUp(t);
  const { gitMachine, machine } = await createSandboxContext(sandbox, ".");
  await gitMachine.start();
  await machine.writeFile("work.txt", "done");
  vms[0].refusesDownloads = true;
  await assert.rejects(gitMachine.stop(), /could not be copied out.*`e2b sandbox connect 0`/s);
  assert.equal(vms[0].isRunning, true);

  await gitMachine.start();
  vms[1].isRunning = false;
  await assert.rejects(gitMachine.stop(), /no longer answers.*Work since the last push is lost/s);
});

test("the command line clones the folder's origin, and a rejected push keeps the work", async (t) => {
  const { vms, remote } = await setUp(t);
  put(remote.dir, { "hooks/pre-receive": "#!/bin/sh\necho frozen >&2; exit 1" });
  chmodSync(join(remote.dir, "hooks/pre-receive"), 0o755);
  const dir = agent();
  git(dir, "remote", "add", "origin", remote.url);
  const { model } = await serveModel(t, [WORK, say("Done")]);
  const args = ["-d", dir, "-m", model, "-s", "--sandbox-token", TOKEN, "Go"];
  const { code, stderr } = await gitagent(args);
  assert.equal(code, 1);
  const [, branch] = stderr.match(/Sandbox: e2b, on the branch (\S+)/);
  const [, kept] = stderr.match(/frozen.*The work is on that branch in (\S+)\. /s);
  assert.equal(git(kept, "show", `${branch}:work.txt`), "done");
  assert.equal((await launch("grep", ["-r", TOKEN, kept, dir, vms[0].home])).code, 1);
  assert.equal(vms[0].isRunning, false);
});

test("a token goes only where it belongs", async (t) => {
  const { remote, heard } = await setUp(t);
  const errors = async (repository) => {
    const { q } = await start(t, [say("Hi")], { sandbox: { repository } });
    return contents(await collect(q), "error").join();
  };
  assert.equal(await errors(remote.url.replace("//", `//me:${TOKEN}@`)), "");
  assert.ok(!heard.join().includes(TOKEN));
  setEnv(t, { GITHUB_TOKEN: TOKEN });
  assert.match(await errors(remote.url), /could not be cloned/);
  setEnv(t, { GH_HOST: new URL(remote.url).host });
  assert.equal(await errors(remote.url), "");
  setEnv(t, { GITHUB_TOKEN: "", GIT_TOKEN: TOKEN });
  assert.equal(await errors(remote.url), "");
});

test("a start that cannot work says why, and leaves no VM", async (t) => {
  const { vms, sandbox, temp } = await setUp(t);
  const refusal = async (options) => {
    const { messages } = await run(t, [], { sandbox: options });
    assert.deepEqual(outline(messages), ["error"]);
    return messages[0].content;
  };
  assert.match(await refusal(true), /has no origin.*name the sandbox's repository/);
  assert.match(await refusal({ ...sandbox, token: "wrong" }), /cloned: Authentication failed/);
  assert.match(await refusal({ ...sandbox, session: "a..b" }), /not a valid branch name/);
  setEnv(t, { E2B_API_KEY: API_KEY.replace("9", "a") });
  assert.match(await refusal(sandbox), /Invalid API key/);
  setEnv(t, { E2B_API_KEY: "" });
  assert.match(await refusal({ ...sandbox, provider: "e2b" }), /E2B_API_KEY is not set/);
  assert.deepEqual([vms, readdirSync(temp)], [[], []]);
});

test("createSandboxContext prepares a VM that the caller drives", async (t) => {
  const { vms, remote, sandbox } = await setUp(t);
  await assert.rejects(createSandboxContext({ provider: "e2b" }, agent()), /needs a repository/);
  const config = { provider: "e2b", ...sandbox, session: "topic" };
  const { repoPath, gitMachine, machine } = await createSandboxContext(config, agent());
  assert.deepEqual([repoPath, vms], ["/home/user/project", []]);

  await gitMachine.start();
  await machine.writeFile(`${repoPath}/new.txt`, "née");
  assert.equal(await machine.readFile(`${repoPath}/notes.txt`), "one\n");
  const printed = { stdout: "", stderr: "" };
  const { exitCode } = await gitMachine.run("cat new.txt; echo oops >&2; exit 4", {
    cwd: repoPath,
    timeout: 60,
    onStdout: (text) => (printed.stdout += text),
    onStderr: (text) => (printed.stderr += text),
  });
  assert.deepEqual([exitCode, printed.stdout], [4, "née"]);
  assert.match(printed.stderr, /oops/);
  await gitMachine.commit("Add $(it)");
  await gitMachine.stop();
  assert.equal(git(remote.dir, "log", "--format=%s", "topic"), "Add $(it)\nFirst");
  assert.equal(vms[0].isRunning, false);
});

anyTest("without the package e2b, the error names it", async () => {
  const copy = folder();
  cpSync(join(ROOT, "js"), join(copy, "js"), { recursive: true });
  const source = `require("./js").createSandboxContext({ repository: "." }, ".")`;
  const { stderr } = await launch(process.execPath, ["-e", source], { cwd: copy });
  assert.match(stderr, /needs the package e2b.*npm install e2b/);
});
