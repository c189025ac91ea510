// Keeps a bot running while Telegram is set up, and lets Settings set it up.

import { setTimeout as pause } from "node:timers/promises";
import { Failure, messageOf } from "../failure.js";
import { optional, required } from "../http/fields.js";
import { checkSettings, entriesOf, readSettings, VARIABLES } from "./settings.js";

/**
 * @import { TelegramStatus, ToPage } from "../../protocol.js"
 * @import { Settings } from "./settings.js"
 */

const RETRY_MS = 3000;
const REVOKED =
  "Telegram refused the bot's token. Get a new one from @BotFather, and put it in Settings or in TELEGRAM_BOT_TOKEN.";

export class Telegram {
  /** @type {import("./bot.js").Bot | undefined} */
  #bot;
  /** @type {string | undefined} Why there is no bot. */
  #problem;
  /** The token and the address in use. */
  #connection = "";
  #stopper = new AbortController();
  #serving = Promise.resolve();
  /** @type {NodeJS.Timeout | undefined} */
  #watch;
  #agent;
  #workflows;

  /**
   * @param {import("../agent/agent.js").Agent} agent
   * @param {import("../api/workflows.js").Workflows} workflows
   */
  constructor(agent, workflows) {
    this.#agent = agent;
    this.#workflows = workflows;
  }

  /** @type {import("../http/handler.js").Routes} */
  routes = {
    "GET /api/telegram": async () => {
      await this.#agent.variables.refresh();
      this.start();
      return this.#status();
    },
    "PUT /api/telegram": (fields) => {
      const [token, owner] = [optional(fields, "token").trim(), optional(fields, "owner").trim()];
      const allowed = entriesOf(optional(fields, "allowed")).join(",");
      // A page never gets the token, so an empty field keeps it.
      const kept = readSettings(this.#agent).token;
      if (!token && !kept) throw new Failure(400, "The token is missing. Fill it in.");
      return this.#save({ owner, allowed, ...(token && { token }) });
    },
    "DELETE /api/telegram": () => this.#save({ token: "" }),
    "POST /api/telegram/people": (fields) => this.#use((bot) => bot.pair(required(fields, "code"))),
    "DELETE /api/telegram/people": (fields) =>
      this.#use((bot) => bot.people.unpair(Number(fields.id))),
  };

  /** Starts, replaces or stops the bot, as the variables now have it. */
  start() {
    const settings = readSettings(this.#agent);
    const connection = settings.token && `${settings.token} ${settings.apiRoot}`;
    if (connection === this.#connection || this.#agent.isRetired) return;
    this.#connection = connection;
    this.#stopper.abort();
    this.#stopper = new AbortController();
    this.#problem = undefined;
    const { signal } = this.#stopper;
    if (!connection) return;
    this.#serving = this.#serving.then(() => this.#serve(signal));
    // While there is no bot, a `.env` file may be put right.
    this.#watch ??= setInterval(async () => {
      if (this.#bot) return;
      await this.#agent.variables.refresh().catch(() => {});
      this.start();
    }, RETRY_MS).unref();
  }

  /** @param {ToPage} message One that the server has announced. */
  hear({ type }) {
    if (type === "runs_changed" || type === "files_changed") this.#bot?.catchUp();
  }

  stop() {
    clearInterval(this.#watch);
    this.#stopper.abort();
    return this.#serving;
  }

  /** @param {AbortSignal} signal */
  async #serve(signal) {
    while (!signal.aborted) {
      const cause = await this.#runBot(signal).catch((error) => error);
      if (signal.aborted) return;
      const isRevoked = Object(cause).status === 401;
      const problem = isRevoked ? REVOKED : this.#agent.secrets.mask(messageOf(cause));
      if (problem !== this.#problem) console.warn(`[telegram] ${problem}`);
      this.#problem = problem;
      this.#changed();
      if (isRevoked) return;
      await pause(RETRY_MS, undefined, { signal }).catch(() => {});
    }
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<unknown>} What ended it.
   */
  async #runBot(signal) {
    const settings = readSettings(this.#agent);
    checkSettings(settings);
    // This is the only way to grammY, so a server without Telegram never loads it.
    const { Bot } = await import("./bot.js");
    signal.throwIfAborted();
    const bot = new Bot(this.#agent, this.#workflows, settings, this.#changed);
    const stop = () => bot.fail(signal.reason);
    signal.addEventListener("abort", stop);
    this.#bot = bot;
    return bot.run().finally(() => {
      signal.removeEventListener("abort", stop);
      this.#bot = undefined;
    });
  }

  get #liveBot() {
    return this.#bot?.username && !this.#bot.signal.aborted ? this.#bot : undefined;
  }

  /** @returns {TelegramStatus} */
  #status() {
    const [{ token, owner, allowed }, bot] = [readSettings(this.#agent), this.#liveBot];
    return {
      hasToken: token !== "",
      username: bot?.username,
      problem: token ? (this.#bot ? this.#bot.problem : this.#problem) : undefined,
      owner,
      allowed,
      requests: bot?.people.requests.map(({ code, id, name }) => ({ code, id, name })) ?? [],
      paired: bot?.state.paired ?? [],
    };
  }

  /** @param {Partial<Settings>} changes */
  async #save(changes) {
    const agent = this.#agent;
    if (!agent.isTrusted)
      throw new Failure(403, "Telegram needs a trusted agent. Start the server with --trust.");
    await agent.variables.refresh();
    const before = readSettings(agent);
    checkSettings({ token: "", owner: "", allowed: "", apiRoot: "", ...changes });
    const keys = /** @type {(keyof Settings)[]} */ (Object.keys(changes));
    const changed = keys.filter((key) => changes[key] !== before[key]);
    const fixed = changed.find((key) => !changes[key] && !agent.variables.isOwn(VARIABLES[key]));
    if (fixed) {
      const place = "your shell or in ~/.gitagent/.env, and can only be removed there";
      throw new Failure(409, `${VARIABLES[fixed]} is set in ${place}.`);
    }
    for (const key of changed) {
      await agent.service.setVariable(VARIABLES[key], changes[key] || null);
      // What is saved here wins over the shell, as a key does.
      delete process.env[VARIABLES[key]];
    }
    await agent.variables.refresh();
    agent.edited();
    this.start();
    if (this.#liveBot) this.#use((bot) => bot.people.forgetUnlistedNames());
    this.#changed();
  }

  /** @param {(bot: import("./bot.js").Bot) => unknown} change */
  #use(change) {
    const bot = this.#liveBot;
    if (!bot) throw new Failure(409, "The bot is not connected.");
    change(bot);
    bot.commit();
    this.#changed();
  }

  #changed = () => this.#agent.announce({ type: "telegram_changed" });
}
