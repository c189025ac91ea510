// Lets one process at a time fill the cache, so two runs never write the same file.

import { readFile, rm, stat, writeFile } from "node:fs/promises";
import { setTimeout as delay } from "node:timers/promises";

const POLL_MS = 200;

/**
 * @template T
 * @param {string} path
 * @param {() => void} onWait Called once if another process has the lock.
 * @param {() => Promise<T>} work
 */
export async function withLock(path, onWait, work) {
  let waiting = false;
  while (!(await take(path))) {
    if (await isAbandoned(path)) {
      await rm(path, { force: true });
      continue;
    }
    if (!waiting) onWait();
    waiting = true;
    await delay(POLL_MS);
  }
  try {
    return await work();
  } finally {
    await rm(path, { force: true });
  }
}

/** @param {string} path */
async function take(path) {
  try {
    await writeFile(path, String(process.pid), { flag: "wx" });
    return true;
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    throw error;
  }
}

/**
 * Ctrl+C leaves the file behind, so what counts is whether its owner lives.
 * @param {string} path
 */
async function isAbandoned(path) {
  try {
    const owner = Number(await readFile(path, "utf8"));
    // The file is empty for a moment while its owner writes it.
    if (!owner) return Date.now() - (await stat(path)).mtimeMs > 5 * POLL_MS;
    process.kill(owner, 0);
    return false;
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}

/** @param {unknown} error */
function codeOf(error) {
  return /** @type {NodeJS.ErrnoException} */ (error).code;
}
