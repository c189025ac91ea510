// The seeded simulation of faults. SEEDS sets how many seeds run, and FIRST_SEED where they start.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { FEWEST_SEEDS } from "./stress/faults.mjs";
import { folder, launch, OUTER_ENV, ROOT } from "./support/machine.mjs";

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

const options = { skip: process.platform !== "linux" };
test(
  "under faults each call has one result, each run one end, and nothing is lost",
  options,
  async (t) => {
    const [failures, counts] = [[], {}];
    let next = FIRST;
    const lane = async () => {
      while (next < FIRST + COUNT) {
        const seed = next++;
        const { code, stderr, struck } = await simulate(seed);
        if (code !== 0) failures.push(`FIRST_SEED=${seed} SEEDS=1\n${stderr}`);
        for (const fault of struck) counts[fault] = (counts[fault] ?? 0) + 1;
      }
    };
    await Promise.all(Array.from({ length: LANES }, lane));
    assert.ok(failures.length === 0, failures.join("\n"));
    t.diagnostic(`Seeds that met each fault: ${JSON.stringify(counts)}`);
    if (COUNT < FEWEST_SEEDS) return;
    const models = ["cutStream", "stall", "rateLimit"];
    const others = ["hangingGuard", "dyingServer", "heldIndex", "heldBranch", "fullDisk", "SIGINT"];
    assert.deepEqual(
      [...models, ...others].filter((fault) => !counts[fault]),
      [],
    );
  },
);
