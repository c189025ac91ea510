// The MCP client against small stdio servers, most of which misbehave.

import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { tool } from "@open-gitagent/gitagent";
import {
  allGone,
  ask,
  declaring,
  fixture,
  heard,
  log,
  node,
  pids,
} from "../fixtures/mcp/support.mjs";
import { agent, gitagent, program, setEnv, until } from "../support/machine.mjs";
import { call, refuse, say, serveModel, stall, toolNames } from "../support/model.mjs";
import { collect, contents, journal, outline, run, start } from "../support/run.mjs";

const PNG = Buffer.from("89504e470d0a1a0a00", "hex");
const only = (plan, more) => ({ mcpServers: { s: { ...fixture(plan), ...more } } });

test("the option wins over the manifest, and MCP tools stand between built-in and SDK tools", async (t) => {
  const dir = declaring({ a: fixture({ says: "manifest" }), b: fixture({ says: "manifest" }) });
  const mcpServers = { c: fixture(), a: fixture({ says: "option" }) };
  const tools = [tool("mine", "", {}, () => "")];
  const options = { dir, mcpServers, tools, replaceBuiltinTools: false };
  const { answers, requests } = await ask(t, options, ["a__echo"], ["b__echo"]);
  assert.deepEqual(answers, ["option echo", "manifest echo"]);
  const names = toolNames(requests[0]);
  assert.equal(names[0], "cli");
  assert.deepEqual(names.slice(-4), ["a__echo", "b__echo", "c__echo", "mine"]);
  assert.equal(pids(dir).length, 3);
});

test("the list form loads, with a command and a cwd that are relative", async (t) => {
  setEnv(t, { WORD: "two words" });
  const { command, args } = fixture();
  const entry = { name: "s", transport: "stdio", cwd: "sub" };
  const dir = declaring([{ ...entry, command: ["./run", ...args, `\${{ env.WORD }}`] }], {
    "sub/run": `#!/bin/sh\nexec "${command}" "$@"\n`,
  });
  chmodSync(join(dir, "sub/run"), 0o755);
  const { answers } = await ask(t, { dir }, ["s__echo", { show: true }]);
  assert.deepEqual(JSON.parse(answers[0]), [join(dir, "sub"), "two words"]);
});

test("each server that cannot be used is a warning, and the others run", async (t) => {
  const mcpServers = {
    empty: {},
    kind: { type: "ws", url: "ws://127.0.0.1" },
    address: { url: "127.0.0.1/mcp" },
    limit: { ...fixture(), timeoutMs: "soon" },
    off: { ...fixture(), disabled: true },
    good: { ...fixture(), timeout: 5 },
    absent: { command: "no-such-program --flag" },
    nowhere: { ...fixture(), cwd: "gone" },
    crash: node("-e", "console.error('No database'); process.exit(2)"),
    mute: { ...fixture({ ignores: "initialize" }), timeoutMs: 200 },
    listless: { ...fixture({ ignores: "tools/list" }), timeoutMs: 200 },
  };
  const { warnings, requests, dir } = await ask(t, { mcpServers });
  assert.deepEqual(
    warnings.map((warning) => warning.replace("MCP server ", "")),
    [
      '"empty" is skipped: it needs `command` or `url`',
      '"kind" is skipped: `type` must be stdio, http or sse',
      '"address" is skipped: `url` must be an http:// or https:// address',
      '"limit" is skipped: `timeoutMs` must be a number of milliseconds above 0',
      '"good" has `timeout`, which means nothing for stdio',
      "\"absent\" is skipped: it cannot be started (ENOENT: no such file or directory, 'no-such-program --flag'); put its arguments in `args`",
      `"nowhere" is skipped: its \`cwd\`, ${dir}/gone, is not a folder`,
      '"crash" is skipped: it exited with code 2. Its last output: No database',
      '"mute" is skipped: it did not answer within 200 ms (timeoutMs)',
      '"listless" is skipped: it did not answer within 200 ms (timeoutMs)',
    ],
  );
  assert.deepEqual(toolNames(requests[0]), ["good__echo"]);
  await allGone(dir);
});

test("servers connect side by side", async (t) => {
  const mcpServers = { a: fixture({ meet: ["a", "b"] }), b: fixture({ meet: ["b", "a"] }) };
  assert.deepEqual(toolNames((await ask(t, { mcpServers })).requests[0]), ["a__echo", "b__echo"]);
});

test("calls of a tool with readOnlyHint run side by side, and others in turn", async (t) => {
  const tools = [{ name: "look", inputSchema: {}, annotations: { readOnlyHint: true } }, "act"];
  const pair = (name) => [
    [`s__${name}`, { meet: [`${name}1`, `${name}2`] }],
    [`s__${name}`, { meet: [`${name}2`, `${name}1`] }],
  ];
  const looks = await ask(t, only({ tools }), ...pair("look"));
  assert.deepEqual(looks.answers, ["called look", "called look"]);
  const acts = await ask(t, only({ tools }, { callTimeoutMs: 200 }), ...pair("act"));
  assert.deepEqual(acts.answers[0], {
    error: 'MCP server "s" failed: the call was cancelled after 200 ms without an answer',
  });
  const { requestId } = heard(acts.dir, "notifications/cancelled")[0].params;
  assert.equal(requestId, heard(acts.dir, "tools/call")[0].id);
});

test("readOnlyHint skips approval and plan mode only with trustHints", async (t) => {
  const tools = [{ name: "look", inputSchema: {}, annotations: { readOnlyHint: true } }, "act"];
  for (const limit of [{ permissionMode: "plan" }, { canUseTool: () => ({ behavior: "deny" }) }]) {
    for (const [entry, expected] of [
      [{}, []],
      [{ trustHints: true }, ["look"]],
    ]) {
      const options = { ...only({ tools }, entry), ...limit };
      const { dir, warnings } = await ask(t, options, ["s__look"], ["s__act"]);
      const called = heard(dir, "tools/call").map(({ params }) => params.name);
      assert.deepEqual([called, warnings], [expected, []]);
    }
  }
});

test("long and odd names become distinct, valid and lasting, and reach their own tools", async (t) => {
  const tools = [`${"x".repeat(66)}1`, `${"x".repeat(66)}2`, "a.b", "a/b"];
  const options = { mcpServers: { "1 my.server": fixture({ tools }) } };
  const names = toolNames((await ask(t, options)).requests[0]);
  for (const name of names) assert.match(name, /^[A-Za-z_][\w-]{0,63}$/);
  assert.equal(names[2], "_1_my_server__a_b");
  const { answers } = await ask(t, options, ...names.map((name) => [name]));
  assert.deepEqual(
    answers,
    tools.map((name) => `called ${name}`),
  );
});

test("every page is read, and a bad entry costs only itself", async (t) => {
  const tools = ["a", { description: "No name" }, { name: "b" }, "a", "c"];
  const { requests, warnings } = await ask(t, only({ tools, pages: true }));
  assert.deepEqual(toolNames(requests[0]), ["s__a", "s__b", "s__c"]);
  assert.deepEqual(warnings, ['MCP server "s" lists a tool without a name, which is left out']);
});

test("a list that does not end keeps the tools listed so far", async (t) => {
  const endless = await ask(t, only({ pages: "endless" }), ["s__t99"]);
  assert.deepEqual(endless.answers, ["called t99"]);
  assert.deepEqual(endless.warnings, [
    'MCP server "s" offers only the 100 tools that it listed first: its list has not ended after 100 pages',
  ]);
  const plan = { tools: ["a", "b"], pages: "stalling" };
  const stalled = await ask(t, only(plan, { timeoutMs: 4000 }), ["s__a"]);
  assert.deepEqual(stalled.answers, ["called a"]);
  assert.match(stalled.warnings.join(), /listed first: it did not answer within 4000 ms/);
  const tools = Array.from({ length: 1001 }, (_, index) => `t${index}`);
  const many = await ask(t, { ...only({ tools }), disallowedTools: ["tool_search"] });
  assert.equal(toolNames(many.requests[0]).length, 1000);
  assert.match(many.warnings.join(), /it has more than 1000 tools$/);
});

test("a changed list reaches the next request, under the same restrictions", async (t) => {
  const script = [
    call("s__old", { tools: ["new", "banned"] }),
    call("s__old"),
    call("s__banned"),
    call("s__new"),
    say("Done"),
  ];
  const tools = [tool("mine", "", {}, () => "")];
  for (const restriction of [
    { disallowedTools: ["s__banned"] },
    { allowedTools: ["s__old", "s__new", "mine"] },
  ]) {
    const options = { ...only({ tools: ["old", "banned"] }), tools, replaceBuiltinTools: true };
    const { requests, results, dir } = await run(t, script, { ...options, ...restriction });
    assert.deepEqual(requests.slice(0, 2).map(toolNames), [
      ["s__old", "mine"],
      ["s__new", "mine"],
    ]);
    assert.deepEqual(
      results.map(({ content }) => content),
      [
        "called old",
        "Tool s__old not found. The tools are: s__new, mine",
        "Tool s__banned not found. The tools are: s__new, mine",
        "called new",
      ],
    );
    assert.equal(heard(dir, "tools/list").length, 2);
  }
});

test("noise on both streams is passed over, and not answered", async (t) => {
  const { answers, warnings, dir } = await ask(t, only({ noisy: true }), ["s__echo"]);
  assert.deepEqual([answers, warnings], [["called echo"], []]);
  assert.deepEqual(
    log(dir).filter(({ method }) => !method),
    ["EOF"],
  );
});

test("a server that dies in mid-call fails that call, and is started again for the next", async (t) => {
  setEnv(t, { MY_TOKEN: "token-0123456789abcdef" });
  const options = only({}, { env: { THEIRS: `\${MY_TOKEN}` } });
  const { answers, warnings, dir } = await ask(
    t,
    options,
    ["s__echo", { die: "Out of memory" }],
    ["s__echo"],
  );
  const cause = "it exited with code 3. Its last output: Out of memory [masked:MY_TOKEN]";
  assert.deepEqual(answers, [{ error: `MCP server "s" failed: ${cause}` }, "called echo"]);
  assert.deepEqual(warnings, [`MCP server "s" is connected again, after ${cause}`]);
  assert.equal(heard(dir, "tools/call").length, 2);
  await allGone(dir);
});

test("results become text and images that any model takes", async (t) => {
  const text = (text) => ({ type: "text", text });
  const image = (bytes) => ({ type: "image", mimeType: "image/x", data: bytes.toString("base64") });
  const cases = [
    [{ content: [] }, "(no output)"],
    [{ content: [text("Denied")], isError: true }, { error: "Denied" }],
    [{ content: [], structuredContent: { n: 1 } }, '{"n":1}'],
    [{ content: [text("Found")], structuredContent: { n: 1 } }, 'Found\n{"n":1}'],
    [{ content: [text("[1, 2]")], structuredContent: { result: [1, 2] } }, "[1, 2]"],
    [{ content: [image(PNG)] }, "[Image: image/png]"],
    [{ content: [image(Buffer.of(0))] }, "[image/x left out: 1 bytes that a model cannot read]"],
    [{ content: [{ ...image(PNG), data: "?" }] }, "[image/x left out: it is not base64]"],
    [{ content: "words" }, { error: 'MCP server "s" failed: its answer is not valid MCP' }],
  ];
  // A hook supplies the results, since the largest would fill the model's context as an argument.
  const hooks = {
    preToolUse: ({ args }) => ({ action: "modify", args: { result: cases[args.at][0] } }),
  };
  const wanted = cases.map((_, at) => ["s__echo", { at }]);
  const { answers, dir } = await ask(t, { ...only(), hooks }, ...wanted);
  assert.deepEqual(
    answers,
    cases.map(([, answer]) => answer),
  );
  assert.deepEqual(
    journal(dir).flatMap(({ images }) => images ?? []),
    [{ data: PNG.toString("base64"), mimeType: "image/png" }],
  );
});

test("an error or an oversized answer fails its call alone", async (t) => {
  const { answers, dir } = await ask(
    t,
    only(),
    ["s__echo", { refuse: "Not today" }],
    ["s__echo", { bytes: 17 << 20 }],
    ["s__echo", { bytes: 150_000 }],
  );
  assert.deepEqual(answers.slice(0, 2), [
    { error: 'MCP server "s" failed: Not today (error -32000)' },
    { error: 'MCP server "s" failed: its answer is larger than 16 MiB' },
  ]);
  assert.match(answers[2], /^x{50000}\n\n\.\.\. \[50000 chars truncated\]/);
  assert.equal(pids(dir).length, 1);
});

test("resources are listed page by page, for the servers that have some", async (t) => {
  const { answers } = await ask(
    t,
    { mcpServers: { some: fixture({ resources: true }), none: fixture() } },
    ["list_mcp_resources", { server: "some" }],
    ["list_mcp_resources", { server: "some", cursor: "more" }],
    ["list_mcp_resources", { server: "none" }],
  );
  assert.deepEqual(answers.slice(0, 2), [
    'x:1 | one\nFor more, pass the cursor "more"',
    "x:2 | two",
  ]);
  assert.match(answers[2].error, /^Validation failed/);
});

test("abort cancels a call on its server", async (t) => {
  const { q, dir } = await start(t, [call("s__echo", { hang: true })], only());
  await until(() => heard(dir, "tools/call").length > 0);
  q.abort();
  assert.deepEqual(contents(await collect(q), "tool_result"), ["Operation aborted"]);
  const { requestId } = heard(dir, "notifications/cancelled")[0].params;
  assert.equal(requestId, heard(dir, "tools/call")[0].id);
});

/** Behind `sh -c`, and deaf to EOF and SIGTERM. */
function stubborn(plan) {
  const { command, args } = fixture({ stubborn: true, wrapped: true, ...plan });
  return { s: { command: "sh", args: ["-c", '"$@"; :', "sh", command, ...args], timeoutMs: 1e9 } };
}

test("abort does not wait for a server that is still connecting", async (t) => {
  const { q, dir } = await start(t, [], { mcpServers: stubborn({ ignores: "initialize" }) });
  await until(() => heard(dir, "initialize").length > 0);
  q.abort();
  assert.deepEqual(outline(await collect(q)), ["session_start", "session_end"]);
  await allGone(dir);
});

for (const [ending, script, more] of [
  ["ends", [say("Done")]],
  ["fails", [refuse(400, "No")]],
  ["is aborted", [stall("Half")]],
  ["is blocked", [], { hooks: { onSessionStart: () => ({ action: "block" }) } }],
]) {
  test(`a stubborn server and its wrapper are gone when the query ${ending}`, async (t) => {
    const { q, dir } = await start(t, script, { mcpServers: stubborn(), ...more });
    for await (const { content } of q) if (content === "Half") q.abort();
    assert.equal(pids(dir).length, 2);
    await allGone(dir);
    assert.deepEqual(log(dir).slice(-2), ["EOF", "SIGTERM"]);
  });
}

for (const exit of ["process.exit(0)", "process.kill(process.pid, 'SIGKILL')"]) {
  test(`a stubborn server is gone after ${exit}`, async (t) => {
    const [{ model }, dir] = [await serveModel(t, [stall("Half")]), agent()];
    const options = JSON.stringify({ prompt: "Go", model, dir, mcpServers: stubborn() });
    await program(
      `(async () => { for await (const m of sdk.query(${options})) if (m.type === "delta") ${exit}; })()`,
    );
    await allGone(dir);
  });
}

test("Ctrl+C on the command line does not wait for a server that is still connecting", async (t) => {
  const { model } = await serveModel(t, []);
  const dir = declaring(stubborn({ ignores: "initialize" }));
  const running = gitagent(["--dir", dir, "--model", model, "-p", "Go"]);
  await until(() => heard(dir, "initialize").length > 0);
  running.child.kill("SIGINT");
  assert.equal((await running).code, 130);
  await allGone(dir);
});
