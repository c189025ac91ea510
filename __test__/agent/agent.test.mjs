// Loading: agent.yaml, the documents and config/.

import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, folder, MANIFEST, setEnv } from "../support/machine.mjs";
import { say, serveModel, systemPrompt } from "../support/model.mjs";
import { contents, outline, run } from "../support/run.mjs";

const promptOf = async (t, files, options) => {
  const { requests, dir } = await run(t, [say("Done")], { dir: agent(files), ...options });
  return systemPrompt(requests[0]).replaceAll(dir, "<dir>");
};
const failure = async (t, files, options) => {
  const { messages } = await run(t, [], {
    dir: folder({ "agent.yaml": MANIFEST, ...files }),
    ...options,
  });
  assert.deepEqual(outline(messages), ["error"]);
  return messages[0].content;
};

const DOCUMENTS = {
  "SOUL.md": "Soul\nof mine\n",
  "RULES.md": "Rules\n",
  "DUTIES.md": "Duties\n",
  "AGENTS.md": "Notes\n",
  "memory/MEMORY.md": "# Memory\nLikes tea\n",
};

test("the prompt holds the documents in order, then memory and workspace", async (t) => {
  const prompt = await promptOf(t, DOCUMENTS);
  assert.match(
    prompt,
    /^# helper v1\.2\.3\nHelps out\n\nSoul\nof mine\n\nRules\n\nDuties\n\nNotes\n\n# Memory\n.*`memory` tool.*Likes tea\n\n# Workspace\n.*<dir>.*`workspace\/`/s,
  );
  assert.doesNotMatch(prompt, /desktop/);
  assert.doesNotMatch(await promptOf(t, DOCUMENTS, { disallowedTools: ["memory"] }), /`memory`/);
  assert.match(await promptOf(t, {}), /no memories yet/);
  setEnv(t, { FLY_APP_NAME: "app" });
  assert.match(await promptOf(t, {}), /no desktop/);
});

test("files give the same prompt however they were saved", async (t) => {
  const files = { "agent.yaml": MANIFEST, ...DOCUMENTS };
  const resaved = (change) => Object.fromEntries(Object.entries(files).map(change));
  const clean = await promptOf(t, files);
  const windows = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;
  assert.equal(
    await promptOf(
      t,
      resaved(([name, text]) => [name, windows(text)]),
    ),
    clean,
  );
  assert.equal(
    await promptOf(
      t,
      resaved(([name, text]) => [name, Buffer.from(windows(text), "utf16le")]),
    ),
    clean,
  );
  assert.equal(
    await promptOf(
      t,
      resaved(([name, text]) => [
        name.replace("DUTIES.md", "DUTIES.MD").replace("SOUL", "soul"),
        text,
      ]),
    ),
    clean,
  );
  assert.equal(await promptOf(t, { ...files, "rules.md": "The exact name wins" }), clean);
});

test("a document that cannot be used is a warning, and the rest runs", async (t) => {
  const dir = agent({
    "SOUL.md": Buffer.from("caf\xe9", "latin1"),
    "AGENTS.md/x": "",
    "duties.md": "a",
    "Duties.md": "b",
  });
  const { messages } = await run(t, [say("Done")], { dir });
  assert.deepEqual(outline(messages).slice(0, 2), ["session_start", "warning"]);
  assert.deepEqual(contents(messages, "warning"), [
    "SOUL.md: has characters that are not UTF-8; save it as UTF-8",
    "DUTIES.md: could be Duties.md or duties.md; keep one",
    "AGENTS.md: cannot be read: is a directory",
  ]);
});

test("manifest() keeps unknown keys and fills in the required ones", async (t) => {
  const manifestOf = async (yaml) =>
    (await run(t, [say("Done")], { dir: folder({ "agent.yaml": yaml }) })).q.manifest();
  assert.deepEqual(
    await manifestOf(
      "name: My Helper\nversion: 1.10\nauthor: {name: x}\nruntime:\nmodel:\nextends: null\na2a: [no, 1]\n",
    ),
    {
      spec_version: "0.1.0",
      name: "My Helper",
      version: "1.10",
      description: "",
      author: { name: "x" },
      runtime: { max_turns: 200 },
      model: { preferred: "", fallback: [] },
      extends: null,
      a2a: ["no", 1],
      tools: [],
    },
  );
  assert.match((await manifestOf("# Nothing yet\n")).name, /^dir-/);
  assert.deepEqual((await manifestOf("model: {default: x, fallback: gpt-4o}")).model, {
    default: "x",
    preferred: "x",
    fallback: ["gpt-4o"],
  });
  assert.equal(
    (await manifestOf("base: &b {max_turns: '7'}\nruntime:\n  <<: *b\n")).runtime.max_turns,
    7,
  );
});

test("agent.yaml reads the same however it is typed or pasted", async (t) => {
  const clean =
    "name: a b\nmodel:\n  constraints:\n    top_p: 0.5\n  fallback:\n    - gpt-4o\nruntime:\n  max_turns: 7\n";
  const read = async (yaml) => {
    const { q, requests } = await run(t, [say("Done")], { dir: folder({ "agent.yaml": yaml }) });
    return [q.manifest(), requests[0].top_p];
  };
  const variants = [
    clean.replaceAll("\n", "\r"),
    clean.replaceAll(" ", "\u00a0").replace("a\u00a0b", "a b"),
    clean.replace(/\w+:/g, (key) => key.toUpperCase()),
    clean.replaceAll("_", "-"),
  ];
  for (const yaml of variants) assert.deepEqual(await read(yaml), await read(clean));
});

test("a child's compliance key overrides its parent's in another spelling", async (t) => {
  const parent = folder({ "agent.yaml": "compliance: {risk_level: low}" });
  const yaml = `extends: ${parent}\ncompliance: {riskLevel: critical}`;
  assert.match(await failure(t, { "agent.yaml": yaml }), /critical_audit/);
});

test("built-in tools' schemas use only keywords that every provider accepts", async (t) => {
  const { requests } = await run(t, [say("Done")], { dir: agent({ "agents/a.md": "Helps" }) });
  const schemas = new Map(requests[0].tools.map(({ function: it }) => [it.name, it.parameters]));
  for (const [name, schema] of schemas) {
    assert.deepEqual(Object.keys(schema), ["properties", "required", "type"], name);
    for (const { type, description, enum: choices, ...rest } of Object.values(schema.properties)) {
      assert.deepEqual([typeof type, rest], ["string", {}], name);
      assert.ok(!choices?.includes(null) && !description?.includes("\n"), name);
    }
  }
  assert.deepEqual(schemas.get("write"), {
    type: "object",
    properties: {
      path: { type: "string" },
      content: { type: "string" },
      createDirs: { type: "boolean" },
    },
    required: ["path", "content"],
  });
});

test("runtime.temperature stands in for a constraint", async (t) => {
  const { requests } = await run(t, [say("Done")], {
    dir: agent({ "agent.yaml": "runtime: {temperature: 0.3}" }),
  });
  assert.equal(requests[0].temperature, 0.3);
});

test("broken YAML is named by file and line", async (t) => {
  const cases = [
    ["name: a\nmodel:\n\tpreferred: x\n", /agent\.yaml:3: .*tab/],
    ["```yaml\nname: a\n```\n", /agent\.yaml:1: .*fence/],
    ["name: a\ndescription: Use when: asked\n", /agent\.yaml:2: /],
    ["name: a\nversion: 1\nname: b\n", /agent\.yaml:3: duplicate key `name`/],
    [
      "name: a\nruntime:\n  max_turns: many\n",
      /agent\.yaml:3: runtime\.max_turns: .*many.*whole number/,
    ],
    [
      "Model:\n  fallback:\n    - a\n    - {b: c}\n",
      /agent\.yaml:4: model\.fallback\[1\]: .*expected a string/,
    ],
    ["Runtime:\n  timeout: 1\n  budgetUsd: .nan\n", /agent\.yaml:3: runtime\.budget_usd: /],
    ["- a\n- b\n", /agent\.yaml:1: .*expected a map/],
  ];
  for (const [yaml, expected] of cases)
    assert.match(await failure(t, { "agent.yaml": yaml }), expected);
  assert.match(await failure(t, { "config/default.yaml": "a: [\n" }), /config\/default\.yaml:\d/);
});

test("YAML past the limits is refused", async (t) => {
  const levels = Array.from(
    { length: 12 },
    (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`,
  );
  const cases = [
    [`a: ${"x".repeat(1 << 20)}`, /limit of 1 MB/],
    [`a0: &a0 x\n${levels.join("\n")}`, /limit/],
    [`a: &a ${"x".repeat(500_000)}\nb: [${"*a,".repeat(100_000)}]`, /limit of 16 MB/],
    [`a: ${"[".repeat(1_000_000)}`, /limit|nest/],
    [`a: ${'["]",'.repeat(200_000)}`, /limit|nest/],
  ];
  for (const [yaml, expected] of cases)
    assert.match(await failure(t, { "agent.yaml": yaml }), expected);
});

test("the model comes from config, then the option, then agent.yaml", async (t) => {
  const { url, requests } = await serveModel(t, () => say("Done"));
  const files = {
    "agent.yaml": `model: test:manifest@${url}`,
    "config/default.yaml": "log_level: info\nmodel_override:",
    "config/prod.yml": `model_override: test:prod@${url}`,
  };
  const chosen = async (options) => {
    await run(t, [], { dir: agent(files), model: `test:option@${url}`, ...options });
    return requests.pop().model;
  };
  assert.equal(await chosen({ model: undefined }), "manifest");
  assert.equal(await chosen({}), "option");
  assert.equal(await chosen({ env: "prod" }), "prod");
  setEnv(t, { GITAGENT_ENV: "prod" });
  assert.equal(await chosen({}), "prod");
  assert.match(await failure(t, files, { env: "prdo" }), /config\/prdo\.yaml: .*default, prod/);
  assert.match(await failure(t, files, { env: "../agent" }), /may not leave config/);
});
