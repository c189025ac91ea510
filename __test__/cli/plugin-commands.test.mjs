import assert from "node:assert/strict";
import { chmodSync, existsSync, statSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { pluginYaml } from "../support/files.mjs";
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

const manifest = (id, version = "1.0.0") =>
  `id: ${id}\nname: ${id}\nversion: ${version}\ndescription: Does ${id}\n`;
const remote = (id) => `file://${repository({ "plugin.yaml": manifest(id) })}`;
const plugin = (dir, ...args) => gitagent(["plugin", ...args], { cwd: dir });
const entries = (dir) => read(dir, "agent.yaml").slice(MANIFEST.length);

async function succeeds(...args) {
  const result = await plugin(...args);
  assert.equal(result.code, 0, result.stderr);
  return result;
}

async function fails(cause, ...args) {
  const { code, stderr } = await plugin(...args);
  assert.match(stderr, cause);
  assert.equal(code, 1);
}

async function states(dir, env) {
  const { stdout } = await gitagent(["plugin", "ls", "--json", "-d", dir], { env });
  return JSON.parse(stdout).map(({ name, scope, state }) => `${name} ${scope} ${state}`);
}

test("bare plugin prints help, and a missing argument is a usage error", async () => {
  assert.match((await succeeds(folder())).stdout, /install[\s\S]*remove[\s\S]*init/);
  assert.equal((await plugin(folder(), "install")).code, 2);
});

test("init makes a plugin and its entry, and commits nothing", async () => {
  const dir = agent();
  await succeeds(folder(), "--dir", dir, "create", "my-tools");
  assert.deepEqual(list(dir, "plugins/my-tools"), [
    "README.md",
    "hooks",
    "plugin.yaml",
    "skills",
    "tools",
  ]);
  assert.equal(entries(dir), "plugins:\n  my-tools:\n    enabled: true\n");
  assert.equal(git(dir, "status", "--porcelain"), " M agent.yaml\n?? plugins/");
  assert.match(
    (await succeeds(dir, "list")).stdout,
    /my-tools +0\.1\.0 +local +enabled +The my-tools/,
  );
  await fails(/already exists/, dir, "init", "my-tools");
  await fails(/kebab/, dir, "init", "My_Tools");
});

test("edits keep comments, layout, CRLF and the BOM, and removing undoes adding", async () => {
  const windows = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;
  const start = "# Mine\nname:   helper # aligned\n\ntools: [cli,  read]\n";
  const entry = (enabled) =>
    `plugins:\n    a:\n        enabled: ${enabled} # why\n        config: {k: 1.10}\n`;
  const dir = folder({
    "agent.yml": windows(start + entry(true)),
    "plugins/a/plugin.yaml": manifest("a"),
  });
  await succeeds(dir, "disable", "a");
  assert.equal(read(dir, "agent.yml"), windows(start + entry(false)));
  await succeeds(dir, "enable", "a");
  await succeeds(dir, "init", "b");
  await succeeds(dir, "rm", "b");
  assert.equal(read(dir, "agent.yml"), windows(start + entry(true)));
  await succeeds(dir, "remove", "a");
  assert.deepEqual([read(dir, "agent.yml"), list(dir, "plugins")], [windows(start), []]);
});

test("an entry is added however the empty map or the short entry is written", async () => {
  for (const written of [
    "plugins:\n",
    "plugins: {}\n",
    "plugins: []\n",
    "plugins:\n  a:\n",
    "plugins:\n  a: false\n",
  ]) {
    const dir = folder({ "agent.yaml": MANIFEST + written });
    assert.match((await succeeds(dir, "enable", "a")).stderr, /No plugin folder is named a/);
    assert.equal(entries(dir), "plugins:\n  a:\n    enabled: true\n", written);
  }
});

test("a manifest that is absent or cannot be edited stops the command before any change", async () => {
  const empty = folder();
  await fails(/no agent\.yaml.*--dir/, empty, "init", "a");
  assert.deepEqual(list(empty), []);
  for (const [text, cause] of [
    ["name: [\n", /agent\.yaml:\d/],
    ["plugins: [b]\n", /`plugins` is not a map/],
    [Buffer.from("name: caf\xe9\n", "latin1"), /UTF-8/],
  ]) {
    const dir = folder({ "agent.yaml": text });
    await fails(cause, dir, "init", "a");
    assert.deepEqual(
      [read(dir, "agent.yaml"), existsSync(join(dir, "plugins"))],
      [`${text}`, false],
    );
  }
});

test("install clones under the given name, and only --force replaces the copy", async () => {
  const [dir, url] = [agent(), remote("a")];
  const copy = () => read(dir, ".gitagent/plugins/mine/plugin.yaml");
  await succeeds(dir, "install", url, "--name", "mine", "--no-enable");
  assert.equal(entries(dir), `plugins:\n  mine:\n    source: ${url}\n    enabled: false\n`);
  assert.equal(git(dir, "status", "--porcelain"), " M agent.yaml");

  git(put(url.slice(7), { "plugin.yaml": manifest("a", "2.0.0") }), "commit", "-qam", "Second");
  assert.match((await succeeds(dir, "install", url, "--name", "mine")).stdout, /--force/);
  await fails(/another source.*--force/, dir, "install", remote("b"), "--name", "mine");
  assert.deepEqual([copy(), await states(dir)], [manifest("a"), ["mine installed enabled"]]);
  await succeeds(dir, "install", url, "--name", "mine", "--force");
  assert.equal(copy(), manifest("a", "2.0.0"));
  await succeeds(dir, "remove", "mine");
  assert.deepEqual([entries(dir), list(dir, ".gitagent/plugins")], ["", []]);
});

test("a failed install leaves the old copy and the manifest, and nothing else", async () => {
  const dir = agent();
  await succeeds(dir, "install", remote("a"), "--name", "a");
  const before = entries(dir);
  for (const [source, cause] of [
    [`file://${folder()}/absent.git`, /could not be fetched/],
    [`file://${repository({ "README.md": "" })}`, /plugin\.yaml: is missing/],
    [folder({ "plugin.yaml": "id: [\n" }), /plugin\.yaml:\d/],
    [folder({ "plugin.yaml": "id: a\n" }), /no `name`/],
    [folder({ "plugin.yaml": `${manifest("a")}engine: ">=99.0.0"\n` }), /needs Gitagent/],
    ["./absent", /neither a folder nor a git URL/],
  ]) {
    await fails(cause, dir, "install", source, "--name", "a", "--force");
  }
  assert.deepEqual([entries(dir), list(dir, ".gitagent/plugins")], [before, ["a"]]);
  assert.equal(read(dir, ".gitagent/plugins/a/plugin.yaml"), manifest("a"));
});

test("an entry's version is fetched for its own source, and dropped for another", async () => {
  const [url, other] = [remote("a"), remote("b")];
  git(url.slice(7), "tag", "v1.0.0");
  git(put(url.slice(7), { "plugin.yaml": manifest("a", "2.0.0") }), "commit", "-qam", "Second");
  const dir = agent({
    "agent.yaml": `${MANIFEST}plugins:\n  a:\n    source: ${url}\n    version: ^1\n`,
  });
  await succeeds(dir, "install", url, "--name", "a");
  assert.equal(read(dir, ".gitagent/plugins/a/plugin.yaml"), manifest("a"));
  await succeeds(dir, "install", other, "--name", "a", "--force");
  assert.equal(entries(dir), `plugins:\n  a:\n    source: ${other}\n    enabled: true\n`);
});

test("a relative repository counts from the working folder", async () => {
  const [dir, cwd] = [agent(), folder()];
  git(cwd, "clone", "--bare", remote("a"), "a.git");
  await succeeds(cwd, "install", "a.git", "-d", dir);
  assert.equal(entries(dir), `plugins:\n  a:\n    source: ${cwd}/a.git\n    enabled: true\n`);
});

test("install copies a folder, with modes and links, but not its history, keys or the agent", async () => {
  const from = repository({
    "plugin.yaml": manifest("a"),
    "hooks/a.sh": "true",
    ".env": "K=1",
    ".env.local": "K=2",
    "demo/agent.yaml": MANIFEST,
  });
  chmodSync(join(from, "hooks/a.sh"), 0o755);
  symlinkSync("a.sh", join(from, "hooks/inside"));
  symlinkSync(`../${basename(folder({ x: "shared" }))}`, join(from, "outside"));
  const dir = join(from, "demo");
  await succeeds(from, "install", ".", "--name", "a", "--dir", "demo");
  assert.deepEqual(list(dir, "plugins/a"), ["hooks", "outside", "plugin.yaml"]);
  assert.equal(statSync(join(dir, "plugins/a/hooks/a.sh")).mode & 0o777, 0o755);
  assert.equal(entries(dir), "plugins:\n  a:\n    enabled: true\n");

  put(from, { "hooks/a.sh": "false" });
  await succeeds(dir, "install", "..", "--name", "a");
  await succeeds(dir, "install", "plugins/a", "--force");
  assert.deepEqual(
    [read(dir, "plugins/a/hooks/inside"), read(dir, "plugins/a/outside/x")],
    ["true", "shared"],
  );
  await succeeds(dir, "install", "..", "--name", "a", "--force");
  assert.deepEqual([read(dir, "plugins/a/hooks/inside"), list(dir, "plugins")], ["false", ["a"]]);
});

test("a name never leaves its folder", async () => {
  const dir = agent({ "memory/MEMORY.md": "# Memory\n", "plugins/a/plugin.yaml": manifest("a") });
  for (const name of ["../memory", "..", ".", "", join(dir, "memory"), "..\\memory"]) {
    await fails(/no plugin's name/, dir, "remove", name);
    await fails(/no plugin's name/, dir, "install", "plugins/a", "--force", "--name", name);
  }
  await fails(/no plugin's name/, dir, "enable", "../memory");
  await fails(/kebab/, dir, "init", "../b");
  assert.equal(git(dir, "status", "--porcelain"), "");
});

test("a plugin is also known by its id, unless that is another's name or several have it", async () => {
  const ids = { short: "long-id", other: "short", one: "twin", two: "twin" };
  const files = Object.entries(ids).map(([name, id]) => [
    `plugins/${name}/plugin.yaml`,
    manifest(id),
  ]);
  const dir = agent(Object.fromEntries(files));
  await succeeds(dir, "enable", "long-id");
  assert.equal(entries(dir), "plugins:\n  short:\n    enabled: true\n");
  await succeeds(dir, "disable", "short");
  assert.equal(entries(dir), "plugins:\n  short:\n    enabled: false\n");
  await fails(/Several plugins have the id twin.*one, two/, dir, "remove", "twin");
  await succeeds(dir, "remove", "long-id");
  assert.deepEqual([entries(dir), list(dir, "plugins")], ["", ["one", "other", "two"]]);
});

test("a local plugin that is removed goes to the trash, which keeps things for 30 days", async () => {
  const stamp = (days) =>
    `${new Date(Date.now() - days * 864e5).toISOString().slice(0, 10).replaceAll("-", "")}-120000-00ff`;
  const [expired, ...kept] = [stamp(34), stamp(2), stamp(28), "0-notes"];
  const dir = agent();
  put(dir, { "plugins/mine/index.ts": "Never committed" });
  for (const name of [expired, ...kept]) put(dir, { [`.gitagent/trash/${name}/file`]: "" });
  await succeeds(dir, "remove", "mine");
  const [newest, ...rest] = list(dir, ".gitagent/trash").reverse();
  assert.deepEqual(rest, kept);
  assert.equal(read(dir, `.gitagent/trash/${newest}/plugins/mine/index.ts`), "Never committed");
});

test("remove spares global plugins and what a link points to", async () => {
  const HOME = folder({ "agent.yaml": MANIFEST, ".gitagent/plugins/g/plugin.yaml": manifest("g") });
  const dir = agent({ "plugins/.keep": "" });
  for (const cwd of [dir, HOME]) {
    const { code, stderr } = await gitagent(["plugin", "rm", "g"], { cwd, env: { HOME } });
    assert.deepEqual([code, /is global/.test(stderr)], [1, true]);
  }
  symlinkSync(join(HOME, ".gitagent/plugins/g"), join(dir, "plugins/link"));
  await succeeds(dir, "rm", "link");
  assert.deepEqual(
    [list(dir, "plugins"), list(HOME, ".gitagent/plugins/g")],
    [[".keep"], ["plugin.yaml"]],
  );
  await fails(/no plugin "absent"/, dir, "rm", "absent");
});

test("a clone that 2.0 named after the repository is listed and removed by its key", async () => {
  const url = remote("a");
  const dir = agent({
    "agent.yaml": `${MANIFEST}plugins:\n  key:\n    source: ${url}\n  later:\n    source: ${url}/b.git\n`,
  });
  git(dir, "clone", "--depth=1", url, `.gitagent/plugins/${basename(url)}`);
  assert.deepEqual(await states(dir), ["key installed enabled", "later null missing"]);
  await succeeds(dir, "rm", "key");
  await succeeds(dir, "rm", "later");
  assert.deepEqual([entries(dir), list(dir, ".gitagent/plugins")], ["", []]);
});

test("list shows all three places, and as enabled only what loads", async () => {
  const HOME = folder({
    ".gitagent/plugins/on/plugin.yaml": manifest("on"),
    ".gitagent/plugins/off/plugin.yaml": manifest("off"),
  });
  const dir = folder({
    "agent.yaml": "plugins:\n  on:\n  off: {enabled: false}\n  broken: {}\n",
    "plugins/on/plugin.yaml": manifest("on"),
    "plugins/broken/plugin.yaml": "id: [\n",
    "plugins/README.md": "",
    ".gitagent/plugins/unnamed/plugin.yaml": manifest("unnamed"),
  });
  assert.deepEqual(await states(dir, { HOME }), [
    "broken local invalid",
    "off global disabled",
    "on local enabled",
    "on global shadowed",
    "unnamed installed disabled",
  ]);
  assert.match((await succeeds(dir, "list")).stderr, /broken: .*plugin\.yaml:\d/);
  assert.deepEqual(await states(folder(), { HOME }), ["off global disabled", "on global disabled"]);
});

test("list follows inheritance and the loader's verdict", async () => {
  const parent = folder({
    "agent.yaml": "plugins:\n  a: {}\n  b: {}\n",
    "plugins/a/plugin.yaml": manifest("a"),
  });
  const dir = folder({
    "agent.yaml": `extends: ${parent}\nplugins:\n  c: {enabled: "no"}\n  d: {config: 3}\n`,
    ...Object.fromEntries(["b", "c", "d"].map((id) => [`plugins/${id}/plugin.yaml`, manifest(id)])),
  });
  assert.deepEqual(await states(dir), [
    "a local enabled",
    "b local enabled",
    "c local disabled",
    "d local invalid",
  ]);
  assert.match((await succeeds(dir, "list")).stderr, /d: .*config/);
});

test("what init and install make loads with no warning", async () => {
  const dir = agent();
  await succeeds(dir, "init", "123");
  await succeeds(dir, "install", remote("a"), "--name", "other");
  const info = JSON.parse((await gitagent(["info", "--json", "-d", dir])).stdout);
  assert.deepEqual([info.plugins.length, info.warnings], [2, []]);
});

test("commands at once lose no entry", async () => {
  const [dir, names] = [agent(), ["a", "b", "c", "d"]];
  await Promise.all(names.map((name) => succeeds(dir, "init", name)));
  assert.deepEqual(
    await states(dir),
    names.map((name) => `${name} local enabled`),
  );
});

test("--force keeps the local copy that it replaces in the trash", async () => {
  const dir = put(agent(), {
    "plugins/crm/plugin.yaml": pluginYaml("crm"),
    "plugins/crm/mine.js": "Unsaved work",
  });
  const source = folder({ "plugin.yaml": pluginYaml("crm") });
  const { code } = await gitagent([
    "plugin",
    "install",
    source,
    "--name",
    "crm",
    "--force",
    "-d",
    dir,
  ]);
  assert.deepEqual([code, list(dir, "plugins/crm")], [0, ["plugin.yaml"]]);
  const [kept] = list(dir, ".gitagent/trash").filter((name) => /^\d/.test(name));
  assert.equal(read(dir, `.gitagent/trash/${kept}/plugins/crm/mine.js`), "Unsaved work");
});
