// `openAgent()`: an agent's sessions, memory, workflows, schedules and settings as data.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { openAgent, query } from "@open-gitagent/gitagent";
import { skill } from "../support/files.mjs";
import { agent, folder, git, list, put, read, setEnv, until } from "../support/machine.mjs";
import { call, say, serveModel } from "../support/model.mjs";

async function run(options) {
  for await (const message of query(options))
    assert.notEqual(message.subtype, "error", message.content);
}

test("it describes the agent and its three folders, and writes nothing", async () => {
  const [dir, cwd, stateDir] = [agent(skill("tea")), folder(), folder()];
  const helper = openAgent({ agent: dir, cwd, stateDir });
  assert.deepEqual(await helper.folders(), {
    agent: dir,
    workspace: cwd,
    state: stateDir,
    learning: dir,
    isFetched: false,
  });
  const { name, skills } = await helper.info();
  assert.deepEqual([name, skills.map((it) => it.name)], ["helper", ["tea"]]);
  assert.equal((await helper.validate()).valid, true);
  assert.deepEqual([list(cwd), list(stateDir), git(dir, "status", "--porcelain")], [[], [], ""]);
});

test("a rejection has a kind, and the SDK's hint", async () => {
  await assert.rejects(openAgent({ dir: folder() }).info(), {
    kind: "not_found",
    message: /no agent\.yaml.*`gitagent init` makes one/,
  });
  const dir = agent({ "agent.yaml": "a: [" });
  await assert.rejects(openAgent({ dir }).info(), { kind: "invalid_agent" });
  assert.equal((await openAgent({ dir }).validate()).valid, false);
  await assert.rejects(openAgent({ dir, stateDir: dir }).folders(), {
    kind: "usage",
    message: /`stateDir`/,
  });
  for (const wrong of [{ agentDir: dir }, { dir: 1 }, { trust: "yes" }])
    await assert.rejects(openAgent(wrong).info(), { kind: "usage", message: /^Invalid option/ });
  await assert.rejects(openAgent({ dir }).session(), { kind: "usage", message: /`id`/ });
});

test("an agent that is given by URL is fetched, not trusted, and cannot be changed", async () => {
  const helper = openAgent({ agent: pathToFileURL(agent()).href, cwd: folder() });
  assert.equal((await helper.info()).name, "helper");
  assert.deepEqual([(await helper.folders()).isFetched, await helper.isTrusted()], [true, false]);
  await assert.rejects(helper.setVariable("A", "1"), { kind: "usage", message: /given by URL/ });
});

test("sessions follow the workspace, and an id is matched whole", async (t) => {
  const { model } = await serveModel(t, [say("Hello")]);
  const place = { agent: agent(), cwd: folder() };
  await run({ ...place, model, prompt: "Hi", sessionId: "first-one" });
  const [helper, elsewhere] = [openAgent(place), openAgent({ ...place, cwd: folder() })];
  const ids = (sessions) => sessions.map(({ id }) => id);
  assert.deepEqual(ids(await helper.sessions()), ["first-one"]);
  assert.deepEqual(
    [await elsewhere.sessions(), ids(await elsewhere.sessions({ all: true }))],
    [[], ["first-one"]],
  );
  const { title, turns } = await helper.session("first-one");
  assert.deepEqual([title, turns], ["Hi", 1]);
  await assert.rejects(helper.session("first"), { kind: "not_found" });
  await assert.rejects(helper.deleteSession("first"), { kind: "not_found" });
  assert.deepEqual(ids(await helper.deleteSession("first-one")), ["first-one"]);
  assert.deepEqual(await helper.sessions(), []);
});

test("memory is listed, traced to its prompt, and forgotten", async (t) => {
  const { model } = await serveModel(t, [
    call("memory", { action: "append", content: "- tea\n- jazz" }),
    say("Noted"),
  ]);
  const dir = agent();
  await run({ dir, model, prompt: "Remember" });
  const helper = openAgent({ dir });
  assert.deepEqual(
    (await helper.memoryLog({ limit: 1 })).map(({ added }) => added),
    [["- tea", "- jazz"]],
  );
  assert.equal((await helper.blame("tea"))[0].prompt, "Remember");
  assert.equal((await helper.forget("tea"))[0].text, "- tea");
  assert.deepEqual(read(dir, "memory/MEMORY.md").match(/^- .*/gm), ["- jazz"]);
  await assert.rejects(helper.forget("tea"), { kind: "not_found" });
});

test("a workflow runs only past an approved gate, and can be stopped", async () => {
  const flow = `name: w
inputs: [{name: word, description: Any}]
steps:
  - {skill: __approval_gate__, prompt: Ship it?}
  - {id: ship, tool: write, inputs: {path: out, content: "{{ inputs.word }}"}}
`;
  const cwd = folder();
  const helper = openAgent({ agent: agent({ "workflows/w.yaml": flow }), cwd });
  const [listed] = await helper.workflows();
  assert.deepEqual(
    [listed.inputs, listed.steps],
    [[{ name: "word", description: "Any", default: "", isRequired: true }], ["approval", "ship"]],
  );
  const start = (options) =>
    helper.runWorkflow("w", { inputs: { word: "x" }, model: "openai:gpt-4o", ...options });
  await assert.rejects(start({ inputs: {} }), /"word" is required\. Pass it in `inputs`\.$/);
  await assert.rejects(start(), /nobody to ask/);
  await assert.rejects(start({ approve: () => "yes" }), /not approved/);
  const stopper = new AbortController();
  const stopAndWait = () => new Promise(() => stopper.abort());
  await assert.rejects(start({ signal: stopper.signal, approve: stopAndWait }), {
    kind: "aborted",
  });
  const approve = (text) => text === "Ship it?";
  await assert.rejects(start({ approve, canUseTool: () => ({ behavior: "deny" }) }), /was denied/);
  assert.deepEqual(list(cwd), []);
  const { steps } = await start({ approve });
  assert.deepEqual([steps.map(({ status }) => status), read(cwd, "out")], [["done", "done"], "x"]);
});

test("schedules are created, run and served, with the variables of the moment", async (t) => {
  const { model, requests } = await serveModel(t, () => say("Ticked"));
  const helper = openAgent({ dir: agent() });
  const job = { id: "rare", prompt: "Rare", cron: "0 0 29 2 *" };
  await assert.rejects(helper.createSchedule({ ...job, cron: "61 * * * *" }), { kind: "usage" });
  await helper.createSchedule(job);
  await assert.rejects(helper.createSchedule(job), { kind: "conflict" });
  await helper.enableSchedule("rare", false);
  assert.equal(await helper.runSchedule("rare", { model }), true);
  const [{ enabled, lastAnswer }] = await helper.schedules();
  assert.deepEqual([enabled, lastAnswer], [false, "Ticked"]);
  await helper.deleteSchedule("rare");
  await assert.rejects(helper.deleteSchedule("rare"), { kind: "not_found" });

  const [stopper, heard] = [new AbortController(), []];
  const served = helper.serveSchedules({
    model,
    signal: stopper.signal,
    onMessage: ({ type }) => heard.push(type),
  });
  t.after(() => stopper.abort());
  setEnv(t, { TEST_API_KEY: "a-later-key" });
  await helper.createSchedule({ id: "soon", prompt: "Soon", mode: "once", cron: "* * * * * *" });
  await until(() => heard.length === 2);
  stopper.abort();
  await served;
  assert.deepEqual(
    [heard, requests[1].headers.authorization],
    [["schedule_start", "schedule_result"], "Bearer a-later-key"],
  );
});

test("a variable is set without touching the others, and never read as two", async () => {
  const dir = put(agent(), { ".env": '\ufeffA=1\n# note\nPEM="x\nA=inside\n"\nexport A=2\nB=3' });
  const helper = openAgent({ dir });
  await helper.setVariable("A", "two # words");
  await helper.setVariable("B", null);
  await helper.setVariable("C", "4");
  assert.equal(read(dir, ".env"), '\ufeffA="two # words"\n# note\nPEM="x\nA=inside\n"\nC=4\n');
  assert.deepEqual(
    [statSync(join(dir, ".env")).mode & 0o777, git(dir, "status", "--porcelain")],
    [0o600, ""],
  );
  await assert.rejects(helper.setVariable("D=1\nE", "2"), { kind: "usage" });
});
