// The rows of a chat. Each change goes to the pages that show it.

import { showChange } from "./diff.js";

/**
 * @import { FileChange, GCMessage } from "@open-gitagent/gitagent"
 * @import { Args, Content, Item, Notice, Reply, ToolCall } from "../../protocol.js"
 */

/** From each end, since a command says at its end how it went. */
const KEPT_RESULT_CHARS = 15_000;
export const COMPACTED = "From here on, the model has a summary of what came before.";

/** @type {Partial<Record<string, Notice["level"]>>} */
const LEVELS = {
  hook_blocked: "error",
  warning: "warning",
  compliance_warning: "warning",
  fallback: "warning",
  retry: "info",
};

export class Transcript {
  /** How many replies of the model the journal has. */
  replies = 0;
  /** @type {Map<number, Item>} */
  #items = new Map();
  #lastId = 0;
  /** @type {(Reply & Item) | undefined} The reply that is streaming. */
  #reply;
  /** @type {Map<string, ToolCall & Item>} The calls that have no result yet. */
  #calls = new Map();
  /** @type {Set<string>} A session warns again each time that it is resumed. */
  #warnings = new Set();
  #tell;

  #keep;

  /**
   * @param {(message: import("../../protocol.js").ToPage) => void} tell
   * @param {(notice: Notice) => void} keep Stores a row that the journal does not have.
   */
  constructor(tell, keep) {
    this.#tell = tell;
    this.#keep = keep;
  }

  get items() {
    return [...this.#items.values()];
  }

  /**
   * @template {Content} T
   * @param {T} content
   * @returns {T & Item}
   */
  add(content) {
    const item = /** @type {T & Item} */ ({ ...content, id: ++this.#lastId });
    this.#items.set(item.id, item);
    this.#tell({ type: "item", item });
    return item;
  }

  /**
   * @template {Item} T
   * @param {T} item
   * @param {Partial<T>} changes
   */
  update(item, changes) {
    this.#tell({ type: "item", item: Object.assign(item, changes) });
  }

  /** @param {Item} item */
  remove({ id }) {
    this.#items.delete(id);
    this.#tell({ type: "remove", item: id });
  }

  /**
   * A notice that is stored with the chat.
   * @param {Notice["level"]} level
   * @param {string} text
   */
  note(level, text) {
    if (this.showNotice(level, text)) this.#keep({ kind: "notice", level, text });
  }

  /**
   * @param {Notice["level"]} level
   * @param {string} text
   * @returns {boolean} False for a warning that is there already.
   */
  showNotice(level, text) {
    if (this.#warnings.has(text)) return false;
    if (level === "warning") this.#warnings.add(text);
    this.add({ kind: "notice", level, text });
    return true;
  }

  clear() {
    this.#items.clear();
    this.#warnings.clear();
    this.replies = 0;
  }

  /** @param {GCMessage} message */
  hear(message) {
    switch (message.type) {
      case "delta":
        return this.#stream(message.deltaType, message.content);
      case "assistant":
        this.replies++;
        return this.reply(message.content, message.thinking ?? "");
      case "tool_use":
        return this.call(message.toolCallId, message.toolName, message.args);
      case "tool_result":
        return this.result(message.toolCallId, message.content, message.isError, message.change);
      case "system": {
        if (message.subtype === "retry" || message.subtype === "fallback") this.reply("", "");
        // The journal has these two.
        if (message.subtype === "error") this.showNotice("error", message.content);
        if (message.subtype === "compacted") this.showNotice("info", COMPACTED);
        const level = LEVELS[message.subtype];
        if (level) this.note(level, message.content);
      }
    }
  }

  /**
   * A whole reply, which takes the place of its pieces.
   * @param {string} text
   * @param {string} thinking
   */
  reply(text, thinking) {
    const streamed = this.#reply;
    this.#reply = undefined;
    if (!text && !thinking) return streamed && this.remove(streamed);
    if (streamed) this.update(streamed, { text, thinking });
    else this.add({ kind: "reply", text, thinking });
  }

  /**
   * @param {string} id
   * @param {string} name
   * @param {Args} args
   */
  call(id, name, args) {
    /** @type {ToolCall} */
    const call = { kind: "tool", name, args, state: "running" };
    this.#calls.set(id, this.add(call));
  }

  /**
   * @param {string} id
   * @param {string} content
   * @param {boolean} isError
   * @param {FileChange} [change]
   */
  result(id, content, isError, change) {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    const cut = content.length - 2 * KEPT_RESULT_CHARS;
    const [head, tail] = [content.slice(0, KEPT_RESULT_CHARS), content.slice(-KEPT_RESULT_CHARS)];
    const result = cut > 0 ? `${head}\n… ${cut} characters are left out …\n${tail}` : content;
    const state = isError ? "failed" : "done";
    if (call)
      this.update(call, { state, result, progress: undefined, ...showChange(change, call.args) });
  }

  /** @param {{ toolCallId: string, text: string }} progress */
  progress({ toolCallId, text }) {
    const call = this.#calls.get(toolCallId);
    if (call) this.update(call, { progress: text });
  }

  /** For a stored session that was cut off, or is running elsewhere. */
  abandonCalls() {
    for (const id of [...this.#calls.keys()]) this.result(id, "No result was recorded.", true);
  }

  /**
   * @param {"text" | "thinking"} field
   * @param {string} text
   */
  #stream(field, text) {
    /** @type {Reply} */
    const empty = { kind: "reply", text: "", thinking: "" };
    const reply = this.#reply ?? this.add(empty);
    this.#reply = reply;
    reply[field] += text;
    this.#tell({ type: "delta", item: reply.id, field, text });
  }
}
