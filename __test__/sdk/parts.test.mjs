// Knowledge, examples, workflows and sub-agents, as they are found and described.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { discoverWorkflows, loadAgent } from "@open-gitagent/gitagent";
import { info, manifest, opening, pluginYaml, skill } from "../support/files.mjs";
import { agent, folder, list, read } from "../support/machine.mjs";

const EVERYTHING = {
  ...manifest("model: gpt-4o\nplugins: {p: }\ncompliance: {risk_level: high}"),
  "SOUL.md": "Soul",
  ...skill("s"),
  "config/default.yaml": "log_level: info\nnested: {a: 1, b: 1}",
  "config/prod.yaml": "nested: {b: 2}",
  "knowledge/index.yaml":
    "entries:\n- {path: always.md, always_load: true}\n- {path: later.md, tags: [x, y], priority: high}",
  "knowledge/always.md": "\nAlways here\n",
  "knowledge/later.md": "Not inlined",
  "knowledge/unlisted.md": "",
  "examples/greeting.md": " Say hello \n",
  "examples/deep/no.md": "Too deep",
  "workflows/w.yaml": "name: w\ndescription: Flows\nsteps: [{skill: s, prompt: Go}]",
  "agents/critic.md": "---\ndescription: Criticises\n---\nBe harsh.",
  "plugins/p/plugin.yaml": pluginYaml("p", "provides: {prompt: p.md}"),
  "plugins/p/p.md": "From the plugin",
  "compliance/regulatory-map.yaml": "frameworks: {sox: {}, gdpr: {}}",
  "compliance/validation-schedule.yaml":
    "checks: [{name: audit, frequency: weekly, description: Look}]",
};

test("the prompt has its sections in order, and none that names a tool not on offer", async (t) => {
  const { prompt } = await opening(t, EVERYTHING);
  const headings = (text) =>
    text
      .match(/^# .*/gm)
      .slice(1)
      .map((line) => line.slice(2));
  assert.deepEqual(headings(prompt), [
    "Memory",
    "Knowledge",
    "Skills",
    "Workflows",
    "Sub-agents",
    "Examples",
    "Plugin: Plugin p",
    "Compliance",
    "Workspace",
    "Learning",
  ]);
  for (const part of [
    "## knowledge/always.md\n\nAlways here",
    "- knowledge/later.md (high priority, x, y)",
    "- w (workflows/w.yaml, a flow of steps): Flows",
    "- critic (file agents/critic.md): Criticises",
    "## greeting\n\nSay hello",
    "sox, gdpr",
    "audit (weekly): Look",
  ]) {
    assert.ok(prompt.includes(part), part);
  }
  assert.doesNotMatch(prompt, /Not inlined|unlisted|Too deep|Be harsh/);
  const bare = await opening(t, EVERYTHING, { allowedTools: [] });
  assert.deepEqual(headings(bare.prompt), [
    "Knowledge",
    "Examples",
    "Plugin: Plugin p",
    "Compliance",
    "Workspace",
  ]);
  assert.doesNotMatch(bare.prompt, /`read`|`delegate`|`task_tracker`/);
});

test("loadAgent gives it all, with no key", async (t) => {
  const dir = agent(EVERYTHING);
  const loaded = await loadAgent(dir, undefined, "prod");
  assert.equal(loaded.systemPrompt, (await opening(t, dir)).prompt);
  assert.deepEqual(
    [loaded.model.provider, loaded.model.id, loaded.model.contextWindow, loaded.manifest.name],
    ["openai", "gpt-4o", 128000, "helper"],
  );
  assert.deepEqual(loaded.knowledge, {
    preloaded: [{ path: "always.md", content: "Always here" }],
    available: [{ path: "later.md", tags: ["x", "y"], priority: "high" }],
  });
  assert.deepEqual(loaded.envConfig, { log_level: "info", nested: { a: 1, b: 2 } });
  assert.deepEqual(loaded.examples, [{ name: "greeting", content: "Say hello" }]);
  assert.deepEqual(loaded.subAgents, [
    { name: "critic", description: "Criticises", type: "file", path: "agents/critic.md" },
  ]);
  assert.deepEqual(
    [loaded.skills.length, loaded.workflows.length, loaded.plugins[0].promptAddition],
    [1, 1, "From the plugin"],
  );
  assert.deepEqual(
    loaded.complianceWarnings.map(({ rule }) => rule),
    ["high_risk_hitl", "high_risk_review"],
  );
  assert.deepEqual([loaded.agentDir, loaded.gitagentDir], [dir, join(dir, ".gitagent")]);
  const { sessionId } = await loadAgent(dir, "anthropic:claude-sonnet-4-6");
  assert.equal(JSON.parse(read(dir, ".gitagent/state.json")).session_id, sessionId);
  assert.ok(!list(dir, ".gitagent").some((name) => name.startsWith(".gitagent-")));
  await assert.rejects(loadAgent(folder()), /no agent\.yaml/);
  await assert.rejects(loadAgent(dir, "nope:x"), { kind: "usage", message: /Unknown provider/ });
});

test("a knowledge index loads in each spelling", async () => {
  const files = { "knowledge/a.md": "A", "docs/notes/n.md": "N" };
  for (const key of ["entries", "documents", "files", "sources"]) {
    const index = `${key}:\n- {path: a.md, priority: 1, description: About a}\n- {path: ../docs/notes/, always_load: true}\n- path: gone.md\n- path: ../../outside.md\n`;
    const { knowledge, warnings } = await info(agent({ ...files, "knowledge/index.yaml": index }));
    assert.deepEqual(
      knowledge.map((it) => [it.file, it.loaded, it.priority, it.tags, it.description]),
      [
        ["knowledge/a.md", "on demand", "high", [], "About a"],
        ["docs/notes", "on demand", "medium", [], null],
      ],
    );
    assert.deepEqual(warnings, [
      'knowledge/index.yaml:4: "gone.md" does not exist',
      'knowledge/index.yaml:5: "../../outside.md" is outside its folder',
    ]);
  }
  for (const more of [{ "knowledge/index.yaml": "documents:" }, {}]) {
    const { knowledge, warnings } = await info(agent({ ...files, ...more }));
    assert.deepEqual([knowledge, warnings], [[], []]);
  }
});

test("workflows are listed in each form", async () => {
  const dir = agent({
    "workflows/b.yml": "name: basic",
    "workflows/doc.md": "---\ndescription: Described\n---\n",
    "workflows/plain.md": "Intro\n# Release steps\n",
    "workflows/flow.yaml":
      "name: flow\nsteps:\n- {skill: __approval_gate__, prompt: OK?, channel: telegram}\n- {}",
    "workflows/map.yaml":
      "name: map\nsteps: {z: {skill: s, action: Act, on_success: a}, a: {tool: t}}",
    "workflows/broken.yaml": "name: [",
  });
  const listed = (name, file, more) => ({
    name,
    description: "",
    filePath: `workflows/${file}`,
    format: "yaml",
    ...more,
  });
  assert.deepEqual(await discoverWorkflows(dir), [
    listed("basic", "b.yml", { type: "basic" }),
    listed("doc", "doc.md", { description: "Described", format: "markdown" }),
    listed("flow", "flow.yaml", {
      type: "flow",
      steps: [
        { skill: "__approval_gate__", prompt: "OK?", channel: "telegram" },
        { skill: "", prompt: "" },
      ],
    }),
    listed("map", "map.yaml", {
      type: "flow",
      steps: [
        { skill: "s", prompt: "Act" },
        { skill: "", prompt: "" },
      ],
    }),
    listed("plain", "plain.md", { description: "Release steps", format: "markdown" }),
  ]);
  assert.match((await info(dir)).warnings.join(), /^workflows\/broken\.yaml:\d/);
});

test("sub-agents are found in each form, with what agent.yaml adds", async (t) => {
  const files = {
    "agents/a/agent.yaml": "name: Alpha\ndescription: First",
    "agents/a/agents/inner.md": "Inner",
    "agents/b.md": "# B\nSecond",
    "agents/c.yaml": "description: Third",
    "agents/d/SOUL.md": "Fourth",
    "agents/README.md": "Not one",
    "team/e/agent.yaml": "description: Fifth",
  };
  const asMap =
    "agents:\n  a: {description: Better, path: agents/a, delegation: {mode: auto, triggers: [sums]}}\n  e: {path: team/e}\n";
  const { prompt, warnings } = await opening(t, { ...files, ...manifest(asMap) });
  assert.deepEqual(prompt.match(/^- .*/gm), [
    "- Alpha (directory agents/a): Better (for: sums)",
    "- b (file agents/b.md): Second",
    "- c (file agents/c.yaml): Third",
    "- d (directory agents/d): Fourth",
    "- e (directory team/e): Fifth",
  ]);
  assert.deepEqual(warnings, []);
  const listed = await info(
    agent({ ...files, ...manifest("agents: [{name: e, source: ./team/e}, {name: ghost}]") }),
  );
  assert.deepEqual(
    [listed.subAgents.length, listed.warnings],
    [5, ['agent.yaml:4: there is no sub-agent "ghost"']],
  );
});

test("manifest keys that do not act are carried, of any type", async (t) => {
  const keys =
    "soul: SOUL.md\nrules: [a]\nhooks: {on_error: x}\nmemory: {a: 1}\nknowledge: k\nworkflows: [w]\nextends: null\ndependencies: []\nserve: {port: 1}\nfeatures: 7\n";
  const { q, warnings, prompt } = await opening(t, { ...manifest(keys), "SOUL.md": "The soul" });
  assert.deepEqual(
    [q.manifest().hooks, q.manifest().features, warnings],
    [{ on_error: "x" }, 7, []],
  );
  assert.match(prompt, /The soul/);
});

test("a model string loads as people write it", async () => {
  const resolved = async (model) => {
    const { provider, id } = (await loadAgent(agent(manifest(`model: {preferred: "${model}"}`))))
      .model;
    return `${provider} ${id}`;
  };
  assert.equal(await resolved("claude-sonnet-4-6"), "anthropic claude-sonnet-4-6");
  assert.equal(await resolved("anthropic/claude-opus-4.6"), "anthropic claude-opus-4-6");
  assert.equal(await resolved("openrouter:acme/big:free"), "openrouter acme/big:free");
  assert.equal(await resolved("ollama:tiny:4b@http://h:1/v1"), "ollama tiny:4b");
  await assert.rejects(resolved("acme/big"), /openrouter:acme\/big/);
  assert.equal((await info(agent(manifest("model: mystery")))).model, "mystery");
});
