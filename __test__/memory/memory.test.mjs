import assert from "node:assert/strict";
import { chmodSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { agent, folder, git, gitagent, list, MANIFEST, put, read } from "../support/machine.mjs";
import { call, calls, say, serveModel, systemPrompt } from "../support/model.mjs";
import { contents, run, use } from "../support/run.mjs";

const PATH = "memory/MEMORY.md";
const load = ["memory", { action: "load" }];
const save = (content, more) => ["memory", { action: "save", content, ...more }];
const append = (content, more) => ["memory", { action: "append", content, ...more }];
const subjects = (dir) => git(dir, "log", "--format=%s").split("\n");

test("a save is a commit with trailers, and the next session starts with it", async (t) => {
  const dir = agent({ [PATH]: "# Memory\n" });
  const message = "$(touch pwned) `touch pwned`\n\nGitagent-Session: forged";
  const script = [
    calls(load),
    calls(save("# Memory\nLikes tea\n", { message })),
    calls(save("# Memory\nLikes tea\n"), save(" ")),
    say("Done"),
  ];
  const { results } = await run(t, script, { dir, sessionId: "s1" });
  const subject = "$(touch pwned) `touch pwned` Gitagent-Session: forged";
  assert.deepEqual(
    results.map(({ content }) => content),
    [
      "No memories yet.",
      `Memory saved and committed: "${subject}"`,
      'Memory saved and committed: "Update memory"',
      "content is required for save action",
    ],
  );
  assert.deepEqual(subjects(dir), [subject, "First"]);
  assert.equal(
    git(dir, "log", "-1", "--format=%an%n%(trailers)"),
    "Tester\nGitagent-Session: s1\nGitagent-Model: test:m\nGitagent-Turn: 2",
  );
  assert.equal(git(dir, "status", "--porcelain"), "");
  assert.match(systemPrompt((await run(t, [say("Done")], { dir })).requests[0]), /Likes tea/);
});

test("a save leaves the user's staged, unstaged and untracked work alone", async (t) => {
  const dir = put(agent({ a: "1", b: "1" }), {
    a: "staged",
    b: "unstaged",
    c: "untracked",
    ".env": "A=1",
    ".git/hooks/pre-commit": "#!/bin/sh\nexit 1",
  });
  chmodSync(join(dir, ".git/hooks/pre-commit"), 0o755);
  git(dir, "add", "a");
  const before = git(dir, "status", "--porcelain");
  await use(t, dir, append("A fact"));
  assert.equal(git(dir, "show", "--name-only", "--format="), PATH);
  assert.equal(git(dir, "status", "--porcelain"), before);
});

test("a save replaces what the session saw, and nothing else", async (t) => {
  const dir = agent({ [PATH]: "# Memory\nold\nforgotten\n" });
  const meanwhile = () =>
    put(dir, { [PATH]: "# Memory\nold\ntheirs\n" }) && calls(save("# Memory\nforgotten\nmine\n"));
  await run(t, [meanwhile, say("Done")], { dir });
  assert.equal(read(dir, PATH), "# Memory\ntheirs\nmine\n");

  // This session's prompt shows no memory, and its load comes too late for the save beside it.
  await run(t, [calls(load, save("blind")), say("Done")], { dir, systemPrompt: "Bare" });
  assert.equal(read(dir, PATH), "theirs\nmine\nblind\n");
  await run(t, [calls(load), calls(save("one")), calls(save("two")), say("Done")], {
    dir,
    systemPrompt: "Bare",
  });
  assert.equal(read(dir, PATH), "two");
});

test("lines too old for the prompt survive a save", async (t) => {
  const facts = Array.from({ length: 3000 }, (_, index) => `- fact ${index}\n`).join("");
  const dir = agent({ [PATH]: `# Memory\n${facts}` });
  const { requests } = await run(t, [calls(save("# Memory\n- summary\n")), say("Done")], { dir });
  const hidden = Number(systemPrompt(requests[0]).match(/\[(\d+) earlier lines/)[1]);
  assert.equal(
    read(dir, PATH),
    `# Memory\n${facts
      .split("\n")
      .slice(0, hidden - 1)
      .join("\n")}\n- summary\n`,
  );
});

test("the run and validate say when the memory has outgrown the prompt", async (t) => {
  const dir = agent({ [PATH]: "# Memory\n- Allergic to penicillin\n" });
  const outgrown = /MEMORY\.md.* outgrown the prompt.* oldest \d+ entries are left out/;
  const warnings = async (...script) =>
    contents((await run(t, [...script, say("Done")], { dir })).messages, "warning");
  assert.deepEqual(await warnings(calls(append("- Short"))), []);
  const many = Array.from({ length: 300 }, (_, n) => `- Fact ${n} ${"x".repeat(50)}`).join("\n");
  for (const said of [await warnings(calls(append(many), append("- More"))), await warnings()]) {
    assert.equal(said.length, 1);
    assert.match(said[0], outgrown);
  }
  const { code, stdout } = await gitagent(["validate", "-d", dir]);
  assert.equal(code, 0);
  assert.match(stdout, outgrown);
});

test("overflow moves to the archive in the same commit, and the title stays", async (t) => {
  const dir = agent({
    "memory/memory.yaml": `layers:\n  - {name: working, path: ${PATH}, max_lines: 2}\n`,
  });
  await use(t, dir, save("# Memory\na\nb\n"));
  assert.deepEqual(
    [read(dir, PATH), list(dir, "memory").includes("archive")],
    ["# Memory\na\nb\n", false],
  );
  await use(t, dir, append("c\nd"));
  const [month] = list(dir, "memory/archive");
  assert.equal(read(dir, PATH), "# Memory\nc\nd\n");
  assert.match(
    read(dir, `memory/archive/${month}`),
    /^\n---\n_Archived: \d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z_\n\na\nb\n$/,
  );
  assert.equal(git(dir, "show", "--name-only", "--format="), `${PATH}\nmemory/archive/${month}`);
});

const LAYOUTS = [
  ["counted from memory/", "layers:\n- {name: working, path: MEMORY.md}", {}, PATH],
  [
    "at the root, where 2.0 saved it",
    "layers:\n- {name: working, path: MEMORY.md}",
    { "MEMORY.md": "x" },
    "MEMORY.md",
  ],
  [
    "named working, wherever it is",
    "layers:\n- {name: a, path: a.md}\n- {name: working, path: b.md}",
    {},
    "memory/b.md",
  ],
  [
    "the first file",
    "layers:\n- {name: old, path: archive/}\n- {name: dir, path: d}\n- {name: a, path: a.md}",
    { "memory/d/x": "" },
    "memory/a.md",
  ],
  ["in a map", "layers: {old: {directory: archive/}, working: {file: w.md}}", {}, "memory/w.md"],
  ["the default without layers", "update_triggers: [x]\nlayers:", {}, PATH],
  ["in another letter case", "", { "Memory/memory.md": "x" }, "Memory/memory.md"],
];
for (const [name, yaml, files, path] of LAYOUTS) {
  test(`the working layer is ${name}`, async (t) => {
    const dir = agent({ ...(yaml && { "memory/memory.yaml": yaml }), ...files });
    await use(t, dir, append("A fact"));
    assert.equal(git(dir, "show", "--name-only", "--format="), path);
  });
}

test("layers are chosen by name, and cannot leave the agent or commit .env", async (t) => {
  const dir = agent({
    "memory/memory.yaml":
      "layers:\n- {name: working, path: a.md}\n- {name: people, path: people.md}",
  });
  const [, loaded, unknown] = await use(
    t,
    dir,
    save("Ada", { layer: "people" }),
    ["memory", { action: "load", layer: "people" }],
    append("x", { layer: "nope" }),
  );
  assert.equal(loaded, "Ada");
  assert.match(unknown.error, /working, people/);
  for (const path of ["../outside.md", "/tmp/outside.md", ".git/config"]) {
    put(dir, { "memory/memory.yaml": `layers:\n- {name: working, path: ${path}}` });
    const { results, messages } = await run(t, [calls(append("x")), say("Done")], { dir });
    for (const text of [results[0].content, contents(messages, "warning")[0]])
      assert.match(text, /^memory\/memory\.yaml: .*leaves/);
  }
  for (const name of [".env", ".env.local"]) {
    put(dir, { "memory/memory.yaml": `layers:\n- {name: working, path: ${name}}`, [name]: "A=1" });
    assert.ok((await use(t, dir, append("x")))[0].endsWith(`${name} is never committed`));
  }
});

test("a file keeps its BOM and CRLF, and one that is not UTF-8 is not rewritten", async (t) => {
  const dir = agent({ [PATH]: "\ufeff# Memory\r\na\r\n" });
  assert.equal((await use(t, dir, load, save("# Memory\na\nb\n")))[0], "# Memory\na");
  assert.equal(read(dir, PATH), "\ufeff# Memory\r\na\r\nb\r\n");
  put(dir, { [PATH]: Buffer.from("caf\xe9", "latin1") });
  assert.match((await use(t, dir, append("x")))[0].error, /MEMORY\.md: .*not UTF-8/);
  assert.equal(readFileSync(join(dir, PATH), "latin1"), "caf\xe9");
});

test("when the commit fails, the file stays and the result says why", async (t) => {
  const cases = [
    [folder({ "agent.yaml": MANIFEST }), /not a git repository/],
    [agent({ ".gitignore": "memory/\n" }), /ignored/],
    [put(agent(), { ".git/MERGE_HEAD": "" }), /a merge is in progress/],
    [put(agent(), { ".git/index.lock": "" }), /index\.lock.*the user can delete that file/],
  ];
  for (const [dir, cause] of cases) {
    const [result] = await use(t, dir, append("A fact"));
    assert.match(result, /^Memory saved to memory\/MEMORY\.md but git commit failed: /);
    assert.match(result, cause);
    assert.equal(read(dir, PATH), "# Memory\nA fact\n");
  }
  const [dir] = cases.at(-1);
  rmSync(join(dir, ".git/index.lock"));
  await use(t, dir, append("Another"));
  assert.equal(git(dir, "show", `HEAD:${PATH}`), "# Memory\nA fact\nAnother");
});

test("commits use the user's filters and signing, in a sub-folder too", async (t) => {
  const dir = agent({ ".gitattributes": "*.md filter=shout\n", "bot/agent.yaml": MANIFEST });
  put(dir, {
    ".git/signer":
      '#!/bin/sh\ncat >/dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; echo signature',
  });
  chmodSync(join(dir, ".git/signer"), 0o755);
  for (const [key, value] of [
    ["filter.shout.clean", "tr a-z A-Z"],
    ["commit.gpgsign", "yes"],
    ["gpg.program", join(dir, ".git/signer")],
  ])
    git(dir, "config", key, value);
  await use(t, join(dir, "bot"), append("quiet"));
  assert.equal(git(dir, "show", `HEAD:bot/${PATH}`), "# MEMORY\nQUIET");
  assert.match(git(dir, "cat-file", "commit", "HEAD"), /^gpgsig signature$/m);
});

test("32 processes that each add 20 facts leave all 640", async (t) => {
  // Even writers append. Odd ones rewrite the whole of what their prompt showed them.
  const { model } = await serveModel(t, (request) => {
    const writer = Number(request.messages[1].content);
    const done = request.messages.filter(({ role }) => role === "tool").length;
    if (done === 20) return say("Done");
    const facts = Array.from({ length: done + 1 }, (_, index) => `- fact ${writer}.${index}`);
    if (writer % 2 === 0) return call("memory", { action: "append", content: facts.at(-1) });
    const shown = systemPrompt(request).match(/^- fact .*$/gm) ?? [];
    return call("memory", { action: "save", content: ["# Memory", ...shown, ...facts].join("\n") });
  });
  const dir = folder();
  const ended = await Promise.all(
    Array.from({ length: 32 }, (_, writer) => gitagent(["-d", dir, "-m", model, String(writer)])),
  );
  for (const { code, stderr } of ended)
    assert.deepEqual([code, stderr.match(/Warning.*|failed.*|✗.*/)], [0, null]);
  const facts = git(dir, "show", `HEAD:${PATH}`).split("\n").slice(1);
  assert.deepEqual([facts.length, new Set(facts).size], [640, 640]);
  assert.equal(git(dir, "fsck", "--strict") + git(dir, "status", "--porcelain"), "");
  assert.equal(existsSync(join(dir, ".git/index.lock")), false);
});
