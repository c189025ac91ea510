// A process whose clock is wrong, through libfaketime.

import { execFileSync } from "node:child_process";

/** The library with which a process's clock is put forward, if the machine has it. */
export const CLOCK = (() => {
  try {
    const args = ["-m", "now", "printenv", "LD_PRELOAD"];
    return execFileSync("faketime", args, { encoding: "utf8" }).trim();
  } catch {
    return undefined;
  }
})();

export const NEEDS_CLOCK = { skip: !CLOCK && "it needs faketime" };

/** The variables of a process that runs this many days ahead, or behind. Files keep their times. */
export const daysAhead = (days) => ({
  LD_PRELOAD: CLOCK,
  FAKETIME: `${days < 0 ? "" : "+"}${days}d`,
  FAKETIME_DONT_FAKE_MONOTONIC: "1",
  NO_FAKE_STAT: "1",
});
