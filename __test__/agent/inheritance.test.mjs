import assert from "node:assert/strict";
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  commit,
  guard,
  info,
  manifest,
  opening,
  scriptTool,
  skill,
  under,
} from "../support/files.mjs";
import { agent, folder, git, gitagent, list, put, read, repository } from "../support/machine.mjs";
import { say, serveModel } from "../support/model.mjs";
import { outline, run, use } from "../support/run.mjs";

const url = (dir) => `file://${dir}`;
const failure = async (t, dir) => {
  const { messages } = await run(t, [], { dir });
  assert.deepEqual(outline(messages), ["error"]);
  return messages[0].content;
};

test("a chain of parents brings its manifests, documents and parts", async (t) => {
  const grandparent = repository({
    "agent.yaml":
      "name: grand\nmodel: {preferred: gpt-4o, constraints: {temperature: 0.1, top_p: 0.2}}\ntools: [cli]\nmetadata: {a: 1, b: 1}",
    "RULES.md": "Grand rules",
    "SOUL.md": "Grand soul",
    "DUTIES.md": "Grand duties",
    ...skill("shared", "Grand"),
    ...skill("old"),
    ...scriptTool("t", "echo grand"),
    ...scriptTool("where", "pwd"),
    ...guard("echo grand >> order"),
    "knowledge/index.yaml": "entries: [{path: k.md}]",
    "knowledge/k.md": "Known",
    "examples/e.md": "An example",
    "workflows/w.yaml": "name: w",
    "agents/a.md": "Assists",
    "memory/MEMORY.md": "Grand memory",
  });
  const parent = folder({
    "agent.yaml": `extends: ${url(grandparent)}\ntools: [read, cli]`,
    "RULES.md": "Parent rules",
    "SOUL.md": "Parent soul",
  });
  const { dir, prompt, q, request, warnings } = await opening(t, {
    ...manifest(
      `extends: ${parent}\nmodel: {preferred: "", constraints: {top_p: 0.9}}\ntools: [write]\nmetadata: {b: 2}`,
    ),
    "RULES.md": "Own rules",
    ...skill("shared", "Own"),
    ...scriptTool("t", "echo own"),
    ...guard("echo own >> order"),
  });
  assert.deepEqual(warnings, []);
  assert.match(
    prompt,
    /Parent soul\n\nOwn rules\n\nParent rules\n\nGrand rules\n\nGrand duties\n.*- old .*- shared \(skills\/shared\/SKILL\.md\): Own\n.*- w .*- a .*An example/s,
  );
  assert.doesNotMatch(prompt, /Grand soul|Grand memory/);
  const { name, tools, metadata, model } = q.manifest();
  assert.deepEqual(
    [name, tools, metadata, model.preferred, request.temperature, request.top_p],
    ["helper", ["cli", "read", "write"], { a: 1, b: 2 }, "gpt-4o", 0.1, 0.9],
  );
  const path = prompt.match(/- (\S+k\.md)/)[1];
  assert.deepEqual(
    await use(
      t,
      dir,
      ["t"],
      ["where"],
      ["read", { path }],
      ["read", { path: "order", limit: 2 }],
    ).then((it) => it.map((text) => text.split("\n\n")[0])),
    ["own", dir, "Known", "own\ngrand"],
  );
  assert.match(
    (await use(t, dir, ["skill_learner", { action: "delete", skill_name: "old" }]))[0].error,
    /another repository/,
  );
});

test("a fetched source stays at its commit, also offline, until update or a change of source", async (t) => {
  const parent = repository({ "agent.yaml": "", "SOUL.md": "First soul" });
  const dir = agent(manifest(`extends: ${url(parent)}`));
  assert.equal((await info(dir)).sources[0].state, "not fetched");
  assert.equal(existsSync(join(dir, ".gitagent")), false);
  const { model } = await serveModel(t, [say("Done")]);
  await gitagent(["-m", model, "Go"], { cwd: dir });
  const first = git(parent, "rev-parse", "--short=7", "HEAD");
  renameSync(commit(parent, { "SOUL.md": "Second soul" }), `${parent}-away`);
  assert.match((await opening(t, dir)).prompt, /First soul/);
  assert.match((await info(dir)).sources[0].state, new RegExp(`^${first}, fetched \\d+ min ago$`));

  assert.equal((await gitagent(["update", "-d", dir])).code, 1);
  assert.match((await opening(t, dir)).prompt, /First soul/);
  renameSync(`${parent}-away`, parent);
  assert.equal(
    (await gitagent(["update", "-d", dir])).stdout,
    `extends: ${first} → ${git(parent, "rev-parse", "--short=7", "HEAD")}\n`,
  );
  assert.match((await opening(t, dir)).prompt, /Second soul/);
  assert.equal(git(dir, "status", "--porcelain"), "");
});

test("a parent that cannot be had stops the run, by name", async (t) => {
  const nowhere = join(folder(), "gone");
  const cases = [
    [url(nowhere), /agent\.yaml:4: extends: file:.*gone could not be fetched/],
    ["../gone", /"\.\.\/gone" does not exist/],
    [folder(), /has no agent\.yaml/],
    [folder({ "agent.yaml": "a: [" }), /agent\.yaml:\d/],
    [folder({ "agent.yaml": "", "hooks/hooks.yaml": "hooks: [" }), /hooks\.yaml:\d/],
    [url(repository({ "agent.yaml": "extends: ../../.." })), /outside the fetched repository/],
    ["$(touch pwned).git", /does not exist/],
    [`--upload-pack=touch pwned:x.git`, /could not be fetched/],
    ["ext::sh -c touch% pwned.git", /could not be fetched/],
  ];
  for (const [source, expected] of cases) {
    const dir = agent(manifest(`extends: "${source}"`));
    assert.match(await failure(t, dir), expected);
    assert.equal(list(dir).includes("pwned"), false);
  }
});

test("a cycle is named, by path or by URL", async (t) => {
  const root = folder({ "a/agent.yaml": "extends: ../b", "b/agent.yaml": "extends: ../a" });
  assert.match(await failure(t, join(root, "a")), /cycle: this agent → \.\.\/b → \.\.\/a$/);
  const [first, second] = [repository({}), repository({})];
  commit(first, { "agent.yaml": `extends: ${url(second)}` });
  commit(second, { "agent.yaml": `extends: ${url(first)}` });
  assert.ok(
    (await failure(t, agent(manifest(`extends: ${url(first)}`)))).endsWith(
      `cycle: this agent → ${url(first)} → ${url(second)} → ${url(first)}`,
    ),
  );
});

test("two parents whose URLs end alike both load", async (t) => {
  const named = (files) => {
    const dir = join(folder(), "base");
    renameSync(repository(files), dir);
    return url(dir);
  };
  const far = named({ "agent.yaml": "", "RULES.md": "Far" });
  assert.match(
    (
      await opening(
        t,
        manifest(`extends: ${named({ "agent.yaml": `extends: ${far}`, "RULES.md": "Near" })}`),
      )
    ).prompt,
    /Near\n\nFar/,
  );
});

test("a dependency appears at its mount, and the agent's own files win", async (t) => {
  const library = url(
    repository({
      ...skill("lib", "Theirs"),
      ...skill("extra"),
      ...scriptTool("t", "echo lib"),
      "doc.md": "Lib doc",
      "own.md": "Lib",
    }),
  );
  const mounted = (mount, source = library) =>
    opening(t, {
      ...manifest(`dependencies: [{name: lib, source: "${source}", mount: ${mount}}]`),
      ...skill("lib", "Mine"),
      "deps/shared/own.md": "Own",
    });

  const asSkills = await mounted("skills");
  assert.match(
    asSkills.prompt,
    /- extra \(\.gitagent\/deps\/lib\/skills\/extra\/SKILL\.md\).*\n- lib .*Mine/,
  );
  assert.equal(asSkills.tools.includes("t"), false);
  assert.deepEqual(
    await use(
      t,
      (
        await mounted(
          "tools",
          url(
            repository({
              "t.yaml": "name: t\nimplementation: {script: t.sh}",
              "t.sh": "echo top",
              "agent.yaml": "name: x",
            }),
          ),
        )
      ).dir,
      ["t"],
    ),
    ["top"],
  );

  const { dir, prompt } = await mounted("deps/shared");
  assert.match(prompt, /- extra .*`deps\/shared\/`/s);
  assert.deepEqual(
    await use(
      t,
      dir,
      ["t"],
      ["read", { path: "deps/shared/doc.md" }],
      ["read", { path: "./deps/shared/own.md" }],
    ),
    ["lib", "Lib doc", "Own"],
  );
  assert.equal(git(dir, "status", "--porcelain"), "");
});

test("a version is a tag or a range, and a changed one is fetched anew", async (t) => {
  const source = repository({});
  for (const tag of ["v1.0.0", "v1.2.0", "v2.0.0"])
    git(commit(source, skill("s", `At ${tag}`)), "tag", tag);
  const dir = agent();
  for (const [version, tag] of [
    ["1.0.0", "v1.0.0"],
    ["^1.0.0", "v1.2.0"],
    ["main", "v2.0.0"],
  ]) {
    put(
      dir,
      manifest(
        `dependencies: [{name: lib, source: "${url(source)}", version: ${version}, mount: skills}]`,
      ),
    );
    assert.ok((await opening(t, dir)).prompt.includes(`At ${tag}`), version);
  }
});

test("a local folder or an installed package is not cloned", async (t) => {
  const files = {
    "agents/a/agent.yaml": "name: a",
    ...under("node_modules/@acme/skills", skill("packaged")),
  };
  for (const local of [
    "{name: a, source: ./agents/a, version: 1.0.0, mount: agents/a}",
    "{name: a, path: agents/a}",
  ]) {
    const { subAgents, skills, sources, warnings } = await info(
      agent({
        ...files,
        ...manifest(`dependencies: [${local}, {name: p, source: "npm:@acme/skills"}]`),
      }),
    );
    assert.deepEqual(
      [subAgents.map(({ name }) => name), skills.map(({ name }) => name), sources, warnings],
      [["a"], ["packaged"], [], []],
    );
  }
  const source = url(repository(skill("s")));
  const bad = [
    `{name: ../../up, source: "${source}"}`,
    `{name: a, source: "${source}", mount: ../up}`,
    `{name: b, source: "${source}", version: "--upload-pack=x"}`,
    "{name: c, source: 'npm:../..'}",
    "{name: d}",
  ];
  const { warnings, prompt } = await opening(
    t,
    manifest(`dependencies:\n${bad.map((item) => `- ${item}\n`).join("")}`),
  );
  assert.equal(warnings.length, bad.length, warnings.join("\n"));
  assert.doesNotMatch(prompt, /# Skills/);
});

test("a scaffolded SOUL.md gives way to a parent's, until it is edited", async (t) => {
  const cwd = folder();
  await gitagent(["-m", (await serveModel(t, [say("Done")])).model, "Hi"], { cwd });
  const parent = folder({ "agent.yaml": "name: base", "SOUL.md": "The parent's soul" });
  put(cwd, { "agent.yaml": `extends: ${parent}` });
  assert.match((await opening(t, cwd)).prompt, /The parent's soul/);
  put(cwd, { "SOUL.md": `${read(cwd, "SOUL.md")}Be kind.` });
  const { prompt } = await opening(t, cwd);
  assert.deepEqual([/Be kind/.test(prompt), /The parent's soul/.test(prompt)], [true, false]);
});

test("update --ref fetches the sources that the commit names", async () => {
  const parent = repository({ "agent.yaml": "name: base", ...skill("first") });
  const cwd = agent(manifest(`extends: file://${parent}\n`));
  git(cwd, "tag", "v1");
  commit(cwd, manifest(""));
  const update = async (...args) =>
    JSON.parse((await gitagent(["update", "--json", ...args], { cwd })).stdout).map(
      ({ before, after }) => [before, after],
    );
  const first = git(parent, "rev-parse", "HEAD");
  assert.deepEqual([await update(), await update("--ref", "v1")], [[], [[null, first]]]);
  const second = git(commit(parent, skill("second")), "rev-parse", "HEAD");
  assert.deepEqual(await update("--ref", "v1"), [[first, second]]);
  assert.equal((await info(cwd, "--ref", "v1")).skills.length, 2);
});
