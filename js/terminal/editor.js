// Gives each key to the draft or to a question. Only keys pressed after a question shows answer it.

const { complete } = require("./completion.js");
const { Draft, PROMPT } = require("./draft.js");
const { fold } = require("./footer.js");
const { Keyboard } = require("./keyboard.js");
const { MAX_DRAFT_CHARS } = require("./pastes.js");
const { QUIET_MS } = require("./stdin.js");

/**
 * @typedef {object} Question
 * @property {string} prompt
 * @property {string | undefined} answer Undefined until the keyboard has been quiet.
 * @property {NodeJS.Timeout} timer
 * @property {(answer: string | null) => void} resolve
 */

class Editor {
  /** @type {InstanceType<typeof Draft> | undefined} */
  #draft;
  #sources = { words: /** @type {string[]} */ ([]), dir: "" };
  /** @type {(string | null)[]} Lines that came before they were asked for. */
  #early = [];
  /** @type {((line: string | null) => void) | undefined} */
  #waiting;
  /** @type {Question | undefined} */
  #question;
  #hint = "";
  #hasInterrupted = false;
  #footer;
  #keyboard;
  #interrupt;

  /**
   * @param {InstanceType<typeof import("./footer.js").Footer>} footer
   * @param {import("node:tty").ReadStream} input
   * @param {() => void} interrupt Raw mode gives Ctrl+C as a key, not a signal.
   */
  constructor(footer, input, interrupt) {
    this.#footer = footer;
    this.#interrupt = interrupt;
    this.#keyboard = new Keyboard(footer, input, {
      key: (text, key) => this.#press(text, key),
      paste: (text) => this.#paste(text),
      escape: () => {
        // A second interrupt would leave, which Esc never does.
        if (footer.isBusy && !this.#hasInterrupted) this.#cancel();
      },
      end: () => {
        this.#settle(null);
        this.#give(null);
      },
    });
    footer.field = (columns, height) => this.#layOut(columns, height);
  }

  /** @param {import("./view").EditorPart} view */
  show(view) {
    if (view.part === "words") this.#sources = view;
    else this.#draft = view.part === "editor" ? new Draft(view.history) : undefined;
    this.#update();
  }

  /** @returns {Promise<string | null> | string | null} Null for Ctrl+D. */
  read() {
    if (this.#early.length > 0) return this.#early.shift() ?? null;
    return new Promise((resolve) => {
      this.#waiting = resolve;
    });
  }

  /**
   * @param {string} prompt
   * @param {AbortSignal} signal
   * @returns {Promise<string | null>}
   */
  ask(prompt, signal) {
    this.#settle(null);
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        question.answer = "";
        this.#footer.refresh();
      }, QUIET_MS);
      /** @type {Question} */
      const question = { prompt, answer: undefined, timer, resolve };
      this.#question = question;
      signal.addEventListener("abort", () => this.#question === question && this.#settle(null));
      this.#update();
    });
  }

  #update() {
    this.#footer.isAsking = Boolean(this.#question);
    this.#keyboard.hold(Boolean(this.#draft || this.#question));
    this.#footer.refresh();
  }

  /** @param {string | null} answer */
  #settle(answer) {
    const question = this.#question;
    if (!question) return;
    this.#question = undefined;
    clearTimeout(question.timer);
    // The record leaves out the choices, so that it does not look like an open question.
    const asked = question.prompt.replace(/\[y\/N\] $/, "");
    process.stderr.write(`${asked}${answer || (asked === question.prompt ? "" : "no")}\n`);
    question.resolve(answer);
    this.#update();
  }

  /** Input that is not for the question puts it off. */
  #postpone() {
    this.#hint = "";
    if (!this.#question) return;
    this.#question.answer = undefined;
    this.#question.timer.refresh();
    this.#hint = "A question waits until you stop typing.";
  }

  /** @param {string} text */
  #paste(text) {
    this.#postpone();
    if (text.length + (this.#draft?.text.length ?? 0) <= MAX_DRAFT_CHARS) this.#draft?.insert(text);
    else this.#hint = "Not pasted: over a million characters. Save it as a file, and name that.";
    this.#footer.refresh();
  }

  /**
   * @param {string | undefined} text
   * @param {import("node:readline").Key} key
   */
  #press(text, key) {
    this.#footer.refresh();
    const chord = key.ctrl ? key.name : undefined;
    if (chord === "c") return this.#cancel();
    this.#hasInterrupted = false;
    if (chord === "z") return this.#keyboard.suspend();
    const question = this.#question;
    if (question?.answer === undefined) {
      this.#postpone();
      if (this.#draft) this.#edit(this.#draft, text, key);
    } else if (key.name === "return" || key.name === "enter") this.#settle(question.answer);
    else if (chord === "d") this.#settle(null);
    else if (key.name === "backspace") question.answer = question.answer.replace(/.$/u, "");
    else if (text && !/\p{Cc}/u.test(text)) question.answer += text;
  }

  #cancel() {
    const isIdle = !this.#footer.isBusy && !this.#question && !this.#hasInterrupted;
    if (isIdle && this.#draft?.text) return this.#draft.clear();
    this.#hasInterrupted = true;
    this.#interrupt();
  }

  /**
   * @param {InstanceType<typeof Draft>} draft
   * @param {string | undefined} text
   * @param {import("node:readline").Key} key
   */
  #edit(draft, text, key) {
    if (key.name === "enter" || (key.name === "return" && key.meta)) draft.insert("\n");
    else if (key.name === "return") {
      const line = draft.take();
      if (!line.trim()) return;
      process.stderr.write(`${PROMPT}${line.trimEnd().replaceAll("\n", "\n  ")}\n`);
      this.#give(line);
    } else if (key.name === "tab") {
      const { addition, choices } = complete(draft.beforeCursor, this.#sources);
      draft.insert(addition);
      if (choices.length > 1) this.#hint = choices.slice(0, 100).join("  ");
    } else if (key.ctrl && key.name === "d" && !draft.text) this.#give(null);
    else if (key.ctrl && key.name === "l") this.#footer.control("\x1b[H\x1b[2J");
    else if ((key.ctrl || key.meta) && key.name === "v") this.#pasteImage(draft);
    else draft.press(key, text?.replace(/\p{Cc}/gu, ""));
  }

  /**
   * Types the path of a copy, which is then attached like any image that the line names.
   * @param {InstanceType<typeof Draft>} draft
   */
  async #pasteImage(draft) {
    try {
      const file = await require("./clipboard.js").saveClipboardImage();
      draft.insert(`${/\S$/.test(draft.beforeCursor) ? " " : ""}"${file}" `);
    } catch (error) {
      this.#hint = /** @type {Error} */ (error).message;
    }
    this.#footer.refresh();
  }

  /** @param {string | null} line */
  #give(line) {
    if (this.#waiting) this.#waiting(line);
    else this.#early.push(line);
    this.#waiting = undefined;
  }

  /**
   * @param {number} columns
   * @param {number} height
   */
  #layOut(columns, height) {
    const question = this.#question;
    if (question?.answer === undefined)
      return this.#draft && { ...this.#draft.layOut(columns, height), hint: this.#hint };
    this.#hint = "";
    const rows = fold(question.prompt + question.answer, columns).slice(-height);
    return { rows, row: rows.length - 1, column: rows.at(-1)?.width ?? 0, hint: "" };
  }
}

module.exports = { Editor };
