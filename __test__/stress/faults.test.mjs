// The seeded simulation of faults. SEEDS sets how many seeds run, and FIRST_SEED where they start.

import assert from "node:assert/strict";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { manifest } from "../support/files.mjs";
import {
  agent,
  folder,
  gitagent,
  launch,
  list,
  OUTER_ENV,
  ROOT,
  read,
} from "../support/machine.mjs";
import { call, dialogue, say, stall } from "../support/model.mjs";
import { collect, outline, run, start } from "../support/run.mjs";
import { FEWEST_SEEDS } from "./faults.mjs";
import { NO_ANSWERS } from "./untidy/model.mjs";
import { USER_ACTS } from "./untidy/user.mjs";

const FIRST = Number(OUTER_ENV.FIRST_SEED ?? 0);
const COUNT = Number(OUTER_ENV.SEEDS ?? FEWEST_SEEDS);
const LANES = 4;
const DISK_BYTES = 4 << 20;

/** The agent is on a tmpfs, which can really be filled. */
async function simulate(seed) {
  const disk = folder();
  const mounts = ["--dev-bind", "/", "/", "--size", String(DISK_BYTES), "--tmpfs", disk];
  const node = [process.execPath, join(ROOT, "__test__/stress/simulation.mjs"), String(seed), disk];
  const { code, stdout, stderr } = await launch("bwrap", [...mounts, "--die-with-parent", ...node]);
  return { code, stderr, struck: stdout.trim().split(" ") };
}

async function simulateUntidy(seed) {
  const script = join(ROOT, "__test__/stress/untidy/main.mjs");
  const { code, stdout, stderr } = await launch(process.execPath, [script, String(seed)]);
  return { code, stderr, struck: stdout.trim().split(" ") };
}

/** Runs every seed, and checks that between them they met each of `faults`. */
async function runSeeds(t, simulateOne, faults) {
  const [failures, counts] = [[], {}];
  let next = FIRST;
  const lane = async () => {
    while (next < FIRST + COUNT) {
      const seed = next++;
      const { code, stderr, struck } = await simulateOne(seed);
      if (code !== 0) failures.push(`FIRST_SEED=${seed} SEEDS=1\n${stderr}`);
      for (const fault of struck) counts[fault] = (counts[fault] ?? 0) + 1;
    }
  };
  await Promise.all(Array.from({ length: LANES }, lane));
  assert.ok(failures.length === 0, failures.join("\n"));
  t.diagnostic(`Seeds that met each fault: ${JSON.stringify(counts)}`);
  if (COUNT < FEWEST_SEEDS) return;
  assert.deepEqual(
    faults.filter((fault) => !counts[fault]),
    [],
  );
}

const options = { skip: process.platform !== "linux" };
test(
  "under faults each call has one result, each run one end, and nothing is lost",
  options,
  (t) => {
    const models = ["cutStream", "stall", "rateLimit"];
    const others = ["hangingGuard", "dyingServer", "heldIndex", "heldBranch", "fullDisk", "SIGINT"];
    return runSeeds(t, simulate, [...models, ...others]);
  },
);

test(
  "beside a user, a second session and a sloppy model, nothing is lost, leaked or falsely done",
  options,
  (t) =>
    runSeeds(t, simulateUntidy, [
      ...USER_ACTS,
      ...Object.keys(NO_ANSWERS),
      "rewind",
      "clone",
      "stranger",
    ]),
);

function audited() {
  const dir = agent(manifest("compliance: { recordkeeping: { audit_logging: true } }\n"));
  const log = join(dir, ".gitagent/audit.jsonl");
  return { dir, spoil: () => rmSync(log) ?? mkdirSync(log) };
}

test("an audit log that fails at the last record says so before the end", async (t) => {
  const { dir, spoil } = audited();
  async function* prompt() {
    yield { type: "user", content: "Go" };
    spoil();
  }
  const { messages } = await run(t, [say("Done")], { dir, prompt: prompt() });
  assert.deepEqual(outline(messages).slice(-3), ["assistant:stop", "error", "session_end"]);
});

test("an audit log that fails after an abort says so", async (t) => {
  const { dir, spoil } = audited();
  const { q } = await start(t, [stall("Half")], { dir });
  while ((await q.next()).value.type !== "delta");
  spoil();
  q.abort();
  assert.deepEqual(outline(await collect(q)), ["assistant:aborted", "error", "session_end"]);
});

test("/clear after a crash in mid-call leaves no result without its call", async (t) => {
  const { dir, model } = await run(t, [call("absent"), say("Done")]);
  const path = `.gitagent/sessions/${list(dir, ".gitagent/sessions")[0]}`;
  writeFileSync(join(dir, path), read(dir, path).replace(/^.*"type":"result"[\s\S]*/m, ""));
  assert.equal(
    (await gitagent(["-d", dir, "-m", model, "--continue"], { input: "/clear\n" })).code,
    0,
  );
  const { requests } = await run(t, [say("Done")], { dir, continue: true });
  assert.deepEqual(dialogue(requests[0]), ["user: Go"]);
});
