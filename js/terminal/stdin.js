// Standard input for the command line: all of it at once, or line by line.

const MAX_BYTES = 32 << 20;
/** How long the keyboard must rest before a question shows, so that no stray key answers it. */
const QUIET_MS = 500;
/** Lines that follow each other as fast as this were pasted. */
const BURST_MS = 50;

/** @param {string} what */
const tooLarge = (what) => new Error(`${what} is larger than the limit of ${MAX_BYTES >> 20} MB`);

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
      if (size > MAX_BYTES) stdin.destroy(tooLarge("The input"));
    });
    stdin.on("error", reject).on("end", () => {
      clearTimeout(timer);
      resolve(new TextDecoder().decode(Buffer.concat(chunks)));
    });
  });
}

/** @returns {number | undefined} A descriptor that reads the keyboard, if this process has a terminal. */
function openTerminal() {
  try {
    return require("node:fs").openSync(
      process.platform === "win32" ? "\\\\.\\CONIN$" : "/dev/tty",
      "r+",
    );
  } catch {
    return undefined;
  }
}

/** Lines from a pipe, or from a terminal that does its own editing. */
class Lines {
  /** @type {string[]} Lines that came before they were asked for. */
  #early = [];
  /** @type {((line: string | null) => void) | undefined} */
  #waiting;
  #isEnded = false;
  /** The bytes since the last line ended. */
  #unended = 0;
  #input;
  #isTerminal;
  #readline;

  /** @param {import("node:tty").ReadStream} input */
  constructor(input) {
    this.#input = input;
    this.#isTerminal = Boolean(input.isTTY && process.stderr.isTTY);
    this.#readline = require("node:readline").createInterface({
      input,
      terminal: false,
      crlfDelay: Infinity,
    });
    this.#readline.on("line", (line) => {
      const text = line.replace(/^\ufeff/, "");
      this.#unended = 0;
      if (this.#give(text)) return;
      this.#early.push(text);
      // A pipe may never end, so the rest waits in it.
      if (!input.isTTY) this.#readline.pause();
    });
    input.on("data", (chunk) => {
      this.#unended += chunk.length;
      if (this.#unended > MAX_BYTES) this.#readline.close();
    });
    this.#readline.on("close", () => {
      this.#isEnded = true;
      this.#abandon();
    });
  }

  /**
   * @param {string} prompt
   * @param {AbortSignal} signal
   * @returns {Promise<string | null>} Null at the end of input.
   */
  async read(prompt, signal) {
    const line = await this.#next(prompt, signal);
    if (line === null && this.#unended > MAX_BYTES) throw tooLarge("A line of the input");
    return line;
  }

  /**
   * @param {string} prompt
   * @param {AbortSignal} signal
   * @returns {Promise<string | null> | string | null}
   */
  #next(prompt, signal) {
    if (this.#early.length > 0 || this.#isEnded) return this.#early.shift() ?? null;
    if (this.#isTerminal) process.stderr.write(prompt);
    this.#readline.resume();
    signal.addEventListener("abort", () => this.#abandon());
    return new Promise((resolve) => {
      this.#waiting = resolve;
    });
  }

  /**
   * Reads a line that was typed after the prompt showed, and drops all other input.
   * @param {string} prompt
   * @param {AbortSignal} signal
   */
  async ask(prompt, signal) {
    while (!this.#isEnded && !signal.aborted) {
      await this.#drain(QUIET_MS);
      if (signal.aborted) break;
      const answer = await this.read(prompt, signal);
      if (answer === null || !(await this.#drain(BURST_MS))) return answer;
    }
    return null;
  }

  /**
   * Reads a line that a terminal does not show.
   * @param {string} prompt
   * @param {AbortSignal} signal
   */
  async readSecret(prompt, signal) {
    if (!this.#isTerminal) return this.read(prompt, signal);
    const stdin = this.#input;
    // Raw mode is Node's only way to turn the echo off, and it leaves Ctrl+C and Backspace to us.
    const onData = (/** @type {Buffer} */ chunk) => chunk.includes(3) && process.emit("SIGINT");
    stdin.setRawMode(true).on("data", onData);
    try {
      const typed = await this.read(prompt, signal);
      if (typed === null) return null;
      process.stderr.write("\n");
      return [...typed].reduce(
        (line, key) => ("\b\x7f".includes(key) ? line.slice(0, -1) : line + key),
        "",
      );
    } finally {
      stdin.off("data", onData).setRawMode(false);
    }
  }

  close() {
    this.#readline.close();
  }

  /**
   * @param {number} quietMs
   * @returns {Promise<boolean>} Whether there was any input to drop.
   */
  async #drain(quietMs) {
    const stdin = this.#input;
    // Raw mode makes the terminal give up a line that is not finished.
    stdin.setRawMode(true);
    await new Promise((resolve) => {
      const timer = setTimeout(() => resolve(stdin.off("data", onData)), quietMs);
      const onData = (/** @type {Buffer} */ chunk) => {
        if (chunk.includes(3)) process.emit("SIGINT");
        timer.refresh();
      };
      stdin.on("data", onData);
    });
    if (!this.#isEnded) {
      stdin.setRawMode(false);
      this.#readline.write("\n");
    }
    return this.#early.splice(0).some(Boolean);
  }

  /** Leaves the prompt's line, so that what comes next starts on its own. */
  #abandon() {
    if (this.#give(null) && this.#isTerminal) process.stderr.write("\n");
  }

  /** @param {string | null} line */
  #give(line) {
    const waiting = this.#waiting;
    this.#waiting = undefined;
    waiting?.(line);
    return Boolean(waiting);
  }
}

module.exports = { readAll, openTerminal, Lines, MAX_BYTES, QUIET_MS };
