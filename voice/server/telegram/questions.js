// Approvals and gates, as messages with two buttons. A button works once, in the chat and the run
// that asked, so one from before a restart is dead.

import { randomBytes } from "node:crypto";

/**
 * @import { CallbackQuery } from "grammy/types"
 * @import { Args, ShownChange } from "../../protocol.js"
 * @import { Place } from "./store.js"
 * @typedef {{ text: string, args?: Args | null } & ShownChange} Question
 * @typedef {{ chat: number, person: number, settle: (isAllowed: boolean) => void }} Open
 */

/**
 * All of it is shown, and so are characters that would hide or reorder a part of a command.
 * @param {Question} question
 */
function describe({ text, args, diff, note }) {
  const shown = diff ? { path: args?.path } : (args ?? {});
  const fields = Object.entries(shown).map(
    ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  const lines = diff?.map((line) => line.sign + line.text) ?? [];
  return [text, fields.join("\n"), note, lines.join("\n")]
    .filter(Boolean)
    .join("\n\n")
    .replace(/(?![\n\t\u200D])[\p{Cc}\p{Cf}]/gu, (it) => `\\u{${it.codePointAt(0)?.toString(16)}}`);
}

export class Questions {
  /** @type {Map<string, Open>} */
  #open = new Map();
  #bot;

  /** @param {import("./bot.js").Bot} bot */
  constructor(bot) {
    this.#bot = bot;
  }

  /**
   * Rejects if it cannot be delivered, or is withdrawn.
   * @param {Place} place
   * @param {number} person Who may answer, besides the owner.
   * @param {Question} question
   * @param {AbortSignal} given Withdraws it, as the bot's end does.
   * @returns {Promise<boolean>}
   */
  async ask(place, person, question, given) {
    const { client, outbox } = this.#bot;
    const stopper = new AbortController();
    const [{ signal }, causes] = [stopper, [given, this.#bot.signal]];
    const withdraw = () => stopper.abort();
    for (const cause of causes) cause.throwIfAborted();
    for (const cause of causes) cause.addEventListener("abort", withdraw);
    const key = randomBytes(12).toString("base64url");
    const letters = outbox.write(place, describe(question));
    const isWhole = letters.length === 1 && !letters[0]?.isFile;
    const last = (isWhole && letters.pop()) || { ...place, text: "Allow the above?" };
    const row = [
      { text: "Allow", callback_data: `y:${key}` },
      { text: "Deny", callback_data: `n:${key}` },
    ];
    /** @type {Promise<boolean | undefined>} */
    const answered = new Promise((settle) => {
      this.#open.set(key, { chat: place.chat, person, settle });
      signal.addEventListener("abort", () => settle(undefined));
    });
    try {
      await outbox.lanes.idle(place.chat);
      for (const letter of letters) await client.send(letter, { signal });
      const buttons = { inline_keyboard: [row] };
      const { message_id } = await client.send(last, { signal, buttons });
      const isAllowed = await answered;
      const verdict = isAllowed === undefined ? "No longer open" : isAllowed ? "Allowed" : "Denied";
      const reply_markup = { inline_keyboard: [[{ text: verdict, callback_data: "closed" }]] };
      client.attempt((api, it) =>
        api.editMessageReplyMarkup({ chat_id: place.chat, message_id, reply_markup }, it),
      );
      signal.throwIfAborted();
      return isAllowed === true;
    } finally {
      this.#open.delete(key);
      for (const cause of causes) cause.removeEventListener("abort", withdraw);
    }
  }

  /** @param {CallbackQuery} press */
  press({ id, from, message, data }) {
    const { people, client } = this.#bot;
    const [, choice, key = ""] = /^([yn]):(.+)$/.exec(data ?? "") ?? [];
    const open = this.#open.get(key);
    let text = choice === "y" ? "Allowed" : "Denied";
    if (!people.isAllowed(from.id) || (open && ![open.person, people.owner].includes(from.id))) {
      text = "This is not yours to answer.";
    } else if (!open || open.chat !== message?.chat.id) {
      text = "This question is no longer open.";
    } else {
      this.#open.delete(key);
      open.settle(choice === "y");
    }
    client.attempt((api, it) => api.answerCallbackQuery({ callback_query_id: id, text }, it));
  }
}
