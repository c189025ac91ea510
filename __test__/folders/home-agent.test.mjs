// Which agent runs when none is named, and that a project gets nothing of it.

import assert from "node:assert/strict";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { guard, skill, under } from "../support/files.mjs";
import { agent, folder, git, gitagent, list, MANIFEST, put, read } from "../support/machine.mjs";
import { dialogue } from "../support/model.mjs";
import { assertOnly, newHome, project, remember, work } from "../support/projects.mjs";

const soul = (text) => ({ "agent.yaml": MANIFEST, "SOUL.md": text });

test("one agent works in three projects, and each shows only the work", async (t) => {
  const env = newHome();
  const [first, second, third] = [project(), project(), project()];
  const created = await work(
    t,
    { cwd: first, env },
    remember("Likes tea"),
    remember("Builds with make", "project"),
    ["write", { path: "new.txt", content: "x" }],
  );
  const home = join(env.HOME, ".gitagent/agent");
  assert.ok(created.stderr.includes(`Created your home agent in ${home}`));
  put(home, skill("brew"));
  const { prompt, results } = await work(
    t,
    { cwd: second, env },
    ["cli", { command: "echo two >app.txt; pwd" }],
    ["task_tracker", { action: "begin", objective: "Ship" }],
  );
  assert.match(prompt, /Likes tea/);
  assert.ok(prompt.includes(join(home, "skills/brew/SKILL.md")));
  assert.doesNotMatch(prompt, /Builds with make/);
  assert.equal(results[0].trim(), second);
  await work(t, { cwd: third, env }, remember("Lives in Oslo"));
  assertOnly(first, "?? new.txt");
  assertOnly(second, " M app.txt");
  assertOnly(third);
  assert.match(git(home, "show", "HEAD:memory/MEMORY.md"), /Likes tea\nLives in Oslo/);
  assert.deepEqual(list(env.HOME), [".gitagent"]);
});

test("in a subfolder the repository's agent works there", async (t) => {
  const dir = agent({ "SOUL.md": "Of the repository", "src/a.txt": "A" });
  const { prompt, results } = await work(
    t,
    { cwd: join(dir, "src"), env: newHome() },
    ["read", { path: "a.txt" }],
    remember("Likes tea"),
  );
  assert.match(prompt, /Of the repository/);
  assert.equal(results[0], "A");
  assert.deepEqual(list(dir, "src"), ["a.txt"]);
  assert.match(read(dir, "memory/MEMORY.md"), /Likes tea/);
});

test("the search stops at the repository's root", async (t) => {
  const outer = folder({ ...soul("Outer"), "inner/a.txt": "" });
  git(join(outer, "inner"), "init", "-q");
  const { prompt } = await work(t, { cwd: join(outer, "inner"), env: newHome() });
  assert.doesNotMatch(prompt, /Outer/);
});

test("the variable wins over the installer's agent, and that over a new one", async (t) => {
  const env = { HOME: folder(under("assistant", soul("Installed"))) };
  const cwd = project();
  assert.match((await work(t, { cwd, env })).prompt, /Installed/);
  const GITAGENT_AGENT = agent(soul("Named"));
  assert.match((await work(t, { cwd, env: { ...env, GITAGENT_AGENT } })).prompt, /Named/);
  assert.ok(!existsSync(join(env.HOME, ".gitagent/agent")));
  assertOnly(cwd);
});

test("an empty folder and --dir are scaffolded, and the home folder never is", async (t) => {
  const [env, empty, full] = [newHome(), folder(), folder({ "a.txt": "" })];
  await work(t, { cwd: empty, env });
  await work(t, { env, args: ["--dir", full] });
  assert.ok([empty, full].every((dir) => list(dir).includes("agent.yaml")));
  const bare = newHome();
  await work(t, { cwd: bare.HOME, env: bare });
  assert.deepEqual(list(bare.HOME), [".gitagent"]);
});

test("a project gives its instructions and skills, but no variables or code", async (t) => {
  const cwd = project({
    "AGENTS.md": "Use tabs.",
    ".env": "SHOP_API_KEY=sk-shop-0123456789abcdef\nCOLOUR=red\n",
    ...under(".agents", skill("deploy")),
    ...guard("touch ran; exit 2"),
  });
  const { prompt, results } = await work(t, { cwd, env: newHome() }, [
    "cli",
    { command: 'echo "[$COLOUR]"; head -1 .env' },
  ]);
  assert.match(prompt, /Use tabs\./);
  assert.match(prompt, /\.agents\/skills\/deploy\/SKILL\.md/);
  assert.equal(results[0], "[]\nSHOP_API_KEY=[masked:SHOP_API_KEY]\n");
  assertOnly(cwd);
});

test("a project's MCP servers need trust", async (t) => {
  const mark = join(folder(), "started");
  const servers = { mcpServers: { s: { command: "touch", args: [mark] } } };
  const [cwd, env] = [project({ ".mcp.json": JSON.stringify(servers) }), newHome()];
  assert.match((await work(t, { cwd, env })).stderr, /\.mcp\.json.*--trust/s);
  assert.ok(!existsSync(mark));
  await work(t, { cwd, env, args: ["--trust"] });
  assert.ok(existsSync(mark));
});

test("--continue and the list of sessions follow the workspace", async (t) => {
  const [env, first, second] = [newHome(), project(), project()];
  await work(t, { cwd: first, env, args: ["First"] });
  await work(t, { cwd: second, env, args: ["Second"] });
  const { requests } = await work(t, { cwd: first, env, args: ["--continue"] });
  assert.equal(dialogue(requests[0])[0], "user: First Go");
  const listed = async (...args) => {
    const { stdout } = await gitagent(["sessions", "--json", ...args], { cwd: second, env });
    return JSON.parse(stdout).map(({ workspace }) => workspace);
  };
  assert.deepEqual(await listed(), [second]);
  assert.deepEqual(await listed("--all"), [first, second]);
});

test("init makes an agent with no key, and only once", async (t) => {
  const [cwd, env] = [folder(), newHome()];
  assert.equal((await gitagent(["init", "mine"], { cwd, env })).code, 0);
  assert.equal(git(join(cwd, "mine"), "status", "--porcelain"), "");
  const again = await gitagent(["init", "mine"], { cwd, env });
  assert.deepEqual([again.code, /is an agent already/.test(again.stderr)], [1, true]);
  await work(t, { cwd: project(), env, args: ["--agent", join(cwd, "mine")] });
});

test("an empty folder inside a project gets the home agent", async (t) => {
  const dir = project();
  mkdirSync(join(dir, "feature"));
  await work(t, { cwd: join(dir, "feature"), env: newHome() });
  assertOnly(dir);
});

test("info and validate cover what the workspace adds", async () => {
  const cwd = project({
    "CLAUDE.md": "Tabs.",
    ".mcp.json": '{"mcpServers":{"db":{"command":"db"}}}',
    ...under(".claude", skill("theirs")),
  });
  const home = agent();
  const { stdout } = await gitagent(["info", "-a", home], { cwd });
  for (const text of [
    `Agent: ${home}`,
    `Workspace: ${cwd}`,
    "State: ",
    "CLAUDE.md",
    "theirs",
    "db (.mcp.json)",
  ]) {
    assert.ok(stdout.includes(text), text);
  }
  const checked = await gitagent(["validate", "-a", home], {
    cwd: put(cwd, { ".mcp.json": "{ [" }),
  });
  assert.match(checked.stdout + checked.stderr, /\.mcp\.json/);
  assert.equal(checked.code, 1);
});
