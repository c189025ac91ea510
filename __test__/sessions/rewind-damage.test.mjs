// Rewinds after a power cut, a kill, a wrong clock or an upgrade, and where git cannot commit.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, rmSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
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
  read,
  setEnv,
  until,
} from "../support/machine.mjs";
import { calls, dialogue, say, serveModel } from "../support/model.mjs";
import { run } from "../support/run.mjs";

const STORE = ".gitagent/snapshots/v1";
const MEMORY = "memory/MEMORY.md";
const has = (dir, path) => existsSync(join(dir, path));
const write = (path, content) => ["write", { path, content }];
const cli = (command) => ["cli", { command }];
const rewind = (dir, to, options) => gitagent(["rewind", "s", to, "-y", "-d", dir], options);
const which = (name) =>
  execFileSync("sh", ["-c", `command -v ${name} || true`])
    .toString()
    .trim();

function prompt(t, dir, ...wanted) {
  const session = has(dir, ".gitagent/sessions/s.jsonl") ? { resume: "s" } : { sessionId: "s" };
  return run(t, [calls(...wanted), say("Done")], { dir, ...session });
}

/** Leaves the stored copy of a text, or the object with this id, as a power cut may. */
function damage(dir, { text, id }, content = "") {
  id ??= execFileSync("git", ["hash-object", "--stdin"], { input: text }).toString().trim();
  const path = `${STORE}/objects/${id.slice(0, 2)}/${id.slice(2)}`;
  rmSync(join(dir, path));
  put(dir, { [path]: content });
}

test("without a repository that can be used, only the commit is skipped", async (t) => {
  const files = { "agent.yaml": MANIFEST, [MEMORY]: "# Memory\n- old\n", "a.txt": "old" };
  for (const [dir, env, cause] of [
    [folder(files), {}, /not committed: not a git repository/],
    [
      agent(files),
      { GIT_TEST_ASSUME_DIFFERENT_OWNER: "1" },
      /not committed: .*call: git config --global --add safe\.directory \S+\n/,
    ],
  ]) {
    await prompt(t, dir, ["memory", { action: "append", content: "- new" }], write("a.txt", "new"));
    const { code, stdout } = await rewind(dir, "1", { env });
    assert.deepEqual([code, read(dir, "a.txt"), read(dir, MEMORY)], [0, "old", files[MEMORY]]);
    assert.match(stdout, cause);
  }
});

test("a damaged object is stored again while the folder still has its file", async (t) => {
  for (const left of ["", "\0".repeat(30)]) {
    for (const change of [cli("rm draft.txt"), write("draft.txt", "gone")]) {
      const dir = put(agent(), { "draft.txt": "draft" });
      await prompt(t, dir, cli("sh -c true"));
      damage(dir, { text: "draft" }, left);
      await prompt(t, dir, change);
      assert.equal((await rewind(dir, "2")).code, 0);
      assert.equal(read(dir, "draft.txt"), "draft");
    }
  }
});

test("a lost object costs one file, and an emptied ref none", async (t) => {
  const dir = agent({ a: "old a", b: "old b", c: "old c", d: "old d" });
  await prompt(t, dir, cli("rm a b"), write("c", "new"), write("d", "new"));
  damage(dir, { text: "old a" });
  damage(dir, { id: read(dir, ".gitagent/sessions/s.jsonl").match(/"record":"(\w+)"/)[1] });
  for (const name of list(dir, `${STORE}/refs/snapshots`)) {
    put(dir, { [`${STORE}/refs/snapshots/${name}`]: "" });
  }
  const { code, stdout } = await rewind(dir, "1");
  assert.match(stdout, /keep +a \(its stored copy is damaged\)\n +keep +c \(its stored copy/);
  assert.deepEqual([code, read(dir, "b"), read(dir, "d")], [0, "old b", "old d"]);
});

test("every new object is synced", { skip: !which("strace") && "needs strace" }, async (t) => {
  const dir = agent({ a: "old" });
  const { model } = await serveModel(t, [calls(write("a", "new"), cli("echo >b")), say("Done")]);
  const log = join(folder(), "calls");
  const traced = ["-fy", "-e", "trace=fsync,fdatasync,sync_file_range", "-o", log];
  await launch("strace", [...traced, process.execPath, CLI, "-d", dir, "-m", model, "Go"]);
  const synced = readFileSync(log, "utf8").match(/snapshots\/v1\/objects\/\S*tmp_obj/g);
  assert.ok(synced.length >= Number.parseInt(git(dir, "--git-dir", STORE, "count-objects"), 10));
});

for (const next of ["--undo", "1"]) {
  test(`a rewind that was killed half way can be followed by rewind ${next}`, async (t) => {
    const names = Array.from({ length: 1500 }, (_, n) => `many/${String(n).padStart(4, "0")}`);
    const dir = put(agent(), Object.fromEntries(names.map((name) => [name, "old\n"])));
    await prompt(t, dir, cli("for file in many/*; do echo new >$file; done"));
    const state = () => [...new Set(list(dir, "many").map((name) => read(dir, `many/${name}`)))];
    const killed = rewind(dir, "1");
    await until(() => read(dir, names[0]) === "old\n");
    killed.child.kill("SIGKILL");
    await killed;
    assert.equal(read(dir, names.at(-1)), "new\n");

    assert.equal((await rewind(dir, next)).code, 0);
    if (next === "1") {
      assert.deepEqual(state(), ["old\n"]);
      await rewind(dir, "--undo");
    }
    assert.deepEqual([state(), list(dir, "many").length], [["new\n"], names.length]);
    assert.equal((await gitagent(["rewind", "s", "-d", dir])).stdout, "  1  Go\n");
  });
}

test("one run on a clock that is far ahead prunes no snapshot and no trash", {
  skip: !which("faketime") && "needs faketime",
}, async (t) => {
  const dir = agent({ a: "old" });
  await prompt(t, dir, cli("echo new >a"));
  await prompt(t, dir, write("b", "b"));
  await rewind(dir, "2");
  const trash = list(dir, ".gitagent/trash");
  const { model } = await serveModel(t, [calls(write("c", "c"), cli("echo >d")), say("Done")]);
  const ahead = ["-f", "+400d", process.execPath, CLI, "-d", dir, "-m", model, "Go"];
  const env = { NO_FAKE_STAT: "1", DONT_FAKE_MONOTONIC: "1" };
  assert.equal((await launch("faketime", ahead, { env })).code, 0);
  assert.deepEqual(list(dir, ".gitagent/trash"), trash);
  await rewind(dir, "1");
  assert.equal(read(dir, "a"), "old");
});

test("a file that is made private just after a snapshot comes back private", async (t) => {
  const dir = agent();
  await prompt(t, dir, cli("echo secret >key; touch -t 200101010000 key"), cli("chmod 600 key"));
  await prompt(t, dir, cli("rm key"));
  await rewind(dir, "2");
  assert.equal(statSync(join(dir, "key")).mode & 0o777, 0o600);
});

test("a journal of version 2 and its snapshots are rewound, undone and continued", async (t) => {
  const sample = JSON.parse(readFileSync(new URL("../fixtures/rewind-2.json", import.meta.url)));
  const decoded = Object.entries(sample).map(([path, text]) => [path, Buffer.from(text, "base64")]);
  const dir = folder(Object.fromEntries(decoded));
  await rewind(dir, "--undo");
  assert.equal(read(dir, "a.txt"), "a3\n");
  const { requests } = await prompt(t, dir, write("a.txt", "a4\n"));
  assert.deepEqual(
    dialogue(requests[0]).filter((line) => line.startsWith("user")),
    ["user: One", "user: Two", "user: Three", "user: Go"],
  );
  assert.match((await rewind(dir, "2")).stdout, /Changed while a prompt ran/);
  assert.deepEqual(
    [read(dir, "a.txt"), read(dir, "gone.txt"), has(dir, "new.txt")],
    ["a1\n", "g\n", false],
  );
});

test("a journal of version 3, its snapshots and its audit log go on", async (t) => {
  const sample = JSON.parse(readFileSync(new URL("../fixtures/state-3.json", import.meta.url)));
  const decoded = Object.entries(sample).map(([path, text]) => [path, Buffer.from(text, "base64")]);
  const dir = folder(Object.fromEntries(decoded));
  const { requests } = await prompt(t, dir, cli("echo a3 >a.txt"));
  assert.deepEqual(
    dialogue(requests[0]).filter((line) => line.startsWith("user")),
    ["user: One", "user: Two", "user: Go"],
  );
  for (const [number, text] of [
    ["2", "a1\n"],
    ["1", "a0\n"],
  ]) {
    await rewind(dir, number);
    assert.equal(read(dir, "a.txt"), text);
  }
  assert.equal((await gitagent(["audit", "verify", "-d", dir])).code, 0);
});

test("the terminal says so while a slow snapshot is taken", async (t) => {
  const signs = folder();
  const slowGit = `#!/bin/sh
    [ "$1" = status ] && [ -n "$GIT_DIR" ] && until [ -e ${signs}/go ]; do sleep 0.02; done
    exec ${which("git")} "$@"\n`;
  chmodSync(join(put(signs, { git: slowGit }), "git"), 0o755);
  const dir = agent();
  setEnv(t, { PATH: signs + delimiter + process.env.PATH });
  const { model } = await serveModel(t, [calls(cli("echo >ran")), say("Done")]);
  const running = gitagent(["-d", dir, "-m", model, "Go"]);
  await until(() => running.output.stderr.includes("Taking a snapshot"));
  assert.ok(!has(dir, "ran"));
  put(signs, { go: "" });
  assert.deepEqual([(await running).stdout, has(dir, "ran")], ["Done\n", true]);
});
