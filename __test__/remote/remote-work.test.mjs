// What is pushed, what is kept and what never leaves. Repo mode and e2b have the same rules.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test as anyTest } from "node:test";
import { query } from "@open-gitagent/gitagent";
import { NEEDS_E2B, serveE2b, serveRemote, TOKEN } from "../support/e2b.mjs";
import { agent, folder, git, list, MANIFEST, read, setEnv } from "../support/machine.mjs";
import { call, say, serveModel } from "../support/model.mjs";
import { collect, contents } from "../support/run.mjs";

const AGENT = { "agent.yaml": MANIFEST, "memory/MEMORY.md": "# Memory\n" };
const KEY = "sk-live-0123456789abcdef";
/**
 * `save` commits all that is not ignored. Each session has its own author. Otherwise two of them
 * could make the same commit within a second, and the second would have nothing to push.
 */
const prelude = () => `export GIT_AUTHOR_NAME=${randomUUID()} GIT_AUTHOR_EMAIL=a@b
  export GIT_COMMITTER_NAME=A GIT_COMMITTER_EMAIL=a@b
  save() { git add -A; git commit -qm "$1"; }\n`;

const MODES = {
  "repo mode": {
    options: (url) => ({ repo: { url, token: TOKEN } }),
    kept: (told) =>
      told.match(/(\/\S+) is kept|(?:It|That work) is in (\/\S+)[.;]/)?.findLast(Boolean),
  },
  e2b: {
    ...NEEDS_E2B,
    options: (url) => ({ dir: agent(), sandbox: { repository: url, token: TOKEN } }),
    kept(told) {
      const [, archive] = told.match(/saved as (\S+\.tar\.gz)/) ?? [];
      const dir = folder();
      execFileSync("tar", ["-xzf", archive, "-C", dir]);
      return join(dir, "project");
    },
  },
};

async function setUp(t, mode, files) {
  const [remote, e2b, temp] = [await serveRemote(t, files), await serveE2b(t), folder()];
  setEnv(t, { ...e2b.env, TMPDIR: temp });
  const branches = () => git(remote.dir, "branch", "--format=%(refname:short)").split("\n");
  async function after(command) {
    const work = command ? [call("cli", { command: prelude() + command })] : [];
    const { model } = await serveModel(t, [...work, say("Done")]);
    const messages = await collect(query({ prompt: "Go", model, ...mode.options(remote.url) }));
    const { branch } = messages[0].metadata.repo ?? messages[0].metadata.sandbox;
    const [errors, warnings] = ["error", "warning"].map((kind) => contents(messages, kind).join());
    const paths = () => git(remote.dir, "ls-tree", "-r", "--name-only", branch).split("\n");
    return {
      errors,
      warnings,
      branch,
      /** The pushed branch's files, without the agent's own. */
      pushed: branches().includes(branch) ? paths().filter((path) => !(path in AGENT)) : undefined,
      kept: () => mode.kept(errors + warnings),
    };
  }
  return { ...remote, ...e2b, url: remote.url, temp, branches, after };
}

for (const [name, mode] of Object.entries(MODES)) {
  const test = (title, files, body) =>
    anyTest(`${name}: ${title}`, { skip: mode.skip }, async (t) => {
      const remote = await setUp(t, mode, { ...AGENT, ...files });
      await body(remote, t);
      assert.ok(remote.vms.every((vm) => !vm.isRunning));
    });

  test("when the last commit fails, the others are pushed and the rest is kept", {}, async ({
    after,
  }) => {
    const nested = await after("touch a; save A; touch b; git init -q app; echo x >app/x");
    assert.match(nested.errors, /could not be committed.*app/);
    assert.deepEqual([nested.pushed, read(nested.kept(), "app/x")], [["a", "b"], "x\n"]);

    const locked = await after("touch a; save A; echo b >b; touch .git/index.lock");
    assert.match(locked.errors, /could not be committed.*index\.lock/);
    assert.deepEqual([locked.pushed, read(locked.kept(), "b")], [["a"], "b\n"]);

    const conflict = await after(`git switch -qc side; echo 1 >a; save One; git switch -q -
      echo 2 >a; save Two; git merge side`);
    assert.match(conflict.errors, /conflicts that are not resolved/);
    assert.deepEqual(conflict.pushed, ["a"]);
    assert.match(read(conflict.kept(), "a"), /^<<<<<<< /);
  });

  test("work that the branch does not carry is kept, and named", {
    ".gitignore": "out/\n",
  }, async ({ after }) => {
    for (const [command, named, look] of [
      [
        "git switch -qc feat; echo x >x; save X; git switch -q -",
        "the branch feat",
        (dir) => git(dir, "show", "feat:x"),
      ],
      ["echo x >x; git stash -qu", "a stash", (dir) => git(dir, "show", "stash^3:x")],
      [
        "git init -q in; cd in; echo x >x; save X; cd ..",
        "in/",
        (dir) => git(join(dir, "in"), "show", "HEAD:x"),
      ],
      ["mkdir out; echo x >out/x", "out/", (dir) => read(dir, "out/x").trim()],
      ["echo x >.env.production", ".env.production", (dir) => read(dir, ".env.production").trim()],
    ]) {
      const { errors, warnings, pushed, kept } = await after(`${command}; touch a`);
      assert.deepEqual([errors, pushed, look(kept())], ["", [".gitignore", "a"], "x"], command);
      assert.ok(warnings.endsWith(`work that is not pushed: ${named}`), warnings);
    }
  });

  test("files under a submodule's path are kept", {}, async ({ after, dir, temp }) => {
    const source = folder();
    git(source, "clone", "-q", dir, ".");
    git(source, "update-index", "--add", "--cacheinfo", `160000,${"1".repeat(40)},lib`);
    git(source, "-c", "user.name=A", "-c", "user.email=a@b", "commit", "-qm", "Add a submodule");
    git(source, "push", "-q");
    const untouched = await after("touch a");
    assert.deepEqual([untouched.warnings, untouched.pushed, list(temp)], ["", ["a", "lib"], []]);

    const { warnings, kept } = await after("echo fixed >lib/fix.txt");
    assert.match(warnings, /not pushed: the files in the submodule lib$/);
    assert.equal(read(kept(), "lib/fix.txt"), "fixed\n");
  });

  test("installed packages and caches are no work", {
    ".gitignore": "node_modules\n*.pyc\n",
  }, async ({ after, temp }) => {
    const { warnings, pushed } = await after(`mkdir -p node_modules/p src/__pycache__
      touch node_modules/p/index.js src/__pycache__/a.pyc a`);
    assert.deepEqual([warnings, pushed, list(temp)], ["", [".gitignore", "a"], []]);
  });

  test("a .env is not committed, staged or not", { ".env.development": "PORT=1\n" }, async ({
    after,
    dir,
  }) => {
    for (const rest of ["git add -A", "save All", "git add -f .env; rm .git/info/exclude"]) {
      const { errors, pushed, branch } = await after(
        `echo KEY=s >.env; touch a .env.example; echo PORT=2 >.env.development; ${rest}`,
      );
      assert.deepEqual([errors, pushed], ["", [".env.development", ".env.example", "a"]], rest);
      assert.equal(git(dir, "show", `${branch}:.env.development`), "PORT=2");
    }
  });

  test("no commit that holds a .env is pushed", { ".env": "A=1\n" }, async ({
    after,
    branches,
  }) => {
    for (const [command, file] of [
      ["mkdir 'a b'; echo KEY=s >'a b/.ENV'; git add -f 'a b'; save Env", "a b/.ENV"],
      ["echo KEY=s >.env.staging; save Env", ".env.staging"],
      [
        `git switch -qc side; echo 1 >a; save One; git switch -q -; echo 2 >a; save Two
        git merge side; echo 3 >a; echo KEY=s >>.env; git commit -qam Merge`,
        ".env",
      ],
      [
        `git switch -qc side; echo KEY=s >.env.local; git add -f .env.local; save Add
        git rm -q .env.local; save Remove; git switch -q -; git merge -q --no-ff -m Merge side`,
        ".env.local",
      ],
      [
        `echo KEY=s >.env; save Env; git init -q --bare ../fork.git; git remote set-url origin ../fork.git
        git -C ../fork.git config receive.shallowUpdate true; git push -q origin HEAD:other`,
        ".env",
      ],
    ]) {
      const { errors, branch } = await after(command);
      assert.ok(errors.includes(`holds a .env or .gitagent/ file (${file})`), errors);
      assert.equal(
        git(errors.match(/on that branch in (\S+)\. /)[1], "cat-file", "-t", branch),
        "commit",
      );
      assert.deepEqual(branches(), ["main"]);
    }
  });

  test("a known secret is not pushed in any other file", {}, async ({ after, branches }, t) => {
    setEnv(t, { DEPLOY_TOKEN: "deploy-0123456789" });
    for (const [command, place] of [
      [
        `echo API_KEY=${KEY} >.env; cp .env env.bak`,
        /env\.bak holds the value of the secret API_KEY/,
      ],
      [
        "printf '\\0deploy-%s' 0123456789 >a.bin; save Add; rm a.bin",
        /a\.bin holds .* DEPLOY_TOKEN/,
      ],
      ['touch a; save "Use deploy-$(echo 0123456789)"', /\w{7} holds .* DEPLOY_TOKEN/],
    ]) {
      const { errors } = await after(command);
      assert.match(errors, place);
      assert.doesNotMatch(errors, /0123456789/);
      assert.deepEqual(branches(), ["main"]);
    }
  });

  test("a value that the remote has already is no leak", {
    ".env.example": `API_KEY=${KEY}\n`,
  }, async ({ after }) => {
    const { errors, pushed } = await after(
      "cp .env.example .env; (cat .env; echo more) >compose.yaml",
    );
    assert.deepEqual([errors, pushed], ["", [".env.example", "compose.yaml"]]);
  });

  test("work under another name is pushed, and work off the branch is an error", {}, async ({
    after,
  }) => {
    const renamed = await after("git branch -m mine; touch a");
    assert.deepEqual([renamed.errors, renamed.warnings, renamed.pushed], ["", "", ["a"]]);

    const left = await after("touch a; save A; git switch -q --detach HEAD~; echo b >b");
    assert.match(left.errors, /the agent had left it/);
    assert.deepEqual([left.pushed, read(left.kept(), "b")], [["a"], "b\n"]);
  });
}

anyTest("repo mode: a branch that holds only a scaffold is not pushed", async (t) => {
  const { after, branches, temp } = await setUp(t, MODES["repo mode"], { "notes.txt": "" });
  const asked = await after();
  assert.deepEqual([asked.errors, asked.warnings, branches(), list(temp)], ["", "", ["main"], []]);

  const aside = await after("git switch -qc feat; touch x; save X; git switch -q -");
  assert.deepEqual([aside.pushed, existsSync(aside.kept())], [undefined, true]);

  const amended = await after("touch a; git add a; git commit -q --amend --no-edit");
  assert.deepEqual(amended.pushed, ["a", "notes.txt"]);
});
