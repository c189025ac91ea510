import assert from "node:assert/strict";
import { createServer } from "node:http";
import { relative } from "node:path";
import { test } from "node:test";
import { tool } from "@open-gitagent/gitagent";
import { manifest, opening, scriptTool } from "../support/files.mjs";
import { agent, setEnv } from "../support/machine.mjs";
import { call, say } from "../support/model.mjs";
import { run, use } from "../support/run.mjs";

const file = (implementation, more = "") => ({
  "tools/t.yaml": `name: t\ndescription: T\nimplementation: ${implementation}\n${more}`,
});
const schemaOf = async (t, yaml) =>
  (await opening(t, { ...file("{script: t.sh}", yaml), "tools/t.sh": "" })).request.tools.at(-1)
    .function.parameters;

test("a script gets JSON on stdin and no argv, in the agent's folder", async (t) => {
  const dir = agent(scriptTool("t", 'echo "$#|$(pwd)|$(cat; echo .)"; echo dropped >&2'));
  assert.deepEqual(await use(t, relative(".", dir), ["t", { a: "$(x) é" }]), [
    `0|${dir}|{"a":"$(x) é"}.`,
  ]);
});

test("output and endings become results", async (t) => {
  const cases = [
    ['echo \'{"text":"T","result":"R"}\'', "T"],
    ['echo \'{"text":"","result":{"a":1}}\'', '{"a":1}'],
    ["echo ' {\"other\":1} '", '{"other":1}'],
    ["echo '[1]'", "[1]"],
    ["true", "(no output)"],
    ["echo why >&2; exit 3", { error: 'Tool "t" exited with code 3: why' }],
    ["echo partial; kill -9 $$", { error: 'Tool "t" was killed by SIGKILL' }],
  ];
  for (const [script, expected] of cases)
    assert.deepEqual(await use(t, agent(scriptTool("t", script)), ["t"]), [expected]);
  const flood = scriptTool("t", "head -c 50000000 /dev/zero | tr '\\0' x");
  const [cut] = await use(t, agent(flood), ["t"]);
  assert.match(cut, /^x{10000}\n\n\[output truncated: over \d+ .*\]\n\nx{19500}$/);
  const [{ error }] = await use(t, agent(scriptTool("t", "", "  runtime: no-such-program\n")), [
    "t",
  ]);
  assert.match(error, /^Tool "t" failed to start: no-such-program/);
});

test("a timeout is the tool's own, else the agent's", async (t) => {
  const timedOut = (seconds) => [{ error: `Tool "t" timed out after ${seconds}s` }];
  assert.deepEqual(
    await use(t, agent(scriptTool("t", "sleep 300", "  timeout: 0.1\n")), ["t"]),
    timedOut(0.1),
  );
  assert.deepEqual(
    await use(
      t,
      agent({ ...scriptTool("t", "sleep 300"), ...manifest("runtime: {timeout: 0.2}") }),
      ["t"],
    ),
    timedOut(0.2),
  );
  assert.deepEqual(
    await use(t, agent(file("{script: {command: sleep, args: [300], timeout_ms: 300}}")), ["t"]),
    timedOut(0.3),
  );
});

const NODE = "console.log('ran')";
const SPELLINGS = [
  ["path and runtime", "{type: script, path: a.x, runtime: node}", { "tools/a.x": NODE }],
  [
    "script over path",
    "{path: no.sh, script: a.sh}",
    { "tools/a.sh": "echo ran", "tools/no.sh": "echo no" },
  ],
  ["a path from the agent's folder", "{path: tools/a.mjs}", { "tools/a.mjs": NODE }],
  ["a path in another folder", "{path: hooks/scripts/a.sh}", { "hooks/scripts/a.sh": "echo ran" }],
  [
    "a command with arguments",
    "{script: {command: node, args: [tools/a.mjs]}}",
    { "tools/a.mjs": NODE },
  ],
  [
    "a script saved on Windows",
    "{script: a.sh}",
    { "tools/a.sh": '\ufeff#!/bin/bash\r\nif [[ -f "$0" ]]; then\r\n  echo ran\r\nfi\r\n' },
  ],
];
for (const [name, implementation, files] of SPELLINGS) {
  test(`a tool runs with ${name}`, async (t) =>
    assert.deepEqual(await use(t, agent({ ...file(implementation), ...files }), ["t"]), ["ran"]));
}

test("a schema reaches the model whole, in each spelling", async (t) => {
  const properties = {
    n: { type: "integer", default: 3 },
    mode: { enum: ["a", "b"] },
    list: { type: "array", items: { type: "number" } },
  };
  const whole = { type: "object", properties, required: ["n"] };
  for (const key of ["input_schema", "inputSchema", "parameters"])
    assert.deepEqual(await schemaOf(t, `${key}: ${JSON.stringify(whole)}`), whole);
  const city = {
    type: "object",
    properties: { city: { type: "string", description: "Where" } },
    required: ["city"],
  };
  assert.deepEqual(
    await schemaOf(t, "input_schema: {properties: {city: {description: Where}}, required: [city]}"),
    city,
  );
  assert.deepEqual(
    await schemaOf(t, "parameters: {city: {description: Where, required: true}}"),
    city,
  );
  assert.deepEqual(
    await schemaOf(
      t,
      "parameters: [{name: city, type: string, description: Where, required: true}]",
    ),
    city,
  );
  assert.deepEqual(await schemaOf(t, "input_schema:\n  properties:\n  required:"), {
    type: "object",
    properties: {},
  });
});

test("a tool that cannot run is a warning, and is not offered", async (t) => {
  const files = {
    ...scriptTool("good", ""),
    "tools/a.yaml": "name: a\ndescription: Only described",
    "tools/b.yml": "name: b\nimplementation: {script: gone.sh}",
    "tools/c.yaml": "name: c\nimplementation: {script: ../../../../../../../bin/sh}",
    "tools/d.yaml": "name: [",
    "tools/e.yaml": "",
  };
  const { tools, warnings } = await opening(t, files, { replaceBuiltinTools: true });
  assert.deepEqual(tools, ["good"]);
  const causes = [
    /^tools\/a\.yaml: there is no `implementation`/,
    /^tools\/b\.yml:2: .*"gone\.sh" does not exist/,
    /^tools\/c\.yaml:2: .*outside its folder/,
    /^tools\/d\.yaml:\d/,
    /^tools\/e\.yaml: there is no `name`/,
  ];
  assert.equal(warnings.length, causes.length);
  for (const [at, cause] of causes.entries()) assert.match(warnings[at], cause);
});

test("tools are offered in order, once each, and tools: restricts nothing", async (t) => {
  const files = {
    ...scriptTool("z", ""),
    ...scriptTool("read", "echo mine"),
    ...scriptTool("a", ""),
    "more/deep.yaml": "name: deep\nimplementation: {script: deep.sh}",
    "more/deep.sh": "",
    ...manifest("tools: [cli, {path: tools/a.yaml}, tools/a.py, more/deep.yaml]"),
  };
  const { tools, warnings, dir } = await opening(t, files, {
    tools: [tool("sdk", "", {}, () => "")],
  });
  assert.deepEqual(tools.slice(0, 7), [
    "cli",
    "read",
    "write",
    "edit",
    "memory",
    "task_tracker",
    "skill_learner",
  ]);
  assert.deepEqual([tools.slice(-4), warnings], [["a", "z", "deep", "sdk"], []]);
  assert.deepEqual(await use(t, dir, ["read"]), ["mine"]);
});

test("read_only and requires_confirmation are honoured", async (t) => {
  const dir = agent({
    ...scriptTool("looks", "echo ran", "annotations: {read_only: true}"),
    ...scriptTool(
      "asks",
      "echo ran",
      "annotations: {read_only: true, requires_confirmation: true}",
    ),
  });
  assert.equal(
    (await run(t, [call("looks"), say("Done")], { dir, permissionMode: "plan" })).results[0]
      .content,
    "ran",
  );
  assert.match((await use(t, dir, ["asks"]))[0].error, /nobody to ask.*--yes.*permissionMode/);
  assert.equal(
    (await run(t, [call("asks"), say("Done")], { dir, canUseTool: () => ({ behavior: "allow" }) }))
      .results[0].content,
    "ran",
  );
});

test("an http tool sends its arguments as a body or a query", async (t) => {
  const server = createServer(async (request, response) => {
    let body = "";
    for await (const bytes of request) body += bytes;
    response.statusCode = request.url.includes("fail") ? 503 : 200;
    response.end(`${request.method} ${request.url} ${request.headers.authorization} ${body}`);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close());
  setEnv(t, { WHO: "me" });
  const send = (path, method, args) => {
    const implementation = `{type: http, url: "http://127.0.0.1:${server.address().port}${path}", method: ${method}, headers: {Authorization: "Bearer \${WHO}"}}`;
    return use(t, agent(file(implementation)), ["t", args]);
  };
  assert.deepEqual(await send("/a", "", { q: "x&y" }), ['POST /a Bearer me {"q":"x&y"}']);
  assert.deepEqual(await send("/a?k=1", "get", { q: "x&y=#", n: [1, 2] }), [
    "GET /a?k=1&q=x%26y%3D%23&n=1&n=2 Bearer me",
  ]);
  assert.deepEqual(await send("/fail", "DELETE", {}), [
    { error: 'Tool "t" got HTTP 503: DELETE /fail Bearer me' },
  ]);
});

test("an http tool whose connection breaks fails, and is not sent again", async (t) => {
  let count = 0;
  const server = createServer((request) => {
    count++;
    request.resume().on("end", () => request.socket.destroy());
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}/pay`;
  const [{ error }] = await use(t, agent(file(`{type: http, url: "${url}"}`)), ["t"]);
  assert.match(error, /^Tool "t" failed: the connection to .* broke/);
  assert.equal(count, 1);
});
