// All chats: those that are open in this server, and those that the core has stored.

import { randomUUID } from "node:crypto";
import { Failure, messageOf } from "../failure.js";
import { Chat } from "./chat.js";
import { History } from "./history.js";
import { Notes, ofKind } from "./notes.js";

/** @import { ChatSummary, ToPage } from "../../protocol.js" */

/** A chat that nobody looks at gives up its session, with its servers and processes, after this. */
const IDLE_MS = 10 * 60_000;
const MAX_TITLE_CHARS = 100;

/**
 * A message that is only attachments is named after the first.
 * @param {string} text
 */
function titleOf(text) {
  const [words = "", file = ""] = text.split(/\[File saved to: |\[Said aloud in/);
  const name = file.split("]")[0]?.split(/[/\\]/).at(-1);
  return (words.trim() || name || "Attachments").slice(0, MAX_TITLE_CHARS);
}

export class Chats {
  /** @type {Map<string, Chat>} */
  #open = new Map();
  #sweeper = setInterval(() => this.#closeIdle(), IDLE_MS / 10).unref();
  #agent;
  #history;
  #notes;

  /** @param {import("../agent/agent.js").Agent} agent */
  constructor(agent) {
    this.#agent = agent;
    this.#history = new History(agent);
    this.#notes = new Notes(agent);
  }

  /** @param {string | null} id Null for a new one. */
  async open(id) {
    const known = id === null ? undefined : this.#open.get(id);
    const loaded = known ?? new Chat(this.#agent, this.#history, this.#notes, id ?? randomUUID());
    if (known) await known.catchUp();
    else if (id !== null) await loaded.load();
    // Two pages may have loaded it at once.
    const chat = this.#open.get(loaded.id) ?? loaded;
    this.#open.set(chat.id, chat);
    return chat;
  }

  /** @param {ToPage} message One that the server has announced. */
  hear(message) {
    if (message.type !== "chats_changed" || !message.chat) return;
    this.#open
      .get(message.chat)
      ?.catchUp()
      .catch((error) => console.warn(`A chat could not be read again: ${messageOf(error)}`));
  }

  /** @returns {Promise<ChatSummary[]>} Newest first. */
  async list() {
    /** @type {Map<string, ChatSummary>} */
    const found = new Map();
    /** @param {ChatSummary} summary The first title of a chat stays, and its last time. */
    const note = ({ id, title, updatedAt, state }) => {
      const known = found.get(id) ?? { title: titleOf(title), updatedAt };
      if (known.updatedAt < updatedAt) known.updatedAt = updatedAt;
      found.set(id, { ...known, id, state });
    };
    for (const { service } of this.#agent.workspaces.list()) {
      for (const { id, title, updatedAt } of await service.sessions())
        if (title !== null) note({ id, title, updatedAt });
    }
    const notes = [...this.#notes.all().flat(), ...(await this.#history.spokenNotes())];
    for (const it of notes) {
      if (it.kind === "message" || (it.kind === "speech" && it.role === "user"))
        note({ id: it.chat, title: it.text, updatedAt: it.at });
    }
    for (const { id, transcript, approvals, status, usedAt } of this.#open.values()) {
      const first = transcript.items.find((item) => item.kind === "prompt");
      if (!first || (found.has(id) && !status.isBusy)) continue;
      const state = approvals.areOpen ? "waiting" : status.isBusy ? "working" : undefined;
      note({ id, title: first.text, updatedAt: usedAt.toISOString(), state });
    }
    for (const { chat, title } of ofKind(notes, "title"))
      Object.assign(found.get(chat) ?? {}, { title });
    return [...found.values()].sort((a, b) => b.updatedAt.localeCompare(a.updatedAt));
  }

  /**
   * @param {string} id
   * @param {string} title
   */
  async rename(id, title) {
    (await this.open(id)).keep({
      kind: "title",
      title: title.replace(/\s+/g, " ").slice(0, MAX_TITLE_CHARS),
    });
    this.#agent.announce({ type: "chats_changed" });
  }

  /** @param {string} id */
  async delete(id) {
    const chat = await this.open(id);
    await chat.close();
    if (chat.runner.isStored) await this.#agent.service.deleteSession(id);
    this.#notes.delete(id);
    this.#open.delete(id);
    this.#agent.announce({ type: "chat_deleted", chat: id });
    this.#agent.announce({ type: "chats_changed" });
  }

  /**
   * A new chat with the conversation of `id` up to before a prompt. No file changes.
   * @param {string} id
   * @param {number} prompt
   * @param {string} text The message that takes its place, which names the copy.
   */
  async fork(id, prompt, text) {
    const source = await this.open(id);
    const { isBusy, mode, model, folder, commit } = source.status;
    if (isBusy) throw new Failure(409, "The agent is working. Wait for it, or stop it.");
    const session = await this.#agent.openSession(
      {
        resume: id,
        forkSession: true,
        ref: commit,
        ...(model && { model }),
      },
      folder,
    );
    await session.dropPrompts(prompt).finally(() => session.close());
    for (const note of this.#notes.of(id)) {
      if (!["message", "taken", "title", "context"].includes(note.kind))
        this.#notes.add({ ...note, chat: session.id });
    }
    const { costUsd } = await this.#agent.service.session(session.id);
    this.#notes.add({ kind: "fork", costUsd, chat: session.id });
    this.#notes.add({ kind: "title", title: titleOf(text), chat: session.id });
    const fork = await this.open(session.id);
    fork.setMode(mode);
    return fork;
  }

  async close() {
    clearInterval(this.#sweeper);
    // A session is listed by its last entry, which its end is.
    const chats = [...this.#open.values()].sort((a, b) => a.workedAt - b.workedAt);
    for (const chat of chats) chat.stop();
    for (const chat of chats) await chat.close();
    await this.#history.written;
  }

  #closeIdle() {
    for (const chat of this.#open.values()) {
      if (chat.isInUse || Date.now() - chat.usedAt.getTime() < IDLE_MS) continue;
      this.#open.delete(chat.id);
      chat.close();
    }
  }
}
