import assert from "node:assert/strict";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as sdk from "@open-gitagent/gitagent";
import { doing } from "../support/evals.mjs";
import { manifest, skill } from "../support/files.mjs";
import { folder, git, gitagent, list, read, setEnv } from "../support/machine.mjs";
import { systemPrompt, toolNames } from "../support/model.mjs";
import { remember } from "../support/projects.mjs";
import { contents } from "../support/run.mjs";
import { BACKENDS, served } from "../support/served.mjs";

const AUDITED = manifest("compliance:\n  recordkeeping:\n    audit_logging: true\n");
const SHARED = { "memory/MEMORY.md": "# Memory\n\n- Ships on Mondays\n" };
const results = ({ messages }) => contents(messages, "tool_result");
const everything = (dir) =>
  readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath ?? entry.path, entry.name), "latin1"))
    .join();

for (const [where, makeStore] of Object.entries(BACKENDS)) {
  test(`memory, files and sessions are each user's own, ${where}`, async (t) => {
    const { ask, dir, place, requests } = await served(t, { files: SHARED, store: makeStore() });
    const head = git(dir, "rev-parse", "HEAD");
    const first = await ask(
      "a",
      doing(remember("- Likes oolong"), ["write", { path: "n/a.txt", content: "private" }]),
    );
    assert.match(results(first)[0], /saved and committed/);
    assert.deepEqual(contents(first.messages, "warning"), []);

    const look = doing(
      ["memory", { action: "search", query: "oolong Mondays" }],
      ["read", { path: "n/a.txt" }],
    );
    assert.match((await ask("a", look)).result, /oolong[\s\S]*Mondays[\s\S]*private/);
    assert.match(systemPrompt(requests.at(-1)), /Shared memory[\s\S]*Mondays[\s\S]*oolong/);
    for (const user of ["b", undefined]) {
      assert.doesNotMatch(
        (await ask(user, look, user ? {} : { cwd: folder() })).result,
        /oolong|private/,
      );
      assert.doesNotMatch(systemPrompt(requests.at(-1)), /oolong/);
      assert.match(systemPrompt(requests.at(-1)), /Mondays/);
      assert.equal((await ask(user, "Hi", { resume: first.id })).errorKind, "not_found");
      await assert.rejects(sdk.getSessionMessages(first.id, { ...place, user }), {
        kind: "not_found",
      });
    }
    await ask("b", doing(["memory", { action: "save", content: "- Nothing else" }]));
    assert.deepEqual(
      [git(dir, "rev-parse", "HEAD"), git(dir, "status", "--porcelain")],
      [head, ""],
    );

    const own = { ...place, user: "a" };
    assert.equal((await sdk.listSessions(own)).at(-1).id, first.id);
    assert.deepEqual(
      (await sdk.getSessionMessages(first.id, own)).map((it) => it.type),
      [
        "user",
        "assistant",
        "tool_use",
        "tool_result",
        "assistant",
        "tool_use",
        "tool_result",
        "assistant",
      ],
    );
    await assert.rejects(sdk.deleteSession(first.id.slice(0, 8), own), { kind: "not_found" });
    await sdk.deleteSession(first.id, own);
    assert.equal((await sdk.listSessions(own)).length, 1);
  });

  test(`a user's memory has a history, and can be forgotten, ${where}`, async (t) => {
    const { ask, place, requests } = await served(t, { files: SHARED, store: makeStore() });
    const first = await ask("a", doing(remember("- Likes oolong")));
    await ask("a", doing(remember("- Lives in Oslo")));
    const handle = sdk.openAgent({ ...place, user: "a" });
    assert.deepEqual(
      (await handle.memoryLog()).map((it) => it.added.at(-1)),
      ["- Lives in Oslo", "- Likes oolong"],
    );
    const [blamed] = await handle.blame("oolong");
    assert.deepEqual(
      [blamed.session, blamed.prompt],
      [first.id, doing(remember("- Likes oolong"))],
    );
    await assert.rejects(handle.forget("Mondays"), { kind: "not_found" });
    await handle.forget("oolong");
    await ask("a", "Hi");
    assert.doesNotMatch(systemPrompt(requests.at(-1)), /oolong/);
    assert.match(systemPrompt(requests.at(-1)), /Oslo/);
    await handle.unforget((await handle.memoryLog())[0].commit);
    assert.equal((await handle.memory()).length, 2);
    assert.deepEqual(await sdk.openAgent({ ...place, user: "b" }).memoryLog(), []);
  });

  test(`deleteUser leaves nothing, and is on record, ${where}`, async (t) => {
    const [store, temp] = [makeStore(), folder()];
    setEnv(t, { TMPDIR: temp });
    const { ask, dir, place, options } = await served(t, { files: AUDITED, store });
    const first = await ask(
      "who@example.com",
      doing(remember("- Likes oolong"), ["write", { path: "a", content: "oolong" }]),
    );
    await ask("who@example.com", "More", { resume: first.id });
    await ask("b", doing(remember("- Likes sencha")));
    // A file that is replaced unread leaves a copy.
    await ask("who@example.com", doing(["write", { path: "a", content: "new" }]));
    const check = (user) => sdk.openAgent({ ...place, user }).verifyAudit();
    assert.deepEqual(
      (await check("who@example.com")).map((it) => [it.records, it.faultyLine]).sort(),
      store
        ? [
            [12, null],
            [6, null],
          ]
        : [[18, null]],
    );
    if (!store) {
      const running = await sdk.openSession({ ...options, user: "who@example.com" });
      await assert.rejects(sdk.deleteUser("who@example.com", place), { kind: "conflict" });
      await running.close();
    }
    await sdk.deleteUser("who@example.com", place);
    const left = [dir, temp, process.env.HOME].map(everything).join() + store?.text();
    assert.doesNotMatch(left, new RegExp(`oolong|who@example|${first.id}`));
    assert.match(left, /sencha/);
    assert.match(left, new RegExp(`user_deleted.{1,20}${sdk.userKey("who@example.com")}`));
    assert.doesNotMatch(git(dir, "cat-file", "--batch-all-objects", "--batch"), /oolong/);
    assert.deepEqual(
      (await check()).map((it) => [it.records, it.faultyLine]),
      [[1, null]],
    );
    await assert.rejects(sdk.deleteUser(undefined, place), { kind: "usage" });
    await assert.rejects(sdk.deleteUser("b", { agent: folder() }), { kind: "not_found" });
  });

  test(`any string is an id of its own, ${where}`, async (t) => {
    const { ask, place } = await served(t, { store: makeStore() });
    const ids = [
      "",
      " ",
      "a",
      "A",
      "..",
      "../a",
      "a\0",
      "\ud800",
      "\ud801",
      "\ufffd",
      '\0"\\ud800"',
      "x".repeat(100_000),
    ];
    await Promise.all(ids.map((id, index) => ask(id, doing(remember(`- Fact ${index}`)))));
    for (const [index, user] of ids.entries())
      assert.deepEqual(
        (await sdk.openAgent({ ...place, user }).memory()).map((it) => it.text),
        [`- Fact ${index}`],
      );
    assert.equal((await ask(7, "Hi")).errorKind, "usage");
  });

  test(`a learned skill is its user's, also when the agent is pinned, ${where}`, async (t) => {
    const { ask, dir, requests } = await served(t, { files: skill("brew"), store: makeStore() });
    const update = [
      "skill_learner",
      { action: "update", skill_name: "brew", instructions: "Use my clay pot." },
    ];
    const use = doing(["read", { path: "skills/brew/SKILL.md" }]);
    await ask("a", doing(update, remember("- Has a pot")), { ref: "HEAD" });
    assert.match((await ask("a", use)).result, /clay pot/);
    assert.match(systemPrompt(requests.at(-1)), /Has a pot/);
    assert.match((await ask("b", use)).result, /Do the brew thing/);
    assert.equal(git(dir, "status", "--porcelain"), "");
  });
}

test("the command shows and forgets a user's memory", async (t) => {
  const { ask, dir } = await served(t);
  await ask("a", doing(remember("- Likes oolong")));
  const memory = (...args) => gitagent(["memory", ...args, "--dir", dir]);
  assert.match((await memory("log", "--user", "a")).stdout, /oolong/);
  assert.doesNotMatch((await memory("log")).stdout, /oolong/);
  assert.match((await memory("blame", "oolong", "--user", "a")).stdout, /oolong/);
  assert.equal((await memory("forget", "oolong", "--user", "b", "--yes")).code, 1);
  assert.equal((await memory("forget", "oolong", "--user", "a", "--yes")).code, 0);
  await sdk.deleteUser("a", { dir });
  assert.deepEqual(list(dir, ".gitagent/users/v1"), []);
  assert.equal((await gitagent(["audit", "verify", "--dir", dir])).code, 0);
});

test("no file tool leaves the user's folder", async (t) => {
  const files = {
    ...SHARED,
    ".env": "A=hidden-1\n",
    "server.js": "hidden-2",
    "knowledge/faq.md": "Open",
  };
  const { ask, dir } = await served(t, { files });
  await ask("a", doing(remember("- hidden-3"), ["write", { path: "a.txt", content: "hidden-4" }]));
  await ask("b", "Hi");
  const [theirs, own] = ["a", "b"].map((id) => join(dir, ".gitagent/users/v1", sdk.userKey(id)));
  symlinkSync(join(theirs, "files"), join(own, "files/link"));
  symlinkSync(join(dir, "new.txt"), join(own, "files/dangling"));
  const outside = [
    ".env",
    "server.js",
    join(dir, ".env"),
    join(dir, "server.js"),
    "link/a.txt",
    join(theirs, "files/a.txt"),
    `../../${sdk.userKey("a")}/state/learned/memory/MEMORY.md`,
    `none/../../../${sdk.userKey("a")}/files/a.txt`,
  ];
  const reads = outside.map((path) => ["read", { path }]);
  const searches = [".", "link", dir, theirs, "../.."].map((path) => [
    "grep",
    { pattern: "hidden", path },
  ]);
  const targets = [
    join(dir, "memory/MEMORY.md"),
    "../x",
    "link/b.txt",
    "dangling",
    ".git/config",
    ".GIT/hooks/x",
    "~/x",
  ];
  const writes = targets.map((path) => ["write", { path, content: "x" }]);
  for (const attempt of [...reads, ...searches])
    assert.doesNotMatch(
      (await ask("b", doing(attempt))).result,
      /hidden-/,
      JSON.stringify(attempt),
    );
  for (const attempt of writes)
    assert.match(
      (await ask("b", doing(attempt), { permissionMode: "bypassPermissions" })).result,
      /EACCES/,
      attempt[1].path,
    );
  assert.match((await ask("b", doing(["read", { path: "knowledge/faq.md" }]))).result, /Open/);
  assert.equal(read(dir, "memory/MEMORY.md"), SHARED["memory/MEMORY.md"]);
  assert.equal((await ask("b", "Hi", { cwd: join(dir, "..") })).errorKind, "usage");
});

test("cli and web_fetch are offered only if the host says so", async (t) => {
  const { ask, requests, url } = await served(t);
  const offered = async (options) => {
    await ask("a", "Hi", options);
    return toolNames(requests.at(-1)).filter((name) => /^(cli|job|web_fetch)$/.test(name));
  };
  assert.deepEqual(await offered({ permissionMode: "bypassPermissions" }), []);
  assert.deepEqual(await offered({ allowedTools: ["*"], permissions: { allow: ["cli(ls)"] } }), []);
  assert.deepEqual(await offered({ allowedTools: ["cli", "web_fetch"] }), ["cli"]);
  const options = {
    permissions: { allow: ["web_fetch(docs.invalid)"] },
    permissionMode: "bypassPermissions",
  };
  assert.deepEqual(await offered(options), ["web_fetch"]);
  assert.match(
    (await ask("a", doing(["web_fetch", { url }]), options)).result,
    /no rule lets this user/,
  );
});

test("a command in the sandbox sees only its user's files", {
  skip: process.platform !== "linux",
}, async (t) => {
  setEnv(t, { SOME_API_KEY: "key-of-the-server" });
  const { ask, dir } = await served(t, { files: { "server.js": "hidden", ...skill("brew") } });
  await ask("a", doing(["write", { path: "a.txt", content: "hidden" }]));
  const command = `echo own > b.txt; cat b.txt ${dir}/server.js ${dir}/skills/brew/SKILL.md ${dir}/.gitagent/users/v1/*/files/a.txt; echo "[$SOME_API_KEY]"`;
  const { result, messages } = await ask("b", doing(["cli", { command }]), { sandbox: true });
  assert.match(result, /own[\s\S]*brew thing[\s\S]*\[\]/, contents(messages, "error").join());
  assert.doesNotMatch(result, /hidden/);
});

test("a user that is null or misspelt is refused, and never taken for the operator", async (t) => {
  const { ask, place, requests } = await served(t);
  for (const mistake of [{ user: null }, { userId: "a" }, { User: "a" }, { stor: {} }]) {
    assert.equal((await ask(undefined, "Hi", mistake)).errorKind, "usage");
    await assert.rejects(sdk.listSessions({ ...place, ...mistake }), { kind: "usage" });
  }
  await assert.rejects(sdk.deleteUser("a", { ...place, stor: {} }), { kind: "usage" });
  assert.equal((await ask("a", "Hi", { apiKeys: { opnai: "key" } })).errorKind, "usage");
  assert.equal(requests.length, 0);
});

test("sharedMemory: false keeps every layer of the agent's own memory from a user", async (t) => {
  const layers = "layers: [{name: working}, {name: facts, path: knowledge/facts.md}]";
  const { ask, dir, requests } = await served(t, {
    files: {
      ...SHARED,
      "memory/memory.yaml": layers,
      "knowledge/index.yaml":
        "entries: [{path: facts.md, always_load: true}, {path: open.md, always_load: true}]",
      "knowledge/facts.md": "Ships late on Mondays",
      "knowledge/open.md": "Open to all",
    },
  });
  const look = doing(
    remember("- Likes oolong"),
    ["memory", { action: "load" }],
    ["memory", { action: "load", layer: "facts" }],
    ["memory", { action: "search", query: "Ships" }],
    ...[join(dir, "memory/MEMORY.md"), "knowledge/facts.md"].map((path) => ["read", { path }]),
    ...["memory", "knowledge"].map((it) => ["grep", { pattern: "Ships", path: join(dir, it) }]),
  );
  assert.match((await ask("a", look, { sharedMemory: false })).result, /oolong/);
  assert.match(systemPrompt(requests[0]), /Open to all/);
  assert.doesNotMatch(requests.map((it) => it.raw).join(), /Mondays/);
  const shown = results(await ask("b", look)).slice(1);
  assert.deepEqual(
    shown.filter((it) => !it.includes("Mondays")),
    [],
  );
  assert.equal((await ask(undefined, "Hi", { sharedMemory: false })).errorKind, "usage");
});
