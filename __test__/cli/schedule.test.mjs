import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import {
  deleteSchedule,
  discoverSchedules,
  executeScheduledJob,
  reloadSchedules,
  saveSchedule,
  startScheduler,
  stopScheduler,
  updateScheduleMeta,
} from "@open-gitagent/gitagent";
import {
  agent,
  CLI,
  folder,
  git,
  gitagent,
  isRunning,
  launch,
  list,
  program,
  put,
  ROOT,
  read,
  until,
} from "../support/machine.mjs";
import { call, dialogue, refuse, say, serveModel } from "../support/model.mjs";
import { gate } from "../support/run.mjs";

const ISO = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/;
const EVERY_SECOND = 'cron: "* * * * * *"';
const YEARLY = 'cron: "0 0 1 1 *"';
const file = (id, ...lines) => ({
  [`schedules/${id}.yaml`]: [`id: ${id}`, `prompt: Do ${id}`, ...lines, ""].join("\n"),
});
const jsonLines = (text) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

function log(dir, id) {
  const path = `.gitagent/schedule-logs/${id}.jsonl`;
  return existsSync(join(dir, path)) ? jsonLines(read(dir, path)) : [];
}

/** Options that note all that they are told in `heard`, and the warnings in `warnings`. */
function listening(t, agentDir, answer = () => "Done") {
  const [heard, warnings] = [[], []];
  t.mock.method(console, "warn", (text) => warnings.push(text));
  t.after(stopScheduler);
  return {
    agentDir,
    heard,
    warnings,
    async runPrompt(prompt) {
      heard.push(["run", prompt]);
      return answer(prompt);
    },
    broadcastToBrowsers: (message) => heard.push(["broadcast", message]),
    appendToHistory: (message) => heard.push(["history", message]),
  };
}

/** `gitagent schedule start`, once it has armed its jobs. */
async function started(t, dir, ...flags) {
  const run = gitagent(["schedule", "start", "--dir", dir, ...flags]);
  t.after(() => run.child.kill("SIGKILL"));
  await until(() => /next runs at|Nothing is scheduled/.test(run.output.stderr));
  return { ...run, stop: (signal = "SIGTERM") => run.child.kill(signal) && run };
}

test("schedules are found by id, with defaults, however they were saved", async () => {
  const dir = folder({
    "schedules/z.YML":
      "\ufeffid: a\r\nprompt: Hi\r\ncron: 0 9 * * *\r\nenabled: False\r\ncreatedAt: 2030-01-01T00:00:00Z\r\n",
    ...file("b", "runAt: 2099-01-01T00:00:00Z", "cron:"),
    "schedules/a copy of b.yaml": `id: b\nprompt: Copy\n${YEARLY}\n`,
    ...file("timeless"),
    "schedules/broken.yaml": "id: [",
    "schedules/escape.yaml": `id: ../../x\nprompt: Hi\n${YEARLY}\n`,
    "schedules/notes.md": "Not one",
  });
  const [a, b, ...rest] = await discoverSchedules(dir);
  assert.deepEqual(a, {
    id: "a",
    prompt: "Hi",
    cron: "0 9 * * *",
    mode: "repeat",
    enabled: false,
    createdAt: "2030-01-01T00:00:00Z",
  });
  assert.match(b.createdAt, ISO);
  assert.deepEqual(b, {
    id: "b",
    prompt: "Do b",
    cron: "",
    mode: "once",
    runAt: "2099-01-01T00:00:00Z",
    enabled: true,
    createdAt: b.createdAt,
  });
  assert.deepEqual(rest, []);
  assert.deepEqual(await discoverSchedules(join(dir, "absent")), []);
});

test("a schedule is saved with its keys in order, and deleted", async () => {
  const dir = folder();
  const schedule = {
    createdAt: "2030-01-01T00:00:00.000Z",
    enabled: true,
    runAt: "2099-01-01T09:00",
    mode: "once",
    cron: "",
    prompt: "a: # b\n  c\n",
    id: "x-1",
  };
  assert.equal(await saveSchedule(dir, schedule), join(dir, "schedules/x-1.yaml"));
  assert.deepEqual(await discoverSchedules(dir), [schedule]);
  assert.deepEqual(
    read(dir, "schedules/x-1.yaml").match(/^\w+/gm),
    Object.keys(schedule).reverse(),
  );
  assert.match(read(dir, "schedules/x-1.yaml"), /^cron: ''$/m);
  await deleteSchedule(dir, "x-1");
  assert.deepEqual(list(dir, "schedules"), []);
});

test("what cannot be saved, changed or deleted is refused, and nothing is lost", async () => {
  const dir = folder({
    "agent.yaml": "id: agent\n",
    "schedules/taken.yaml": `id: other\nprompt: p\n${YEARLY}\n`,
    "schedules/broken.yaml": "id: [",
  });
  const good = { id: "a", prompt: "p", cron: "* * * * *" };
  await assert.rejects(saveSchedule(dir, { ...good, id: "../a" }), /kebab-case/);
  await assert.rejects(saveSchedule(dir, { ...good, prompt: " " }), /`prompt`/);
  await assert.rejects(saveSchedule(dir, { ...good, cron: "" }), /`cron` line or a `runAt`/);
  await assert.rejects(saveSchedule(dir, { ...good, id: "taken" }), /holds the schedule "other"/);
  await assert.rejects(deleteSchedule(dir, "../agent"), /not a path/);
  await assert.rejects(deleteSchedule(dir, "taken"), /not found/);
  await assert.rejects(updateScheduleMeta(dir, "../agent", { enabled: false }), /not a path/);
  await assert.rejects(updateScheduleMeta(dir, "a", { enabled: false }), /not found/);
  await assert.rejects(updateScheduleMeta(dir, "broken", { enabled: false }), /broken.yaml:\d/);
  await deleteSchedule(dir, "broken");
  assert.deepEqual(
    [list(dir), list(dir, "schedules")],
    [["agent.yaml", "schedules"], ["taken.yaml"]],
  );
});

test("a rewrite goes to the schedule's own file, and keeps all else in it", async () => {
  const text =
    "\ufeff# Mine\r\nid: a\r\nowner: ops # ask first\r\nprompt: |\r\n  One\r\n  two\r\nrunAt: 2099-01-01\r\n";
  const dir = folder({ "schedules/mine.yml": text });
  await Promise.all([
    updateScheduleMeta(dir, "a", { enabled: false }),
    updateScheduleMeta(dir, "a", { lastResult: "error" }),
  ]);
  const added = read(dir, "schedules/mine.yml").replace(text, "").split("\r\n");
  assert.deepEqual(added.sort(), ["", "enabled: false", "lastResult: error"]);

  for (const prompt of ["New", "Three\n\n  four: 4\n", " x\r\ny", "true"]) {
    const saved = {
      id: "a",
      prompt,
      cron: "*/5 * * * *",
      mode: "repeat",
      enabled: true,
      createdAt: "2030-01-01T00:00:00Z",
    };
    assert.equal(await saveSchedule(dir, saved), join(dir, "schedules/mine.yml"));
    assert.deepEqual(await discoverSchedules(dir), [saved]);
    assert.match(
      read(dir, "schedules/mine.yml"),
      /^\ufeff# Mine\r\nid: a\r\nowner: ops # ask first\r\n/,
    );
  }
  await deleteSchedule(dir, "a");
  assert.deepEqual(list(dir, "schedules"), []);
});

test("a run is announced, logged and noted in its file", async (t) => {
  const dir = folder({ ...file("a", YEARLY), ".gitagent/schedule-logs/a.jsonl": '{"ts":"torn' });
  const options = listening(t, dir, () => "é".repeat(6000));
  await executeScheduledJob((await discoverSchedules(dir))[0], options);
  const [{ lastRunAt: ts, lastResult, enabled }] = await discoverSchedules(dir);
  assert.match(ts, ISO);
  assert.deepEqual([lastResult, enabled], ["success", true]);
  const start = { type: "schedule_start", id: "a", prompt: "Do a", ts };
  const end = { type: "schedule_result", id: "a", result: "é".repeat(2000), success: true, ts };
  assert.deepEqual(options.heard, [
    ["broadcast", start],
    ["history", start],
    ["run", "Do a"],
    ["broadcast", end],
    ["history", end],
  ]);
  assert.equal(
    read(dir, ".gitagent/schedule-logs/a.jsonl"),
    `{"ts":"torn\n${JSON.stringify({ ts, success: true, result: "é".repeat(5000), rest: "é".repeat(1000) })}\n`,
  );
});

test("a failed prompt is the result, and a failed listener stops nothing", async (t) => {
  const dir = folder(file("a", YEARLY));
  const options = listening(t, dir, () => Promise.reject(new Error("No model")));
  options.broadcastToBrowsers = () => assert.fail("Socket closed");
  await executeScheduledJob({ id: "a", prompt: "Go" }, options, true);
  const [{ lastRunAt: ts, lastResult, enabled }] = await discoverSchedules(dir);
  assert.deepEqual([lastResult, enabled], ["error", false]);
  assert.deepEqual(log(dir, "a"), [{ ts, success: false, result: "No model" }]);
  assert.deepEqual(
    options.heard.map(([who]) => who),
    ["history", "run", "history"],
  );
  assert.match(options.warnings[0], /broadcastToBrowsers failed: Socket closed/);
  await assert.rejects(executeScheduledJob({ id: "../a", prompt: "Go" }, options), /not a path/);
  await assert.rejects(startScheduler({ agentDir: dir }), /runPrompt/);
});

test("a running job is not run again, but another agent's of that id is", async (t) => {
  const [job, release] = [{ id: "a", prompt: "Go" }, gate()];
  const [slow, other] = [listening(t, folder(), () => release), listening(t, folder())];
  const first = executeScheduledJob(job, slow);
  await executeScheduledJob(job, slow);
  await executeScheduledJob(job, other);
  release.open("Late");
  await first;
  assert.deepEqual(
    [slow, other].map(({ agentDir }) => log(agentDir, "a").map(({ result }) => result)),
    [["Late"], ["Done"]],
  );
  assert.deepEqual(other.warnings, []);
});

test("another process's run holds the job until that process is killed", async (t) => {
  const dir = agent(file("a", YEARLY));
  const holder = program(
    `sdk.executeScheduledJob({ id: "a", prompt: "Go" }, {
    agentDir: ".", broadcastToBrowsers() {}, appendToHistory() {},
    runPrompt: () => new Promise(() => console.log("running")) })`,
    { cwd: dir },
  );
  t.after(() => holder.child.kill("SIGKILL"));
  await until(() => holder.output.stdout);
  const refused = await gitagent(["schedule", "run", "a"], { cwd: dir });
  assert.equal(refused.code, 1);
  assert.match(refused.stderr, /"a" is already running/);
  holder.child.kill("SIGKILL");
  await holder;
  await executeScheduledJob({ id: "a", prompt: "Go" }, listening(t, dir));
  assert.equal(log(dir, "a").length, 1);
});

test("the scheduler names what it cannot use, and runs the rest", async (t) => {
  const dir = folder({
    ...file("good", EVERY_SECOND),
    ...file("once", EVERY_SECOND, "mode: once"),
    ...file("off", EVERY_SECOND, "enabled: false"),
    ...file("far", `runAt: ${new Date(Date.now() + 40 * 86_400_000).toISOString()}`),
    ...file("bad", "cron: 99 * * * *"),
    ...file("past", "runAt: 2020-01-01T00:00:00Z"),
    ...file("unsure", YEARLY, "enabled: paused"),
    ...file("off", EVERY_SECOND, "enabled: No"),
    "schedules/broken.yaml": "id: [",
  });
  const options = listening(t, dir);
  await startScheduler(options);
  const expected = [
    /broken.yaml:\d/,
    /unsure.yaml: .*`false` turns it off/,
    /bad.yaml: .*"99 \* \* \* \*" is invalid/,
    /past.yaml: .*in the past/,
  ];
  for (const [at, warning] of expected.entries()) assert.match(options.warnings[at], warning);
  await until(
    () => log(dir, "good").length >= 3 && /enabled: false/.test(read(dir, "schedules/once.yaml")),
  );
  assert.deepEqual(list(dir, ".gitagent/schedule-logs"), ["good.jsonl", "once.jsonl"]);
  assert.equal(log(dir, "once").length, 1);
});

test("a job that is still running skips its firing, also after a reload", async (t) => {
  const [dir, release] = [folder(file("slow", EVERY_SECOND)), gate()];
  const options = listening(t, dir, (prompt) => (prompt === "Do slow" ? release : "Done"));
  t.after(() => release.open());
  await startScheduler(options);
  await until(() => options.heard.length);
  put(dir, file("new", EVERY_SECOND));
  await reloadSchedules(options);
  await until(() => log(dir, "new").length && options.warnings.length);
  assert.match(options.warnings[0], /"slow" is still running/);
  assert.equal(options.heard.filter(([, prompt]) => prompt === "Do slow").length, 1);
  stopScheduler();
  release.open("Finished");
  await until(() => log(dir, "slow").length);
  assert.equal(log(dir, "slow")[0].result, "Finished");
});

test("a file that breaks once it is armed is named at its next firing", async (t) => {
  const dir = folder(file("a", EVERY_SECOND));
  const options = listening(t, dir);
  await startScheduler(options);
  put(dir, { "schedules/a.yaml": "id: [" });
  await until(() =>
    options.warnings.some((text) => /"a" is skipped: schedules\/a.yaml/.test(text)),
  );
});

test("a worker that is terminated in mid-run frees the job", async (t) => {
  const dir = folder();
  const worker = new Worker(
    `const { parentPort, workerData } = require("node:worker_threads");
    require(workerData.root).executeScheduledJob({ id: "a", prompt: "Go" }, {
      agentDir: workerData.dir, broadcastToBrowsers() {}, appendToHistory() {},
      runPrompt: () => new Promise(() => parentPort.postMessage("running")) })`,
    { eval: true, workerData: { root: ROOT, dir } },
  );
  await once(worker, "message");
  await worker.terminate();
  const options = listening(t, dir);
  // The engine's thread lets go a moment after the worker has ended.
  for (let tries = 0; tries < 10_000 && !options.heard.length; tries++)
    await executeScheduledJob({ id: "a", prompt: "Go" }, options);
  assert.equal(log(dir, "a").length, 1);
});

test("Node stays alive for armed jobs, and leaves once they are stopped or spent", async () => {
  const options = (body) =>
    `{ agentDir: ".", broadcastToBrowsers() {}, appendToHistory() {}, async runPrompt() { ${body} } }`;
  const stopped = folder({ ...file("a", EVERY_SECOND), ...file("b", YEARLY) });
  const spent = folder();
  const ended = await Promise.all([
    program(`sdk.startScheduler(${options("sdk.stopScheduler()")})`, { cwd: stopped }),
    program(
      `const runAt = new Date(Date.now() + 2500);
      sdk.saveSchedule(".", { id: "a", prompt: "Go", runAt }).then(() => sdk.startScheduler(${options("")}))`,
      { cwd: spent },
    ),
    program(`sdk.startScheduler(${options("")}).then(() => console.log("armed"))`, {
      cwd: folder(),
    }),
  ]);
  assert.deepEqual(
    ended.map(({ code, stdout }) => [code, stdout]),
    [
      [0, ""],
      [0, ""],
      [0, "armed\n"],
    ],
  );
  assert.deepEqual([log(stopped, "a").length, log(spent, "a").length], [1, 1]);
  const [{ enabled, runAt, lastRunAt }] = await discoverSchedules(spent);
  assert.ok(!enabled && lastRunAt >= runAt);
});

test("schedule list shows the next and last runs in local time", async () => {
  const dir = folder({
    ...file(
      "a",
      "runAt: 2099-01-01T09:00",
      "lastRunAt: 2030-01-01T00:00:00.000Z",
      "lastResult: error",
    ),
    ...file("bad", "cron: often"),
    ...file("off", YEARLY, "enabled: false"),
  });
  const env = { TZ: "JST-9" };
  const { code, stdout, stderr } = await gitagent(["schedule", "list", "-d", dir], { env });
  assert.equal(code, 0);
  assert.deepEqual(
    stdout
      .trimEnd()
      .split("\n")
      .map((line) => line.split(/ {2,}/)),
    [
      ["ID", "WHEN", "NEXT", "LAST"],
      ["a", "once: 2099-01-01T09:00", "2099-01-01 09:00:00 JST", "2030-01-01 09:00:00 JST error"],
      ["bad", "often", "skipped", "never"],
      ["off", "0 0 1 1 *", "disabled", "never"],
    ],
  );
  assert.match(stderr, /schedules\/bad.yaml: "bad" is skipped/);
  const rows = JSON.parse(
    (await gitagent(["-d", dir, "schedule", "--json", "list"], { env })).stdout,
  );
  assert.deepEqual(
    rows.map(({ file, nextRunAt, problem }) => [file, nextRunAt, Boolean(problem)]),
    [
      ["schedules/a.yaml", "2099-01-01T00:00:00.000Z", false],
      ["schedules/bad.yaml", null, true],
      ["schedules/off.yaml", null, false],
    ],
  );
});

test("schedule run is a whole session, whose answer is printed and logged", async (t) => {
  const { model, requests } = await serveModel(t, [
    call("write", { path: "out.txt", content: "x" }),
    say("Written"),
    refuse(400, "No thanks"),
  ]);
  const dir = agent({
    ...file("a", "runAt: 2099-01-01"),
    "config/night.yaml": `model_override: ${model}\n`,
  });
  const good = await gitagent(["schedule", "run", "a", "--env", "night", "-d", dir]);
  assert.deepEqual([good.code, good.stdout, read(dir, "out.txt")], [0, "Written\n", "x"]);
  assert.deepEqual(dialogue(requests[0]), ["user: Do a"]);
  assert.equal((await discoverSchedules(dir))[0].enabled, true);

  const bad = await gitagent(["schedule", "run", "a", "--json", "--model", model, "--dir", dir]);
  assert.equal(bad.code, 1);
  assert.deepEqual(
    jsonLines(bad.stdout).map(({ type, success }) => [type, success]),
    [
      ["schedule_start", undefined],
      ["schedule_result", false],
    ],
  );
  assert.deepEqual(
    log(dir, "a").map(({ success }) => success),
    [true, false],
  );
  for (const text of [bad.stderr, log(dir, "a")[1].result]) assert.match(text, /No thanks/);
});

test("the commands refuse an unknown job, and a folder with no agent", async () => {
  const empty = folder();
  const cases = [
    [["run", "nope", "-d", agent()], 1, /"nope" was not found/],
    [["start", "-d", empty], 1, /no agent.yaml/],
    [["list", "-d", join(empty, "absent")], 1, /does not exist/],
    [["run"], 2, /<ID>/],
  ];
  for (const [args, code, message] of cases) {
    const ended = await gitagent(["schedule", ...args]);
    assert.equal(ended.code, code);
    assert.match(ended.stderr, message);
  }
  assert.deepEqual(list(empty), []);
});

test("schedulers in three processes run each firing once", async (t) => {
  const { model } = await serveModel(t, () => say("Done"));
  const dir = agent();
  const commands = await Promise.all([started(t, dir, "-m", model), started(t, dir, "-m", model)]);
  put(dir, { ...file("a", 'cron: "*/2 * * * * *"'), ...file("once", EVERY_SECOND, "mode: once") });
  await startScheduler(listening(t, dir));
  await until(() => log(dir, "a").length >= 3 && log(dir, "once").length);
  stopScheduler();
  await Promise.all(commands.map(({ stop }) => stop()));
  const firings = log(dir, "a").map(({ ts }) => Math.floor(Date.parse(ts) / 2000));
  assert.deepEqual(firings, [...new Set(firings)]);
  assert.equal(log(dir, "once").length, 1);
});

test("schedule start follows its files as they come, change and go", async (t) => {
  const { model, requests } = await serveModel(t, () => say("Done"));
  const dir = agent({ "schedules/broken.yaml": "id: [" });
  const { output, stop } = await started(t, dir, "-m", model, "--json");
  put(dir, file("a", "cron: soon"));
  await until(() => output.stderr.includes('"a" is skipped'));
  put(dir, file("a", EVERY_SECOND));
  await until(() => output.stdout.includes("schedule_result"));
  await saveSchedule(dir, { id: "a", prompt: "Changed", cron: "* * * * * *" });
  await until(() => requests.some((request) => dialogue(request)[0] === "user: Changed"));
  const seen = output.stderr.length;
  rmSync(join(dir, "schedules/a.yaml"));
  await until(() => output.stderr.includes("Nothing is scheduled", seen));
  const { code, stdout, stderr } = await stop();
  assert.equal(code, 143);
  assert.equal(jsonLines(stdout)[1].result, "Done");
  assert.equal(stderr.match(/broken.yaml/g).length, 1);
});

for (const [signal, code] of [
  ["SIGINT", 130],
  ["SIGTERM", 143],
]) {
  test(`${signal} ends a run's children, and logs it as interrupted`, async (t) => {
    const { model } = await serveModel(t, [
      call("cli", { command: "echo $$ > pid.new; mv pid.new pid; exec sleep 600" }),
    ]);
    const dir = agent(file("a", EVERY_SECOND));
    const { stop } = await started(t, dir, "-m", model);
    await until(() => existsSync(join(dir, "pid")));
    assert.equal((await stop(signal)).code, code);
    assert.deepEqual(
      log(dir, "a").map(({ success, result }) => [success, result]),
      [[false, "Interrupted"]],
    );
    await until(() => !isRunning(read(dir, "pid")));
  });
}

test("a run leaves the schedule's file as it is, and the SDK still reports it", async (t) => {
  const dir = agent(file("nightly", YEARLY));
  const { model } = await serveModel(t, [say("Fine"), refuse(400, "No")]);
  for (const lastResult of ["success", "error"]) {
    await gitagent(["schedule", "run", "nightly", "-d", dir, "-m", model]);
    assert.equal(git(dir, "status", "--porcelain"), "");
    const [job] = await discoverSchedules(dir);
    assert.deepEqual([job.lastRunAt, job.lastResult], [log(dir, "nightly").at(-1).ts, lastResult]);
  }
  await saveSchedule(dir, { ...(await discoverSchedules(dir))[0], prompt: "Other" });
  assert.doesNotMatch(read(dir, "schedules/nightly.yaml"), /last/);

  await deleteSchedule(dir, "nightly");
  await saveSchedule(dir, { id: "nightly", prompt: "New", cron: "0 0 1 1 *" });
  assert.equal((await discoverSchedules(dir))[0].lastRunAt, undefined);
});

test("a schedule's run keeps to --max-budget-usd and --max-turns", async (t) => {
  const dir = agent(file("nightly", YEARLY));
  for (const [flag, value, cause] of [
    ["--max-budget-usd", "0.000001", /Reached the budget/],
    ["--max-turns", "1", /limit of 1 turn\b/],
  ]) {
    const looking = () => call("glob", { pattern: "*" });
    const { url, requests } = await serveModel(t, looking);
    const args = ["schedule", "run", "nightly", "-d", dir, "-m", "openai:gpt-4o", flag, value];
    const { code, stderr } = await gitagent(args, { env: { OPENAI_BASE_URL: url } });
    assert.deepEqual([code, requests.length], [1, 1], stderr);
    assert.match(stderr, cause);
  }
});

async function listJobs(files, env) {
  const { stdout, stderr } = await gitagent(["schedule", "list", "--json"], {
    cwd: agent(files),
    env,
  });
  return {
    stderr,
    next: Object.fromEntries(JSON.parse(stdout).map((it) => [it.id, it.nextRunAt])),
  };
}

test("a schedule's own time zone is obeyed, and with an unknown one it does not run", async () => {
  const { next, stderr } = await listJobs(
    {
      ...file("suffix", "runAt: 2091-05-17T09:30[Asia/Tokyo]"),
      ...file("key", "runAt: 2091-05-17T09:30", "timezone: asia/tokyo"),
      ...file("offset", "runAt: 2091-05-17T09:30Z", "timezone: Asia/Tokyo"),
      ...file("cron", 'cron: "30 9 * * *"', "timeZone: Asia/Tokyo"),
      ...file("local", "runAt: 2091-05-17T09:30", "timezone:"),
      ...file("bad-key", YEARLY, "timezone: Asia/Tokio"),
      ...file("bad-suffix", "runAt: 2091-05-17T09:30[Mars/Base]"),
    },
    { TZ: "Africa/Lagos" },
  );
  assert.deepEqual(
    { ...next, cron: next.cron.slice(10) },
    {
      suffix: "2091-05-17T00:30:00.000Z",
      key: "2091-05-17T00:30:00.000Z",
      offset: "2091-05-17T09:30:00.000Z",
      cron: "T00:30:00.000Z",
      local: "2091-05-17T08:30:00.000Z",
      "bad-key": null,
      "bad-suffix": null,
    },
  );
  assert.match(stderr, /bad-key\.yaml.*"Asia\/Tokio" is not a known time zone/);
  assert.match(stderr, /bad-suffix\.yaml.*"Mars\/Base" is not a known time zone/);
});

test("TZ is followed on a system with no tzdata", {
  skip: process.platform !== "linux",
}, async () => {
  const cwd = agent(file("job", "runAt: 2091-05-17T09:30"));
  const hidden = ["/usr/share/zoneinfo"].filter(existsSync).flatMap((it) => ["--tmpfs", it]);
  const command = [process.execPath, CLI, "schedule", "list", "--json"];
  const options = { cwd, env: { TZ: "Asia/Tokyo" } };
  const { stdout, stderr } = await launch(
    "bwrap",
    ["--dev-bind", "/", "/", ...hidden, ...command],
    options,
  );
  assert.deepEqual([JSON.parse(stdout)[0].nextRunAt, stderr], ["2091-05-17T00:30:00.000Z", ""]);
});

test("a cron line that limits both kinds of day needs both, and is warned of", async () => {
  const { next, stderr } = await listJobs(
    {
      ...file("both", 'cron: "0 9 1 * mon"'),
      ...file("weekly", 'cron: "0 0 9 * * mon"'),
      ...file("monthly", 'cron: "0 9 1 * *"'),
    },
    { TZ: "UTC" },
  );
  assert.deepEqual([new Date(next.both).getUTCDate(), new Date(next.both).getUTCDay()], [1, 1]);
  assert.match(
    stderr,
    /^Warning: schedules\/both\.yaml: .*only when both the day of the month and the day of the week match.*\n$/,
  );
});
