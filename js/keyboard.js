// The keyboard in raw mode: tells keys from pasted text, and always gives the terminal back.

const { emitKeypressEvents } = require("node:readline");
const { PassThrough } = require("node:stream");

const PASTE_START = "\x1b[200~";
const PASTE_END = "\x1b[201~";
const MAX_DRAFT_CHARS = 1_000_000;

/**
 * @typedef {object} Listener
 * @property {(text: string | undefined, key: import("node:readline").Key) => void} key
 * @property {(text: string) => void} paste
 * @property {() => void} end
 */

class Keyboard {
  #isHeld = false;
  /** @type {string | undefined} A paste that has not ended, up to just past the limit. */
  #pasted;
  /** What may be the first half of a paste's marker. */
  #carried = "";
  #keys = new PassThrough();
  #footer;
  #listener;

  /**
   * @param {InstanceType<typeof import("./footer.js").Footer>} footer
   * @param {Listener} listener
   */
  constructor(footer, listener) {
    this.#footer = footer;
    this.#listener = listener;
    emitKeypressEvents(this.#keys);
    this.#keys.on("keypress", listener.key);
    process.stdin.setEncoding("utf8").on("data", (text) => this.#receive(String(text)));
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

  /** @param {string} chunk */
  #receive(chunk) {
    // Ctrl+C also gets out of a paste whose end was lost.
    if (chunk === "\x03") [this.#pasted, this.#carried] = [undefined, ""];
    let text = this.#carried + chunk;
    for (;;) {
      const marker = this.#pasted === undefined ? PASTE_START : PASTE_END;
      const at = text.indexOf(marker);
      if (at < 0) {
        const last = text.lastIndexOf("\x1b");
        const cut = last >= 0 && marker.startsWith(text.slice(last)) ? last : text.length;
        this.#carried = text.slice(cut);
        return this.#take(text.slice(0, cut));
      }
      this.#take(text.slice(0, at));
      if (this.#pasted !== undefined) this.#listener.paste(this.#pasted);
      this.#pasted = marker === PASTE_START ? "" : undefined;
      text = text.slice(at + marker.length);
    }
  }

  /** @param {string} text */
  #take(text) {
    if (this.#pasted !== undefined)
      this.#pasted += this.#pasted.length > MAX_DRAFT_CHARS ? "" : text;
    // Not every terminal marks a paste, but nobody types past the end of a line in one instant.
    else if (/[\r\n]\P{Cc}/u.test(text)) this.#listener.paste(text);
    else {
      // The same goes for a whole line.
      const run = /^\P{Cc}{80,}/u.exec(text)?.[0] ?? "";
      if (run) this.#listener.paste(run);
      // A line typed before raw mode began ends in LF, which by itself is Ctrl+J.
      const keys = text.replace(/(?<=.)\n$/, "\r").slice(run.length);
      if (keys) this.#keys.emit("data", keys);
    }
  }
}

module.exports = { Keyboard, MAX_DRAFT_CHARS };
