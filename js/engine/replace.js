// The `edit` tool's regular expressions. They run in a worker, which can be terminated when a
// pattern backtracks without end. Rust's engine for this dialect, `regress`, cannot be interrupted,
// so there such a pattern would occupy a thread until the process exits.

const { Worker } = require("node:worker_threads");

const TIME_LIMIT_SECONDS = 5;
/** The most that the engine writes to a file. */
const MAX_BYTES = 64 << 20;

/** Runs in the worker, so it may use nothing else of this file. */
function work() {
  const { parentPort, workerData } = require("node:worker_threads");
  const { text, pattern, replacement, limit } = workerData;
  // A short replacement can repeat much of the file for each match, so its size is counted first.
  const parts = replacement.split(/\$([$&`']|\d\d?|<[^>]*>)/);
  let [count, size] = [0, text.length];
  for (const match of text.matchAll(pattern)) {
    const { 0: whole, index, groups } = match;
    count++;
    size -= whole.length;
    for (const [place, part] of parts.entries()) {
      if (place % 2 === 0) size += part.length;
      else if (part === "&") size += whole.length;
      else if (part === "`") size += index;
      else if (part === "'") size += text.length - index - whole.length;
      else if (part[0] === "<") size += groups?.[part.slice(1, -1)]?.length ?? 0;
      else if (part > 0) size += (match[part < match.length ? +part : part[0]] ?? "").length;
    }
  }
  if (size > limit) throw new Error(`The result is larger than the limit of ${limit >> 20} MB`);
  parentPort?.postMessage({ count, text: text.replace(pattern, replacement) });
}

/**
 * @param {Extract<import("./protocol").Request, { kind: "replace" }>} request
 * @param {AbortSignal} signal
 * @returns {Promise<{ count: number, text: string }>}
 */
async function replace({ text, pattern, flags, replacement }, signal) {
  const workerData = { text, pattern: compile(pattern, flags), replacement, limit: MAX_BYTES };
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
