// The faults of the simulation, and a seed's plan of when each strikes.

import { closeSync, ftruncateSync, openSync, rmSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { calls, cut, refuse, say, stall } from "../support/model.mjs";
import { generator } from "../support/random.mjs";

const PAGE = 4096;

/** What the model sends in place of a reply. Each is retried. */
export const BAD_REPLIES = {
  cutStream: () => cut("Hal"),
  unendedStream: () => ({ events: say("Hal", "f").events.slice(0, 2) }),
  unendedCall: () => ({ events: calls(["write", '{"path":"half","con']).events.slice(0, 1) }),
  brokenEvent: () => ({ events: ['{"choices":[{'] }),
  stall: () => stall("Hal"),
  rateLimit: () => refuse(429, "Slow down", { "retry-after": "0" }),
};

/** The calls of a reply. `mark` is unique, so that what a call did can be found again. */
export const CALLS = {
  remember: (mark) => ["memory", { action: "append", content: `- ${mark}` }],
  write: (mark) => ["write", { path: `notes/${mark}`, content: `${mark}\n`.repeat(1000) }],
  command: (mark) => ["cli", { command: `sleep 600 & echo $! >> "$OUTSIDE/pids"; echo ${mark}` }],
  serverCall: () => ["s__echo", {}],
  dyingServer: (mark) => ["s__echo", { die: mark }],
  silentServer: () => ["slow__echo", { hang: true }],
  hangingGuard: () => ["glob", { pattern: "*" }],
  hangingListener: () => ["read", { path: "SOUL.md" }],
};

const GIT_LOCKS = { heldIndex: ".git/index.lock", heldBranch: ".git/refs/heads/main.lock" };
export const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"];

/** What others do to the disk that the agent is on. */
export class Surroundings {
  #held = [];

  constructor(disk, dir) {
    Object.assign(this, { disk, dir });
  }

  /** `spare` pages stay free, so that the disk runs out at another write each time. */
  strike(fault, spare) {
    const path = join(...(fault in GIT_LOCKS ? [this.dir, GIT_LOCKS[fault]] : [this.disk, "fill"]));
    if (fault in GIT_LOCKS) {
      try {
        writeFileSync(path, "", { flag: "wx" });
      } catch (error) {
        // An aborted commit may be finishing.
        if (error.code === "EEXIST") return;
        throw error;
      }
    } else {
      fill(path, spare);
    }
    this.#held.push(path);
  }

  relent() {
    for (const path of this.#held.splice(0)) rmSync(path, { force: true });
  }
}

function fill(path, spare) {
  const [file, page] = [openSync(path, "w"), Buffer.alloc(PAGE)];
  let size = 0;
  try {
    for (;;) size += writeSync(file, page);
  } catch (error) {
    if (error.code !== "ENOSPC") throw error;
    ftruncateSync(file, Math.max(0, size - spare * PAGE));
  } finally {
    closeSync(file);
  }
}

/** Seeds take these in turn for their first fault, so that few seeds meet them all. */
const OPENINGS = [
  { trouble: "fullDisk", bad: "cutStream", call: "dyingServer", ending: "SIGINT" },
  { trouble: "heldIndex", bad: "stall", call: "hangingGuard", ending: "SIGTERM" },
  { trouble: "fullDisk", bad: "rateLimit", call: "hangingListener", ending: "SIGKILL" },
  { trouble: "heldBranch", bad: "unendedCall", call: "silentServer", ending: "SIGHUP" },
];
export const FEWEST_SEEDS = OPENINGS.length * 2;

/**
 * Runs of one agent. Before a turn's reply, `trouble` starts and lasts for that turn or to the end
 * of the run, and `bad` is sent. A run's `ending` comes at its message number `at`.
 */
export function plan(seed) {
  const random = generator(seed);
  const sometimes = (chance, list) => (random() < chance ? random.pick(list) : undefined);
  const turn = () => ({
    trouble: sometimes(0.25, ["fullDisk", "fullDisk", "fullDisk", ...Object.keys(GIT_LOCKS)]),
    spare: random.pick([0, 0, 1, 2, 3, 5, 8, 13]),
    lasts: random() < 0.4,
    bad: sometimes(0.3, Object.keys(BAD_REPLIES)),
    calls: Array.from({ length: 1 + random.below(3) }, () =>
      random.pick(["remember", "remember", "write", ...Object.keys(CALLS)]),
    ),
  });
  const run = () => ({
    client: random.pick(["cli", "sdk"]),
    continues: random() < 0.7,
    turns: Array.from({ length: 1 + random.below(3) }, turn),
    ending: sometimes(0.6, [...SIGNALS, "refusal"]),
    at: 1 + random.below(12),
  });
  const runs = [run(), run(), run()];
  const { trouble, bad, call, ending } = OPENINGS[(seed >> 1) % OPENINGS.length];
  runs[0].ending = undefined;
  runs[0].turns.unshift({ bad, calls: [call] }, { ...turn(), trouble, calls: ["remember"] });
  Object.assign(runs[1], { client: "cli", ending, at: 1 + random.below(4) });
  return { isAudited: seed % 2 === 0, runs };
}
