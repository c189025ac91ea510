// The keyboard in raw mode: gives keys and pastes, and always gives the terminal back.

const { emitKeypressEvents } = require("node:readline");
const { PassThrough } = require("node:stream");
const { Pastes } = require("./pastes.js");

/**
 * @typedef {object} Listener
 * @property {(text: string | undefined, key: import("node:readline").Key) => void} key
 * @property {(text: string) => void} paste
 * @property {() => void} end
 */

class Keyboard {
  #isHeld = false;
  #footer;

  /**
   * @param {InstanceType<typeof import("./footer.js").Footer>} footer
   * @param {Listener} listener
   */
  constructor(footer, listener) {
    this.#footer = footer;
    const keys = new PassThrough().on("keypress", listener.key);
    const pastes = new Pastes((text) => keys.emit("data", text), listener.paste);
    emitKeypressEvents(keys);
    process.stdin.setEncoding("utf8").on("data", (text) => pastes.receive(String(text)));
    process.stdin.on("end", listener.end).on("error", listener.end);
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
    process.stdin.setRawMode(isHeld)[isHeld ? "resume" : "pause"]();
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
