// Servers with hundreds of tools, which the model finds by search.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ask, declaring, fixture, heard } from "../fixtures/mcp/support.mjs";
import { call, calls, say, toolNames } from "../support/model.mjs";
import { contents, run } from "../support/run.mjs";

const filler = (length) => Array.from({ length }, (_, index) => `other_${index}`);
const SEND = {
  name: "GMAIL_SEND_EMAIL",
  description: "Sends an email",
  inputSchema: { type: "object", properties: { to: { type: "string" } }, required: ["to"] },
};
const NAME = "s__GMAIL_SEND_EMAIL";
const big = (files) => declaring({ s: fixture({ tools: [...filler(400), SEND] }) }, files);
const search = (query) => call("tool_search", { query });
const served = (request) => toolNames(request).filter((it) => /^s__|^tool_search$/.test(it));

test("100 tools are all sent, and 101 are searched for, also after a change", async (t) => {
  const mcpServers = { s: fixture({ tools: filler(100) }) };
  const change = (length) => call("s__other_0", { tools: filler(length) });
  const { requests } = await run(t, [change(101), change(2), say("Done")], { mcpServers });
  assert.equal(served(requests[0]).length, 100);
  assert.deepEqual(requests.slice(1).map(served), [
    ["s__other_0", "tool_search"],
    ["s__other_0", "s__other_1"],
  ]);
});

test("a tool that was found is sent with its schema, and still is after a resume", async (t) => {
  const dir = big();
  const script = [search("emails"), call(NAME, { to: "Ann" }), search("zzz"), say("Done")];
  const { requests, results } = await run(t, script, { dir, sessionId: "one" });
  assert.deepEqual(served(requests[0]), ["tool_search"]);
  assert.match(requests[0].tools.at(-1).function.description, /those of: s \(401\)\.$/);
  assert.deepEqual(
    results.map(({ content }) => content),
    [
      `You can now call these tools:\n- ${NAME}: Sends an email`,
      "called GMAIL_SEND_EMAIL",
      "No tool matches. Try other words.",
    ],
  );
  assert.deepEqual(requests[1].tools.at(-2).function.parameters, SEND.inputSchema);
  const resumed = await run(t, [say("Done")], { dir, resume: "one" });
  assert.deepEqual(served(resumed.requests[0]), [NAME, "tool_search"]);
  assert.deepEqual(served((await ask(t, { dir })).requests[0]), ["tool_search"]);
});

test("other forms of a word find a tool", async (t) => {
  const dir = declaring({
    s: fixture({ tools: [...filler(100), "delete_repository", "run_job"] }),
  });
  const script = [...["Deleting", "repositories", "running"].map(search), say("Done")];
  const { results } = await run(t, script, { dir });
  assert.deepEqual(
    results.map(({ content }) => content.match(/s__\w+/g)),
    [["s__delete_repository"], ["s__delete_repository"], ["s__run_job"]],
  );
});

test("an exact name comes first, and only the tools last found stay", async (t) => {
  const queries = Array.from({ length: 20 }, (_, index) => `other_${index + 10}`);
  const script = [...queries.map(search), say("Done")];
  const { requests, results } = await run(t, script, { dir: big() });
  assert.match(results[0].content, /^.*\n- s__other_10:/);
  const names = served(requests.at(-1));
  assert.equal(names.length, 49);
  assert.ok(names.includes("s__other_29") && !names.includes("s__other_100"));
});

test("hooks, rules and approvals see a found tool under its own name", async (t) => {
  const [hooked, asked] = [[], []];
  const script = [
    search("email"),
    calls([NAME, { to: "Ann" }], [NAME, {}], ["s__other_1"], ["s__other_2"]),
    say("Done"),
  ];
  const { results, dir } = await run(t, script, {
    dir: big(),
    permissions: { deny: ["s__other_1*"] },
    hooks: { preToolUse: ({ toolName }) => void hooked.push(toolName) },
    canUseTool(name) {
      asked.push(name);
      return { behavior: name === NAME ? "deny" : "allow" };
    },
  });
  assert.deepEqual(hooked, ["tool_search", NAME, "s__other_1", "s__other_2"]);
  assert.deepEqual(asked, [NAME, "s__other_2"]);
  assert.match(results[2].content, /^Validation failed/);
  assert.deepEqual(
    heard(dir, "tools/call").map(({ params }) => params.name),
    ["other_2"],
  );
});

test("a filter decides what can be found, and whether a search is needed", async (t) => {
  const dir = big();
  const options = { dir, allowedTools: ["mcp__s"], disallowedTools: [NAME] };
  const { results, messages } = await run(t, [search("email"), say("Done")], options);
  assert.match(results[0].content, /^No tool matches/);
  assert.deepEqual(contents(messages, "warning"), []);
  const few = await ask(t, { dir, allowedTools: [NAME] });
  assert.deepEqual(toolNames(few.requests[0]), [NAME]);
});

test("a sub-agent searches for itself", async (t) => {
  const dir = big({ "agents/clerk.md": "Send mail." });
  const delegating = call("delegate", { agent: "clerk", task: "Mail Ann" });
  const script = [delegating, search("email"), say("Found"), say("Done")];
  const { requests } = await run(t, script, { dir });
  assert.deepEqual(requests.map(served), [
    ["tool_search"],
    ["tool_search"],
    [NAME, "tool_search"],
    ["tool_search"],
  ]);
});
