import assert from "node:assert/strict";
import { chmodSync, existsSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import test from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import {
  agent,
  folder,
  gitagent,
  launch,
  MANIFEST,
  put,
  read,
  until,
} from "../support/machine.mjs";
import { call, dialogue, say, serveModel, stall, using } from "../support/model.mjs";
import { png } from "../support/png.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const SUPERVISED = { "agent.yaml": `${MANIFEST}compliance: {human_in_the_loop: true}\n` };
const SKILL = { "skills/review/SKILL.md": "---\nname: review\ndescription: Reviews\n---\nLook." };
const [UP, LEFT] = ["\x1b[A", "\x1b[D"];
const paste = (text) => `\x1b[200~${text}\x1b[201~`;
const lastSaid = (request) => request.messages.at(-1).content;
const terminalTest = (name, body) => test(name, NEEDS_TERMINAL, body);

/** A REPL that is ready for its first line. */
async function repl(t, script, { files, priced, env, dir, args = [], ...options } = {}) {
  const { model, url, requests } = await serveModel(t, script);
  const [cwd, home] = [dir ?? agent(files), env?.HOME ?? folder()];
  const terminal = inTerminal(t, ["-m", priced ?? model, ...args], {
    cwd,
    env: { HOME: home, OPENAI_BASE_URL: url, ...env },
    ...options,
  });
  await terminal.when("→ ");
  const shows = (condition) =>
    until(() => condition(terminal.rows())).catch(() => assert.fail(terminal.rows().join("\n")));
  const idle = () => shows((rows) => rows.at(-2) === "→" && !rows.at(-3).includes("Working"));
  const ask = async (keys, expected = "Done") => {
    const count = () => terminal.rows().filter((row) => row.includes(expected)).length;
    const before = count();
    terminal.type(keys);
    await shows(() => count() > before);
    await idle();
  };
  const leave = async () => {
    terminal.type("\x04");
    assert.equal((await terminal.ended).code, 0);
  };
  return { ...terminal, cwd, requests, shows, idle, ask, leave };
}

/** A reply that waits until it is released. */
function held(reply) {
  let release;
  const released = new Promise((resolve) => {
    release = () => resolve(reply);
  });
  return { step: () => released, release };
}

terminalTest("a line can be edited, and several lines are one prompt", async (t) => {
  const it = await repl(t, () => say("Done"));
  await it.ask(`wrong\x15世界 ac${LEFT}b\x01> \x05 x\x17\r`);
  await it.ask(`${paste("one\r\n\ttwo\r/quit\x1b[2J")}!\r`);
  it.type("unmarked\rpaste");
  await it.when("paste", "\n");
  await it.shows((rows) => rows.at(-2) === "" && rows.at(-3) === "  paste");
  await it.ask(`end${UP}^\r`);
  assert.deepEqual(it.requests.map(lastSaid), [
    "> 世界 abc",
    "one\n\ttwo\n/quit[2J!",
    "unmarked\npas^te\nend",
  ]);
});

terminalTest("a paste with no markers is taken whole, or not at all", async (t) => {
  const it = await repl(t, () => say("Done"));
  const many = Array.from({ length: 3000 }, (_, n) => `\tcall(${n})\n`).join("");
  const pastes = ["all:\n\techo hi\n\tcc a.c\n", "name\tage", "\treturn x", many];
  for (const text of pastes) {
    it.type(text.replaceAll("\n", "\r"));
    await it.when(text.match(/\S+(?=\s*$)/)[0]);
    await it.ask("\x05.\r");
  }
  const line = "word ".repeat(2000);
  await it.ask(`${line}.\r`);
  it.type(`${"x".repeat(1_200_000)}\r`);
  await it.when("Not pasted");
  await it.ask("Go\r");
  const sent = [...pastes, line].map((text) => `${text.trimStart()}.`);
  assert.deepEqual(it.requests.map(lastSaid), [...sent, "Go"]);
});

terminalTest("the history lasts between runs, is private, and holds no secret", async (t) => {
  const env = { HOME: folder(), SHOP_TOKEN: "from-the-shell-123" };
  const first = await repl(t, () => say("Done"), {
    env,
    files: { ".env": "DB_PASS=from-the-file-123" },
  });
  await first.ask(`${paste("two\nlines")}\r`);
  for (const line of [
    "use from-the-shell-123",
    "use from-the-file-123",
    `use ghp_${"a".repeat(30)}`,
    "set PASSWORD=hunter2",
    "clone https://me:pw@example.com/x",
    " off the record",
  ])
    await first.ask(`${line}\r`);
  await first.leave();
  const file = ".gitagent/history.jsonl";
  assert.equal(read(env.HOME, file), '{"version":1,"text":"two\\nlines"}\n');
  assert.equal(statSync(join(env.HOME, file)).mode & 0o777, 0o600);

  const second = await repl(t, () => say("Done"), { env });
  await second.ask(`${UP}\r`);
  assert.equal(lastSaid(second.requests[0]), "two\nlines");
});

terminalTest("Tab completes commands, skills and paths", async (t) => {
  const files = { ...SKILL, "my src/main.rs": "", "my src/mask.rs": "" };
  const it = await repl(t, () => say("Done"), { files });
  await it.ask("/he\t\r", "show this list");
  it.type("/skill:r\t");
  await it.when("→ /skill:r", "@my\t\t");
  await it.shows((rows) => rows.at(-1) === "main.rs  mask.rs");
  await it.ask("i\t\r");
  assert.match(lastSaid(it.requests[0]), /Look\..*@my\\ src\/main\.rs/s);
});

const MARKDOWN =
  "# Plan\n\n- Use **bold** and `code` in a line that is too long\n2. [Docs](http://d)\n\n" +
  "| a | 世界 |\n|---|---|\n| long | b |\n```js\n# **as is**\n```\nEnd";

terminalTest("Markdown looks the same however it is cut into pieces", async (t) => {
  const it = await repl(t, [say(MARKDOWN), say(...MARKDOWN), stall("Half a **line**")], {
    columns: 40,
  });
  for (const prompt of ["whole", "pieces"]) {
    await it.ask(`${prompt}\r`, "End");
    assert.deepEqual(it.rows().slice(it.rows().indexOf(`→ ${prompt}`) + 1, -2), [
      ...["", "Plan", "", "• Use bold and code in a line that is", "  too long"],
      ...["2. Docs (http://d)", ""],
      ...["a     世界", "long  b", "```js", "# **as is**", "```", "End", ""],
    ]);
  }
  assert.ok(it.raw().includes("\x1b[1mbold\x1b[0m"));
  it.type("more\r");
  await it.when("Half a line");
});

terminalTest("a wrapped quote keeps its bar, and a cell may hold an escaped pipe", async (t) => {
  const quote = "> - A quoted item that is too long for one row";
  const reply = say(`${quote}\n\n| a | b |\n|---|---|\n| \`x\\|y\` | 1 |\nEnd`);
  const it = await repl(t, [reply], { columns: 40 });
  await it.ask("Go\r", "End");
  assert.deepEqual(it.rows().slice(it.rows().indexOf("→ Go") + 2, -3), [
    ...["│ • A quoted item that is too long for", "│   one row", ""],
    ...["a    b", "x|y  1", "End"],
  ]);
});

terminalTest("NO_COLOR leaves out every style, and a dumb terminal gets no sequence", async (t) => {
  const script = [call("write", { path: "a", content: "x" }), say("**Done**")];
  const it = await repl(t, script, { env: { NO_COLOR: "1" } });
  await it.ask("Go\r", "**Done**");
  assert.doesNotMatch(it.raw().replaceAll("\x1b", "^"), /\^\[[\d;]*m/);

  const dumb = await repl(t, script, { env: { TERM: "dumb" }, files: SUPERVISED });
  dumb.type("Go\ry\ry");
  await dumb.when("Allow write? [y/N]", "\r");
  await dumb.when("**Done**");
  assert.deepEqual([dumb.raw().includes("\x1b"), existsSync(join(dumb.cwd, "a"))], [false, false]);
});

terminalTest("text from a model or a tool sends no control sequence", async (t) => {
  const title = "\x1b]0;x\x07\x9b2J";
  const it = await repl(t, [
    call("write", { path: `a${title}`, content: title }),
    call("cli", { command: "printf '\\033]0;x\\007'" }),
    say("\x1b", `]0;x ${title} &#27;]0;x [a](&#27;]0;x)\n\`\`\`\n${title}\nDone`),
  ]);
  await it.ask("Go\r");
  for (const sequence of ["\x1b]", "\x07", "\x9b"]) assert.ok(!it.raw().includes(sequence));
});

terminalTest("the status line and /cost give the model, tokens and cost", async (t) => {
  const it = await repl(t, [using(say("Done"), 10_000, 1_000)], { priced: "openai:gpt-4o-mini" });
  await it.ask("Go\r");
  assert.equal(it.rows().at(-1), "openai:gpt-4o-mini · 11000 tokens · $0.0021 · context 8% full");
  await it.ask("/cost\r", "openai:gpt-4o-mini: 10000 in, 0 cached, 1000 out · $0.0021");
});

terminalTest("an edit shows as a numbered diff with context, before approval too", async (t) => {
  const files = { "a.txt": "same\nold\n" };
  const edit = call("edit", { path: "a.txt", old_string: "old", new_string: "new" });
  const diff = "\x1b[2m  1   same\x1b[0m\r\n\x1b[31m  2 - old\x1b[0m\r\n\x1b[32m  2 + new\x1b[0m";
  const free = await repl(t, [edit, say("Done")], { files });
  await free.ask("Go\r");
  for (const line of diff.split("\r\n")) assert.ok(free.raw().includes(line), line);

  for (const change of [edit, call("write", { path: "a.txt", content: "same\nnew\n" })]) {
    const it = await repl(t, [change, say("Done")], { files: { ...files, ...SUPERVISED } });
    it.type("Go\r");
    await it.when("[y/N]");
    for (const line of diff.split("\r\n")) assert.ok(it.raw().includes(line), line);
    await it.ask("y\r");
    assert.equal(read(it.cwd, "a.txt"), "same\nnew\n");
    assert.equal(it.rows().filter((row) => row === "  2 + new").length, 1);
  }
});

terminalTest("typed-ahead and pasted text never answers a question", async (t) => {
  const write = held(call("write", { path: "a", content: "x" }));
  const it = await repl(t, [write.step, say("Done")], { files: SUPERVISED });
  it.type("Go\r");
  await it.when("Working", "y");
  await it.when("→ y");
  write.release();
  await it.when("[y/N]", `${paste("y\r")}y\r`);
  await it.when("The agent reads this");
  await it.when("[y/N]", "y\ry\r");
  await it.when("A question waits");
  await it.when("[y/N]", "\r");
  await it.when("Done");
  assert.equal(existsSync(join(it.cwd, "a")), false);

  const { model } = await serveModel(t, [call("write", { path: "a", content: "x" }), say("Done")]);
  const once = inTerminal(t, ["-m", model, "Go"], { cwd: it.cwd });
  once.type("y\ry");
  await once.when("[y/N]", "\r");
  await once.ended;
  assert.equal(existsSync(join(it.cwd, "a")), false);
});

terminalTest("typing during a run steers it, and output leaves the draft whole", async (t) => {
  const [first, second] = [held(call("cli", { command: "echo ran" })), held(say("One\n", "Done"))];
  const it = await repl(t, [first.step, second.step]);
  it.type("Go\r");
  await until(() => it.requests.length === 1);
  it.type("use tabs\r");
  await it.when("The agent reads this", "/cost\r");
  await it.when("This waits", "half a");
  first.release();
  await it.when("ran", " thought");
  await it.when("half a thought");
  second.release();
  await it.when("Total: 30 tokens");
  await it.shows((rows) => rows.at(-2) === "→ half a thought");
  assert.equal(it.rows().filter((row) => /half|Working/.test(row)).length, 1);
  assert.equal(dialogue(it.requests[1]).at(-1), "user: use tabs");
});

terminalTest("Ctrl+C clears a draft, stops a turn, and then leaves", async (t) => {
  const it = await repl(t, [stall("Thinking")]);
  it.type("never mind");
  await it.when("never mind", "\x03Go\r");
  await it.when("Thinking", "draft\x03");
  await it.when("Stopped.", "\x03");
  assert.deepEqual([(await it.ended).code, it.requests.map(lastSaid)], [0, ["Go"]]);
});

terminalTest("the terminal is as it was after every kind of exit", async (t) => {
  const shell = (command) =>
    `ulimit -c 0; stty -g; sh -c 'echo $$ > pid; exec "$@"' - ${command}; echo "exit $?"; stty -g`;
  for (const [how, code] of [
    ["/quit\r", 0],
    ["\x04", 0],
    ["SIGTERM", 143],
    ["SIGHUP", 129],
    ["SIGQUIT", 131],
  ]) {
    const it = await repl(t, [], { shell });
    if (how.startsWith("SIG")) process.kill(Number(read(it.cwd, "pid")), how);
    else it.type(how);
    await it.ended;
    const rows = it.rows().filter(Boolean);
    assert.deepEqual(rows.slice(-2), [`exit ${code}`, rows[0]]);
    assert.ok(it.raw().lastIndexOf("\x1b[?2004l") > it.raw().lastIndexOf("\x1b[?2004h"));
    assert.ok(!rows.some((row) => row.includes("0 tokens")));
  }
});

terminalTest("a slow fetch shows progress, which then goes away", async (t) => {
  const fetch = held();
  const server = createServer((_, response) =>
    fetch.step().then(() => response.writeHead(404).end()),
  );
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}/parent.git`;
  const runs = [
    [
      ["-m", "test:m", "Go"],
      { "agent.yaml": `${MANIFEST}extends: ${url}\n` },
      "fetching what it needs",
    ],
    [["plugin", "install", url], {}, "Working on the plugin"],
  ].map(([args, files, label]) => ({ label, ...inTerminal(t, args, { cwd: agent(files) }) }));
  for (const run of runs) await run.when(run.label);
  fetch.release();
  for (const { ended, rows, label } of runs) {
    assert.equal((await ended).code, 1);
    assert.ok(!rows().join("\n").includes(label));
  }
});

test("piped lines give plain text", async (t) => {
  const { model } = await serveModel(t, [say("# **Done**")]);
  const { stdout, stderr } = await gitagent(["-m", model], { cwd: agent(), input: "Go\n/cost\n" });
  assert.equal(
    stdout,
    "# **Done**\ntest:m: 10 in, 0 cached, 5 out · cost unknown\nTotal: 15 tokens · cost unknown\n",
  );
  assert.ok(!stderr.includes("\x1b"));
});

terminalTest("/model goes on with the same conversation on another model", async (t) => {
  const other = await serveModel(t, [say("Second")], "test:other");
  const it = await repl(t, [say("Done")]);
  await it.ask("One\r");
  await it.ask("/model anthropic:claude-sonnet-4-6\r", "ANTHROPIC_API_KEY");
  assert.match(it.rows().at(-1), /^test:m /);
  await it.ask(`/model ${other.model}\r`, "The model is now test:other.");
  await it.ask("Two\r", "Second");
  assert.deepEqual(dialogue(other.requests[0]), ["user: One", "assistant: Done", "user: Two"]);
  assert.equal(it.rows().at(-1), "test:other · 30 tokens · cost unknown · context 0% full");
});

test("a budget holds through /model, /clear and /compact", async (t) => {
  const { url, requests } = await serveModel(t, [using(say("Done"), 1e5)]);
  const { stdout, stderr } = await gitagent(
    ["-m", "openai:gpt-4o-mini", "--max-budget-usd", "0.01"],
    {
      cwd: agent(),
      env: { OPENAI_BASE_URL: url },
      input: `One\n/model test:free@${url}\n/model\n/compact\n/clear\nTwo\n`,
    },
  );
  assert.match(
    stderr,
    /price of test:free is not known.*is spent, and a summary.*Reached the budget/s,
  );
  assert.match(stdout, /^openai:gpt-4o-mini$/m);
  assert.equal(requests.length, 1);
});

test("/compact summarises, and what /clear dropped never comes back", async (t) => {
  const { model, requests } = await serveModel(t, (request) =>
    say(lastSaid(request).includes("<transcript>") ? "The gist" : "word ".repeat(300)),
  );
  const { stdout, stderr } = await gitagent(["-m", model], {
    cwd: agent(),
    input: "Forgotten\n/clear\n/compact\n/clear all\nOne\nTwo\n/compact\nThree\n",
  });
  assert.deepEqual(dialogue(requests[1]), ["user: One"]);
  assert.match(stdout, /too little to compact/);
  assert.match(stderr, /\/clear takes no text.*Compacted the conversation/s);
  const sent = dialogue(requests[4]).join("\n");
  assert.match(sent, /One.*Two.*The gist.*user: Three$/s);
  assert.doesNotMatch(sent, /Forgotten/);
});

terminalTest("steering that a stopped turn never read is not sent later", async (t) => {
  const it = await repl(t, [stall("Thinking"), say("Done")]);
  it.type("Go\r");
  await it.when("Thinking", "late\r");
  await it.when("The agent reads this", "\x03");
  await it.when("was not sent");
  await it.ask("Next\r");
  assert.doesNotMatch(dialogue(it.requests[1]).join(), /late/);
});

test("shell completions know the commands and the flags", async () => {
  const script = async (shell) => (await gitagent(["completions", shell])).stdout;
  const offered = async (...words) => {
    const ask = `COMP_WORDS=(gitagent ${words.join(" ")}); COMP_CWORD=${words.length}
      _gitagent gitagent "${words.at(-1)}" "${words.at(-2) ?? "gitagent"}"; echo "\${COMPREPLY[@]}"`;
    return (await launch("bash", [], { input: `${await script("bash")}\n${ask}` })).stdout.trim();
  };
  assert.equal(await offered("plu"), "plugin");
  assert.equal(await offered("plugin", "inst"), "install");
  assert.equal(await offered("--max-t"), "--max-turns");
  assert.match(await script("zsh"), /^#compdef gitagent.*--max-turns/s);
  assert.match(await script("fish"), /complete -c gitagent.* -l max-turns/);
  assert.equal((await gitagent(["completions", "csh"])).code, 2);
});

terminalTest("/diff shows the changes, and /rewind asks before it takes them back", async (t) => {
  const script = [call("write", { path: "a.txt", content: "new\n" }), say("Done")];
  const it = await repl(t, script, { files: { "a.txt": "old\n" } });
  await it.ask("Change it\r");
  await it.ask("/diff\r", "+new");
  assert.ok(it.raw().includes("\x1b[31m-old\x1b[0m"));
  await it.ask("/rewind\r", "1  Change it");
  await it.ask("/rewind soon\r", "takes a prompt's number");
  for (const [to, answer, said, left] of [
    ["1", "n", "Nothing was rewound", "new\n"],
    ["1", "y", "Rewound to before prompt 1", "old\n"],
    ["undo", "y", "Rewound to before the last", "new\n"],
  ]) {
    it.type(`/rewind ${to}\r`);
    await it.when("restore  a.txt");
    await it.when("Rewind? [y/N]");
    await it.ask(`${answer}\r`, said);
    assert.equal(read(it.cwd, "a.txt"), left);
  }
});

test("a piped /rewind needs --yes, and can go back past /clear", async (t) => {
  for (const [flags, expected] of [
    [[], ["user: Two", "assistant: Done", "user: Three"]],
    [["--yes"], ["user: Three"]],
  ]) {
    const { model, requests } = await serveModel(t, () => say("Done"));
    const input = "One\n/clear\nTwo\n/rewind 1\nThree\n";
    await gitagent(["-m", model, ...flags], { cwd: agent(), input });
    assert.deepEqual(dialogue(requests[2]), expected);
  }
});

terminalTest("Esc stops the turn, and never leaves or swallows a key", async (t) => {
  const it = await repl(t, [stall("Half"), say("Done")]);
  it.type("Go\r");
  await it.when("Half", "\x1b");
  await it.when("Stopped.");
  await it.ask("Next\r");
  assert.equal(lastSaid(it.requests[1]), "Next");
  it.type("\x1b");
  await pause(20);
  it.type("\x03");
  assert.equal((await it.ended).code, 0);
});

terminalTest("a typed !command runs, and an image's path attaches it", async (t) => {
  const files = { "my shot.png": png(2, 2) };
  const it = await repl(t, [say("Done")], { files });
  await it.ask("!echo $((6 * 7))\r", "42");
  await it.ask("See my\\ shot.png and absent.png\r");
  const [text, ...images] = lastSaid(it.requests[0]).sort((a) => (a.type === "text" ? -1 : 1));
  assert.match(text.text, /absent\.png\n\nMy own command `echo .*` gave:\n42$/);
  assert.equal(images.length, 1);
  const { model, requests } = await serveModel(t, [say("Done")]);
  await gitagent(["-m", model], { cwd: it.cwd, input: "!touch ran\n" });
  assert.deepEqual([lastSaid(requests[0]), existsSync(join(it.cwd, "ran"))], ["!touch ran", false]);
});

terminalTest(
  "--continue shows the last exchange, and /resume goes on with the one picked",
  async (t) => {
    const { model } = await serveModel(t, [say("About **pears**"), say("About plums")]);
    const dir = agent();
    for (const prompt of ["Tell of pears", "Tell of plums"])
      await gitagent(["-d", dir, "-m", model, prompt]);
    const it = await repl(t, () => say("Done"), { dir, args: ["--continue"] });
    await it.shows((rows) => rows.join("\n").includes("→ Tell of plums\n\nAbout plums\n"));
    await it.ask("/resume figs\r", 'No other session here matches "figs"');
    it.type("/resume\r");
    await it.when("Resume which?", "\r");
    await it.when("This session goes on.", "/resume\r");
    await it.when("Tell of pears");
    await it.when("Resume which?", "1\r");
    await it.when("About pears");
    await it.ask("More\r");
    assert.deepEqual(dialogue(it.requests[0]), [
      "user: Tell of pears",
      "assistant: About **pears**",
      "user: More",
    ]);
    await it.ask("/resume PLUMS\r", "About plums");
    await it.leave();
  },
);

terminalTest(
  "turns stand apart, code has colours, and the status says how full the context is",
  async (t) => {
    const code = '```python\n\treturn "é"  # why\n```\nDone';
    const script = [call("read", { path: "agent.yaml" }), using(say(code), 64_000, 0)];
    const it = await repl(t, script);
    await it.ask("Go\r");
    assert.match(
      it.rows().join("\n"),
      /→ Go\n\n▶ read.*\n.*\n\n```python\n\treturn "é" {2}# why\n```\nDone\n\n→/,
    );
    for (const piece of ["\x1b[35mreturn\x1b[0m", '\x1b[32m"é"\x1b[0m'])
      assert.ok(it.raw().includes(piece), piece);
    assert.match(it.rows().at(-1), / · context 50% full$/);
    await it.ask("/clear\r", "starts afresh");
    await it.shows((rows) => / · context [01]% full$/.test(rows.at(-1)));
    await it.leave();
  },
);

terminalTest("Ctrl+V attaches the clipboard's image, and leaves no copy behind", async (t) => {
  const bin = folder({ xclip: '#!/bin/sh\ncat "$(dirname "$0")/clipboard"\n', clipboard: "text" });
  chmodSync(join(bin, "xclip"), 0o755);
  const it = await repl(t, () => say("Done"), { env: { PATH: `${bin}:${process.env.PATH}` } });
  it.type("See\x16");
  await it.when("The clipboard has no image.");
  const image = png(2, 2);
  put(bin, { clipboard: image });
  it.type("\x16");
  await it.when("image-1.png");
  await it.ask("\r");
  const [{ text }, { image_url }] = lastSaid(it.requests[0]);
  assert.equal(image_url.url, `data:image/png;base64,${image.toString("base64")}`);
  await it.leave();
  assert.equal(existsSync(JSON.parse(text.slice("See ".length))), false);
});

terminalTest(
  "a project's command is listed and run, and the user's own command does not ask",
  async (t) => {
    const files = { ...SUPERVISED, ".claude/commands/fix.md": "Mend $ARGUMENTS" };
    const it = await repl(t, () => say("Done"), { files, args: ["--trust"] });
    await it.ask("/help\r", "Mend $ARGUMENTS");
    await it.ask("/fix it\r");
    assert.equal(lastSaid(it.requests[0]), "Mend it");
    await it.ask("!touch made; echo Gone | tr G g\r", "gone");
    assert.ok(existsSync(join(it.cwd, "made")));
    await it.leave();
  },
);
