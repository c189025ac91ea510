// The `edit` tool's regular expressions. Rust's engine for this dialect, `regress`, cannot be
// interrupted, so there a pattern that backtracks without end would occupy a thread until the
// process exits. A worker can be terminated, but takes far longer to start than most patterns take
// to run. So a pattern first gets a moment on this thread, and only a slow one goes to a worker.

const { createContext, Script } = require("node:vm");

const TIME_LIMIT_SECONDS = 5;
/** How long a pattern may hold up the host's event loop, and the longest text that it is tried on. */
const [INLINE_MS, INLINE_CHARS] = [10, 1 << 20];
/** The most that the engine writes to a file. */
const MAX_BYTES = 64 << 20;

/** @typedef {{ text: string, pattern: RegExp, replacement: string, limit: number }} Job */
/** @typedef {{ count: number, text: string }} Replaced */

/**
 * It also runs in the worker, so it may use nothing else of this file.
 * @param {Job} job
 * @returns {Replaced}
 */
function work({ text, pattern, replacement, limit }) {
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
      else if (+part > 0) size += (match[+part < match.length ? +part : +part[0]] ?? "").length;
    }
  }
  if (size > limit) throw new Error(`The result is larger than the limit of ${limit >> 20} MB`);
  return { count, text: text.replace(pattern, replacement) };
}

/** @type {{ script: Script, context: { run?: () => Replaced } } | undefined} */
let timed;

/**
 * @param {Job} job
 * @returns {Replaced | undefined} Nothing if it takes too long.
 */
function workInline(job) {
  // Only a script can be given a time limit, which then holds for all that it calls.
  timed ??= { script: new Script("run()"), context: createContext() };
  timed.context.run = () => work(job);
  try {
    return timed.script.runInContext(timed.context, { timeout: INLINE_MS });
  } catch (error) {
    const { code } = /** @type {NodeJS.ErrnoException} */ (error);
    if (code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
    throw error;
  } finally {
    timed.context.run = undefined;
  }
}

/**
 * @param {Extract<import("./protocol").Request, { kind: "replace" }>} request
 * @param {AbortSignal} signal
 * @returns {Promise<Replaced>}
 */
async function replace({ text, pattern, flags, replacement }, signal) {
  const job = { text, pattern: compile(pattern, flags), replacement, limit: MAX_BYTES };
  return (text.length <= INLINE_CHARS && workInline(job)) || workInWorker(job, signal);
}

/**
 * @param {Job} workerData
 * @param {AbortSignal} signal
 * @returns {Promise<Replaced>}
 */
async function workInWorker(workerData, signal) {
  const { Worker } = require("node:worker_threads");
  const source = `const { parentPort, workerData } = require("node:worker_threads");
    parentPort.postMessage((${work})(workerData));`;
  const worker = new Worker(source, { eval: true, workerData, execArgv: [] });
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
