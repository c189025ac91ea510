// Kills, rivals and revoked tokens. These servers are processes of their own.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { doing, obedient } from "../support/evals.mjs";
import { folder, isRunning, put, read, until } from "../support/machine.mjs";
import { dialogue, stall } from "../support/model.mjs";
import { gate } from "../support/run.mjs";
import { GUEST, OWNER, refusal } from "./stand-in.mjs";
import { ASKING, dotenv, spawnBot, stage } from "./support.mjs";

const never = new Promise(() => {});
const prompts = (request) => dialogue(request).filter((line) => line.startsWith("user"));

test("a kill at any stage loses no message and runs none twice", async (t) => {
  let isStalling = false;
  const script = (request) =>
    isStalling && request.messages.at(-1).role === "tool" ? stall("Hm") : obedient(request);
  const staged = await stage(t, { script });
  const { telegram, dir, requests } = staged;

  // Telegram never gets the receipt, and the model never finishes.
  isStalling = true;
  telegram.intercept = (_, { offset }) => offset && never;
  const first = doing(["cli", { command: "echo ran | tee -a log" }]);
  telegram.write(OWNER, first);
  telegram.write(OWNER, "Second");
  let server = spawnBot(t, staged);
  await until(() => requests.length === 2);
  await server.kill();
  assert.equal(telegram.updates.length, 2);

  // The answers are made, and Telegram never takes them.
  isStalling = false;
  telegram.intercept = (method) => (method === "sendMessage" ? never : undefined);
  server = spawnBot(t, staged);
  await until(() => requests.length === 4 && telegram.count("sendMessage") === 1);
  await server.kill();

  telegram.intercept = () => {};
  telegram.write(OWNER, "Third");
  spawnBot(t, staged);
  await telegram.next(OWNER, /Third/);
  assert.deepEqual(telegram.texts(OWNER), ["ran", "Second", "Third"]);
  assert.deepEqual(prompts(requests.at(-1)), [`user: ${first}`, "user: Second", "user: Third"]);
  assert.equal(read(dir, "log"), "ran\n");
});

for (const signal of ["SIGKILL", "SIGINT"]) {
  test(`after ${signal}, a question is asked again and its old button is dead`, async (t) => {
    const workflow = "name: ship\nsteps: [{ skill: __approval_gate__, prompt: Ship it? }]";
    const staged = await stage(t, { files: { ...ASKING, "workflows/ship.yaml": workflow } });
    const { telegram, dir } = staged;
    const server = spawnBot(t, staged);
    telegram.write(OWNER, "/run ship");
    const gate = await telegram.next(OWNER, /Ship it/);
    telegram.write(OWNER, doing(["cli", { command: "echo ran | tee -a log" }]));
    const old = await telegram.next(OWNER, /approval/);
    await server.kill(signal);

    spawnBot(t, staged);
    const fresh = await telegram.next(OWNER, /approval/);
    for (const question of [old, gate])
      assert.match(await telegram.press(OWNER, question, "Allow"), /no longer open/);
    await telegram.next(OWNER, /server stopped while ship ran/);
    await telegram.press(OWNER, fresh, "Allow");
    await telegram.next(OWNER, /^ran$/);
    assert.equal(read(dir, "log"), "ran\n");
  });
}

test("a second server on the machine waits, and takes over when the first is killed", async (t) => {
  const staged = await stage(t, { files: { pid: "" } });
  const { telegram, dir } = staged;
  const first = spawnBot(t, staged);
  telegram.write(OWNER, doing(["cli", { command: "echo $$ >> pid; exec sleep 600" }]));
  await until(() => read(dir, "pid"));
  const second = spawnBot(t, staged);
  await until(() => /Another server, process \d+, runs this bot/.test(second.log()));
  assert.equal(telegram.count("getMe"), 1);
  const pid = read(dir, "pid");
  await first.kill();
  await telegram.next(OWNER, /may or may not/);
  await until(() => !isRunning(pid));
  assert.equal(read(dir, "pid"), pid);
});

test("a 409, an outage and a revoked token are reported without the token, and outlasted", async (t) => {
  const staged = await stage(t, { files: { pid: "" } });
  const { telegram, dir } = staged;
  const faults = ["drop", refusal(409, `Conflict at /bot${telegram.token}`)];
  telegram.intercept = (method) => (method === "getUpdates" ? faults.shift() : undefined);
  const server = spawnBot(t, staged);
  telegram.write(OWNER, doing(["cli", { command: "echo $$ >> pid; exec sleep 600" }]));
  await until(() => read(dir, "pid"));
  assert.match(server.log(), /cannot be reached: ECONNRESET.*409: .*Another program gets/s);

  const isRevoked = gate();
  telegram.intercept = (method) => {
    if (method !== "sendMessage") return undefined;
    telegram.token = "4242:second-secret-0123456789";
    isRevoked.open();
    return refusal(401, "Unauthorized");
  };
  telegram.write(GUEST, "Kept");
  await isRevoked;
  await until(() => /refused the bot's token/.test(server.log()));
  await until(() => !isRunning(read(dir, "pid")));

  telegram.intercept = () => {};
  put(dir, { ".env": dotenv(telegram.url, { TELEGRAM_BOT_TOKEN: telegram.token }) });
  await telegram.next(GUEST, /^Kept$/);
  await telegram.next(OWNER, /aborted may have run/);
  assert.equal(read(dir, "pid").trim().split("\n").length, 1);
  assert.equal((await server.kill("SIGINT")).code, 0);
  assert.doesNotMatch(
    server.log() + read(process.env.HOME, ".gitagent/telegram/4242.json"),
    /-secret-/,
  );
});

test("grammY is loaded only when Telegram is set up", async (t) => {
  const report = `process.on("exit", () => console.error("grammY: " +
    Object.keys(require.cache).some((file) => file.includes("grammy"))));`;
  const flags = ["--require", join(folder({ "report.cjs": report }), "report.cjs")];
  for (const [variables, sign, isLoaded] of [
    [{ TELEGRAM_BOT_TOKEN: "" }, "web UI is at", false],
    [{}, "is connected", true],
  ]) {
    const server = spawnBot(t, await stage(t, { variables }), flags);
    await until(() => server.log().includes(sign));
    await server.kill("SIGINT");
    assert.match(server.log(), new RegExp(`grammY: ${isLoaded}`));
  }
});
