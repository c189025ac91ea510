// The branch's chat history, which is what the speech model is told of earlier talk.

import { messageOf } from "../failure.js";

/**
 * @import { ServerMessage, ServerTranscript } from "@open-gitagent/gitagent"
 * @typedef {ServerTranscript & { spoken: { version: 1, chat: string, at: string } }} SpokenLine
 *   Chats stored their speech here before they had notes.
 */

export class History {
  #branch = "main";
  /** @type {Promise<SpokenLine[]> | undefined} Read when they are first wanted. */
  #spoken;
  /** Writes are queued, which keeps them in order. */
  written = Promise.resolve();
  #agent;

  /** @param {import("../agent/agent.js").Agent} agent */
  constructor(agent) {
    this.#agent = agent;
  }

  async followBranch() {
    const branch = (await this.#agent.service.branch().catch(() => {})) ?? "main";
    if (branch !== this.#branch) this.#spoken = undefined;
    this.#branch = branch;
  }

  async voiceContext() {
    await this.followBranch();
    await this.written;
    return this.#agent.service.voiceContext(this.#branch);
  }

  /** @param {ServerMessage} message */
  append(message) {
    const [branch, masked] = [this.#branch, JSON.parse(this.#agent.stringify(message))];
    this.written = this.written
      .then(() => this.#agent.service.appendToChatHistory(branch, masked))
      .catch((error) => console.warn(`The chat history was not written: ${messageOf(error)}`));
  }

  /**
   * @param {string} [chat] Default: all.
   * @returns {Promise<import("./notes.js").Note[]>}
   */
  async spokenNotes(chat) {
    const lines = (await this.#spokenLines()).filter(
      ({ spoken }) => (chat ?? spoken.chat) === spoken.chat,
    );
    return lines.map(({ role, text, spoken }) => ({
      kind: "speech",
      role,
      text,
      chat: spoken.chat,
      at: spoken.at,
    }));
  }

  async #spokenLines() {
    await this.followBranch();
    this.#spoken ??= this.written
      .then(() => this.#agent.service.chatHistory(this.#branch))
      .then((all) =>
        /** @type {SpokenLine[]} */ (all).filter((line) => line.spoken?.version === 1),
      );
    return this.#spoken.catch((error) => {
      this.#spoken = undefined;
      throw error;
    });
  }
}
