// What the web UI's pages read and change, through its routes.

import assert from "node:assert/strict";
import { existsSync, linkSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { guard, manifest, skill } from "../support/files.mjs";
import { agent, folder, git, list, put, read, setEnv, until } from "../support/machine.mjs";
import { call, say, serveModel } from "../support/model.mjs";
import { ask, serveWeb } from "../support/web.mjs";

const KEY = "sk-test-0123456789abcdef";

test("file routes stay inside the agent, and away from its secrets", async (t) => {
  const outside = folder({ "secret.txt": "private" });
  const files = {
    ".env": "A=private",
    ".env.local": "private",
    "sub/.ENV": "private",
    "sub/a.txt": "a",
    ".gitagent/x": "private",
  };
  const dir = agent(files);
  symlinkSync(outside, join(dir, "out"));
  symlinkSync(".env.local", join(dir, "alias"));
  symlinkSync(".git", join(dir, "records"));
  linkSync(join(dir, ".env"), join(dir, "twin"));
  const { api } = await serveWeb(t, dir);
  const paths = [
    ...[
      ".env",
      ".Env",
      ".env.local",
      "sub/.ENV",
      "./.env",
      ".env/",
      ".env.",
      ".e\u200cnv",
      "alias",
      "twin",
    ],
    ...[
      ".git/config",
      ".GIT/config",
      ".git./config",
      "records/config",
      "records/hooks/new",
      ".gitagent/x",
    ],
    ...[
      "../x",
      "sub/../../x",
      "..\\x",
      join(outside, "secret.txt"),
      "out/secret.txt",
      "out/new/file",
      "a\0",
    ],
  ];
  const routes = [
    ["GET", "files"],
    ["GET", "files/bytes"],
    ["POST", "files"],
    ["PUT", "files"],
    ["DELETE", "files"],
  ];
  for (const path of paths) {
    for (const [method, route] of routes)
      assert.equal(
        (await api(method, route, { path, text: "x", version: "1" })).status,
        403,
        `${method} ${path}`,
      );
  }
  assert.deepEqual(
    (await api("GET", "files")).entries.map(({ name }) => name),
    ["sub", "agent.yaml"],
  );
  assert.deepEqual([list(outside), read(dir, ".env")], [["secret.txt"], "A=private"]);
});

test("a page or drawing of the agent's is sent as inert bytes, and a key in a file never", async (t) => {
  const files = {
    "a.html": "<script>1</script>",
    "a.svg": "<svg/>",
    ".env": `export MY_KEY="${KEY}" # mine`,
    "c.txt": `k=${KEY}`,
  };
  const { api, port, headers } = await serveWeb(t, files);
  for (const path of ["a.html", "a.svg"]) {
    const reply = await ask(port, `/api/files/bytes?path=${path}`, { headers });
    assert.deepEqual(
      [reply.text, reply.headers["content-type"], reply.headers["x-content-type-options"]],
      [files[path], "application/octet-stream", "nosniff"],
    );
  }
  const { text, isMasked, version } = await api("GET", "files", { path: "c.txt" });
  assert.deepEqual([text, isMasked], ["k=[masked:MY_KEY]", true]);
  assert.equal((await api("GET", "files/bytes", { path: "c.txt" })).status, 403);
  assert.equal((await api("PUT", "files", { path: "c.txt", text, version })).status, 403);
});

test("saving keeps line ends and BOM, and never overwrites a change made meanwhile", async (t) => {
  const { api, dir } = await serveWeb(t, {
    "a.md": "\ufeffone\r\ntwo\r\n",
    "b.bin": Buffer.from([0xe9]),
  });
  const path = "a.md";
  const opened = await api("GET", "files", { path });
  const { version } = await api("PUT", "files", {
    path,
    version: opened.version,
    text: `${opened.text}three\n`,
  });
  assert.equal(read(dir, path), "\ufeffone\r\ntwo\r\nthree\r\n");
  put(dir, { [path]: "theirs" });
  assert.match(
    (await api("PUT", "files", { path, version, text: "mine" })).error,
    /has changed since/,
  );
  assert.equal((await api("POST", "files", { path })).status, 409);
  assert.equal(read(dir, path), "theirs");
  assert.match((await api("POST", "files", { path: "d/" })).error, /file's own name after d\//);
  assert.equal((await api("GET", "files", { path: "d" })).status, 404);
  assert.equal((await api("GET", "files", { path: "b.bin" })).kind, "binary");
  await api("DELETE", "files", { path });
  assert.equal((await api("GET", "files", { path })).status, 404);
});

test("GITAGENT_MAX_FILE_BYTES limits what goes up and down", async (t) => {
  setEnv(t, { GITAGENT_MAX_FILE_BYTES: "10" });
  const { api, port, headers, dir } = await serveWeb(t, { "big.txt": "x".repeat(11) });
  const upload = (size, more) =>
    ask(port, "/api/uploads?name=a", {
      method: "POST",
      headers: { ...headers, ...more },
      body: "x".repeat(size),
    });
  for (const more of [{}, { "transfer-encoding": "chunked" }])
    assert.match((await upload(11, more)).text, /limit of 10 bytes. GITAGENT_MAX_FILE_BYTES/);
  assert.equal((await upload(10)).status, 200);
  assert.deepEqual(list(dir, "workspace/uploads"), ["a"]);
  assert.equal((await api("GET", "files/bytes", { path: "big.txt" })).status, 413);
});

test("a key is stored privately, used at once, and never sent back", async (t) => {
  t.after(() => delete process.env.TEST_API_KEY);
  const dir = put(agent(), { ".env": "# mine\r\nexport TEST_API_KEY=old\r\nOTHER=1" });
  const { api, visit, requests } = await serveWeb(t, dir, [say("A"), say("B")]);
  const chat = await visit();
  await chat.ask("One");
  assert.deepEqual(
    await api("PUT", "settings/key", { name: "TEST_API_KEY", key: ` ${KEY}\n` }),
    {},
  );
  assert.equal(read(dir, ".env"), `# mine\r\nTEST_API_KEY=${KEY}\r\nOTHER=1`);
  assert.deepEqual(
    [statSync(join(dir, ".env")).mode & 0o777, git(dir, "status", "--porcelain")],
    [0o600, ""],
  );
  await chat.ask("Two");
  assert.deepEqual(
    requests.map(({ headers }) => headers.authorization),
    ["Bearer old", `Bearer ${KEY}`],
  );
  const settings = await api("GET", "settings");
  assert.deepEqual(
    settings.keys.filter(({ source }) => source),
    [{ name: "TEST_API_KEY", source: "agent" }],
  );

  assert.equal(
    (await api("PUT", "settings/key", { name: "OPENAI_BASE_URL", key: "x" })).status,
    400,
  );
  assert.equal(
    (await api("PUT", "settings/key", { name: "A_API_KEY", key: "x\nPATH=." })).status,
    400,
  );
  await api("DELETE", "settings/key", { name: "TEST_API_KEY" });
  assert.deepEqual([read(dir, ".env"), process.env.TEST_API_KEY], ["# mine\r\nOTHER=1", undefined]);
});

test("no key is put in a .env that git tracks", async (t) => {
  const { api, dir } = await serveWeb(t, { ".env": "A=1" });
  assert.match(
    (await api("PUT", "settings/key", { name: "A_API_KEY", key: KEY })).error,
    /git rm --cached \.env/,
  );
  assert.equal(read(dir, ".env"), "A=1");
});

test("choosing a model keeps the rest of agent.yaml, and wins over the flag", async (t) => {
  const { model, requests } = await serveModel(t, [say("New")]);
  const { api, dir, visit } = await serveWeb(t);
  const cases = [
    [
      "# Mine\r\nmodel:\r\n    preferred:  'a:b'   # cheap\r\n",
      `# Mine\r\nmodel:\r\n    preferred:  ${model}   # cheap\r\n`,
    ],
    ["model: a:b # short\n", `model: ${model} # short\n`],
    [
      "model:\n  fallback: [a:b] # spare\n",
      `model:\n  fallback: [a:b] # spare\n  preferred: ${model}\n`,
    ],
    ["name: a # me\n", `name: a # me\nmodel:\n  preferred: ${model}\n`],
  ];
  for (const [before, after] of cases) {
    put(dir, { "agent.yaml": before });
    assert.deepEqual(await api("PUT", "settings/model", { model }), {});
    assert.equal(read(dir, "agent.yaml"), after);
  }
  await (await visit()).ask("Hi");
  assert.equal(requests.length, 1);
  for (const [model, cause] of [
    ["nonsense", /names no provider/],
    ["foo:bar", /Unknown provider/],
  ])
    assert.match((await api("PUT", "settings/model", { model })).error, cause);
  assert.equal(read(dir, "agent.yaml"), cases.at(-1)[1]);
  put(dir, { "agent.yaml": "a: [" });
  assert.match((await api("PUT", "settings/model", { model })).error, /agent\.yaml cannot be read/);
  assert.match((await api("GET", "overview")).problem, /agent\.yaml/);
});

test("memory has a timeline and blame, and forgets only what was agreed to", async (t) => {
  const script = [
    call("memory", { action: "append", content: "- tea\n- green tea\n- jazz" }),
    say("Noted"),
  ];
  const { api, visit, dir } = await serveWeb(t, {}, script);
  const chat = await visit();
  await chat.ask("Remember");
  const [change] = (await api("GET", "memory", { limit: 5 })).changes;
  assert.deepEqual([change.added, change.session], [["- tea", "- green tea", "- jazz"], chat.id]);
  const search = async (text) => (await api("GET", "memory/search", { text })).entries;
  assert.equal((await search("- jazz"))[0].prompt, "Remember");
  assert.deepEqual(await search("--help"), []);
  assert.equal((await api("POST", "memory/forget", { text: "green" })).status, 409);
  await api("POST", "memory/forget", { text: "tea" });
  assert.deepEqual(read(dir, "memory/MEMORY.md").match(/^- .*/gm), ["- green tea", "- jazz"]);
});

test("a skill is created once, and listed", async (t) => {
  const { api } = await serveWeb(t, skill("old"));
  const fields = { name: "new", description: "Use: when\nneeded", instructions: "Do it" };
  assert.deepEqual(await api("POST", "skills", fields), {});
  assert.equal((await api("POST", "skills", { ...fields, name: "old" })).status, 409);
  assert.equal((await api("POST", "skills", { ...fields, name: "../up" })).status, 400);
  assert.deepEqual(
    (await api("GET", "skills")).map(({ name }) => name),
    ["new", "old"],
  );
});

const runOf = (api, fits) =>
  until(async () => (await api("GET", "workflows/runs", { name: "w", limit: 1 })).find(fits));
const FLOW = `name: w
description: A flow
inputs: [{name: word}]
steps:
  - {skill: __approval_gate__, prompt: Ship it?}
  - {id: ship, tool: write, inputs: {path: out, content: "{{ inputs.word }}"}}
  - {id: tell, prompt: Report}
`;

test("a workflow takes inputs, and asks the page at its gates and calls", async (t) => {
  const files = { "workflows/w.yaml": FLOW, ...manifest("compliance: {human_in_the_loop: true}") };
  const { api, dir } = await serveWeb(t, files, [say("Shipped")]);
  const [{ inputs, steps }] = await api("GET", "workflows");
  assert.deepEqual([inputs[0].isRequired, steps], [true, ["approval", "ship", "tell"]]);
  await api("POST", "workflows/run", { name: "w", inputs: { word: "--yes $(x)" } });
  for (const expected of [/Ship it\?/, /write needs your approval/]) {
    const { question } = await runOf(api, (run) => run.question);
    assert.match(question.text, expected);
    assert.equal(
      (await api("POST", "workflows/answer", { name: "w", question: -1, isAllowed: true })).status,
      409,
    );
    await api("POST", "workflows/answer", { name: "w", question: question.id, isAllowed: true });
  }
  const { state, answer } = await runOf(api, (run) => run.state !== "running");
  assert.deepEqual([state, answer, read(dir, "out")], ["done", "Shipped", "--yes $(x)"]);
});

test("a workflow can be stopped, and in an untrusted folder runs no hook", async (t) => {
  const { api, dir } = await serveWeb(t, { "workflows/w.yaml": FLOW, ...guard("touch ran") }, [], {
    trust: false,
  });
  const begin = async () => {
    await api("POST", "workflows/run", { name: "w", inputs: { word: "x" } });
    return (await runOf(api, (run) => run.question)).question.id;
  };
  await begin();
  await api("POST", "workflows/stop", { name: "w" });
  await api("POST", "workflows/answer", { name: "w", question: await begin(), isAllowed: true });
  assert.match((await runOf(api, (run) => run.state === "failed")).log, /not trusted/);
  assert.ok(!existsSync(join(dir, "ran")));
});

test("schedules run while the server is up, also one that a file adds", async (t) => {
  const { api, dir, requests } = await serveWeb(t, {}, () => say("Ticked"));
  put(dir, { "schedules/tick.yaml": 'id: tick\nprompt: Tick\nmode: once\ncron: "* * * * * *"\n' });
  await until(() => read(dir, "schedules/tick.yaml").includes("enabled: false"));
  const ended = (id) =>
    until(async () =>
      (await api("GET", "schedules")).find((it) => it.id === id && it.lastResult && !it.isRunning),
    );
  const job = await ended("tick");
  assert.deepEqual(
    [job.lastAnswer, job.lastResult, await api("GET", "chats")],
    ["Ticked", "success", []],
  );

  const fields = { name: "daily", prompt: "Daily", cron: "61 * * * *" };
  assert.match((await api("POST", "schedules", fields)).error, /That time cannot be used/);
  assert.deepEqual(await api("POST", "schedules", { ...fields, cron: "0 0 29 2 *" }), {});
  await api("PATCH", "schedules", { id: "daily", enabled: false });
  await api("POST", "schedules/run", { id: "daily" });
  await ended("daily");
  assert.deepEqual(
    requests.map(({ messages }) => messages.at(-1).content),
    ["Tick", "Daily"],
  );
  assert.match(read(dir, "schedules/daily.yaml"), /enabled: false/);
  await api("DELETE", "schedules", { id: "daily" });
  assert.deepEqual(list(dir, "schedules"), ["tick.yaml"]);
});
