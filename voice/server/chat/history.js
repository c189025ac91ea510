// The branch's chat history, which is what the speech model is told of earlier talk.

import { currentBranch } from "../agent/git.js";
import { sdk } from "../core.js";
import { messageOf } from "../failure.js";

/**
 * @import { ServerMessage, ServerTranscript } from "@open-gitagent/gitagent"
 * @typedef {ServerTranscript & { spoken: { version: 1, chat: string, at: string } }} SpokenLine
 *   No journal holds speech, so this is also where a past chat finds its own.
 */

export class History {
  #branch = "main";
  /** @type {SpokenLine[] | undefined} Read when they are first wanted. */
  #spoken;
  #agent;

  /** @param {import("../agent/agent.js").Agent} agent */
  constructor(agent) {
    this.#agent = agent;
  }

  async followBranch() {
    const branch = await currentBranch(this.#agent.dir);
    if (branch !== this.#branch) this.#spoken = undefined;
    this.#branch = branch;
  }

  async voiceContext() {
    await this.followBranch();
    return sdk.getVoiceContext(this.#agent.dir, this.#branch);
  }

  /** @param {ServerMessage} message */
  append(message) {
    try {
      const masked = JSON.parse(this.#agent.secrets.stringify(message));
      sdk.appendMessage(this.#agent.dir, this.#branch, masked);
    } catch (error) {
      console.warn(`The chat history was not written: ${messageOf(error)}`);
    }
  }

  /** @param {SpokenLine} line */
  appendSpoken(line) {
    this.#spoken?.push(line);
    this.append(line);
  }

  async spokenLines() {
    await this.followBranch();
    this.#spoken ??= /** @type {SpokenLine[]} */ (
      sdk.loadHistory(this.#agent.dir, this.#branch)
    ).filter((line) => line.spoken?.version === 1);
    return this.#spoken;
  }
}
