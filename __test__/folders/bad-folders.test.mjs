// Folders that are missing, nested, moved or read-only. Nothing is written to the wrong place.

import assert from "node:assert/strict";
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { under } from "../support/files.mjs";
import {
  agent,
  CLI,
  folder,
  git,
  gitagent,
  launch,
  list,
  MANIFEST,
  read,
} from "../support/machine.mjs";
import { call, say, serveModel } from "../support/model.mjs";
import { assertOnly, newHome, project, remember, work } from "../support/projects.mjs";
import { run } from "../support/run.mjs";

const CHANGE = ["cli", { command: "echo two >app.txt" }];

test("a folder that cannot be used is named, with the kind of error", async (t) => {
  const [cwd, home, absent] = [project({ "docs/a.md": "" }), agent(), join(folder(), "absent")];
  for (const [options, kind, cause] of [
    [{ agent: absent }, "not_found", `The agent folder ${absent} does not exist`],
    [{ agent: join(cwd, "app.txt") }, "not_found", "is not a folder"],
    [{ agent: folder({ a: "" }) }, "not_found", "There is no agent.yaml"],
    [{ agent: "http://127.0.0.1:1/a.git", stateDir: folder() }, "unavailable", "127.0.0.1:1/a.git"],
    [{ agent: home, cwd: absent }, "not_found", `The workspace ${absent} does not exist`],
    [{ agent: home, stateDir: cwd }, "usage", `The state folder ${cwd} holds`],
    [{ agent: home, stateDir: join(cwd, "docs") }, "usage", "holds other files"],
    [{ agent: home, stateDir: join(cwd, "app.txt") }, "storage", "cannot be written"],
  ]) {
    const { messages } = await run(t, [], { cwd, ...options });
    assert.deepEqual(
      messages.map(({ errorKind }) => errorKind),
      [kind],
      cause,
    );
    assert.ok(messages[0].content.includes(cause), messages[0].content);
  }
  assertOnly(cwd);
  assertOnly(home);
  assert.ok(!existsSync(absent));
});

test("the command creates no agent that was named and is missing", async () => {
  const [cwd, env] = [project(), newHome()];
  for (const [args, more] of [[["--agent", "tpyo"]], [[], { GITAGENT_AGENT: "tpyo" }]]) {
    const { code, stderr } = await gitagent([...args, "-m", "ollama:m", "Go"], {
      cwd,
      env: { ...env, ...more },
    });
    assert.match(stderr, /The agent folder \S+tpyo does not exist/);
    assert.equal(code, 1);
  }
  assertOnly(cwd);
  assert.deepEqual(list(env.HOME), []);
});

test("a read-only state folder stops the run", {
  skip: process.platform !== "linux",
}, async (t) => {
  const [state, cwd, { model, requests }] = [folder(), project(), await serveModel(t, [])];
  const mounts = ["--dev-bind", "/", "/", "--ro-bind", state, state];
  const args = [CLI, "-a", agent(), "--state-dir", state, "-m", model, "Go"];
  const { code, stderr } = await launch("bwrap", [...mounts, process.execPath, ...args], { cwd });
  assert.match(stderr, /The state folder \S+ cannot be written: .*--state-dir/);
  assert.deepEqual([code, requests.length], [1, 0]);
  assertOnly(cwd);
});

test("with a read-only agent and no state folder, the model is told that nothing is saved", {
  skip: process.platform !== "linux",
}, async (t) => {
  const [home, cwd] = [agent(), project()];
  const { model, requests } = await serveModel(t, [call(...remember("Likes tea")), say("Done")]);
  const mounts = ["--dev-bind", "/", "/", "--ro-bind", home, home];
  const args = [CLI, "-a", home, "-m", model, "Go"];
  const { stderr } = await launch("bwrap", [...mounts, process.execPath, ...args], { cwd });
  assert.match(stderr, /--state-dir/);
  assert.match(requests[1].messages.at(-1).content, /The memory cannot be changed: EROFS/);
  assertOnly(cwd);
});

async function rewindLast(cwd, args) {
  const [{ id }] = JSON.parse((await gitagent(["sessions", "--json", ...args], { cwd })).stdout);
  const { code, stderr } = await gitagent(["rewind", id, "1", "--yes", ...args], { cwd });
  assert.equal(code, 0, stderr);
}

test("an agent inside its workspace keeps its files in its own folder", async (t) => {
  const cwd = project(under("bot", { "agent.yaml": MANIFEST }));
  const args = ["--agent", "bot"];
  await work(t, { cwd, args }, CHANGE, remember("Likes tea"));
  assert.deepEqual(list(cwd), [".git", "app.txt", "bot"]);
  assert.equal(git(cwd, "show", "--format=", "--name-only"), "bot/memory/MEMORY.md");
  await rewindLast(cwd, args);
  assert.equal(read(cwd, "app.txt"), "one\n");
  assert.doesNotMatch((await work(t, { cwd, args })).prompt, /Likes tea/);
});

test("a workspace inside its agent gets only the work", async (t) => {
  const home = agent({ "work/app.txt": "one\n" });
  const [cwd, args] = [join(home, "work"), ["--agent", home]];
  await work(t, { cwd, args }, CHANGE, remember("Likes tea"));
  assert.deepEqual([list(cwd), read(cwd, "app.txt")], [["app.txt"], "two\n"]);
  await rewindLast(cwd, args);
  assert.equal(git(home, "status", "--porcelain"), "");
});

test("a session of a moved project resumes there, and rewinds nothing elsewhere", async (t) => {
  const [home, cwd, moved] = [agent(), project(), join(folder(), "moved")];
  const args = ["--agent", home];
  await work(t, { cwd, args }, CHANGE);
  const [{ id }] = JSON.parse((await gitagent(["sessions", "--json", ...args], { cwd })).stdout);
  renameSync(cwd, moved);
  const other = project({ "app.txt": "two\n" });
  const refused = await gitagent(["rewind", id, "1", "--yes", ...args], { cwd: other });
  assert.equal(refused.code, 1);
  assert.ok(refused.stderr.includes(cwd), refused.stderr);
  assertOnly(other);
  assert.ok(!existsSync(cwd));
  const { requests } = await run(t, [say("Done")], { agent: home, cwd: moved, resume: id });
  assert.match(requests[0].raw, /echo two/);
});

test("a rewind from another project is refused, and names the right one", async (t) => {
  const [cwd, args] = [project(), ["--agent", agent()]];
  await work(t, { cwd, args }, ["write", { path: "new.txt", content: "x" }]);
  const [{ id }] = JSON.parse((await gitagent(["sessions", "--json", ...args], { cwd })).stdout);
  const rewind = (cwd) => gitagent(["rewind", id, "1", "--yes", ...args], { cwd });
  assert.ok((await rewind(project())).stderr.includes(`worked in ${cwd}, so nothing was rewound`));
  assertOnly(cwd, "?? new.txt");
  const [, trash] = (await rewind(cwd)).stdout.match(/deleted files are in (.*)\./);
  assert.equal(list(trash).length, 1);
});
