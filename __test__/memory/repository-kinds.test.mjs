// Commits and history in repositories that are not a plain, whole clone on a branch.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { commit, opening, skill } from "../support/files.mjs";
import {
  agent,
  folder,
  git,
  gitagent,
  list,
  MANIFEST,
  put,
  read,
  repository,
  setEnv,
} from "../support/machine.mjs";
import { calls, say, serveModel } from "../support/model.mjs";
import { contents, run, use } from "../support/run.mjs";

const PATH = "memory/MEMORY.md";
const append = (content) => ["memory", { action: "append", content }];

function clone(origin, ...options) {
  const dir = folder();
  const identity = ["-c", "user.name=Other", "-c", "user.email=o@example.com"];
  git(dir, "clone", "-q", ...identity, ...options, pathToFileURL(origin).href, ".");
  return dir;
}

test("in a submodule a ref keeps each line of commits, and a warning names it", async (t) => {
  const top = repository({});
  const allowed = ["-c", "protocol.file.allow=always"];
  git(top, ...allowed, "submodule", "add", "-q", agent(skill("ship")), "bot");
  const dir = join(top, "bot");
  git(dir, "checkout", "-q", "--detach");
  const keptBy = async (...wanted) => {
    const { messages } = await run(t, [calls(...wanted), say("Done")], { dir });
    git(top, ...allowed, "submodule", "update", "-q");
    const [warning, ...more] = contents(messages, "warning");
    assert.deepEqual(more, []);
    return warning.match(/`git merge (refs\/gitagent\/\S+)`/)[1];
  };
  const first = await keptBy(append("- One"), append("- Two"));
  const second = await keptBy([
    "skill_learner",
    { action: "update", skill_name: "ship", instructions: "Tag it" },
  ]);
  assert.equal(existsSync(join(dir, PATH)), false);
  assert.equal(git(dir, "show", `${first}:${PATH}`), "# Memory\n- One\n- Two");
  assert.match(git(dir, "show", `${second}:skills/ship/SKILL.md`), /Tag it/);
  assert.equal(git(dir, "for-each-ref", "refs/gitagent").split("\n").length, 2);
});

test("a shallow clone names no session for an entry that is older than its history", async (t) => {
  const origin = agent();
  for (const sessionId of ["a", "b", "c"]) {
    await run(t, [calls(append(`- Fact ${sessionId}`)), say("Done")], { dir: origin, sessionId });
  }
  const dir = clone(origin, "--depth=2");
  const memory = async (...args) => (await gitagent(["memory", ...args, "-d", dir])).stdout;
  assert.match(await memory("blame", "fact a"), /^.*Fact a\nThe entry is older than the history/);
  const rows = JSON.parse(await memory("blame", "fact", "--json"));
  assert.deepEqual(
    rows.map((it) => it.session ?? it.olderThanHistory),
    [true, true, "c"],
  );
  const log = JSON.parse(await memory("log", "--json"));
  assert.deepEqual(
    log.map((it) => [it.session, it.added, it.historyStartsHere]),
    [
      ["c", ["- Fact c"], undefined],
      [null, [], true],
    ],
  );
});

test("a sparse checkout without the memory makes no file, warns and refuses to save", async (t) => {
  for (const files of [
    { [PATH]: "# Memory\n- Old\n" },
    { "memory/memory.yaml": "layers:\n- {name: working, path: a.md}", "memory/a.md": "- Old\n" },
  ]) {
    const dir = clone(agent({ ...files, "SOUL.md": "Kind" }), "--sparse");
    const script = [calls(append("- New"), ["memory", { action: "load" }]), say("Done")];
    const { model, requests } = await serveModel(t, script);
    const { code, stderr } = await gitagent(["-d", dir, "-m", model, "Go"]);
    assert.equal(code, 0);
    assert.match(stderr, /Warning: This sparse checkout leaves out memory\/MEMORY\.md/);
    for (const { content } of requests[1].messages.slice(-2))
      assert.match(content, /sparse checkout leaves out/);
    assert.equal(existsSync(join(dir, "memory")), false);
    assert.equal(git(dir, "status", "--porcelain") + git(dir, "log", "--format=%s"), "First");
  }
});

const hasReftable = /ref-format/.test(spawnSync("git", ["init", "-h"]).stdout);
test("no commit is made in mid-cherry-pick with reftable", { skip: !hasReftable }, async (t) => {
  const origin = agent({ work: "0" });
  git(origin, "checkout", "-qb", "other");
  git(commit(origin, { work: "other" }), "checkout", "-q", "main");
  const dir = commit(clone(origin, "--ref-format=reftable"), { work: "main" });
  const before = git(dir, "rev-parse", "HEAD");
  assert.throws(() => git(dir, "cherry-pick", "origin/other"));
  assert.match((await use(t, dir, append("- One")))[0], /failed: a cherry-pick is in progress/);
  git(dir, "cherry-pick", "--abort");
  assert.deepEqual([git(dir, "rev-parse", "HEAD"), read(dir, "work")], [before, "main"]);
});

for (const [flag, tag] of [
  ["--assume-unchanged", "h"],
  ["--skip-worktree", "S"],
]) {
  test(`with ${flag}, the index matches the commit and keeps the flag`, async (t) => {
    const dir = agent({ [PATH]: "# Memory\n" });
    git(dir, "update-index", flag, PATH);
    assert.match((await use(t, dir, append("- One")))[0], /saved and committed/);
    assert.equal(git(dir, "show", `:${PATH}`), "# Memory\n- One");
    assert.equal(git(dir, "diff", "--cached"), "");
    assert.equal(git(dir, "ls-files", "-v", PATH), `${tag} ${PATH}`);
  });
}

test("a conflict in the memory's file is left for the user to resolve", async (t) => {
  const dir = put(agent({ [PATH]: "# Memory\n" }), { [PATH]: "# Memory\n- Stashed\n" });
  git(dir, "stash");
  assert.throws(() => git(commit(dir, { [PATH]: "# Memory\n- Other\n" }), "stash", "pop"));
  assert.match((await use(t, dir, append("- One")))[0], /failed: .*has an unresolved conflict/);
  assert.equal(git(dir, "status", "--porcelain"), `UU ${PATH}`);
});

test("--ref in a partial clone has git fetch the files", async (t) => {
  const origin = commit(agent({ "SOUL.md": "Old soul" }), { "SOUL.md": "New soul" });
  git(origin, "config", "uploadpack.allowFilter", "true");
  for (const filter of ["--filter=blob:none", "--filter=tree:0"]) {
    assert.match((await opening(t, clone(origin, filter), { ref: "HEAD~1" })).prompt, /Old soul/);
    assert.equal(
      (await gitagent(["info", "--ref", "HEAD~1", "-d", clone(origin, filter)])).code,
      0,
    );
  }
  const offline = clone(origin, "--filter=blob:none");
  git(offline, "remote", "set-url", "origin", join(folder(), "gone"));
  const { code, stderr } = await gitagent(["info", "--ref", "HEAD~1", "-d", offline]);
  assert.equal(code, 1);
  assert.match(stderr, /"HEAD~1" cannot be read: .*gone/);
});

test("--ref warns of a file in Git LFS, and does not give the model its pointer", async (t) => {
  const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"0".repeat(64)}\nsize 9\n`;
  const { prompt, warnings } = await opening(t, { "SOUL.md": pointer }, { ref: "HEAD" });
  assert.match(warnings.join(), /SOUL\.md: .*stored in Git LFS/);
  assert.doesNotMatch(prompt, /sha256/);
});

test("a commit lets git's automatic maintenance run, unless that is turned off", async (t) => {
  for (const [setting, packs] of [
    ["true", 1],
    ["false", 2],
  ]) {
    const dir = agent();
    git(dir, "repack", "-q");
    git(commit(dir, { more: "" }), "repack", "-q");
    git(dir, "config", "gc.autoPackLimit", "1");
    git(dir, "config", "gc.autoDetach", "false");
    git(dir, "config", "maintenance.auto", setting);
    await use(t, dir, append("- One"));
    assert.equal(list(dir, ".git/objects/pack").filter((it) => /\.pack$/.test(it)).length, packs);
  }
});

test("memory that is tracked in an ignored folder is neither committed nor staged", async (t) => {
  const dir = commit(agent({ [PATH]: "# Memory\n" }), { ".gitignore": "memory/\n" });
  assert.match((await use(t, dir, append("- One")))[0], /ignored/);
  assert.equal(git(dir, "status", "--porcelain"), ` M ${PATH}`);
});

for (const [name, staged, subject] of [
  ["a line that is only staged is kept in the history", "- Staged", `Edit ${PATH}, as staged`],
  ["a secret that is only staged is not committed", "- sk-0123456789abcdef", ""],
]) {
  for (const isDelayed of [false, true]) {
    test(`${name}${isDelayed ? ", also by a commit that had to wait" : ""}`, async (t) => {
      setEnv(t, { SHOP_API_KEY: "sk-0123456789abcdef" });
      const dir = agent({ [PATH]: "# Memory\n" });
      git(put(dir, { [PATH]: `# Memory\n${staged}\n` }), "add", PATH);
      put(dir, { [PATH]: "# Memory\n", ...(isDelayed && { ".git/BISECT_LOG": "" }) });
      await use(t, dir, append("- One"));
      rmSync(join(dir, ".git/BISECT_LOG"), { force: true });
      await run(t, [say("Done")], { dir });

      assert.equal(
        git(dir, "log", "--reverse", "--format=%s", "-S", staged).split("\n")[0],
        subject,
      );
      assert.equal(git(dir, "show", `HEAD:${PATH}`), "# Memory\n- One");
      assert.equal(git(dir, "status", "--porcelain"), "");
    });
  }
}

test("by default, maintenance runs once there are many loose objects", async (t) => {
  const dir = agent({ [PATH]: "# Memory\n" });
  const bin = folder({
    git: `#!/bin/sh
      case "$*" in gc*) echo "$*" >>"$0.calls"; exit;; esac
      exec ${git(dir, "--exec-path")}/git "$@"`,
    "git.calls": "",
  });
  chmodSync(join(bin, "git"), 0o755);
  setEnv(t, { PATH: `${bin}:${process.env.PATH}` });
  await use(t, dir, append("- One"));
  assert.equal(read(bin, "git.calls"), "");
  for (let it = 10; it < 38; it++) put(dir, { [`.git/objects/17/${`${it}`.repeat(19)}`]: "" });
  await use(t, dir, append("- Two"));
  assert.equal(read(bin, "git.calls"), "gc --auto --quiet\n");
});

for (const [name, settings, env] of [
  ["a time zone", {}, { TZ: "NPT-5:45" }],
  ["an author apart from the user", { "author.name": "Ann", "committer.email": "c@example.com" }],
  ["variables", { "author.name": "Ann" }, { GIT_AUTHOR_NAME: "Bo", EMAIL: "e@example.com" }],
  ["a name that git tidies", { "user.name": " <Ann> " }],
  ["a date", {}, { GIT_AUTHOR_DATE: "1700000000 -0330" }],
  ["another encoding", { "i18n.commitEncoding": "ISO-8859-1" }],
  ["converted line endings", { "core.autocrlf": "input" }],
  ["a filter", { "filter.upper.clean": "tr a-z A-Z" }],
]) {
  test(`with ${name}, a commit is what git would have made`, async (t) => {
    setEnv(t, env ?? {});
    const [ours, theirs] = [0, 1].map(() => {
      const dir = agent({ [PATH]: "# Memory\r\n", ".gitattributes": "*.md filter=upper\n" });
      for (const [key, value] of Object.entries(settings)) git(dir, "config", key, value);
      git(put(dir, { "staged.txt": "Mine\n" }), "add", "staged.txt");
      return dir;
    });
    await use(t, ours, append("- One"));
    git(put(theirs, { [PATH]: read(ours, PATH) }), "commit", "-qm", "One", PATH);
    const format = "--format=%T %e %an <%ae> %ad %cn <%ce> %cd";
    const state = (dir) => [
      git(dir, "log", "-1", "--date=format:%z", format),
      git(dir, "ls-files", "--stage"),
      git(dir, "status", "--porcelain"),
    ];
    assert.deepEqual(state(ours), state(theirs));
    git(ours, "fsck", "--strict");
  });
}

/** Runs the command in `dir`, and kills it at its `count`th call of this git command. */
async function killedAt(t, dir, command, count) {
  const bin = folder({
    git: `#!/bin/sh
      case "$*" in *${command}*)
        echo >>"$0.calls"
        if [ $(wc -l <"$0.calls") -eq ${count} ]; then kill -9 $PPID; exit 1; fi;;
      esac
      exec ${git(dir, "--exec-path")}/git "$@"`,
  });
  chmodSync(join(bin, "git"), 0o755);
  const { model } = await serveModel(t, () => say("Done"));
  const args = ["-d", dir, "-m", model, "Go"];
  const { signal } = await gitagent(args, { env: { PATH: `${bin}:${process.env.PATH}` } });
  assert.equal(signal, "SIGKILL");
  return async () => assert.equal((await gitagent(args)).code, 0);
}

for (const [command, count] of [
  ["init", 1],
  ["read-tree", 1],
  ["update-ref", 1],
  ["read-tree", 2],
  ["update-ref", 2],
]) {
  test(`the next run finishes a scaffold that was killed at ${command} ${count}`, async (t) => {
    const dir = folder();
    const runAgain = await killedAt(t, dir, command, count);
    await runAgain();
    assert.equal(git(dir, "status", "--porcelain"), "");
    assert.equal(git(dir, "ls-files"), `.gitignore\nSOUL.md\nagent.yaml\n${PATH}`);
    assert.equal(git(dir, "log", "--format=%s"), "Scaffold gitagent agent\nInitial commit");
  });
}

test("a scaffolded file that the user has edited since is not committed", async (t) => {
  const dir = folder();
  const runAgain = await killedAt(t, dir, "read-tree", 2);
  put(dir, { "agent.yaml": MANIFEST });
  await runAgain();
  assert.equal(git(dir, "status", "--porcelain"), "?? agent.yaml");
});

test("a scaffold's .gitignore in a repository with no commit is committed", async (t) => {
  const dir = folder({ ".gitignore": "node_modules/\ndist/\n.gitagent/\n.env\n" });
  git(dir, "init", "-q");
  const { model } = await serveModel(t, [say("Done")]);
  await gitagent(["-d", dir, "-m", model, "Go"]);
  assert.equal(git(dir, "status", "--porcelain"), "");
});
