// Permission rules and modes.

import assert from "node:assert/strict";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { manifest, opening } from "../support/files.mjs";
import { agent, folder, git, gitagent, put, read } from "../support/machine.mjs";
import { call, calls, say, serveModel } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { contents, run } from "../support/run.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const sh = (command) => ["cli", { command }];
const write = (path) => ["write", { path, content: "x" }];

/** Checks the verdict on each call, given as `{ verdict: calls }`. Nothing that asks is run. */
async function judge(t, options, expected) {
  const wanted = Object.values(expected)
    .flat()
    .map((it) => (typeof it === "string" ? sh(it) : it));
  const canUseTool = () => ({ behavior: "deny", message: "ASKED" });
  const { results } = await run(t, [calls(...wanted), say("Done")], { canUseTool, ...options });
  const verdictOf = ({ content }) =>
    content.includes("ASKED") ? "asks" : content.includes("was refused") ? "refused" : "runs";
  const label = (verdict, index) => `${verdict}: ${JSON.stringify(wanted[index][1])}`;
  assert.deepEqual(
    results.map(verdictOf).map(label),
    Object.entries(expected)
      .flatMap(([verdict, list]) => list.map(() => verdict))
      .map(label),
  );
}

test("a rule allows a command only if it covers every part", async (t) => {
  const permissions = { allow: ["cli(touch a *)", "Bash(sleep:*)", "write(out/**)"] };
  await judge(
    t,
    { permissions },
    {
      runs: [
        "touch a",
        "touch a b && sleep 0 | cat",
        "touch a 2>&1 >/dev/null",
        "ls >out/list",
        "touch 'a' \\\n b",
      ],
      asks: [
        "touch ab",
        "touch a; rm b",
        "touch a & rm b",
        "touch a\nrm b",
        "touch a $(rm b)",
        'touch a "`rm b`"',
        "touch a <(rm b)",
        "touch a >b",
        "ls >out/../b",
        "cd .. && ls >out/x",
        "ls >$X",
        "PATH=. touch a",
        "PATH=.; touch a",
        "./touch a",
        "touch() { rm b; }; touch a",
        "touch a 'open",
        '"touch a" b',
        "cat <<E\n`rm b`\nE",
        "echo \u0024{x:-$(rm b)}",
        "ls # \\\nrm b",
        "ls\rrm b",
        "cat </dev/tcp/127.0.0.1/1",
      ],
    },
  );
});

test("a command that only reads is judged with its arguments", async (t) => {
  const reads = [
    "git status",
    "git log --oneline -3 | head -1",
    "ls -la *.yaml",
    "cat agent.yaml",
    "find . -name '*.md'",
    "git branch -a",
    "sed -n 1,2p agent.yaml | sort -u | uniq -c",
    "cd .. && pwd",
  ];
  const changes = [
    "git log --output=x",
    "git log --outp=x",
    "git log >/dev/null --output=x",
    "git diff --ext-diff",
    "git branch new",
    "git -c core.pager=x log",
    "git log $X",
    "find . -delete",
    "find . -de\\lete",
    "ls >x",
    "ls; touch x",
    "cd .. && git status",
    "rg --pre=x a",
    "sort -o x a",
    "uniq a x",
    "sed -n 1wx a",
    "sed -n 1p a -i",
  ];
  await judge(
    t,
    { permissionMode: "plan", canUseTool: undefined },
    { runs: reads, refused: changes },
  );
  await judge(t, { permissions: {} }, { runs: reads, asks: changes });
  await judge(t, {}, { asks: reads });
  const dir = agent(manifest("compliance: {human_in_the_loop: true}"));
  await judge(t, { dir, permissions: {} }, { asks: reads });
  await judge(t, { permissions: { ask: ["cli(git log *)"] } }, { runs: ["ls"], asks: ["git log"] });
});

test("a deny rule sees through what is in front of a command, and wins over all", async (t) => {
  const permissions = { deny: ["cli(git push *)", "memory"], allow: ["cli"] };
  const refused = [
    "git push",
    "cd . && git push origin",
    "A=1 git push",
    "env A=1 git push",
    "/usr/bin/git push",
    "git -C . push",
    "g'i't \"push\"",
    "echo $(git push)",
    "sh -c 'git  push -f'",
    "timeout 5 git push",
    "for i in 1; do git push; done",
    ["memory", { action: "load" }],
  ];
  const unsure = ["git 'push", "$GIT push", "echo git push | sh", "bash <<'E'\ngit push\nE"];
  await judge(t, { permissions }, { refused, asks: unsure, runs: ["echo git push", "git pushed"] });
  await judge(
    t,
    { permissions, permissionMode: "bypassPermissions" },
    { refused: [...refused, ...unsure] },
  );
});

test("a command that the parser misreads is never taken for harmless", async (t) => {
  const refused = [
    "ls a ==\ntouch x",
    "ls =~ a;touch x",
    "ls $\\ \ntouch x",
    'ls "$ $(touch x)"',
    "ls \\ #; touch x",
    "echo \u0024{a:-`touch x`}",
    "echo \u0024{a%%b$(touch x)}",
    "echo \u0024{a:-<(touch x)}",
    `echo "\u0024{a:-'$(touch x)'}"`,
  ];
  const runs = [
    "echo a == b",
    "ls # `a` $(b)",
    "# a\nls",
    'echo \'$(a) `b`\' "\\$(a) \\`" " $(pwd) `pwd`"',
    "cat <<'E'\n$(a) `b`\nE",
  ];
  await judge(t, { permissionMode: "plan", canUseTool: undefined }, { refused, runs });
  await judge(
    t,
    { permissions: { deny: ["cli(touch *)"] }, permissionMode: "bypassPermissions" },
    { refused, runs: [...runs, "echo \u0024{a:-$(pwd)} $((1 + $(echo 2)))"] },
  );
});

test("paths are judged behind links, and a denied file stays out of searches", async (t) => {
  const dir = agent({ "src/a.txt": "", "private/key.txt": "hunter2", "b.txt": "hunter3" });
  symlinkSync(folder(), join(dir, "src/out"));
  symlinkSync("private", join(dir, "open"));
  const permissions = {
    allow: ["write(src/**)", "write(*.yaml)"],
    deny: ["read(private)", "edit(*.lock)"],
  };
  const edit = (path) => ["edit", { path, old_string: "x", new_string: "y" }];
  await judge(
    t,
    { dir, permissions },
    {
      runs: [write("src/new.txt"), edit("./src/new.txt"), write(join(dir, "src/b/c.txt"))],
      asks: [
        write("src/../c.txt"),
        write("src/out/c.txt"),
        write("agent.yaml"),
        "grep -rn hunter .",
        "git grep hunter",
      ],
      refused: [
        ["read", { path: "open/key.txt" }],
        "cat private/key.txt",
        "cat */key.txt",
        "git show HEAD:private/key.txt",
        "cd private && cat key.txt",
        write("src/A.LOCK"),
        "echo >a.lock",
      ],
    },
  );
  const { results } = await run(t, [call("grep", { pattern: "hunter" }), say("Done")], {
    dir,
    permissions,
  });
  assert.equal(results[0].content, "b.txt:1:hunter3");
});

test("with a mode, what no rule allows needs approval, and without one it runs", async (t) => {
  const nobody = { canUseTool: undefined };
  await judge(
    t,
    { ...nobody, permissions: { deny: ["cli(rm *)"] } },
    { runs: ["touch a", write("b")] },
  );
  await judge(
    t,
    { ...nobody, permissions: { mode: "default" } },
    { refused: ["touch a", write("b")], runs: ["ls"] },
  );
  const dir = agent(
    manifest("Permissions:\r\n  Mode: accept-edits\r\n  allow: cli(touch a)\r\n  deny:\r\n"),
  );
  await judge(
    t,
    { ...nobody, dir },
    { runs: ["touch a", write("b")], refused: ["touch c", write("agent.yaml")] },
  );
});

test("commands in the sandbox do not ask", { skip: process.platform !== "linux" }, async (t) => {
  const permissions = { mode: "default", ask: ["cli(rm *)"] };
  await judge(t, { permissions, sandbox: true }, { runs: ["touch a"], asks: ["rm a", write("b")] });
});

test("a parent's rules hold for its child and its sub-agents", async (t) => {
  const base = agent(manifest("permissions: {deny: [cli(touch a)]}"));
  const dir = agent({
    ...manifest(`extends: ${base}\npermissions: {deny: [cli(touch b)]}`),
    "agents/aide/agent.yaml": "name: aide\npermissions: {mode: bypassPermissions, allow: [cli]}",
  });
  const touch = calls(sh("touch a"), sh("touch b"), sh("touch c"));
  await run(t, [call("delegate", { agent: "aide", task: "Go" }), touch, say("Did"), say("Done")], {
    dir,
  });
  assert.deepEqual(
    ["a", "b", "c"].filter((name) => existsSync(join(dir, name))),
    ["c"],
  );
});

test("what allows needs trust, and what denies does not", async (t) => {
  const dir = agent(
    manifest("permissions: {mode: bypassPermissions, allow: [cli], deny: [write]}"),
  );
  await judge(t, { dir, trust: false }, { asks: ["touch a"], refused: [write("b")] });
});

test("a rule that cannot be used is an error or a warning", async (t) => {
  for (const [permissions, cause] of [
    [{ deny: ["cli(rm *"] }, /closing parenthesis/],
    [{ deny: ["rm -rf"] }, /tool's name/],
    [{ deny: ["memory(save)"] }, /has an argument/],
    [{ deny: ["read(a[)"] }, /bad pattern/],
    [{ mode: "carefull" }, /no mode "carefull"/],
  ]) {
    for (const options of [
      { permissions },
      { dir: agent(manifest(`permissions: ${JSON.stringify(permissions)}`)) },
    ]) {
      assert.match(contents((await run(t, [], options)).messages, "error")[0], cause);
    }
  }
  const { messages } = await run(t, [say("Done")], { permissions: { deny: ["wirte"] } });
  assert.match(contents(messages, "warning")[0], /permission rules.*wirte/);
  for (const yaml of [
    "permissions: {denny: cli}",
    "permisions: {deny: cli}",
    "permissions:\ndeny: [cli]",
    "runtime:\n  ask: [cli]",
  ]) {
    const { messages } = await run(t, [], { dir: agent(manifest(yaml)) });
    assert.match(contents(messages, "error")[0], /did you mean/);
  }
  const overruled = await opening(t, manifest("permissions: {mode: plan}"), {
    permissionMode: "acceptEdits",
  });
  assert.match(overruled.warnings[0], /asks for plan mode/);
  await judge(t, { permissions: { deny: ['cli("touch *")'] } }, { refused: ["touch a"] });
  assert.match(
    (await run(t, [], { permissions: { denny: ["cli"] } })).messages[0].content,
    /denny/,
  );
});

test("no random mix of allowed parts lets a hidden command run", async (t) => {
  const random = generator(1);
  const pieces = [
    "echo a",
    "ls",
    " ",
    ";",
    "&&",
    "|",
    "\n",
    "\\\n",
    "\\",
    "'",
    '"',
    "`",
    "$(",
    ")",
    "(",
    "#",
    "<<E\n",
    "\nE\n",
    "{ ",
    "; }",
    "$",
    "touch hit",
  ];
  const command = () =>
    `echo ${Array.from({ length: 2 + random.below(5) }, () => random.pick(pieces)).join("")}touch hit${random.pick(pieces)}`;
  const wanted = Array.from({ length: 400 }, () => sh(command()));
  const options = { permissionMode: "plan", persistSession: false };
  const { dir, results } = await run(t, [calls(...wanted), say("Done")], options);
  assert.equal(git(dir, "status", "--porcelain"), "");
  assert.ok(results.filter(({ isError }) => !isError).length > 20);
});

test("a terminal offers once, always, and no with a reason", NEEDS_TERMINAL, async (t) => {
  const [cwd, env] = [agent(), { HOME: folder() }];
  const script = [calls(sh("echo >>n"), sh("echo >>n"), sh("rm n")), say("Done")];
  const { model, requests } = await serveModel(t, [...script, ...script, ...script]);
  const args = ["-m", model, "--permission-mode", "default"];
  const first = inTerminal(t, [...args, "Go"], { cwd, env });
  await first.when("a: always allow cli(echo >>n) here");
  await first.when("[y/N]", "a\r");
  await first.when("rm n");
  await first.when("Allow cli? [y/N]", "no, keep it\r");
  assert.equal((await first.ended).code, 0);
  assert.match(requests[1].messages.at(-1).content, /the user said no: keep it/);
  assert.equal(git(cwd, "status", "--porcelain", "--", ":!memory", ":!SOUL.md"), "?? n");

  const second = inTerminal(t, [...args, "Go"], { cwd, env });
  await second.when("Allow cli? [y/N]", "\r");
  await second.ended;
  assert.equal(read(cwd, "n"), "\n".repeat(4));
  const input = "/permissions\n/permissions forget\n";
  assert.equal(
    (await gitagent(args, { cwd, env, input })).stdout,
    "Mode: default\nalways  cli(echo >>n)\nMode: default\n",
  );
});

test("/plan turns plan mode on and off", async (t) => {
  const cwd = agent();
  const { model, requests } = await serveModel(t, [
    calls(write("a")),
    say("1"),
    calls(write("b")),
    say("2"),
  ]);
  await gitagent(["-m", model], { cwd, input: "/plan\nOne\n/plan\nTwo\n" });
  assert.deepEqual(requests[3].raw.match(/Plan mode is \w+/g), [
    "Plan mode is on",
    "Plan mode is over",
  ]);
  assert.deepEqual(
    ["a", "b"].filter((name) => existsSync(join(cwd, name))),
    ["b"],
  );
});

test("a deny rule holds in a subfolder, and against git's diffs", async (t) => {
  const dir = agent({ "secrets/k": "old", "sub/a": "" });
  put(dir, { "secrets/k": "hidden" });
  const commands = ["git diff", "git log -p", "git diff --stat"];
  const script = [
    calls(["read", { path: "../secrets/k" }], ...commands.map((command) => ["cli", { command }])),
    say("Done"),
  ];
  const errors = async (rule) => {
    const options = { agent: dir, cwd: `${dir}/sub`, permissions: { deny: [rule] } };
    return (await run(t, script, options)).results.map((it) => it.isError);
  };
  assert.deepEqual(await errors("read(secrets)"), [true, true, true, false]);
  assert.deepEqual(await errors("read(.env)"), [false, false, true, false]);
});
