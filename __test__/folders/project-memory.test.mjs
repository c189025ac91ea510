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

test("sharing keeps what was forgotten, and where each entry came from", async (t) => {
  const { dir, cwd, command } = await setUp(t);
  const place = { cwd, args: ["--agent", dir] };
  await work(t, place, remember("Old port", "project"));
  await command("memory", "forget", "Old port", "--yes");
  assert.equal((await command("memory", "share")).code, 0);
  await work(t, place, remember("Old port", "project"));
  assert.doesNotMatch(git(dir, "log", "-p") + (await work(t, place)).prompt, /Old port/);
  const blamed = JSON.parse((await command("memory", "blame", FACT, "--json")).stdout);
  assert.deepEqual(
    blamed.map(({ prompt, path }) => [prompt, path.split("/")[1]]),
    [["Go", "projects"]],
  );
  assert.equal(git(dir, "status", "--porcelain"), "");
  assert.match((await command("memory", "share")).stderr, /already/);
});

test("a work tree has it, and it joins that of a remote's other clone", async (t) => {
  const { dir, cwd, knows } = await setUp(t);
  const tree = join(folder(), "tree");
  git(cwd, "worktree", "add", "-q", tree);
  assert.ok(await knows(tree));
  const [url, args] = ["https://example.com/acme/app", ["--agent", dir]];
  await work(t, { cwd: withRemote(url), args }, remember("Port 80", "project"));
  assert.match(
    (await work(t, { cwd: withRemote(url, cwd), args })).prompt,
    /Port 80\nBuilds with make/,
  );
});

test("a new project with a remote does not take over the memory of its path", async (t) => {
  const { cwd, knows } = await setUp(t);
  const away = join(folder(), "away");
  renameSync(cwd, away);
  renameSync(withRemote("https://example.com/rival/app"), cwd);
  assert.ok(!(await knows(cwd)));
  renameSync(cwd, join(folder(), "gone"));
  renameSync(away, cwd);
  assert.ok(await knows(cwd));
});
