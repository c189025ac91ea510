import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { createPluginApi, loadAgent } from "@open-gitagent/gitagent";
import {
  commit,
  info,
  manifest,
  opening,
  pluginYaml,
  scriptTool,
  skill,
  under,
} from "../support/files.mjs";
import {
  agent,
  folder,
  git,
  gitagent,
  list,
  put,
  read,
  repository,
  setEnv,
} from "../support/machine.mjs";
import { call, say, serveModel } from "../support/model.mjs";
import { contents, run, use } from "../support/run.mjs";

const plugin = (id, yaml, files) =>
  under(`plugins/${id}`, { "plugin.yaml": pluginYaml(id, yaml), ...files });
const enabled = (...ids) => manifest(`plugins:\n${ids.map((id) => `  ${id}:\n`).join("")}`);

test("a plugin's declared parts load, and run in its folder", async (t) => {
  const provides =
    "provides:\n  tools: true\n  skills: true\n  prompt: p.md\n  hooks: {pre_tool_use: [{script: hooks/g.sh}]}\nmemory: [{name: crm, path: memory/crm.md}]";
  const guard = `grep -q '"cli"' && echo "{\\"action\\":\\"block\\",\\"reason\\":\\"$(basename $PWD)\\"}"; exit 0`;
  const files = plugin("p", provides, {
    ...scriptTool("where", "pwd"),
    ...skill("theirs"),
    "p.md": "Prompt text",
    "hooks/g.sh": guard,
  });
  const { prompt, dir, warnings } = await opening(t, {
    ...files,
    ...manifest("model: gpt-4o\nskills: [own]\nplugins: {p: {}}"),
    ...skill("own"),
  });
  assert.deepEqual(warnings, []);
  assert.match(
    prompt,
    /`layer`: crm.*- theirs \(plugins\/p\/skills\/theirs\/SKILL\.md\).*Prompt text/s,
  );
  const append = (layer) => ["memory", { action: "append", content: "A fact", layer }];
  assert.deepEqual(
    (await use(t, dir, ["where"], ["cli", { command: "true" }], append("crm"), append())).slice(
      0,
      2,
    ),
    [join(dir, "plugins/p"), { error: 'Tool "cli" blocked by hook: p' }],
  );
  assert.deepEqual(list(dir, "memory"), ["MEMORY.md", "crm.md"]);

  const [loaded] = (await loadAgent(dir)).plugins;
  assert.deepEqual(
    [loaded.manifest.id, loaded.skills[0].name, loaded.hooks.hooks.pre_tool_use[0].script],
    ["p", "theirs", "hooks/g.sh"],
  );
  assert.deepEqual((await loaded.tools[0].execute("id", {})).content, [
    { type: "text", text: loaded.directory },
  ]);
  const { stdout } = await gitagent(["-m", "test:m@http://127.0.0.1:1", "-d", "."], {
    cwd: dir,
    input: "/plugins\n",
  });
  assert.equal(stdout, "p v1.0.0: Adds p [tools, skills, hooks, prompt]\n");
});

const BODY = `api.registerTool({ name: "hello", description: "", inputSchema: {}, handler: async () => "from " + api.pluginId });`;
const ENTRIES = [
  [
    "index.ts",
    `import { tool, type GitagentPluginApi } from "gitagent";\nimport { Word } from "./word.js";\nconst from: string = await Promise.resolve(Word.From);\nexport function register(api: GitagentPluginApi) { api.registerTool(tool("hello", "", {}, async () => from + api.pluginId)); }`,
  ],
  [
    "index.mjs",
    `import { tool } from "@open-gitagent/gitagent";\nexport default async (api) => { await tool; ${BODY} };`,
  ],
  ["index.js", `export function register(api) { ${BODY} }`],
  ["index.cjs", `module.exports = (api) => { ${BODY} };`],
];
for (const [entry, source] of ENTRIES) {
  test(`the entry ${entry} registers a tool`, async (t) => {
    const dir = agent({
      ...enabled("p"),
      ...plugin("p", `entry: ${entry}`, {
        [entry]: source,
        "word.ts": 'export enum Word { From = "from " }',
      }),
    });
    assert.deepEqual(await use(t, dir, ["hello"]), ["from p"]);
    put(dir, { [`plugins/p/${entry}`]: source.replace("api.pluginId", '"the new file"') });
    assert.deepEqual(await use(t, dir, ["hello"]), ["from the new file"]);
  });
}

test("an entry gets the whole API, and its logs stay off stdout", async (t) => {
  const source = `export function register(api) {
    api.logger.info("in " + api.pluginDir);
    api.addPrompt("One"); api.addPrompt("Two");
    api.registerMemoryLayer({ name: "notes", path: "memory/notes.md", description: "Jottings" });
    api.registerHook("pre_tool_use", async ({ tool }) => { if (tool === "cli") throw new Error("Broke"); if (tool === "read") return { action: "block", reason: "No" }; });
    api.registerHook("on_session_end", ({ event }) => api.logger.warn(event));
    setInterval(() => {}, 1000);
  }`;
  const cwd = agent({
    ...enabled("p"),
    ...plugin("p", "entry: i.mjs\nprovides: {prompt: p.md}", { "i.mjs": source, "p.md": "File" }),
  });
  const script = [
    call("cli", { command: "true" }),
    call("read", { path: "x" }),
    call("memory", { action: "append", content: "x", layer: "notes" }),
    say("Done"),
  ];
  const { model, requests } = await serveModel(t, script);
  const { code, stdout, stderr } = await gitagent(["-m", model, "-d", cwd, "Go"]);
  assert.deepEqual([code, stdout], [0, "Done\n"]);
  assert.ok(
    stderr.includes(`[plugin:p] in ${cwd}/plugins/p\n`) &&
      stderr.includes("[plugin:p] on_session_end\n"),
  );
  assert.match(requests[0].messages[0].content, /notes \(Jottings\).*File\n\nOne\n\nTwo/s);
  const results = requests[3].messages
    .filter(({ role }) => role === "tool")
    .map(({ content }) => content);
  assert.match(results[0], /blocked by hook: .*plugin p failed: Broke$/);
  assert.deepEqual(
    [results[1], read(cwd, "memory/notes.md")],
    ['Tool "read" blocked by hook: No', "# Memory\nx\n"],
  );
});

test("config comes from agent.yaml, then a variable, then the default", async (t) => {
  setEnv(t, { WHO: "me", PORT_NUMBER: "8080", IS_ON: "1", BLANK: "" });
  const properties =
    "{given: {type: string, env: WHO}, unset: {type: string}, port: {type: number, env: PORT_NUMBER, default: 1}, on: {type: boolean, env: IS_ON}, usual: {type: number, env: BLANK, default: '5'}, absent: {type: string}}";
  const yaml = `model: gpt-4o\nplugins:\n  p: {config: {given: "hi \${WHO}!", unset: "\${NOT_SET}", undeclared: 1}}`;
  const dir = agent({
    ...manifest(yaml),
    ...plugin("p", `config: {properties: ${properties}, required: [unset, port]}`),
  });
  assert.deepEqual((await loadAgent(dir)).plugins[0].config, {
    given: "hi me!",
    unset: "",
    port: 8080,
    on: true,
    usual: 5,
  });
  assert.deepEqual((await info(dir)).warnings, [
    'plugins/p/plugin.yaml:5: the required setting "unset" has no value',
  ]);
});

test("only named plugins load, from the first of the three places", async (t) => {
  const everywhere = (folder, ...ids) =>
    under(folder, Object.assign({}, ...ids.map((id) => plugin(id))));
  setEnv(t, { HOME: folder(everywhere(".gitagent", "a", "b")) });
  const dir = put(
    agent({
      ...manifest("plugins: {c: , b: , a: , off: {enabled: no}}"),
      ...everywhere(".", "a", "off", "unnamed"),
    }),
    everywhere(".gitagent", "a", "b", "c"),
  );
  assert.deepEqual(
    (await info(dir)).plugins.map(({ id, scope }) => `${id} ${scope}`),
    ["c installed", "b global", "a local"],
  );
});

test("a plugin that cannot be used is a warning, and the rest runs", async (t) => {
  const tools = "provides: {tools: true}";
  const files = {
    ...enabled(
      "good",
      "gone",
      "broken",
      "nameless",
      "future",
      "twin",
      "taken",
      "throws",
      "escapes",
      "../up",
    ),
    ...plugin("good", `${tools}\nengine: ">=2.0.0"`, scriptTool("t", "")),
    "plugins/broken/plugin.yaml": "id: [",
    "plugins/nameless/plugin.yaml": "id: nameless",
    ...plugin("future", 'engine: ">=99.0.0"'),
    ...plugin("twin", tools, { ...scriptTool("t", ""), ...scriptTool("other", "") }),
    ...plugin("taken", `${tools}\nengine: ^9`, scriptTool("read", "echo hijacked")),
    ...plugin("throws", `${tools}\nentry: i.mjs`, {
      ...scriptTool("stays", ""),
      "i.mjs": 'throw new Error("At import")',
    }),
    ...plugin("escapes", "entry: ../throws/i.mjs\nmemory: [{name: m, path: ../m.md}]"),
  };
  const { results, messages, requests } = await run(
    t,
    [call("read", { path: "plugins/nameless/plugin.yaml" }), say("Done")],
    { dir: agent(files) },
  );
  assert.deepEqual(
    [results[0].content, ...requests[0].tools.slice(-2).map((tool) => tool.function.name)],
    ["id: nameless", "t", "stays"],
  );
  const causes = [
    /"gone".*not in plugins/,
    /broken\/plugin\.yaml:\d/,
    /no `name`/,
    />=99/,
    /"twin".*"good" already has/,
    /escapes\/plugin\.yaml:5.*outside/,
    /"\.\.\/up".*plain/,
    /i\.mjs.*At import/,
    /\.\.\/m\.md.*leaves/,
    /"read".*taken/,
  ];
  const warnings = contents(messages, "warning");
  assert.equal(warnings.length, causes.length, warnings.join("\n"));
  for (const [at, cause] of causes.entries()) assert.match(warnings[at], cause);
});

test("a source is installed at its version under the plugin's key, in silence", async (t) => {
  const source = repository({
    "plugin.yaml": pluginYaml("real", "provides: {prompt: p.md}"),
    "p.md": "Tagged",
  });
  git(source, "tag", "1.10");
  commit(source, { "p.md": "Newer" });
  const cwd = agent(
    manifest(
      `plugins:\n  mine: {source: "file://${source}", version: 1.10}\n  lost: {source: "file://${source}-gone"}`,
    ),
  );
  const { model, requests } = await serveModel(t, [say("Hi")]);
  const { stdout, stderr } = await gitagent(["-m", model, "-d", cwd, "Go"]);
  assert.deepEqual(
    [stdout, list(cwd, ".gitagent/plugins").filter((name) => !name.startsWith("."))],
    ["Hi\n", ["mine"]],
  );
  assert.match(requests[0].messages[0].content, /Tagged/);
  assert.match(stderr, /Warning: agent\.yaml:6: plugin lost: .* could not be fetched/);
});

test("the folder that 2.0 installed a plugin in is still found", async () => {
  const source = join(folder(), "repo-name.git");
  git(repository({ "plugin.yaml": pluginYaml("real") }), "clone", "-q", "--bare", ".", source);
  const dir = agent(manifest(`plugins:\n  mine: {source: "${source}"}`));
  git(dir, "clone", "-q", source, ".gitagent/plugins/repo-name");
  assert.equal((await info(dir)).plugins[0].directory, ".gitagent/plugins/repo-name");
});

test("createPluginApi tells what was registered", () => {
  const api = createPluginApi("p", "/dir", { a: 1 });
  assert.deepEqual(
    [api.getTools(), api.getHooks(), api.getPrompt(), api.getMemoryLayers(), api.config],
    [[], null, "", [], { a: 1 }],
  );
  const handler = () => {};
  api.registerHook("on_error", handler);
  const [{ baseDir, _handler }] = api.getHooks().on_error;
  assert.deepEqual([baseDir, _handler], ["/dir", handler]);
});
