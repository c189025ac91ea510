// People, hooks and other sessions change files while the agent works.

import assert from "node:assert/strict";
import { readFileSync, renameSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { agent, folder, list, program, put, read, setEnv } from "../support/machine.mjs";
import { calls, say, serveModel } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { run, use } from "../support/run.mjs";

const edit = (old_string, new_string) => ["edit", { path: "f", old_string, new_string }];
const write = (content, path = "f") => ["write", { path, content }];
const look = (path = "f", more = {}) => ["read", { path, ...more }];
const STALE = /^\S+ has changed since you last read or wrote it.*Read it again/;
const VOID = /^f changed while this call was waiting.*approval is void\. Read it again/;
const copyOf = (result) => result.match(/The old file is kept at (.+)\]$/m)?.[1];

/** Each step is a call, in a reply of its own, or a function that runs before the next reply. */
async function play(t, dir, steps, options) {
  const script = [];
  let actions = [];
  for (const step of [...steps, undefined]) {
    if (typeof step === "function") {
      actions.push(step);
      continue;
    }
    const due = actions;
    actions = [];
    script.push(async () => {
      for (const action of due) await action();
      return step ? calls(step) : say("Done");
    });
  }
  const { results } = await run(t, script, { dir, ...options });
  return results.map(({ content }) => content);
}

test("a write is refused until the model has read what the user saved", async (t) => {
  const dir = agent({ f: "plan\n" });
  const [, refused, , written, again] = await play(t, dir, [
    look(),
    () => put(dir, { f: "plan\nmine\n" }),
    write("new\n"),
    () => assert.equal(read(dir, "f"), "plan\nmine\n"),
    look(),
    write("new\nmine\n"),
    write("newer\nmine\n"),
  ]);
  assert.match(refused, STALE);
  assert.deepEqual([written, again], ["Wrote 9 bytes to f", "Wrote 11 bytes to f"]);
});

test("a change stays unseen after an edit, a part of the file, or a read in the same reply", async (t) => {
  const dir = agent({ f: "one\ntwo\n" });
  const script = [
    calls(look()),
    () => put(dir, { f: "one\ntwo\nmine\n" }) && calls(edit("one", "1"), write("x")),
    calls(look("f", { limit: 1 })),
    calls(write("x")),
    calls(look("f", { offset: 3 }), look("f", { offset: 2, limit: 1 }), write("x")),
    calls(write("1\n2\nmine\n")),
    say("Done"),
  ];
  const { results } = await run(t, script, { dir });
  const writes = results.filter(({ toolName }) => toolName === "write").map((it) => it.content);
  for (const refused of writes.slice(0, 3)) assert.match(refused, STALE);
  assert.equal(writes[3], "Wrote 9 bytes to f");
});

test("the model's own edits, and a save that changes nothing, need no new read", async (t) => {
  const dir = agent({ f: "one\n" });
  const steps = [look(), edit("one", "two"), () => put(dir, { f: "two\n" }), write("x")];
  assert.equal((await play(t, dir, steps)).at(-1), "Wrote 1 bytes to f");
});

test("every spelling of a path names the same file", async (t) => {
  const dir = agent({ "real/f": "old" });
  setEnv(t, { HOME: dir });
  symlinkSync("real", join(dir, "folder"));
  symlinkSync("real/f", join(dir, "link"));
  const paths = ["./real/f", "real/../real/f", "folder/f", "link", "~/real/f", join(dir, "real/f")];
  const steps = [look("real/f"), () => put(dir, { "real/f": "mine" })];
  const results = await play(t, dir, [...steps, ...paths.map((path) => write("x", path))]);
  for (const refused of results.slice(1)) assert.match(refused, STALE);
  assert.equal(read(dir, "real/f"), "mine");
});

test("what was seen holds in a resumed or forked session, and after the folder has moved", async (t) => {
  const first = agent({ f: "old", g: "old" });
  await play(t, first, [look("f"), look("g")]);
  const dir = join(folder(), "moved");
  renameSync(put(first, { f: "mine" }), dir);
  const [forked] = await play(t, dir, [write("x")], { continue: true, forkSession: true });
  const [stale, fresh] = await play(t, dir, [write("x"), write("x", "g")], { continue: true });
  assert.match(forked, STALE);
  assert.match(stale, STALE);
  assert.deepEqual([fresh, read(dir, "f")], ["Wrote 1 bytes to g", "mine"]);
});

test("a change by a command, a formatter or a sub-agent must be read too", async (t) => {
  const command = ["cli", { command: "echo more >> f" }];
  assert.match((await play(t, agent(), [write("a"), command, write("b")]))[2], STALE);

  const formatted = agent(formatting("file_changed"));
  assert.match((await play(t, formatted, [look(), edit("a", "A"), write("b")]))[2], STALE);

  const script = [
    calls(look()),
    calls(["delegate", { agent: "helper", task: "Edit" }]),
    calls(edit("old", "theirs")),
    say("Edited"),
    calls(write("x")),
    say("Done"),
  ];
  const dir = agent({ f: "old", "agents/helper.md": "You help." });
  assert.match((await run(t, script, { dir })).results[2].content, STALE);
});

test("a write over a file that was never read says so, and keeps a private copy", async (t) => {
  const outside = join(folder({ f: "one\ntwo\n" }), "f");
  const cases = [
    ["f", {}],
    ["ignored/f", {}],
    [outside, {}],
    ["f", { persistSession: false }],
    ...(process.platform === "linux" ? [["f", { sandbox: true }]] : []),
  ];
  for (const [path, options] of cases) {
    setEnv(t, { HOME: folder() });
    const dir = agent({ ".gitignore": "ignored/", f: "one\ntwo\n", "ignored/f": "one\ntwo\n" });
    const [result] = await play(t, dir, [write("x", path)], options);
    assert.match(
      result,
      /^Wrote 1 bytes to .*\n\n\[This replaced 2 lines \(8 bytes\) that you had not/,
    );
    assert.match(result, /\nIt held this:\none\ntwo\n.*call write again[^\n]*$/s);
    assert.equal(readFileSync(copyOf(result), "utf8"), "one\ntwo\n");
    assert.equal(statSync(dirname(copyOf(result))).mode & 0o777, 0o700);
  }
});

test("the default agent keeps the copy outside the folder", async (t) => {
  const [cwd, HOME] = [folder({ f: "old" }), folder()];
  const { model } = await serveModel(t, [calls(write("new")), say("Done")]);
  const source = `(async () => {
    for await (const it of sdk.query(${JSON.stringify({ prompt: "Go", model })}))
      if (it.type === "tool_result") process.stdout.write(it.content);
  })()`;
  const { stdout } = await program(source, { cwd, env: { HOME } });
  assert.deepEqual([readFileSync(copyOf(stdout), "utf8"), list(cwd)], ["old", ["f"]]);
});

test("no copy is made when nothing is lost, and no write happens when none can be made", async (t) => {
  const home = folder({ ".gitagent/replaced": "a file" });
  setEnv(t, { HOME: home });
  const dir = agent({ empty: "", same: "x", f: "old" });
  const writes = ["new", "empty", "same", "f"].map((path) => write("x", path));
  const results = await use(t, dir, ...writes);
  assert.deepEqual(
    results.slice(0, 3),
    ["new", "empty", "same"].map((path) => `Wrote 1 bytes to ${path}`),
  );
  assert.match(results[3].error, /^f was not written.*no copy.*Read the file first/);
  assert.equal(read(dir, "f"), "old");
});

test("whatever the order of reads, edits, writes and saves, no unseen line is lost", async (t) => {
  for (let seed = 0; seed < 10; seed++) {
    const random = generator(seed);
    const dir = agent({ f: "top\n" });
    let saves = 0;
    const save = () => writeFileSync(join(dir, "f"), `${read(dir, "f")}save ${saves++}\n`);
    // The model writes back the file as it last read it whole.
    let known = "top\n";
    let turns = 0;
    const model = ({ messages }) => {
      const last = messages.at(-1);
      if (last.role === "tool" && /^top.*\n(save \d+\n)*$/.test(last.content)) known = last.content;
      if (turns++ === 0) return calls(look());
      if (random() < 0.4) save();
      if (turns > 25) return say("Done");
      const top = `top ${turns}`;
      const rewrite = write(known.replace(/top.*/, top));
      const change = ["edit", { path: "f", old_string: "top.*", new_string: top, regex: true }];
      return calls(random.pick([look(), look("f", { limit: 1 }), rewrite, rewrite, change]));
    };
    await run(t, model, { dir });
    assert.equal(read(dir, "f").match(/^save/gm)?.length ?? 0, saves, `seed ${seed}`);
  }
});

test("canUseTool and the result get the real change, with secrets masked", async (t) => {
  setEnv(t, { MY_TOKEN: "s3cr3t-0123456789" });
  const dir = agent({ "real/f": "1\n2\n3\n4\ns3cr3t-0123456789\nan old word\n7\n" });
  symlinkSync("real/f", join(dir, "f"));
  const asked = [];
  const canUseTool = (_name, _args, { change }) => asked.push(change) && { behavior: "allow" };
  const wanted = [edit("old", "new"), write("a\r\n", "g"), ["cli", { command: "true" }]];
  const script = [calls(...wanted, edit("absent", "x")), say("Done")];
  const { results } = await run(t, script, { dir, canUseTool });
  const lines = [" 3", " 4", " [masked:MY_TOKEN]", "-an old word", "+an new word", " 7"];
  assert.deepEqual(asked, [
    { path: "real/f", isNew: false, hunks: [{ oldStart: 3, newStart: 3, lines }] },
    { path: "g", isNew: true, hunks: [{ oldStart: 1, newStart: 1, lines: ["+a"] }] },
    undefined,
  ]);
  assert.deepEqual(
    results.map(({ change }) => change),
    [...asked, undefined],
  );
  assert.equal(results[3].content, "old_string not found in f");
});

test("an approval is void if the file changes before the call runs", async (t) => {
  const save = (dir) => put(dir, { f: "old mine" });
  const relink = (dir) => {
    rmSync(join(dir, "f"));
    symlinkSync("twin", join(dir, "f"));
  };
  const cases = [
    [{ f: "old" }, write("new"), save, "old mine"],
    [{ f: "old" }, edit("old", "new"), save, "old mine"],
    [{ f: "old" }, write("new"), save, "old mine", { path: "f", content: "other" }],
    [{}, write("new"), save, "old mine"],
    [{ f: "old", twin: "old" }, write("new"), relink, "old"],
  ];
  for (const sandbox of process.platform === "linux" ? [false, true] : [false]) {
    for (const [files, wanted, meddle, left, updatedInput] of cases) {
      const dir = agent(files);
      const canUseTool = () => {
        meddle(dir);
        return { behavior: "allow", updatedInput };
      };
      const [result] = await play(t, dir, [wanted], { canUseTool, sandbox });
      assert.match(result, VOID);
      assert.equal(read(dir, "f"), left);
    }
  }
});

const SLOW_FORMATTER = 'text=$(cat f); sleep 0.3; printf "%s;" "$text" > f';
const formatting = (event) => ({
  f: "a b",
  "hooks/hooks.yaml": `hooks:\n  ${event}:\n    - script: format.sh\n      matcher: edit\n`,
  "hooks/format.sh": SLOW_FORMATTER,
});

for (const event of ["post_tool_use", "file_changed"]) {
  test(`a call waits for the ${event} hooks of an earlier change`, async (t) => {
    const script = [
      calls(edit("a", "A")),
      calls(edit("b", "B"), ["read", { path: "f" }]),
      say("Done"),
    ];
    const { results } = await run(t, script, { dir: agent(formatting(event)) });
    assert.equal(results[2].content, "A B;;");
  });
}

test("a call waits for the SDK's fileChanged hook", async (t) => {
  const dir = agent({ f: "a b" });
  const fileChanged = async () => {
    const text = read(dir, "f");
    await pause(300);
    put(dir, { f: `${text};` });
  };
  const script = [calls(edit("a", "A"), edit("b", "B"), ["read", { path: "f" }]), say("Done")];
  const { results } = await run(t, script, { dir, hooks: { fileChanged } });
  assert.equal(results[2].content, "A B;;");
});

test("a sub-agent's call waits for its parent's hooks", async (t) => {
  const dir = agent({ ...formatting("post_tool_use"), "agents/helper.md": "You help." });
  const script = [
    calls(["delegate", { agent: "helper", task: "Edit" }]),
    calls(edit("a", "A"), edit("b", "B")),
    say("Edited"),
    say("Done"),
  ];
  await run(t, script, { dir });
  assert.equal(read(dir, "f"), "A B;;");
});
