// `grep` and `glob`.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { rmSync, symlinkSync, truncateSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { agent, folder, git, MANIFEST, put, setEnv } from "../support/machine.mjs";
import { calls, say } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { run, use } from "../support/run.mjs";

const grep = (pattern, more) => ["grep", { pattern, ...more }];
const glob = (pattern, more) => ["glob", { pattern, ...more }];
const FILES = {
  ".gitignore": "dist/\n",
  ".hidden/c.ts": "needle\n",
  "b.ts": "one\nNeedle(\nthree\n",
  "dist/d.ts": "needle\n",
  "src/a.ts": "\ufeffneedle\r\nneedle two\r\n",
  "src/binary.js": "needle\0",
  "src/wide.txt": Buffer.from("\ufeffneedle\n", "utf16le"),
};

test("grep finds lines in order, in all that git would not ignore", async (t) => {
  for (const dir of [agent(FILES), folder({ ...FILES, "agent.yaml": MANIFEST })]) {
    execFileSync("mkfifo", [join(dir, "pipe")]);
    symlinkSync(".", join(dir, "loop"));
    const results = await use(
      t,
      dir,
      grep("^needle$"),
      grep("needle(", { literal: true, ignore_case: true, context: 1 }),
      grep("needle", { glob: "*.ts", path: "src", files_only: true }),
      grep("needle", { path: "dist" }),
      grep("two", { path: join(dir, "src/a.ts") }),
      grep("absent"),
    );
    assert.deepEqual(results, [
      ".hidden/c.ts:1:needle\nsrc/a.ts:1:needle\nsrc/wide.txt:1:needle",
      "b.ts-1-one\nb.ts:2:Needle(\nb.ts-3-three",
      "src/a.ts",
      "dist/d.ts:1:needle",
      "src/a.ts:2:needle two",
      "No matches found.",
    ]);
  }
});

test("grep refuses a pipe without disturbing its writer", async (t) => {
  const dir = agent();
  execFileSync("mkfifo", [join(dir, "pipe")]);
  const writer = spawn("sh", ["-c", "echo needle >pipe"], { cwd: dir });
  t.after(() => writer.kill());
  const [result] = await use(t, dir, grep("needle", { path: "pipe" }));
  assert.match(result, /not a regular file/);
  assert.equal(String(execFileSync("cat", ["pipe"], { cwd: dir, timeout: 30_000 })), "needle\n");
});

test("glob lists matching files in order", async (t) => {
  const dir = agent(FILES);
  const patterns = ["*.ts", "./*.ts", "src/*.{ts,js}", `${dir}/**/a.ts`, "HEAD"];
  assert.deepEqual(
    await use(t, dir, ...patterns.map((it) => glob(it)), glob("!*.t*", { path: "src" })),
    [
      ".hidden/c.ts\nb.ts\nsrc/a.ts",
      "b.ts",
      "src/a.ts\nsrc/binary.js",
      "src/a.ts",
      "No files found.",
      "src/binary.js",
    ],
  );
});

test("bad input is an error that says why", async (t) => {
  const cases = [
    [grep("("), /Invalid pattern.*unclosed group.*set literal/s],
    [grep("a\\nb"), /Invalid pattern/],
    [grep("(\\w{999}){999}"), /Invalid pattern.*size limit/s],
    [grep("a", { path: "nope" }), /^ENOENT.*'nope'/],
    [glob("[a"), /Invalid glob \[a/],
    [glob("../*"), /Give the folder as path/],
  ];
  const results = await use(t, agent(), ...cases.map(([call]) => call));
  for (const [index, [, message]] of cases.entries()) assert.match(results[index].error, message);
});

test("output is bounded, and secrets are masked before a cut", async (t) => {
  const secret = "s3cr3t-".repeat(6);
  const dir = put(agent(), {
    ".env": `MY_KEY=${secret}\nPEM_KEY="first-line-of-it\nsecond-line-of-it"`,
    many: "hit\n".repeat(300),
    wide: `${"é".repeat(200)}wide\n`.repeat(1000),
    long: `${"x".repeat(9000)}mark${"y".repeat(350)}${secret}${"z".repeat(9000)}`,
    huge: "text\n".repeat(2000),
  });
  truncateSync(join(dir, "huge"), 65 << 20);
  const [many, exact, wide, long, probe, files] = await use(
    t,
    dir,
    grep("hit", { path: "many" }),
    grep("hit", { path: "many", limit: 300 }),
    grep("wide", { path: "wide", limit: 1000 }),
    grep("mark", { path: "long" }),
    grep("s3cr3t|line-of"),
    glob("*", { limit: 1 }),
  );
  assert.match(many, /^(many:\d+:hit\n){200}\n\[Showing the first 200 results/);
  assert.match(exact, /many:300:hit$/);
  assert.ok(Buffer.byteLength(wide) < 50_100 && wide.endsWith("Narrow the search.]"));
  assert.match(long, /^long:1:…x+marky+\[masked:MY_KEY\]z+…$/);
  assert.match(probe, /^No matches found\.\n\n\[Not searched: EFBIG.*'huge'\]$/);
  assert.match(files, /^\.env\n\n\[Showing the first 1 /);
});

test("the local sandbox bounds both", { skip: process.platform !== "linux" }, async (t) => {
  const outside = folder({ secret: "needle" });
  const dir = put(agent({ seen: "needle" }), { ".env": "A=needle" });
  symlinkSync(outside, join(dir, "door"));
  symlinkSync(join(outside, "secret"), join(dir, "link"));
  const refused = [outside, "door", "link", ".env", "..", "~"].flatMap((path) => [
    grep("needle", { path }),
    glob("*", { path }),
  ]);
  const script = [calls(grep("needle"), glob("*"), ...refused), say("Done")];
  const [found, files, ...rest] = (await run(t, script, { dir, sandbox: true })).results;
  assert.equal(found.content, "seen:1:needle");
  assert.doesNotMatch(files.content, /secret|link|door|\.env/);
  for (const { content } of rest) assert.match(content, /^EACCES: the sandbox hides/);
});

test("a folder of which git ignores every file is searched when it is named", async (t) => {
  const dir = put(agent({ ".gitignore": "out/*\n*.log\n", "src/a.py": "needle\n" }), {
    ".venv/.gitignore": "*\n",
    ".venv/lib/b.py": "needle\n",
    "logs/.gitignore": "*\n!.gitignore\n",
    "logs/c.txt": "needle\n",
    "out/d.py": "needle\n",
    "src/e.log": "needle\n",
  });
  const paths = [".venv", ".venv/lib", "logs", "out", "src", "."];
  const searches = paths.map((path) => grep("needle", { path, files_only: true }));
  assert.deepEqual(await use(t, dir, ...searches, glob("*.py", { path: ".venv" })), [
    ...[".venv/lib/b.py", ".venv/lib/b.py", "logs/c.txt", "out/d.py"],
    ...["src/a.py", "src/a.py", ".venv/lib/b.py"],
  ]);
});

test("later searches see a change that keeps a file's size and time, and a new secret", async (t) => {
  const dir = agent({
    "a.txt": "needle one\n",
    "b.txt": "needle sk-0123456789abcdef\n",
    "c.txt": "needle\n",
  });
  const backdate = (name) => utimesSync(join(dir, name), 1e9, 1e9);
  for (const name of ["a.txt", "b.txt", "c.txt"]) backdate(name);
  const after = (change) => () => {
    change();
    return calls(grep("needle", { glob: "*.txt" }));
  };
  const script = [
    after(() => {}),
    after(() => {}),
    after(() => {
      put(dir, { "a.txt": "needle two\n", "d.txt": "needle\n" });
      backdate("a.txt");
      rmSync(join(dir, "c.txt"));
    }),
    after(() => put(dir, { ".env": "SHOP_API_KEY=sk-0123456789abcdef\n" })),
    say("Done"),
  ];
  const { results } = await run(t, script, { dir });
  assert.deepEqual(
    results.slice(1).map(({ content }) => content.split("\n")),
    [
      ["a.txt:1:needle one", "b.txt:1:needle sk-0123456789abcdef", "c.txt:1:needle"],
      ["a.txt:1:needle two", "b.txt:1:needle sk-0123456789abcdef", "d.txt:1:needle"],
      ["a.txt:1:needle two", "b.txt:1:needle [masked:SHOP_API_KEY]", "d.txt:1:needle"],
    ],
  );
});

for (const seed of [1, 2, 3]) {
  test(`later searches find what git does as files and rules change, seed ${seed}`, async (t) => {
    const { below, pick } = generator(seed);
    const folders = ["work", "work/a", "work/a/b", "work/c"];
    const names = ["x.log", "y.tmp", "z.txt"];
    const dir = agent();
    for (const at of folders) for (const name of names) put(dir, { [`${at}/${name}`]: "needle" });
    put(dir, { "work/always.md": "needle" });
    const config = folder();
    setEnv(t, { XDG_CONFIG_HOME: config });
    const place = () => `${pick(folders)}/${pick(names)}`;
    const rule = () => pick(["", "!"]) + pick(["*.log", "*.tmp", "z.*", "b/", "/c", "a/x.log"]);
    const rules = () => `${rule()}\n${rule()}\n`;
    const changes = [
      () => put(dir, { [place()]: "needle" }),
      () => rmSync(join(dir, place()), { force: true }),
      () => rmSync(join(dir, pick(folders.slice(1))), { force: true, recursive: true }),
      () => put(dir, { [`${pick(folders)}/.gitignore`]: rules() }),
      () => put(dir, { "work/.gitignore": rules() }),
      () => rmSync(join(dir, pick(folders), ".gitignore"), { force: true }),
      () => put(dir, { ".gitignore": rules() }),
      () => put(dir, { ".git/info/exclude": rules() }),
      () => put(config, { "git/ignore": rules() }),
    ];
    const expected = [];
    const step = async () => {
      pick(changes)();
      const files = git(dir, "ls-files", "--others", "--exclude-standard", "work").split("\n");
      expected.push(files.filter((it) => !it.endsWith(".gitignore")).sort());
      // What has only just changed is never kept, so most searches come a little later.
      await pause(below(4) === 0 ? 0 : 60);
      return calls(grep("^needle", { path: pick([".", "work"]), files_only: true }));
    };
    const { results } = await run(t, [...Array(40).fill(step), say("Done")], { dir });
    assert.deepEqual(
      results.map(({ content }) => content.split("\n").sort()),
      expected,
    );
  });
}
