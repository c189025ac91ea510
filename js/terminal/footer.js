// The rows at the foot of the terminal, which are drawn anew while all other output scrolls above.

const { createInterface } = require("node:readline");
const { PassThrough } = require("node:stream");

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 120;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a style, or else one character
const TOKEN = /\x1b\[[\d;]*m|./gsu;

/** @typedef {{ text: string, width: number }} Row */
/** @typedef {{ rows: Row[], row: number, column: number, hint: string }} Field */

/** @type {import("node:readline").Interface | undefined} */
let ruler;

/** @param {string} token */
function widthOf(token) {
  if (token < "\x7f") return Number(token >= " ");
  // Node tells the width of text only by way of a prompt.
  ruler ??= createInterface({ input: new PassThrough(), terminal: true });
  ruler.setPrompt(token);
  return ruler.getCursorPos().cols;
}

/**
 * @param {string} text
 * @param {number} columns
 * @returns {Row[]}
 */
function fold(text, columns) {
  let row = { text: "", width: 0 };
  const rows = [row];
  for (const token of text.replaceAll("\t", "    ").match(TOKEN) ?? []) {
    const width = widthOf(token);
    if (token === "\n" || row.width + width > columns) {
      row = { text: "", width: 0 };
      rows.push(row);
    }
    if (token !== "\n") row.text += token;
    row.width += width;
  }
  return rows;
}

class Footer {
  /** @type {((columns: number, height: number) => Field | undefined) | undefined} */
  field;
  /** The spinner rests while a person is asked something. */
  isAsking = false;
  #preview = "";
  #status = "";
  /** @type {{ label: string, since: number, timer: NodeJS.Timeout } | undefined} */
  #busy;
  /** @type {number[] | undefined} The widths of the drawn rows, up to the cursor. */
  #drawn;
  #isLineOpen = false;
  #isDue = false;
  #isClosed = false;
  #write = process.stderr.write.bind(process.stderr);

  constructor() {
    // Plugins and Node's own warnings write to the streams too.
    for (const stream of [process.stdout, process.stderr]) {
      const write = stream.write.bind(stream);
      stream.write = (/** @type {string | Uint8Array} */ chunk, /** @type {any[]} */ ...rest) => {
        if (chunk.length > 0) {
          this.erase();
          this.#isLineOpen = !["\n", 10].includes(chunk[chunk.length - 1] ?? "");
          this.refresh();
        }
        return write(chunk, ...rest);
      };
    }
    // A terminal that has hung up takes no more output.
    process.stderr.on("error", () => {}).on("resize", () => this.refresh());
    process.on("exit", () => this.close());
  }

  get isBusy() {
    return Boolean(this.#busy);
  }

  /** @param {import("./view").FooterPart} view */
  show({ part, text }) {
    if (part === "preview") this.#preview = text;
    else if (part === "status") this.#status = text;
    else if (!text) {
      clearInterval(this.#busy?.timer);
      this.#busy = undefined;
    } else if (this.#busy) this.#busy.label = text;
    else {
      const timer = setInterval(() => this.isAsking || this.refresh(), FRAME_MS).unref();
      this.#busy = { label: text, since: Date.now(), timer };
    }
    this.refresh();
  }

  /** @param {string} sequence One that prints nothing. */
  control(sequence) {
    this.#write(sequence);
  }

  refresh() {
    if (this.#isDue) return;
    this.#isDue = true;
    queueMicrotask(() => {
      this.#isDue = false;
      if (!this.#isClosed) this.#write(this.#erasure() + this.#drawing());
    });
  }

  erase() {
    if (this.#drawn) this.#write(this.#erasure());
  }

  close() {
    this.#isClosed = true;
    this.erase();
  }

  #erasure() {
    const widths = this.#drawn;
    if (!widths) return "";
    this.#drawn = undefined;
    // A window that has been narrowed has wrapped the rows.
    const columns = process.stderr.columns || 80;
    const column = widths.pop() ?? 0;
    const up = widths.reduce(
      (sum, width) => sum + Math.max(1, Math.ceil(width / columns)),
      Math.floor(column / columns),
    );
    // Clearing all from the top left corner would make tmux keep a copy in its scrollback.
    return `${up ? `\x1b[${up}A` : ""}\r\x1b[K\x1b[C\x1b[J\r`;
  }

  #drawing() {
    // The last column stays free, since terminals differ on where the cursor goes after it.
    const columns = Math.max(4, (process.stderr.columns || 80) - 1);
    // Rows that scrolled off the top could not be erased.
    const height = Math.max(1, Math.floor(((process.stderr.rows || 24) - 3) / 2));
    /** @param {string} text */
    const clip = (text, count = 1) =>
      (text ? fold(text, columns).slice(0, count) : []).map((row) => ({
        ...row,
        text: text.includes("\x1b") ? `${row.text}\x1b[0m` : row.text,
      }));
    const field = this.field?.(columns, height);
    const above = [
      ...(this.#preview ? fold(this.#preview, columns).slice(-height) : []),
      ...clip(this.#spinner()),
    ];
    const below = field?.hint ? clip(field.hint, 2) : clip(this.#status);
    const rows = [...above, ...(field?.rows ?? []), ...below];
    if (rows.length === 0) return "";

    const row = field ? above.length + field.row : rows.length - 1;
    const column = field ? field.column : (rows[row]?.width ?? 0);
    this.#drawn = [...rows.slice(0, row).map(({ width }) => width), column];
    const start = this.#isLineOpen ? "\n" : "";
    this.#isLineOpen = false;
    const up = rows.length - 1 - row;
    const text = rows.map(({ text }) => text).join("\r\n");
    return `${start}${text}${up ? `\x1b[${up}A` : ""}\x1b[${column + 1}G`;
  }

  #spinner() {
    if (!this.#busy || this.isAsking) return "";
    const elapsed = Date.now() - this.#busy.since;
    const frame = FRAMES[Math.floor(elapsed / FRAME_MS) % FRAMES.length];
    return `${frame} ${Math.floor(elapsed / 1000)}s ${this.#busy.label}`;
  }
}

module.exports = { Footer, fold };
