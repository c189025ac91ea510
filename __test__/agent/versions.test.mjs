// `--ref`: the agent from a commit, the work in the folder.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, rmSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { test } from "node:test";
import { query } from "@open-gitagent/gitagent";
import {
  commit,
  guard,
  info,
  manifest,
  opening,
  pluginYaml,
  scriptTool,
  skill,
  under,
} from "../support/files.mjs";
import {
  agent,
  folder,
  git,
  gitagent,
  list,
  MANIFEST,
  put,
  read,
  repository,
} from "../support/machine.mjs";
import { call, calls, say, serveModel, systemPrompt } from "../support/model.mjs";
import { collect, contents, journal, outline, run } from "../support/run.mjs";

const parts = (age) => ({
  "SOUL.md": `${age} soul`,
  "RULES.md": `${age} rules`,
  "memory/MEMORY.md": `${age} memory`,
  "notes.txt": `${age} notes`,
  ...skill("tidy", `${age} skill`),
  ...scriptTool("greet", `echo ${age} tool; cat notes.txt`),
  "tools/wave.yaml":
    "name: wave\ndescription: Waves\ninput_schema: {}\nimplementation:\n  script:\n    command: sh\n    args: [tools/greet.sh, notes.txt]\n",
  ...guard(`echo ${age} >>guard.log`, "    - command: sh hooks/line.sh\n"),
  "hooks/line.sh": age === "old" ? "exit 0" : "exit 1",
});
const twoVersions = () => commit(agent(parts("old")), parts("new"));
const copy = (dir, ref) => `.gitagent/versions/${git(dir, "rev-parse", `${ref}^{tree}`)}`;
const copies = (dir) => list(dir, ".gitagent/versions").filter((name) => /^\w{40}$/.test(name));

test("the agent is the commit's, and its tools act in the folder", async (t) => {
  const dir = put(twoVersions(), { "notes.txt": "draft notes" });
  const [old, head] = ["HEAD~1", "HEAD"].map((ref) => git(dir, "rev-parse", ref));
  const work = (request) =>
    calls(
      ["greet"],
      ["wave"],
      ["read", { path: systemPrompt(request).match(/\.gitagent\S*SKILL\.md/)[0] }],
      ["memory", { action: "load" }],
      ["write", { path: "made.txt", content: "x" }],
    );
  const { requests, results, messages } = await run(t, [work, say("Done")], { dir, ref: "HEAD~1" });
  const prompt = systemPrompt(requests[0]);
  for (const part of ["soul", "rules", "memory", "skill"]) {
    assert.ok(prompt.includes(`old ${part}`) && !prompt.includes(`new ${part}`), part);
  }
  const [greeted, waved, instructions, memory] = results.map(({ content }) => content);
  assert.deepEqual([greeted, waved], ["old tool\ndraft notes", "old tool\ndraft notes"]);
  assert.match(instructions, /old skill/);
  assert.equal(memory, "old memory");
  assert.equal(read(dir, "guard.log"), "old\n".repeat(5));
  assert.equal(git(dir, "status", "--short"), " M notes.txt\n?? guard.log\n?? made.txt");
  assert.equal(git(dir, "rev-parse", "HEAD"), head);
  assert.equal(messages[0].metadata.commit, old);
  const recorded = JSON.stringify(journal(dir));
  assert.ok(recorded.includes(old) && !recorded.includes(head));
});

test("saving memory or a skill is refused, for a sub-agent too", async (t) => {
  const dir = agent({ ...skill("tidy"), "agents/aide.md": "---\ndescription: Aids\n---\nAid." });
  const append = ["memory", { action: "append", content: "Tea" }];
  const learn = (action, more) => ["skill_learner", { action, skill_name: "tidy", ...more }];
  const script = [
    calls(
      append,
      ["memory", { action: "save", content: "Tea" }],
      learn("update", { instructions: "Other" }),
      learn("delete"),
      learn("crystallize", { skill_name: "new", task_id: "1", skill_description: "New" }),
      ["capture_photo", { reason: "Now" }],
    ),
    call("delegate", { agent: "aide", task: "Note" }),
    calls(append),
    say("No"),
    say("Done"),
  ];
  const { results, requests } = await run(t, script, { dir, ref: "main" });
  const reason = new RegExp(
    `cannot be saved.*commit ${git(dir, "rev-parse", "--short=7", "HEAD")}`,
  );
  for (const { content, isError } of results.slice(0, 6)) {
    assert.match(content, reason);
    assert.ok(isError);
  }
  assert.match(requests[3].messages.at(-1).content, reason);
  assert.deepEqual([git(dir, "status", "--short"), git(dir, "log", "--format=%s")], ["", "First"]);
});

test("plugins, sub-agents and a parent beside the agent are the commit's", async (t) => {
  const outside = agent({ "RULES.md": "outside rules" });
  const files = (age) => ({
    ...under("base", { "agent.yaml": MANIFEST, "RULES.md": `${age} base rules` }),
    ...under("bot", {
      "agent.yaml": "extends: ../base\nplugins:\n  extra: {}\n",
      "plugins/extra/plugin.yaml": pluginYaml("extra", "entry: index.mjs\n"),
      "plugins/extra/index.mjs": `export const register = (api) => api.addPrompt("${age} plugin");`,
      "agents/aide/agent.yaml": `name: aide\ndescription: ${age} aide\n`,
    }),
  });
  const root = commit(repository(files("old")), files("new"));
  const { prompt, warnings } = await opening(t, join(root, "bot"), { ref: "HEAD~1" });
  assert.deepEqual(warnings, []);
  for (const part of ["base rules", "plugin", "aide"])
    assert.ok(prompt.includes(`old ${part}`), part);

  const dir = agent();
  commit(dir, manifest(`extends: ${relative(dir, outside)}\n`));
  assert.match((await opening(t, dir, { ref: "HEAD" })).prompt, /outside rules/);
});

test("a ref that gives no agent is a clear error, and changes nothing", async (t) => {
  const dir = commit(repository({ "a.txt": "" }), { "agent.yaml": MANIFEST });
  for (const [options, expected] of [
    [{ ref: "nope" }, /no commit, branch or tag "nope"/],
    [{ ref: "" }, /no commit, branch or tag ""/],
    [{ ref: "--output=x" }, /no commit, branch or tag "--output=x"/],
    [{ ref: "HEAD:a.txt" }, /"HEAD:a.txt"/],
    [{ ref: "HEAD~1" }, /"HEAD~1" has no agent.yaml/],
    [{ ref: "HEAD", dir: folder({ "agent.yaml": MANIFEST }) }, /not in a git repository/],
    [{ ref: 1 }, /Invalid option ref/],
  ]) {
    const { messages } = await run(t, [], { dir, ...options });
    assert.deepEqual(outline(messages), ["error"]);
    assert.match(messages[0].content, expected);
  }
  assert.equal((await gitagent(["-d", dir, "--ref", "nope", "Go"])).code, 1);
  assert.equal((await gitagent(["-d", dir, "--ref", "", "Go"])).code, 2);
  assert.deepEqual(list(dir), [".git", "a.txt", "agent.yaml"]);
});

test("the command line runs, shows and checks a version, and scaffolds nothing", async (t) => {
  const origin = agent({ "agent.yaml": "version: 1.0.0\n", "memory/MEMORY.md": "old memory" });
  git(origin, "branch", "good");
  commit(origin, { "agent.yaml": "name: [", "memory/MEMORY.md": "new memory" });
  const dir = join(folder(), "bot");
  git(origin, "clone", "-q", ".", dir);
  const { model } = await serveModel(t, [say("Hi")]);
  const input = "/memory\nGo\n";
  const { stdout, stderr } = await gitagent(["-d", dir, "-m", model, "--ref", "good"], { input });
  assert.equal(stdout, "old memory\nHi\n");
  const id = git(origin, "rev-parse", "good");
  assert.ok(stderr.includes(`As of commit ${id.slice(0, 7)}`));
  assert.deepEqual(list(dir), [".git", ".gitagent", "agent.yaml", "memory"]);

  const { name, version, commit: shown } = await info(dir, "--ref", "good");
  assert.deepEqual([name, version, shown], ["bot", "1.0.0", id]);
  assert.equal((await gitagent(["validate", "-d", dir, "--ref", "good"])).code, 0);
  git(dir, "checkout", "-q", "good");
  assert.equal((await gitagent(["validate", "-d", dir, "--ref", "main"])).code, 1);
});

test("repo mode runs a version from the clone's history", async (t) => {
  const url = commit(agent({ "SOUL.md": "old soul" }), { "SOUL.md": "new soul" });
  const { model, requests } = await serveModel(t, [say("Done")]);
  const repo = { url, dir: folder() };
  const messages = await collect(query({ prompt: "Go", model, repo, ref: "main~1" }));
  assert.deepEqual(contents(messages, "error"), []);
  assert.match(systemPrompt(requests[0]), /old soul/);
  assert.equal(git(url, "diff", "main", messages[0].metadata.repo.branch), "");
});

test("nothing in a copy leads out of it, and a changed one is made anew", async () => {
  const dir = agent({ "a/file": "kept", ".env": "A=1" });
  const links = { in: "a/file", here: ".", up: "here/..", out: "../..", root: "/", loop: "loop" };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(dir, name));
  commit(dir, {});
  await info(dir, "--ref", "HEAD");
  const path = join(dir, copy(dir, "HEAD"));
  assert.deepEqual(list(path), ["a", "agent.yaml", "here", "in"]);
  rmSync(join(path, "a/file"));
  put(path, { "a/file": "edit" });
  await info(dir, "--ref", "HEAD");
  assert.equal(read(path, "in"), "kept");
});

test("a commit past the limit is refused, and leaves no copy", async () => {
  const dir = agent();
  const tree = (input) => execFileSync("git", ["mktree"], { cwd: dir, input }).toString().trim();
  let inner = git(dir, "rev-parse", "HEAD^{tree}");
  const own = `${git(dir, "ls-tree", "HEAD")}\n`;
  for (let level = 0; level < 20; level++)
    inner = tree(`${own}040000 tree ${inner}\tx\n040000 tree ${inner}\ty\n`);
  const huge = git(dir, "commit-tree", "-m", "Huge", inner);
  const { code, stderr } = await gitagent(["info", "-d", dir, "--ref", huge]);
  assert.equal(code, 1);
  assert.match(stderr, /limit of 100000 files/);
  assert.ok(!existsSync(join(dir, copy(dir, huge))));
});

test("five copies are kept, and one that is in use", async (t) => {
  const dir = agent();
  for (let n = 0; n < 7; n++) commit(dir, { n: String(n) });
  const meanwhile = async () => {
    for (let n = 6; n >= 0; n--) await info(dir, "--ref", `HEAD~${n}`);
    return say("Done");
  };
  await run(t, [meanwhile], { dir, ref: "HEAD~7" });
  const trees = [0, 1, 2, 3, 4, 7].map((n) => git(dir, "rev-parse", `HEAD~${n}^{tree}`));
  assert.deepEqual(copies(dir), trees.sort());
  await Promise.all([5, 5, 5].map((n) => info(dir, "--ref", `HEAD~${n}`)));
  assert.equal(copies(dir).length, 5);
});

test("a workflow runs as the commit has it", async (t) => {
  const files = (age) => ({
    "SOUL.md": `${age} soul`,
    "workflows/go.yaml": `name: go\ndescription: Goes\nsteps:\n  - prompt: ${age} step\n`,
  });
  const dir = commit(agent(files("old")), files("new"));
  const { model, requests } = await serveModel(t, [say("Done")]);
  const args = ["workflow", "run", "go", "-d", dir, "-m", model, "--ref", "HEAD~1"];
  const { code, stderr } = await gitagent(args);
  assert.equal(code, 0, stderr);
  assert.match(requests[0].raw, /old soul.*old step/s);
});

test("what was forgotten since stays out of an old version's prompt", async (t) => {
  const dir = agent({ "memory/MEMORY.md": "- Uses tabs\n- Likes tea\n" });
  await gitagent(["memory", "forget", "tabs", "--yes"], { cwd: dir });
  const { requests } = await run(t, [say("Done")], { dir, ref: "HEAD~1" });
  assert.match(systemPrompt(requests[0]), /Likes tea/);
  assert.doesNotMatch(systemPrompt(requests[0]), /Uses tabs/);
});
