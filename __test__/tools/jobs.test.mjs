import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { agent, isRunning, put, read, setEnv, until } from "../support/machine.mjs";
import { call, say, serveModel } from "../support/model.mjs";
import { run, use } from "../support/run.mjs";
import { inTerminal, NEEDS_TERMINAL } from "../support/terminal.mjs";

const background = (command, more) => ["cli", { command, background: true, ...more }];
const job = (action, id, wait) => ["job", { action, id, wait }];
const WAIT = "until [ -e go ]; do sleep 0.02; done";

for (const sandbox of process.platform === "linux" ? [false, true] : [false]) {
  test(`a job's output comes once, with how it ended${sandbox ? ", in the sandbox" : ""}`, async (t) => {
    const dir = agent();
    const script = [
      call(...background(`echo one; printf tw; touch began; ${WAIT}; echo o; exit 3`)),
      () => until(() => existsSync(join(dir, "began"))).then(() => call(...job("list"))),
      call("write", { path: "go", content: "" }),
      call(...job("read", 1, 60)),
      call(...job("read", 1)),
      say("Done"),
    ];
    const texts = (await run(t, script, { dir, sandbox })).results.map(({ content }) => content);
    assert.match(texts[0], /^Job 1: running\n/);
    assert.match(texts[1], /^Job 1 \(running\): echo one/);
    assert.deepEqual(`${texts[0]}\n${texts[3]}`.match(/^(one|two?)$/gm), ["one", "two"]);
    assert.equal(texts[4], "Job 1: exited with code 3\n(no new output)");
  });
}

test("a job dies when it is stopped, times out or its session ends", async (t) => {
  const dir = agent();
  const sleeper = (file) => `sleep 600 & echo $! >${file}; wait`;
  const began = (file) => until(() => existsSync(join(dir, file)) && read(dir, file));
  const gone = (file) => until(() => !isRunning(read(dir, file)));
  const script = [
    call(...background(sleeper("a"))),
    call(...background(sleeper("b"))),
    call(...background("sleep 600", { timeout: 0.1 })),
    () => Promise.all([began("a"), began("b")]).then(() => call(...job("stop", 1))),
    () => gone("a").then(() => call(...job("read", 3, 60))),
    say("Done"),
  ];
  const { results } = await run(t, script, { dir });
  assert.deepEqual(
    results.slice(3).map(({ content }) => content.split("\n")[0]),
    ["Job 1: stopped", "Job 3: timed out"],
  );
  await gone("b");
});

test("a job's output is masked, and a wrong id lists the jobs", async (t) => {
  setEnv(t, { SHOP_TOKEN: "shop-0123456789abcdef" });
  const results = await use(
    t,
    agent(),
    background("echo $SHOP_TOKEN"),
    job("read", 1, 60),
    job("stop", 7),
  );
  assert.match(results[0] + results[1], /\[masked:SHOP_TOKEN\]/);
  assert.match(results[2].error, /number of a job\.\nJob 1 \(exited with code 0\)/);
});

test("a terminal shows the latest line of a running command", NEEDS_TERMINAL, async (t) => {
  const cwd = agent();
  const { model } = await serveModel(t, [
    call("cli", { command: `echo step $((40 + 2)); ${WAIT}` }),
    say("Done"),
  ]);
  const terminal = inTerminal(t, ["-m", model, "Go"], { cwd });
  await terminal.when("step 42");
  put(cwd, { go: "" });
  assert.equal((await terminal.ended).code, 0);
  assert.equal(terminal.rows().filter((row) => row.includes("step 42")).length, 1);
});

test("a resumed session is told once that its jobs have ended", async (t) => {
  const first = await run(t, [call("cli", { command: "sleep 60", background: true }), say("On")]);
  const again = () => run(t, [say("Yes")], { dir: first.dir, continue: true });
  await again();
  assert.equal((await again()).requests[0].raw.match(/jobs from before have all ended/g).length, 1);
});
