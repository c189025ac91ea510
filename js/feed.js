// The messages of a query: kept as they arrive, whether or not anyone reads them.

/** @typedef {import("../index").GCMessage} GCMessage */

class Feed {
  /** @type {GCMessage[]} */
  messages = [];
  isClosed = false;
  /** @type {(() => void)[]} */
  #waiting = [];

  /** @param {GCMessage} message */
  push(message) {
    this.messages.push(message);
    if (this.#waiting.length > 0) this.#wake();
  }

  close() {
    this.isClosed = true;
    this.#wake();
  }

  async closed() {
    while (!this.isClosed) await this.#change();
  }

  /** @returns {AsyncGenerator<GCMessage, void, undefined>} */
  async *read() {
    for (let next = 0; ; ) {
      if (next < this.messages.length) yield/** @type {GCMessage} */ (this.messages[next++]);
      else if (this.isClosed) return;
      else await this.#change();
    }
  }

  /** @returns {Promise<void>} */
  #change() {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  #wake() {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}

module.exports = { Feed };
