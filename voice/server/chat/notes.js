// What a chat shows and its journal does not hold: speech, notices, messages that were not sent,
// its title and its settings. Each chat has a file in the state folder, with one note on each line.

import { appendFileSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { digest, makePrivateFolder, namesIn } from "../disk.js";
import { messageOf } from "../failure.js";

/**
 * @import { ChatSettings, Notice, Speech } from "../../protocol.js"
 * @typedef {{ kind: "message", key: string, text: string, files: string[], isSpoken?: boolean }} Message
 * @typedef {Speech | Notice | Message
 *   | { kind: "taken", key: string }
 *   | { kind: "handover", prompt: number }
 *   | { kind: "title", title: string }
 *   | { kind: "fork", costUsd: number }
 *   | { kind: "context", context: import("@open-gitagent/gitagent").ContextUse }
 *   | { kind: "settings" } & ChatSettings} Content A message is unsent until it is `taken`.
 * @typedef {Content & { chat: string, at: string, replies?: number, workspace?: string }} Note
 *   A `fork` has the cost of the chat that was copied. `replies` is how many replies of the model came before it.
 */

const VERSION = 1;

export class Notes {
  #folder;
  #workspace;
  #stringify;
  /** @type {Map<string, { size: number, notes: Note[] }>} By file. A file only grows. */
  #known = new Map();

  /** @param {import("../agent/agent.js").Agent} agent */
  constructor({ folders, stringify }) {
    this.#folder = join(folders.state, "web-chats");
    this.#workspace = folders.workspace === folders.agent ? undefined : folders.workspace;
    this.#stringify = stringify;
  }

  /** @param {Content & Pick<Note, "chat"> & Partial<Note>} note */
  add(note) {
    const line = {
      version: VERSION,
      at: new Date().toISOString(),
      ...note,
      workspace: this.#workspace,
    };
    try {
      makePrivateFolder(this.#folder);
      // The break comes first, so that a line which a crash cut off spoils no other.
      appendFileSync(this.#path(note.chat), `\n${this.#stringify(line)}`, { mode: 0o600 });
    } catch (error) {
      console.warn(`A part of a chat was not stored: ${messageOf(error)}`);
    }
  }

  /** @param {string} chat */
  of(chat) {
    return this.#read(this.#path(chat));
  }

  /** The notes of each chat in this workspace. */
  all() {
    const names = namesIn(this.#folder, ".jsonl");
    const chats = names.map((name) => this.#read(join(this.#folder, name)));
    return chats.filter(([first]) => first && first.workspace === this.#workspace);
  }

  /** @param {string} chat */
  delete(chat) {
    rmSync(this.#path(chat), { force: true });
    this.#known.delete(this.#path(chat));
  }

  /** @param {string} chat It can be any text. */
  #path(chat) {
    return join(this.#folder, `${digest(chat)}.jsonl`);
  }

  /** @param {string} path */
  #read(path) {
    const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    const known = this.#known.get(path);
    if (known?.size === size) return known.notes;
    const notes = size === 0 ? [] : readFileSync(path, "utf8").split("\n").flatMap(parse);
    this.#known.set(path, { size, notes });
    return notes;
  }
}

/**
 * @param {string} line
 * @returns {Note[]} None for a line that is damaged, or from a newer version.
 */
function parse(line) {
  try {
    const note = JSON.parse(line);
    return note.version === VERSION ? [note] : [];
  } catch {
    return [];
  }
}

/**
 * @template {Note["kind"]} Kind
 * @param {Note[]} notes
 * @param {Kind} kind
 */
export const ofKind = (notes, kind) =>
  /** @type {Extract<Note, { kind: Kind }>[]} */ (notes.filter((note) => note.kind === kind));
