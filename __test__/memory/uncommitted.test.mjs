// What the agent saves while git cannot commit outlives whatever the user's git does next.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { commit, opening, skill } from "../support/files.mjs";
import { agent, folder, git, gitagent, list, put, read, setEnv } from "../support/machine.mjs";
import { calls, say } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { run, use } from "../support/run.mjs";

const PATH = "memory/MEMORY.md";
const STATE = ".gitagent/uncommitted.json";
const FRAME = "memory/.latest-frame.jpg";
const append = (content, more) => ["memory", { action: "append", content, ...more }];
const save = (content) => ["memory", { action: "save", content }];
const blame = async (dir, text) =>
  JSON.parse((await gitagent(["memory", "blame", text, "--json", "-d", dir])).stdout)[0];

/** An agent on `main`, with a branch `other` that conflicts with it. */
function forked(files) {
  const dir = agent({ [PATH]: "# Memory\n- Old\n", work: "0", ...files });
  git(dir, "checkout", "-qb", "other");
  commit(dir, { work: "other" });
  git(dir, "checkout", "-q", "main");
  return commit(commit(dir, { work: "main" }), { more: "" });
}
const conflict = (verb) => (dir) => assert.throws(() => git(dir, verb, "other"));
const lock = (dir) => put(dir, { ".git/index.lock": "" });
const breakSigning = (dir) => {
  git(dir, "config", "commit.gpgsign", "true");
  git(dir, "config", "gpg.program", "false");
};
const mend = (dir) => git(dir, "config", "commit.gpgsign", "false");

for (const [name, block, ...erase] of [
  ["rebase --abort", conflict("rebase"), "rebase --abort"],
  ["merge --abort", conflict("merge"), "add -u", "merge --abort"],
  ["cherry-pick --abort", conflict("cherry-pick"), "add -u", "cherry-pick --abort"],
  [
    "a bisect",
    (dir) => git(dir, "bisect", "start", "HEAD", "HEAD~2"),
    "checkout .",
    "bisect reset",
  ],
  ["stash", breakSigning, "stash"],
  ["checkout -f", breakSigning, "checkout -f other"],
  ["reset --hard", lock, "reset --hard"],
]) {
  test(`an entry whose commit failed outlives ${name}`, async (t) => {
    const dir = forked();
    block(dir);
    const [result] = await use(t, dir, append("- Allergic to nuts", { message: "Nuts" }));
    assert.match(result, /but git commit failed: .*\nThe change is kept/);
    rmSync(join(dir, ".git/index.lock"), { force: true });
    mend(dir);
    for (const command of erase) git(dir, ...command.split(" "));
    assert.doesNotMatch(read(dir, PATH), /nuts/);

    const { prompt, warnings } = await opening(t, dir);
    assert.match(prompt, /- Old\n- Allergic to nuts/);
    assert.match(warnings.join(), /MEMORY\.md had lost changes .* are back/);
    assert.equal(git(dir, "log", "-1", "--format=%s"), "Nuts");
    assert.equal(git(dir, "show", `HEAD:${PATH}`), "# Memory\n- Old\n- Allergic to nuts");
    assert.deepEqual(
      [git(dir, "status", "--porcelain"), existsSync(join(dir, STATE))],
      ["", false],
    );
  });
}

test("changes wait through several sessions, and each gets its own commit", async (t) => {
  const dir = forked();
  conflict("rebase")(dir);
  await run(t, [calls(append("- One")), say("Done")], { dir, sessionId: "a" });
  await run(t, [calls(save("# Memory\n- One\n- Two\n")), say("Done")], { dir, sessionId: "b" });
  git(dir, "checkout", "--", PATH);
  const { prompt, warnings } = await opening(t, dir);
  assert.match(prompt, /- One\n- Two/);
  assert.match(warnings.join(), /not committed yet: a rebase is in progress/);
  git(dir, "rebase", "--abort");
  commit(dir, { [PATH]: "# Memory\n- By hand\n- Old\n" });
  await opening(t, dir);
  assert.equal(git(dir, "show", `HEAD:${PATH}`), "# Memory\n- By hand\n- One\n- Two");
  assert.deepEqual(
    [(await blame(dir, "one")).session, (await blame(dir, "two")).session],
    ["a", "b"],
  );
  assert.equal(git(dir, "status", "--porcelain"), "");
});

test("the session that saved the entry finds it again, and its save keeps it", async (t) => {
  const dir = forked();
  conflict("rebase")(dir);
  const abort = () => {
    git(dir, "rebase", "--abort");
    return calls(["memory", { action: "load" }]);
  };
  const script = [calls(append("- One")), abort, calls(append("- Two")), say("Done")];
  const { results } = await run(t, script, { dir });
  assert.equal(results[1].content, "# Memory\n- Old\n- One");
  assert.equal(git(dir, "show", `HEAD:${PATH}`), "# Memory\n- Old\n- One\n- Two");
});

test("an entry that git erases between the write and the commit is committed", async (t) => {
  const dir = agent({ [PATH]: "# Memory\n" });
  const real = git(dir, "--exec-path");
  const bin = folder({
    git: `#!/bin/sh
      case "$*" in *"add --verbose"*) mkdir .git/erased 2>/dev/null && echo "# Memory" >${PATH};; esac
      exec ${real}/git "$@"`,
  });
  chmodSync(join(bin, "git"), 0o755);
  setEnv(t, { PATH: `${bin}:${process.env.PATH}` });
  assert.match((await use(t, dir, append("- One")))[0], /saved and committed/);
  assert.ok(existsSync(join(dir, ".git/erased")));
  assert.equal(git(dir, "show", `HEAD:${PATH}`), "# Memory\n- One");
});

test("an entry that the user committed by hand and then corrected stays corrected", async (t) => {
  const dir = forked();
  conflict("merge")(dir);
  await use(t, dir, append("- Deploy on Friday"));
  commit(dir, { work: "both" });
  assert.equal((await blame(dir, "friday")).commit, git(dir, "rev-parse", "HEAD"));
  commit(dir, { [PATH]: "# Memory\n- Deploy on Monday\n" });
  assert.deepEqual((await opening(t, dir)).warnings, []);
  assert.equal(read(dir, PATH), "# Memory\n- Deploy on Monday\n");
});

test("a forget in mid-rebase outlives the abort, and leaves no copy of the text", async (t) => {
  const dir = forked({ [PATH]: "# Memory\n- Has diabetes\n- Old\n" });
  conflict("rebase")(dir);
  await use(t, dir, append("- Takes pills for diabetes", { message: "More on diabetes" }));
  const { code, stderr } = await gitagent(["memory", "forget", "diabetes", "--yes", "-d", dir]);
  assert.equal(code, 1);
  assert.match(stderr, /Removed 2 entries, but git commit failed: a rebase.*\nThe change is kept/);
  assert.doesNotMatch(read(dir, STATE), /diabetes/);
  git(dir, "rebase", "--abort");
  assert.doesNotMatch((await opening(t, dir)).prompt, /diabetes/);
  assert.equal(git(dir, "show", `HEAD:${PATH}`), "# Memory\n- Old");
  assert.equal(git(dir, "status", "--porcelain"), "");
});

test("an entry that was rewound is not put back", async (t) => {
  const dir = forked();
  breakSigning(dir);
  await run(t, [calls(append("- Kept")), say("Done")], { dir });
  await run(t, [calls(append("- Wrong")), say("Done")], { dir, sessionId: "s" });
  assert.equal((await gitagent(["rewind", "s", "1", "--yes", "-d", dir])).code, 0);
  mend(dir);
  await opening(t, dir);
  assert.equal(git(dir, "show", `HEAD:${PATH}`), "# Memory\n- Old\n- Kept");
});

test("seeded git commands between saves lose no entry, and repeat none", async (t) => {
  const commands = [
    ["rebase other", "merge other", "cherry-pick other", "bisect start HEAD HEAD~2"],
    ["stash", "reset --hard", "checkout .", "clean -fd", "add -u"],
    ["config commit.gpgsign true", "config commit.gpgsign false"],
  ];
  const waysOut = ["reset --hard", "rebase --abort", "bisect reset"];
  for (let seed = 0; seed < 4; seed++) {
    const { below, pick } = generator(seed);
    const dir = forked();
    git(dir, "config", "gpg.program", "false");
    // Many of them make no sense at that moment, and git refuses those.
    const attempt = (command) => spawnSync("git", command.split(" "), { cwd: dir });
    const facts = [];
    const script = Array.from({ length: 8 }, (_, n) => () => {
      if (below(4) === 0) waysOut.forEach(attempt);
      for (let more = below(3); more > 0; more--) attempt(pick(pick(commands)));
      facts.push(`- Fact ${n}`);
      return calls(append(facts.at(-1)));
    });
    await run(t, [...script, say("Done")], { dir });
    waysOut.forEach(attempt);
    mend(dir);
    await opening(t, dir);
    const kept = git(dir, "show", `HEAD:${PATH}`).split("\n");
    assert.deepEqual(kept.sort(), ["# Memory", ...facts, "- Old"], `seed ${seed}`);
  }
});

const update = ["skill_learner", { action: "update", skill_name: "ship", instructions: "Tag it" }];

test("a learned skill and a photo outlive reset and clean", async (t) => {
  const dir = forked({ ...skill("ship"), ".gitignore": ".latest-*" });
  conflict("rebase")(dir);
  utimesSync(join(put(dir, { [FRAME]: "\0JPEG" }), FRAME), new Date(), Date.now() / 1000 + 600);
  await use(t, dir, update, ["capture_photo", { reason: "Cake" }]);
  git(dir, "rebase", "--abort");
  git(dir, "clean", "-fdq");
  assert.equal(existsSync(join(dir, "memory/photos")), false);
  await opening(t, dir);
  assert.match(git(dir, "show", "HEAD:skills/ship/SKILL.md"), /Tag it$/);
  assert.equal(git(dir, "show", `HEAD:memory/photos/${list(dir, "memory/photos")[0]}`), "\0JPEG");
  assert.match(git(dir, "show", "HEAD:memory/photos/INDEX.md"), /^# Memorable Moments\n\n.*Cake/);
  assert.equal(git(dir, "status", "--porcelain"), "");
});

test("a skill that the user has changed since stays, and the agent's is set aside", async (t) => {
  const dir = forked(skill("ship"));
  conflict("rebase")(dir);
  await use(t, dir, update);
  git(dir, "rebase", "--abort");
  put(dir, skill("ship", "Mine"));
  const [, copy] = (await opening(t, dir)).warnings.join().match(/version is in (\S+)\./);
  assert.match(read(dir, "skills/ship/SKILL.md"), /Mine/);
  assert.match(read(dir, copy), /Tag it/);
  assert.equal(git(dir, "status", "--porcelain"), " M skills/ship/SKILL.md");
});

test("a list that came with the folder writes nothing outside the agent's own files", async (t) => {
  const outside = folder();
  const paths = ["../escaped", ".git/hooks/post-commit", ".env", "link/file", "dangling"];
  const edits = Object.fromEntries(paths.map((path) => [path, { file: "eA==" }]));
  const provenance = { session: "s", model: "m", turn: 1 };
  const changes = [{ subject: "S", provenance, failed_at: [null, 0], edits }];
  const dir = put(agent(), { [STATE]: JSON.stringify({ version: 1, changes }) });
  symlinkSync(outside, join(dir, "link"));
  symlinkSync(join(outside, "new"), join(dir, "dangling"));
  await opening(t, dir);
  for (const path of paths) assert.equal(existsSync(join(dir, path)), false, path);
  assert.equal(git(dir, "log", "--format=%s"), "First");
});

test("a damaged list is named, and is not overwritten", async (t) => {
  const dir = put(agent(), { [STATE]: '{"version":1,"chan' });
  assert.match((await opening(t, dir)).warnings.join(), /uncommitted\.json cannot be read/);
  assert.match((await use(t, dir, append("x")))[0].error, /uncommitted\.json cannot be read/);
  assert.equal(read(dir, STATE), '{"version":1,"chan');
});
