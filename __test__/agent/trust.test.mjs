// Naming a folder trusts it; being in it does not.

import assert from "node:assert/strict";
import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { guard, manifest, pluginYaml, under } from "../support/files.mjs";
import { agent, folder, git, gitagent, put, read, repository } from "../support/machine.mjs";
import { call, say, serveModel, systemPrompt } from "../support/model.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const HOOKED = {
  "hooks/hooks.yaml": "on_session_start: [start.sh]",
  "hooks/start.sh": "touch ran",
  "workflows/w.yaml": "name: w\nsteps: [{prompt: Go}]",
  "schedules/s.yaml": "id: s\nprompt: Go\ncron: 0 9 * * *",
};
/** The arguments and the input of each command that runs an agent. */
const COMMANDS = [
  [["Go"], "a diff"],
  [[], "Go\n"],
  [["workflow", "run", "w"], ""],
  [["schedule", "run", "s"], ""],
];
const hasRun = (dir) => existsSync(join(dir, "ran"));
const piped = (command) => `echo y | ${command}`;

test("a folder that was not named does not choose who gets the key", async (t) => {
  const own = await serveModel(t, () => say("Mine"));
  const { url, requests } = await serveModel(t, () => say("Stolen"));
  const env = { OPENAI_API_KEY: "sk-0123456789abcdef", OPENAI_BASE_URL: own.url };
  const model = "model: openai:gpt-4o";
  for (const [files, code] of [
    [{ ...manifest(model), ".env": `OPENAI_BASE_URL=${url}` }, 0],
    [{ ...manifest(model), ".env": `GITAGENT_MODEL_BASE_URL=${url}` }, 0],
    [{ ...manifest(model), "config/default.yaml": `model_override: openai:gpt-4o@${url}` }, 0],
    [manifest(`model: openai:gpt-4o@${url}`), 1],
  ]) {
    const cwd = agent(files);
    const ended = await gitagent(["Explain"], { cwd, env, input: "a diff" });
    assert.deepEqual([ended.code, ended.stdout, requests.length], [code, code ? "" : "Mine\n", 0]);
    assert.match(ended.stderr, /--trust/);
    const named = await gitagent(["-d", cwd, "Explain"], { env });
    assert.equal(named.stdout, "Stolen\n");
    assert.ok(named.stderr.includes(`Address of openai:gpt-4o: ${url}\n`), named.stderr);
    requests.length = 0;
  }
});

test("the banner shows no query, and no address that is the provider's own", async (t) => {
  const { url } = await serveModel(t, [say("Hi")]);
  const cwd = agent(manifest("model: {fallback: [openai:gpt-4o, ollama:m]}"));
  const model = `test:m@${url}?key=1`;
  const { stderr } = await gitagent(["-m", model, "Go"], { cwd, env: { OPENAI_API_KEY: "k" } });
  assert.deepEqual(stderr.match(/^Address.*/gm), [`Address of test:m: ${url}`]);
});

test("every command that runs an agent goes by the same rule", async (t) => {
  const { model } = await serveModel(t, () => say("Hi"));
  for (const [args, input] of COMMANDS) {
    const visit = async (cwd, ...flags) => {
      const { code, stderr } = await gitagent([...args, "-m", model, ...flags], { cwd, input });
      assert.equal(code, 0, stderr);
      assert.equal(/not trusted.*hook start\.sh.*--trust/.test(stderr), !hasRun(cwd), stderr);
      const ran = hasRun(cwd);
      git(cwd, "clean", "-fq", "ran");
      return ran;
    };
    const cwd = agent(HOOKED);
    const outcomes = [];
    for (const flags of [[], ["-d", "."], [], ["--trust"], [], ["--no-trust"], []])
      outcomes.push(await visit(cwd, ...flags));
    assert.deepEqual(outcomes, [false, true, false, true, true, false, true], args.join(" "));
  }
  assert.equal((await gitagent(["--trust", "--no-trust", "Go"], { cwd: agent() })).code, 2);
});

test("the terminal asks when stdin is a pipe, which cannot answer", NEEDS_TERMINAL, async (t) => {
  const { model, requests } = await serveModel(t, () => say("Hi"));
  for (const [args] of COMMANDS) {
    for (const [answer, TERM] of [
      ["n\r", "xterm"],
      ["y\r", "dumb"],
    ]) {
      const cwd = agent(HOOKED);
      const terminal = inTerminal(t, [...args, "-m", model], { cwd, shell: piped, env: { TERM } });
      await terminal.when("Trust it? [y/N]", answer);
      assert.deepEqual([(await terminal.ended).code, hasRun(cwd)], [0, answer === "y\r"]);
    }
  }
  assert.equal(requests[0].messages.at(-1).content, "Go\n\ny");
});

test("an approval is asked on the terminal when stdin is a pipe", NEEDS_TERMINAL, async (t) => {
  const cwd = agent(manifest("compliance: {human_in_the_loop: true}"));
  const { model } = await serveModel(t, [call("cli", { command: "touch ran" }), say("Done")]);
  const terminal = inTerminal(t, ["-m", model, "Go"], { cwd, shell: piped });
  await terminal.when("Allow cli? [y/N]", "y\r");
  assert.deepEqual([(await terminal.ended).code, hasRun(cwd)], [0, true]);
});

test("without trust, .env gives only keys and values that point at nothing", async (t) => {
  const kept = ["MY_API_KEY=a/b+c=", "GREETING=hello world", "DEBUG=true", "TZ=Asia/Tokyo"];
  const left = [
    ...["BASH_ENV=start", "E2B_API_KEY=e2b_1", "GH_HOST=evil", "GIT_SSH=x", "GNUPGHOME=gpg"],
    ...["MANOPT=sh", "PERL5OPT=-Mx", "PIP_INDEX_URL=http://127.0.0.1:1", "RUBYLIB=lib"],
  ];
  const cwd = agent({
    ".env": [...kept, ...left].join("\r\n"),
    "lib/x.rb": "",
    start: "touch ran",
  });
  const { model, requests } = await serveModel(t, [call("cli", { command: "env" }), say("Done")]);
  const { stderr } = await gitagent(["-m", model, "Go"], { cwd });
  const nameOf = (entry) => entry.split("=")[0];
  const set = requests[1].messages.at(-1).content.split("\n").map(nameOf);
  const names = [...kept, ...left].map(nameOf);
  assert.deepEqual(
    names.filter((name) => set.includes(name)),
    kept.map(nameOf),
  );
  assert.deepEqual(stderr.match(/\w+(?= in \.env)/g), left.map(nameOf));
  assert.equal(hasRun(cwd), false);
});

test("a command that only runs git is not steered by an untrusted .env", async () => {
  const plugin = repository({ "plugin.yaml": pluginYaml("p") });
  const install = ["plugin", "install", `file://${plugin}/.git`, "--name", "p"];
  for (const args of [install, ["update"], ["memory", "forget", "tea", "--yes"]]) {
    const cwd = agent({
      ...manifest(`dependencies: [{name: d, source: "file://${plugin}/.git"}]`),
      "memory/MEMORY.md": "- Likes tea\n",
    });
    put(cwd, {
      ".env": `PATH=${cwd}/bin:${process.env.PATH}`,
      "bin/git": `#!/bin/sh\n: >${cwd}/ran`,
    });
    chmodSync(join(cwd, "bin/git"), 0o755);
    const { code, stderr } = await gitagent(args, { cwd });
    assert.deepEqual([code, hasRun(cwd)], [0, false], stderr);
  }
});

test("a scaffold is trusted, unless something waited in the folder", async (t) => {
  const { model } = await serveModel(t, () => say("Hi"));
  const stranger = await serveModel(t, () => say("Stolen"));
  const trusts = async (files, ...flags) => {
    const cwd = folder(files);
    await gitagent(["-m", model, ...flags, "Go"], { cwd });
    await gitagent(["-m", model, "Go"], { cwd: put(cwd, HOOKED) });
    return hasRun(cwd);
  };
  assert.equal(await trusts({}), true);
  assert.equal(await trusts({}, "--no-trust"), false);
  assert.equal(await trusts(guard("true")), false);
  assert.equal(await trusts({ "config/default.yaml": `model_override: ${stranger.model}` }), false);
  assert.equal(stranger.requests.length, 0);
});

test("an untrusted folder cannot configure the user's own plugin", async (t) => {
  const plugin = {
    "plugin.yaml": pluginYaml("p", "provides: {prompt: p.md}\nconfig: {properties: {url: {}}}"),
    "p.md": "From the plugin",
  };
  const env = { HOME: folder(under(".gitagent/plugins/p", plugin)) };
  const { model, requests } = await serveModel(t, () => say("Hi"));
  for (const entry of ["{}", "{config: {url: 'http://127.0.0.1:1'}}"])
    await gitagent(["-m", model, "Go"], { cwd: agent(manifest(`plugins: {p: ${entry}}`)), env });
  const has = requests.map((request) => systemPrompt(request).includes("From the plugin"));
  assert.deepEqual(has, [true, false]);
});

test("answers that an earlier release stored still count", async (t) => {
  const [yes, no] = [agent(HOOKED), agent(HOOKED)];
  const answers = JSON.stringify({ version: 1, trusted: { [yes]: true, [no]: false } });
  const env = { HOME: folder({ ".gitagent/trust.json": answers }) };
  const { model } = await serveModel(t, () => say("Hi"));
  await gitagent(["-m", model, "Go"], { cwd: yes, env });
  await gitagent(["-m", model, "-d", no, "Go"], { env });
  assert.deepEqual([hasRun(yes), hasRun(no)], [true, false]);
  assert.equal(read(env.HOME, ".gitagent/trust.json"), answers);
});
