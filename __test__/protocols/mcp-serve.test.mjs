// `gitagent mcp serve`, on stdio and on HTTP.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, request as httpRequest } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { guard, manifest, skill } from "../support/files.mjs";
import {
  agent,
  CLI,
  folder,
  gitagent,
  isRunning,
  launch,
  list,
  read,
  until,
} from "../support/machine.mjs";
import { call, dialogue, refuse, say, serveModel, systemPrompt } from "../support/model.mjs";
import { counterpart, NODE_22, startPeer } from "../support/rpc.mjs";
import { run } from "../support/run.mjs";
import { listen } from "../support/servers.mjs";

const [CONFORMANCE, NEEDS_CONFORMANCE] = counterpart("conformance");
const TOKEN = "0123456789abcdef0123";
const HELLO = {
  protocolVersion: "2025-11-25",
  capabilities: {},
  clientInfo: { name: "test", version: "1" },
};
const SLEEP = call("cli", { command: "sleep 600 & echo $! > p; mv p pid; wait" });
const MEMORY = { "memory/MEMORY.md": "- likes green tea\n- lives in Oslo\n" };
const textOf = ({ content }) => content.map((it) => it.text).join("\n");

async function onStdio(t, files, script, options) {
  const [dir, { model, requests }] = [agent(files), await serveModel(t, script)];
  const peer = startPeer(t, ["mcp", "serve", "-d", dir, "-m", model], options);
  await peer.request("initialize", HELLO);
  peer.notify("notifications/initialized");
  const use = (name, args, _meta) => peer.request("tools/call", { name, arguments: args, _meta });
  return { ...peer, dir, requests, use };
}

async function onHttp(t, files, script, env = { GITAGENT_MCP_TOKEN: TOKEN }) {
  const [dir, { model }] = [agent(files), await serveModel(t, script)];
  const ended = gitagent(["mcp", "serve", "-d", dir, "-m", model, "--http", "--port", "0"], {
    env,
  });
  t.after(() => ended.child.kill("SIGKILL"));
  await until(() => ended.output.stdout.includes("Bearer"));
  const [url, header] = ended.output.stdout.split("\n");
  /** Resolves when the answer's headers have come. */
  async function post(message, more) {
    const headers = {
      authorization: `Bearer ${TOKEN}`,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      ...more,
    };
    const sent = httpRequest(url, { method: "POST", headers, agent: false }).on("error", () => {});
    sent.end(
      typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", ...message }),
    );
    return (await once(sent, "response"))[0].on("error", () => {}).resume();
  }
  const hello = (more) => post({ id: 1, method: "initialize", params: HELLO }, more);
  return { ended, dir, url, header, post, hello };
}

test("another agent asks, goes on with the session, and hears of each call", async (t) => {
  const script = [call("read", { path: "agent.yaml" }), say("First"), say("Second"), say("Apart")];
  const { request, use, requests, find } = await onStdio(t, MEMORY, script);
  const { tools } = await request("tools/list");
  assert.deepEqual(
    tools.map((it) => [it.name, it.inputSchema.required, it.annotations.readOnlyHint]),
    [
      ["ask", ["prompt"], false],
      ["search_memory", ["query"], true],
    ],
  );
  assert.match(tools[0].description, /helper.*Helps out/);
  const first = await use("ask", { prompt: "One" }, { progressToken: "p" });
  const { session } = first.structuredContent;
  assert.deepEqual(
    [textOf(first), first.structuredContent.answer],
    [`First\nsession: ${session}`, "First"],
  );
  assert.deepEqual((await find((it) => it.method === "notifications/progress")).params, {
    progressToken: "p",
    progress: 1,
    message: "Calling read",
  });
  assert.match(systemPrompt(requests[0]), /green tea/);
  await use("ask", { prompt: "Two", session });
  assert.deepEqual(dialogue(requests[2]).slice(-2), ["assistant: First", "user: Two"]);
  await use("ask", { prompt: "New", session: "" });
  assert.deepEqual(dialogue(requests[3]), ["user: New"]);
  for (const args of [
    { prompt: "x", session: session.slice(0, 8) },
    { prompt: "x", sessionId: session },
    { prompt: " " },
    {},
  ])
    assert.equal((await use("ask", args)).isError, true, JSON.stringify(args));
  assert.equal(requests.length, 4);
});

test("memory is searched with no model, and skills are prompts", async (t) => {
  const files = { ...MEMORY, ...skill("deploy") };
  const { request, use, dir } = await onStdio(t, files, []);
  assert.match(
    textOf(await use("search_memory", { query: "tea" })),
    /^memory\/MEMORY.md.*likes green tea$/,
  );
  assert.equal(textOf(await use("search_memory", { query: "zebra" })), "No memories match.");
  assert.ok(!existsSync(join(dir, ".gitagent/sessions")));
  assert.deepEqual(
    (await request("prompts/list")).prompts.map((it) => [it.name, it.description]),
    [["deploy", "About deploy"]],
  );
  const { messages } = await request("prompts/get", {
    name: "deploy",
    arguments: { request: "to staging" },
  });
  assert.match(messages[0].content.text, /Do the deploy thing.*to staging$/s);
  assert.equal((await request("prompts/get", { name: "nope" })).error.code, -32602);
});

test("rules and guards judge a caller's task and its search, and nothing is approved", async (t) => {
  const files = {
    ...MEMORY,
    ...manifest("permissions: { mode: default }"),
    ...guard(`grep -q Oslo && echo '{"action":"block","reason":"Private"}'; exit 0`),
  };
  const { use, requests, dir } = await onStdio(t, files, [
    call("write", { path: "a", content: "" }),
    say("No"),
    refuse(400, "Broken"),
  ]);
  const blocked = await use("search_memory", { query: "Oslo" });
  assert.deepEqual(
    [blocked.isError, textOf(blocked)],
    [true, 'Tool "memory" blocked by hook: Private'],
  );
  const { warnings } = (await use("ask", { prompt: "Write" })).structuredContent;
  assert.match(warnings.join(), /^Tool "write" was refused/);
  assert.match(dialogue(requests[1]).at(-1), /nobody to ask/);
  assert.ok(!list(dir).includes("a"));
  const failed = await use("ask", { prompt: "Fail" });
  assert.deepEqual([failed.isError, /Broken/.test(textOf(failed))], [true, true]);

  const closed = await onStdio(
    t,
    { ...MEMORY, ...manifest("permissions: { deny: [memory] }") },
    [],
  );
  assert.match(textOf(await closed.use("search_memory", { query: "tea" })), /denies it/);
});

test("bad messages get the protocol's errors, and the server goes on", async (t) => {
  const { request, use, write, find, leave } = await onStdio(t, {}, []);
  write("{not json");
  assert.equal((await find((it) => it.id === null)).error.code, -32700);
  assert.equal((await request("what/ever")).error.code, -32601);
  assert.equal((await use("nope", {})).error.code, -32602);
  write(
    JSON.stringify({
      method: "tools/call",
      params: { id: 5, x: "x".repeat(33 << 20) },
      jsonrpc: "2.0",
      id: "big",
    }),
  );
  assert.match((await find((it) => it.id === "big")).error.message, /limit of 32 MB/);
  assert.deepEqual(await request("ping"), {});
  assert.match((await gitagent(["mcp", "serve", "-a", "misspelt"])).stderr, /does not exist/);
  assert.equal((await leave()).code, 0);
  assert.deepEqual(await gitagent(["mcp", "serve"]), {
    code: 0,
    signal: null,
    stdout: "",
    stderr: "",
  });
});

for (const [how, end] of [
  ["cancels", (server, { id }) => server.notify("notifications/cancelled", { requestId: id })],
  ["leaves", (server) => server.leave()],
]) {
  test(`no child is left when a client on stdio ${how}`, async (t) => {
    const server = await onStdio(t, {}, [SLEEP]);
    const asked = server.use("ask", { prompt: "Go" });
    await until(() => existsSync(join(server.dir, "pid")));
    await end(server, asked);
    await until(() => !isRunning(read(server.dir, "pid")));
  });
}

test("one agent asks another, on both transports", async (t) => {
  const { url } = await onHttp(t, {}, [say("By HTTP")]);
  const { model } = await serveModel(t, [say("By stdio")]);
  const mcpServers = {
    near: { command: process.execPath, args: [CLI, "mcp", "serve", "-d", agent(), "-m", model] },
    far: { url, headers: { Authorization: `Bearer ${TOKEN}` } },
  };
  const script = [
    call("near__ask", { prompt: "Hi" }),
    call("far__ask", { prompt: "Hi" }),
    say("Done"),
  ];
  const { results } = await run(t, script, { mcpServers });
  assert.deepEqual(
    results.map((it) => it.content.split("\n")[0]),
    ["By stdio", "By HTTP"],
  );
});

test("HTTP needs the token, a loopback Host and no foreign Origin", async (t) => {
  const { url, header, hello, post, ended } = await onHttp(t, {}, []);
  assert.deepEqual(
    [new URL(url).hostname, header],
    ["127.0.0.1", "Authorization: Bearer <GITAGENT_MCP_TOKEN>"],
  );
  for (const [headers, status] of [
    [{}, 200],
    [{ origin: new URL(url).origin }, 200],
    [{ authorization: "" }, 401],
    [{ authorization: `Bearer ${TOKEN}0` }, 401],
    [{ host: "elsewhere.test" }, 403],
    [{ origin: "http://elsewhere.test" }, 403],
    [{ origin: "http://localhost:1" }, 403],
    [{ origin: "null" }, 403],
  ])
    assert.equal((await hello(headers)).statusCode, status, JSON.stringify(headers));
  assert.equal((await post("{not json")).statusCode, 400);

  const taken = await gitagent(["mcp", "serve", "--http", "--port", new URL(url).port]);
  assert.match(taken.stderr, /cannot be used.*--port/);
  ended.child.kill("SIGTERM");
  assert.equal((await ended).code, 143);
  const weak = await gitagent(["mcp", "serve", "--http"], { env: { GITAGENT_MCP_TOKEN: "short" } });
  assert.match(weak.stderr, /16 ASCII characters/);
  const own = await onHttp(t, {}, [], {});
  assert.equal((await own.hello()).statusCode, 401);
  assert.equal((await own.hello({ authorization: own.header.split(": ")[1] })).statusCode, 200);
});

test("no child is left when a client on HTTP vanishes", async (t) => {
  const { dir, hello, post } = await onHttp(t, {}, [SLEEP]);
  const session = { "mcp-session-id": (await hello()).headers["mcp-session-id"] };
  await post({ method: "notifications/initialized" }, session);
  const answer = await post(
    { id: 2, method: "tools/call", params: { name: "ask", arguments: { prompt: "Go" } } },
    session,
  );
  await until(() => existsSync(join(dir, "pid")));
  answer.destroy();
  await until(() => !isRunning(read(dir, "pid")));
});

test("the conformance suite's scenarios for any server pass", NEEDS_CONFORMANCE, async (t) => {
  const { url } = await onHttp(t, skill("deploy"), []);
  // The suite cannot send a token, so this adds it and changes nothing else.
  const proxy = createServer((incoming, response) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${TOKEN}` };
    if (headers.origin === origin) headers.origin = new URL(url).origin;
    const onward = httpRequest(url, { method: incoming.method, headers }, (answer) =>
      answer
        .on("error", () => response.destroy())
        .pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => response.destroy()));
  });
  const origin = `http://127.0.0.1:${await listen(t, proxy)}`;
  const lists = [
    "tools-list",
    "prompts-list",
    "resources-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
  ];
  const scenarios = {
    "2025-11-25": ["server-initialize", "server-session-lifecycle", "ping", ...lists],
    "2026-07-28": [...lists, "http-header-validation", "caching"],
  };
  for (const [version, names] of Object.entries(scenarios)) {
    for (const name of names) {
      const args = [
        "server",
        "--url",
        `${origin}/mcp`,
        "--scenario",
        name,
        "--spec-version",
        version,
      ];
      const { code, stdout, stderr } = await launch(NODE_22, [CONFORMANCE, ...args], {
        cwd: folder(),
      });
      assert.equal(code, 0, `${name} at ${version}: ${stdout}${stderr}`);
    }
  }
});
