// The text that is being typed. readline edits it and keeps its history, but draws nothing.

const { createInterface } = require("node:readline");
const { PassThrough } = require("node:stream");
const { fold } = require("./footer.js");

/** readline knows one line only, so a noncharacter stands for each break in it. */
const BREAK = "\ufdd0";
const PROMPT = "→ ";
/** More than a screen holds, on either side of the cursor. */
const NEAR = 10_000;

/** @param {string} text */
const encode = (text) =>
  text.replace(/\r\n|[\r\n\u2028\u2029]/g, BREAK).replace(/(?!\t)\p{Cc}/gu, "");
/** @param {string} line */
const decode = (line) => line.replaceAll(BREAK, "\n");

class Draft {
  /** @type {import("node:readline").Interface & { cursor: number }} */
  #readline;

  /** @param {string[]} history Oldest first. */
  constructor(history) {
    this.#readline = createInterface({
      input: new PassThrough(),
      terminal: true,
      history: history.map(encode).reverse(),
      historySize: 1000,
      removeHistoryDuplicates: true,
    });
  }

  get text() {
    return decode(this.#readline.line);
  }

  get beforeCursor() {
    return this.text.slice(0, this.#readline.cursor);
  }

  /** @param {string} text */
  insert(text) {
    this.#readline.write(encode(text));
  }

  /** @param {import("node:readline").Key} key */
  press(key, text = "") {
    const isVertical = key.name === "up" || key.name === "down";
    if (!isVertical || !this.#changeLine(key.name === "up")) this.#readline.write(text, key);
  }

  clear() {
    this.#readline.cursor = 0;
    this.press({ ctrl: true, name: "k" });
  }

  /** Moves the text into the history, and gives it. */
  take() {
    const { text } = this;
    this.press({ name: "return" });
    return text;
  }

  /**
   * @param {number} columns
   * @param {number} height
   */
  layOut(columns, height) {
    const { cursor } = this.#readline;
    const start = Math.max(0, cursor - NEAR);
    const near = this.text.slice(start, cursor + NEAR);
    const room = columns - PROMPT.length;
    const before = fold(near.slice(0, cursor - start), room);
    const top = Math.max(0, before.length - height);
    const rows = fold(near, room).map(({ text, width }, at) => ({
      text: (at === 0 ? PROMPT : "  ") + text,
      width: width + PROMPT.length,
    }));
    const column = (before.at(-1)?.width ?? 0) + PROMPT.length;
    return { rows: rows.slice(top, top + height), row: before.length - 1 - top, column };
  }

  /** @param {boolean} isUp @returns {boolean} False if there is no line that way. */
  #changeLine(isUp) {
    const lines = this.text.split("\n");
    const before = this.beforeCursor.split("\n");
    const target = before.length - 1 + (isUp ? -1 : 1);
    const line = lines[target];
    if (line === undefined) return false;
    const head = [...line].slice(0, [...(before.at(-1) ?? "")].length).join("");
    this.#readline.cursor = [...lines.slice(0, target), head].join("\n").length;
    return true;
  }
}

module.exports = { Draft, PROMPT };
