import assert from "node:assert/strict";
import { test } from "node:test";
import { guard, info, manifest, pluginYaml, scriptTool, skill } from "../support/files.mjs";
import { agent, folder, gitagent, list } from "../support/machine.mjs";

const SOUND = {
  ...manifest("model: openai:gpt-4o\nplugins: {p: }\n"),
  ...skill("s"),
  ...scriptTool("t", "touch ran"),
  ...guard("touch ran"),
  "plugins/p/plugin.yaml": pluginYaml("p", "entry: i.cjs"),
  "plugins/p/i.cjs": 'require("fs").writeFileSync("ran", "")',
  "knowledge/index.yaml": "entries: [{path: k.md}]",
  "knowledge/k.md": "",
};

test("info and validate run nothing, write nothing and need no key", async () => {
  const cwd = folder(SOUND);
  const before = list(cwd);
  assert.deepEqual(await gitagent(["validate"], { cwd }), {
    code: 0,
    signal: null,
    stdout: "No problems found.\n",
    stderr: "",
  });
  const { stdout } = await gitagent(["info"], { cwd });
  assert.match(
    stdout,
    /^helper v1\.2\.3\nHelps out\nAgent: \S+\nWorkspace: \S+\nState: \S+\nModel: openai:gpt-4o\n\nSkills\n {2}s {2}skills\/s\/SKILL\.md {2}About s\n.*pre_tool_use {2}hooks\/guard\.sh/s,
  );
  const json = await info(cwd);
  assert.deepEqual([json.name, json.model], ["helper", "openai:gpt-4o"]);
  assert.deepEqual(
    ["skills", "tools", "hooks", "plugins", "knowledge", "warnings"].map((key) => json[key].length),
    [1, 1, 1, 1, 1, 0],
  );
  assert.deepEqual(list(cwd), before);
});

test("validate gives every problem a file, a line and a fix", async () => {
  const cwd = agent({
    ...manifest(
      "model: nope:x\nextends: https://example.invalid/base.git\ncompliance: {risk_level: critical}\n",
    ),
    ...skill("long", "x".repeat(1025)),
    "tools/t.yaml": "name: t\nimplementation:\n  script: gone.sh",
    "hooks/hooks.yaml": "hooks:\n  pre_tool_use:\n  - a\n b: c",
    "knowledge/k.md": "",
    "memory/memory.yaml": "layers:\n- path: ../x",
    "agents/sub/agent.yaml": "name: sub",
    "agents/sub/tools/u.yaml": "name: u",
  });
  const { code, stdout } = await gitagent(["validate", "--json"], { cwd });
  const { valid, problems } = JSON.parse(stdout);
  assert.deepEqual([code, valid], [1, false]);
  assert.deepEqual(
    problems.map(({ file, line, severity }) => `${file}:${line} ${severity}`),
    [
      "skills/long/SKILL.md:3 warning",
      "tools/t.yaml:2 error",
      "hooks/hooks.yaml:4 error",
      "knowledge/index.yaml:1 warning",
      "agent.yaml:4 warning",
      "agent.yaml:6 warning",
      "agent.yaml:6 error",
      "agent.yaml:6 warning",
      "agent.yaml:5 warning",
      "agents/sub/tools/u.yaml:1 error",
      "memory/memory.yaml:1 error",
    ],
  );
  assert.ok(problems.every(({ message, fix }) => message && fix));
  assert.match(
    (await gitagent(["validate"], { cwd })).stdout,
    /\ntools\/t\.yaml:2: error: the script "gone\.sh" does not exist.*\n {2}Fix: .*\n5 errors, 6 warnings\n$/s,
  );
});

test("warnings alone pass, and a missing or broken agent.yaml fails", async () => {
  assert.equal(
    (await gitagent(["validate", "-d", agent({ "skills/s/SKILL.md": "Prose" })])).code,
    0,
  );
  const broken = await gitagent(["-d", folder({ "agent.yaml": "a: 1\na: 2" }), "validate"]);
  assert.deepEqual(
    [broken.code, broken.stdout.startsWith("agent.yaml:2: error: duplicate key")],
    [1, true],
  );
  for (const command of ["validate", "info"])
    assert.match((await gitagent([command], { cwd: folder() })).stderr, /no agent\.yaml/);
});

test("validate names a time that never comes, and a skill or sub-agent that does not exist", async () => {
  const job = (id, when) => ({ [`schedules/${id}.yaml`]: `id: ${id}\nprompt: Go\n${when}\n` });
  const cwd = agent({
    ...manifest("model: openai:gpt-4o\ndelegation:\n  mode: router\n  router: nobody\n"),
    ...skill("known"),
    "agents/aide.md": "Aid.",
    "workflows/w.yaml": [
      ...["name: w", "steps:", "- skill: known", "- skill: __approval_gate__"],
      ...["- {agent: aide, skill: its-own}", "- skill: unknown", "- agent: stranger"],
    ].join("\n"),
    ...job("a", 'cron: "0 9 30 2 *"'),
    ...job("b", "runAt: 2999-02-30T09:00"),
    ...job("c", "runAt: 2001-01-01"),
    ...job("d", "runAt: 2001-01-01\nenabled: false"),
    ...job("e", 'cron: "0 9 29 2 *"'),
  });
  const { problems } = JSON.parse((await gitagent(["validate", "--json"], { cwd })).stdout);
  assert.deepEqual(
    problems.map(({ file, line, message }) => `${file}:${line} ${message.split(/,| such|;/)[0]}`),
    [
      'workflows/w.yaml:6 step "step-4" names the skill "unknown"',
      'workflows/w.yaml:7 step "step-5" names the sub-agent "stranger"',
      'agent.yaml:7 `router` names the sub-agent "nobody"',
      'schedules/a.yaml:3 the cron line "0 9 30 2 *" matches no date',
      "schedules/b.yaml:3 `runAt: 2999-02-30T09:00` is not a time",
      "schedules/c.yaml:3 `runAt: 2001-01-01` is in the past",
    ],
  );
});

const problemsOf = async (cwd) =>
  JSON.parse((await gitagent(["validate", "--json"], { cwd })).stdout).problems;

test("validate names a skill that is in the wrong place", async () => {
  const misplaced = [
    "skills/b.md",
    "skills/c/c.md",
    "skills/d/SKILLS.md",
    "skills/group/e/SKILL.md",
  ];
  const others = ["skills/README.md", "skills/s/s.md", "skills/shared/notes.md"];
  const problems = await problemsOf(
    folder({
      ...SOUND,
      ...Object.fromEntries([...misplaced, ...others].map((path) => [path, "Prose"])),
    }),
  );
  assert.deepEqual(
    problems,
    misplaced.map((file) => ({
      file,
      line: 1,
      severity: "warning",
      message: "does not load, since a skill is a folder with a SKILL.md",
      fix: "Move it to skills/<name>/SKILL.md.",
    })),
  );
});

test("a problem of agent.yml is given with that file and its line", async () => {
  const yaml = "name: a\nmodel: nope:x\nmcp_servers:\n  good: {command: x}\n  bad: {}\n";
  const places = async (file) =>
    (await problemsOf(folder({ [file]: yaml }))).map((it) => `${it.file}:${it.line}`);
  for (const file of ["agent.yaml", "agent.yml"])
    assert.deepEqual(await places(file), [`${file}:2`, `${file}:5`]);
});
