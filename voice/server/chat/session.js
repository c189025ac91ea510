// One running session of the core, which takes prompts one at a time.

/** @import { GCMessage, GCUserMessage, QueryOptions } from "@open-gitagent/gitagent" */

export class Session {
  isOver = false;
  /** @type {((message: GCUserMessage | undefined) => void)} */
  #give = () => {};
  #next = this.#expect();
  #onAnswered = () => {};
  #query;
  #ended;

  /**
   * @param {import("../agent/agent.js").Agent} agent
   * @param {Omit<QueryOptions, "prompt">} options
   * @param {(message: GCMessage) => void} hear
   */
  constructor(agent, options, hear) {
    this.#query = agent.query({ ...options, prompt: this.#prompts() });
    this.#ended = this.#read(hear);
  }

  /**
   * Resolves once the prompt is answered, or the session is over.
   * @param {GCUserMessage} message
   * @returns {Promise<void>}
   */
  ask(message) {
    return new Promise((resolve) => {
      this.#onAnswered = resolve;
      this.#give(message);
    });
  }

  /** Stops what is in flight, and the session with it. */
  abort() {
    this.#query.abort();
    return this.end();
  }

  end() {
    this.isOver = true;
    this.#give(undefined);
    return this.#ended;
  }

  /** @returns {Promise<GCUserMessage | undefined>} */
  #expect() {
    return new Promise((resolve) => {
      this.#give = resolve;
    });
  }

  async *#prompts() {
    for (let message = await this.#next; message; message = await this.#next) {
      yield message;
      // The next prompt is pulled once this one is answered. Its last messages are read first.
      await new Promise(setImmediate);
      if (this.isOver) return;
      this.#next = this.#expect();
      this.#onAnswered();
    }
  }

  /** @param {(message: GCMessage) => void} hear */
  async #read(hear) {
    for await (const message of this.#query) hear(message);
    this.isOver = true;
    this.#onAnswered();
  }
}
