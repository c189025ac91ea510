// What the bot has to say. It stays stored until Telegram has taken it, or has refused it for good.

import { TelegramError } from "./client.js";
import { toParts } from "./format.js";
import { Lanes } from "./lanes.js";
import { remove } from "./store.js";

/** @import { Letter, Place } from "./store.js" */

export class Outbox {
  #bot;

  /** @param {import("./bot.js").Bot} bot */
  constructor(bot) {
    this.#bot = bot;
    const next = (/** @type {number} */ chat) => bot.state.outbox.find((it) => it.chat === chat);
    this.lanes = new Lanes(bot, next, (letter) => this.#deliver(letter));
  }

  /**
   * Secrets are masked first, since a cut or a style in the middle of one would hide it.
   * @param {Place} place
   * @param {string} text
   * @param {"markdown" | "plain"} [form]
   * @returns {Letter[]}
   */
  write(place, text, form = "plain") {
    return toParts(this.#bot.mask(text), form).map((part) => ({ ...place, ...part }));
  }

  /**
   * It is sent after the bot's next commit.
   * @param {Parameters<Outbox["write"]>} message
   */
  add(...message) {
    this.#bot.state.outbox.push(...this.write(...message));
  }

  wake() {
    for (const { chat } of this.#bot.state.outbox) this.lanes.wake(chat);
  }

  /** @param {Letter} letter */
  async #deliver(letter) {
    const bot = this.#bot;
    try {
      await bot.client.send(letter);
    } catch (error) {
      if (bot.signal.aborted || !(error instanceof TelegramError)) throw error;
      bot.warn(`A message to ${letter.chat} was not delivered. ${error.message}`);
    }
    remove(bot.state.outbox, (it) => it === letter);
    bot.commit();
  }
}
