// Runs Node programs in fresh processes, in turn, and gives the medians of what they used.

import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));
const REPORTER = join(ROOT, "bench/report.cjs");

const scratch = mkdtempSync(join(tmpdir(), "gitagent-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

/** @param {Record<string, string>} files */
export function folder(files) {
  const dir = mkdtempSync(join(scratch, "dir-"));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  return dir;
}

/** @param {number[]} values */
export function median(values) {
  return [...values].sort((first, second) => first - second)[values.length >> 1];
}

/** @param {number} value */
export const show = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

/** @param {string[][]} rows The first is the head. */
export function table([head, ...body]) {
  return [head, head.map(() => "---"), ...body].map((row) => `| ${row.join(" | ")} |`).join("\n");
}

/**
 * @param {string[]} args
 * @param {Record<string, string>} [variables]
 * @returns {Promise<{ stdout: string, cpuMs: number, wallMs: number, peakMb: number }>} CPU is that
 * of all threads.
 */
export async function runNode(args, variables) {
  const env = { ...variables, PATH: process.env.PATH, HOME: scratch };
  const start = performance.now();
  // A process starts with its parent's peak memory on its account, so a small shell is the parent.
  const child = spawn("sh", ["-c", '"$@"; exit', "sh", process.execPath, "-r", REPORTER, ...args], {
    env,
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  const streams = /** @type {import("node:stream").Readable[]} */ (child.stdio.slice(1));
  const code = new Promise((resolve) => child.on("close", resolve));
  const [stdout, stderr, report] = await Promise.all(streams.map(text));
  if ((await code) !== 0) throw new Error(stderr);
  const usage = JSON.parse(report);
  return {
    stdout,
    cpuMs: (usage.userCPUTime + usage.systemCPUTime) / 1000,
    wallMs: performance.now() - start,
    peakMb: usage.maxRSS / 1024,
  };
}
