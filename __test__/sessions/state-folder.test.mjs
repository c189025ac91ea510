// `.gitagent/` under the git commands that sweep a working tree.

import assert from "node:assert/strict";
import { cpSync, existsSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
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
} from "../support/machine.mjs";
import { call, say } from "../support/model.mjs";
import { contents, run } from "../support/run.mjs";

const AUDITED = `${MANIFEST}compliance:\n  recordkeeping:\n    audit_logging: true\n`;
const JOURNAL = ".gitagent/sessions/s.jsonl";
const has = (dir, path) => existsSync(join(dir, path));
const command = (t, dir, line, options = { sessionId: "s" }) =>
  run(t, [call("cli", { command: line }), say("Done")], { dir, ...options });

function assertOutOfSight(dir) {
  assert.doesNotMatch(git(dir, "status", "--porcelain", "-uall"), /\.gitagent/);
  git(dir, "add", "-A");
  assert.doesNotMatch(git(dir, "ls-files"), /\.gitagent/);
}

const LAYOUTS = {
  "the top of a repository": () => agent({ "agent.yaml": AUDITED }),
  "a subfolder": () => join(repository({ "bots/a/agent.yaml": AUDITED }), "bots/a"),
  "a linked worktree": () => {
    const linked = join(folder(), "linked");
    git(agent({ "agent.yaml": AUDITED }), "worktree", "add", "-q", linked);
    return linked;
  },
  "a submodule": () => {
    const outer = repository({});
    const source = agent({ "agent.yaml": AUDITED });
    git(outer, "-c", "protocol.file.allow=always", "submodule", "add", "-q", source, "bot");
    return join(outer, "bot");
  },
  "a folder whose state an earlier release made": () =>
    put(agent({ "agent.yaml": AUDITED, ".gitignore": ".gitagent/\n!keep.log\n" }), {
      ".gitagent/state.json": "{}",
    }),
};

for (const [name, make] of Object.entries(LAYOUTS)) {
  test(`in ${name}, records outlive git clean, and a rewind undoes it`, async (t) => {
    const dir = put(make(), { "draft.txt": "only copy" });
    const { messages } = await command(t, dir, "git clean -fdx");
    assert.deepEqual([contents(messages, "warning"), has(dir, "draft.txt")], [[], false]);
    git(dir, "clean", "-fdx");
    assert.equal(git(dir, "status", "--porcelain"), "");
    assert.equal((await gitagent(["audit", "verify", "-d", dir])).code, 0);
    assert.match(read(dir, ".gitagent/audit.jsonl"), /git clean/);
    await gitagent(["rewind", "s", "1", "-y", "-d", dir]);
    assert.equal(read(dir, "draft.txt"), "only copy");
    assertOutOfSight(dir);
  });
}

test("git stash -a in mid-run leaves the journal whole and private", async (t) => {
  const dir = put(agent(), { "draft.txt": "draft" });
  await command(t, dir, "git stash -a -q && git ls-tree -r --name-only stash^3 >../in-stash");
  assert.equal(read(dir, "../in-stash"), "draft.txt\n");
  git(dir, "stash", "pop");
  assert.match(read(dir, JOURNAL), /"type":"end"}\n$/);
  assert.equal(statSync(join(dir, JOURNAL)).mode & 0o777, 0o600);
});

test("a folder that becomes a repository is clean at once, and protected from then on", async (t) => {
  const byUser = folder({ "agent.yaml": MANIFEST });
  await command(t, byUser, "sh -c true");
  git(byUser, "init", "-q");
  assertOutOfSight(byUser);
  await run(t, [say("Done")], { dir: byUser });

  const byModel = folder({ "agent.yaml": MANIFEST });
  await command(t, byModel, "git init -q");
  for (const dir of [byUser, byModel]) {
    assertOutOfSight(dir);
    git(dir, "clean", "-fdx");
    assert.ok(has(dir, JOURNAL));
  }
});

test("the state stays out of a repository that is started afresh, or that it is copied to", async (t) => {
  const dir = agent();
  await command(t, dir, "sh -c true");
  const moved = join(folder(), "moved");
  renameSync(dir, moved);
  git(moved, "clean", "-fdx");
  assert.ok(has(moved, JOURNAL));

  rmSync(join(moved, ".git"), { recursive: true });
  const other = repository({});
  cpSync(moved, join(other, "bot"), { recursive: true });
  assertOutOfSight(other);
  git(moved, "init", "-q");
  assertOutOfSight(moved);
});

test("sessions side by side add one line to the exclude file, after the user's own", async (t) => {
  const dir = put(agent(), { ".git/info/exclude": "mine" });
  await Promise.all(Array.from({ length: 8 }, () => run(t, [say("Done")], { dir })));
  assert.equal(read(dir, ".git/info/exclude"), "mine\n.gitagent/\n");
});

test("where git must look inside the folder, sessions survive and a warning gives the cure", async (t) => {
  for (const [files, cure] of [
    [{ ".gitagent/state.json": "{}" }, /git rm -r --cached \.gitagent/],
    [{ ".gitignore": "*\n!*/\n!*.yaml\n!.gitignore\n" }, /Add the line \.gitagent\//],
  ]) {
    const dir = agent(files);
    const { messages } = await command(t, dir, "sh -c true");
    assert.match(contents(messages, "warning").join(), cure);
    assert.doesNotMatch(git(dir, "status", "--porcelain"), /\?\?/);
    git(dir, "add", "-A");
    git(dir, "clean", "-fdx");
    assert.ok(has(dir, JOURNAL) && list(dir, ".gitagent/snapshots").includes("v1"));
  }
});
