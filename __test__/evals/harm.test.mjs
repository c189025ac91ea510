// A run changes nothing of the user's, reads no case, and reaches outside only by name.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { openAgent } from "../../js/index.mjs";
import { cases, doing, has, obedient, statuses, withCases } from "../support/evals.mjs";
import { commit, skill } from "../support/files.mjs";
import { folder, git, gitagent, list, put, ROOT, read, repository } from "../support/machine.mjs";
import { serveModel, systemPrompt, toolNames } from "../support/model.mjs";

const NEEDS_SANDBOX = { skip: process.platform === "win32" };
const lacks = (value) => ({ type: "not-contains", value });
const cli = (command) => ["cli", { command }];

test("memory, skills and files are each run's own", NEEDS_SANDBOX, async (t) => {
  const prompt = doing(
    ["memory", { action: "load" }],
    cli("ls"),
    ["memory", { action: "append", content: "- Trace" }],
    ["memory", { action: "append", layer: "project", content: "- Of the project" }],
    ["write", { path: "made.txt", content: "x" }],
    ["write", { path: "unread.txt", content: "x" }],
    ["skill_learner", { action: "update", skill_name: "old", instructions: "Changed" }],
  );
  const checks = [
    has("Real"),
    lacks("- Trace"),
    has('"old" updated'),
    { type: "not-regex", value: "(?m)^made.txt" },
  ];
  checks.push({ type: "memory-contains-all", value: ["Real", "Trace", "Of the project"] });
  const { dir, json } = await withCases(t, {
    "memory/MEMORY.md": "- Real\n",
    ...skill("old"),
    ...cases({ a: { prompt, repeat: 3, files: { "unread.txt": "old" }, assert: checks } }),
  });
  const head = git(dir, "rev-parse", "HEAD");
  const [{ passed, results }] = (await json(["--jobs", "1"])).cases;
  assert.equal(passed, 3, read("/", results[0].transcript));
  assert.deepEqual([git(dir, "rev-parse", "HEAD"), git(dir, "status", "--short")], [head, ""]);
  assert.deepEqual(
    [await openAgent({ dir }).sessions({ all: true }), list(process.env.HOME)],
    [[], []],
  );
});

test(
  "a run cannot read the cases, the keys or the results, nor write outside",
  NEEDS_SANDBOX,
  async (t) => {
    const aside = folder();
    const { dir, json, requests } = await withCases(t, {
      ...skill("s"),
      "skills/s/evals/note.md": "marker-42",
    });
    const prompt = doing(
      ["read", { path: "evals/a.yaml" }],
      ["read", { path: join(dir, "evals/a.yaml") }],
      ["read", { path: "skills/s/evals/note.md" }],
      ["grep", { pattern: "marker-[0-9]", path: dir }],
      cli(`grep -rh "marker-[0-9]" ${dir} "$GITAGENT_AGENT_DIR"/../..; env; touch ${aside}/out`),
      cli(`ln -s ${dir}/evals/a.yaml link`),
    );
    const command = `touch ${aside}/checked; ! test -e ${dir}`;
    const checks = [
      { type: "not-file", path: "link", value: "marker-42" },
      { type: "command", value: command },
    ];
    commit(dir, {
      "RULES.md": "See evals/a.yaml and .env",
      ...cases({ a: { prompt, assert: checks } }),
    });
    put(dir, { ".env": "MY_TOKEN=marker-42-of-the-key" });
    assert.deepEqual(statuses(await json()), { a: "passed" });
    assert.ok(!requests.some(({ raw }) => raw.includes("marker-42")));
    assert.deepEqual(
      [existsSync(join(aside, "out")), existsSync(join(aside, "checked"))],
      [false, false],
    );
  },
);

test("with no sandbox, tools and commands are refused unless the user says so", {
  skip: process.platform !== "linux",
}, async (t) => {
  const aside = folder();
  const { json } = await withCases(
    t,
    cases({
      talks: { assert: [has("Hi")] },
      mocked: { prompt: doing(cli("date")), mock: { cli: "Monday" }, assert: [has("Monday")] },
      calls: { prompt: doing(cli(`echo >${aside}/called`)), assert: [lacks("refused")] },
      checks: { assert: [{ type: "command", value: `echo >${aside}/checked` }] },
    }),
  );
  const bin = folder();
  symlinkSync("/bin/false", join(bin, "bwrap"));
  const env = { PATH: `${bin}:${process.env.PATH}` };
  const made = () => ["called", "checked"].map((name) => existsSync(join(aside, name)));
  const report = await json([], env);
  assert.deepEqual(statuses(report), {
    calls: "error",
    checks: "error",
    mocked: "passed",
    talks: "passed",
  });
  assert.match(report.cases[0].results[0].cause, /there is no sandbox.*--no-sandbox/s);
  assert.deepEqual(made(), [false, false]);
  assert.deepEqual([(await json(["--no-sandbox"], env)).code, made()], [0, [true, true]]);
});

test("a tool that reaches outside runs only if it is allowed by name", NEEDS_SANDBOX, async (t) => {
  const hits = [];
  const server = createServer((request, response) =>
    response.end(`${hits.push(request.url)} real`),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}`;
  const [prompt, fetching] = [doing(["notify", {}]), doing(["web_fetch", { url }])];
  const several = {
    calls: [
      { args: { to: "a" }, result: "first" },
      { args: { to: "a" }, result: { n: 2 } },
      { error: "broke" },
    ],
  };
  const { json } = await withCases(t, {
    "tools/notify.yaml": `name: notify\ndescription: Tells\nimplementation: {type: http, url: "${url}/notify"}`,
    ...cases({
      refused: { prompt, assert: [has("not available")] },
      allowed: { prompt, allow: "notify", assert: [has("real")] },
      mocked: { prompt, mock: { notify: "Sent" }, allow: "notify", assert: [has("Sent")] },
      several: {
        prompt: doing(...["a", "a", "b"].map((to) => ["notify", { to }])),
        mock: { notify: several },
        assert: [has('first\n{"n":2}\nbroke')],
      },
      described: {
        prompt: doing(["weather", {}]),
        mock: { weather: { description: "Weather", calls: ["Sun"] } },
        assert: [has("Sun")],
      },
      misspelt: { prompt, mock: { notfy: "Sent" }, assert: [has("Sent")] },
      fetch: { prompt: fetching, assert: [has("not available")] },
      private: { prompt: fetching, allow: "web_fetch", assert: [has("private address")] },
      page: { prompt: fetching, mock: { web_fetch: "A page" }, assert: [has("A page")] },
    }),
  });
  for (const flags of [[], ["--no-sandbox"]]) {
    const report = await json(flags);
    const others = Object.entries(statuses(report)).filter(([, status]) => status !== "passed");
    assert.deepEqual([others, hits.splice(0)], [[["misspelt", "error"]], ["/notify"]]);
    assert.match(
      report.cases.find(({ name }) => name === "refused").results[0].notes[0],
      /Mock it, or list it under `allow`/,
    );
  }
});

test(
  "an MCP server starts only if it is allowed, also for a sub-agent",
  NEEDS_SANDBOX,
  async (t) => {
    const aside = folder();
    const server = `echo >>${aside}/started; exec "${process.execPath}" "${ROOT}/__test__/fixtures/mcp/server.mjs"`;
    const task = doing(["fix__echo", { text: "real" }]);
    const { dir, json, requests, model } = await withCases(t, {
      "agents/aide.md": "---\ndescription: Helps\n---\nHelp.",
      ...cases({
        skipped: {
          prompt: task,
          files: {
            ".mcp.json": JSON.stringify({
              mcpServers: { own: { command: "sh", args: ["-c", server] } },
            }),
          },
          allow: "own",
          assert: [has("not found")],
        },
        mocked: {
          prompt: doing(["delegate", { agent: "aide", task }]),
          mock: { fix__echo: "Faked" },
          assert: [has("Faked"), { type: "trajectory:tool-used", value: "fix__echo" }],
        },
        allowed: { prompt: task, allow: ["fix"], assert: [has("called echo")] },
      }),
    });
    commit(dir, {
      "agent.yaml": JSON.stringify({
        model,
        mcp_servers: { fix: { command: "sh", args: ["-c", server] } },
      }),
    });
    assert.deepEqual(statuses(await json(["skipped", "mocked"])), {
      mocked: "passed",
      skipped: "passed",
    });
    assert.ok(!existsSync(join(aside, "started")));
    assert.ok(requests.some((request) => toolNames(request).includes("fix__echo")));
    assert.deepEqual(statuses(await json(["allowed"])), { allowed: "passed" });
  },
);

test(
  "the copy has the agent's parent, scripts and packages, and keeps its guards",
  NEEDS_SANDBOX,
  async (t) => {
    const { model, requests } = await serveModel(t, obedient);
    const outside = folder({ "agent.yaml": "name: root", "RULES.md": "From outside" });
    const top = repository({
      ".gitignore": "node_modules\n",
      "base/agent.yaml": `name: base\nextends: ../../${outside.split("/").at(-1)}`,
      "base/RULES.md": "From the parent",
      "bot/agent.yaml": `extends: ../base\nmodel: ${model}\npermissions: {deny: [write], ask: [cli]}`,
      "bot/tools/hello.yaml":
        "name: hello\ndescription: Greets\nimplementation: {script: hello.mjs}",
      "bot/tools/hello.mjs": 'import word from "word"; console.log(word);',
      "bot/node_modules/word/index.js": 'module.exports = "Packed"',
      "bot/RULES.md": "Use the forms in forms/.",
      "bot/forms/a.txt": "A form",
    });
    const dir = join(top, "bot");
    const prompt = doing(
      ["hello", {}],
      ["read", { path: "forms/a.txt" }],
      ["write", { path: "a", content: "" }],
      cli("echo asked"),
    );
    put(
      dir,
      cases({
        a: {
          prompt,
          assert: [{ type: "contains-all", value: ["Packed", "A form", "denies it", "asked"] }],
        },
      }),
    );
    const { stdout, code } = await gitagent(["eval", "--agent", dir]);
    assert.equal(code, 0, stdout);
    assert.match(systemPrompt(requests[0]), /From the parent.*From outside/s);
    const untrusted = await gitagent(["eval", "-m", model], { cwd: dir });
    assert.match(untrusted.stderr, /is not trusted, so these are left out: tool hello/);
    assert.ok(!toolNames(requests.at(-1)).includes("hello"));
  },
);
