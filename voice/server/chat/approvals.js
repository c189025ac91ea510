// The calls that wait for a yes or a no. They are rows of the chat, so they outlast any page.

import { showChange } from "./diff.js";

export class Approvals {
  /** @type {Map<number, (isAllowed: boolean) => void>} */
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
  ask = (name, args, { signal, change }) =>
    new Promise((resolve) => {
      signal.throwIfAborted();
      const item = this.#transcript.add({
        kind: "approval",
        name,
        args,
        ...showChange(change, args),
      });
      this.#open.set(item.id, (isAllowed) => {
        this.#transcript.remove(item);
        resolve(
          isAllowed ? { behavior: "allow" } : { behavior: "deny", message: "the user said no" },
        );
      });
      signal.addEventListener("abort", () => this.answer(item.id, false));
      this.#agent.announce({ type: "chats_changed" });
    });

  /**
   * Another page may have answered first.
   * @param {number} id
   * @param {boolean} isAllowed
   */
  answer(id, isAllowed) {
    const settle = this.#open.get(id);
    if (!settle) return;
    this.#open.delete(id);
    settle(isAllowed);
    this.#agent.announce({ type: "chats_changed" });
  }
}
