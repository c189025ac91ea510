// Versions of MCP, prompts, and what a server may ask of us or tell us during a call.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { openAgent, openSession } from "@open-gitagent/gitagent";
import {
  allGone,
  ask,
  declaring,
  everything,
  filesystem,
  fixture,
  heard,
  listen,
  log,
  pids,
  readBody,
  stateless,
} from "../fixtures/mcp/support.mjs";
import { agent, gitagent, MANIFEST, setEnv } from "../support/machine.mjs";
import { call, dialogue, say, serveModel, toolNames } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { contents, run } from "../support/run.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const serving = (s) => ({ mcpServers: { s } });
const DECLINED = 'MCP server "s" asked a question, which was declined since nobody could answer it';
const INVALID = { error: 'MCP server "s" failed: its answer is not valid MCP' };
const ROOTS = { method: "roots/list" };
const form = (properties, required) => ({
  method: "elicitation/create",
  params: { message: "Book a\ntable", requestedSchema: { type: "object", properties, required } },
});
/** What the fixture gets for these requests, each made in a call of its own. */
async function replies(t, options, ...requests) {
  const { answers, dir } = await ask(t, options, ...requests.map((it) => ["s__echo", { ask: it }]));
  return { dir, replies: answers.map((answer) => JSON.parse(answer)) };
}

test("an older program is sent nothing before its handshake, and is started once", async (t) => {
  const { dir } = await ask(t, serving(fixture({ ignores: "server/discover" })), ["s__echo"]);
  assert.equal(log(dir)[0].method, "initialize");
  assert.deepEqual([heard(dir, "server/discover"), pids(dir).length], [[], 1]);
});

test("a program that knows only 2026-07-28 gets its inputs, and can change its tools", async (t) => {
  const needs = { where: ROOTS, who: form({ name: { type: "string" } }) };
  const { answers, requests, warnings, dir } = await ask(
    t,
    serving(stateless()),
    ["s__act", { needs }],
    ["s__act", { needs, isEndless: true }],
    ["s__act", { tools: ["act", "more"] }],
  );
  const { inputResponses, requestState } = JSON.parse(answers[0]);
  assert.equal(inputResponses.where.roots[0].uri, pathToFileURL(dir).href);
  assert.deepEqual([inputResponses.who, requestState], [{ action: "decline" }, "kept"]);
  assert.match(answers[1].error, /^MCP server "s" failed: .*rounds/);
  assert.deepEqual([toolNames(requests[1]), warnings], [["s__act", "s__more"], [DECLINED]]);
  await allGone(dir);
});

/** An older HTTP server. `odd` may answer a request in its place, and then says so. */
const olderServer = (t, odd) =>
  listen(t, async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const message = JSON.parse(await readBody(request));
    if (odd(message, response)) return;
    if (message.id === undefined) return response.writeHead(202).end();
    const serverInfo = { name: "s", version: "1" };
    const result = {
      initialize: { protocolVersion: "2025-03-26", capabilities: { tools: {} }, serverInfo },
      "tools/list": { tools: [{ name: "act", inputSchema: {} }] },
      "tools/call": { content: [{ type: "text", text: "done" }] },
    }[message.method];
    asJson(response).end(JSON.stringify({ jsonrpc: "2.0", id: message.id, result }));
  });
const asJson = (response) => response.writeHead(200, { "content-type": "application/json" });

test("an older HTTP server connects, whatever it makes of server/discover", async (t) => {
  const ways = {
    silent: () => true,
    accepts: (response) => response.writeHead(202).end(),
    fails: (response) => response.writeHead(500).end(),
    refuses: (response) => response.writeHead(400).end("No session"),
    breaks: (response) => response.destroy(),
    babbles: (response) => asJson(response).end("{"),
  };
  const servers = {};
  for (const [name, way] of Object.entries(ways)) {
    const odd = ({ method }, response) => method === "server/discover" && way(response);
    // Less than the ten seconds for which rmcp would wait by itself.
    servers[name] = { url: await olderServer(t, odd), timeoutMs: 9500 };
  }
  const statuses = await openAgent({ dir: declaring(servers) }).mcpServers();
  assert.deepEqual(
    statuses.map(({ problem, protocol }) => problem ?? protocol),
    Object.keys(ways).map(() => "2025-03-26"),
  );
});

test("a malformed or oversized answer over HTTP fails its call alone", async (t) => {
  const odd = ({ params }, response) =>
    params?.arguments?.size && asJson(response).end("{".repeat(params.arguments.size));
  const wanted = [["s__act", { size: 1 }], ["s__act", { size: 17 << 20 }], ["s__act"]];
  const { answers } = await ask(t, serving({ url: await olderServer(t, odd) }), ...wanted);
  assert.match(answers[0].error, /^MCP server "s" failed: /);
  assert.deepEqual(answers.slice(1), [
    { error: 'MCP server "s" failed: its answer is larger than 16 MiB' },
    "done",
  ]);
});

test("a malformed answer from a program fails its call at once", async (t) => {
  const raws = [{}, { error: "boom" }, { result: 7 }, { result: { content: 7 } }];
  const wanted = [...raws.map((raw) => ["s__echo", { raw }]), ["s__echo"]];
  const { answers } = await ask(t, serving({ ...fixture(), callTimeoutMs: 20_000 }), ...wanted);
  assert.equal(answers.pop(), "called echo");
  for (const { error } of answers) assert.match(error, /^MCP server "s" failed: .*not valid MCP/);
});

test("a line that is a broken answer fails its call, and a log line does not", async (t) => {
  const whole = '{"result":{"content":[],"id":999},"jsonrpc":"2.0","id":ID}';
  const broken = [
    '{"jsonrpc":"2.0","id":ID,"res',
    '{"jsonrpc": "2.0", "id": ID, "result": {"method": NaN}}',
    `loading...${whole}`,
  ];
  const lines = ['got {"jsonrpc":"2.0","id":ID,"method":"tools/call"', '{"id":ID,"error":"x"}'];
  const { answers } = await ask(
    t,
    serving({ ...fixture(), callTimeoutMs: 30_000 }),
    ...broken.map((line) => ["s__echo", { line, hang: true }]),
    ...[...lines, `sending ${whole}`].map((line) => ["s__echo", { line }]),
  );
  assert.deepEqual(answers, [...Array(3).fill(INVALID), ...Array(3).fill("called echo")]);
});

test("a malformed or oversized answer in an event stream gives its cause", async (t) => {
  const odd = ({ id, params }, response) => {
    const { data, size = 0 } = params?.arguments ?? {};
    if (!data) return false;
    response.writeHead(200, { "content-type": "text/event-stream" });
    return response.end(`data: hello\n\ndata: ${data.replace("ID", id)}${"x".repeat(size)}\n\n`);
  };
  const faulty = ['{"jsonrpc":"2.0","id":ID,"res', '{"jsonrpc":"2.0","id":ID}', '{"resu'];
  const { answers } = await ask(
    t,
    serving({ url: await olderServer(t, odd) }),
    ...faulty.map((data) => ["s__act", { data }]),
    ["s__act", { data: "{", size: 17 << 20 }],
    ["s__act"],
  );
  const oversized = { error: 'MCP server "s" failed: its answer is larger than 16 MiB' };
  assert.deepEqual(answers, [INVALID, INVALID, INVALID, oversized, "done"]);
});

test("a version that does not fit is named plainly", async (t) => {
  const { warnings } = await ask(t, serving(fixture({ version: "1999-01-01" })));
  assert.deepEqual(warnings, [
    'MCP server "s" is skipped: it offers no version of MCP that Gitagent can use, only: 1999-01-01',
  ]);
});

test("at 2026-07-28 a server with no roots may still ask for them", async (t) => {
  const wanted = [{ capabilities: true }, { needs: { where: ROOTS } }].map((it) => ["s__act", it]);
  const { answers } = await ask(t, serving({ ...stateless(), roots: [] }), ...wanted);
  assert.deepEqual(JSON.parse(answers[0]).roots, {});
  assert.deepEqual(JSON.parse(answers[1]).inputResponses.where.roots, []);
});

test("the instructions of servers whose tools are offered are quoted, within a limit", async (t) => {
  const mcpServers = {
    s: fixture({ instructions: "Search first.\n# Rules" }),
    long: fixture({ instructions: "é".repeat(9000) }),
    banned: fixture({ instructions: "Unheard" }),
  };
  const { requests } = await ask(t, { mcpServers, disallowedTools: ["mcp__banned"] });
  const system = requests[0].messages[0].content;
  assert.ok(system.includes('MCP server "s" says: "Search first.\\n# Rules"'));
  const kept = system.match(/é/g).length;
  assert.ok(kept > 1900 && kept <= 2000, `${kept}`);
  assert.doesNotMatch(system, /Unheard/);
});

test("validate gives a bad entry's line, and a fix that fits", async () => {
  const check = async (lines) => {
    const dir = agent({ "agent.yaml": `mcp_servers:\n${lines.join("\n")}\n${MANIFEST}` });
    const { problems } = await openAgent({ dir }).validate();
    const errors = problems.filter(({ severity }) => severity === "error");
    return errors.map(({ line, fix }) => `${line} ${fix.split(" ", 3).join(" ")}`);
  };
  const map = ["  a:", "    url: ftp://x", "  url:", "    type: http", "  c: {command: x, arg: 1}"];
  const list = ["- name: a", "  command: x", "- name: b", "  url: ftp://x"];
  assert.deepEqual(await Promise.all([map, list].map(check)), [
    ["2 Correct that field.", "4 Give the server", "6 Remove that field,"],
    ["4 Correct that field."],
  ]);
});

test("an unknown, malformed or oversized request gets the protocol's error", async (t) => {
  const sampling = { method: "sampling/createMessage", params: { messages: [], maxTokens: 1 } };
  const done = await replies(
    t,
    serving({ ...fixture(), callTimeoutMs: 30_000 }),
    { method: "no/such" },
    sampling,
    { method: "elicitation/create", params: { message: 7 } },
    { method: 7 },
    { method: "ping", padding: 17 << 20 },
    { method: "ping" },
  );
  assert.deepEqual(
    done.replies.map(({ error, result }) => error?.code ?? result),
    [-32601, -32601, -32602, -32600, -32600, {}],
  );
});

test("the root is the workspace, unless the entry names others", async (t) => {
  const uris = ({ replies }) => replies[0].result.roots.map(({ uri }) => uri);
  const plain = await replies(t, serving(fixture()), ROOTS);
  assert.deepEqual(uris(plain), [pathToFileURL(plain.dir).href]);
  const named = await replies(t, serving({ ...fixture(), roots: ["a b"] }), ROOTS);
  assert.deepEqual(uris(named), [pathToFileURL(join(named.dir, "a b")).href]);
  const none = await replies(t, serving({ ...fixture(), roots: [] }), ROOTS);
  assert.deepEqual(uris(none), []);
  assert.equal(heard(none.dir, "initialize")[0].params.capabilities.roots, undefined);
});

test("roots do not widen a server that was given a folder", async (t) => {
  const dir = agent({ "data/a": "", "private.txt": "hidden" });
  const wanted = ["s__read_text_file", { path: join(dir, "private.txt") }];
  const { answers } = await ask(t, { dir, ...serving(filesystem("./data")) }, wanted, wanted);
  for (const { error } of answers) assert.match(error, /Access denied/);
});

test("progress reaches the client, masked, under the call that it is about", async (t) => {
  setEnv(t, { MY_TOKEN: "token-0123456789abcdef" });
  const progress = [
    { progress: 1, total: 2, message: "Using\ntoken-0123456789abcdef" },
    { progress: 1.5 },
    { progress: 2, progressToken: "another" },
  ];
  const lines = [];
  const options = { ...serving(fixture()), onToolProgress: (it) => lines.push(it) };
  const { results } = await ask(t, options, ["s__echo"], ["s__echo", { progress }]);
  const { toolCallId } = results[1];
  assert.deepEqual(lines, [
    { toolCallId, text: "1 of 2: Using [masked:MY_TOKEN]" },
    { toolCallId, text: "1.5" },
  ]);
});

test("a form is declined when nobody can answer", async (t) => {
  const asked = form({ isSure: { type: "boolean", default: true } });
  const done = await replies(t, serving(fixture()), asked);
  assert.deepEqual(done.replies[0].result, { action: "decline" });
});

test("a form is put to the user, and is sent only after a yes", NEEDS_TERMINAL, async (t) => {
  const seats = { type: "integer", minimum: 1, title: "Seats" };
  const where = { type: "string", oneOf: [{ const: "out", title: "Terrace" }] };
  const visit = (url) => ({
    method: "elicitation/create",
    params: { mode: "url", message: "Pay", url, elicitationId: "1" },
  });
  const requests = [
    form({ seats, where, mail: { type: "string", format: "email" } }, ["seats"]),
    form({ isSure: { type: "boolean", default: true } }),
    visit("javascript:alert(1)"),
    visit("https://pay.example/1"),
  ];
  const script = [...requests.map((it) => call("s__echo", { ask: it })), say("Done")];
  const { model, requests: sent } = await serveModel(t, script);
  const dir = declaring({ s: fixture() });
  const terminal = inTerminal(t, ["--dir", dir, "--model", model, "--trust", "--yes", "Go"]);
  for (const [question, answer] of [
    ['MCP server "s" asks: Book a table\nSeats (a whole number; Enter declines)', "0"],
    ["That does not fit: 0 is less than the minimum of 1", "4"],
    ["where (one of Terrace; Enter skips it)", "terrace"],
    ["mail (email; Enter skips it)", "ann"],
    ['That does not fit: "ann" is not a "email"', ""],
    ['Send {"seats":4,"where":"out"}? [y/N]', "y"],
    ["isSure (yes or no; Enter takes true)", ""],
    ['Send {"isSure":true}? [y/N]', ""],
    ["It wants you to open https://pay.example/1", "y"],
  ]) {
    await terminal.when(question);
    await terminal.when("Your answer:", `${answer}\r`);
  }
  assert.equal((await terminal.ended).code, 0);
  const results = sent.at(-1).messages.filter(({ role }) => role === "tool");
  assert.deepEqual(
    results.map(({ content }) => JSON.parse(content).result),
    [
      { action: "accept", content: { seats: 4, where: "out" } },
      { action: "decline" },
      { action: "decline" },
      { action: "accept" },
    ],
  );
});

const REVIEW = {
  name: "review",
  description: "Reviews a file",
  arguments: [{ name: "file", required: true }, { name: "style" }, { name: "note" }],
};
const PROMPTS = { prompts: [REVIEW, { name: "say hi" }, { description: "No name" }] };

test("a prompt is a command in the terminal, and a mistake sends nothing", async (t) => {
  const { model, requests } = await serveModel(t, [say("One"), say("Two")]);
  const dir = declaring({ s: fixture(PROMPTS) });
  const input = "/help\n/s__reveiw a\n/s__review\n/s__review a.rs\n/s__say_hi to Ann\n";
  const { stdout, stderr } = await gitagent(["--dir", dir, "--model", model], { input });
  assert.match(stdout, /^\/s__review <file> \[style\] \[note\]\n {22}Reviews a file$/m);
  assert.match(stderr, /Did you mean \/s__review\?/);
  assert.match(stderr, /The argument file is missing. Usage: \/s__review <file>/);
  assert.deepEqual(dialogue(requests[1]), [
    'user: review {"file":"a.rs"}',
    "assistant: One",
    "user: say hi {}\n\nto Ann",
  ]);
});

test("arguments reach a prompt as typed: in order, by name or in quotes", async (t) => {
  const { model, requests } = await serveModel(t, () => say("Done"));
  const options = { dir: agent(), model, persistSession: false, ...serving(fixture(PROMPTS)) };
  const session = await openSession(options);
  t.after(() => session.close());
  assert.deepEqual(
    session.mcpPrompts.map(({ name }) => name),
    ["s__review", "s__say_hi"],
  );
  const { pick, below } = generator(7);
  const word = () => pick(["a", "é😀", "x=1", "it's", "$1", "\\", "b/c.rs"]);
  const words = () => Array.from({ length: 1 + below(3) }, word).join(pick([" ", "\n", "  "]));
  for (let round = 0; round < 40; round++) {
    const values = { file: words(), style: words(), note: words() };
    const quoted = (text) => (/\s/.test(text) || below(2) ? `"${text}"` : text);
    const named = Object.keys(values).filter(() => below(3) === 0);
    const others = Object.keys(values).filter((name) => !named.includes(name));
    const typed = [
      ...named.reverse().map((name) => `${name}=${quoted(values[name])}`),
      ...others.map((name) => (name === others.at(-1) ? values[name] : quoted(values[name]))),
    ].join(" ");
    await session.prompt(`/s__review ${typed}`);
    const { content } = requests.at(-1).messages.at(-1);
    assert.deepEqual(JSON.parse(content.slice("review ".length)), values, typed);
  }
});

test("a near miss of a prompt's or an argument's name sends nothing", async (t) => {
  const send = (prompt, script = []) => run(t, script, { ...serving(fixture(PROMPTS)), prompt });
  for (const [prompt, error] of [
    ["/s__revie a", /^There is no command \/s__revie, .* Did you mean \/s__review\?$/],
    ["/s__review stlye=short a", /^There is no argument stlye\. Did you mean style\?/],
  ]) {
    const { messages, requests } = await send(prompt);
    assert.match(contents(messages, "error")[0], error);
    assert.deepEqual(requests, []);
  }
  const { requests } = await send('/s__review "stlye=short"', [say("Done")]);
  assert.deepEqual(dialogue(requests[0]), ['user: review {"file":"stlye=short"}']);
});

test("a prompt that its server refuses fails, and a banned server has none", async (t) => {
  const options = { ...serving(fixture(PROMPTS)), prompt: "/s__review refuse" };
  const { messages } = await run(t, [], options);
  assert.deepEqual(contents(messages, "error"), ['MCP server "s" failed: No (error -32602)']);
  const banned = await run(t, [say("Done")], { ...options, disallowedTools: ["mcp__s"] });
  assert.deepEqual(heard(banned.dir, "prompts/get"), []);
});

test("server-everything over HTTP: a prompt with arguments, and progress", async (t) => {
  const { entry } = await everything(t, "http");
  const lines = [];
  const script = [
    call("s__trigger-long-running-operation", { duration: 0.2, steps: 2 }),
    say("Ok"),
  ];
  const { requests } = await run(t, script, {
    ...serving(entry),
    prompt: '/s__args-prompt "San Jose" state=CA',
    onToolProgress: ({ text }) => lines.push(text),
  });
  assert.match(dialogue(requests[0])[0], /San Jose, CA/);
  assert.deepEqual(lines, ["1 of 2", "2 of 2"]);
});
