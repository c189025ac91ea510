// How a run stops, and what it leaves behind in the process and on the machine.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { tool } from "@open-gitagent/gitagent";
import { agent, isRunning, launch, list, program, ROOT, read, until } from "../support/machine.mjs";
import { call, calls, say, serveModel, stall } from "../support/model.mjs";
import { collect, contents, gate, journal, outline, run, start } from "../support/run.mjs";

const HAS_SETSID = process.platform === "linux";
/** Starts a child, and one that leaves the process group, and writes both ids to `pids`. */
const SPAWN = `sleep 300 & a=$!; ${HAS_SETSID ? "setsid" : ""} sleep 300 & echo $a $! > pids.new; mv pids.new pids`;

async function spawned(dir) {
  await until(() => existsSync(join(dir, "pids")));
  return read(dir, "pids").trim().split(" ");
}

const allDie = (pids) => until(() => !pids.some(isRunning));

test("abort during a stream ends the reply with its text so far, and hangs up", async (t) => {
  const { q, requests } = await start(t, [stall("Half")]);
  for await (const message of q) if (message.type === "delta") q.abort();
  assert.deepEqual(outline(q.messages()), ["session_start", "assistant:aborted", "session_end"]);
  assert.deepEqual(contents(q.messages(), "assistant"), ["Half"]);
  await requests[0].closed;
});

test("abort reaches a handler's signal at once, and later calls do not start", async (t) => {
  const [started, abortController] = [gate(), new AbortController()];
  const tools = [tool("hangs", "", {}, (_, signal) => new Promise(() => started.open(signal)))];
  const { q, dir } = await start(t, [calls(["hangs"], ["write", { path: "f", content: "x" }])], {
    tools,
    abortController,
  });
  const signal = await started;
  abortController.abort();
  assert.equal(signal.aborted, true);
  const messages = await collect(q);
  assert.deepEqual(contents(messages, "tool_result"), ["Operation aborted", "Operation aborted"]);
  assert.equal(outline(messages).at(-1), "session_end");
  assert.equal(list(dir).includes("f"), false);
});

for (const allows of [true, false]) {
  test(`abort wins over a pending preToolUse that ${allows ? "then allows" : "never answers"}`, async (t) => {
    const [asked, verdict] = [gate(), gate()];
    const script = [
      calls(["write", { path: "f", content: "x" }], ["write", { path: "g", content: "x" }]),
    ];
    const { q, dir } = await start(t, script, {
      hooks: { preToolUse: () => asked.open() ?? verdict },
    });
    await asked;
    q.abort();
    if (allows) verdict.open({ action: "allow" });
    await collect(q);
    assert.deepEqual(list(dir), [".git", ".gitagent", "agent.yaml"]);
    assert.deepEqual(
      journal(dir)
        .filter(({ type }) => type === "result")
        .map(({ isError }) => isError),
      [true, true],
    );
  });
}

test("abort before the first request makes none", async (t) => {
  const abortController = new AbortController();
  abortController.abort();
  assert.deepEqual(outline((await run(t, [], { abortController })).messages), [
    "session_start",
    "session_end",
  ]);
  for (const name of ["onSessionStart", "preQuery"]) {
    const asked = gate();
    const { q, requests } = await start(t, [], {
      hooks: { [name]: () => new Promise(() => asked.open()) },
    });
    await asked;
    q.abort();
    assert.deepEqual(outline(await collect(q)), ["session_start", "session_end"]);
    assert.equal(requests.length, 0);
  }
});

test("abort ends a conversation that waits for its next prompt", async (t) => {
  const waiting = gate();
  async function* prompt() {
    yield { type: "user", content: "one" };
    await new Promise(() => waiting.open());
  }
  const { q } = await start(t, [say("A")], { prompt: prompt() });
  await waiting;
  q.abort();
  assert.equal(outline(await collect(q)).at(-1), "session_end");
});

test("leaving the loop stops the run and all that its command started", async (t) => {
  const { q, dir, requests } = await start(t, [call("cli", { command: `${SPAWN}; wait` })]);
  for await (const message of q) {
    if (message.type === "tool_use" && (await spawned(dir))) break;
  }
  await allDie(await spawned(dir));
  assert.equal(outline(q.messages()).at(-1), "session_end");
  assert.equal(requests.length, 1);
});

test("return() and throw() act behind a pending next()", async (t) => {
  for (const leave of [
    async (q) => assert.deepEqual(await q.return("bye"), { value: "bye", done: true }),
    (q) => assert.rejects(q.throw(new Error("Mine")), { message: "Mine" }),
  ]) {
    const { q, requests } = await start(t, [stall("x")]);
    while ((await q.next()).value.type !== "delta");
    const pending = q.next();
    await leave(q);
    assert.equal((await pending).value.stopReason, "aborted");
    assert.equal((await q.next()).done, true);
    await requests[0].closed;
  }
});

test("a timeout kills the whole tree", async (t) => {
  const check = async () => allDie(await spawned(dir)).then(() => say("Done"));
  const dir = agent();
  const { results } = await run(
    t,
    [call("cli", { command: `${SPAWN}; echo up; wait; echo late`, timeout: 1.5 }), check],
    { dir },
  );
  assert.equal(results[0].content, "Command timed out after 1.5 seconds\nup\n");
});

test("a background process does not hold up its call, and lives until the session ends", async (t) => {
  const dir = agent();
  let alive;
  const check = async () => {
    alive = (await spawned(dir)).map(isRunning);
    return call("cli", { command: "(while :; do echo noise >&2; done) & echo $! > noisy" });
  };
  const { results } = await run(
    t,
    [call("cli", { command: `${SPAWN}; echo up` }), check, say("Done")],
    { dir },
  );
  assert.deepEqual(
    [results[0].content, results[0].isError, results[1].isError],
    ["up\n", false, false],
  );
  assert.deepEqual(alive, [true, true]);
  await allDie([...(await spawned(dir)), read(dir, "noisy")]);
});

for (const signal of ["SIGINT", "SIGKILL"]) {
  test(`children die with a host that gets ${signal}`, async (t) => {
    const { model } = await serveModel(t, [call("cli", { command: `${SPAWN}; wait` })]);
    const dir = agent();
    const host = program(`sdk.query(${JSON.stringify({ prompt: "Go", dir, model })})`);
    const pids = await spawned(dir);
    host.child.kill(signal);
    assert.equal((await host).signal, signal);
    await allDie(pids);
  });
}

test("the process stays alive for a query that nobody reads, then exits by itself", async (t) => {
  const { model, requests } = await serveModel(t, [
    call("cli", { command: "sleep 300 &" }),
    say("Done"),
  ]);
  const ended = await program(
    `sdk.query(${JSON.stringify({ prompt: "Go", dir: agent(), model })})`,
  );
  assert.deepEqual(ended, { code: 0, signal: null, stdout: "", stderr: "" });
  assert.equal(requests.length, 2);
});

test("importing the package starts no thread", { skip: process.platform !== "linux" }, async () => {
  const count = `console.log(require("fs").readdirSync("/proc/self/task").filter((id) => /gitagent|tokio/.test(require("fs").readFileSync("/proc/self/task/" + id + "/comm"))).length)`;
  assert.equal((await program(count)).stdout, "0\n");
});

function inWorker(options, handler) {
  const source = `const { parentPort, workerData } = require("node:worker_threads");
    const sdk = require(${JSON.stringify(ROOT)});
    const tools = [sdk.tool("here", "", {}, ${handler})];
    (async () => {
      for await (const m of sdk.query({ ...workerData, tools })) if (m.type === "tool_result") parentPort.postMessage(m.content);
    })();`;
  return new Worker(source, {
    eval: true,
    workerData: { prompt: "Go", ...options },
    env: { ...process.env, PLACE: "worker" },
  });
}

test("a query runs in a worker, with the worker's environment", async (t) => {
  const { model } = await serveModel(t, [
    calls(["here"], ["cli", { command: "echo $PLACE" }]),
    say("Done"),
  ]);
  const [worker, heard] = [inWorker({ dir: agent(), model }, `() => "from JS"`), []];
  worker.on("message", (text) => heard.push(text));
  assert.deepEqual(await once(worker, "exit"), [0]);
  assert.deepEqual(heard, ["from JS", "worker\n"]);
});

test("terminating a worker in mid-call stops its session", async (t) => {
  const { model } = await serveModel(t, [calls(["cli", { command: SPAWN }], ["here"])]);
  const dir = agent();
  const worker = inWorker(
    { dir, model },
    `() => new Promise(() => parentPort.postMessage("waiting"))`,
  );
  await once(worker, "message");
  await worker.terminate();
  await allDie(await spawned(dir));
});

test("a child that left its group dies with a session that is out of descriptors", {
  skip: process.platform !== "linux",
}, async (t) => {
  const dir = agent();
  const command =
    "setsid sleep 600 >/dev/null 2>&1 & echo $! > pid; until [ $(ps -o sid= -p $!) = $! ]; do :; done";
  const { model } = await serveModel(t, [call("cli", { command }), call("hog")]);
  const source = `
    const { openSync } = require("node:fs");
    const { query, tool } = require(${JSON.stringify(ROOT)});
    const hog = tool("hog", "", {}, () => new Promise(() => {
      try { for (;;) openSync("/dev/null"); } catch { run.abort(); }
    }));
    const run = query({ prompt: "Go", dir: ".", model: "${model}", tools: [hog] });
    console.log("Started");
    // The host lives on, so it is not its death that ends the child.
    setInterval(() => {}, 1000);
    (async () => { for await (const _ of run); console.log("Ended"); })();`;
  const args = ["-c", 'ulimit -n 128 && exec "$@"', "sh", process.execPath, "-e", source];
  const host = launch("sh", args, { cwd: dir });
  t.after(() => host.child.kill("SIGKILL"));
  await until(() => host.output.stdout.includes("Ended"));
  await until(() => !isRunning(read(dir, "pid")));
});
