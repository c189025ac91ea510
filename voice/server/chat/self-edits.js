// Commits what a chat's `write` and `edit` did to the agent's own files, in that chat's name.

import { resolve } from "node:path";
import { messageOf } from "../failure.js";

export class SelfEdits {
  /** @type {Set<string>} As the tools name them. */
  #paths = new Set();
  #model = "";
  #agent;
  #session;
  #warn;

  /**
   * @param {import("../agent/agent.js").Agent} agent
   * @param {string} session
   * @param {(text: string) => void} warn
   */
  constructor(agent, session, warn) {
    this.#agent = agent;
    this.#session = session;
    this.#warn = warn;
  }

  /** @param {import("@open-gitagent/gitagent").GCMessage} message */
  hear(message) {
    if (message.type === "assistant") this.#model = `${message.provider}:${message.model}`;
    if (message.type === "tool_result" && message.change) this.#paths.add(message.change.path);
  }

  /**
   * A file that had changes before is left uncommitted, since those are somebody else's.
   * @param {string | undefined} folder
   * @param {() => Promise<void>} answer Answers one prompt.
   */
  async around(folder, answer) {
    const { service, files, folders } = this.#agent;
    if (folders.isFetched) return answer();
    const before = await service.uncommitted().catch(() => undefined);
    this.#paths.clear();
    await answer();
    if (!before || this.#paths.size === 0) return;
    try {
      const written = [...this.#paths].map((it) =>
        files.agent.nameOf(resolve(folder ?? folders.workspace, it)),
      );
      const changed = await service.uncommitted();
      const paths = changed.filter((path) => written.includes(path) && !before.includes(path));
      if (paths.length === 0) return;
      const subject = `Edit ${paths.length > 3 ? `${paths.length} files` : paths.join(", ")}`;
      await service.commit(paths, subject, { session: this.#session, model: this.#model });
    } catch (error) {
      this.#warn(`What the agent changed of itself is not committed: ${messageOf(error)}`);
    }
  }
}
