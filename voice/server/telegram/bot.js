// A running bot: it polls Telegram, and holds its parts together. After any fault it stops whole,
// and the next one goes on from what is stored.

import { setMaxListeners } from "node:events";
import { setTimeout as pause } from "node:timers/promises";
import { digest } from "../disk.js";
import { messageOf } from "../failure.js";
import { Client, TelegramError } from "./client.js";
import { Inbox } from "./inbox.js";
import { Lock } from "./lock.js";
import { Outbox } from "./outbox.js";
import { People } from "./people.js";
import { Questions } from "./questions.js";
import { reportSchedules } from "./reports.js";
import { Runs } from "./runs.js";
import { readSettings } from "./settings.js";
import { Store } from "./store.js";
import { handle, KINDS } from "./updates.js";

const POLL_SECONDS = 30;
/** For a server that answers an empty poll at once. */
const LEAST_POLL_MS = 200;
/** Twice what one poll can bring. */
const MAX_SEEN = 200;
const REPORT_MS = 15_000;

export class Bot {
  /** Known once Telegram has been reached. */
  username = "";
  /** @type {string | undefined} Why it gets no messages just now. */
  problem;
  startedAt = Date.now();
  #stopper = new AbortController();
  signal = this.#stopper.signal;
  #reporting = Promise.resolve();
  #lock;
  #store;
  #secret;
  #onChange;

  /**
   * @param {import("../agent/agent.js").Agent} agent
   * @param {import("../api/workflows.js").Workflows} workflows
   * @param {import("./settings.js").Settings} settings
   * @param {() => void} onChange Hears when its connection or its people may have changed.
   */
  constructor(agent, workflows, settings, onChange) {
    const [botId = "", secret = ""] = settings.token.split(":");
    this.agent = agent;
    this.botId = botId;
    /** Stands for the agent and its workspace, to which sessions and schedules belong. */
    this.home = digest(`${agent.folders.state}\n${agent.folders.workspace}`).slice(0, 8);
    this.#secret = secret;
    this.#onChange = onChange;
    setMaxListeners(0, this.signal);
    this.client = new Client(settings, this.signal, this.fail);
    this.#lock = new Lock(botId, this.fail);
    try {
      this.#store = new Store(botId);
    } catch (error) {
      this.#lock.release();
      throw error;
    }
    this.state = this.#store.state;
    this.people = new People(this.state, () => readSettings(agent));
    this.outbox = new Outbox(this);
    this.inbox = new Inbox(this);
    this.questions = new Questions(this);
    this.runs = new Runs(this, workflows);
  }

  /**
   * Settles once all its work has wound down.
   * @returns {Promise<unknown>} What it was given by `fail`.
   */
  async run() {
    const timer = setInterval(() => this.catchUp(), REPORT_MS);
    await this.#poll().catch(this.fail);
    clearInterval(timer);
    await Promise.all([this.inbox.lanes.idle(), this.outbox.lanes.idle(), this.#reporting]);
    this.client.close();
    this.#lock.release();
    return this.signal.reason;
  }

  /** @param {unknown} cause */
  fail = (cause) => this.#stopper.abort(cause);

  /** @param {string} text */
  mask = (text) => this.agent.secrets.mask(text).replaceAll(this.#secret, "…");

  /** @param {string} text */
  warn = (text) => console.warn(`[telegram] ${this.mask(text)}`);

  save() {
    this.#lock.check();
    this.#store.save();
  }

  /** Stores the state, and only then acts on it. */
  commit() {
    this.inbox.review();
    this.save();
    this.inbox.wake();
    this.outbox.wake();
  }

  /** Looks for questions of workflows, and for results. */
  catchUp() {
    this.#reporting = this.#reporting
      .then(async () => {
        if (!this.username || this.signal.aborted) return;
        this.runs.follow();
        await reportSchedules(this);
      })
      .catch(this.fail);
  }

  /** @param {string} code */
  pair(code) {
    const person = this.people.pair(code);
    this.outbox.add({ chat: person.id }, "The owner has let you in. Send your message again.");
    return person;
  }

  /** @param {number} chat */
  stopWork(chat) {
    const tasks = this.inbox.cancel((it) => it.place.chat === chat);
    const hasStopped = this.runs.stop(chat) || tasks.some((it) => it.isStarted);
    return { hasStopped, dropped: tasks.filter((it) => !it.isStarted).length };
  }

  async #poll() {
    const { client, signal } = this;
    /** @type {number | undefined} Sent only as a receipt: after a quiet week, ids start anywhere. */
    let offset;
    for (let failures = 0; ; ) {
      try {
        if (!this.username) await this.#greet();
        const began = performance.now();
        // After a failure, a short poll shows at once that it works again.
        const timeout = this.problem ? 0 : POLL_SECONDS;
        const request = { offset, timeout, allowed_updates: KINDS };
        const updates = await client.call((api, it) => api.getUpdates(request, it), {
          attempts: 1,
        });
        if (!Array.isArray(updates)) throw new TelegramError("Telegram's answer has no updates");
        // A rival poller is cut off by that short poll, so only a whole one shows that it is gone.
        if (timeout > 0) failures = 0;
        this.#setProblem(undefined);
        offset = await this.#take(updates);
        const rest = LEAST_POLL_MS - (performance.now() - began);
        if (offset === undefined && rest > 0) await pause(rest, undefined, { signal });
      } catch (error) {
        if (signal.aborted || !(error instanceof TelegramError)) throw error;
        const hint = error.status === 409 ? ". Another program gets this bot's messages." : "";
        this.#setProblem(error.message + hint);
        await pause(error.pauseMs(failures++), undefined, { signal });
      }
    }
  }

  async #greet() {
    const me = await this.client.call((api, it) => api.getMe(it), { attempts: 1 });
    if (!/^\w+$/.test(me?.username ?? "")) throw new TelegramError("Telegram named no bot");
    this.username = me.username;
    const advice = this.people.owner ? "" : " It has no owner yet: set TELEGRAM_OWNER_ID.";
    this.warn(`@${me.username} is connected.${advice}`);
    this.commit();
    this.catchUp();
    this.#onChange();
  }

  /**
   * Telegram forgets an update once it gets a later offset, so they are stored before that.
   * @param {import("grammy/types").Update[]} updates
   * @returns {Promise<number | undefined>} That offset.
   */
  async #take(updates) {
    const whole = updates.filter((it) => Number.isSafeInteger(it?.update_id));
    if (whole.length === 0) return undefined;
    // Somebody may have been taken off the list in a `.env` file.
    await this.agent.variables.refresh();
    this.signal.throwIfAborted();
    const { seen } = this.state;
    for (const update of whole) {
      if (seen.includes(update.update_id)) continue;
      seen.push(update.update_id);
      try {
        handle(this, update);
      } catch (error) {
        this.warn(`Update ${update.update_id} was skipped: ${messageOf(error)}`);
      }
    }
    seen.splice(0, seen.length - MAX_SEEN);
    this.commit();
    this.#onChange();
    return Math.max(...whole.map((it) => it.update_id)) + 1;
  }

  /** @param {string | undefined} problem */
  #setProblem(problem) {
    if (problem === this.problem) return;
    this.problem = problem;
    if (problem) this.warn(problem);
    this.#onChange();
  }
}
