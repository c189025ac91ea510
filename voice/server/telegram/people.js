// Who may write to the bot. A person is their numeric id, since a username can change hands.

import { randomInt } from "node:crypto";
import { Failure } from "../failure.js";
import { entriesOf, isId } from "./settings.js";
import { remove } from "./store.js";

/** @import { User } from "grammy/types" */

/** Without those that look alike. */
const CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789";
const CODE_MS = 60 * 60_000;
const MAX_REQUESTS = 100;

/** @param {User} user */
export function nameOf({ first_name, last_name, username }) {
  const name = [first_name, last_name].filter(Boolean).join(" ");
  const plain = name.replace(/[\s\p{Cc}\p{Cf}@]+/gu, " ").slice(0, 64);
  return username ? `${plain} (@${username})` : plain;
}

export class People {
  #state;
  #settings;

  /**
   * @param {import("./store.js").State} state
   * @param {() => import("./settings.js").Settings} settings
   */
  constructor(state, settings) {
    this.#state = state;
    this.#settings = settings;
  }

  get owner() {
    const { owner } = this.#settings();
    return isId(owner) ? Number(owner) : undefined;
  }

  get requests() {
    return this.#state.requests.filter(({ id, ends }) => ends > Date.now() && !this.isAllowed(id));
  }

  get #entries() {
    return entriesOf(this.#settings().allowed);
  }

  /** @param {number} id */
  isAllowed(id) {
    const [entries, { names, paired }] = [this.#entries, this.#state];
    return (
      id === this.owner ||
      ["*", String(id)].some((entry) => entries.includes(entry)) ||
      names.some((it) => it.id === id && entries.includes(it.name)) ||
      paired.some((it) => it.id === id)
    );
  }

  /**
   * An allowed name belongs to the first person who writes under it.
   * @param {User} user
   */
  meet({ id, username }) {
    const [name, { names }] = [username?.toLowerCase(), this.#state];
    if (!name || isId(name) || !this.#entries.includes(name)) return;
    if (!names.some((it) => it.name === name)) names.push({ name, id });
  }

  /** A name that is listed again later can then go to somebody else. */
  forgetUnlistedNames() {
    remove(this.#state.names, ({ name }) => !this.#entries.includes(name));
  }

  /**
   * @param {User} stranger
   * @returns {string | undefined} A new code, unless they have one.
   */
  request(stranger) {
    const { requests } = this;
    if (requests.some(({ id }) => id === stranger.id)) return undefined;
    const code = Array.from({ length: 8 }, () => CODE_LETTERS[randomInt(32)]).join("");
    requests.push({ code, id: stranger.id, name: nameOf(stranger), ends: Date.now() + CODE_MS });
    this.#state.requests = requests.slice(-MAX_REQUESTS);
    return code;
  }

  /** @param {string} code */
  pair(code) {
    const found = this.requests.find((it) => it.code === code.trim().toUpperCase());
    if (!found) throw new Failure(404, "Nobody has that code. A code is good for an hour.");
    remove(this.#state.requests, (it) => it === found);
    this.#state.paired.push({ id: found.id, name: found.name });
    return found;
  }

  /** @param {number} id */
  unpair(id) {
    const [found] = remove(this.#state.paired, (it) => it.id === id);
    if (!found) throw new Failure(404, "Nobody with that id is paired.");
    return found;
  }
}
