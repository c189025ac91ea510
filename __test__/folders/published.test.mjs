// Somebody else's agent, run by URL or forked.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { commit, guard, scriptTool, skill } from "../support/files.mjs";
import { agent, folder, git, gitagent, list, read } from "../support/machine.mjs";
import { call, say, serveModel, toolNames } from "../support/model.mjs";
import { assertOnly, newHome, project, remember, work } from "../support/projects.mjs";
import { run } from "../support/run.mjs";
import { listen } from "../support/servers.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

function publish() {
  const dir = agent({
    "RULES.md": "Version two. Follow knowledge/style.md.",
    "knowledge/style.md": "Short lines.",
    "memory/MEMORY.md": "# Memory\nFrom the author\n",
    ...skill("review"),
    ...scriptTool("lint", 'pwd; cat "$GITAGENT_AGENT_DIR/knowledge/style.md"'),
    ...guard(`grep -q forbidden && echo '{"action":"block","reason":"No"}' || true`),
  });
  git(dir, "tag", "v2");
  commit(dir, { "RULES.md": "Version three." });
  return { dir, url: pathToFileURL(dir).href };
}

test("a version of it runs on this project, and its paths resolve", async (t) => {
  const [{ url }, cwd, env] = [publish(), project(), newHome()];
  const args = ["--agent", `${url}#v2`, "--trust"];
  const { prompt, results } = await work(
    t,
    { cwd, env, args },
    ["read", { path: "knowledge/style.md" }],
    ["lint", {}],
    ["cli", { command: "echo forbidden" }],
    ["read", { path: "app.txt" }],
  );
  assert.match(prompt, /Version two/);
  assert.ok(existsSync(prompt.match(/\/\S+\/skills\/review\/SKILL\.md/)[0]));
  assert.match(results[0], /^Short lines\.\n\n\[The workspace has no knowledge/);
  assert.equal(results[1], `${cwd}\nShort lines.`);
  assert.match(results[2], /blocked by hook: No/);
  assert.equal(results[3], "one\n");
  assertOnly(cwd);
});

test("it runs from a server of static files, which has no shallow clones", async (t) => {
  const { dir } = publish();
  git(dir, "update-server-info");
  const server = createServer((request, response) => {
    const file = join(dir, ".git", request.url.replace(/^\/agent\.git|\?.*/g, ""));
    if (existsSync(file)) response.end(readFileSync(file));
    else response.writeHead(404).end();
  });
  const url = `http://127.0.0.1:${await listen(t, server)}/agent.git`;
  for (const [version, rules] of [
    ["", /Version three/],
    ["#v2", /Version two/],
    [`#${git(dir, "rev-parse", "v2")}`, /Version two/],
  ]) {
    const place = { cwd: project(), env: newHome(), args: ["-a", url + version] };
    assert.match((await work(t, place)).prompt, rules);
  }
});

test("its code runs only once it is trusted", NEEDS_TERMINAL, async (t) => {
  const [{ url }, cwd, env] = [publish(), project(), newHome()];
  const offered = async () =>
    toolNames((await work(t, { cwd, env, args: ["-a", url] })).requests[0]).includes("lint");
  assert.equal(await offered(), false);
  const { model } = await serveModel(t, [say("Done")]);
  const terminal = inTerminal(t, ["-a", url, "-m", model, "Go"], { cwd, env });
  await terminal.when(url);
  await terminal.when("Trust it? [y/N]", "y\r");
  assert.equal((await terminal.ended).code, 0);
  assert.equal(await offered(), true);
});

test("the SDK trusts it only when told to", async (t) => {
  const options = { agent: publish().url, cwd: project(), stateDir: folder() };
  for (const trust of [undefined, true]) {
    const { requests } = await run(t, [say("Done")], { ...options, trust });
    assert.equal(toolNames(requests[0]).includes("lint"), Boolean(trust));
  }
});

test("what it learns outlasts an update, and never reaches its author", async (t) => {
  const [{ dir, url }, cwd, env] = [publish(), project(), newHome()];
  const place = { cwd, env, args: ["-a", url, "--trust"] };
  await work(t, place, remember("Likes tea"));
  commit(dir, { "RULES.md": "Version four.", "memory/MEMORY.md": "# Memory\nNews\n" });
  assert.match((await work(t, place)).prompt, /Version three/);
  assert.equal((await gitagent(["update", "-a", url], { cwd, env })).code, 0);
  const { prompt } = await work(t, place);
  for (const text of ["Version four", "Likes tea", "News"]) assert.ok(prompt.includes(text), text);
  assert.doesNotMatch(prompt, /From the author/);
  assert.doesNotMatch(git(dir, "log", "--all", "-p"), /Likes tea/);
  assert.match((await gitagent(["memory", "log", "-a", url], { cwd, env })).stdout, /Likes tea/);
});

test("a fork has the history and an upstream, and no origin to push to", async (t) => {
  const [{ dir, url }, cwd, env] = [publish(), folder(), newHome()];
  assert.equal((await gitagent(["init", "mine", "--from", url], { cwd, env })).code, 0);
  const mine = join(cwd, "mine");
  assert.equal(git(mine, "log", "--format=%H"), git(dir, "log", "--format=%H"));
  assert.deepEqual(
    [git(mine, "remote"), git(mine, "remote", "get-url", "upstream")],
    ["upstream", url],
  );
  assert.equal((await gitagent(["init", "old", "--from", `${url}#v2`], { cwd, env })).code, 0);
  assert.match(read(cwd, "old/RULES.md"), /Version two/);
  const old = join(cwd, "old");
  await run(t, [call(...remember("Likes tea")), say("Done")], { agent: old, cwd: project() });
  assert.match(git(old, "show", `${git(old, "branch", "--show-current")}:memory/MEMORY.md`), /tea/);
});

test("a fork of a version tracks that branch, or none", async () => {
  const [{ dir, url }, cwd] = [publish(), folder()];
  git(dir, "branch", "stable", "v2");
  for (const [name, version, tracked] of [
    ["tag", "v2", ""],
    ["commit", git(dir, "rev-parse", "v2"), ""],
    ["branch", "stable", "refs/remotes/upstream/stable"],
  ]) {
    assert.equal((await gitagent(["init", name, "--from", `${url}#${version}`], { cwd })).code, 0);
    assert.equal(git(join(cwd, name), "branch", "--format=%(upstream)"), tracked);
  }
});

test("a fetch that fails leaves no folder, and keeps the versions that are there", async (t) => {
  const [{ url }, cwd, env] = [publish(), project(), newHome()];
  const agents = join(env.HOME, ".gitagent/agents");
  const fail = async (...args) => {
    const { code, stderr } = await gitagent([...args, "-a", `${url}#v9`], { cwd, env });
    assert.match(stderr, /could not be fetched/);
    assert.equal(code, 1);
  };
  for (const command of ["update", "Hello"]) {
    await fail(command);
    assert.deepEqual(list(agents), []);
  }
  await work(t, { cwd, env, args: ["-a", url] });
  await fail("update");
  assert.equal(list(join(agents, list(agents)[0], "fetched")).length, 1);
});

test("a fork that fails leaves nothing", async () => {
  const cwd = folder();
  for (const [from, cause] of [
    [`${publish().url}#v9`, /could not be forked/],
    ["file:///nowhere/agent.git", /could not be forked/],
    [project(), /no agent\.yaml/],
  ]) {
    const { code, stderr } = await gitagent(["init", "mine", "--from", from], { cwd });
    assert.match(stderr, cause);
    assert.deepEqual([code, list(cwd)], [1, []]);
  }
});
