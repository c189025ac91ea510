// `gitagent --voice`, installed as npm lays out global packages, beside a stand-in voice package.

import assert from "node:assert/strict";
import { cpSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import * as core from "@open-gitagent/gitagent";
import { serveCollector } from "../support/collector.mjs";
import { guard, scriptTool, under } from "../support/files.mjs";
import {
  agent,
  folder,
  git,
  gitagent,
  launch,
  list,
  put,
  ROOT,
  read,
  until,
} from "../support/machine.mjs";
import { say, serveModel, toolNames } from "../support/model.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const STAND_IN = `
import { isTelemetryEnabled, query } from "@open-gitagent/gitagent";
export async function startVoiceServer(options) {
  const { FAILS, ASKS, HANGS } = process.env;
  if (FAILS) throw new Error(FAILS);
  const { agentDir: dir, model } = options;
  if (ASKS) for await (const message of query({ prompt: ASKS, dir, model }));
  const seen = { options, keys: Object.keys(options), env: process.env, telemetry: isTelemetryEnabled() };
  console.log("Serving " + JSON.stringify(seen));
  return async () => {
    console.log("Stopping");
    await new Promise((resolve) => HANGS || setImmediate(resolve));
    console.log("Stopped");
  };
}`;

const voicePackage = (source) =>
  under("node_modules/@open-gitagent/voice", {
    "package.json": '{ "type": "module", "exports": { ".": { "import": "./entry.js" } } }',
    "entry.js": source,
  });

function link(target, path) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

/** Gives the command. The core is a copy, so that it finds nothing that the checkout has. */
function install(voice, { isLinked = false } = {}) {
  const prefix = folder(voice ? under("lib", voicePackage(voice)) : {});
  const place = join(prefix, "lib/node_modules/@open-gitagent/gitagent");
  const copy = isLinked ? folder() : place;
  for (const name of ["js", "package.json"])
    cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  for (const name of list(ROOT).filter((name) => name.endsWith(".node")))
    link(join(ROOT, name), join(copy, name));
  if (isLinked) link(copy, place);
  link("../lib/node_modules/@open-gitagent/gitagent/js/cli.js", join(prefix, "bin/gitagent"));
  return join(prefix, "bin/gitagent");
}

const installed = install(STAND_IN);
const run = (args, { command = installed, ...options } = {}) =>
  launch(process.execPath, [command, ...args], options);

async function serve(t, args, options) {
  const ended = run(args, options);
  t.after(() => ended.child.kill("SIGKILL"));
  await until(() => ended.output.stdout.includes("\n") || ended.child.exitCode !== null);
  assert.match(ended.output.stdout, /^Serving /, ended.output.stderr);
  const stop = (signal = "SIGINT") => ended.child.kill(signal) && ended;
  return { ...JSON.parse(ended.output.stdout.slice(8)), output: ended.output, stop };
}

test("the core has the 21 exports that the voice package imports", () => {
  const names = `query discoverSkills discoverWorkflows
    loadFlowDefinition saveFlowDefinition deleteFlowDefinition
    discoverSchedules saveSchedule deleteSchedule updateScheduleMeta
    startScheduler stopScheduler reloadSchedules executeScheduledJob
    appendMessage loadHistory deleteHistory summarizeHistory getVoiceContext getAgentContext
    DEFAULT_VOICE_INSTRUCTIONS`.split(/\s+/);
  assert.equal(names.filter((name) => name in core).length, 21);
});

test("with no key it scaffolds, starts the package, and Ctrl+C awaits its stop", async (t) => {
  const cwd = folder();
  const { options, keys, telemetry, stop } = await serve(t, ["--voice", "-d", "models"], { cwd });
  const agentDir = join(cwd, "models");
  assert.deepEqual(options, {
    adapter: "openai-realtime",
    adapterConfig: { apiKey: "" },
    agentDir,
  });
  assert.deepEqual(keys, ["adapter", "adapterConfig", "agentDir", "model", "env"]);
  assert.equal(telemetry, false);
  assert.match(read(agentDir, "agent.yaml"), /preferred: "openai:\S+"/);
  assert.equal(git(agentDir, "log", "--format=%s"), "Scaffold gitagent agent\nInitial commit");
  const { code, stdout } = await stop();
  assert.equal(code, 0);
  assert.match(stdout, /\nStopping\nStopped\n$/);
});

test("a new agent's model is the flag, else by the keys, else of the voice's provider", async (t) => {
  for (const [args, env, expected] of [
    [["-m", "groq:any"], { ANTHROPIC_API_KEY: "key" }, "groq:any"],
    [[], { ANTHROPIC_API_KEY: "key" }, "anthropic:"],
    [[], {}, "google:"],
  ]) {
    const cwd = folder();
    await serve(t, ["-v", "gemini", ...args], { cwd, env });
    assert.ok(read(cwd, "agent.yaml").includes(`preferred: "${expected}`), expected);
  }
});

test("the flags and the .env files reach the package", async (t) => {
  const dir = agent({ "config/test.yaml": "a: 1" });
  put(dir, { ".env": "GEMINI_API_KEY=agent\r\nEMPTY=\r\n" });
  const HOME = folder({ ".gitagent/.env": "GEMINI_API_KEY=home\nSHARED=home\n" });
  const { options, env } = await serve(
    t,
    ["--voice", "gemini", "--port", "8123", "-m", "a:b@http://127.0.0.1:1", "-e", "test"],
    { cwd: dir, env: { HOME, GEMINI_API_KEY: "shell", SHARED: "shell", EMPTY: "shell" } },
  );
  assert.deepEqual(options, {
    adapter: "gemini-live",
    adapterConfig: { apiKey: "agent" },
    agentDir: dir,
    model: "a:b@http://127.0.0.1:1",
    env: "test",
    port: 8123,
  });
  assert.deepEqual([env.GEMINI_API_KEY, env.SHARED, env.EMPTY], ["agent", "home", "shell"]);
});

test("an agent that does not load is a warning, since the UI can mend it", async (t) => {
  const { stop } = await serve(t, ["--voice"], { cwd: agent({ "agent.yaml": "name: [" }) });
  assert.match((await stop()).stderr, /Warning: The agent cannot run: .*agent\.yaml/);
});

test("SIGTERM stops the server too, and a second Ctrl+C does not wait", async (t) => {
  const ended = await (await serve(t, ["--voice"], { cwd: agent() })).stop("SIGTERM");
  assert.deepEqual([ended.code, ended.stdout.endsWith("Stopped\n")], [143, true]);

  const { stop, output } = await serve(t, ["--voice"], { cwd: agent(), env: { HANGS: "1" } });
  stop();
  await until(() => output.stdout.includes("Stopping"));
  assert.equal((await stop()).code, 1);
});

test("telemetry starts from .env, covers the package's queries, and is flushed", async (t) => {
  const collector = await serveCollector(t);
  const { model } = await serveModel(t, [say("Hi")]);
  const cwd = put(agent(), { ".env": `OTEL_EXPORTER_OTLP_ENDPOINT=${collector.url}` });
  await (
    await serve(t, ["--voice", "-m", model, "-d", cwd], { cwd, env: { ASKS: "Hello" } })
  ).stop();
  assert.ok(collector.spans.some(({ name }) => name === "gitagent.agent.session"));
});

test("the package is found beside a core that is a link", async (t) => {
  const command = install(STAND_IN, { isLinked: true });
  assert.equal((await (await serve(t, ["-v"], { command, cwd: agent() })).stop()).code, 0);
});

test("without the package there is one line, and the agent's own copy is not run", async () => {
  const cwd = agent(voicePackage('console.log("Imported")'));
  assert.deepEqual(await run(["--voice"], { command: install(), cwd }), {
    code: 1,
    signal: null,
    stdout: "",
    stderr:
      "Created SOUL.md, memory/MEMORY.md\n" +
      "Error: The web UI is a package of its own. Install it: npm install -g @open-gitagent/voice\n",
  });
});

test("a package that is broken or refuses to start is reported without a stack", async () => {
  for (const [options, expected] of [
    [{ env: { FAILS: "Port 3333 is in use" } }, /\nError: Port 3333 is in use\n$/],
    [{ command: install('import "absent"') }, /could not be loaded: .*'absent'.*\n$/],
    [{ command: install("export {}") }, /has no startVoiceServer.*\n$/],
  ]) {
    const { code, stderr } = await run(["--voice"], { ...options, cwd: agent() });
    assert.equal(code, 1);
    assert.match(stderr, expected);
  }
});

test("what cannot take effect is a usage error, and nothing is written", async () => {
  const cwd = folder();
  for (const [line, expected] of [
    ["--voice --json", "--json cannot be used with --voice"],
    ["--voice --yes", "--yes cannot"],
    ["--voice --sandbox", "--sandbox cannot"],
    ["--voice --repo a/b", "--repo cannot"],
    ["--max-turns 3 --voice", "--max-turns cannot"],
    ["--voice openai Hello", "A prompt cannot"],
    ["--voice alexa", "openai, gemini"],
    ["--voice --port 70000", "--port"],
    ["--port 8080 Hello", "--voice"],
  ]) {
    const { code, stderr } = await gitagent(line.split(" "), { cwd });
    assert.deepEqual([code, stderr.includes(expected)], [2, true], stderr);
  }
  assert.equal((await run(["--voice", "-m", "nonsense"], { cwd })).code, 1);
  assert.deepEqual(list(cwd), []);
});

test("the answer on trust holds for the package's queries", NEEDS_TERMINAL, async (t) => {
  const { model, requests } = await serveModel(t, () => say("Hi"));
  const cwd = agent({ ...scriptTool("own", "echo"), ...guard("exit 0") });
  put(cwd, {
    ".env":
      "BROWSER=./open.sh\nOPENAI_BASE_URL=http://127.0.0.1:1\nGITAGENT_ALLOWED_HOSTS=a\nPLAIN=1",
  });
  const hasTool = () => toolNames(requests.at(-1)).includes("own");
  const options = { cwd, env: { ASKS: "Hello", HOME: folder() } };

  const terminal = inTerminal(t, ["--voice", "-m", model], { ...options, command: installed });
  await terminal.when("BROWSER in .env\n  GITAGENT_ALLOWED_HOSTS in .env");
  await terminal.when("Trust it?", "n\r");
  await terminal.when("is not trusted");
  await terminal.when("Serving", "\x03");
  assert.equal((await terminal.ended).code, 0);
  assert.equal(hasTool(), false);

  const { env } = await serve(t, ["--voice", "-m", model], options);
  assert.deepEqual([env.BROWSER, env.OPENAI_BASE_URL, env.PLAIN], [undefined, undefined, "1"]);
  assert.equal(hasTool(), false);

  const trusted = await serve(t, ["--voice", "-m", model, "--trust"], options);
  assert.deepEqual([trusted.env.BROWSER, hasTool(), requests.length], ["./open.sh", true, 3]);
});

test("a folder that it scaffolded is not asked about", NEEDS_TERMINAL, async (t) => {
  const { model } = await serveModel(t, [say("Hi")]);
  const options = { cwd: folder(), env: { ASKS: "Hello", HOME: folder() }, command: installed };
  const terminal = inTerminal(t, ["--voice", "-m", model], options);
  await terminal.when("Serving", "\x03");
  assert.doesNotMatch(terminal.text(), /Trust it|not trusted|UNTRUSTED/);
  assert.ok(existsSync(join(options.env.HOME, ".gitagent/trust.json")));
});
