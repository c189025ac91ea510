// The calls that wait for a yes or a no. They are rows of the chat, so they outlast any page.

import { showChange } from "./diff.js";

/** @import { Answer } from "../../protocol.js" */

export class Approvals {
  /** @type {Map<number, (answer: Answer) => void>} */
  #open = new Map();
  #agent;
  #transcript;

  /**
   * @param {import("../agent/agent.js").Agent} agent
   * @param {import("./transcript.js").Transcript} transcript
   */
  constructor(agent, transcript) {
    this.#agent = agent;
    this.#transcript = transcript;
  }

  get areOpen() {
    return this.#open.size > 0;
  }

  /** @type {NonNullable<import("@open-gitagent/gitagent").QueryOptions["canUseTool"]>} */
  ask = (name, args, { signal, change, always }) =>
    new Promise((resolve) => {
      signal.throwIfAborted();
      const item = this.#transcript.add({
        kind: "approval",
        name,
        args,
        always,
        ...showChange(change, args),
      });
      this.#open.set(item.id, ({ isAllowed, isAlways, reason }) => {
        this.#transcript.remove(item);
        const message = reason?.trim() ? `the user said no: ${reason.trim()}` : "the user said no";
        resolve(
          isAllowed
            ? { behavior: "allow", always: isAlways === true }
            : { behavior: "deny", message },
        );
      });
      signal.addEventListener("abort", () => this.answer(item.id, { isAllowed: false }));
      this.#agent.announce({ type: "chats_changed" });
    });

  /**
   * Another page may have answered first.
   * @param {number} id
   * @param {Answer} answer
   */
  answer(id, answer) {
    const settle = this.#open.get(id);
    if (!settle) return;
    this.#open.delete(id);
    settle(answer);
    this.#agent.announce({ type: "chats_changed" });
  }
}
