import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, lstatSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { agent, list, MANIFEST, program, put, read } from "../support/machine.mjs";
import { call, say, serveModel } from "../support/model.mjs";
import { run, use } from "../support/run.mjs";

const cli = (command, timeout) => ["cli", { command, timeout }];
const edit = (old_string, new_string, more) => [
  "edit",
  { path: "f", old_string, new_string, ...more },
];

test("cli reports output and endings", async (t) => {
  const results = await use(
    t,
    agent(),
    cli("echo a; echo b >&2; echo c"),
    cli("cat"),
    cli("echo oops; exit 3"),
    cli("kill -9 $$"),
    cli("printf '\\342\\202'; sleep 0.1; printf '\\254'"),
  );
  assert.deepEqual(results, [
    "a\nb\nc\n",
    "(no output)",
    { error: "oops\n\n\nExit code: 3" },
    { error: "(no output)\n\nKilled by SIGKILL" },
    "€",
  ]);
});

test("cli takes its default timeout from agent.yaml", async (t) => {
  const dir = agent({ "agent.yaml": `${MANIFEST}runtime:\n  timeout: 0.2\n` });
  assert.deepEqual(await use(t, dir, cli("sleep 300"), cli("sleep 0.3", 1e30)), [
    { error: "Command timed out after 0.2 seconds\n" },
    "(no output)",
  ]);
});

test("a gigabyte of output or of file takes little memory", async (t) => {
  const command =
    "head -c 1000000000 /dev/zero; echo end; yes | head -c 9000 > big; truncate -s 1000000000 big";
  const { model } = await serveModel(t, [
    call("cli", { command }),
    call("read", { path: "big" }),
    say("Done"),
  ]);
  const { stdout } = await program(`(async () => {
    const tails = [];
    for await (const m of sdk.query(${JSON.stringify({ prompt: "Go", dir: agent(), model })})) if (m.type === "tool_result") tails.push(m.content.slice(-62));
    console.log(JSON.stringify([process.resourceUsage().maxRSS, ...tails]));
  })()`);
  const [kilobytes, output, page] = JSON.parse(stdout);
  assert.match(output, /end\n$/);
  assert.match(page, /lines 1-2000 of 4501\./);
  assert.ok(kilobytes < 250_000, `${kilobytes} KB`);
});

test("read pages by lines and by bytes, and tells the true range", async (t) => {
  const wide = `${"x".repeat(199)}\n`;
  const dir = agent({
    f: "a\nb\nc\n",
    crlf: "\ufeffa\r\nb",
    wide: wide.repeat(1000),
    empty: "",
    line: `${"é".repeat(60_000)}\nnext`,
  });
  const page = (path, more) => ["read", { path, ...more }];
  const results = await use(
    t,
    dir,
    page("f"),
    page("f", { offset: 0, limit: 2 }),
    page("f", { offset: 3 }),
    page("f", { offset: 4 }),
    page("crlf"),
    page("empty"),
    page("wide"),
    page("line"),
  );
  assert.deepEqual(results, [
    "a\nb\nc\n",
    "a\nb\n\n[Showing lines 1-2 of 3. Use offset=3 to continue.]",
    "c\n",
    { error: "Offset 4 is beyond end of file (3 lines)" },
    "a\r\nb",
    "",
    `${wide.repeat(500)}\n[Showing lines 1-500 of 1000. Use offset=501 to continue.]`,
    `${"é".repeat(50_000)}\n\n[Line 1 is cut at 100000 bytes.]\n[Showing lines 1-1 of 2. Use offset=2 to continue.]`,
  ]);
});

test("read names what it cannot show, and never blocks on a pipe", async (t) => {
  const dir = agent({ bin: "a\0b", "sub/x": "" });
  execFileSync("mkfifo", [join(dir, "pipe")]);
  put(process.env.HOME, { note: "at home" });
  const results = await use(
    t,
    dir,
    ...["bin", "gone", "sub", "pipe", "~/note"].map((path) => ["read", { path }]),
  );
  assert.deepEqual(results, [
    "[Binary file: bin (3 bytes)]",
    { error: "ENOENT: no such file or directory, 'gone'" },
    { error: "EISDIR: is a directory, 'sub'" },
    { error: "EINVAL: not a regular file, 'pipe'" },
    "at home",
  ]);
});

test("read shows an image to the model", async (t) => {
  const png = Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), Buffer.alloc(20_000, 7)]);
  const { results, requests } = await run(t, [call("read", { path: "a.png" }), say("Done")], {
    dir: agent({ "a.png": png }),
  });
  assert.equal(results[0].content, "[Image: a.png (20008 bytes)]");
  assert.ok(requests[1].raw.includes(`data:image/png;base64,${png.toString("base64")}"`));
});

test("write makes folders, and keeps mode, links, BOM and line endings", async (t) => {
  const dir = agent({ "run.sh": "old", windows: "\ufeffa\r\nb\r\n", "real/target": "old" });
  chmodSync(join(dir, "run.sh"), 0o750);
  symlinkSync("real/target", join(dir, "link"));
  symlinkSync("real/later", join(dir, "dangling"));
  const write = (path, more) => ["write", { path, content: "é\nx\n", ...more }];
  const results = await use(
    t,
    dir,
    write("a/b/new"),
    write("c/d", { createDirs: false }),
    write("real"),
    ...["run.sh", "windows", "link", "dangling"].map((path) => write(path)),
  );
  assert.deepEqual(results.slice(0, 3), [
    "Wrote 5 bytes to a/b/new",
    { error: "ENOENT: no such file or directory, 'c/d'" },
    { error: "EISDIR: is a directory, 'real'" },
  ]);
  assert.equal(statSync(join(dir, "run.sh")).mode & 0o777, 0o750);
  assert.equal(statSync(join(dir, "a/b/new")).mode, statSync(join(dir, "agent.yaml")).mode);
  assert.equal(read(dir, "windows"), "\ufeffé\r\nx\r\n");
  assert.ok(["link", "dangling"].every((name) => lstatSync(join(dir, name)).isSymbolicLink()));
  assert.deepEqual(
    list(dir, "real").map((name) => read(dir, `real/${name}`)),
    ["é\nx\n", "é\nx\n"],
  );
});

const EDITS = [
  ["is literal", "a X b", [edit("X", "$$ $& $1")], "a $$ $& $1 b"],
  [
    "lands each of several in one reply",
    "one\ntwo\nsix\n",
    [edit("one", "1"), edit("two", "2"), edit("six", "6")],
    "1\n2\n6\n",
  ],
  ["matches LF in a CRLF file", "a\r\nb\r\nc\r\n", [edit("a\nb", "x\ny")], "x\r\ny\r\nc\r\n"],
  [
    "replaces all in a CRLF file",
    "a\r\nb\r\na\r\nb\r\n",
    [edit("a\nb", "x\ny", { replace_all: true })],
    "x\r\ny\r\nx\r\ny\r\n",
  ],
  ["matches from and up to a CRLF", "a\r\nb\r\nc\r\n", [edit("\nb\n", "-")], "a-c\r\n"],
  ["matches CRLF as the model read it", "a\r\nb\r\n", [edit("a\r\nb", "x\r\ny")], "x\r\ny\r\n"],
  [
    "keeps mixed endings elsewhere",
    "a\r\nb\nc\nd\r\ne\n",
    [edit("a\nb\nc", "x\ny")],
    "x\ny\nd\r\ne\n",
  ],
  [
    "can change the endings themselves",
    "a\r\nb\r\n",
    [edit("\r\n", "\n", { replace_all: true })],
    "a\nb\n",
  ],
  ["does not overlap matches", "aaa", [edit("aa", "b")], "ba"],
  [
    "takes groups",
    "john smith",
    [edit("(?<first>\\w+) (\\w+)", "$2, $<first> $$ [$&]", { regex: true })],
    "smith, john $ [john smith]",
  ],
  [
    "takes lookaround, backreferences and flags",
    "xAa\nyaa",
    [edit("(?<=^\\w)(a)\\1$", "!", { regex: true, flags: "im", replace_all: true })],
    "x!\ny!",
  ],
  [
    "keeps BOM and CRLF under a pattern",
    "\ufeffa\r\nb\r\n",
    [edit("^a\\nb", "x\ny", { regex: true })],
    "\ufeffx\r\ny\r\n",
  ],
];
for (const [name, before, edits, after] of EDITS) {
  test(`edit ${name}`, async (t) => {
    const dir = agent({ f: before });
    for (const result of await use(t, dir, ...edits))
      assert.match(result, /^Edited f — (1 replacement|2 replacements) applied$/);
    assert.equal(read(dir, "f"), after);
  });
}

test("edit says why it changed nothing", async (t) => {
  const text = `a a ${"z".repeat(50)}`;
  const dir = agent({ f: text });
  const regex = { regex: true };
  const cases = [
    [edit("a", "a"), "old_string and new_string are identical"],
    [edit("", "b"), "old_string cannot be empty"],
    [edit("q", "b"), "old_string not found in f"],
    [edit("a", "b"), "old_string matches 2 times in f."],
    [edit("q", "b", regex), "Regex pattern not found in f"],
    [edit("[a]", "b", regex), "Regex matched 2 times in f."],
    [edit("(", "b", regex), "Invalid regex: "],
    [edit("a", "b", { regex: true, flags: "q" }), "Invalid regex: "],
    [edit("(z+)+!", "b", regex), "Invalid regex: it ran for more than"],
    [edit("^a", "$&", regex), "No changes applied"],
    [edit("a", "b", { path: "gone" }), "ENOENT: "],
  ];
  const results = await use(t, dir, ...cases.map(([wanted]) => wanted));
  assert.deepEqual(
    results.map(({ error }, at) => error.slice(0, cases[at][1].length)),
    cases.map(([, start]) => start),
  );
  assert.equal(read(dir, "f"), text);
});

test("edit keeps bytes that are not UTF-8", async (t) => {
  const dir = agent({ f: Buffer.from("caf\xe9 one", "latin1") });
  const [, refused] = await use(t, dir, edit("one", "two"), edit("t.o", "six", { regex: true }));
  assert.match(refused.error, /not UTF-8/);
  assert.equal(readFileSync(join(dir, "f"), "latin1"), "caf\xe9 two");
});
