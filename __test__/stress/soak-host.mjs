// The process that is soaked. It runs batches of sessions, checks each, and after each batch waits
// for what they used to be given back. It prints one line of JSON for each.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";
import { query, tool } from "@open-gitagent/gitagent";
import { about, checkOrder } from "./order.mjs";
import { SCENE_COUNT, sceneAt, tagOf, tagsIn } from "./scenes.mjs";

/** Only a leak waits this long. */
const PATIENCE_MS = 120_000;
const { dir, model, batches, isStarved } = JSON.parse(process.argv[2]);
// Every descendant inherits it, also one that is no longer a child.
process.env.SOAKED_BY = `${process.pid}.`;
let uncollected = 0;
const collector = new FinalizationRegistry(() => uncollected--);

async function session(batch, place, crowd) {
  const [scene, tag] = [sceneAt(place), tagOf(batch, place, crowd)];
  const abortController = new AbortController();
  const echo = tool("echo", "", {}, (args) => `${args.tag} ${tag}`);
  const own = scene.options?.(tag, () => abortController.abort());
  const run = query({ prompt: tag, dir, model, abortController, tools: [echo], ...own });
  uncollected++;
  collector.register(abortController);
  for await (const { type } of run) if (type === scene.leavesAt) break;

  const messages = run.messages();
  about(`${tag} (${scene.name})`, messages, () => {
    const strays = tagsIn(JSON.stringify(messages)).filter((other) => other !== tag);
    assert.deepEqual(strays, [], "another session's message");
    if (messages[0].type === "user") messages.shift();
    checkOrder(messages);
    if (isStarved) return;
    const kinds = messages
      .filter(({ type }) => type !== "delta")
      .map(({ type, subtype, stopReason, isError }) =>
        isError ? "failure" : (subtype ?? (stopReason ? `${type}:${stopReason}` : type)),
      );
    assert.equal(kinds.slice(1, -1).join(" "), scene.outline);
    assert.equal(messages[0].metadata.sessionId, run.sessionId());
    const reply = messages.findLast(({ stopReason }) => stopReason === "stop");
    if (reply) assert.equal(reply.content, `For ${tag}.`);
  });
}

function readOr(path) {
  try {
    return readFileSync(path, "latin1");
  } catch {
    return "";
  }
}

/** Zombies count. */
function descendants() {
  const isOurs = (id) =>
    readOr(`/proc/${id}/status`).includes(`\nPPid:\t${process.pid}\n`) ||
    readOr(`/proc/${id}/environ`).includes(`SOAKED_BY=${process.env.SOAKED_BY}`);
  return readdirSync("/proc").filter((id) => /^\d+$/.test(id) && isOurs(id));
}

const usage = () => ({
  threads: readdirSync("/proc/self/task").length,
  descriptors: readdirSync("/proc/self/fd").length,
  children: descendants().length,
  uncollected,
});

/** Waits until nothing is above its limit. */
async function settle(limits) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await pause(200)) {
    globalThis.gc();
    await pause(0);
    const now = usage();
    if (Object.entries(limits).every(([name, limit]) => now[name] <= limit)) return now;
    const left = descendants().map((id) => readOr(`/proc/${id}/stat`).slice(0, 40));
    assert.ok(Date.now() < deadline, JSON.stringify({ now, limits, left }));
  }
}

// Node's own threads and descriptors are there before the count.
await readFile(process.argv[1]);
process.stdout.write("");
const before = usage();
// What the engine keeps for as long as the process lives. V8 may hold on to the last few runs.
const flat = {
  threads: before.threads + 2,
  descriptors: before.descriptors + 10,
  children: 0,
  uncollected: 4,
};
const { threads, descriptors, ...prompt } = flat;

for (let place = 0; place < SCENE_COUNT && !isStarved; place++) await session(0, place, 1);
for (const [index, { count, isAtOnce, rests }] of batches.entries()) {
  const [batch, started, cpu] = [index + 1, performance.now(), process.cpuUsage()];
  const places = Array.from({ length: count }, (_, place) => place);
  if (isAtOnce) await Promise.all(places.map((it) => session(batch, it, isStarved ? 1 : count)));
  else for (const place of places) await session(batch, place, 1);
  const { user, system } = process.cpuUsage(cpu);
  const seconds = { wall: (performance.now() - started) / 1e3, cpu: (user + system) / 1e6 };
  // Idle threads and connections stay for some seconds, in case there is more work.
  const settled = await settle(rests ? flat : prompt);
  const memory = { rssMb: process.memoryUsage.rss() / 2 ** 20 };
  console.log(JSON.stringify({ count, isAtOnce, ...seconds, ...memory, ...settled }));
  // The host starts a child of its own, for which Node takes SIGCHLD over.
  if (!rests) await promisify(execFile)("true");
}
