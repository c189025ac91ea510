// What is said in a call, as rows of the chat and lines of its history.

/** @import { Item, Speech } from "../../protocol.js" */

export class Captions {
  /** @type {Map<string, { item: Speech & Item, at: string }>} Those that are not final yet. */
  #open = new Map();
  #chat;

  /** @param {import("../chat/chat.js").Chat} chat */
  constructor(chat) {
    this.#chat = chat;
  }

  /** @type {import("./link.js").Listener["words"]} */
  write = (utterance, role, words, isFinal) => {
    const { transcript, history } = this.#chat;
    const text = words.trim();
    const caption = this.#open.get(utterance) ?? {
      item: transcript.add({ kind: "speech", role, text }),
      at: new Date().toISOString(),
    };
    if (caption.item.text !== text) transcript.update(caption.item, { text });
    if (!isFinal) return void this.#open.set(utterance, caption);
    this.#open.delete(utterance);
    if (!text) return transcript.remove(caption.item);
    history.append({ type: "transcript", role, text });
    this.#chat.keep({ kind: "speech", role, text, at: caption.at });
  };

  /** Keeps what was heard of the utterances that a lost connection cut off. */
  finish() {
    for (const [utterance, { item }] of this.#open)
      this.write(utterance, item.role, item.text, true);
  }
}
