// The messages of a query: kept as they arrive, whether or not anyone reads them.

/** @typedef {import("../../index").GCMessage} GCMessage */
/** @typedef {IteratorResult<GCMessage, void>} Step */

class Feed {
  /** @type {GCMessage[]} */
  messages = [];
  isClosed = false;
  #readCount = 0;
  /** @type {((message: GCMessage) => void) | undefined} */
  #taker;
  /** @type {((step: Step) => void)[]} The calls of `next` that wait, oldest first. */
  #readers = [];
  #onClose = () => {};
  /** @type {Promise<void>} */
  closed = new Promise((resolve) => {
    this.#onClose = resolve;
  });

  /** @param {GCMessage} message */
  push(message) {
    this.#taker?.(message);
    if (this.#taker && message.type === "delta") return;
    this.messages.push(message);
    if (this.#readers.length > 0) this.#readers.shift()?.(this.#take());
  }

  /**
   * Hands on the unread messages and all that come. No further delta is kept.
   * @param {(message: GCMessage) => void} taker
   */
  divert(taker) {
    this.#taker = taker;
    for (const message of this.messages.slice(this.#readCount)) taker(message);
  }

  close() {
    this.isClosed = true;
    for (const reader of this.#readers.splice(0)) reader(this.#take());
    this.#onClose();
  }

  /**
   * As a generator's, which would make three promises for each message.
   * @returns {Promise<Step>}
   */
  next() {
    if (this.#readCount < this.messages.length || this.isClosed)
      return Promise.resolve(this.#take());
    return new Promise((resolve) => this.#readers.push(resolve));
  }

  /** Waits for the end, after which what is unread stays so. */
  async skipRest() {
    await this.closed;
    this.#readCount = this.messages.length;
  }

  /** @returns {Step} */
  #take() {
    if (this.#readCount === this.messages.length) return { value: undefined, done: true };
    return { value: this.messages[this.#readCount++], done: false };
  }
}

module.exports = { Feed };
