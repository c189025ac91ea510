// The messages that wait for the agent. One stays stored until its answer is, so a server that is
// killed goes on with it, and the prompt's id keeps the core from doing anything twice.

import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { Failure } from "../failure.js";
import { Lanes } from "./lanes.js";
import { remove } from "./store.js";
import { Turn } from "./turn.js";

/** @import { Piece, Task } from "./store.js" */

const MAX_WAITING = 50;
/** The photos of an album come as separate messages, and nothing marks the last. */
const ALBUM_MS = 1500;

export class Inbox {
  /** @type {Map<Task, Turn>} */
  #turns = new Map();
  #bot;

  /** @param {import("./bot.js").Bot} bot */
  constructor(bot) {
    this.#bot = bot;
    const next = (/** @type {number} */ chat) => this.#tasksOf(chat)[0];
    this.lanes = new Lanes(bot, next, (task) => this.#answer(task));
  }

  /** @param {Pick<Task, "place" | "from" | "speaker" | "pieces" | "album">} given */
  add(given) {
    const { state, botId, home, people } = this.#bot;
    const { chat } = given.place;
    if (this.#tasksOf(chat).length >= MAX_WAITING)
      throw new Failure(429, `${MAX_WAITING} messages are waiting, so this one was not taken.`);
    const isPrivileged = chat === people.owner;
    const session = ["telegram", botId, chat, home, state.rounds[chat] ?? 0].join("-");
    state.inbox.push({ id: randomUUID(), ...given, isPrivileged, session });
  }

  /**
   * Says whether an album was waiting for it.
   * @param {number} chat
   * @param {number} from
   * @param {string} album
   * @param {Piece} piece
   */
  addToAlbum(chat, from, album, piece) {
    const waiting = this.#tasksOf(chat).filter((it) => !it.isStarted && it.from === from);
    return Boolean(waiting.find((it) => it.album === album)?.pieces.push(piece));
  }

  /**
   * Says whether the message was still waiting.
   * @param {number} chat
   * @param {Piece} piece
   */
  edit(chat, piece) {
    const pieces = this.#tasksOf(chat).flatMap((it) => (it.isStarted ? [] : it.pieces));
    const old = pieces.find((it) => it.message === piece.message);
    return Boolean(old && Object.assign(old, piece));
  }

  /**
   * Stops the work on these, and gives them.
   * @param {(task: Task) => boolean} fits
   */
  cancel(fits) {
    const tasks = remove(this.#bot.state.inbox, fits);
    for (const task of tasks) this.#turns.get(task)?.stop();
    return tasks;
  }

  /** @param {number} chat Says whether a question holds that chat up. */
  isAsking(chat) {
    return this.#tasksOf(chat).some((task) => this.#turns.get(task)?.openQuestions);
  }

  /** Cancels what may no longer run as it was taken. */
  review() {
    const { people, outbox, home } = this.#bot;
    const isOutdated = (/** @type {Task} */ { from, place, isPrivileged, session }) =>
      !people.isAllowed(from) ||
      isPrivileged !== (place.chat === people.owner) ||
      !session.includes(`-${home}-`);
    for (const { place } of this.cancel(isOutdated))
      outbox.add(place, "A message was not answered, since your access or the agent has changed.");
  }

  wake() {
    for (const { place } of this.#bot.state.inbox) this.lanes.wake(place.chat);
  }

  /** @param {number} chat */
  #tasksOf(chat) {
    return this.#bot.state.inbox.filter((it) => it.place.chat === chat);
  }

  /** @param {Task} task */
  async #answer(task) {
    const bot = this.#bot;
    for (let count = 0; task.album && !task.isStarted && count < task.pieces.length; ) {
      count = task.pieces.length;
      await pause(ALBUM_MS, undefined, { signal: bot.signal });
    }
    if (!bot.state.inbox.includes(task)) return;
    task.isStarted = true;
    bot.commit();
    if (!bot.state.inbox.includes(task)) return;
    const turn = new Turn(bot, task);
    this.#turns.set(task, turn);
    const answer = await turn.run().finally(() => this.#turns.delete(task));
    if (bot.signal.aborted) return;
    this.review();
    if (remove(bot.state.inbox, (it) => it === task).length > 0)
      bot.outbox.add(task.place, ...answer);
    bot.commit();
  }
}
