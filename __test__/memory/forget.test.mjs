// Which entries `memory forget` takes, and where they no longer appear afterwards.

import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { manifest, pluginYaml } from "../support/files.mjs";
import { agent, folder, git, gitagent, list, put, read } from "../support/machine.mjs";
import { calls, say } from "../support/model.mjs";
import { run, use } from "../support/run.mjs";

const PATH = "memory/MEMORY.md";
const append = (content, more) => ["memory", { action: "append", content, ...more }];
const memory = (dir, action, ...args) => gitagent(["memory", action, "-d", dir, ...args]);

test("forget matches whole words, or with --exact one whole entry", async () => {
  const entries = [
    "- Likes tea",
    "- Likes tea with milk",
    "- _Tea_, never coffee",
    "- Leads the team instead",
    "- Drinks thé",
    "- 緑茶が好き",
    "- Writes C++",
  ];
  for (const [args, taken] of [
    [["tea"], [0, 1, 2]],
    [["likes  TEA"], [0, 1]],
    [["--exact", "likes tea"], [0]],
    [["--exact", "--", "- Likes tea"], [0]],
    [["--exact", "tea"], []],
    [["th"], []],
    [["茶"], [5]],
    [["c++"], [6]],
  ]) {
    const dir = agent({ [PATH]: `# Memory\n${entries.join("\n")}\n` });
    const { code } = await memory(dir, "forget", "--yes", ...args);
    const left = entries.filter((_, at) => !taken.includes(at));
    assert.deepEqual(
      [code, read(dir, PATH)],
      [taken.length ? 0 : 1, `# Memory\n${left.join("\n")}\n`],
    );
  }
});

test("the log and a resumed session no longer carry a forgotten entry", async (t) => {
  const dir = agent({ [PATH]: "# Memory\n" });
  const script = [
    calls(append("- Likes tea\n- May have diabetes", { message: "Suspects diabetes" })),
    calls(["memory", { action: "save", content: "# Memory\n- Likes tea\n- Has diabetes\n" }]),
    calls(
      ["memory", { action: "load" }],
      ["memory", { action: "search", query: "diabetes" }],
      ["read", { path: PATH }],
    ),
    say("Noted"),
  ];
  await run(t, script, { dir, sessionId: "s" });
  const { stdout, stderr } = await memory(dir, "forget", "diabetes", "--yes");
  assert.match(stderr, /:3: - Has diabetes\n.*\(in git history\): - May have diabetes/);
  assert.match(stdout, /^Forgot 2 entries\..*your own prompts/);
  assert.equal((await memory(dir, "forget", "diabetes", "--yes")).code, 1);

  for (const args of [["log"], ["log", "--json"], ["blame", "tea"]]) {
    const shown = (await memory(dir, ...args)).stdout;
    assert.match(shown, /Likes tea/);
    assert.doesNotMatch(shown, /diabetes/);
  }
  for (const options of [{ resume: "s", forkSession: true }, { resume: "s" }, { continue: true }]) {
    const { requests } = await run(t, [say("Done")], { dir, ...options });
    assert.doesNotMatch(JSON.stringify(requests[0]), /diabetes/);
    const results = requests[0].messages.filter(({ role }) => role === "tool");
    assert.deepEqual([results.length, results[2].content], [5, "# Memory\n- Likes tea\n"]);
  }
});

test("a second forget finishes one that was killed before its commit", async () => {
  const dir = agent({ [PATH]: "# Memory\n- Has diabetes\n- Likes tea\n" });
  const bin = folder({
    git: `#!/bin/sh
      case "$*" in *"add --verbose"*) kill -9 $PPID; exit 1;; esac
      exec ${git(dir, "--exec-path")}/git "$@"`,
  });
  chmodSync(join(bin, "git"), 0o755);
  const args = ["memory", "forget", "diabetes", "--yes", "-d", dir];
  const { signal } = await gitagent(args, { env: { PATH: `${bin}:${process.env.PATH}` } });
  assert.deepEqual([signal, read(dir, PATH)], ["SIGKILL", "# Memory\n- Likes tea\n"]);
  put(dir, { "memory/.gitagent-a1B2c3": "- Has diabetes\n" });

  assert.match((await gitagent(args)).stdout, /^Forgot 1 entry/);
  assert.equal(git(dir, "show", `HEAD:${PATH}`), "# Memory\n- Likes tea");
  assert.deepEqual(list(dir, "memory"), ["MEMORY.md", "forgotten.txt"]);
  assert.equal(git(dir, "status", "--porcelain"), "");
});

test("the commands cover a layer that a plugin's code registers", async (t) => {
  const dir = agent({
    ...manifest("plugins:\n  p: {enabled: true}\n"),
    "plugins/p/plugin.yaml": pluginYaml("p", "entry: i.mjs"),
    "plugins/p/i.mjs": `export const register = (api) =>
      api.registerMemoryLayer({ name: "notes", path: "notes/own.md", description: "Notes" });`,
  });
  assert.match((await memory(dir, "log")).stderr, /plugin p has not run in this folder yet/);
  await use(t, dir, append("- Has diabetes", { layer: "notes" }));
  const { stdout, stderr } = await memory(dir, "log");
  assert.deepEqual([/added: +- Has diabetes/.test(stdout), stderr], [true, ""]);
  assert.match((await memory(dir, "blame", "diabetes")).stdout, /^notes\/own\.md:2:/);
  await memory(dir, "forget", "diabetes", "--yes");
  assert.equal(git(dir, "show", "HEAD:notes/own.md"), "# Memory");
});
