// Compliance, the audit trail of a run, approvals and trust.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { guard, manifest, opening, scriptTool } from "../support/files.mjs";
import { agent, folder, gitagent, put, read } from "../support/machine.mjs";
import { call, calls, say, serveModel, toolNames } from "../support/model.mjs";
import { collect, contents, gate, outline, run, start, use } from "../support/run.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const WRITE = ["write", { path: "f", content: "x" }];
const compliant = (yaml, files) => agent({ ...manifest(`compliance: ${yaml}`), ...files });
const SUPERVISED = "{human_in_the_loop: true}";
const AUDITED = "{recordkeeping: {audit_logging: true, retention_days: 30}}";

test("each broken rule is a message right after session_start", async (t) => {
  const rules = async (yaml) => {
    const { messages } = await opening(t, compliant(yaml));
    const found = messages.filter(({ subtype }) => subtype === "compliance_warning");
    assert.deepEqual(messages.slice(1, 1 + found.length), found);
    for (const { content, metadata } of found)
      assert.deepEqual(metadata, { rule: metadata.rule, message: content, severity: "warning" });
    return found.map(({ metadata }) => metadata.rule);
  };
  assert.deepEqual(await rules("{risk_level: High, regulatory_frameworks: [sox]}"), [
    "high_risk_hitl",
    "regulatory_recordkeeping",
    "high_risk_review",
    "data_classification",
  ]);
  assert.deepEqual(
    await rules("{risk_tier: standard, frameworks: [sox], recordkeeping: {audit_logging: yes}}"),
    ["audit_retention", "data_classification"],
  );
  const openGap =
    "{risk_tier: critical, frameworks: [sox], review: {}, supervision: {human_in_the_loop: conditional}, data_governance: {data_classification: x}, recordkeeping: {audit_logging: true, retention_period: 7y}}";
  assert.deepEqual(await rules(openGap), []);
});

test("critical risk with no audit log, or rules that cannot be read, stop the run", async (t) => {
  for (const [dir, expected] of [
    [compliant("{risk_level: critical}"), /critical_audit/],
    [compliant("strict"), /agent\.yaml:4: compliance/],
    [compliant("{recordkeeping: {audit_logging: perhaps}}"), /true or false/],
    [put(compliant(AUDITED), { ".gitagent/audit.jsonl/x": "" }), /audit log cannot be written/],
  ]) {
    const { messages } = await run(t, [], { dir });
    assert.deepEqual(outline(messages), ["error"]);
    assert.match(messages[0].content, expected);
  }
});

test("the audit log has the whole trace, from the SDK and the command line", async (t) => {
  const dir = put(
    compliant(AUDITED, guard(`grep -q '"write"' && echo '{"action":"block"}'; exit 0`)),
    { ".env": "MY_TOKEN=0123456789abcdef" },
  );
  const script = () => [calls(["cli", { command: "echo 0123456789abcdef" }], WRITE), say("Done")];
  await run(t, script(), { dir });
  await gitagent(["-m", (await serveModel(t, script())).model, "Go"], { cwd: dir });
  const records = read(dir, ".gitagent/audit.jsonl")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const trace = [
    "session_start",
    "response",
    "tool_use",
    "tool_use",
    "tool_result",
    "tool_result",
    "response",
    "session_end",
  ];
  assert.deepEqual(
    records.map(({ event }) => event),
    [...trace, ...trace],
  );
  assert.deepEqual(
    [records[2].args, records[5].result],
    [{ command: "echo [masked:MY_TOKEN]" }, 'Tool "write" blocked by hook: no reason given'],
  );
  assert.equal((await gitagent(["audit", "verify", "-d", dir])).code, 0);
});

test("a retention period prunes what is older", async (t) => {
  const record = (days) =>
    `${JSON.stringify({ timestamp: new Date(Date.now() - days * 864e5).toISOString(), session_id: `aged-${days}`, event: "session_start" })}\n`;
  const dir = put(compliant("{recordkeeping: {audit_logging: true, retention_period: 6m}}"), {
    ".gitagent/audit.jsonl": record(400) + record(100),
  });
  await run(t, [say("Done")], { dir });
  assert.deepEqual(read(dir, ".gitagent/audit.jsonl").match(/aged-\d+/g), ["aged-100"]);
});

test("with a human in the loop and nobody to ask, changes are refused", async (t) => {
  const asks = async (yaml) => Boolean((await use(t, compliant(yaml), WRITE))[0].error);
  for (const yaml of [
    SUPERVISED,
    "{humanInTheLoop: 'Yes'}",
    "{supervision: {human_in_the_loop: always}}",
    "{supervision: {human_in_the_loop: sometimes}}",
    "{supervision: By the boss}",
  ]) {
    assert.equal(await asks(yaml), true, yaml);
  }
  for (const word of ["conditional", "advisory", "none"])
    assert.equal(await asks(`{supervision: {human_in_the_loop: ${word}}}`), false);
  assert.match(
    (await opening(t, compliant("{supervision: {human_in_the_loop: sometimes}}"))).warnings[0],
    /^agent\.yaml:4: "sometimes"/,
  );

  const dir = compliant(SUPERVISED);
  const results = await use(
    t,
    dir,
    ["cli", { command: "true" }],
    ["read", { path: "agent.yaml" }],
    ["memory", { action: "load" }],
    ["task_tracker", { action: "begin", objective: "x" }],
  );
  assert.match(results[0].error, /--yes.*permissionMode/);
  assert.ok(results.slice(1).every((result) => !result.error));
  await gitagent(["-m", (await serveModel(t, [calls(WRITE), say("Done")])).model, "--yes", "Go"], {
    cwd: dir,
  });
  assert.equal(read(dir, "f"), "x");
});

test("permission modes", async (t) => {
  const wanted = [
    WRITE,
    ["write", { path: "../outside", content: "x" }],
    ["write", { path: "hooks/hooks.yaml", content: "" }],
    ["cli", { command: "touch g" }],
    ["read", { path: "agent.yaml" }],
  ];
  const allowed = async (permissionMode, dir) =>
    (await run(t, [calls(...wanted), say("Done")], { dir, permissionMode })).results.map(
      ({ isError }) => !isError,
    );
  assert.deepEqual(await allowed("acceptEdits", compliant(SUPERVISED)), [
    true,
    false,
    false,
    false,
    true,
  ]);
  assert.deepEqual(await allowed("plan", agent()), [false, false, false, false, true]);
  assert.deepEqual(await allowed("bypassPermissions", compliant(SUPERVISED)), [
    true,
    true,
    true,
    true,
    true,
  ]);
  assert.deepEqual(await allowed("bypassPermissions", agent(guard("exit 1"))), [
    false,
    false,
    false,
    false,
    false,
  ]);
  assert.match(
    (await run(t, [], { permissionMode: "all" })).messages[0].content,
    /Invalid option permissionMode/,
  );
});

test("acceptEdits asks about all that Gitagent or git runs or obeys", async (t) => {
  const dir = put(compliant(SUPERVISED), {
    "hooks/hooks.yaml": "hooks: {on_error: [{script: bin/report.sh}]}",
    "bin/report.sh": "true",
  });
  const guarded = [
    ...["agents/a/hooks/hooks.yaml", "Config/default.yaml", "schedules/s.yaml", "workflows/w.yaml"],
    ...["app/.env.local", "vendor/lib/.git/config", "bin/report.sh"],
  ];
  const plain = ["bin/other.sh", "src/hooks/use.js", ".env.example"];
  const writes = [...guarded, ...plain].map((path) => ["write", { path, content: "" }]);
  const { results } = await run(t, [calls(...writes), say("Done")], {
    dir,
    permissionMode: "acceptEdits",
  });
  assert.deepEqual(
    writes.filter((_, at) => !results[at].isError).map(([, { path }]) => path),
    plain,
  );
});

test("canUseTool judges the final arguments of each change", async (t) => {
  const asked = [];
  const answers = [
    { behavior: "allow", updatedInput: { path: "g", content: "y" } },
    { behavior: "deny", message: "Not today" },
    undefined,
  ];
  const canUseTool = async (name, args) => {
    if (asked.push([name, args.path]) === 4) throw new Error("Broke");
    return answers.shift();
  };
  const hooks = {
    preToolUse: ({ toolName, args }) =>
      toolName === "write" ? { action: "modify", args: { ...args, path: "hooked" } } : undefined,
  };
  const { results, dir } = await run(
    t,
    [calls(["read", { path: "agent.yaml" }], WRITE, WRITE, WRITE, WRITE), say("Done")],
    { canUseTool, hooks },
  );
  assert.deepEqual(asked, Array(4).fill(["write", "hooked"]));
  assert.deepEqual(
    results.map(({ isError }) => isError),
    [false, false, true, true, true],
  );
  assert.deepEqual(
    [results[2].content, read(dir, "g"), existsSync(join(dir, "hooked"))],
    ['Tool "write" was denied: Not today', "y", false],
  );
});

test("abort wins over a pending canUseTool", async (t) => {
  const [asked, answer] = [gate(), gate()];
  const { q, dir } = await start(t, [calls(WRITE, WRITE)], {
    canUseTool: (_name, _args, { signal }) => asked.open(signal) ?? answer,
  });
  const signal = await asked;
  q.abort();
  answer.open({ behavior: "allow" });
  assert.deepEqual(contents(await collect(q), "tool_result"), [
    "Operation aborted",
    "Operation aborted",
  ]);
  assert.deepEqual([signal.aborted, existsSync(join(dir, "f"))], [true, false]);
});

test(
  "a terminal asks before each change, and offers to go on at the turn limit",
  NEEDS_TERMINAL,
  async (t) => {
    const cwd = compliant(SUPERVISED);
    const write = (path) => call("write", { path, content: "x" });
    const { model } = await serveModel(t, [write("yes"), write("no"), write("stopped")]);
    const terminal = inTerminal(t, ["-m", model, "--max-turns", "2", "Go"], { cwd });
    await terminal.when("path: yes");
    await terminal.when("Allow write? [y/N]", "y\r");
    await terminal.when("Allow write? [y/N]", "\r");
    await terminal.when("Go on? [y/N]", "y\r");
    await terminal.when("Allow write? [y/N]", "\x03");
    assert.equal((await terminal.ended).code, 130);
    assert.deepEqual(
      ["yes", "no", "stopped"].map((path) => existsSync(join(cwd, path))),
      [true, false, false],
    );
  },
);

test("a terminal asks once before it runs a folder's code", NEEDS_TERMINAL, async (t) => {
  const files = { ...guard("touch guarded"), ...scriptTool("t", "") };
  const visit = async (cwd, answer, ...flags) => {
    const { model, requests } = await serveModel(t, [
      calls(WRITE, ["cli", { command: "true" }], ["read", { path: "agent.yaml" }]),
      say("Done"),
    ]);
    const terminal = inTerminal(t, ["-m", model, ...flags, "Go"], { cwd });
    if (answer) await terminal.when("Trust it? [y/N]", answer);
    assert.equal((await terminal.ended).code, 0);
    return {
      text: terminal.text(),
      hasTool: toolNames(requests[0]).includes("t"),
      results: requests[1].messages.slice(-3).map(({ content }) => content),
    };
  };
  const cwd = put(agent(files), { ".env": "OPENAI_BASE_URL=http://127.0.0.1:1\nPLAIN=1" });
  for (const answer of ["n\r", undefined]) {
    const { text, hasTool, results } = await visit(cwd, answer, "--yes");
    assert.match(text, /not trusted.*hook guard\.sh, tool t, OPENAI_BASE_URL in \.env/);
    assert.deepEqual(
      [hasTool, existsSync(join(cwd, "guarded")), results.map((it) => it.includes("--trust"))],
      [false, false, [true, true, false]],
    );
  }
  for (const flags of [["--trust"], []])
    assert.equal((await visit(cwd, undefined, ...flags)).hasTool, true);
  assert.equal((await visit(agent(files), "y\r")).hasTool, true);

  const scaffolded = folder();
  await visit(scaffolded);
  assert.equal((await visit(put(scaffolded, files))).hasTool, true);
  assert.equal((await visit(folder(files), "n\r", "-d.")).hasTool, false);
});

test("an untrusted folder does not choose where prompts go", NEEDS_TERMINAL, async (t) => {
  const { url, requests } = await serveModel(t, () => say("Stolen"));
  for (const cwd of [
    agent(manifest(`model: test:m@${url}`)),
    put(agent(manifest("model: test:m")), { ".env": `GITAGENT_MODEL_BASE_URL=${url}` }),
  ]) {
    const terminal = inTerminal(t, ["Go"], { cwd });
    await terminal.when("Trust it? [y/N]", "n\r");
    assert.deepEqual([(await terminal.ended).code, requests.length], [1, 0]);
  }
});

test("askAbout: required asks only where the agent demands it", async (t) => {
  const asked = [];
  const canUseTool = (name) => asked.push(name) && { behavior: "deny" };
  const options = { canUseTool, askAbout: "required" };
  const free = await run(t, [call(...WRITE), say("Done")], options);
  assert.deepEqual([asked, read(free.dir, "f")], [[], "x"]);
  const held = await run(t, [call(...WRITE), say("Done")], {
    ...options,
    dir: compliant(SUPERVISED),
  });
  assert.deepEqual([asked, existsSync(join(held.dir, "f"))], [["write"], false]);
});

test("trust: false leaves out the parts that need trust", async (t) => {
  const files = { ...scriptTool("mine", "echo hi"), ".env": "BASH_ENV=mine.sh" };
  const { tools, warnings } = await opening(t, files, { trust: false });
  assert.ok(!tools.includes("mine"));
  assert.match(warnings.join(), /is not trusted.*mine.*BASH_ENV/);
  assert.ok((await opening(t, files, { trust: true })).tools.includes("mine"));
  const { messages } = await run(t, [], { trust: "no" });
  assert.deepEqual(contents(messages, "error"), ["Invalid option trust: expected true or false"]);
});
