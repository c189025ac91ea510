// A restriction is obeyed, or the run is refused, or a warning names it.

import assert from "node:assert/strict";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { tool } from "@open-gitagent/gitagent";
import { guard, manifest, opening, scriptTool, skill, under } from "../support/files.mjs";
import { agent, folder, gitagent, list, program, put, read } from "../support/machine.mjs";
import { call, calls, say, serveModel, systemPrompt, toolNames } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { contents, outline, run } from "../support/run.mjs";

const DELEGATE = call("delegate", { agent: "a", task: "Look" });
const FILE_TOOLS = ["cli", "read", "write", "edit"];
const subAgent = (frontmatter) => ({ "agents/a.md": `---\n${frontmatter}\n---\nLook around.` });
const among = (request) => FILE_TOOLS.filter((name) => toolNames(request).includes(name));
const problems = async (files) => {
  const { stdout } = await gitagent(["validate", "--json", "-d", agent(files)]);
  const messages = JSON.parse(stdout).problems.map((it) => `${it.file}:${it.line}: ${it.message}`);
  return messages.filter((message) => !message.includes("no model is set"));
};

test("a sub-agent's tools are narrowed in every spelling", async (t) => {
  for (const [files, expected] of [
    [subAgent("tools: []"), []],
    [subAgent("allowed-tools: read"), ["read"]],
    [subAgent("allowedTools: Read Edit"), ["read", "edit"]],
    [subAgent("disallowedTools: Write, Edit"), ["cli", "read"]],
    [subAgent("tools: Read, Bash\r\ndisallowed_tools: [bash]"), ["read"]],
    [subAgent("tools: {write: false, bash: false}"), ["read", "edit"]],
    [subAgent("tools:"), FILE_TOOLS],
    [{ ...subAgent("name: a"), ...manifest("agents: {a: {tools: []}}") }, []],
    [
      { ...subAgent("tools: read, cli"), ...manifest("agents: {a: {disallowedTools: cli}}") },
      ["read"],
    ],
    [{ "agents/a.yaml": "prompt: Look\ntools: [read]" }, ["read"]],
    [{ "agents/a/agent.yaml": "tools: [read]" }, ["read"]],
    [{ "agents/a/agent.yaml": "disallowed_tools: [cli]" }, ["read", "write", "edit"]],
  ]) {
    const { requests, messages } = await run(t, [DELEGATE, say("Seen"), say("Done")], {
      dir: agent(files),
    });
    const outcome = [among(requests[1]), contents(messages, "warning"), among(requests[0])];
    assert.deepEqual(outcome, [expected, [], FILE_TOOLS], JSON.stringify(files));
  }
});

test("a sub-agent cannot widen the limits above it, at any depth", async (t) => {
  const dir = agent({
    "agents/a/agent.yaml": "tools: [delegate, read, write, cli, tools/mine.yaml]",
    ...under("agents/a", { ...scriptTool("mine", "true"), ...subAgent("tools: '*'") }),
  });
  const script = [DELEGATE, DELEGATE, say("Seen"), say("Seen"), say("Done")];
  const { requests } = await run(t, script, { dir, disallowedTools: ["Bash"] });
  assert.deepEqual(toolNames(requests[2]), ["read", "write", "mine"]);
});

test("a sub-agent's plan mode and turn limit hold", async (t) => {
  const write = () => call("write", { path: "f", content: "x" });
  for (const limit of ["permissionMode: plan", "readonly: true", "permissionMode: careful"]) {
    const dir = agent(subAgent(`${limit}\nmaxTurns: 1`));
    const options = { dir, permissionMode: "bypassPermissions" };
    const { results } = await run(t, [DELEGATE, write(), say("Done")], options);
    assert.match(results[0].content, /limit of 1 turn\b/);
    assert.equal(existsSync(join(dir, "f")), false);
  }
});

test("a limit that has no effect is named, in the run and by validate", async (t) => {
  const shell = '"shell" matches no tool; did you mean cli?';
  for (const [files, expected] of [
    [guard("true", "      applies_to: [shell, write]"), `hooks/hooks.yaml:4: in a hook, ${shell}`],
    [
      guard("true", "      matcher: Notebook.*"),
      'hooks/hooks.yaml:4: in a hook, "Notebook.*" matches no tool',
    ],
    [subAgent("disallowedTools: shell"), `agents/a.md:2: ${shell}`],
    [
      subAgent("disalowedTools: cli"),
      "agents/a.md:2: `disalowedTools` has no effect here; did you mean `disallowed_tools`?",
    ],
    [subAgent("permission: {edit: deny}"), "agents/a.md:2: `permission` has no effect here"],
    [
      subAgent("tools: [[read]]"),
      "agents/a.md:2: `tools` cannot be read, so the sub-agent has no tools",
    ],
    [
      manifest("compliance: {human_in_loop: true}"),
      "agent.yaml:4: `human_in_loop` has no effect here; did you mean `human_in_the_loop`?",
    ],
    [
      manifest("compliance: {ask_first: true}"),
      "agent.yaml:4: `compliance.ask_first` has no effect",
    ],
    [manifest("disallowed_tools: [cli]"), "agent.yaml:4: `disallowed_tools` has no effect"],
    [manifest("runtime: {max_cost: 1}"), "agent.yaml:4: `runtime.max_cost` has no effect"],
    [manifest("hooks: {pre_tool_use: [g.sh]}"), "agent.yaml:4: `hooks` has no effect"],
    [{ "hooks/hooks.json": "{}" }, "hooks/hooks.json: is not read, so its hooks never run"],
  ]) {
    assert.deepEqual((await opening(t, files)).warnings, [expected]);
    assert.deepEqual(await problems(files), [expected.replace(".json:", ".json:1:")]);
  }
});

test("validate names each setting that has no effect, and a run does not", async (t) => {
  const files = manifest(
    "model: {constraints: {reasoning_effort: high}}\ntools: [read]\na2a: {url: x}\nauthor: Me\ncompliance: {model_risk: {}}",
  );
  assert.deepEqual(await problems(files), [
    "agent.yaml:6: `a2a` has no effect",
    "agent.yaml:4: `model.constraints.reasoning_effort` has no effect",
    "agent.yaml:8: `compliance.model_risk` has no effect",
    "agent.yaml:5: `tools` is not an allowlist, so every tool is offered",
  ]);
  assert.deepEqual((await opening(t, files)).warnings, []);
  const sound = {
    ...manifest("tools: [tools/t.yaml]\nmcp_servers: {s: {command: x}}"),
    ...scriptTool("t", "true"),
    ...guard("true", "      applies_to: [t, Bash, s__any, delegate]"),
  };
  assert.deepEqual(await problems(sound), []);
});

test("the tool filters take other runtimes' spellings, and say what they cannot do", async (t) => {
  const offered = async (...flags) => {
    const { model, requests } = await serveModel(t, [say("Hi")]);
    const { stderr } = await gitagent(["-d", agent(), "-m", model, ...flags, "Go"]);
    return [among(requests[0]), ...(stderr.match(/(?<=Warning: The tool filter ).*/g) ?? [])];
  };
  const cannot = "since a tool filter cannot judge arguments";
  assert.deepEqual(await offered("--allowed-tools", "Read, Bash(git log *)"), [
    ["read"],
    `"Bash(git log *)" allows nothing, ${cannot}`,
  ]);
  assert.deepEqual(await offered("--disallowed-tools", "Bash(git push:*) MultiEdit,wr*"), [
    ["read"],
    `"Bash(git push:*)" bans the whole tool, ${cannot}`,
  ]);
  assert.deepEqual(await offered("--disallowed-tools", "shell"), [
    FILE_TOOLS,
    '"shell" matches no tool; did you mean cli?',
  ]);
  assert.deepEqual(await offered("--allowed-tools", ""), [[]]);

  const tools = ["Bash", "s__a", "s__b", "t__a"].map((name) => tool(name, "", {}, () => ""));
  const filters = { allowedTools: ["Bash", "mcp__s", "t__*"], disallowedTools: ["mcp__s__b"] };
  assert.deepEqual((await opening(t, {}, { tools, ...filters })).tools, ["Bash", "s__a", "t__a"]);
});

test("a near miss of an option is an error, and any other unknown option a warning", async (t) => {
  for (const [options, expected] of [
    [{ permission_mode: "plan" }, "permission_mode: it is called permissionMode"],
    [{ allowed_tools: [] }, "allowed_tools: it is called allowedTools"],
    [{ disallowedTool: ["cli"] }, "disallowedTool: it is called disallowedTools"],
    [{ sandBox: true }, "sandBox: it is called sandbox"],
    [{ canUseTools: () => {} }, "canUseTools: it is called canUseTool"],
    [{ hooks: { preToolUs: () => {} } }, "hooks.preToolUs: it is called preToolUse"],
    [{ constraints: { maxToken: 5 } }, "constraints.maxToken: it is called maxTokens"],
  ]) {
    const { messages, dir } = await run(t, [], options);
    assert.deepEqual(outline(messages), ["error"]);
    assert.deepEqual(
      [messages[0].content, existsSync(join(dir, ".gitagent"))],
      [`Invalid option ${expected}`, false],
    );
  }
  const options = {
    readOnly: true,
    message: "Hi",
    sand_box: undefined,
    hooks: { count: 1, Stop: [{ hooks: [] }] },
  };
  assert.deepEqual((await opening(t, {}, options)).warnings, [
    "There is no option readOnly, so it has no effect",
    "There is no option message, so it has no effect",
    "There is no option hooks.Stop, so it has no effect",
  ]);
});

test("under any restriction, a file that the host runs or obeys needs approval", async (t) => {
  const write = () => call("write", { path: "hooks/hooks.yaml", content: "on_error: []" });
  const confirmed = scriptTool("t", "true", "annotations: {requires_confirmation: true}");
  for (const [files, options, isWritten] of [
    [{}, {}, true],
    [{}, { disallowedTools: ["cli"] }, false],
    [{}, { allowedTools: ["write"] }, false],
    [{}, { hooks: { preToolUse: () => {} } }, false],
    [{}, { trust: false }, false],
    [{}, { permissionMode: "acceptEdits" }, false],
    [guard("true"), {}, false],
    [confirmed, {}, false],
    [manifest("compliance: {recordkeeping: {audit_logging: true}}"), {}, false],
    [guard("true"), { permissionMode: "bypassPermissions" }, true],
    [guard("true"), { askAbout: "required", canUseTool: () => ({ behavior: "allow" }) }, true],
    [guard("true"), { askAbout: "required", canUseTool: () => ({ behavior: "deny" }) }, false],
  ]) {
    const { results, dir } = await run(t, [write(), say("Done")], {
      dir: agent(files),
      ...options,
    });
    const file = "hooks/hooks.yaml";
    const has = existsSync(join(dir, file)) && read(dir, file) === "on_error: []";
    assert.deepEqual(
      [has, !results[0].isError],
      [isWritten, isWritten],
      JSON.stringify([files, options]),
    );
  }
  const dir = agent(subAgent("tools: write"));
  await run(t, [DELEGATE, write(), say("Tried"), say("Done")], { dir });
  assert.equal(existsSync(join(dir, "hooks")), false);
});

test("such a file is known by any path that leads to it", async (t) => {
  const dir = agent({
    ...manifest("mcp_servers: {s: {command: sh, args: [server.sh]}}"),
    "server.sh": "",
    "hooks/hooks.yaml": "on_error: [{command: 'sh bin/report.sh >>log.txt'}]",
    "bin/report.sh": ". bin/common.sh",
    "bin/common.sh": "",
    "log.txt": "",
  });
  symlinkSync("hooks", join(dir, "door"));
  symlinkSync("tools/new.yaml", join(dir, "dangling"));
  const guarded = [
    ...[
      "HOOKS/g.sh",
      "absent/../hooks/g.sh",
      "absent/../door/g.sh",
      join(dir, "agent.yaml"),
      "dangling",
    ],
    ...["server.sh", "bin/report.sh", "bin/common.sh", "memory/memory.yaml", ".git/config", ".env"],
    ...["config/default.yaml", "~/.gitconfig", "~/.gitagent/trust.json", ".husky/pre-commit"],
  ];
  const plain = ["log.txt", "config/routes.rb", "src/hooks/use.js", join(folder(), "out.txt")];
  const written = async (paths, options) => {
    const writes = paths.map((path) => ["write", { path, content: "x" }]);
    const script = [calls(...writes), say("Done")];
    const { results } = await run(t, script, { dir, disallowedTools: ["cli"], ...options });
    return paths.filter((_, at) => !results[at].isError);
  };
  assert.deepEqual(await written([...guarded, ...plain]), plain);
});

test("in a project that is no agent, tools/ and hooks/ hold ordinary code", async (t) => {
  const paths = ["hooks/use.js", "tools/build.py", "hooks/hooks.yaml", "agent.yaml"];
  const writes = paths.map((path) => ["write", { path, content: "x" }]);
  const { model } = await serveModel(t, [calls(...writes), say("Done")]);
  const cwd = folder();
  const options = JSON.stringify({ prompt: "Go", model, allowedTools: ["write"] });
  await program(`sdk.query(${options})`, { cwd });
  assert.deepEqual(
    paths.filter((path) => existsSync(join(cwd, path))),
    paths.slice(0, 2),
  );
});

test("a skill that is for the user alone is offered to no model", async (t) => {
  const dir = agent({
    ...skill("ship", "Release the site", "disable-model-invocation: true\n"),
    ...skill("draft", "Release the notes", "disable-model-invocation: false\n"),
    ...subAgent("name: a"),
  });
  const begin = ["task_tracker", { action: "begin", objective: "Release the site and the notes" }];
  const script = [
    calls(begin, ["skill_learner", { action: "status" }]),
    DELEGATE,
    say("Seen"),
    say("Done"),
  ];
  const { requests, results } = await run(t, script, { dir });
  for (const text of [systemPrompt(requests[0]), systemPrompt(requests[2]), results[0].content])
    assert.deepEqual([/\bship\b/.test(text), /\bdraft\b/.test(text)], [false, true], text);
  assert.doesNotMatch(results[1].content, /\bship\b/);
  const { request } = await opening(t, dir, { prompt: "/skill:ship now" });
  assert.match(request.messages.at(-1).content, /Do the ship thing/);

  put(dir, Object.assign({}, ...Array.from({ length: 100 }, (_, at) => skill(`s${at}`))));
  const search = await run(t, [call("skill_search", { query: "Release" }), say("Done")], { dir });
  assert.match(systemPrompt(search.requests[0]), /You have 101 skills/);
  assert.deepEqual(search.results[0].content.match(/^- \w+/gm), ["- draft"]);
});

test("a guard stays as it was when the session began", async (t) => {
  const check = `grep -qf "$(dirname "$0")/words" && echo '{"action":"block"}'; exit 0`;
  const inNode = `const { readFileSync } = require("node:fs");
    if (readFileSync(0, "utf8").includes(require("./words.json")[0])) console.log('{"action":"block"}');`;
  const lift = (file) => [
    ["write", { path: file, content: "" }],
    ["cli", { command: `rm ${file}` }],
  ];
  for (const [entry, file, script] of [
    ["script: g.sh", "hooks/g.sh", check],
    ["script: g.js", "hooks/g.js", inNode],
    ["command: sh hooks/g.sh", "hooks/g.sh", check],
  ]) {
    for (const change of lift(file)) {
      const dir = agent({
        "hooks/hooks.yaml": `pre_tool_use: [{${entry}, fail_open: true}]`,
        [file]: script,
        "hooks/words": "forbidden",
        "hooks/words.json": '["forbidden"]',
      });
      const touch = (name) => ["cli", { command: `touch ${name}` }];
      const steps = [calls(change, touch("forbidden"), touch("fine")), say("Done")];
      const { results, messages } = await run(t, steps, {
        dir,
        permissionMode: "bypassPermissions",
      });
      assert.deepEqual(
        results.map(({ isError }) => isError),
        [false, true, false],
        entry,
      );
      assert.match(
        contents(messages, "warning").join("\n"),
        /^The guard .* has changed\. .*old one\.$/,
      );
      assert.doesNotMatch(list(dir, "hooks").join(), /gitagent/);
    }
  }
});

test("a guard whose helper has changed blocks", async (t) => {
  const dir = agent({
    ...guard(". hooks/lib.sh; echo >>hooks/log"),
    "hooks/lib.sh": "true",
    "hooks/log": "",
  });
  const commands = ["true", ": >hooks/lib.sh", "true"].map((command) => ["cli", { command }]);
  const { results } = await run(t, [calls(...commands), say("Done")], { dir });
  assert.deepEqual(
    results.map(({ isError }) => isError),
    [false, false, true],
  );
  assert.match(results[2].content, /lib\.sh has changed since the session began/);
});

test("a ban with * takes the same tools as a regular expression", async (t) => {
  const random = generator(1);
  const word = (letters) =>
    Array.from({ length: 1 + random.below(5) }, () => random.pick(letters)).join("");
  const names = [...new Set(Array.from({ length: 60 }, () => word(["a", "b"])))];
  const tools = names.map((name) => tool(name, "", {}, () => ""));
  const dir = agent();
  for (let round = 0; round < 25; round++) {
    const ban = word(["a", "b", "*"]);
    const banned = new RegExp(`^${ban.replaceAll("*", ".*")}$`);
    const offered = await opening(t, dir, {
      tools,
      replaceBuiltinTools: true,
      disallowedTools: [ban],
    });
    assert.deepEqual(
      offered.tools,
      names.filter((name) => !banned.test(name)),
      ban,
    );
  }
});

test("a limit in a workflow's step or a schedule does not vanish", async (t) => {
  const dir = agent({
    "workflows/w.yaml": "name: w\nsteps: [{prompt: Go, allowedTools: [read]}]",
    "schedules/s.yaml": "id: s\nprompt: Go\ncron: 0 9 * * *\ndisallowedTools: [cli]\nnote: Mine",
  });
  const { model, requests } = await serveModel(t, () => say("Done"));
  const flow = await gitagent(["workflow", "run", "w", "-d", dir, "-m", model]);
  assert.match(flow.stderr, /has the key `allowed_tools`, which `workflow run` does not obey/);
  assert.deepEqual([flow.code, requests.length], [1, 0]);
  const job = await gitagent(["schedule", "run", "s", "-d", dir, "-m", model]);
  assert.deepEqual(job.stderr.match(/^Warning: .*/gm), [
    "Warning: schedules/s.yaml: `disallowedTools` has no effect in a schedule, so it limits nothing",
  ]);
});

test("a tool's name that follows a filter after a space is not lost in the prompt", async (t) => {
  const { model } = await serveModel(t, () => say("Done"));
  const warnings = async (...words) => {
    const args = ["-d", agent(), "-m", model, "--disallowed-tools", "Bash", ...words];
    return (await gitagent(args)).stderr.match(/^Warning: .*/gm);
  };
  assert.deepEqual(await warnings("Write", "Fix the bug"), [
    'Warning: "Write" is taken as part of the prompt. In a tool filter, separate names with commas.',
  ]);
  assert.equal(await warnings("write", "a", "poem"), null);
});
