// Memory's log, blame, forget and search, and what becomes of it when clones merge.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { commit } from "../support/files.mjs";
import { agent, folder, git, gitagent, list, MANIFEST, put, read } from "../support/machine.mjs";
import { calls, say, systemPrompt } from "../support/model.mjs";
import { prompts, run, use } from "../support/run.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const PATH = "memory/MEMORY.md";
const SMALL = { "memory/memory.yaml": `layers:\n- {name: working, path: ${PATH}, max_lines: 2}\n` };
const append = (content, more) => ["memory", { action: "append", content, ...more }];
const search = (query) => ["memory", { action: "search", query }];
const memory = (dir, ...args) => gitagent(["memory", ...args, "-d", dir]);
const listed = async (dir, ...args) => JSON.parse((await memory(dir, ...args, "--json")).stdout);
const archive = (dir) => `memory/archive/${list(dir, "memory/archive")[0]}`;

function clone(origin) {
  const dir = folder();
  git(dir, "clone", "-q", "-c", "user.name=Other", "-c", "user.email=o@example.com", origin, ".");
  return dir;
}

test("log and blame give the session, model and prompt, also once a line is archived", async (t) => {
  const dir = agent({ ...SMALL, [PATH]: "# Memory\n- By hand\n" });
  const script = [
    say("Hello"),
    calls(append("- Likes tea", { message: "Tea" })),
    say("Done"),
    calls(append("- Has a cat\n++ b/odd")),
    say("Done"),
  ];
  await run(t, script, { dir, sessionId: "s/1", prompt: prompts("Hi", "I like tea", "My cat") });
  const log = await listed(dir, "log");
  assert.deepEqual(
    log.map((it) => [it.subject, it.session, it.model, it.added, it.removed]),
    [
      ["Update memory", "s/1", "test:m", ["- Has a cat", "++ b/odd"], []],
      ["Tea", "s/1", "test:m", ["- Likes tea"], []],
      ["First", null, null, ["- By hand"], []],
    ],
  );
  assert.match(
    (await memory(dir, "log", "-n", "1")).stdout,
    /^\w{8} {2}[\d-]+ [\d:]+ {2}Update memory\n {2}session: s\/1\n {2}model: {3}test:m\n( {2}added.*\n){2}$/,
  );

  const [tea, ...others] = await listed(dir, "blame", "LIKES", "tea");
  assert.deepEqual(
    [tea.path, tea.commit, tea.session, tea.prompt, others],
    [archive(dir), git(dir, "rev-parse", "HEAD~"), "s/1", "I like tea", []],
  );
  assert.match((await memory(dir, "blame", "cat")).stdout, /prompt: {2}My cat\n$/);
  assert.match((await memory(dir, "blame", "hand")).stdout, /First\n {2}author: {2}Tester\n$/);
  assert.match((await memory(clone(dir), "blame", "cat")).stdout, /journal is not here/);
  put(dir, { [PATH]: "Loose\n" });
  assert.equal(
    (await memory(dir, "blame", "loose")).stdout,
    `${PATH}:1: Loose\nNot committed yet\n`,
  );
});

test("bad input gets a message, and changes nothing", async () => {
  const dir = agent({ [PATH]: "# Memory\n- Likes tea\n" });
  for (const [where, args, code, message] of [
    [dir, ["blame", "coffee"], 1, /No entry .* "coffee"/],
    [dir, ["forget", "coffee", "--yes"], 1, /No entry/],
    [dir, ["forget", "Memory", "--yes"], 1, /No entry/],
    [dir, ["forget", " ", "--yes"], 2, /text is empty/],
    [dir, ["forget", "tea"], 1, /- Likes tea\n.*add --yes/],
    [folder(), ["log"], 1, /no agent\.yaml/],
    [folder({ "agent.yaml": MANIFEST }), ["log"], 1, /not a git repository/],
  ]) {
    const ended = await memory(where, ...args);
    assert.equal(ended.code, code);
    assert.match(ended.stderr, message);
  }
  assert.equal(git(dir, "status", "--porcelain") + git(dir, "log", "--format=%s"), "First");
});

test("forget clears layers and archive by one commit that does not repeat the text", async (t) => {
  const old = "memory/archive/2020-01.md";
  const dir = agent({
    [PATH]: "\ufeff# Memory\r\n- Lives in Oslo\r\nstays\r\n",
    [old]: "OSLO trip\nb\n",
  });
  git(put(dir, { staged: "" }), "add", "staged");
  const { code, stdout } = await memory(dir, "forget", "oslo", "--yes");
  assert.equal(code, 0);
  assert.match(stdout, /^Forgot 2 entries\. Git history still holds/);
  assert.deepEqual([read(dir, PATH), read(dir, old)], ["\ufeff# Memory\r\nstays\r\n", "b\n"]);
  assert.equal(
    git(dir, "show", "--name-only", "--format=%s"),
    `Forget 2 entries\n\n${PATH}\n${old}\nmemory/forgotten.txt`,
  );
  assert.match(read(dir, "memory/forgotten.txt"), /^(v1 [0-9a-f]{64}\n){2}$/);
  assert.equal(git(dir, "status", "--porcelain"), "A  staged");
  assert.equal((await listed(dir, "log"))[0].session, null);

  assert.match((await use(t, dir, append("* lives in  Oslo\nnew")))[0], /forgotten: 1$/);
  assert.equal(read(dir, PATH), "\ufeff# Memory\r\nstays\r\nnew\r\n");
});

test("forget asks first", NEEDS_TERMINAL, async (t) => {
  const dir = agent({ [PATH]: "# Memory\ntea\n" });
  for (const [answer, left] of [
    ["n\r", "# Memory\ntea\n"],
    ["y\r", "# Memory\n"],
  ]) {
    const terminal = inTerminal(t, ["memory", "forget", "tea", "-d", dir]);
    await terminal.when("Forget 1 entry? [y/N]", answer);
    await terminal.ended;
    assert.equal(read(dir, PATH), left);
  }
});

test("search covers layers and archive, best first, bounded and masked", async (t) => {
  const dir = agent({
    "memory/memory.yaml": `layers:\n- {name: working, path: ${PATH}}\n- {name: p, path: p.md}`,
    [PATH]: `# Memory\nGreen door\n${"filler\n".repeat(100)}`,
    "memory/p.md": "Ada drinks tea\nkey abcdefghijklmnop\n",
    "memory/archive/2020-01.md": "---\nGREEN tea daily\n",
    ".env": "MY_KEY=abcdefghijklmnop",
  });
  const [found, many, ...rest] = await use(
    t,
    dir,
    ...["green tea?", "filler", "key", "abcdefg", " "].map(search),
  );
  assert.equal(
    found,
    `memory/archive/2020-01.md:2: GREEN tea daily\n${PATH}:2: Green door\nmemory/p.md:1: Ada drinks tea`,
  );
  assert.match(many, /^(.*filler\n){40}\n\[Showing the best 40 of 100 matches\.\]$/);
  assert.deepEqual(rest, [
    "memory/p.md:2: key [masked:MY_KEY]",
    "No memories match.",
    { error: "query is required for search action" },
  ]);
});

for (const mode of ["--no-rebase", "--rebase"]) {
  test(`two clones that both learned merge with git pull ${mode}`, async (t) => {
    const folderName = 'my "bot" [1]';
    const a = agent({
      ".gitattributes": "*.png binary\n",
      [`${folderName}/agent.yaml`]: MANIFEST,
      [`${folderName}/memory/memory.yaml`]: SMALL["memory/memory.yaml"],
    });
    const b = put(clone(a), { ".git/info/attributes": "*.bin -diff" });
    const config = read(b, ".git/config");
    await use(t, join(a, folderName), append("a1\na2\na3"), append("a4"));
    await use(t, join(b, folderName), append("b1\nb2\nb3"), append("b4"));
    git(b, "pull", "-q", mode);
    const bot = join(b, folderName);
    const lines = (read(bot, PATH) + read(bot, archive(bot))).match(/^[ab]\d$/gm);
    assert.deepEqual([...new Set(lines)].sort().join(" "), "a1 a2 a3 a4 b1 b2 b3 b4");
    assert.equal(git(b, "status", "--porcelain"), "");
    assert.deepEqual(
      [read(b, ".gitattributes"), read(b, ".git/config").split('[merge "gitagent-memory"]')[0]],
      ["*.png binary\n", config],
    );
    assert.match(read(b, ".git/info/attributes"), /^(.* merge=gitagent-memory\n){2}\*\.bin -diff$/);
  });

  test(`what either clone forgot stays forgotten after git pull ${mode}`, async (t) => {
    const a = agent({ [PATH]: "# Memory\nkept\nsecret one\nsecret two\n" });
    const b = clone(a);
    await memory(a, "forget", "one", "--yes");
    await use(t, a, append("from a"));
    await memory(b, "forget", "two", "--yes");
    await use(t, b, append("from b"));
    git(b, "pull", "-q", mode);
    assert.doesNotMatch(read(b, PATH), /secret/);
    // As a merge by hand, or on a git host, may bring it back.
    commit(b, { [PATH]: `${read(b, PATH)}secret one\n` });

    const script = [calls(["memory", { action: "load" }], search("secret")), say("Done")];
    const { requests, results } = await run(t, script, { dir: b });
    assert.doesNotMatch(systemPrompt(requests[0]) + results[0].content, /secret (one|two)/);
    assert.equal(results[1].content, "No memories match.");
    assert.equal((await memory(b, "blame", "secret")).code, 1);
    await use(t, b, append("later"));
    assert.deepEqual(read(b, PATH).trim().split("\n").sort(), [
      "# Memory",
      "from a",
      "from b",
      "kept",
      "later",
    ]);
  });
}

test("seeded rounds of learning, forgetting and pulling lose nothing", async (t) => {
  let seed = 7;
  const below = (count) => {
    seed = (seed * 48271) % 2147483647;
    return seed % count;
  };
  const origin = agent({ ...SMALL, [PATH]: "# Memory\n" });
  const clones = [origin, clone(origin)];
  const facts = [];
  for (let round = 0; round < 5; round++) {
    const shared = facts.length;
    for (const [side, dir] of clones.entries()) {
      const learned = Array.from({ length: 1 + below(3) }, (_, n) => `fact-${round}.${side}.${n}`);
      await use(t, dir, ...learned.map((fact) => append(fact)));
      facts.push(...learned);
    }
    if (shared)
      await memory(clones[below(2)], "forget", ...facts.splice(below(shared), 1), "--yes");
    const puller = below(2);
    git(clones[puller], "pull", "-q", "--no-rebase", clones[1 - puller], "main");
    git(clones[1 - puller], "pull", "-q", "--ff-only", clones[puller], "main");
    const known = (await listed(origin, "blame", "fact-")).map(({ text }) => text);
    assert.deepEqual(new Set(known), new Set(facts));
  }
});

test("a merge driver that the user chose stays", async (t) => {
  const dir = commit(agent(), { ".gitattributes": "*.md merge=text\n" });
  rmSync(join(dir, ".git/info"), { recursive: true, force: true });
  await use(t, dir, append("A fact"));
  assert.equal(git(dir, "check-attr", "merge", PATH), `${PATH}: merge: text`);
});

test("log -n does not count the merges that added nothing", async () => {
  const dir = agent({ [PATH]: "- First\n" });
  for (const name of ["a", "b"]) {
    git(dir, "checkout", "-qb", name);
    commit(dir, { [PATH]: `${read(dir, PATH)}- ${name}\n` });
    git(dir, "checkout", "-q", "main");
    git(dir, "merge", "-q", "--no-ff", "-m", "Merge", name);
  }
  const added = async (count) => (await listed(dir, "log", "-n", count)).map((it) => it.added[0]);
  assert.deepEqual(
    [await added("1"), await added("2"), await added("9")],
    [["- b"], ["- b", "- a"], ["- b", "- a", "- First"]],
  );
});
