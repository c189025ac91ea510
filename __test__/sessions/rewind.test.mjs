import assert from "node:assert/strict";
import { chmodSync, existsSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { buildTool, openSession } from "@open-gitagent/gitagent";
import { skill } from "../support/files.mjs";
import { agent, git, gitagent, list, put, read } from "../support/machine.mjs";
import { call, calls, dialogue, say, serveModel, systemPrompt, using } from "../support/model.mjs";
import { contents, journal, run } from "../support/run.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const MEMORY = "memory/MEMORY.md";
const has = (dir, path) => existsSync(join(dir, path));
const write = (path, content) => ["write", { path, content }];
const cli = (command) => ["cli", { command }];
const remember = (content) => ["memory", { action: "append", content }];
const rewind = (dir, ...args) => gitagent(["rewind", "s", ...args, "-d", dir]);

/** One more prompt of the session `s`, answered with these calls. */
function prompt(t, dir, text, ...wanted) {
  const which = has(dir, ".gitagent/sessions/s.jsonl") ? { resume: "s" } : { sessionId: "s" };
  const script = [...(wanted.length ? [calls(...wanted)] : []), say("Done")];
  return run(t, script, { dir, prompt: text, ...which });
}

async function said(t, dir) {
  const { requests } = await run(t, [say("Done")], { dir, resume: "s", persistSession: false });
  return dialogue(requests[0])
    .filter((line) => line.startsWith("user: "))
    .map((line) => line.slice(6))
    .slice(0, -1);
}

test("a rewind takes files and conversation back, and can be undone and redone", async (t) => {
  const dir = agent({ "a.txt": "a0", "gone.txt": "g", ".gitignore": "*.log\n" });
  await prompt(t, dir, "One", write("a.txt", "a1"));
  put(dir, { "mine.txt": "mine" });
  const command = "rm gone.txt; echo n >new.txt; echo l >x.log";
  await prompt(t, dir, "Two", write("a.txt", "a2"), ["cli", { command }]);
  await prompt(t, dir, "Three");
  const state = () => [read(dir, "a.txt"), has(dir, "gone.txt"), has(dir, "new.txt")];
  const head = git(dir, "rev-parse", "HEAD");

  assert.equal((await rewind(dir)).stdout, "  1  One\n  2  Two\n  3  Three\n");
  const unasked = await rewind(dir, "2");
  assert.equal(
    unasked.stdout,
    "Rewind to before prompt 2: Two\n  restore  a.txt\nChanged while a command ran, so possibly by someone else:\n  create   gone.txt\n  delete   new.txt\n2 prompts leave the conversation.\n",
  );
  assert.deepEqual([unasked.code, state()], [1, ["a2", false, true]]);
  assert.match((await rewind(dir, "--undo", "-y")).stderr, /no rewind to undo/);
  for (const n of ["0", "4"]) assert.match((await rewind(dir, n, "-y")).stderr, /is no prompt/);

  assert.equal((await rewind(dir, "2", "-y")).code, 0);
  assert.deepEqual([state(), await said(t, dir)], [["a1", true, false], ["One"]]);
  await prompt(t, dir, "Other", write("a.txt", "a3"));
  await rewind(dir, "--undo", "-y");
  assert.deepEqual(state(), ["a2", false, true]);
  assert.deepEqual(await said(t, dir), ["One", "Two", "Three"]);
  await rewind(dir, "--undo", "-y");
  assert.deepEqual(state(), ["a3", true, false]);
  assert.deepEqual(await said(t, dir), ["One", "Other"]);
  await rewind(dir, "1", "-y");
  assert.deepEqual([state(), await said(t, dir)], [["a0", true, false], []]);
  assert.deepEqual([read(dir, "mine.txt"), read(dir, "x.log")], ["mine", "l\n"]);
  assert.equal(git(dir, "rev-parse", "HEAD"), head);
});

test("the user's later edits are merged or left alone", async (t) => {
  const dir = agent({ "far.txt": "1\n2\n3\n4\n5\n", "same.txt": "old\n" });
  await prompt(t, dir, "One", write("far.txt", "one\n2\n3\n4\n5\n"), write("same.txt", "new\n"));
  put(dir, { "far.txt": "one\n2\n3\n4\nfive\n", "same.txt": "mine\n" });
  assert.match((await rewind(dir, "1", "-y")).stdout, /merge +far\.txt.*\n +keep +same\.txt/);
  assert.deepEqual([read(dir, "far.txt"), read(dir, "same.txt")], ["1\n2\n3\n4\nfive\n", "mine\n"]);
});

test("memory and skills go back by a commit, and what others remembered stays", async (t) => {
  const dir = agent({ [MEMORY]: "# Memory\n- old\n", ...skill("tea"), ...skill("own") });
  const other = (text) => run(t, [calls(remember(text)), say("Done")], { dir });
  const script = [
    calls(remember("- ours"), ["skill_learner", { action: "delete", skill_name: "tea" }]),
    () =>
      other("- meanwhile").then(() => calls(remember("- ours too"), write("skills/own/x", "x"))),
    say("Done"),
  ];
  await run(t, script, { dir, sessionId: "s" });
  assert.ok(!has(dir, "skills/tea"));
  await other("- since");
  git(put(dir, { "staged.txt": "x" }), "add", "staged.txt");

  await rewind(dir, "1", "-y");
  assert.equal(read(dir, MEMORY), "# Memory\n- old\n- meanwhile\n- since\n");
  assert.equal(git(dir, "status", "--porcelain"), "A  staged.txt");
  assert.equal(
    git(dir, "show", "--name-status", "--format=%s %(trailers:key=Gitagent-Session,separator=)"),
    `Rewind to before prompt 1 Gitagent-Session: s\n\nM\t${MEMORY}\nA\tskills/tea/SKILL.md`,
  );
  await rewind(dir, "--undo", "-y");
  assert.equal(read(dir, MEMORY), "# Memory\n- old\n- ours\n- meanwhile\n- ours too\n- since\n");
  assert.equal(git(dir, "status", "--porcelain"), "A  staged.txt\n?? skills/own/x");
});

test("a sub-agent's changes are its parent's, in a fork too", async (t) => {
  const dir = agent({ "agents/aide.md": "---\nname: aide\ndescription: Aids\n---\nAid." });
  const delegate = call("delegate", { agent: "aide", task: "Aid" });
  const script = [
    delegate,
    calls(write("a.txt", "a"), remember("- aide")),
    say("Aided"),
    say("Done"),
  ];
  await run(t, script, { dir, sessionId: "first" });
  await run(t, [say("Done")], { dir, resume: "first", forkSession: true, sessionId: "s" });
  await rewind(dir, "1", "-y");
  assert.deepEqual([has(dir, "a.txt"), has(dir, MEMORY)], [false, false]);
  assert.equal(git(dir, "status", "--porcelain"), "");
});

test("only a call that may change files takes a snapshot", async (t) => {
  const hosted = (name, metadata) =>
    buildTool({ name, description: name, parameters: {}, metadata, execute: async () => "" });
  const tools = [hosted("plain"), hosted("wrecks", { isDestructive: true })];
  for (const [wanted, options, expected] of [
    [[["read", { path: "agent.yaml" }], ["plain"], ["memory", { action: "load" }]], {}, false],
    [[write("a", "a")], { permissionMode: "plan" }, false],
    [[write("a", "a")], { persistSession: false }, false],
    [[cli("git status && ls | wc -l")], {}, false],
    [[cli("ls >a"), cli("git log --output=b")], {}, true],
    [[["wrecks"], ["wrecks"]], {}, true],
  ]) {
    const { dir } = await run(t, [calls(...wanted), say("Done")], { tools, ...options });
    assert.equal(has(dir, ".gitagent/snapshots"), expected);
    if (!expected) continue;
    assert.deepEqual(
      journal(dir)
        .map(({ type }) => type)
        .slice(5, -2),
      ["before", "started", "after", "result", "before", "started", "after", "result"],
    );
  }
});

test("a snapshot that fails is one warning, and one that is gone stops the rewind", async (t) => {
  const dir = put(agent(), { ".gitagent/snapshots": "in the way" });
  const { messages } = await prompt(t, dir, "One", write("a", "a"), write("b", "b"));
  assert.match(
    contents(messages, "warning").join("\n"),
    /^No snapshot was taken: .*cannot undo.*$/,
  );
  assert.match((await rewind(dir, "1")).stdout, /keep +a \(.*it could not be recorded/);
  const commands = await prompt(
    t,
    dir,
    "Run",
    ["cli", { command: ":" }],
    ["cli", { command: ":" }],
  );
  assert.match(contents(commands.messages, "warning").join("\n"), /^No snapshot was taken: .*$/);
  assert.match(
    (await rewind(dir, "2", "-y")).stdout,
    /has no snapshot, so its changes to files stay/,
  );
  rmSync(join(dir, ".gitagent/snapshots"));
  await prompt(t, dir, "Two", write("a", "2"));
  rmSync(join(dir, ".gitagent/snapshots"), { recursive: true });
  assert.match((await rewind(dir, "2", "-y")).stderr, /Nothing can be rewound: .*pruned/);
  assert.deepEqual([read(dir, "a"), await said(t, dir)], ["2", ["One", "Two"]]);
});

test(
  "a terminal is asked, and a plan that no longer holds is dropped",
  NEEDS_TERMINAL,
  async (t) => {
    const dir = agent({ "a.txt": "old" });
    await prompt(t, dir, "One", write("a.txt", "new"));
    for (const [meanwhile, answer, outcome, content] of [
      ["new", "n", "Nothing was rewound", "new"],
      ["mine", "y", "changed meanwhile", "mine"],
      ["new", "y", "Rewound to before prompt 1", "old"],
    ]) {
      put(dir, { "a.txt": "new" });
      const terminal = inTerminal(t, ["rewind", "s", "1", "-d", dir]);
      await terminal.when("Rewind? [y/N]");
      put(dir, { "a.txt": meanwhile });
      await terminal.when("", `${answer}\r`);
      await terminal.when(outcome);
      await terminal.ended;
      assert.equal(read(dir, "a.txt"), content);
    }
  },
);

test("a running session shows its diff, and goes on from where it was rewound to", async (t) => {
  const dir = agent({ "a.txt": "old\n" });
  const script = [say("1"), calls(write("a.txt", "new\n")), using(say("2"), 50), say("3")];
  const { model, requests } = await serveModel(t, script);
  const session = await openSession({ dir, model });
  t.after(session.close);
  await session.prompt("One");
  await session.prompt("Two");
  assert.deepEqual(await session.prompts(), ["One", "Two"]);
  assert.match(await session.diff(), /a\.txt\n@@.*\n-old\n\+new\n/);
  const plan = await session.planRewind({ prompt: 2 });
  assert.deepEqual(plan.files, [{ path: "a.txt", action: "restore", isByCommand: false }]);
  assert.equal(read(dir, "a.txt"), "new\n");
  await session.rewind(plan);
  assert.deepEqual([read(dir, "a.txt"), await session.diff()], ["old\n", ""]);
  await session.prompt("Three");
  assert.deepEqual(dialogue(requests[3]), ["user: One", "assistant: 1", "user: Three"]);
});

test("a rewind in a resumed session takes memory and skills out of the prompt", async (t) => {
  const dir = agent({ [MEMORY]: "- Likes tea\n" });
  const [[path, text]] = Object.entries(skill("brewing"));
  await prompt(t, dir, "One", remember("- Likes coffee"), write(path, text));
  const { model, requests } = await serveModel(t, () => say("Done"));
  const input = "Two\n/rewind 1\nThree\n/rewind undo\nFour\n";
  await gitagent(["-m", model, "--resume", "s", "--yes"], { cwd: dir, input });
  const known = (request) =>
    ["tea", "coffee", "brewing"].filter((word) => systemPrompt(request).includes(` ${word}`));
  assert.deepEqual(requests.map(known), [
    ["tea", "coffee", "brewing"],
    ["tea"],
    ["tea", "coffee", "brewing"],
  ]);
});

test("a rewind loses no moved file, opens no private one, and names what it cannot see", async (t) => {
  const files = { "data/db": "only copy", key: "k", notes: "precious" };
  const dir = put(agent({ ".gitignore": "data/\n" }), files);
  chmodSync(join(dir, "key"), 0o600);
  const command = "mv data store; rm key; echo notes >>.gitignore; echo x >notes";
  await prompt(t, dir, "One", ["cli", { command }]);
  const { stdout } = await rewind(dir, "1", "-y");
  assert.match(stdout, /keep +notes \(left out of snapshots.*are in \.gitagent\/trash/s);
  const [place] = list(dir, ".gitagent/trash");
  assert.equal(read(dir, `.gitagent/trash/${place}/store/db`), "only copy");
  assert.equal(statSync(join(dir, "key")).mode & 0o777, 0o600);
  const shown = await gitagent(["sessions", "show", "s", "-d", dir]);
  assert.match(shown.stdout, /What was rewound is not shown, but a push carries it/);
});
