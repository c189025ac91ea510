// The MCP client against the official servers, and against HTTP servers that refuse it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { ask, everything, filesystem, listen } from "../fixtures/mcp/support.mjs";
import { agent, folder, MANIFEST, read, setEnv, until } from "../support/machine.mjs";
import { call, say, toolNames } from "../support/model.mjs";
import { collect, contents, journal, outline, run, start } from "../support/run.mjs";

const TOKEN = "token-0123456789abcdef";

for (const type of ["stdio", "http", "sse"]) {
  test(`server-everything over ${type}: text, images, structure and resources`, async (t) => {
    const { entry, output } = await everything(t, type);
    const uri = "demo://resource/dynamic/blob/7";
    const { answers, warnings, requests, dir } = await ask(
      t,
      { mcpServers: { all: entry } },
      ["all__echo", { message: "héllo" }],
      ["all__get-tiny-image"],
      ["all__get-structured-content", { location: "Chicago" }],
      ["all__get-sum", { a: "one", b: 2 }],
      ["list_mcp_resources", { server: "all" }],
      ["read_mcp_resource", { server: "all", uri }],
      ["read_mcp_resource", { server: "all", uri: "demo://nothing" }],
      ["all__get-resource-links", { count: 1 }],
      ["all__get-resource-reference"],
    );
    const [echo, image, structured, invalid, listed, resource, absent, link, embedded] = answers;
    assert.deepEqual(warnings, []);
    assert.equal(echo, "Echo: héllo");
    assert.match(image, /\n\[Image: image\/png\]\n/);
    const images = journal(dir).flatMap((entry) => entry.images ?? []);
    assert.deepEqual(
      images.map(({ mimeType, data }) => [mimeType, data.slice(0, 8)]),
      [["image/png", "iVBORw0K"]],
    );
    assert.ok(requests[1].raw.includes(`data:image/png;base64,${images[0].data}`));
    assert.equal(typeof JSON.parse(structured).temperature, "number");
    assert.match(invalid.error, /^Validation failed for tool "all__get-sum": a: /);
    assert.match(listed, /^demo:\/\/resource\/static\/document\/architecture\.md \| /m);
    assert.match(listed, /^Template: demo:\/\/resource\/dynamic\/blob\/\{resourceId\} \| /m);
    assert.match(resource, /^Resource 7: /);
    assert.match(absent.error, /^MCP server "all" failed: .*not found/);
    assert.match(link, /\[Resource link demo:\/\/resource\/dynamic\//);
    assert.match(embedded, /\[Resource demo:\S+\]\nResource 1: /);
    if (type === "http") await until(() => output.stdout.includes("session termination"));
  });
}

for (const type of ["http", "sse"]) {
  test(`a server on ${type} that dies in mid-call fails that call, and the run goes on`, async (t) => {
    const { entry, child, output } = await everything(t, type);
    const received = () => (output.stdout + output.stderr).match(/MCP POST|Client Message/g).length;
    const script = [
      () => {
        const before = received();
        until(() => received() > before).then(() => child.kill("SIGKILL"));
        return call("all__trigger-long-running-operation", { duration: 300, steps: 1 });
      },
      call("all__echo", { message: "again" }),
      say("Done"),
    ];
    const { messages } = await run(t, script, { mcpServers: { all: entry } });
    const results = contents(messages, "tool_result");
    assert.match(results[0], /^MCP server "all" failed: /);
    // The next call may still go out on a socket that the dying server has yet to close.
    assert.match(results[1], /^MCP server "all" failed: (cannot connect|the connection .*broke)/);
    assert.equal(contents(messages, "assistant").at(-1), "Done");
  });

  test(`a wrong token on ${type} is reported, and stays masked`, async (t) => {
    const seen = [];
    const origin = await listen(t, ({ url, headers }, response) => {
      seen.push(headers.authorization);
      const challenge = url.startsWith("/challenge") ? { "www-authenticate": "Bearer" } : {};
      response.writeHead(401, challenge).end(`Unknown: ${headers.authorization}`);
    });
    setEnv(t, { MY_TOKEN: TOKEN });
    const headers = { Authorization: `Bearer \${MY_TOKEN}`, Accept: "*/*" };
    const entry = (path) => ({ type, url: `${origin}/${path}?key=literal`, headers });
    const { warnings } = await ask(t, { mcpServers: { a: entry("plain"), b: entry("challenge") } });
    assert.deepEqual([...new Set(seen)], [`Bearer ${TOKEN}`]);
    const refusal = "is skipped: HTTP 401 Unauthorized; check the token in `headers`";
    assert.equal(warnings[0], `MCP server "a" ${refusal}. Unknown: Bearer [masked:MY_TOKEN]`);
    assert.ok(warnings[1].startsWith(`MCP server "b" ${refusal}`), warnings[1]);
  });

  test(`an address on ${type} that is no MCP server, or is silent, is skipped`, async (t) => {
    const origin = await listen(t, ({ url }, response) => {
      if (url === "/page") response.writeHead(200, { "content-type": "text/html" }).end("<p>");
      if (url === "/missing") response.writeHead(404).end();
    });
    const mcpServers = {
      page: { type, url: `${origin}/page` },
      missing: { type, url: `${origin}/missing` },
      silent: { type, url: `${origin}/silent`, timeoutMs: 50 },
    };
    const advice = "check `url`, and whether `type` should be http or sse";
    assert.deepEqual((await ask(t, { mcpServers })).warnings, [
      `MCP server "page" is skipped: its answer is not MCP; ${advice}`,
      `MCP server "missing" is skipped: HTTP 404 Not Found; ${advice}`,
      'MCP server "silent" is skipped: it did not answer within 50 ms (timeoutMs)',
    ]);
  });
}

test("a legacy server cannot send our headers to another origin", async (t) => {
  const other = await listen(t, () => assert.fail("The other origin was contacted"));
  const url = await listen(t, (_, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(`event: endpoint\ndata: ${other}/message\n\n`);
  });
  const { warnings } = await ask(t, { mcpServers: { s: { type: "sse", url } } });
  assert.match(warnings.join(), /^MCP server "s" is skipped: .*another origin/);
});

/** A streamable HTTP server whose `tools/call` is left to `onCall`. */
async function serveCalls(t, onCall, refuses = () => false) {
  const received = [];
  const url = await listen(t, async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const message = JSON.parse(Buffer.concat(await request.toArray()).toString());
    received.push({ ...message, target: request.url, headers: request.headers });
    if (refuses()) return response.writeHead(401).end();
    if (message.method === "tools/call") return onCall(response, message);
    if (message.id === undefined) return response.writeHead(202).end();
    const serverInfo = { name: "s", version: "1" };
    const result =
      message.method === "initialize"
        ? { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo }
        : { tools: [{ name: "act", inputSchema: {} }] };
    response.writeHead(200, { "content-type": "application/json" });
    response.end(JSON.stringify({ jsonrpc: "2.0", id: message.id, result }));
  });
  return { url, received, heard: (method) => received.filter((it) => it.method === method) };
}

const openStream = (response, text, done) =>
  response.writeHead(200, { "content-type": "text/event-stream" }).write(text, done);

for (const [when, onCall] of Object.entries({
  "before the answer": (response) => response.destroy(),
  "in a stream": (response) => openStream(response, ": open\n\n", () => response.destroy()),
  "in a stream that cannot be resumed": (response) =>
    openStream(response, "id: 1\ndata:\n\n", () => response.destroy()),
})) {
  test(`a call whose connection breaks ${when} fails, and is not sent again`, async (t) => {
    const { url, heard } = await serveCalls(t, onCall);
    const { answers } = await ask(t, { mcpServers: { s: { url } } }, ["s__act"]);
    assert.match(answers[0].error, /^MCP server "s" failed: /);
    assert.equal(heard("tools/call").length, 1);
  });
}

test("abort cancels a call over HTTP", async (t) => {
  const { url, heard } = await serveCalls(t, () => q.abort());
  const { q } = await start(t, [call("s__act")], { mcpServers: { s: { url } } });
  assert.equal(outline(await collect(q)).at(-1), "session_end");
  assert.equal(heard("notifications/cancelled")[0].params.requestId, heard("tools/call")[0].id);
});

test("a remote server is reached through the query's proxy", async (t) => {
  const { url, received } = await serveCalls(t);
  setEnv(t, { HTTP_PROXY: url });
  const { requests } = await ask(t, { mcpServers: { s: { url: "http://mcp.invalid/mcp" } } });
  assert.deepEqual(toolNames(requests[0]), ["s__act"]);
  assert.equal(received[0].target, "http://mcp.invalid/mcp");
});

test("a child gets its own env and a minimal base, and a key given to it stays masked", async (t) => {
  setEnv(t, { OPENAI_API_KEY: "sk-0123456789abcdef", PLAIN: "plain", LANG: "C" });
  const { entry } = await everything(t, "stdio");
  const env = {
    A: `\${MY_TOKEN}`,
    B: `\${{ env.PLAIN }}-\${NONE:-else}-\${NONE}-\${1}-$PLAIN`,
    PORT: 80,
  };
  const dir = agent({ ".env": `MY_TOKEN=${TOKEN}\n` });
  const mcpServers = { all: { ...entry, env } };
  const { answers, warnings } = await ask(t, { dir, mcpServers }, ["all__get-env"]);
  const given = Object.entries(JSON.parse(answers[0])).filter(
    ([name]) => !/^(GITAGENT_CHILD_|__CF_)/.test(name),
  );
  assert.deepEqual(Object.fromEntries(given), {
    A: "[masked:MY_TOKEN]",
    B: `plain-else--\${1}-$PLAIN`,
    HOME: process.env.HOME,
    LANG: "C",
    PATH: process.env.PATH,
    PORT: "80",
  });
  assert.deepEqual(warnings, [
    'MCP server "all" uses the variable NONE, which is not set, so it reads as empty',
  ]);
});

test("server-filesystem from the manifest writes, reads and refuses", async (t) => {
  const [files, outside] = [folder(), folder({ f: "no" })];
  const manifest = `${MANIFEST}mcp_servers:\n  fs: ${JSON.stringify(filesystem(files))}\n`;
  const path = join(files, "note.txt");
  const script = [
    call("fs__write_file", { path, content: "one\ntwo" }),
    call("fs__read_text_file", { path }),
    call("fs__read_text_file", { path: join(outside, "f") }),
    say("Done"),
  ];
  const { results, requests } = await run(t, script, { dir: agent({ "agent.yaml": manifest }) });
  assert.equal(read(files, "note.txt"), "one\ntwo");
  assert.equal(results[1].content, "one\ntwo");
  assert.equal(results[2].isError, true);
  assert.match(results[2].content, /Access denied/);
  assert.equal(toolNames(requests[0]).includes("list_mcp_resources"), false);
});

test("a tool file connects when it is called, until it has a connection", async (t) => {
  const result = { content: [{ type: "text", text: "done" }] };
  const answer = (response, { id }) =>
    response
      .writeHead(200, { "content-type": "application/json" })
      .end(JSON.stringify({ jsonrpc: "2.0", id, result }));
  let isRefusing = true;
  const { url, received, heard } = await serveCalls(t, answer, () => isRefusing);
  const headers = { "x-team": `\${TEAM:-blue}` };
  const implementation = JSON.stringify({ type: "mcp_server", url, headers });
  const dir = agent({ "tools/act.yaml": `name: act\nimplementation: ${implementation}` });
  const relent = () => {
    [isRefusing, received.length] = [false, 0];
    return call("act");
  };
  const { results } = await run(t, [call("act"), relent, call("act"), say("Done")], { dir });
  assert.match(results[0].content, /^MCP server "act" failed: HTTP 401/);
  assert.deepEqual([results[1].content, results[2].content], ["done", "done"]);
  assert.equal(heard("notifications/initialized").length, 1);
  assert.equal(received.at(-1).headers["x-team"], "blue");
});

test("a tool file of type mcp_server calls the tool of its name", async (t) => {
  const { entry } = await everything(t, "http");
  const yaml = `name: echo\nparameters: {message: string}\nimplementation: {type: mcp_server, url: "${entry.url}"}`;
  const { answers } = await ask(t, { dir: agent({ "tools/echo.yaml": yaml }) }, [
    "echo",
    { message: "hi" },
  ]);
  assert.deepEqual(answers, ["Echo: hi"]);
});
