// Files in other encodings, and files that a rename would harm or cannot replace.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { linkSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { agent, CLI, folder, launch, list, read } from "../support/machine.mjs";
import { calls, say, serveModel } from "../support/model.mjs";
import { run, use } from "../support/run.mjs";

const look = ["read", { path: "f" }];
const write = (content) => ["write", { path: "f", content }];
const edit = (old_string, new_string, more) => [
  "edit",
  { path: "f", old_string, new_string, ...more },
];
const bytes = (dir) => readFileSync(join(dir, "f"));
const succeeds = (program, ...args) => spawnSync(program, args).status === 0;
const LATIN = Buffer.from("caf\xe9\nold\n", "latin1");

test("the model hears that a file is not UTF-8, and cannot mix or lose its characters", async (t) => {
  const dir = agent({ f: LATIN });
  const [shown, page, ...refused] = await use(
    t,
    dir,
    look,
    ["read", { path: "f", offset: 2 }],
    write("caf\ufffd\nnew\n"),
    edit("old", "thé"),
    edit("caf\ufffd", "tea"),
  );
  assert.match(shown, /^caf\ufffd\nold\n\n\[This file is not UTF-8/);
  assert.match(page, /^old\n\n\[This file is not UTF-8/);
  for (const { error } of refused) assert.match(error, /^f is not UTF-8.*iconv/);
  assert.deepEqual(bytes(dir), LATIN);
});

test("new text over a file that is not UTF-8 says so, and keeps a copy", async (t) => {
  const script = [calls(look), calls(write("café\n")), say("Done")];
  const { results, dir } = await run(t, script, { dir: agent({ f: LATIN }) });
  const [, copy] = results[1].content.match(/text that was not UTF-8\. .* kept at (.+)\]$/);
  assert.deepEqual([read(dir, "f"), readFileSync(copy)], ["café\n", LATIN]);
});

test("a UTF-8 file may hold U+FFFD, and a long line may be cut inside a character", async (t) => {
  const dir = agent({ f: "a\ufffd\n", long: "€".repeat(100_000) });
  const [shown, , long] = await use(t, dir, look, edit("a", "é"), ["read", { path: "long" }]);
  assert.deepEqual([shown, read(dir, "f")], ["a\ufffd\n", "é\ufffd\n"]);
  assert.doesNotMatch(long, /not UTF-8/);
});

for (const [name, order] of Object.entries({ LE: (it) => it, BE: (it) => it.swap16() })) {
  test(`a UTF-16${name} file is read as text, and stays UTF-16${name}`, async (t) => {
    const utf16 = (text) => order(Buffer.from(`\ufeff${text}`, "utf16le"));
    const dir = agent({ f: utf16("café\r\nold\r\n") });
    const [shown] = await use(t, dir, look, edit("old", "🙂\nx"), edit("^c", "C", { regex: true }));
    assert.equal(shown, "café\r\nold\r\n");
    assert.deepEqual(bytes(dir), utf16("Café\r\n🙂\r\nx\r\n"));
    await use(t, dir, write("thé\n"));
    assert.deepEqual(bytes(dir), utf16("thé\r\n"));
  });
}

test("UTF-32, which starts like UTF-16, is a binary file", async (t) => {
  const dir = agent({ f: Buffer.from("fffe000061000000", "hex") });
  assert.deepEqual(await use(t, dir, look), ["[Binary file: f (8 bytes)]"]);
});

test("edit does not drop a flag that would change what matches", async (t) => {
  const [refused] = await use(t, agent({ f: "a A" }), edit("a", "b", { flags: "i" }));
  assert.match(refused.error, /^flags apply only with regex/);
});

const LINUX = { skip: process.platform !== "linux" };
const CAN_MOUNT = {
  skip: !succeeds("bwrap", "--dev-bind", "/", "/", "true") && "it needs bubblewrap",
};

for (const sandbox of [false, true]) {
  const where = sandbox ? "in the sandbox" : "on the host";

  test(`a result says that other hard links keep the old text, ${where}`, LINUX, async (t) => {
    const dir = agent({ f: "old" });
    linkSync(join(dir, "f"), join(dir, "other"));
    const script = [calls(edit("old", "new"), edit("new", "newer")), say("Done")];
    const { results } = await run(t, script, { dir, sandbox });
    assert.match(results[0].content, /\[Other hard links to this file keep the old text\.\]$/);
    assert.equal(results[1].content, "Edited f — 1 replacement applied");
    assert.deepEqual([read(dir, "f"), read(dir, "other")], ["newer", "old"]);
  });

  test(`a write keeps extended attributes, ${where}`, LINUX, async (t) => {
    const dir = agent({ f: "old" });
    const file = join(dir, "f");
    if (!succeeds("setfattr", "-n", "user.tag", "-v", "blue", file)) {
      return t.skip("it needs setfattr, and a file system that has attributes");
    }
    await run(t, [calls(edit("old", "new")), say("Done")], { dir, sandbox });
    const tag = execFileSync("getfattr", ["--only-values", "-n", "user.tag", "f"], { cwd: dir });
    assert.deepEqual([read(dir, "f"), String(tag)], ["new", "blue"]);
  });

  test(`a bind-mounted file is written in place, ${where}`, CAN_MOUNT, async (t) => {
    const source = folder({ f: "a long old text", g: "old", memory: "- Old\n" });
    const dir = agent({ f: "", "fixed/g": "", "memory/MEMORY.md": "" });
    const { model } = await serveModel(t, [
      calls(
        edit("a long old", "new"),
        ["write", { path: "fixed/g", content: "a longer text" }],
        ["memory", { action: "append", content: "- New" }],
      ),
      say("Done"),
    ]);
    const mounts = [
      ["--dev-bind", "/", "/"],
      ["--ro-bind", join(dir, "fixed"), join(dir, "fixed")],
      ["--bind", join(source, "f"), join(dir, "f")],
      ["--bind", join(source, "g"), join(dir, "fixed/g")],
      ["--bind", join(source, "memory"), join(dir, "memory/MEMORY.md")],
    ];
    const args = [CLI, "-d", dir, "-m", model, ...(sandbox ? ["--sandbox"] : []), "Go"];
    const { stderr } = await launch("bwrap", [...mounts.flat(), process.execPath, ...args]);
    assert.deepEqual([read(source, "f"), read(source, "g")], ["new text", "a longer text"], stderr);
    assert.match(read(source, "memory"), /- Old\n+- New/);
    assert.deepEqual(
      list(dir).filter((name) => name.startsWith(".gitagent-")),
      [],
    );
  });
}
