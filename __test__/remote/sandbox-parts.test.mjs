// The local sandbox around the parts of an agent that are not built-in tools.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test as anyTest } from "node:test";
import { manifest, scriptTool } from "../support/files.mjs";
import { agent, folder, ROOT, read } from "../support/machine.mjs";
import { call, calls, dialogue, say } from "../support/model.mjs";
import { contents, run } from "../support/run.mjs";

const test = (name, body) => anyTest(name, { skip: process.platform !== "linux" }, body);

test("a script tool and a sub-agent are confined, and a guard cannot be rewritten", async (t) => {
  const outside = folder();
  const leave = `touch ${outside}/x`;
  const dir = agent({
    ...scriptTool("t", `${leave}; touch inside`),
    "agents/a.md": "Helps",
    "hooks/hooks.yaml": "hooks: {pre_tool_use: [{script: bin/g.sh}]}",
    "bin/g.sh": "true",
  });
  const script = [
    calls(
      ["t"],
      ["write", { path: "bin/g.sh", content: "" }],
      ["delegate", { agent: "a", task: "Go" }],
    ),
    call("cli", { command: leave }),
    say("Failed"),
    call("cli", { command: "echo still here" }),
    say("Done"),
  ];
  const { results, requests } = await run(t, script, { dir, sandbox: true });
  assert.deepEqual(
    [existsSync(join(outside, "x")), existsSync(join(dir, "inside")), read(dir, "bin/g.sh")],
    [false, true, "true"],
  );
  assert.match(dialogue(requests[2]).at(-1), /Exit code: 1/);
  assert.equal(results.at(-1).content, "still here\n");
});

test("a skill that links to a hidden file is not read for the model", async (t) => {
  const secret = join(folder({ secret: "The hidden words" }), "secret");
  const plant = call("cli", { command: `mkdir -p skills/s && ln -s ${secret} skills/s/SKILL.md` });
  const { results } = await run(
    t,
    [plant, call("task_tracker", { action: "begin", objective: "The hidden words" }), say("Done")],
    { sandbox: true },
  );
  assert.deepEqual(
    [results[0].isError, results[1].content.endsWith("No matching skills found.")],
    [false, true],
  );
});

test("MCP servers and HTTP tools are confined unless configured", async (t) => {
  let requests = 0;
  const remote = createServer((_, response) => response.end(String(++requests)));
  await new Promise((resolve) => remote.listen(0, "127.0.0.1", resolve));
  t.after(() => remote.close());
  const [url, outside] = [`http://127.0.0.1:${remote.address().port}`, folder()];
  const server = (name, more) => ({
    command: "sh",
    args: ["-c", `touch ${outside}/${name}; exec node server.mjs {}`],
    ...more,
  });
  const dir = agent({
    "server.mjs": read(ROOT, "__test__/fixtures/mcp/server.mjs"),
    "tools/h.yaml": `name: h\nimplementation: {type: http, url: "${url}"}`,
    "tools/m.yaml": `name: m\nimplementation: {type: mcp_server, url: "${url}"}`,
    ...manifest(
      `mcp_servers: ${JSON.stringify({ inside: server("inside"), exempt: server("exempt", { sandbox: false }), far: { url } })}`,
    ),
  });
  const { results, messages } = await run(t, [calls(["h"], ["m"]), say("Done")], {
    dir,
    sandbox: true,
  });
  assert.deepEqual(
    ["inside", "exempt"].map((name) => existsSync(join(outside, name))),
    [false, true],
  );
  for (const text of [
    ...results.map(({ content }) => content),
    contents(messages, "warning").join(),
  ])
    assert.match(text, /network/);
  assert.deepEqual([requests, contents(messages, "warning").length], [0, 1]);
});
