// The approval mode of each chat, which outlasts the server. It is kept in the user's home, where a
// folder that someone sent cannot bring its own.

import { inHome, isAbsent, readStored, replaceFile } from "../disk.js";
import { messageOf } from "../failure.js";

/**
 * @import { Mode } from "../../protocol.js"
 * @typedef {{ version: 1, chats: Record<string, Mode>, folders: Record<string, Mode> }} Stored
 *   `folders` has the mode that an agent's new chats start in.
 */

/** @type {Mode[]} */
export const MODES = ["auto", "ask", "acceptEdits", "plan", "bypassPermissions"];

export class Modes {
  #path = inHome("web-modes.json");
  #agent;

  /** @param {import("../agent/agent.js").Agent} agent */
  constructor(agent) {
    this.#agent = agent;
  }

  /**
   * @param {string} chat
   * @returns {Mode}
   */
  of(chat) {
    const [dir, { permissionMode }] = [this.#agent.folders.agent, this.#agent.config];
    const given = permissionMode === "default" ? undefined : permissionMode;
    const stored = this.#read();
    if (!stored) return given ?? "ask";
    const choices = [given === "plan" && given, stored.chats[chat], given, stored.folders[dir]];
    return choices.map((choice) => MODES.find((mode) => mode === choice)).find(Boolean) ?? "auto";
  }

  /**
   * @param {string} chat
   * @param {Mode} mode
   * @param {{ isChosen: boolean }} how A choice also counts for new chats, unless it is never to ask.
   */
  keep(chat, mode, { isChosen }) {
    const stored = this.#read();
    if (!stored || (stored.chats[chat] === mode && !isChosen)) return;
    stored.chats[chat] = mode;
    if (isChosen && mode !== "bypassPermissions") stored.folders[this.#agent.folders.agent] = mode;
    try {
      replaceFile(this.#path, JSON.stringify(stored), 0o600);
    } catch (error) {
      console.warn(`The approval mode lasts only while its chat is open: ${messageOf(error)}`);
    }
  }

  /** @returns {Stored | undefined} */
  #read() {
    try {
      const { version, chats, folders } = readStored(this.#path, 1);
      return { version, chats: { ...chats }, folders: { ...folders } };
    } catch (error) {
      if (isAbsent(error)) return { version: 1, chats: {}, folders: {} };
      console.warn(`${this.#path} cannot be used, so chats ask first: ${messageOf(error)}`);
      return undefined;
    }
  }
}
