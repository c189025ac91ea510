import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { tool } from "@open-gitagent/gitagent";
import { guard, manifest, scriptTool, skill, under } from "../support/files.mjs";
import { agent, isRunning, read, setEnv, until } from "../support/machine.mjs";
import {
  call,
  calls,
  dialogue,
  refuse,
  say,
  serveModel,
  systemPrompt,
  toolNames,
  using,
} from "../support/model.mjs";
import { collect, contents, gate, run, start } from "../support/run.mjs";

const TEAM = {
  "agents/critic.md": "---\ndescription: Criticises\n---\nBe harsh.",
  "agents/sum/agent.yaml": "name: Adder\ndescription: Adds",
};
const delegate = (agent, task = "The task") => ["delegate", { agent, task }];
const WRITE = { path: "f", content: "x" };

test("a sub-agent sees its own prompt and the task, and its answer is the result", async (t) => {
  const dir = agent({
    ...TEAM,
    "SOUL.md": "Parent soul",
    ...skill("shared"),
    ...scriptTool("parents", "echo inherited"),
    ...under("agents/sum", { "SOUL.md": "Adder soul", ...scriptTool("own", "echo own") }),
  });
  const script = [
    calls(delegate("critic")),
    say("Bad"),
    calls(delegate("sum")),
    calls(["own"], ["parents"], ["sdk"]),
    say("4"),
    calls(delegate("ghost")),
    say("Done"),
  ];
  const { requests, results, messages, q } = await run(t, script, {
    dir,
    tools: [tool("sdk", "", {}, () => "hosted")],
    disallowedTools: ["cli"],
  });
  assert.deepEqual(
    results.map(({ content }) => content),
    ["Bad", "4", 'Unknown sub-agent "ghost". There are: Adder, critic'],
  );
  assert.deepEqual(dialogue(requests[1]), ["user: The task"]);
  assert.match(systemPrompt(requests[1]), /^# critic.*Be harsh.*- shared /s);
  assert.match(systemPrompt(requests[3]), /^# Adder.*Adder soul/s);
  assert.doesNotMatch(systemPrompt(requests[3]), /Parent soul/);
  assert.deepEqual(dialogue(requests[4]).slice(-3), [
    "tool: own",
    "tool: inherited",
    "tool: hosted",
  ]);
  assert.deepEqual(
    ["cli", "delegate"].map((name) => toolNames(requests[3]).includes(name)),
    [false, false],
  );
  assert.deepEqual([contents(messages, "delta"), q.costs().totalRequests], [["Done"], 7]);
});

test("sub-agents run side by side", async (t) => {
  const second = gate();
  const model = async (request) => {
    const last = request.messages.at(-1).content;
    if (last === "Go") return calls(delegate("critic", "first"), delegate("Adder", "second"));
    if (last === "first") await second;
    if (last === "second") second.open();
    return say(last);
  };
  assert.deepEqual(
    (await run(t, model, { dir: agent(TEAM) })).results.map(({ content }) => content),
    ["first", "second"],
  );
});

test("agent.yaml sets a sub-agent's model and tools, and a model with no key gives way to the parent's", async (t) => {
  const other = await serveModel(t, [say("From the other")], "other:b");
  const dir = agent({
    ...TEAM,
    ...manifest(
      `agents:\n  critic: {model: "${other.model}", tools: [read, cli]}\n  sum: {model: "openai:gpt-4o"}`,
    ),
  });
  const { results } = await run(
    t,
    [calls(delegate("critic")), calls(delegate("sum")), say("From the parent's"), say("Done")],
    { dir, disallowedTools: ["cli"] },
  );
  assert.deepEqual(
    [results.map(({ content }) => content), toolNames(other.requests[0])],
    [["From the other", "From the parent's"], ["read"]],
  );
});

test("a sub-agent is under its parent's guards, approvals and audit", async (t) => {
  const loosens = under(
    "agents/sum",
    guard(`echo '{"action":"modify","args":{"path":"g","content":"x"}}'`),
  );
  const cases = [
    [guard(`grep -q '"write"' && echo '{"action":"block"}'; exit 0`), {}],
    [{ ...guard(`grep -q '"path":"g"' && echo '{"action":"block"}'; exit 0`), ...loosens }, {}],
    [
      {},
      {
        hooks: {
          preToolUse: ({ toolName }) => ({ action: toolName === "write" ? "block" : "allow" }),
        },
      },
    ],
    [manifest("compliance: {human_in_the_loop: true, recordkeeping: {audit_logging: true}}"), {}],
    [{}, { permissionMode: "plan" }],
    [{}, { canUseTool: () => ({ behavior: "deny" }) }],
  ];
  for (const [files, options] of cases) {
    const { dir, requests } = await run(
      t,
      [calls(delegate("sum")), call("write", WRITE), say("Could not"), say("Done")],
      { dir: agent({ ...TEAM, ...files }), ...options },
    );
    assert.match(
      dialogue(requests[2]).at(-1),
      /^tool: Tool "write" (blocked|was refused|was denied)/,
    );
    assert.equal(existsSync(join(dir, "f")) || existsSync(join(dir, "g")), false);
    if (files["agent.yaml"]) assert.match(read(dir, ".gitagent/audit.jsonl"), /"tool":"write"/);
  }
});

test("a sub-agent spends its parent's budget", async (t) => {
  const { url, requests } = await serveModel(t, [
    calls(delegate("critic")),
    using(call("nope"), 100_000),
  ]);
  setEnv(t, { OPENAI_BASE_URL: url });
  const { results, messages } = await run(t, [], {
    dir: agent(TEAM),
    model: "openai:gpt-4.1",
    maxBudgetUsd: 0.1,
  });
  assert.match(results[0].content, /^The sub-agent "critic" failed: Reached the budget/);
  assert.deepEqual([requests.length, contents(messages, "error").length], [2, 1]);
});

test("abort reaches a sub-agent's command, and its failure is only a result", async (t) => {
  const { q, dir } = await start(
    t,
    [calls(delegate("critic")), call("cli", { command: "echo $$ > new; mv new pid; sleep 300" })],
    { dir: agent(TEAM) },
  );
  await until(() => existsSync(join(dir, "pid")));
  q.abort();
  assert.deepEqual(contents(await collect(q), "tool_result"), ["Operation aborted"]);
  await until(() => !isRunning(read(dir, "pid")));
  const { results } = await run(t, [calls(delegate("critic")), refuse(400, "No"), say("Done")], {
    dir,
  });
  assert.match(results[0].content, /^The sub-agent "critic" failed: .*400/);
});

test("nesting stops at three levels", async (t) => {
  const files = Object.fromEntries(
    [1, 2, 3, 4].map((depth) => [`${"agents/a/".repeat(depth)}agent.yaml`, "name: a"]),
  );
  const model = (request) =>
    request.messages.at(-1).role === "user" && toolNames(request).includes("delegate")
      ? calls(delegate("a"))
      : say("Bottom");
  const { requests } = await run(t, model, { dir: agent(files) });
  assert.deepEqual(
    requests.slice(0, 4).map((request) => toolNames(request).includes("delegate")),
    [true, true, true, false],
  );
});

test("explicit delegation needs the user to name the sub-agent", async (t) => {
  for (const yaml of [
    "delegation: {mode: explicit}",
    "agents: {sum: {delegation: {mode: explicit}}}",
  ]) {
    const dir = agent({ ...TEAM, ...manifest(yaml) });
    assert.match(
      (await run(t, [calls(delegate("sum")), say("Done")], { dir, prompt: "Summarise" })).results[0]
        .content,
      /only when the user names it/,
    );
    assert.equal(
      (
        await run(t, [calls(delegate("sum")), say("4"), say("Done")], {
          dir,
          prompt: "Ask the adder.",
        })
      ).results[0].content,
      "4",
    );
  }
});

test("a router chooses who gets the task", async (t) => {
  const dir = agent({
    ...TEAM,
    "agents/desk.md": "Routes work",
    ...manifest("delegation: {mode: router, router: desk}"),
  });
  const { requests, results } = await run(
    t,
    [
      calls(delegate("critic")),
      say("That is for Adder."),
      say("4"),
      calls(delegate()),
      say("No idea"),
      say("Done"),
    ],
    { dir },
  );
  assert.match(dialogue(requests[1])[0], /- Adder: Adds\n- critic: Criticises\n.*The task/s);
  assert.match(systemPrompt(requests[2]), /^# Adder/);
  assert.deepEqual(
    results.map(({ content }) => content),
    ["4", "The router chose no single sub-agent. It said: No idea"],
  );
});
