// install.sh with the real npm and git, and packages that only say how they were started.
// `package.test.mjs` runs it with the real ones.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, statSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import {
  CLI,
  folder,
  git,
  launch,
  list,
  put,
  ROOT,
  read,
  repository,
} from "../support/machine.mjs";
import { NPM_ENV } from "../support/npm.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const INSTALLER = join(ROOT, "install.sh");
const SONNET = "anthropic:claude-sonnet-4-6";
const COMMAND = `#!/usr/bin/env node
if (!process.argv.includes("--dir") || process.argv[2] === "info") require(${JSON.stringify(CLI)});
else console.log("Started " + process.argv.slice(2).join(" "));`;
const SDK = `module.exports = require(${JSON.stringify(join(ROOT, "js/index.js"))});`;

/** Gives the core's tarball, which has the voice package's beside it. */
function tarballs(version) {
  const into = folder();
  for (const [name, bin] of [["gitagent", "cli.js"], ["voice"]]) {
    const manifest = JSON.stringify({ name: `@open-gitagent/${name}`, version, bin });
    const cwd = folder({
      "package/package.json": manifest,
      "package/cli.js": COMMAND,
      "package/index.js": SDK,
    });
    const tarball = join(into, `open-gitagent-${name}-${version}.tgz`);
    execFileSync("tar", ["-czf", tarball, "package"], { cwd });
  }
  return join(into, list(into)[0]);
}

const GITAGENT_PACKAGE = tarballs("3.0.0");

function machine(files) {
  const HOME = folder(files);
  const npm_config_prefix = join(HOME, "npm");
  const base = { ...NPM_ENV, HOME, npm_config_prefix, GITAGENT_PACKAGE };
  // A test that reaches Lyzr by mistake fails here.
  base.GITAGENT_LYZR_URL = "unset:";
  return {
    HOME,
    env: base,
    assistant: join(HOME, "assistant"),
    packages: () => list(npm_config_prefix, "lib/node_modules/@open-gitagent"),
    async install(answers, { env, cwd = HOME, args = [INSTALLER] } = {}) {
      const input = answers.map((answer) => `${answer}\n`).join("");
      const ended = await launch("bash", args, { cwd, input, env: { ...base, ...env } });
      const started = /^Started (.*)/m.exec(ended.stdout)?.[1];
      return { ...ended, started: started ?? ended.stderr };
    },
  };
}

async function serveLyzr(t, status, body) {
  const requests = [];
  const server = createServer(async (request, response) => {
    let text = "";
    for await (const bytes of request) text += bytes;
    const processes = execFileSync("ps", ["-A", "-ww", "-o", "args"], { encoding: "utf8" });
    requests.push({
      url: request.url,
      headers: request.headers,
      body: JSON.parse(text),
      processes,
    });
    response.writeHead(status).end(JSON.stringify(body));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

test(
  "keys are typed unseen, and saved for the owner and not for git",
  NEEDS_TERMINAL,
  async (t) => {
    const { env, assistant, packages } = machine();
    const shell = () => `cat '${INSTALLER}' | bash`;
    const terminal = inTerminal(t, [], { env, shell });
    await terminal.when("Setup [1]: ", "7\r");
    await terminal.when("Setup [1]: ", "2\r");
    await terminal.when("OPENAI_API_KEY", "sk-voice\r");
    await terminal.when("ANTHROPIC_API_KEY", " sk-model \r");
    await terminal.when("TELEGRAM_BOT_TOKEN", "sk-mistake\r");
    await terminal.when("That is not a bot's token.\nTELEGRAM_BOT_TOKEN", "42:sk-bot-token\r");
    await terminal.when("numeric Telegram id", "@me\r");
    await terminal.when("That is not one numeric id", "1001\r");
    await terminal.when(`Started --model ${SONNET} --voice openai --dir ${assistant}\n`);
    assert.doesNotMatch(terminal.text(), /sk-/);
    assert.equal(
      read(assistant, ".env"),
      "OPENAI_API_KEY=sk-voice\nANTHROPIC_API_KEY=sk-model\nTELEGRAM_BOT_TOKEN=42:sk-bot-token\nTELEGRAM_OWNER_ID=1001\n",
    );
    assert.equal(statSync(join(assistant, ".env")).mode & 0o777, 0o600);
    assert.equal(git(assistant, "status", "--porcelain"), "");
    assert.deepEqual(packages(), ["gitagent", "voice"]);
  },
);

test("Lyzr's agent is made once, and its key is in no process's arguments", async (t) => {
  const { url, requests } = await serveLyzr(t, 200, { agent_id: "abc123" });
  const { install, assistant } = machine();
  const key = `lyzr-${process.pid}-key`;
  const options = { env: { GITAGENT_LYZR_URL: url }, args: ["-c", `bash <(cat '${INSTALLER}')`] };
  const expected = `--model lyzr:abc123@${url}/v4 --voice openai --dir ${assistant}`;
  assert.equal((await install(["", key, ""], options)).started, expected);
  assert.equal(read(assistant, ".env"), `LYZR_API_KEY=${key}\nGITAGENT_LYZR_AGENT_ID=abc123\n`);

  put(assistant, { "agent.yaml": "name: a" });
  assert.equal((await install(["unasked"], options)).started, expected);
  assert.doesNotMatch(read(assistant, ".env"), /unasked/);
  const [{ body, headers, processes, url: path }, ...more] = requests;
  assert.deepEqual(
    [path, headers["x-api-key"], body.provider_id, body.model, more],
    ["/v3/agents/", key, "Anthropic", "anthropic/claude-sonnet-4-6", []],
  );
  assert.ok(processes.includes(url) && !processes.includes(key));
});

test("a rejected or missing key ends it with the cause, and no folder", async (t) => {
  const { url } = await serveLyzr(t, 401, {});
  const { install, assistant } = machine();
  const rejected = await install(["1", "wrong"], { env: { GITAGENT_LYZR_URL: url } });
  assert.match(rejected.stderr, /^Error: Lyzr did not create an agent: it answered 401/m);
  const missing = await install(["3", ""]);
  assert.match(missing.stderr, /^Error: This setup needs ANTHROPIC_API_KEY/m);
  assert.deepEqual([rejected.code, missing.code, existsSync(assistant)], [1, 1, false]);
});

test("the advanced setup uses each answer, in a project too, and a second run keeps it", async () => {
  const { install } = machine();
  const cwd = put(repository({ ".gitignore": "dist/\n" }), {
    ".env": "# Mine\r\nexport GEMINI_API_KEY=old\r\nOTHER='a b'",
  });
  const first = await install(["4\r", "2\r", "g-key\r", "", "huggingface:a/b", "h-key", "4000"], {
    cwd,
  });
  const flags = `--voice gemini --port 4000 --dir ${cwd}`;
  assert.equal(first.started, `--model huggingface:a/b ${flags}`);
  const saved = "# Mine\r\nOTHER='a b'\nGEMINI_API_KEY=g-key\nHF_TOKEN=h-key\n";
  assert.equal(read(cwd, ".env"), saved);
  assert.equal(git(cwd, "status", "--porcelain"), "");

  put(cwd, { "agent.yaml": "name: a\nmodel: { preferred: 'huggingface:a/b' }" });
  assert.equal((await install([])).started, flags);
  assert.equal(read(cwd, ".env"), saved);
});

test(
  "the advanced setup needs no key for a local model, and a free port",
  NEEDS_TERMINAL,
  async (t) => {
    const { env, HOME } = machine();
    const { port } = new URL((await serveLyzr(t, 404, {})).url);
    const terminal = inTerminal(t, [], { cwd: HOME, env, shell: () => `bash '${INSTALLER}'` });
    const answers = [
      ["Setup", "4"],
      ["Voice: 1", ""],
      ["Enter skips it", ""],
      [`folder [${HOME}]`, "mine"],
      ["Model: 1", "ollama:m"],
      ["Port [", port],
      [`Port ${port} is in use`, "0"],
      ["TELEGRAM_BOT_TOKEN", ""],
    ];
    for (const [question, answer] of answers) await terminal.when(question, `${answer}\r`);
    await terminal.when(`Started --model ollama:m --voice openai --port 0 --dir ${HOME}/mine`);
  },
);

test("with no terminal, Telegram is set up from variables and takes no piped answer", async () => {
  const { install, assistant } = machine();
  await install(["3", "key", "42:unasked-token"]);
  assert.equal(read(assistant, ".env"), "ANTHROPIC_API_KEY=key\n");
  const env = { TELEGRAM_BOT_TOKEN: "42:bot-token", TELEGRAM_ALLOWED_USERS: "@ann 7" };
  const mistaken = await install(["3"], { env: { ...env, TELEGRAM_OWNER_ID: "ann" } });
  assert.match(mistaken.stderr, /TELEGRAM_OWNER_ID in your shell is not one numeric id/);
  await install(["3"], { env: { ...env, TELEGRAM_OWNER_ID: "1001" } });
  assert.deepEqual(read(assistant, ".env").split("\n").slice(1, -1), [
    "TELEGRAM_BOT_TOKEN=42:bot-token",
    "TELEGRAM_OWNER_ID=1001",
    "TELEGRAM_ALLOWED_USERS=@ann,7",
  ]);
});

test("keys are not saved to a .env that git tracks", async () => {
  const cwd = repository({ ".env": "A=1\n" });
  const { code, stderr } = await machine().install(["4", "1", "key", "", "1", "key"], { cwd });
  assert.match(stderr, /Git tracks .*git rm --cached \.env/);
  assert.deepEqual([code, read(cwd, ".env")], [1, "A=1\n"]);
});

test("an earlier agent keeps its model, and only a missing key is asked for", async () => {
  const earlier = '\uFEFFexport GEMINI_API_KEY="g" # mine\r\nCOMPOSIO_API_KEY=$(exit 1)\r\n';
  const { install, assistant } = machine({
    "assistant/agent.yaml": "name: a\nmodel: { preferred: 'groq:a' }",
    "assistant/.env": earlier,
  });
  assert.equal((await install(["q-key"])).started, `--voice gemini --dir ${assistant}`);
  assert.equal(read(assistant, ".env"), `${earlier}GROQ_API_KEY=q-key\n`);
});

test("a setup that is asked for runs though there is an agent, and saves its model there", async () => {
  const { install, assistant } = machine({
    "assistant/agent.yaml": "name: a # mine\nmodel: groq:a\n",
  });
  const env = { GITAGENT_SETUP: "4", GITAGENT_SLIM: "1" };
  const { started } = await install([assistant, "ollama:b"], { env });
  assert.equal(started, `--model ollama:b --dir ${assistant}`);
  assert.match(read(assistant, "agent.yaml"), /^name: a # mine\nmodel: "?ollama:b"?\n$/);
});

test("a slim install needs no terminal and no voice key, and opens the REPL", async () => {
  const { install, assistant, packages } = machine();
  const keys = { ANTHROPIC_API_KEY: "used", OPENAI_API_KEY: "unused" };
  const { started } = await install([], {
    env: { GITAGENT_SLIM: "1", GITAGENT_SETUP: "2", ...keys },
  });
  assert.equal(started, `--model ${SONNET} --dir ${assistant}`);
  assert.equal(read(assistant, ".env"), "ANTHROPIC_API_KEY=used\n");
  assert.deepEqual(packages(), ["gitagent"]);
});

test("with no answers it only installs, and it asks before it updates", async () => {
  const { install, env, assistant } = machine();
  const version = () =>
    JSON.parse(read(env.npm_config_prefix, "lib/node_modules/@open-gitagent/voice/package.json"))
      .version;
  const { code, stdout } = await install([]);
  assert.match(stdout, /Installed\. .*gitagent --voice\n$/);
  assert.deepEqual([code, existsSync(assistant)], [0, false]);
  const newer = { env: { GITAGENT_PACKAGE: tarballs("3.1.0") } };
  await install(["n"], newer);
  assert.equal(version(), "3.0.0");
  await install([""], newer);
  assert.equal(version(), "3.1.0");
});

test("where npm's folder cannot be written, it installs in ~/.local", async () => {
  const { install, HOME } = machine();
  // Root may write to any folder, so the prefix lies under a file.
  const npm_config_prefix = join(put(HOME, { file: "" }), "file/npm");
  const { stdout } = await install([], { env: { npm_config_prefix } });
  assert.ok(stdout.includes(`export PATH="${HOME}/.local/bin:$PATH"`), stdout);
  assert.ok(existsSync(join(HOME, ".local/bin/gitagent")));
});

test("a missing program or an old Node is named", async () => {
  const PATH = folder({ npm: "", node: '#!/bin/sh\n[ "$1" = -p ] && echo 16 || echo v16.1.0' });
  for (const name of ["npm", "node"]) chmodSync(join(PATH, name), 0o755);
  const find = (name) =>
    execFileSync("sh", ["-c", `command -v ${name}`])
      .toString()
      .trim();
  const failure = async () => {
    const { code, stderr } = await launch(find("bash"), [INSTALLER], { env: { PATH } });
    return `${code} ${stderr}`;
  };
  assert.match(await failure(), /^1 Error: git is not installed/);
  symlinkSync(find("git"), join(PATH, "git"));
  assert.match(await failure(), /^1 Error: Node v16\.1\.0 is too old/);
});
