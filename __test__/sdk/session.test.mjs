import assert from "node:assert/strict";
import { test } from "node:test";
import { openSession } from "@open-gitagent/gitagent";
import { agent, folder, put, read, setEnv, until } from "../support/machine.mjs";
import { call, dialogue, refuse, say, serveModel, stall, using } from "../support/model.mjs";
import { collect, outline, run, start } from "../support/run.mjs";

async function open(t, script, options) {
  const [server, dir] = [await serveModel(t, script), agent({ "a.txt": "one\n" })];
  const session = await openSession({ dir, model: server.model, ...options });
  t.after(session.abort);
  return { ...server, dir, session };
}

test("commands run in order, and an interrupt stops only the one that runs", async (t) => {
  const { session, requests } = await open(t, [stall("Half"), say("Two"), say("Three")]);
  const done = [session.prompt("1"), session.prompt("2"), session.clear(), session.prompt("3")];
  const closed = session.close();
  await until(() => requests.length === 1);
  session.interrupt();
  assert.deepEqual(await Promise.all(done), ["interrupted", "answered", undefined, "answered"]);
  await closed;
  assert.deepEqual(dialogue(requests[2]), ["user: 3"]);
  assert.equal(outline(await collect(session)).at(-1), "session_end");
  await assert.rejects(session.prompt("4"), { kind: "aborted", message: "The session has ended" });
});

test("a rewind is planned, and refused once the plan has changed", async (t) => {
  const write = (path) => call("write", { path, content: "two\n" });
  const { session, dir } = await open(t, [write("a.txt"), write("b.txt"), say("Done")]);
  await session.prompt("Change them");
  assert.deepEqual(await session.prompts(), ["Change them"]);
  assert.match(await session.diff(), /-one\n\+two/);
  const stale = await session.planRewind({ prompt: 1 });
  assert.deepEqual(
    stale.files.map(({ path, action }) => `${action} ${path}`),
    ["restore a.txt", "delete b.txt"],
  );
  put(dir, { "b.txt": "mine\n" });
  await assert.rejects(session.rewind(stale), { kind: "conflict" });
  await session.rewind(await session.planRewind({ prompt: 1 }));
  assert.deepEqual([read(dir, "a.txt"), read(dir, "b.txt")], ["one\n", "mine\n"]);
});

test("a command that is refused or malformed leaves the session usable", async (t) => {
  const { session } = await open(t, []);
  await assert.rejects(session.setModel("nobody"), /nobody/);
  await assert.rejects(session.planRewind("first"), { kind: "usage" });
  const { model } = await serveModel(t, [say("Other")], "test:other");
  assert.equal(await session.setModel(model), "test:other");
  assert.equal(await session.prompt("Go"), "answered");
  assert.deepEqual(Object.keys(session.costs().modelUsage), ["test:other"]);
});

test("a session that cannot open rejects with the kind", async () => {
  await assert.rejects(openSession({ dir: folder() }), { kind: "not_found" });
  await assert.rejects(openSession({ maxTurns: "x" }), { kind: "usage" });
  await assert.rejects(openSession({ prompt: "Go" }), { kind: "usage" });
});

test("an error says what kind it is", async (t) => {
  const busy = refuse(503, "Busy", { "retry-after-ms": "1" });
  for (const [reply, kind, options] of [
    [refuse(401, "Bad key"), "auth"],
    [busy, "unavailable"],
    [refuse(400, "No"), "model_refused"],
    [say(""), "no_answer"],
    [call("read", { path: "agent.yaml" }), "turn_limit", { maxTurns: 1 }],
  ]) {
    const { messages } = await run(t, () => reply, options);
    assert.equal(messages.find(({ subtype }) => subtype === "error").errorKind, kind);
  }
});

test("a reader gets a call's tool_use before canUseTool is asked about it", async (t) => {
  const order = [];
  const canUseTool = () => order.push("asked") && { behavior: "deny" };
  const { q } = await start(t, [call("cli", { command: "touch a" }), say("Done")], { canUseTool });
  for await (const { type } of q) {
    if (type === "tool_use") order.push(type);
    // While this thread is held, the engine's next events gather in one batch.
    if (type === "assistant") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  }
  assert.deepEqual(order, ["tool_use", "asked"]);
});

test("a summary is asked for with the session's sampling, and without its output limit", async (t) => {
  const constraints = { temperature: 0, maxTokens: 77 };
  const { session, requests } = await open(t, () => say("word ".repeat(2_000)), { constraints });
  for (const text of ["One", "Two", "Three"]) await session.prompt(text);
  assert.equal(await session.compact(), true);
  const summary = requests.at(-1);
  assert.match(summary.raw, /Summarise this transcript/);
  assert.equal(summary.temperature, 0);
  assert.doesNotMatch(summary.raw, /tokens":77/);
});

test("a session lists and stops its jobs, reports progress, and says how full it is", async (t) => {
  const { model } = await serveModel(t, [
    call("cli", { command: "sleep 600", background: true }),
    call("cli", { command: "echo first; while [ ! -e go ]; do sleep 0.05; done" }),
    using(say("Done"), 900, 100),
  ]);
  const [dir, lines] = [agent(), []];
  const onToolProgress = ({ text }) => lines.push(text) && put(dir, { go: "" });
  const session = await openSession({ dir, model, onToolProgress });
  t.after(() => session.close());
  await session.prompt("Go");
  assert.deepEqual([lines, session.context().tokens], [["first"], 1000]);
  assert.deepEqual(session.jobs(), [{ id: 1, command: "sleep 600", ending: null }]);
  session.stopJob(1);
  await until(() => session.jobs()[0].ending === "stopped");
});

test("always holds for that call in that workspace, until it is forgotten", async (t) => {
  setEnv(t, { HOME: folder() });
  const touch = () => [call("cli", { command: "touch a" }), say("Done")];
  const { model } = await serveModel(t, [...touch(), ...touch(), ...touch()]);
  const offered = [];
  const session = await openSession({
    dir: agent(),
    model,
    permissions: { mode: "default" },
    askAbout: "required",
    canUseTool: (_, __, { always }) => offered.push(always) && { behavior: "allow", always: true },
  });
  t.after(() => session.close());
  await session.prompt("One");
  await session.prompt("Two");
  assert.deepEqual(
    [offered, (await session.permissions()).always],
    [["cli(touch a)"], ["cli(touch a)"]],
  );
  await session.forgetApprovals();
  await session.prompt("Three");
  assert.equal(offered.length, 2);
});

test("dropPrompts takes back the conversation and no file", async (t) => {
  const script = [say("A"), call("write", { path: "f", content: "x" }), say("B"), say("C")];
  const { model, requests } = await serveModel(t, script);
  const dir = agent();
  const session = await openSession({ dir, model });
  t.after(() => session.close());
  for (const prompt of ["One", "Two"]) await session.prompt(prompt);
  await assert.rejects(session.dropPrompts(3), { kind: "not_found" });
  await session.dropPrompts(2);
  await session.prompt("Other");
  assert.deepEqual(dialogue(requests[3]), ["user: One", "assistant: A", "user: Other"]);
  assert.equal(read(dir, "f"), "x");
});
