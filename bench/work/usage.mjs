// The CPU time of this process and of its children, on Linux.

import { readFileSync } from "node:fs";

/** The kernel counts a child once it has been waited for, in steps of 10 ms. */
export function childrenCpuMs() {
  const fields = readFileSync("/proc/self/stat", "utf8").replace(/.*\) /s, "").split(" ");
  return (Number(fields[13]) + Number(fields[14])) * 10;
}

export function ownCpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}
