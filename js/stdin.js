// Standard input for the command line: all of it at once, or line by line.

const MAX_BYTES = 32 << 20;

/**
 * @param {number | null} patienceMs How long the first byte may take.
 * @returns {Promise<string | null>} Null if it did not come.
 */
function readAll(patienceMs) {
  const { stdin } = process;
  return new Promise((resolve, reject) => {
    /** @type {Buffer[]} */
    const chunks = [];
    let size = 0;
    const giveUp = () => {
      stdin.destroy();
      resolve(null);
    };
    const timer = patienceMs === null ? undefined : setTimeout(giveUp, patienceMs);
    stdin.on("data", (/** @type {Buffer} */ chunk) => {
      clearTimeout(timer);
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_BYTES)
        stdin.destroy(new Error(`The input is larger than the limit of ${MAX_BYTES >> 20} MB`));
    });
    stdin.on("error", reject).on("end", () => {
      clearTimeout(timer);
      resolve(new TextDecoder().decode(Buffer.concat(chunks)));
    });
  });
}

class Lines {
  /** @type {string[]} Lines that came before they were asked for. */
  #early = [];
  /** @type {((line: string | null) => void) | undefined} */
  #waiting;
  #isEnded = false;
  #isTerminal = Boolean(process.stdin.isTTY && process.stderr.isTTY);
  #readline;

  /** @param {() => void} onInterrupt A terminal in raw mode gives Ctrl+C as a key, not a signal. */
  constructor(onInterrupt) {
    this.#readline = require("node:readline").createInterface({
      input: process.stdin,
      output: this.#isTerminal ? process.stderr : undefined,
      terminal: this.#isTerminal,
      crlfDelay: Infinity,
    });
    this.#readline.on("SIGINT", onInterrupt).on("line", (line) => {
      const text = line.replace(/^\ufeff/, "");
      if (!this.#give(text)) this.#early.push(text);
    });
    this.#readline.on("close", () => {
      this.#isEnded = true;
      this.#abandon();
    });
  }

  /**
   * @param {string} prompt
   * @param {AbortSignal} signal
   * @returns {Promise<string | null> | string | null} Null at the end of input.
   */
  read(prompt, signal) {
    if (this.#early.length > 0 || this.#isEnded) return this.#early.shift() ?? null;
    if (this.#isTerminal) {
      this.#readline.setPrompt(prompt);
      this.#readline.prompt(true);
    }
    signal.addEventListener("abort", () => this.#abandon());
    return new Promise((resolve) => {
      this.#waiting = resolve;
    });
  }

  close() {
    this.#readline.close();
  }

  /** Leaves the prompt's line, so that what comes next starts on its own. */
  #abandon() {
    if (this.#give(null) && this.#isTerminal) process.stderr.write("\n");
  }

  /** @param {string | null} line */
  #give(line) {
    const waiting = this.#waiting;
    this.#waiting = undefined;
    this.#readline.setPrompt("");
    waiting?.(line);
    return Boolean(waiting);
  }
}

module.exports = { readAll, Lines };
