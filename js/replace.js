// The `edit` tool's regular expressions. They run in a worker, which can be stopped when a
// pattern backtracks without end.

const { Worker } = require("node:worker_threads");

const TIME_LIMIT_SECONDS = 5;

/** Runs in the worker, so it may use nothing else of this file. */
function work() {
  const { parentPort, workerData } = require("node:worker_threads");
  const { text, pattern, replacement } = workerData;
  let count = 0;
  for (const _ of text.matchAll(pattern)) count++;
  parentPort?.postMessage({ count, text: text.replace(pattern, replacement) });
}

/**
 * @param {Extract<import("./protocol").Request, { kind: "replace" }>} request
 * @param {AbortSignal} signal
 * @returns {Promise<{ count: number, text: string }>}
 */
async function replace({ text, pattern, flags, replacement }, signal) {
  const workerData = { text, pattern: compile(pattern, flags), replacement };
  const worker = new Worker(`(${work})()`, { eval: true, workerData, execArgv: [] });
  /** @type {NodeJS.Timeout | undefined} */
  let timer;
  try {
    return await new Promise((resolve, reject) => {
      const tooSlow = `Invalid regex: it ran for more than ${TIME_LIMIT_SECONDS} seconds. Use a simpler pattern.`;
      timer = setTimeout(() => reject(new Error(tooSlow)), TIME_LIMIT_SECONDS * 1000);
      signal.addEventListener("abort", () => reject(signal.reason));
      worker.once("message", resolve).once("error", reject);
    });
  } finally {
    clearTimeout(timer);
    worker.terminate();
  }
}

/**
 * @param {string} pattern
 * @param {string} flags
 */
function compile(pattern, flags) {
  try {
    return new RegExp(pattern, flags.includes("g") ? flags : `${flags}g`);
  } catch (error) {
    throw new Error(`Invalid regex: ${/** @type {Error} */ (error).message}`);
  }
}

module.exports = { replace };
