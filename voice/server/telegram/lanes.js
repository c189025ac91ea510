// Works through a stored list: each chat's items in order, and the chats side by side.

/** @template T */
export class Lanes {
  /** @type {Map<number, Promise<void>>} */
  #busy = new Map();
  #bot;
  #next;
  #work;

  /**
   * @param {import("./bot.js").Bot} bot
   * @param {(chat: number) => T | undefined} next
   * @param {(item: T) => Promise<void>} work Takes the item off the list.
   */
  constructor(bot, next, work) {
    this.#bot = bot;
    this.#next = next;
    this.#work = work;
  }

  /** @param {number} chat */
  wake(chat) {
    if (!this.#busy.has(chat)) this.#busy.set(chat, this.#run(chat));
  }

  /** @param {number} [chat] Default: all. */
  async idle(chat) {
    await (chat === undefined ? Promise.all(this.#busy.values()) : this.#busy.get(chat));
  }

  /** @param {number} chat */
  async #run(chat) {
    const bot = this.#bot;
    // The work may wake this lane, which must count as busy by then.
    await undefined;
    try {
      for (let item = this.#next(chat); item && !bot.signal.aborted; item = this.#next(chat))
        await this.#work(item);
    } catch (error) {
      bot.fail(error);
    }
    this.#busy.delete(chat);
  }
}
