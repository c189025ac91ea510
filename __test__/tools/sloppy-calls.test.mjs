// Calls whose name or arguments miss the tool's definition.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { tool } from "@open-gitagent/gitagent";
import { agent, read } from "../support/machine.mjs";
import { calls, say } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { journal, run, use } from "../support/run.mjs";

/** The arguments that a tool of these properties gets for each input, or else the error. */
async function received(t, properties, inputs, more = {}) {
  const tools = [tool("echo", "", { properties, ...more }, (args) => JSON.stringify(args))];
  const script = [calls(...inputs.map((args) => ["echo", args])), say("Done")];
  const { results } = await run(t, script, { tools });
  return results.map(({ content, isError }) => (isError ? content : JSON.parse(content)));
}

test("a built-in tool that changes things names an argument that it would drop", async (t) => {
  const dir = agent({ "log.md": "old", "sub/keep": "" });
  const refused = [
    ["append", "write", { path: "log.md", content: "new", append: true }],
    ["overwrite", "write", { path: "log.md", content: "new", overwrite: false }],
    ["dry_run", "edit", { path: "log.md", old_string: "old", new_string: "new", dry_run: true }],
    ["cwd", "cli", { command: "rm log.md", cwd: "sub" }],
    ["file", "memory", { action: "save", content: "new", file: "other.md" }],
  ];
  const results = await use(t, dir, ...refused.map(([, ...call]) => call));
  for (const [at, [key, name]] of refused.entries()) {
    const start = `Validation failed for tool "${name}": it has no argument "${key}"`;
    assert.ok(results[at].error.startsWith(start), results[at].error);
  }
  assert.match(results[0].error, /Its arguments are: path, content, createDirs$/);
  assert.equal(read(dir, "log.md"), "old");
  assert.equal(existsSync(join(dir, "memory")), false);
});

test("remarks, nulls and other spellings of an argument do not stop a call", async (t) => {
  const dir = agent({ f: "a a" });
  const [command, edited, written, shown] = await use(
    t,
    dir,
    ["cli", { command: "echo hi", description: "Greets", cwd: null }],
    ["edit", { path: "f", oldString: "a", newString: "b", replaceAll: true }],
    ["write", { path: "new/f", content: "", create_dirs: false }],
    ["read", { path: "f", encoding: "utf8" }],
  );
  assert.deepEqual([command, edited, shown], ["hi\n", "Edited f — 2 replacements applied", "b b"]);
  assert.match(written.error, /^ENOENT/);
});

test("a custom tool gets arguments that its schema does not list", async (t) => {
  const args = { text: "a", append: true, Text: null };
  assert.deepEqual(await received(t, { text: { type: "string" } }, [args]), [args]);
});

test("values are converted before hooks see them, and null means absent", async (t) => {
  const seen = [];
  const script = [
    calls(
      ["read", { path: "f", offset: "2", limit: "1" }],
      ["read", { path: "f", offset: null, limit: null }],
    ),
    say("Done"),
  ];
  const { results } = await run(t, script, {
    dir: agent({ f: "one\ntwo\nthree\n" }),
    hooks: { preToolUse: ({ args }) => void seen.push(args) },
  });
  assert.deepEqual(
    results.map(({ content }) => content),
    ["two\n\n[Showing lines 2-2 of 3. Use offset=3 to continue.]", "one\ntwo\nthree\n"],
  );
  assert.deepEqual(seen, [{ path: "f", offset: 2, limit: 1 }, { path: "f" }]);
});

const POINT = { type: "object", properties: { x: { type: "number" }, y: { type: "number" } } };
const PROPERTIES = {
  text: { type: "string" },
  count: { type: "integer" },
  ratio: { type: "number" },
  flag: { type: "boolean" },
  mode: { type: "string", enum: ["fast", "slow"] },
  ids: { type: "array", items: { type: "integer" } },
  point: { anyOf: [{ $ref: "#/$defs/point" }, { type: "null" }] },
  maybe: { anyOf: [{ type: "integer" }, { type: "null" }] },
  either: { type: ["string", "number"] },
  unclear: { type: ["string", "boolean"] },
};
const DEFINITIONS = { $defs: { point: POINT } };

test("a value is converted only if it has one plain reading", async (t) => {
  const converted = [
    [{ text: 42 }, { text: "42" }],
    [{ count: " 7" }, { count: 7 }],
    [{ count: "" }, {}],
    [{ ratio: "0.5" }, { ratio: 0.5 }],
    [{ flag: "False" }, { flag: false }],
    [{ flag: 1 }, { flag: true }],
    [{ mode: "Fast" }, { mode: "fast" }],
    [{ mode: null }, {}],
    [{ ids: '[1, "2"]' }, { ids: [1, 2] }],
    [{ point: { x: "1", y: null } }, { point: { x: 1 } }],
    [{ point: '{"x": 1}' }, { point: { x: 1 } }],
    [
      { maybe: "3", either: "3", point: null },
      { maybe: 3, either: "3", point: null },
    ],
  ];
  const refused = [
    { text: 1.1 },
    { text: { a: 1 } },
    { count: "1.5" },
    { count: "007" },
    { ratio: "123456789012345678901234567890" },
    { flag: "no" },
    { mode: "quick" },
    { ids: "1,2" },
    { ids: [1, null] },
    { unclear: 1 },
  ];
  const inputs = [...converted.map(([input]) => input), ...refused];
  const results = await received(t, PROPERTIES, inputs, DEFINITIONS);
  assert.deepEqual(
    results.slice(0, converted.length),
    converted.map(([, output]) => output),
  );
  for (const [at, input] of refused.entries()) {
    const start = `Validation failed for tool "echo": ${Object.keys(input)[0]}`;
    assert.ok(String(results[converted.length + at]).startsWith(start), JSON.stringify(input));
  }
  const [missing] = await received(t, PROPERTIES, [{ text: null }], {
    ...DEFINITIONS,
    required: ["text"],
  });
  assert.match(missing, /"text" is a required property/);
});

test("converting some values gives back what was meant, and leaves the others alone", async (t) => {
  const random = generator(1);
  const meant = Array.from({ length: 100 }, () => ({
    text: random.pick(["", "1", "true", "null", "[1]"]),
    either: random.pick(["2", 2]),
    count: random.below(1000) - 500,
    ratio: random.below(1000) / 8,
    flag: random() < 0.5,
    ids: Array.from({ length: random.below(3) }, () => random.below(9)),
    point: random.pick([null, { x: random.below(9) }]),
    maybe: random.pick([null, 4]),
  }));
  const sloppy = ([key, value]) =>
    ["text", "either"].includes(key) || random() < 0.5
      ? [key, value]
      : [key, JSON.stringify(value)];
  const inputs = meant.map((args) => Object.fromEntries(Object.entries(args).map(sloppy)));
  assert.deepEqual(await received(t, PROPERTIES, inputs, DEFINITIONS), meant);
});

test("a name that plainly means one tool reaches it, under that tool's hooks", async (t) => {
  const judged = [];
  const preToolUse = ({ toolName }) => {
    judged.push(toolName);
    return toolName === "cli" ? { action: "block", reason: "No" } : undefined;
  };
  const script = [
    calls(
      ["Read", { path: "f" }],
      ["functions.read", { path: "f" }],
      ["Bash", { command: "rm f" }],
      ["taskTracker", { action: "list" }],
    ),
    say("Done"),
  ];
  const { results, dir } = await run(t, script, { dir: agent({ f: "x" }), hooks: { preToolUse } });
  assert.deepEqual(judged, ["read", "read", "cli", "task_tracker"]);
  assert.deepEqual(
    results.map(({ toolName }) => toolName),
    judged,
  );
  assert.deepEqual(
    results.slice(0, 3).map(({ content }) => content),
    ["x", "x", 'Tool "cli" blocked by hook: No'],
  );
  // Gemini matches a result to its call by the name.
  assert.ok(journal(dir).some(({ type, name }) => type === "result" && name === "Read"));
});

test("any other name gets the list of tools", async (t) => {
  const tools = ["get_user", "getUser"].map((name) => tool(name, "", {}, () => name));
  const script = [calls(["run_shell"], ["Bash"], ["GetUser"], ["getUser"]), say("Done")];
  const allowedTools = ["read", "get_user", "getUser"];
  const { results } = await run(t, script, { tools, allowedTools });
  const missing = (name) => `Tool ${name} not found. The tools are: read, get_user, getUser`;
  assert.deepEqual(
    results.map(({ content }) => content),
    [missing("run_shell"), missing("Bash"), missing("GetUser"), "getUser"],
  );
});

test("an offset from the end is refused, with the one that was meant", async (t) => {
  const dir = agent({ f: "a\nb\nc\n" });
  assert.deepEqual(await use(t, dir, ["read", { path: "f", offset: -1 }]), [
    { error: "offset counts from 1. The file has 3 lines, so use offset=3." },
  ]);
});

test("a failed edit shows the nearest text", async (t) => {
  const dir = agent({ f: "start\r\nif (ready) {\r\n\tlaunch(rocket);\r\n}\r\n" });
  const edit = (old_string) => ["edit", { path: "f", old_string, new_string: "" }];
  assert.deepEqual(await use(t, dir, edit("if (ready) {\n  launch(rocket);"), edit("unrelated")), [
    {
      error:
        "old_string not found in f. The nearest text starts at line 2:\nif (ready) {\n\tlaunch(rocket);",
    },
    { error: "old_string not found in f" },
  ]);
});
