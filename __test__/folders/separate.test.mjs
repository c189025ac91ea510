// Each feature, when the agent, the workspace and the state are three folders.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { NEEDS_E2B, serveE2b, serveRemote, TOKEN } from "../support/e2b.mjs";
import { commit, scriptTool, skill } from "../support/files.mjs";
import {
  agent,
  CLI,
  folder,
  git,
  gitagent,
  launch,
  list,
  put,
  read,
  setEnv,
} from "../support/machine.mjs";
import { call, calls, say, serveModel, systemPrompt } from "../support/model.mjs";
import { assertOnly, project, remember, work } from "../support/projects.mjs";
import { contents, run } from "../support/run.mjs";

const LINUX = { skip: process.platform !== "linux" };
const WRITE = ["write", { path: "new.txt", content: "x" }];
const texts = (results) => results.map(({ content }) => content);

test("the SDK's three options each get their own files, and win over dir", async (t) => {
  const [home, cwd, stateDir, dir] = [agent(), project(), join(folder(), "state"), agent()];
  await run(t, [calls(WRITE, remember("Likes tea")), say("Done")], {
    agent: home,
    cwd,
    stateDir,
    dir,
  });
  assertOnly(cwd, "?? new.txt");
  assertOnly(dir);
  assert.deepEqual(list(home), [".git", "agent.yaml", "memory"]);
  assert.equal(list(stateDir, "sessions").length, 1);
});

test("an agent on a read-only disk remembers, learns and resumes", LINUX, async (t) => {
  const home = agent({ "memory/MEMORY.md": "# Memory\nOld fact\n" });
  const [cwd, state] = [project(), folder()];
  const readOnly = (...args) => {
    const mounts = ["--dev-bind", "/", "/", "--ro-bind", home, home];
    const flags = ["--agent", home, "--state-dir", state];
    return launch("bwrap", [...mounts, process.execPath, CLI, ...args, ...flags], { cwd });
  };
  const task = (request) => request.raw.match(/Task started: ([\w-]+)/)[1];
  const learn = { action: "crystallize", skill_name: "ship", skill_description: "Ships" };
  const { model, requests } = await serveModel(t, [
    calls(WRITE, remember("Likes tea"), ["task_tracker", { action: "begin", objective: "Ship" }]),
    (request) =>
      call("task_tracker", { action: "end", task_id: task(request), outcome: "success" }),
    (request) => call("skill_learner", { ...learn, task_id: task(request) }),
    say("Done"),
    say("Again"),
  ]);
  const first = await readOnly("-m", model, "Go");
  assert.equal(first.code, 0);
  assert.doesNotMatch(first.stderr, /Warning/);
  assert.equal((await readOnly("-m", model, "--continue", "More")).stdout, "Again\n");
  assert.match(requests[3].messages.at(-1).content, /crystallized and committed/);
  assert.match(systemPrompt(requests[4]), /Old fact\nLikes tea/);
  assert.match(systemPrompt(requests[4]), /skills\/ship\/SKILL\.md/);
  assert.equal((await readOnly("memory", "forget", "Old fact", "--yes")).code, 0);
  assert.equal((await readOnly("memory", "blame", "tea")).code, 0);
  assertOnly(home);
  assertOnly(cwd, "?? new.txt");
});

test("a sub-agent works in the workspace", async (t) => {
  const home = agent({ "agents/aide/agent.yaml": "name: aide\ndescription: Aids" });
  const cwd = project();
  const script = [
    call("delegate", { agent: "aide", task: "Write" }),
    calls(WRITE),
    say("Did"),
    say("Done"),
  ];
  await run(t, script, { agent: home, cwd });
  assertOnly(cwd, "?? new.txt");
  assertOnly(home, "!! .gitagent/");
});

test("a workflow and a schedule work in the workspace", async (t) => {
  const home = agent({
    "workflows/w.yaml":
      "name: w\ndescription: W\nsteps:\n- {tool: cli, inputs: {command: touch flow}}\n- {skill: s, prompt: Go}",
    "schedules/job.yaml": 'id: job\nprompt: Go\ncron: "0 0 1 1 *"\n',
    ...skill("s"),
  });
  const cwd = project();
  const { model } = await serveModel(t, [say("Done"), calls(WRITE), say("Done")]);
  for (const words of [
    ["workflow", "run", "w"],
    ["schedule", "run", "job"],
  ]) {
    const { code, stderr } = await gitagent([...words, "-a", home, "--cwd", cwd, "-m", model]);
    assert.equal(code, 0, stderr);
  }
  assertOnly(cwd, "?? flow", "?? new.txt");
  const listed = await gitagent(["schedule", "list", "--json", "-a", home], { cwd });
  assert.equal(JSON.parse(listed.stdout)[0].lastResult, "success");
});

test("--ref names a commit of the agent, not of the project", async (t) => {
  const home = agent({ "SOUL.md": "Old soul", ...scriptTool("where", "echo old; pwd") });
  commit(home, { "SOUL.md": "New soul", ...scriptTool("where", "echo new") });
  const cwd = project();
  const { prompt, results } = await work(t, { cwd, args: ["-a", home, "--ref", "HEAD~1"] }, [
    "where",
    {},
  ]);
  assert.match(prompt, /Old soul/);
  assert.equal(results[0], `old\n${cwd}`);
  assertOnly(cwd);
});

test("in repo mode only the work is pushed, and the memory stays with the agent", async (t) => {
  const [remote, home] = [await serveRemote(t, { "app.txt": "one\n" }), agent()];
  const options = { agent: home, dir: undefined, repo: { url: remote.url, token: TOKEN } };
  const script = [
    calls(WRITE, remember("Likes tea"), remember("Uses make", "project")),
    say("Done"),
  ];
  const { messages } = await run(t, script, options);
  assert.deepEqual(contents(messages, "error"), []);
  const { branch } = messages[0].metadata.repo;
  assert.equal(git(remote.dir, "log", "--format=", "--name-only", `main..${branch}`), "new.txt");
  const { requests } = await run(t, [say("Done")], options);
  assert.match(systemPrompt(requests[0]), /Likes tea.*Uses make/s);
  assert.doesNotMatch(git(remote.dir, "log", "--all", "-p"), /agent\.yaml|Likes tea|Uses make/);
});

test("the local sandbox shows the agent's files, and lets none change", LINUX, async (t) => {
  const home = agent({ ...skill("s"), ...scriptTool("own", "echo ran") });
  put(home, { ".env": "COLOUR=red\n" });
  const cwd = project();
  const sh = (command) => ["cli", { command: `{ ${command}; } 2>/dev/null || echo no` }];
  const script = calls(
    sh(`tail -1 ${home}/skills/s/SKILL.md`),
    sh(`echo x >${home}/skills/s/SKILL.md`),
    sh(`grep red ${home}/.env`),
    sh(`ls ${home}/.gitagent/sessions/*`),
    ["own", {}],
    ["read", { path: `${home}/skills/s/SKILL.md` }],
    WRITE,
    remember("Likes tea"),
  );
  const { results } = await run(t, [script, say("Done")], { agent: home, cwd, sandbox: true });
  assert.deepEqual(texts(results).slice(0, 5), [
    "Do the s thing.\n",
    "no\n",
    "no\n",
    "no\n",
    "ran",
  ]);
  assert.match(results[5].content, /Do the s thing/);
  assert.match(git(home, "show", "HEAD:memory/MEMORY.md"), /Likes tea/);
  assertOnly(cwd, "?? new.txt");
});

test("e2b clones the workspace's remote, and gets the agent's skills", NEEDS_E2B, async (t) => {
  const [e2b, remote] = [await serveE2b(t), await serveRemote(t, { "app.txt": "one\n" })];
  setEnv(t, { ...e2b.env, TMPDIR: folder() });
  const [home, cwd] = [agent({ ...skill("s"), ...scriptTool("own", "echo ran") }), project()];
  git(cwd, "remote", "add", "origin", remote.url);
  const script = [
    (request) => {
      const [path] = systemPrompt(request).match(/[^\s`"(>]*skills\/s\/SKILL\.md/);
      return calls(["read", { path }], ["own", {}], WRITE, remember("Likes tea"));
    },
    say("Done"),
  ];
  const { results, messages } = await run(t, script, {
    agent: home,
    cwd,
    sandbox: { token: TOKEN },
  });
  assert.match(results[0].content, /Do the s thing/);
  assert.equal(results[1].content, "ran");
  const { branch } = messages[0].metadata.sandbox;
  assert.equal(git(remote.dir, "log", "--format=", "--name-only", `main..${branch}`), "new.txt");
  assert.match(read(home, "memory/MEMORY.md"), /Likes tea/);
  assert.ok(!existsSync(join(cwd, "new.txt")));
  assertOnly(cwd);
});
