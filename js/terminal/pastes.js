// Tells pasted text from keys: by the terminal's markers, or else by what comes in one instant.

const MAX_DRAFT_CHARS = 1_000_000;
const START = "\x1b[200~";
const END = "\x1b[201~";
/** A long paste comes in many pieces, so one with no markers ends when none follows for this long. */
const GAP_MS = 100;
/** The Esc key is the first byte of other keys too, whose rest follows at once. */
const ESCAPE_MS = 100;
const SEVERAL_LINES = /[\r\n]\t*\P{Cc}/u;
/** Nobody types a whole line, or on past a tab, in one instant. */
const TOO_FAST = /\t\P{Cc}|[^\r\n]{80}/u;

class Pastes {
  /** The paste so far, up to just past the limit. */
  #text = "";
  #isMarked = false;
  /** @type {NodeJS.Timeout | undefined} Runs while an unmarked paste may go on. */
  #gap;
  /** What may be the first half of a marker. */
  #carried = "";
  /** @type {NodeJS.Timeout | undefined} */
  #escape;
  #onKeys;
  #onPaste;
  #onEscape;

  /**
   * @param {(keys: string) => void} onKeys
   * @param {(text: string) => void} onPaste
   * @param {() => void} onEscape
   */
  constructor(onKeys, onPaste, onEscape) {
    this.#onEscape = onEscape;
    this.#onKeys = onKeys;
    this.#onPaste = onPaste;
  }

  /** @param {string} chunk */
  receive(chunk) {
    // Ctrl+C also gets out of a paste whose end was lost.
    if (chunk === "\x03" && this.#isMarked) [this.#isMarked, this.#text] = [false, ""];
    clearTimeout(this.#escape);
    // Ctrl+C right after Esc is two keys, and no chord.
    if (chunk === "\x03") this.#carried = "";
    let text = this.#carried + chunk;
    for (;;) {
      const marker = this.#isMarked ? END : START;
      const at = text.indexOf(marker);
      if (at < 0) {
        const last = text.lastIndexOf("\x1b");
        const cut = last >= 0 && marker.startsWith(text.slice(last)) ? last : text.length;
        this.#carried = text.slice(cut);
        if (this.#carried === "\x1b" && !this.#isMarked) {
          this.#escape = setTimeout(() => {
            this.#carried = "";
            this.#onEscape();
          }, ESCAPE_MS);
        }
        return this.#take(text.slice(0, cut));
      }
      this.#take(text.slice(0, at));
      this.#finish();
      this.#isMarked = !this.#isMarked;
      text = text.slice(at + marker.length);
    }
  }

  /** @param {string} text */
  #take(text) {
    if (this.#isMarked) return this.#add(text);
    const pasted = this.#unmarkedStartOf(text);
    if (pasted) {
      this.#add(pasted);
      clearTimeout(this.#gap);
      this.#gap = setTimeout(() => this.#finish(), GAP_MS);
    }
    if (pasted === text) return;
    this.#finish();
    // A line typed before raw mode began ends in LF, which by itself is Ctrl+J.
    this.#onKeys(text.replace(/(?<=.)\n$/, "\r").slice(pasted.length));
  }

  /** @param {string} text */
  #unmarkedStartOf(text) {
    if (SEVERAL_LINES.test(text)) return text;
    const [plain = ""] = text.split(/(?![\t\r\n])\p{Cc}/u, 1);
    const goesOn = this.#text !== "" && plain !== "\r";
    return goesOn || TOO_FAST.test(plain) ? plain : "";
  }

  /** @param {string} text */
  #add(text) {
    if (this.#text.length <= MAX_DRAFT_CHARS) this.#text += text;
  }

  #finish() {
    const text = this.#text;
    this.#text = "";
    clearTimeout(this.#gap);
    // One unmarked line with its end may as well be a program's typing, so it is entered.
    const isEntered =
      !this.#isMarked && text.length <= MAX_DRAFT_CHARS && /^[^\r\n]+[\r\n]$/.test(text);
    if (text) this.#onPaste(isEntered ? text.slice(0, -1) : text);
    if (isEntered) this.#onKeys("\r");
  }
}

module.exports = { MAX_DRAFT_CHARS, Pastes };
