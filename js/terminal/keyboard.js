// The keyboard in raw mode: gives keys and pastes, and always gives the terminal back.

const { emitKeypressEvents } = require("node:readline");
const { PassThrough } = require("node:stream");
const { Pastes } = require("./pastes.js");

/**
 * @typedef {object} Listener
 * @property {(text: string | undefined, key: import("node:readline").Key) => void} key
 * @property {(text: string) => void} paste
 * @property {() => void} escape
 * @property {() => void} end
 */

class Keyboard {
  #isHeld = false;
  #footer;
  #input;

  /**
   * @param {InstanceType<typeof import("./footer.js").Footer>} footer
   * @param {import("node:tty").ReadStream} input
   * @param {Listener} listener
   */
  constructor(footer, input, listener) {
    this.#input = input;
    this.#footer = footer;
    const keys = new PassThrough().on("keypress", listener.key);
    const pastes = new Pastes((text) => keys.emit("data", text), listener.paste, listener.escape);
    emitKeypressEvents(keys);
    input.setEncoding("utf8").on("data", (text) => pastes.receive(String(text)));
    input.on("end", listener.end).on("error", listener.end);
    process.on("exit", () => this.hold(false));
    process.once("SIGQUIT", () => {
      footer.close();
      this.hold(false);
      process.kill(process.pid, "SIGQUIT");
    });
  }

  /** @param {boolean} isHeld */
  hold(isHeld) {
    if (this.#isHeld === isHeld) return;
    this.#isHeld = isHeld;
    this.#input.setRawMode(isHeld)[isHeld ? "resume" : "pause"]();
    this.#footer.control(isHeld ? "\x1b[?2004h" : "\x1b[?2004l");
  }

  /** Does what Ctrl+Z does outside raw mode, and returns once the shell resumes us. */
  suspend() {
    if (process.platform === "win32") return;
    this.#footer.erase();
    this.hold(false);
    process.kill(0, "SIGTSTP");
    this.hold(true);
  }
}

module.exports = { Keyboard };
