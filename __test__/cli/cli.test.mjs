import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import {
  agent,
  CLI,
  folder,
  git,
  gitagent,
  isRunning,
  launch,
  list,
  put,
  ROOT,
  read,
  repository,
  until,
} from "../support/machine.mjs";
import {
  call,
  calls,
  chunk,
  dialogue,
  refuse,
  say,
  serveModel,
  stall,
  toolNames,
} from "../support/model.mjs";
import { gate, outline } from "../support/run.mjs";

async function cli(t, script, args, { dir = agent(), ...options } = {}) {
  const { model, requests } = await serveModel(t, script);
  return {
    ...(await gitagent(["-m", model, ...args], { cwd: dir, ...options })),
    requests,
    dir,
    model,
  };
}

test("stdout has the answer alone, and stderr the work", async (t) => {
  const command = `echo ${"🙂".repeat(500)}`;
  const script = [
    call("cli", { command }),
    calls(["read", { path: "gone" }], ["read", { path: "\x1b[2J" }]),
    { events: [chunk({ reasoning_content: "Pondering" }), ...say("All ", "done").events] },
  ];
  const { code, stdout, stderr } = await cli(t, script, ["fix", "the", "--max-turns", "9", "bug"]);
  assert.deepEqual([code, stdout], [0, "All done\n"]);
  assert.match(
    stderr,
    /^helper v1\.2\.3 · test:m\nAddress of test:m: \S+\nTools: cli, read, write, edit, memory/m,
  );
  assert.ok(
    stderr.includes(
      `▶ cli(command: echo ${"🙂".repeat(55)}…)\n  ${"🙂".repeat(200)}…${"🙂".repeat(200)}\n▶ read(path: gone)\n`,
    ),
  );
  assert.match(stderr, /45 tokens · cost unknown\n$/);
  assert.doesNotMatch(stderr, /Pondering/);

  const verbose = await cli(t, script, ["--verbose", "Go"]);
  assert.match(verbose.stderr, /Pondering/);
  assert.ok(verbose.stderr.includes("🙂".repeat(500)));
});

test("the prompt is every word, with piped input after it", async (t) => {
  const sent = async (args, input) =>
    (await cli(t, [say("Done")], args, { input })).requests[0].messages[1].content;
  assert.equal(await sent(["fix", "the", "models", "page"]), "fix the models page");
  assert.equal(await sent(["-p", "old", "-p", "--new", "too"]), "--new too");
  assert.equal(await sent(["-p", "models"]), "models");
  assert.equal(await sent(["Explain"], "\ufeffa log\n"), "Explain\n\na log");
  assert.equal(await sent(["-"], "only this"), "only this");
});

test("a silent pipe is skipped, unless - asks to wait for it", async (t) => {
  const { model, requests } = await serveModel(t, () => say("Done"));
  const waits = gitagent(["-m", model, "Second", "-"], { cwd: agent(), input: null });
  const skipped = await gitagent(["-m", model, "First"], { cwd: agent(), input: null });
  assert.match(skipped.stderr, /Nothing came on stdin/);
  waits.child.stdin.end("late");
  await waits;
  assert.deepEqual(requests.map(dialogue), [["user: First"], ["user: Second\n\nlate"]]);
});

test("--json prints one SDK message a line", async (t) => {
  const { stdout, stderr } = await cli(
    t,
    [call("read", { path: "agent.yaml" }), say("a\nb")],
    ["--json", "Go"],
  );
  const messages = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  assert.deepEqual(outline(messages), [
    "session_start",
    "assistant:toolUse",
    "tool_use",
    "tool_result",
    "assistant:stop",
    "session_end",
  ]);
  assert.equal(stderr, "");
});

test("flags reach the run", async (t) => {
  const dir = agent({ "a.png": Buffer.from("\x89PNG\r\n\x1a\n", "latin1") });
  const flags = [
    "--allowed-tools",
    "read,cli, edit",
    "--disallowed-tools",
    "cli",
    "--max-turns",
    "1",
    "--image",
    "a.png",
    "Go",
  ];
  const { code, stderr, requests } = await cli(t, [call("read", { path: "x" })], flags, { dir });
  assert.deepEqual(toolNames(requests[0]), ["read", "edit"]);
  assert.match(requests[0].raw, /data:image\/png;base64,iVBORw0KGgo=/);
  assert.match(stderr, /Error: Reached the limit of 1 turn\b/);
  assert.equal(code, 1);

  const other = await serveModel(t, [say("From prod")]);
  assert.equal(
    (
      await cli(t, [], ["-d", ".", "-e", "prod", "Go"], {
        dir: agent({ "config/prod.yaml": `model_override: ${other.model}` }),
      })
    ).stdout,
    "From prod\n",
  );
});

test("what cannot start says why once, and changes nothing on disk", async () => {
  const local = ["-m", "test:m@http://127.0.0.1:1/v1"];
  const cases = [
    [["--modle", "x"], 2, /unexpected argument '--modle'.*--model/s],
    [["--model"], 2, /value is required/],
    [[...local, "--max-turns", "lots", "Go"], 2, /--max-turns.*whole number/],
    [[...local, "--max-budget-usd", "0", "Go"], 2, /above 0/],
    [[...local, "--image", "gone.png", "Go"], 2, /gone\.png: no such file/],
    [[...local, "-p", " "], 2, /prompt is empty/],
    [["-r", "url", "-s"], 2, /cannot be used with/],
    [["models", "--nope"], 2, /use -p/],
    [["--pat", "token", "Go"], 2, /--repo/],
    [["-m", "nope:x", "Go"], 1, /Unknown provider "nope"/],
    [["-m", "openai:gpt-4o", "-d", "new", "Go"], 1, /OPENAI_API_KEY/],
    [[...local, "-e", "typo", "Go"], 1, /config\/typo\.yaml/],
    [["Go"], 1, /ANTHROPIC_API_KEY.*local model/],
    [[], 1, /ANTHROPIC_API_KEY.*local model/],
  ];
  for (const [args, expectedCode, expected] of cases) {
    const cwd = folder();
    const { code, stdout, stderr } = await gitagent(args, { cwd });
    assert.match(stderr, expected);
    assert.deepEqual(
      [code, stdout, stderr.match(/^Error: /gm).length, list(cwd)],
      [expectedCode, "", 1, []],
      args.join(" "),
    );
  }
});

test("--help and --version print and write nothing", async () => {
  const cwd = folder();
  assert.match((await gitagent(["--help"], { cwd })).stdout, /--model.*Commands:\n.*models/s);
  const { version } = JSON.parse(read(ROOT, "package.json"));
  assert.deepEqual(await gitagent(["--version"], { cwd }), {
    code: 0,
    signal: null,
    stdout: `gitagent ${version}\n`,
    stderr: "",
  });
  assert.deepEqual(list(cwd), []);
});

test("a rejected key or an unreachable endpoint is one error and exit 1", async (t) => {
  const rejected = await cli(t, [refuse(401, "Incorrect API key")], ["Go"]);
  const gone = await serveModel(t, []);
  gone.close();
  const unreachable = await gitagent(["-m", gone.model, "Go"], { cwd: agent() });
  for (const [{ code, stdout, stderr }, expected] of [
    [rejected, /401.*Incorrect API key/],
    [unreachable, /127\.0\.0\.1/],
  ]) {
    const errors = stderr.match(/^Error: .*/gm);
    assert.deepEqual([code, stdout, errors.length], [1, "", 1]);
    assert.match(errors[0], expected);
  }
});

test("a retry leaves no half answer in a pipe", async (t) => {
  const { stdout, code } = await cli(
    t,
    [{ events: [chunk({ content: "Half" })] }, say("Whole")],
    ["Go"],
  );
  assert.deepEqual([code, stdout], [0, "Whole\n"]);
});

test("a reader that leaves early is no error, and a full disk is", {
  skip: !existsSync("/dev/full"),
}, async (t) => {
  const { model } = await serveModel(t, () => say("x".repeat(1 << 20)));
  const shell = (redirect) =>
    launch(
      "bash",
      ["-o", "pipefail", "-c", `"$@" ${redirect}`, "-", process.execPath, CLI, "-m", model, "Go"],
      { cwd: agent() },
    );
  assert.equal((await shell("| head -c 1")).code, 0);
  const full = await shell("> /dev/full");
  assert.match(full.stderr, /could not be written/);
  assert.equal(full.code, 1);
});

for (const [signal, code] of [
  ["SIGINT", 130],
  ["SIGTERM", 143],
]) {
  test(`${signal} stops a stream or a command, and exits ${code}`, async (t) => {
    const asked = gate();
    const { model } = await serveModel(t, [
      () => asked.open() ?? stall("Half"),
      call("cli", { command: "echo $$ > new; mv new pid; sleep 300" }),
    ]);
    const cwd = agent();
    for (const reached of [() => asked, () => until(() => existsSync(join(cwd, "pid")))]) {
      const running = gitagent(["-m", model, "Go"], { cwd });
      await reached();
      running.child.kill(signal);
      const ended = await running;
      assert.deepEqual([ended.code, ended.stdout], [code, ""]);
    }
    await until(() => !isRunning(read(cwd, "pid")));
  });
}

test("a first run in a new folder makes a repository and an agent", async (t) => {
  const dir = join(folder(), 'new/my: "agent"');
  const { code, model } = await cli(t, [say("Hi")], ["-d", dir, "Go"]);
  assert.equal(code, 0);
  assert.deepEqual(list(dir), [
    ".git",
    ".gitagent",
    ".gitignore",
    "SOUL.md",
    "agent.yaml",
    "memory",
    "workspace",
  ]);
  assert.equal(
    git(dir, "log", "--format=%an: %s", "--name-only"),
    "Gitagent: Scaffold gitagent agent\n\nSOUL.md\nagent.yaml\nmemory/MEMORY.md\nGitagent: Initial commit\n\n.gitignore",
  );
  assert.equal(git(dir, "status", "--porcelain"), "");
  assert.doesNotMatch(read(dir, ".git/config"), /user/);
  assert.equal(read(dir, "memory/MEMORY.md"), "# Memory\n");
  assert.ok(read(dir, "agent.yaml").includes(`preferred: "${model}"`));
  assert.ok(
    (await cli(t, [say("Hi")], ["Go"], { dir })).stderr.startsWith(`${basename(dir)} v0.1.0`),
  );
  assert.equal(git(dir, "rev-list", "--count", "HEAD"), "2");
});

test("the scaffold picks a model of the provider whose key is set", async () => {
  for (const [variable, provider] of [
    ["OPENAI_API_KEY", "openai"],
    ["ANTHROPIC_API_KEY", "anthropic"],
    ["GEMINI_API_KEY", "google"],
  ]) {
    const cwd = folder({ ".env": `${variable}=some-key` });
    assert.equal((await gitagent(["-d", "."], { cwd, input: "/quit\n" })).code, 0);
    const [, id] = read(cwd, "agent.yaml").match(new RegExp(`preferred: "${provider}:(.*)"`));
    const listed = JSON.parse(
      (await gitagent(["models", "--json", `${provider}:${id}`], { cwd })).stdout,
    ).find((row) => row.id === id);
    assert.deepEqual([listed.legacy, listed.hasKey], [false, true]);
    assert.equal(git(cwd, "ls-files", ".env"), "");
  }
});

test("a first run in a project leaves the user's work as it was, and commits none of it", async (t) => {
  const dir = repository({ staged: "1", unstaged: "1", stashed: "1", ".gitignore": "dist/\n" });
  git(put(dir, { stashed: "2" }), "stash");
  put(dir, {
    staged: "2",
    added: "2",
    unstaged: "2",
    untracked: "2",
    ".env": "A=1",
    "soul.md": "Mine",
  });
  git(dir, "add", "staged", "added");
  put(dir, { staged: "3" });
  const state = () =>
    [
      ["status", "--porcelain"],
      ["diff"],
      ["diff", "--cached"],
      ["stash", "list"],
      ["branch"],
      ["config", "--get-regexp", "^(core|user)"],
    ].map((args) => git(dir, ...args));
  const before = state();
  assert.equal(
    (
      await cli(
        t,
        [call("memory", { action: "append", content: "A fact" }), say("Done")],
        ["-d.", "Go"],
        {
          dir,
        },
      )
    ).code,
    0,
  );
  assert.deepEqual(state(), before);
  assert.equal(git(dir, "diff", "--name-only", "HEAD~2", "HEAD"), "agent.yaml\nmemory/MEMORY.md");
});

test("a repository with no commit yet keeps its staged files staged", async (t) => {
  const dir = folder({ staged: "1" });
  git(dir, "init", "-q");
  git(dir, "add", "staged");
  await cli(t, [say("Done")], ["-d.", "Go"], { dir, env: { GIT_INDEX_FILE: "/nowhere/index" } });
  assert.equal(git(dir, "status", "--porcelain"), "A  staged");
});

test("piped lines are one conversation, and an error returns to the prompt", async (t) => {
  const dir = agent({ "memory/MEMORY.md": "# Memory\nLikes tea\n" });
  const input = "\ufeffone\r\n\r\n/memory\r\ntwo\r\n/other/file\r\n/exit\r\nnever\r\n";
  const { code, stdout, stderr, requests } = await cli(
    t,
    [say("A"), refuse(400, "No"), say("C")],
    [],
    { dir, input },
  );
  assert.deepEqual([code, stdout, requests.length], [0, "A\n# Memory\nLikes tea\nC\n", 3]);
  assert.match(stderr, /Error: .*No/);
  assert.match(dialogue(requests[2]).join(), /^user: one,assistant: A,.*\/other\/file$/s);
  assert.equal((await cli(t, [refuse(401, "No")], [], { input: "no newline" })).code, 1);
});

test("gitagent models lists and filters the catalogue", async () => {
  const { stdout } = await gitagent(["models", "openai:", "GPT-4o-mini"]);
  assert.match(
    stdout,
    /^MODEL +CONTEXT.*\nopenai:gpt-4o-mini +128000 +16384 +0\.15 +0\.60 +images.*needs OPENAI_API_KEY\n/,
  );
  assert.equal((await gitagent(["models", "no-such-model"])).code, 1);
});

test("a sub-agent's model with no price is not shown as free", async (t) => {
  const main = await serveModel(t, [call("delegate", { agent: "a", task: "Look" }), say("Done")]);
  const sub = await serveModel(t, [say("Seen")]);
  const cwd = agent({ "agents/a.md": `---\nmodel: ${sub.model}\n---\nLook` });
  const { stdout } = await gitagent(["-m", "openai:gpt-4.1", "--trust"], {
    cwd,
    input: "Go\n/cost\n",
    env: { OPENAI_BASE_URL: main.url, OPENAI_API_KEY: "not-a-real-key" },
  });
  assert.match(stdout, /^openai:gpt-4\.1: 20 in, 0 cached, 10 out · \$0\.\d{4}$/m);
  assert.match(stdout, /^test:m: 10 in, 0 cached, 5 out · cost unknown$/m);
  assert.match(stdout, /^Total: 45 tokens · \$0\.\d{4} and an unknown cost$/m);
});

test("the mode that the user set holds after /resume", async (t) => {
  const { dir } = await cli(t, [say("Sweet")], ["Tell of pears"]);
  for (const command of ["/plan", "/permissions default"]) {
    const script = [call("write", { path: "f", content: "x" }), say("Done")];
    const input = `${command}\n/resume pears\nWrite\n`;
    const { requests, stderr } = await cli(t, script, [], { dir, input });
    assert.equal(dialogue(requests[0])[0], "user: Tell of pears");
    assert.match(stderr, /Tool "write" was refused/);
    assert.equal(existsSync(join(dir, "f")), false);
  }
});
