// Stored sessions and the audit log after a power cut, a wrong clock, a deletion or an id used twice.

import assert from "node:assert/strict";
import { rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { daysAhead, NEEDS_CLOCK } from "../support/clock.mjs";
import { manifest } from "../support/files.mjs";
import { agent, gitagent, list, put, read } from "../support/machine.mjs";
import { call, dialogue, say, serveModel, stall } from "../support/model.mjs";
import { generator } from "../support/random.mjs";
import { collect, contents, prompts, run, start } from "../support/run.mjs";

const file = (id) => `.gitagent/sessions/${id}.jsonl`;
const sessions = (dir, ...args) => gitagent(["sessions", ...args, "-d", dir]);
const talk = (t, dir, prompt, options) =>
  run(t, [say(`Re ${prompt}`)], { dir, prompt, ...options });
const NULS = "\0".repeat(400);
const BOTH = ["user: One", "assistant: Re One", "user: Two", "assistant: Re Two", "user: Next"];

async function command(t, dir, args, env) {
  const { model, requests } = await serveModel(t, () => say("Fine"));
  return { ...(await gitagent(["-d", dir, "-m", model, ...args], { env })), requests };
}

async function twoPrompts(t) {
  const options = { prompt: prompts("One", "Two"), sessionId: "s" };
  const { dir } = await run(t, [say("Re One"), say("Re Two")], options);
  return { dir, whole: read(dir, file("s")) };
}

test("damage between the entries of a journal costs none of them, and is warned of", async (t) => {
  const { dir, whole } = await twoPrompts(t);
  const at = whole.lastIndexOf("\n", whole.indexOf('"Two"'));
  const between = (text) => whole.slice(0, at) + text + whole.slice(at + 1);
  for (const text of [
    between(`\n${NULS}\n`),
    between(`${NULS}\n`),
    between(`\n${NULS}`),
    between(NULS),
    between("\noops\n"),
    between('\n{"id":4,"parent":99,"time":"","type":"rewind","from":1}\n'),
    `${NULS}${whole.slice(20)}`,
    whole + whole,
  ]) {
    put(dir, { [file("s")]: text });
    const { requests, messages } = await talk(t, dir, "Next", { continue: true });
    assert.deepEqual(dialogue(requests[0]), BOTH);
    assert.match(contents(messages, "warning").join(), /s\.jsonl: .*lines? .*damaged/);
    assert.ok(read(dir, file("s")).startsWith(text));
    const again = await talk(t, dir, "Last", { resume: "s" });
    assert.equal(dialogue(again.requests[0]).length, 7);
  }
});

test("NULs after a journal's last entry are dropped", async (t) => {
  const { dir, whole } = await twoPrompts(t);
  for (const text of [whole + NULS, whole.trimEnd() + NULS]) {
    put(dir, { [file("s")]: text });
    const { requests, messages } = await talk(t, dir, "Next", { continue: true });
    assert.deepEqual([dialogue(requests[0]), contents(messages, "warning")], [BOTH, []]);
    assert.ok(read(dir, file("s")).startsWith(whole));
  }
});

test("NULs in place of any part of a journal cost only the entries that they touch", async (t) => {
  const names = ["One", "Two", "Three"];
  const script = names.flatMap((name) => [call("glob", { pattern: "*" }), say(`Re ${name}`)]);
  const { dir } = await run(t, script, { prompt: prompts(...names), sessionId: "s" });
  const [whole, random] = [read(dir, file("s")), generator(7)];
  for (let round = 0; round < 30; round++) {
    const from = random.below(whole.length - 700);
    const to = from + 1 + random.below(600);
    const text = whole.slice(0, from) + "\0".repeat(to - from) + whole.slice(to);
    put(dir, { [file("s")]: text });
    const [{ messages }] = (await talk(t, dir, "Next", { resume: "s" })).requests;

    const survivors = whole.split("\n").filter((line) => line && text.includes(line));
    const said = survivors
      .map(JSON.parse)
      .map((it) => (it.type === "prompt" ? it.content : it.parts?.[0].text));
    const sent = messages
      .map(({ content }) => content)
      .filter((it) => /^(Re )?(One|Two|Three)$/.test(it));
    assert.deepEqual(sent, said.filter(Boolean), `${from} to ${to}`);
    const roles = messages.map(({ role, tool_calls }) => (tool_calls ? "call" : role)).join(" ");
    assert.match(
      roles,
      /^system( user)+(( call tool| user)*( assistant user)?)*$/,
      `${from} to ${to}`,
    );
  }
});

test("the SDK takes an id whole, and the command takes its start", async (t) => {
  const dir = agent();
  await talk(t, dir, "Mine", { sessionId: "user-12" });
  for (const resume of ["user-1", "USER-12", "user-12 ", "user"]) {
    const { messages } = await run(t, [], { dir, resume });
    assert.match(contents(messages, "error")[0], /^There is no session/);
  }
  const { requests } = await command(t, dir, ["--resume", "USER-1", "Next"]);
  assert.deepEqual(dialogue(requests[0]), ["user: Mine", "assistant: Re Mine", "user: Next"]);
});

test("a sessionId that is used again starts a new session, and warns of resume", async (t) => {
  const dir = agent();
  const warningsOf = async (sessionId) => {
    const { messages, requests } = await talk(t, dir, "Hi", { sessionId });
    assert.deepEqual(dialogue(requests[0]), ["user: Hi"]);
    return contents(messages, "warning");
  };
  assert.deepEqual([await warningsOf("a/b"), await warningsOf("a_b")], [[], []]);
  assert.match((await warningsOf("a/b")).join(), /"a\/b" already.*pass resume/);
});

test("--continue takes the session that ran last, whatever the files' times say", async (t) => {
  const dir = agent();
  const dated = async (prompt, days) => {
    await talk(t, dir, prompt, { sessionId: prompt });
    const time = new Date(Date.now() + days * 864e5);
    utimesSync(join(dir, file(prompt)), time, time);
    const { requests } = await talk(t, dir, "Next", { continue: true, persistSession: false });
    assert.equal(dialogue(requests[0])[0], `user: ${prompt}`);
  };
  await dated("Ahead", 400);
  await dated("Now", 0);
  await dated("Behind", -400);
  const listed = JSON.parse((await sessions(dir, "--json")).stdout);
  assert.deepEqual(
    listed.map(({ id }) => id),
    ["Behind", "Now", "Ahead"],
  );
});

const AUDITED = manifest(
  "compliance: { recordkeeping: { audit_logging: true, retention_days: 365 } }\n",
);

test("runs on a clock that is far ahead prune no audit record", NEEDS_CLOCK, async (t) => {
  const dir = agent(AUDITED);
  await command(t, dir, ["One"], daysAhead(-3));
  await command(t, dir, ["Two"]);
  const before = read(dir, ".gitagent/audit.jsonl");
  for (const days of [400, 400, 0]) {
    assert.equal((await command(t, dir, ["Three"], daysAhead(days))).code, 0);
    assert.ok(read(dir, ".gitagent/audit.jsonl").startsWith(before));
  }
});

test("audit records go once the clock has stood by their age for a day", NEEDS_CLOCK, async (t) => {
  const dir = agent(AUDITED);
  for (const days of [0, 400, 402]) await command(t, dir, ["Go"], daysAhead(days));
  const { pruned, records, ok } = JSON.parse(
    (await gitagent(["audit", "verify", "--json", "-d", dir])).stdout,
  );
  assert.deepEqual({ pruned, records, ok }, { pruned: 3, records: 6, ok: true });
});

for (const gone of [["audit.jsonl"], ["audit.jsonl", "audit.anchor"], ["."]]) {
  test(`a run fails when ${gone.join(" and ")} of its state is deleted, and verify says so`, async (t) => {
    const dir = agent(AUDITED);
    const { model } = await serveModel(t, () => {
      for (const name of gone) rmSync(join(dir, ".gitagent", name), { recursive: true });
      return call("write", { path: "unrecorded", content: "" });
    });
    const { code, stderr } = await gitagent(["-d", dir, "-m", model, "Go"]);
    assert.equal(code, 1);
    assert.match(stderr, /earlier records were removed from audit\.jsonl/);
    assert.ok(!list(dir).includes("unrecorded"));
    await command(t, dir, ["Later"]);
    const verified = await gitagent(["audit", "verify", "-d", dir]);
    assert.equal(verified.code, 1);
    assert.match(verified.stderr, /record 1 was removed/);
  });
}

test("sessions shows their size, and deletes those past an age only when told to", async (t) => {
  const dir = agent({ "agents/aide.md": "Helps.\n" });
  const delegating = [
    call("delegate", { agent: "aide", task: "Help" }),
    say("Helped"),
    say("Done"),
  ];
  await run(t, delegating, { dir, sessionId: "old" });
  await talk(t, dir, "x".repeat(2_000_000), { sessionId: "new" });
  const running = await start(t, [stall("Hm")], { dir, sessionId: "running" });
  while ((await running.q.next()).value.type !== "delta");
  const long = new Date(Date.now() - 100 * 864e5);
  for (const id of ["old", "running"]) utimesSync(join(dir, file(id)), long, long);

  const { stdout, stderr } = await sessions(dir);
  assert.match(stdout, /SIZE.*\nnew +\S+ \S+ +4\.0 MB +x.*\nold +\S+ \S+ +\d+ KB /s);
  assert.match(stderr, /In all 3 sessions, 4\.0 MB/);
  assert.match(
    (await sessions(dir, "delete", "--older-than", "90d")).stderr,
    /To delete 2 sessions, \d+ KB, add --yes/,
  );
  for (const age of ["6m", "90", "-1d", "soon"]) {
    assert.equal((await sessions(dir, "delete", `--older-than=${age}`, "--yes")).code, 2, age);
  }
  assert.match((await sessions(dir, "delete", "running", "--yes")).stderr, /is running/);
  assert.equal(list(dir, ".gitagent/sessions").length, 4);

  assert.match(
    (await sessions(dir, "delete", "--older-than", "12W", "--yes")).stdout,
    /^Deleted 2 sessions/,
  );
  assert.deepEqual(list(dir, ".gitagent/sessions"), ["new.jsonl", "running.jsonl"]);
  const deleted = JSON.parse((await sessions(dir, "delete", "ne", "--yes", "--json")).stdout);
  assert.deepEqual(
    deleted.map(({ id }) => id),
    ["new"],
  );
  running.q.abort();
  await collect(running.q);
});
