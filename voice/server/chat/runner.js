// A chat's session in the core. It is opened when it is needed, and again if the agent has changed.

/**
 * @import { GCMessage, Session, SessionOptions } from "@open-gitagent/gitagent"
 * @import { ChatSettings, Mode } from "../../protocol.js"
 * @typedef {object} Listener
 * @property {(message: GCMessage) => void} hear
 * @property {(text: string) => void} warn
 */

const KEPT_FOR_JOBS =
  "The agent's files have changed. This chat takes that up once its background jobs have ended.";

export class Runner {
  /** Whether the core has a journal of the chat to resume. */
  isStored = false;
  /** @type {Session | undefined} */
  session;
  /** @type {Promise<void> | undefined} Settles once the session's last message has been heard. */
  #reading;
  /** @type {AbortController | undefined} Set while the session opens. */
  #opening;
  /** What the session was opened from, and what has been set in it since. */
  #applied = { agent: "", mode: "auto", effort: "" };
  #agent;
  #id;
  #options;
  #listener;

  /**
   * @param {import("../agent/agent.js").Agent} agent
   * @param {string} id
   * @param {SessionOptions} options
   * @param {Listener} listener
   */
  constructor(agent, id, options, listener) {
    this.#agent = agent;
    this.#id = id;
    this.#options = options;
    this.#listener = listener;
  }

  /**
   * The session, with these settings in force. Only one call may be under way.
   * @param {Mode} mode
   * @param {ChatSettings} settings
   */
  async ready(mode, settings) {
    const { effort, folder } = settings;
    const agent = await this.#agent.fingerprint(folder);
    if (this.session && agent !== this.#applied.agent) {
      if (this.session.jobs().some((job) => job.ending === null))
        this.#listener.warn(KEPT_FOR_JOBS);
      else await this.close();
    }
    // Only a new session knows the agent's own effort.
    if (this.session && !effort && this.#applied.effort) await this.close();
    const session = this.session ?? (await this.#open(settings));
    const applied = this.#applied;
    if (mode !== applied.mode) {
      const own = Object(session.manifest.permissions).mode ?? null;
      await session.setPermissionMode(mode === "auto" ? own : mode === "ask" ? "default" : mode);
    }
    if (effort && effort !== applied.effort) await session.setEffort(effort);
    Object.assign(applied, { mode, effort });
    return session;
  }

  /** Stops the turn, and keeps the session with its jobs. */
  interrupt() {
    this.#opening?.abort();
    this.session?.interrupt();
  }

  async close() {
    this.#opening?.abort();
    await this.session?.close();
    await this.#reading;
  }

  /** @param {ChatSettings} settings */
  async #open({ model, folder, commit }) {
    const abortController = new AbortController();
    this.#opening = abortController;
    const session = await this.#agent
      .openSession(
        {
          ...(this.isStored ? { resume: this.#id } : { sessionId: this.#id }),
          ...(model && { model }),
          ...this.#options,
          ref: commit,
          abortController,
        },
        folder,
      )
      .finally(() => {
        this.#opening = undefined;
      });
    this.isStored = true;
    this.session = session;
    this.#reading = this.#read(session);
    // Opening may have created files of the agent.
    this.#applied = { agent: await this.#agent.fingerprint(folder), mode: "auto", effort: "" };
    return session;
  }

  /** @param {Session} session */
  async #read(session) {
    for await (const message of session) this.#listener.hear(message);
    this.session = undefined;
  }
}
