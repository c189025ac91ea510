// What a bot must not forget. It is one file, so that a message leaves the inbox in the same step
// as its answer joins the outbox. It is in the user's home, where a folder that someone sent cannot
// bring its own.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { inHome, readStored, replaceFile } from "../disk.js";
import { codeOf, messageOf } from "../failure.js";

/**
 * @typedef {{ chat: number, thread?: number }} Place `thread` is a topic of a forum.
 * @typedef {{ id: string, name: string, bytes: number }} Attachment `id` is Telegram's.
 * @typedef {{ message: number, text: string, file?: Attachment }} Piece One message of Telegram.
 *
 * @typedef {object} Task A message, or an album, that is not answered yet.
 * @property {string} id Also that of its prompt.
 * @property {Place} place
 * @property {number} from
 * @property {string} [speaker] In a group, the name of who wrote it.
 * @property {boolean} isPrivileged It is the owner's, in private, so it runs as no `user`.
 * @property {string} session
 * @property {Piece[]} pieces
 * @property {string} [album]
 * @property {boolean} [isStarted]
 *
 * @typedef {Place & import("./format.js").Part} Letter
 * @typedef {{ code: string, id: number, name: string, ends: number }} Request
 *
 * @typedef {object} State
 * @property {1} version
 * @property {number[]} seen The last updates, which Telegram sends again if it missed our receipt.
 * @property {{ name: string, id: number }[]} names The allowed names that have written.
 * @property {{ id: number, name: string }[]} paired
 * @property {Request[]} requests
 * @property {Record<string, number>} rounds By chat, how often it has started anew.
 * @property {Task[]} inbox
 * @property {Letter[]} outbox
 * @property {{ name: string, id?: string, place: Place }[]} runs The workflows that `/run` began.
 * @property {Record<string, number>} reported By agent, and by its schedule: runs that started up to then are dealt with.
 */

/** @param {string} name */
export function fileInHome(name) {
  const folder = inHome("telegram");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return join(folder, name);
}

export class Store {
  /** @type {State} */
  state = {
    version: 1,
    seen: [],
    names: [],
    paired: [],
    requests: [],
    rounds: {},
    inbox: [],
    outbox: [],
    runs: [],
    reported: {},
  };
  #path;

  /** @param {string} bot Its id, which stays when its token is replaced. */
  constructor(bot) {
    this.#path = fileInHome(`${bot}.json`);
    try {
      Object.assign(this.state, readStored(this.#path, 1));
    } catch (error) {
      if (codeOf(error) === "ENOENT") return;
      const cause = error instanceof SyntaxError ? "it is damaged" : messageOf(error);
      throw new Error(`${this.#path} cannot be used: ${cause}. Move it away to start afresh.`);
    }
  }

  save() {
    replaceFile(this.#path, JSON.stringify(this.state), 0o600);
  }
}

/**
 * @template T
 * @param {T[]} list
 * @param {(item: T) => unknown} fits
 * @returns {T[]} Those that were removed.
 */
export function remove(list, fits) {
  const found = list.filter(fits);
  for (const item of found) list.splice(list.indexOf(item), 1);
  return found;
}
