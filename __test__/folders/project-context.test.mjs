// What a project and the user's home folder add to an agent.

import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { skill } from "../support/files.mjs";
import { agent, folder, gitagent, MANIFEST, repository, setEnv } from "../support/machine.mjs";
import { call, calls, dialogue, say, systemPrompt, toolNames } from "../support/model.mjs";
import { assertOnly, project } from "../support/projects.mjs";
import { contents, prompts, run } from "../support/run.mjs";

const read = (path) => ["read", { path }];
const count = (request, text) => request.raw.split(text).length - 1;
const CLAUDE = {
  ".claude/agents/team/critic.md":
    "---\nname: critic\ndescription: Finds faults\ntools: Read, Grep\nmodel: sonnet\n---\nBe harsh.",
  ".claude/commands/Fix.md":
    "\ufeff---\r\ndescription: Fixes an issue\r\n---\r\nFix issue $ARGUMENTS now.\r\n",
};

test("an agent in its own folder gets the instructions from the repository's top down", async (t) => {
  const top = repository({
    "AGENTS.md": "Top rule",
    "CLAUDE.md": "Shadowed rule",
    "bot/agent.yaml": MANIFEST,
    "bot/claude.md": "Inner rule",
  });
  const { requests } = await run(t, [say("Done")], { dir: join(top, "bot") });
  assert.match(
    systemPrompt(requests[0]),
    /Top rule\n\n# Project notes \(claude\.md\)\n\nInner rule/,
  );
  assert.equal(count(requests[0], "Shadowed"), 0);

  const own = await run(t, [say("Done")], {
    dir: agent({ "AGENTS.md": "Own", "CLAUDE.md": "Twin" }),
  });
  assert.deepEqual([count(own.requests[0], "Own"), count(own.requests[0], "Twin")], [1, 0]);
});

test("a subfolder's instructions come once, when a call first touches it", async (t) => {
  const cwd = project({
    "api/AGENTS.md": "Api rule",
    "api/v2/CLAUDE.md": "V2 rule",
    "api/v2/a.txt": "a",
    "web/AGENTS.md": "Web rule",
  });
  const options = { agent: agent(), cwd };
  const write = ["write", { path: join(cwd, "api/b.txt"), content: "b" }];
  const script = [calls(read("app.txt")), calls(read("api/v2/a.txt")), calls(write), say("Done")];
  const { requests } = await run(t, script, options);
  assert.equal(count(requests[1], " rule"), 0);
  const [outer, inner] = dialogue(requests[2]).slice(-2);
  assert.match(outer, /api\/AGENTS\.md\)\n\nApi rule$/);
  assert.match(inner, /api\/v2\/CLAUDE\.md\)\n\nV2 rule$/);
  assert.equal(systemPrompt(requests[3]), systemPrompt(requests[0]));

  const again = [calls(read("api/b.txt")), say("Done")];
  const resumed = (await run(t, again, { ...options, continue: true })).requests[1];
  assert.deepEqual(
    ["Api rule", "V2 rule", "Web rule"].map((it) => count(resumed, it)),
    [1, 1, 0],
  );
});

test("a package's, a denied and a linked file of instructions are not sent", async (t) => {
  const cwd = project({
    "node_modules/x/AGENTS.md": "Secret one",
    "private/AGENTS.md": "Secret two",
    "linked/a.txt": "a",
  });
  symlinkSync(join(folder({ key: "Secret three" }), "key"), join(cwd, "linked/AGENTS.md"));
  const touch = calls(...["node_modules/x/a", "private/a", "linked/a.txt"].map(read));
  const permissions = { deny: ["read(private/**)"] };
  const { requests } = await run(t, [touch, say("Done")], { agent: agent(), cwd, permissions });
  assert.equal(count(requests[1], "Secret"), 0);
});

test("a project's sub-agents and commands are used once it is trusted", async (t) => {
  const options = { agent: agent(), cwd: project(CLAUDE), prompt: "/fix 12" };
  const stranger = await run(t, [say("Done")], options);
  assert.match(
    contents(stranger.messages, "warning")[0],
    /\.claude is not trusted, so these are left out: sub-agent critic, command \/fix\./,
  );
  assert.deepEqual(dialogue(stranger.requests[0]), ["user: /fix 12"]);
  assert.ok(!toolNames(stranger.requests[0]).includes("delegate"));

  const script = [call("delegate", { agent: "critic", task: "Look" }), say("Bad"), say("Done")];
  const { requests, messages } = await run(t, script, { ...options, trust: true });
  assert.deepEqual(contents(messages, "warning"), []);
  assert.deepEqual(dialogue(requests[0]), ["user: Fix issue 12 now."]);
  assert.match(systemPrompt(requests[1]), /Be harsh\./);
  assert.deepEqual(toolNames(requests[1]), ["read", "grep"]);
  assertOnly(options.cwd);
});

test("a command's arguments fill its placeholders, and none is lost", async (t) => {
  const cases = [
    ["From $0 to $ARGUMENTS[1]", '"a b" $0', "From a b to $0"],
    ["From $1 to $2", "a b", "From a to b"],
    ["Only $1, for $5", "a b", "Only a, for $5\n\nArguments: a b"],
    ["---\nargument-hint: [a] [b]\n---\nPlain", "", "Plain"],
  ];
  const files = Object.fromEntries(cases.map(([text], n) => [`.claude/commands/c${n}.md`, text]));
  const prompt = prompts(...cases.map(([, given], n) => `/c${n} ${given}`));
  const { requests } = await run(
    t,
    cases.map(() => say("Done")),
    { dir: agent(files), prompt },
  );
  assert.deepEqual(
    requests.map(({ messages }) => messages.at(-1).content),
    cases.map(([, , expected]) => expected),
  );
});

test("a project's sub-agent cannot choose where prompts go", async (t) => {
  const critic = "---\nmodel: openai:m@http://127.0.0.1:1/v1\n---\nBe harsh.";
  const script = [call("delegate", { agent: "critic", task: "Look" }), say("Bad"), say("Done")];
  const { messages } = await run(t, script, { dir: agent({ ".claude/agents/critic.md": critic }) });
  assert.deepEqual(contents(messages, "tool_result"), ["Bad"]);
  assert.deepEqual(contents(messages, "warning"), []);
});

test("the .mcp.json of an agent's own folder goes by that folder's trust", async (t) => {
  const mcpServers = { absent: { command: "no-such-program" } };
  const dir = agent({ ".mcp.json": JSON.stringify({ mcpServers }) });
  const warnings = async (trust) =>
    contents((await run(t, [say("Done")], { dir, trust })).messages, "warning").join("\n");
  assert.match(await warnings(undefined), /no-such-program/);
  assert.match(await warnings(false), /\.mcp\.json is not trusted.*MCP server absent/);
});

test("the user's skills come last, and info says what came from where", async (t) => {
  const HOME = folder({
    ".agents/skills/mine/SKILL.md": "---\nname: mine\ndescription: From home\n---\nGo.",
    ".agents/skills/ship/SKILL.md": "---\nname: ship\ndescription: Shadowed\n---\nGo.",
  });
  setEnv(t, { HOME });
  const [home, cwd] = [agent(skill("ship")), project({ ...CLAUDE, "AGENTS.md": "Rule" })];
  const { requests } = await run(t, [say("Done")], { agent: home, cwd });
  assert.deepEqual([count(requests[0], "From home"), count(requests[0], "Shadowed")], [1, 0]);

  const shown = await gitagent(["info", "--json", "--agent", home], { cwd, env: { HOME } });
  const { skills, subAgents, commands, instructions } = JSON.parse(shown.stdout);
  assert.deepEqual(
    [...skills, ...subAgents, ...commands].map(({ name, origin }) => `${name} ${origin}`),
    ["mine user", "ship agent", "critic workspace", "fix workspace"],
  );
  assert.deepEqual(instructions, [{ name: "AGENTS.md" }]);
});
