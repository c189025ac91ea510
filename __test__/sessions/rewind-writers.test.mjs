// A rewind takes back what the session's own calls changed, and nothing that others wrote.

import assert from "node:assert/strict";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { skill } from "../support/files.mjs";
import { agent, folder, git, gitagent, launch, put, read, until } from "../support/machine.mjs";
import { call, calls, say, serveModel } from "../support/model.mjs";
import { collect, gate, run, start } from "../support/run.mjs";

const has = (dir, path) => existsSync(join(dir, path));
const write = (path, content) => ["write", { path, content }];
const cli = (command) => ["cli", { command }];
const rewind = (dir, session = "s") => gitagent(["rewind", session, "1", "-y", "-d", dir]);
const alone = (t, dir, ...wanted) => run(t, [calls(...wanted), say("Done")], { dir });
const onlySession = async (dir) =>
  JSON.parse((await gitagent(["sessions", "--json", "-d", dir])).stdout)[0].id;
/** A command that says when it runs, and ends when it is told to. */
function waiting(first = ":", last = ":") {
  const signs = folder();
  return {
    call: cli(`${first}; : >${signs}/runs; until [ -e ${signs}/go ]; do sleep 0.02; done; ${last}`),
    runs: () => until(() => has(signs, "runs")),
    go: () => put(signs, { go: "" }),
  };
}

test("of 20 sessions side by side, a rewind takes only its own file", async (t) => {
  const dir = agent();
  const numbers = Array.from({ length: 20 }, (_, n) => n);
  const [allWritten, written] = [gate(), new Set()];
  const last = (n) => async () => {
    if (written.add(n).size === numbers.length) allWritten.open();
    await allWritten;
    return say("Done");
  };
  const script = (n) => [calls(write(`${n}.txt`, "x")), last(n)];
  await Promise.all(numbers.map((n) => run(t, script(n), { dir, sessionId: `s-${n}` })));
  assert.equal(
    (await rewind(dir, "s-7")).stdout,
    "Rewound to before prompt 1: Go\n  delete   7.txt\n1 prompt leaves the conversation.\nThe deleted files are in .gitagent/trash/.\n",
  );
  assert.deepEqual(
    numbers.filter((n) => !has(dir, `${n}.txt`)),
    [7],
  );
});

test("what the user saves or checks out between two calls stays", async (t) => {
  const dir = agent({ "a.txt": "1\n2\n3\n4\n5\n", "b.txt": "main" });
  git(dir, "checkout", "-qb", "side");
  git(put(dir, { "b.txt": "side" }), "commit", "-qam", "Side");
  git(dir, "checkout", "-q", "main");
  const script = [
    calls(write("a.txt", "one\n2\n3\n4\n5\n"), cli("echo 1 >first.txt")),
    () => {
      git(put(dir, { "mine.txt": "mine", "a.txt": "one\n2\n3\n4\nfive\n" }), "checkout", "side");
      return calls(cli("echo 2 >second.txt"));
    },
    say("Done"),
  ];
  await run(t, script, { dir, sessionId: "s" });
  assert.deepEqual((await rewind(dir)).stdout.split("\n").slice(1, 5), [
    "  merge    a.txt (other edits are kept)",
    "Changed while a command ran, so possibly by someone else:",
    "  delete   first.txt",
    "  delete   second.txt",
  ]);
  assert.deepEqual(
    ["a.txt", "b.txt", "mine.txt"].map((path) => read(dir, path)),
    ["1\n2\n3\n4\nfive\n", "side", "mine"],
  );
});

test("what another session writes while a command runs is not the command's", async (t) => {
  const dir = agent({ "both.txt": "1\n2\n3\n4\n5\n6\n7\n", ...skill("tea") });
  const slow = waiting(
    "echo x >made.txt; sed s/1/a/ both.txt >t; mv t both.txt",
    "echo z >>both.txt",
  );
  const first = run(t, [calls(slow.call), say("Done")], { dir, sessionId: "s" });
  await slow.runs();
  await alone(
    t,
    dir,
    write("theirs.txt", "theirs"),
    ["edit", { path: "both.txt", old_string: "4", new_string: "theirs" }],
    ["memory", { action: "append", content: "- theirs" }],
    ["skill_learner", { action: "delete", skill_name: "tea" }],
  );
  slow.go();
  await first;
  await rewind(dir);
  assert.deepEqual([has(dir, "made.txt"), has(dir, "skills/tea")], [false, false]);
  assert.deepEqual(
    ["theirs.txt", "both.txt", "memory/MEMORY.md"].map((path) => read(dir, path)),
    ["theirs", "1\n2\n3\ntheirs\n5\n6\n7\n", "# Memory\n- theirs\n"],
  );
});

test("one sub-agent's edit and another's command on the same line both go back", async (t) => {
  const aide = "---\nname: aide\ndescription: Aids\n---\nAid.";
  const dir = agent({ "agents/aide.md": aide, "a.txt": "0\n" });
  const slow = waiting("echo 1 >a.txt", "echo 3 >a.txt");
  const task = (name) => ["delegate", { agent: "aide", task: name }];
  const script = async ({ messages }) => {
    const asked = messages[1].content;
    if (messages.at(-1).role === "tool") {
      if (asked === "Edit") slow.go();
      return say("Done");
    }
    if (asked === "Edit") return slow.runs().then(() => calls(write("a.txt", "2\n")));
    return asked === "Run" ? calls(slow.call) : calls(task("Run"), task("Edit"));
  };
  await run(t, script, { dir, sessionId: "s" });
  assert.equal(read(dir, "a.txt"), "3\n");
  await rewind(dir);
  assert.equal(read(dir, "a.txt"), "0\n");
});

test("what the agent's own hook makes of a written file goes back with it", async (t) => {
  const dir = agent({
    "a.txt": "old\n",
    "hooks/hooks.yaml": "hooks:\n  post_tool_use:\n    - script: format.sh\n",
    "hooks/format.sh": "echo formatted >a.txt\n",
  });
  await run(t, [calls(write("a.txt", "new\n")), say("Done")], { dir, sessionId: "s" });
  assert.equal(read(dir, "a.txt"), "formatted\n");
  await rewind(dir);
  assert.equal(read(dir, "a.txt"), "old\n");
});

test("after a crash between calls, later edits are no part of the session", async (t) => {
  const dir = agent({ "a.txt": "old", "b.txt": "old" });
  const asked = gate();
  const script = [calls(write("a.txt", "new"), cli("echo >c.txt")), () => asked.open() ?? gate()];
  const running = gitagent(["-d", dir, "-m", (await serveModel(t, script)).model, "Go"]);
  await asked;
  running.child.kill("SIGKILL");
  await running;
  put(dir, { "b.txt": "mine", "later.txt": "mine" });
  assert.doesNotMatch((await rewind(dir, await onlySession(dir))).stdout, /b\.txt|later/);
  assert.deepEqual(
    [read(dir, "a.txt"), read(dir, "b.txt"), has(dir, "c.txt"), has(dir, "later.txt")],
    ["old", "mine", false, true],
  );
});

for (const isNoted of [true, false]) {
  const how = isNoted ? "a kill" : "a power cut";
  test(`after ${how} in mid-command, only what is known to be its work goes back`, async (t) => {
    const dir = agent({ "a.txt": "old", "b.txt": "old" });
    const slow = waiting("echo new >a.txt; sleep 0.05");
    const { model } = await serveModel(t, [calls(slow.call)]);
    const running = gitagent(["-d", dir, "-m", model, "Go"]);
    await slow.runs();
    running.child.kill("SIGKILL");
    await running;
    const id = await onlySession(dir);
    const [, watch] = read(dir, `.gitagent/sessions/${id}.jsonl`).match(/"watch":"(.*?)"/);
    const died = `.gitagent/snapshots/v1/running/${watch}/died`;
    await until(() => read(dir, died));
    put(dir, { "b.txt": "mine", "later.txt": "mine", ...(isNoted ? {} : { [died]: "" }) });

    const { stdout } = await rewind(dir, id);
    assert.match(stdout, /keep +b\.txt \(may have changed after the session was cut off/);
    assert.deepEqual(
      ["a.txt", "b.txt", "later.txt"].map((path) => read(dir, path)),
      [isNoted ? "old" : "new\n", "mine", "mine"],
    );
    const show = stdout.match(/git --git-dir.*/)[0].replace("<path>", "a.txt");
    assert.equal((await launch("sh", ["-c", show], { cwd: dir })).stdout, "old");
  });
}

test("an interrupted command's changes go back", async (t) => {
  const dir = agent();
  const slow = waiting("echo x >made.txt");
  const { q } = await start(t, [calls(slow.call)], { dir, sessionId: "s" });
  const ended = collect(q);
  await slow.runs();
  q.abort();
  await ended;
  put(dir, { "mine.txt": "mine" });
  assert.doesNotMatch((await rewind(dir)).stdout, /mine/);
  assert.ok(!has(dir, "made.txt"));
});

test("a write that failed is not taken back when the user has made it by hand", async (t) => {
  const dir = agent();
  const failing = call("write", { path: "new/a.txt", content: "a", createDirs: false });
  await run(t, [failing, say("Done")], { dir, sessionId: "s" });
  put(dir, { "new/a.txt": "a" });
  assert.match((await rewind(dir)).stdout, /No file changes/);
  assert.equal(read(dir, "new/a.txt"), "a");
});

test("a written file that snapshots leave out is restored, or else named", async (t) => {
  const outside = join(folder({ "far.txt": "old" }), "far.txt");
  const old = { "api/main.py": "old", "build/out": "old", "odd: %41.": "old", target: "old" };
  const dir = put(agent({ ".gitignore": "build/\n" }), { ...old, ".env.local": "A=1" });
  git(join(dir, "api"), "init", "-q");
  symlinkSync("target", join(dir, "link"));
  put(dir, { big: "old".padEnd(33 << 20, "\n") });
  const edit = (path) => ["edit", { path, old_string: "old", new_string: "new" }];
  const edits = ["api/main.py", "build/out", "odd: %41.", "link", outside, "big"].map(edit);
  const script = [
    calls(...edits, write(".env.local", "A=2"), write("api/new.py", "")),
    say("Done"),
  ];
  const { results } = await run(t, script, { dir, sessionId: "s" });
  assert.ok(results.every(({ isError }) => !isError));

  const { stdout } = await rewind(dir);
  for (const path of Object.keys(old)) assert.equal(read(dir, path), "old");
  assert.ok(!has(dir, "api/new.py"));
  assert.deepEqual(
    stdout.split("\n").filter((line) => line.startsWith("  keep")),
    [
      "  keep     .env.local (the session's change stays: snapshots never hold such files)",
      `  keep     ${outside} (the session's change stays: it is outside the folder)`,
      "  keep     big (the session's change stays: larger than the limit of 32 MB)",
    ],
  );
});
