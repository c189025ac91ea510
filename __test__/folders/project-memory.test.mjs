import assert from "node:assert/strict";
import { mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { agent, folder, git, gitagent } from "../support/machine.mjs";
import { assertOnly, project, remember, work } from "../support/projects.mjs";

const FACT = "Builds with make";

async function setUp(t, cwd = project()) {
  const dir = agent();
  const args = ["--agent", dir];
  await work(t, { cwd, args }, remember(FACT, "project"));
  const knows = async (cwd, agent = dir) =>
    (await work(t, { cwd, args: ["--agent", agent] })).prompt.includes(FACT);
  const command = (...words) => gitagent([...words, ...args], { cwd });
  return { dir, cwd, knows, command };
}

function withRemote(url, dir = project()) {
  git(dir, "remote", "add", "origin", url);
  return dir;
}

function named(name) {
  const dir = join(folder(), name);
  renameSync(project(), dir);
  return dir;
}

test("it has a log, blame and forget", async (t) => {
  const { cwd, knows, command } = await setUp(t);
  assert.ok(await knows(cwd));
  const json = async (...words) => JSON.parse((await command("memory", ...words, "--json")).stdout);
  const [change] = await json("log");
  assert.deepEqual([change.isProject, change.added.at(-1)], [true, FACT]);
  const [entry] = await json("blame", "make");
  assert.deepEqual([entry.commit, entry.prompt], [change.commit, "Go"]);
  assert.equal((await command("memory", "forget", "make", "--yes")).code, 0);
  assert.ok(!(await knows(cwd)));
  assertOnly(cwd);
});

test("it is matched by the remote, whatever the login, path or subfolder", async (t) => {
  const { knows } = await setUp(
    t,
    withRemote("https://me:token-0123456789@example.com/acme/app.git"),
  );
  const other = withRemote("git@example.com:acme/app");
  mkdirSync(join(other, "src"));
  assert.ok(await knows(join(other, "src")));
  assert.ok(!(await knows(withRemote("https://example.com/rival/app.git"))));
});

test("with no remote it goes by the path, until the project gains one", async (t) => {
  const { cwd, knows } = await setUp(t, named("app"));
  assert.ok(!(await knows(named("app"))));
  assert.ok(await knows(withRemote("https://example.com/acme/app", cwd)));
  const moved = join(folder(), "moved");
  renameSync(cwd, moved);
  assert.ok(await knows(moved));
});

test("no push carries it, until it is shared", async (t) => {
  const { dir, cwd, knows, command } = await setUp(t, withRemote("https://example.com/acme/app"));
  const remote = folder();
  git(remote, "init", "-q", "--bare", "-b", "main");
  git(dir, "remote", "add", "origin", remote);
  await work(t, { cwd, args: ["--agent", dir] });
  const [later] = JSON.parse((await command("sessions", "--json")).stdout);
  assert.equal((await command("sessions", "push", later.id)).code, 0);
  git(dir, "push", "-q", "--all", "origin");
  assert.match(git(remote, "log", "--all", "-p"), /"type":"setup"/);
  assert.ok(!git(remote, "log", "--all", "-p").includes(FACT));

  assert.equal((await command("memory", "share")).code, 0);
  git(dir, "push", "-q", "origin", "main");
  const copy = folder();
  git(copy, "clone", "-q", remote, ".");
  assert.ok(await knows(withRemote("https://example.com/acme/app"), copy));
  assert.ok(!(await knows(project(), copy)));
});

test("a rewind takes back an entry with the files", async (t) => {
  const [cwd, dir] = [project(), agent()];
  const args = ["--agent", dir];
  await work(t, { cwd, args }, remember(FACT, "project"), remember("Likes tea"), [
    "cli",
    { command: "echo two >app.txt" },
  ]);
  const [{ id }] = JSON.parse((await gitagent(["sessions", "--json", ...args], { cwd })).stdout);
  const rewind = async (target) => {
    const { code, stderr } = await gitagent(["rewind", id, target, "--yes", ...args], { cwd });
    assert.equal(code, 0, stderr);
    return (await work(t, { cwd, args })).prompt;
  };
  assert.doesNotMatch(await rewind("1"), /Builds with make|Likes tea/);
  assertOnly(cwd);
  assert.match(await rewind("--undo"), /Likes tea.*Builds with make/s);
  assertOnly(cwd, " M app.txt");
  assert.equal(git(dir, "status", "--porcelain"), "");
});
