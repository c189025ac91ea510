import assert from "node:assert/strict";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { query, tool } from "@open-gitagent/gitagent";
import { skill } from "../support/files.mjs";
import {
  agent,
  CLI,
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
import { call, chunk, dialogue, say, serveModel } from "../support/model.mjs";
import { collect, contents, gate, journal, run, start } from "../support/run.mjs";

const file = (id) => `.gitagent/sessions/${id}.jsonl`;
const sessions = (dir, ...args) => gitagent(["sessions", ...args, "-d", dir]);
const listed = async (dir, ...args) => JSON.parse((await sessions(dir, "--json", ...args)).stdout);
const talk = (t, dir, prompt, options) =>
  run(t, [say(`Re ${prompt}`)], { dir, prompt, ...options });
const heard = async (t, dir, options) =>
  dialogue((await talk(t, dir, "Next", options)).requests[0]);
const refusal = async (t, options) => contents((await run(t, [], options)).messages, "error")[0];
const AFTER_ONE = ["user: One", "assistant: Re One", "user: Next"];

test("a resumed session keeps its id, text, images and signatures, and counts turns on", async (t) => {
  const extra_content = { google: { thought_signature: "S" } };
  const function_ = { name: "read", arguments: '{"path":"agent.yaml"}' };
  const tool_calls = [{ index: 0, id: "c", type: "function", function: function_, extra_content }];
  const signed = { events: [chunk({ tool_calls }), chunk({}, "tool_calls"), "[DONE]"] };
  const images = [{ data: "aGk=", mimeType: "image/png" }];
  const first = await run(t, [signed, say("a\u2028b\u0085")], {
    prompt: [{ type: "user", content: "Look", images }],
  });
  const { dir } = first;
  const id = first.q.sessionId();
  const script = [call("memory", { action: "append", content: "- tea" }), say("Done")];
  const { requests, q } = await run(t, script, { dir, resume: id });
  assert.equal(q.sessionId(), id);
  assert.deepEqual(requests[0].messages.slice(0, 4), first.requests[1].messages);
  assert.deepEqual(requests[0].messages[2].tool_calls[0].extra_content, extra_content);
  assert.match(requests[0].raw, /data:image\/png;base64,aGk=/);
  assert.deepEqual(dialogue(requests[0]).slice(3), ["assistant: a\u2028b\u0085", "user: Go"]);
  assert.match(git(dir, "log", "-1"), new RegExp(`Session: ${id}[\\s\\S]*Turn: 3`));
  assert.equal(journal(dir).filter(({ type }) => type === "prompt").length, 2);
});

test("continue takes the user's last session, and a fork leaves its source alone", async (t) => {
  const dir = agent({ "agents/aide.md": "---\nname: aide\ndescription: Aids\n---\nAid." });
  const fresh = await talk(t, dir, "Zero", { continue: true });
  assert.match(contents(fresh.messages, "warning")[0], /no earlier session/);
  await talk(t, dir, "One", { sessionId: "one" });
  const delegating = [call("delegate", { agent: "aide", task: "Aid" }), say("Aided"), say("Done")];
  await run(t, delegating, { dir, sessionId: "two" });
  const aide = (await listed(dir, "--all")).find(({ kind }) => kind === "sub_agent");
  await talk(t, dir, "Later", { resume: aide.id });
  await run(t, [], { dir, prompt: [] });
  assert.equal((await talk(t, dir, "On", { continue: true })).q.sessionId(), "two");

  const before = read(dir, file("one"));
  const fork = { resume: "one", forkSession: true, sessionId: "copy" };
  assert.deepEqual(await heard(t, dir, fork), AFTER_ONE);
  assert.deepEqual(await heard(t, dir, { resume: "one", persistSession: false }), AFTER_ONE);
  await run(t, [], { dir, prompt: [], resume: "one" });
  assert.equal(read(dir, file("one")), before);
  assert.equal((await heard(t, dir, { resume: "copy" })).length, 5);
  assert.deepEqual(
    (await listed(dir)).map(({ title, forkedFrom }) => [title, forkedFrom]),
    [
      ["One", "one"],
      ["Go", null],
      ["One", null],
      ["Zero", null],
    ],
  );
});

test("continue passes over the sessions of workflows and schedules", async (t) => {
  const dir = agent({
    "workflows/w.md": "Tidy up.",
    "schedules/s.yaml": 'id: s\nprompt: Report\ncron: "0 9 * * *"',
  });
  await talk(t, dir, "Mine", { sessionId: "mine" });
  const { model } = await serveModel(t, () => say("Done"));
  await gitagent(["workflow", "run", "w", "-m", model], { cwd: dir });
  await gitagent(["schedule", "run", "s", "-m", model], { cwd: dir });
  assert.deepEqual(
    (await listed(dir, "--all")).map(({ kind }) => kind),
    ["schedule", "workflow", "user"],
  );
  assert.equal((await talk(t, dir, "On", { continue: true })).q.sessionId(), "mine");
});

test("the flags resume, continue and fork, and the commands list and show", async (t) => {
  const dir = agent();
  const { model, requests } = await serveModel(t, () => say("Hi\x1b[2J"));
  const ask = (...args) => gitagent(["-d", dir, "-m", model, ...args]);
  await ask("One");
  const [{ id }] = await listed(dir);
  await ask("--continue", "Two");
  await ask("--resume", id.slice(0, 8), "--fork", "Three");
  assert.equal(dialogue(requests[2]).length, 5);
  assert.equal((await ask("--fork", "x")).code, 2);
  assert.equal((await ask("--continue", "--resume", id, "x")).code, 2);
  assert.match(
    (await sessions(dir)).stdout,
    new RegExp(`\n${id}  [\\d-]+ [\\d:]+  \\d+ KB  One\n$`),
  );
  assert.match(
    (await sessions(dir, "show", id)).stdout,
    /Turns: 2\n[\s\S]*\[1\] One\n.*\n\n\[2\] Two/,
  );
  const shown = await listed(dir, "show", id);
  assert.deepEqual([shown.turns, shown.entries.at(-1).type], [2, "end"]);
});

test("a skill's prompt is shown as it was typed, and stored as it was sent", async (t) => {
  const dir = agent(skill("report"));
  await talk(t, dir, "/skill:report for May", { sessionId: "s" });
  assert.match((await sessions(dir, "show", "s")).stdout, /\n\[1\] \/skill:report for May\n/);
  const prompt = (await listed(dir, "show", "s")).entries.find(({ type }) => type === "prompt");
  assert.equal(prompt.typed, "/skill:report for May");
  assert.match(prompt.content, /^<skill name="report"/);
});

test("an unknown or ambiguous id, or options at odds, are refused by name", async (t) => {
  const dir = agent();
  for (const sessionId of ["ab1", "ab2", "../a b"]) await talk(t, dir, "One", { sessionId });
  for (const [options, message] of [
    [{ resume: "zz" }, /no session "zz"/],
    [{ resume: "" }, /id is empty/],
    [{ resume: "ab" }, /no session "ab"/],
    [{ resume: "ab1", continue: true }, /mutually exclusive/],
    [{ resume: "ab1", sessionId: "other" }, /forkSession/],
    [{ forkSession: true }, /needs resume or continue/],
  ]) {
    assert.match(await refusal(t, { dir, ...options }), message);
  }
  assert.match((await sessions(dir, "show", "ab")).stderr, /2 sessions' ids, such as ab1, ab2/);
  assert.equal(list(dir, ".gitagent/sessions").length, 3);
  assert.deepEqual(await heard(t, dir, { resume: "../a b" }), AFTER_ONE);
});

test("a running session has one writer, and can be forked", async (t) => {
  const [entered, release] = [gate(), gate()];
  const wait = tool("wait", "Waits", {}, () => {
    entered.open();
    return release;
  });
  const { dir, q } = await start(t, [call("wait"), say("Done")], { tools: [wait], sessionId: "s" });
  await entered;
  assert.match(await refusal(t, { dir, resume: "s" }), /running elsewhere/);
  assert.match((await gitagent(["rewind", "s", "1", "-y", "-d", dir])).stderr, /running elsewhere/);
  assert.equal((await listed(dir))[0].running, true);
  assert.match((await heard(t, dir, { resume: "s", forkSession: true }))[2], /may or may not/);
  release.open("Waited");
  await collect(q);
  assert.equal((await heard(t, dir, { resume: "s" }))[2], "tool: Waited");
});

test("a call that a kill cut off is reported, not run again, and can be rewound", async (t) => {
  const dir = agent({ "log.txt": "" });
  const { model } = await serveModel(t, [call("cli", { command: "echo ran >>log.txt; sleep 60" })]);
  const running = gitagent(["-d", dir, "-m", model, "Go"]);
  await until(() => read(dir, "log.txt"));
  running.child.kill("SIGKILL");
  await running;
  const [{ id }] = await listed(dir);
  assert.match((await heard(t, dir, { continue: true }))[2], /^tool: The session ended before/);
  assert.equal(read(dir, "log.txt"), "ran\n");
  put(dir, { "later.txt": "mine" });
  const { stdout } = await gitagent(["rewind", id, "1", "-y", "-d", dir]);
  assert.match(stdout, /while a command ran.*\n +restore +log\.txt\n/);
  assert.deepEqual([read(dir, "log.txt"), read(dir, "later.txt")], ["", "mine"]);
});

test("a torn end is dropped, and a file that is no journal of ours is named and left alone", async (t) => {
  const dir = agent();
  await talk(t, dir, "One", { sessionId: "s" });
  const whole = read(dir, file("s"));
  const saved = [
    `${whole}{"id":9,"par`,
    whole.trimEnd(),
    `\ufeff${whole.replaceAll("\n", "\r\n")}`,
  ];
  for (const text of saved) {
    put(dir, { [file("s")]: text });
    assert.deepEqual(await heard(t, dir, { resume: "s" }), AFTER_ONE);
    assert.equal((await heard(t, dir, { resume: "s" })).length, 5);
  }
  for (const [text, message] of [
    [`oops\n${whole}`, /s\.jsonl: line 1 is damaged/],
    [whole.replace(/"version":\d+/, '"version":99').replace('"user"', '"new"'), /needs a newer/],
  ]) {
    put(dir, { [file("s")]: text });
    assert.match(await refusal(t, { dir, resume: "s" }), message);
    assert.match(await refusal(t, { dir, continue: true }), message);
    assert.equal(read(dir, file("s")), text);
  }
});

test("the list reads a journal only as far as its first prompt", async (t) => {
  const dir = agent();
  await talk(t, dir, "One", { sessionId: "s" });
  appendFileSync(join(dir, file("s")), "oops\n");
  put(dir, { [file("bad")]: "oops\n", [file("empty")]: "" });
  const { stdout, stderr } = await sessions(dir);
  assert.match(stdout, /\ns +.* One\n$/);
  assert.match(stderr, /^Warning: .*bad\.jsonl: line 1 is damaged.*\nIn all 1 session,.*\n$/);
});

test("a journal of format 1 resumes, and says from where on it is newer", async (t) => {
  const old = read(ROOT, "__test__/fixtures/journal-1.jsonl");
  const dir = put(agent(), { [file("s")]: old });
  assert.deepEqual((await heard(t, dir, { continue: true })).slice(-2), [
    "user: Two",
    "user: Next",
  ]);
  assert.ok(read(dir, file("s")).startsWith(old));
  assert.deepEqual([journal(dir)[17].type, journal(dir)[17].version], ["session", 4]);
});

const LINUX = { skip: process.platform !== "linux" };
test(
  "a journal that the disk refuses warns, and catches up once there is room",
  LINUX,
  async (t) => {
    const dir = agent();
    const long = "x".repeat(200_000);
    const limit = (size) => launch("prlimit", ["--pid", running.child.pid, `--fsize=${size}:`]);
    const { model } = await serveModel(t, [
      () => limit(100_000).then(() => call("read", { path: "agent.yaml", long })),
      () => limit("unlimited").then(() => say("Done")),
    ]);
    const running = launch(process.execPath, [CLI, "-d", dir, "-m", model, "Go"]);
    const { code, stderr } = await running;
    assert.equal(code, 0);
    assert.equal(stderr.match(/The journal cannot be written: EFBIG/g).length, 1);
    assert.deepEqual(
      journal(dir).map(({ type }) => type),
      ["session", "agent", "prompt", "setup", "reply", "started", "result", "reply", "end"],
    );
  },
);

function clones(under = "") {
  const remote = folder();
  git(remote, "clone", "-q", "--bare", agent({ "sub/agent.yaml": "name: sub\n" }), ".");
  const clone = () => {
    const dir = folder();
    git(dir, "clone", "-q", remote, ".");
    return join(dir, under);
  };
  return [clone(), clone(), remote];
}

test("a session travels there and back, and touches no branch or index", async (t) => {
  const [here, there, remote] = clones("sub");
  await talk(t, here, "One", { sessionId: "trip" });
  git(put(here, { "staged.txt": "x" }), "add", "staged.txt");
  const state = (dir) => [git(dir, "for-each-ref"), git(dir, "status", "--porcelain")];
  const before = [state(here), state(there)];
  assert.match((await sessions(there, "pull", "tr")).stderr, /origin has no session "tr"/);
  assert.equal((await sessions(here, "push", "tr")).stdout, "Pushed trip to origin.\n");
  assert.equal((await listed(here, "push", "tr")).copied, false);
  assert.equal(
    git(remote, "ls-tree", "--name-only", "refs/gitagent/sessions/v1/trip"),
    "journal.jsonl",
  );
  assert.equal((await listed(there, "pull", "tr")).copied, true);
  assert.deepEqual(await heard(t, there, { continue: true }), AFTER_ONE);
  assert.equal((await listed(there, "pull", "tr")).copied, false);
  await sessions(there, "push", "trip");
  await sessions(here, "pull", "trip");
  assert.equal(read(here, file("trip")), read(there, file("trip")));
  assert.deepEqual([state(here), state(there)], before);
  assert.match((await sessions(here, "push", "tr", "--remote", "no")).stderr, /no remote "no"/);

  await talk(t, here, "Left", { resume: "trip" });
  await talk(t, there, "Right", { resume: "trip" });
  await sessions(there, "push", "trip");
  const copies = () => [read(here, file("trip")), git(remote, "for-each-ref")];
  const kept = copies();
  for (const action of ["push", "pull"]) {
    assert.match((await sessions(here, action, "trip")).stderr, /neither copy was changed/);
  }
  assert.deepEqual(copies(), kept);
});

test("a pulled journal that is damaged, or is another session's, is not stored", async (t) => {
  const [here, there] = clones();
  await talk(t, here, "One", { sessionId: "real" });
  for (const [text, message] of [
    ["oops\n", /line 1 is damaged/],
    [read(here, file("real")), /holds another session/],
    [Buffer.from([0xff, 10]), /not whole lines of text/],
  ]) {
    writeFileSync(join(here, "journal.jsonl"), text);
    git(here, "add", "journal.jsonl");
    git(here, "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-qm", "x");
    git(here, "push", "-q", "origin", "HEAD:refs/gitagent/sessions/v1/fake");
    assert.match((await sessions(there, "pull", "fake")).stderr, message);
  }
  assert.deepEqual(await listed(there, "--all"), []);
});

test("the journal names the agent's commit, however git stores HEAD", async (t) => {
  const layouts = [
    [],
    ["pack-refs", "--all"],
    ["checkout", "-q", "--detach"],
    ["checkout", "-qb", "a/b"],
  ];
  for (const command of layouts) {
    const dir = agent();
    if (command.length > 0) git(dir, ...command);
    await talk(t, dir, "One");
    const commits = journal(dir).flatMap(({ commit }) => commit ?? []);
    assert.deepEqual(commits, [git(dir, "rev-parse", "HEAD").trim()], command.join(" "));
  }
});

test("sessions in quick succession are listed in their order", async (t) => {
  const [dir, { model }] = [agent(), await serveModel(t, () => say("Yes"))];
  const titles = Array.from({ length: 20 }, (_, index) => `Prompt ${index}`);
  for (const prompt of titles) await collect(query({ prompt, dir, model }));
  assert.deepEqual(
    (await listed(dir)).map(({ title }) => title),
    titles.reverse(),
  );
});
