// Runs sessions on three workers that are killed and frozen at random, and checks what is stored:
// `npm run chaos -- [sessions] [seed]`.

import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { getSessionMessages, listSessions, openAgent } from "@open-gitagent/gitagent";
import { doing, obedient } from "../support/evals.mjs";
import { folder, read } from "../support/machine.mjs";
import { serveModel } from "../support/model.mjs";
import { remember } from "../support/projects.mjs";
import { generator } from "../support/random.mjs";
import { actTool, startFleet } from "./support.mjs";

/** Longer than the heartbeat's timeout, so that the worker wakes to find its work taken over. */
const FREEZE_MS = 13_000;
const SESSIONS_PER_USER = 4;
const AT_ONCE = 60;

export async function chaos(t, { sessions, seed }) {
  const [notes, crossed, stored] = [folder({ acts: "" }), [], new Map()];
  const report = { sessions, kills: 0, freezes: 0, retried: 0, cutOff: 0 };
  const { model, requests } = await serveModel(t, (request) => {
    requests.length = 0;
    if (new Set(request.raw.match(/user\d+(?=-)/g)).size !== 1) crossed.push(request.raw);
    return obedient(request);
  });
  const options = `export default { tools: [${actTool(join(notes, "acts"))}] };`;
  const { fleet, place, client, startWorker } = await startFleet(
    t,
    { "agent.yaml": `name: a\nmodel: ${model}\n` },
    options,
  );
  const start = () => startWorker("--concurrency", "20");
  const workers = await Promise.all([1, 2, 3].map(start));
  const jobs = Array.from({ length: sessions }, (_, index) => {
    const user = `user${Math.floor(index / SESSIONS_PER_USER)}`;
    return { user, session: `${user}-${index}` };
  });
  const promptsOf = ({ session }) => [
    doing(["act", { name: `${session}-a`, ms: 300 }], remember(`- ${session}`), [
      "act",
      { name: `${session}-b`, ms: 300 },
    ]),
    `Bye ${session}`,
  ];

  const [waiting, began, random] = [[...jobs], Date.now(), generator(seed)];
  let isDone = false;
  const havoc = (async () => {
    while (!isDone) {
      // A worker that has nothing in hand proves nothing.
      const size = read(notes, "acts").length;
      while (!isDone && read(notes, "acts").length === size) await pause(20);
      // Both happen at once, since a short run can end before the new worker has started.
      const killed = Math.floor(random() * 3);
      const frozen = workers[(killed + 1) % 3].child;
      report.kills += workers[killed].child.kill("SIGKILL");
      report.freezes += frozen.kill("SIGSTOP");
      const thawed = pause(FREEZE_MS).then(() => frozen.kill("SIGCONT"));
      [workers[killed]] = await Promise.all([start(), thawed]);
    }
  })();
  async function drive() {
    for (let job = waiting.shift(); job; job = waiting.shift()) {
      const answers = [];
      for (const prompt of promptsOf(job)) {
        const { result, error } = await (await fleet.send({ ...job, prompt })).result();
        assert.equal(error, undefined, job.session);
        answers.push(result);
      }
      stored.set(job.session, answers);
    }
  }
  try {
    await Promise.all(Array.from({ length: AT_ONCE }, drive));
    report.seconds = Math.round((Date.now() - began) / 1000);
  } finally {
    // Otherwise the clean-up would kill a worker as it starts, and that error would hide the real one.
    isDone = true;
    waiting.length = 0;
    await havoc;
  }

  const acts = read(notes, "acts").trim().split("\n");
  assert.deepEqual(crossed, []);
  assert.equal(new Set(acts).size, acts.length, "A call was repeated");
  for (const [user, own] of byUser(jobs)) {
    const options = { ...place, user };
    const facts = (await openAgent(options).memory()).map((it) => it.text);
    const kept = [];
    assert.equal((await listSessions(options)).length, own.length);
    for (const job of own) {
      const messages = await getSessionMessages(job.session, options);
      const texts = (type) =>
        messages.filter((it) => it.type === type && it.content).map((it) => it.content);
      assert.deepEqual(texts("user"), promptsOf(job));
      assert.deepEqual(texts("assistant"), stored.get(job.session));
      const [first, saved, second] = stored.get(job.session)[0].split("\n");
      assert.match(saved, /saved and committed/);
      for (const result of [first, second]) {
        if (/may or may not/.test(result)) report.cutOff++;
        else assert.ok(acts.includes(result.replace("Did ", "")), result);
      }
      kept.push(`- ${job.session}`);
    }
    assert.deepEqual(facts.sort(), kept.sort());
  }
  for await (const { workflowId, runId } of client.workflow.list()) {
    const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
    report.retried += events.filter(
      (it) => it.activityTaskStartedEventAttributes?.attempt > 1,
    ).length;
  }
  return report;
}

function byUser(jobs) {
  const groups = new Map();
  for (const job of jobs) groups.set(job.user, [...(groups.get(job.user) ?? []), job]);
  return groups;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [sessions = 1000, seed = 1] = process.argv.slice(2).map(Number);
  const cleanUps = [];
  try {
    console.log(await chaos({ after: (it) => cleanUps.unshift(it) }, { sessions, seed }));
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}
