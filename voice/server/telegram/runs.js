// The server's workflow runs, as the owner's chat sees them. It gets the questions of every run,
// also of one that a page started, and the result of each that it started itself.

import { messageOf } from "../failure.js";
import { remove } from "./store.js";

/**
 * @import { Run } from "../api/workflow-run.js"
 * @import { Place } from "./store.js"
 */

export class Runs {
  /** @type {Map<number, { owner: number, stopper: AbortController }>} By the question's id. */
  #asked = new Map();
  #bot;
  #workflows;

  /**
   * @param {import("./bot.js").Bot} bot
   * @param {import("../api/workflows.js").Workflows} workflows
   */
  constructor(bot, workflows) {
    this.#bot = bot;
    this.#workflows = workflows;
  }

  /**
   * @param {string} name
   * @param {Record<string, string>} inputs
   * @param {Place} place
   */
  start(name, inputs, place) {
    const bot = this.#bot;
    // Once the update is stored as seen, a kill cannot make it start the run again.
    /** @type {import("./store.js").State["runs"][number]} */
    const entry = { name, place };
    bot.state.runs.push(entry);
    bot.save();
    try {
      entry.id = this.#workflows.start({ name, inputs }).shown.id;
    } catch (error) {
      remove(bot.state.runs, (it) => it === entry);
      throw error;
    }
  }

  /**
   * Says whether that chat had started any.
   * @param {number} chat
   */
  stop(chat) {
    const own = remove(this.#bot.state.runs, (it) => it.place.chat === chat);
    for (const { id } of own) this.#find(id)?.stop();
    return own.length > 0;
  }

  /** Catches up with the runs. */
  follow() {
    const bot = this.#bot;
    const [{ owner }, { runs }] = [bot.people, this.#workflows];
    const open = runs.map((run) => run.shown.question?.id);
    for (const [id, asked] of this.#asked) {
      if (open.includes(id) && asked.owner === owner) continue;
      this.#asked.delete(id);
      asked.stopper.abort();
    }
    if (owner) for (const run of runs) this.#ask(run, owner);

    const ended = remove(bot.state.runs, ({ id }) => this.#find(id)?.shown.state !== "running");
    for (const { name, id, place } of ended.filter((it) => it.place.chat === owner)) {
      const { state, answer, log = "" } = this.#find(id)?.shown ?? {};
      if (state === "done")
        bot.outbox.add(place, `${name} is done.\n\n${answer ?? ""}`, "markdown");
      else if (state) bot.outbox.add(place, `${name} failed.\n\n${log.slice(-1500)}`);
      else bot.outbox.add(place, `The server stopped while ${name} ran. /run it again to go on.`);
    }
    if (ended.length > 0) bot.commit();
  }

  /** @param {string | undefined} id */
  #find(id) {
    return this.#workflows.runs.find((run) => run.shown.id === id);
  }

  /**
   * @param {Run} run
   * @param {number} owner
   */
  async #ask(run, owner) {
    const [bot, { id, name, question }] = [this.#bot, run.shown];
    if (!question || this.#asked.has(question.id)) return;
    const stopper = new AbortController();
    this.#asked.set(question.id, { owner, stopper });
    const shown = { ...question, text: `Workflow ${name}: ${question.text}` };
    const isAllowed = await bot.questions
      .ask({ chat: owner }, owner, shown, stopper.signal)
      .catch((error) => {
        if (stopper.signal.aborted || bot.signal.aborted) return undefined;
        bot.warn(`The owner could not be asked about ${name}. ${messageOf(error)}`);
        // A page that started the run can still answer.
        return bot.state.runs.some((it) => it.id === id) ? false : undefined;
      });
    if (isAllowed !== undefined && run.shown.question === question)
      run.answer(question.id, isAllowed);
  }
}
