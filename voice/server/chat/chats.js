// All chats: those that are open in this server, and those that the core has stored.

import { randomUUID } from "node:crypto";
import { Chat } from "./chat.js";
import { History } from "./history.js";
import { replay } from "./replay.js";

/** @import { ChatSummary } from "../../protocol.js" */

/** A chat that nobody looks at gives up its session, with its servers and processes, after this. */
const IDLE_MS = 10 * 60_000;
const MAX_TITLE_CHARS = 100;

export class Chats {
  /** @type {Map<string, Chat>} */
  #open = new Map();
  #sweeper = setInterval(() => this.#closeIdle(), IDLE_MS / 10).unref();
  #agent;
  #history;

  /** @param {import("../agent/agent.js").Agent} agent */
  constructor(agent) {
    this.#agent = agent;
    this.#history = new History(agent);
  }

  /** @param {string | null} id Null for a new one. */
  async open(id) {
    const loaded =
      id === null ? this.#blank(randomUUID()) : (this.#open.get(id) ?? (await this.#load(id)));
    // Two pages may have loaded it at once.
    const chat = this.#open.get(loaded.id) ?? loaded;
    this.#open.set(chat.id, chat);
    return chat;
  }

  /** @returns {Promise<ChatSummary[]>} Newest first. */
  async list() {
    /** @type {Map<string, ChatSummary>} */
    const found = new Map();
    /** @param {ChatSummary} summary The first title of a chat stays, and its last time. */
    const note = ({ id, title, updatedAt, state }) => {
      const known = found.get(id) ?? { title: title.slice(0, MAX_TITLE_CHARS), updatedAt };
      if (known.updatedAt < updatedAt) known.updatedAt = updatedAt;
      found.set(id, { ...known, id, state });
    };
    for (const session of await this.#agent.service.sessions())
      note({ id: session.id, title: session.title ?? "", updatedAt: session.updatedAt });
    for (const { role, text, spoken } of await this.#history.spokenLines()) {
      if (role === "user") note({ id: spoken.chat, title: text, updatedAt: spoken.at });
    }
    for (const { id, transcript, approvals, status, usedAt } of this.#open.values()) {
      const first = transcript.items.find((item) => item.kind === "prompt");
      if (!first || (found.has(id) && !status.isBusy)) continue;
      const state = approvals.areOpen ? "waiting" : status.isBusy ? "working" : undefined;
      note({ id, title: first.text, updatedAt: usedAt.toISOString(), state });
    }
    return [...found.values()].sort((a, b) => b.updatedAt.localeCompare(a.updatedAt));
  }

  async close() {
    clearInterval(this.#sweeper);
    // A session is listed by its last entry, which its end is.
    const chats = [...this.#open.values()].sort((a, b) => a.workedAt - b.workedAt);
    for (const chat of chats) chat.stop();
    for (const chat of chats) await chat.close();
    await this.#history.written;
  }

  /** @param {string} id */
  #blank(id) {
    return new Chat(this.#agent, this.#history, id);
  }

  /** @param {string} id */
  async #load(id) {
    const lines = (await this.#history.spokenLines()).filter((line) => line.spoken.chat === id);
    const stored = await this.#agent.service.session(id).catch((error) => {
      // A call in which no work was handed over has no session.
      if (lines.length === 0) throw error;
    });
    const chat = this.#blank(id);
    chat.isStored = stored !== undefined;
    chat.costUsd = stored?.costUsd ?? 0;
    const entries = /** @type {import("./replay.js").Entry[]} */ (stored?.entries ?? []);
    replay(chat.transcript, entries, lines);
    return chat;
  }

  #closeIdle() {
    for (const chat of this.#open.values()) {
      if (chat.isInUse || Date.now() - chat.usedAt.getTime() < IDLE_MS) continue;
      this.#open.delete(chat.id);
      chat.close();
    }
  }
}
