// Things that users and servers get slightly wrong, and that must not pass in silence.

import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { buildTool, tool } from "@open-gitagent/gitagent";
import { z } from "zod";
import { ask, fixture } from "../fixtures/mcp/support.mjs";
import { info, opening, skill } from "../support/files.mjs";
import { agent, gitagent, put } from "../support/machine.mjs";
import { call, dialogue, say, serveModel } from "../support/model.mjs";
import { contents, run } from "../support/run.mjs";

test("an object that is no JSON Schema is refused wherever a schema is taken", async (t) => {
  const city = z.object({ city: z.string() });
  const handler = () => "Sunny";
  const wrong = [{ properties: city.shape }, { city: "string" }, ["city"], "city"];
  for (const schema of wrong) {
    assert.throws(() => tool("weather", "", schema, handler), /"weather" is no JSON Schema/);
    assert.throws(() => buildTool({ name: "weather", parameters: schema }), /no JSON Schema/);
    const tools = [{ name: "weather", inputSchema: schema, handler }];
    for (const options of [{ tools }, { outputFormat: { type: "json_schema", schema } }]) {
      assert.match(contents((await run(t, [], options)).messages, "error")[0], /no JSON Schema/);
    }
  }
  const tools = [tool("weather", "", z.toJSONSchema(city), handler)];
  const script = [call("weather", { town: 5 }), call("weather", { city: "Oslo" }), say("Done")];
  const { results } = await run(t, script, { tools });
  assert.deepEqual(
    results.map(({ isError }) => isError),
    [true, false],
  );
});

test("a priority is read as people type it, and an unknown one is warned of", async (t) => {
  const written = ["high.", "ｈｉｇｈ", "HIGH!", "Low", "3", "normal", "", "urgentish"];
  const entries = written.map((it, at) => `- path: d${at}.md\n  priority: ${it}\n`);
  const { dir, warnings } = await opening(t, {
    "knowledge/index.yaml": `entries:\n${entries.join("")}`,
    ...Object.fromEntries(written.map((_, at) => [`knowledge/d${at}.md`, "Text"])),
  });
  assert.deepEqual(
    (await info(dir)).knowledge.map(({ priority }) => priority),
    ["high", "high", "high", "low", "low", "medium", "medium", "medium"],
  );
  assert.equal(warnings.length, 1);
  assert.match(warnings[0], /index\.yaml:\d+: the priority "urgentish" of "d7\.md" is not known/);
});

test("a faulty skill that three folders link to is reported once", async (t) => {
  const dir = put(agent({ "skills/bad/SKILL.md": "---\nname: [\n---\n" }), {
    ".claude/keep": "",
    ".agents/keep": "",
  });
  for (const folder of [".claude", ".agents"])
    symlinkSync("../skills", join(dir, folder, "skills"));
  const { warnings } = await opening(t, dir);
  assert.equal(warnings.length, 1, warnings.join("\n"));
  const { problems } = JSON.parse((await gitagent(["validate", "--json", "-d", dir])).stdout);
  assert.equal(problems.filter(({ file }) => file.endsWith("SKILL.md")).length, 1);
});

test("a slash command that does not exist is no prompt, and a path is", async (t) => {
  const { model, requests } = await serveModel(t, () => say("Fine"));
  const paths = ["/etc/hosts is wrong", "/notes.txt is gone", "/usr is full"];
  const input = `${[...paths, "/wibble", "/hlep", "/Deploy now"].join("\n")}\n`;
  const { code, stderr } = await gitagent(["-d", agent(skill("deploy")), "-m", model], { input });
  assert.deepEqual(
    requests.map((request) => dialogue(request).at(-1)),
    paths.map((path) => `user: ${path}`),
  );
  assert.deepEqual(stderr.match(/There is no command.*/g), [
    "There is no command /wibble, so nothing was sent. /help lists them.",
    "There is no command /hlep, so nothing was sent. Did you mean /help?",
    "There is no command /Deploy, so nothing was sent. Did you mean /skill:deploy?",
  ]);
  assert.equal(code, 1);
});

test("a block that MCP does not define costs only itself", async (t) => {
  const content = [
    { type: "text", text: "Sent" },
    { type: "video", data: "AAAA", mimeType: "video/mp4" },
    { type: "image" },
    { text: "No type" },
  ];
  const text =
    "Sent\n[A block of type video left out: it cannot be read]\n[A block of type image left out: it cannot be read]\nNo type";
  const { answers } = await ask(
    t,
    { mcpServers: { s: fixture() } },
    ["s__echo", { result: { content } }],
    ["s__echo", { result: { content, isError: true } }],
    ["s__echo", { result: { content, structuredContent: { id: 7 } } }],
  );
  assert.deepEqual(answers, [text, { error: text }, `${text}\n{"id":7}`]);
});
