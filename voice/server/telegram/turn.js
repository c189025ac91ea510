// Answers one message, in its chat's session. Only the owner's private chat runs as the operator.

import { setTimeout as pause } from "node:timers/promises";
import { showChange } from "../chat/diff.js";
import { SelfEdits } from "../chat/self-edits.js";
import { sdk } from "../core.js";
import { Failure, messageOf } from "../failure.js";
import { addressOf, TelegramError } from "./client.js";
import { unknownCommand } from "./commands.js";
import { ChatFiles } from "./files.js";

/**
 * @import { GCMessage, GCUserMessage, Query, QueryOptions } from "@open-gitagent/gitagent"
 * @typedef {[text: string, form?: "markdown"]} Answer
 */

/**
 * The tools that the core keeps inside a user's own files. The agent's scripts, plugins and MCP
 * servers run as the owner, and could reach the owner's.
 */
const USERS_TOOLS = [
  "read",
  "write",
  "edit",
  "grep",
  "glob",
  "memory",
  "task_tracker",
  "skill_learner",
  "skill_search",
  "delegate",
  "web_fetch",
  "send_file",
];
const MEDIUM =
  "You are answering in a Telegram chat. Only your last reply is sent. The person cannot open your files: to give them one, call `send_file`.";
const GROUP = "It is a group, so each message starts with the name of who wrote it.";
/** Telegram shows the sign for five seconds. */
const TYPING_MS = 4000;
const CONFLICT_MS = 2000;
const DEFER_MS = 5000;

export class Turn {
  openQuestions = 0;
  #stopper = new AbortController();
  /** @type {Query | undefined} */
  #query;
  /** @type {string | undefined} Why the message did not reach the agent. */
  #refusal;
  #bot;
  #task;
  #place;
  #files;
  #edits;

  /**
   * @param {import("./bot.js").Bot} bot
   * @param {import("./store.js").Task} task
   */
  constructor(bot, task) {
    const { agent } = bot;
    const { options } = agent.workspaces.main;
    this.#bot = bot;
    this.#task = task;
    this.#place = task.isPrivileged
      ? options
      : { ...options, cwd: undefined, user: `telegram:${task.place.chat}` };
    this.#files = new ChatFiles(bot, task, this.#place, this.#stopper.signal);
    this.#edits = task.isPrivileged ? new SelfEdits(agent, task.session, bot.warn) : undefined;
  }

  stop = () => this.#stopper.abort();

  /** @returns {Promise<Answer>} */
  async run() {
    const [bot, { place }] = [this.#bot, this.#task];
    const showTyping = () => {
      if (this.openQuestions > 0) return;
      const action = { ...addressOf(place), action: /** @type {const} */ ("typing") };
      bot.client.attempt((api, signal) => api.sendChatAction(action, signal));
    };
    showTyping();
    const timer = setInterval(showTyping, TYPING_MS);
    // A call that waits for approval gets time to be deferred, so that the next server asks again.
    const leave = () =>
      this.openQuestions > 0 ? setTimeout(this.stop, DEFER_MS).unref() : this.stop();
    bot.signal.addEventListener("abort", leave);
    try {
      return await this.#answer();
    } catch (error) {
      return this.#stopper.signal.aborted ? ["Stopped."] : this.#failure(messageOf(error));
    } finally {
      clearInterval(timer);
      bot.signal.removeEventListener("abort", leave);
      bot.agent.announce({ type: "files_changed" });
      bot.agent.announce({ type: "chats_changed", chat: this.#task.session });
    }
  }

  /** @returns {Promise<Answer>} */
  async #answer() {
    const [bot, { signal }] = [this.#bot, this.#stopper];
    const unknown = await unknownCommand(bot, this.#task, this.#place);
    if (unknown) return [`There is no command /${unknown}, so nothing was sent. /help lists them.`];
    for (let tries = 0; ; tries++) {
      const query = await this.#ask();
      const { result, isError, errorKind } = await query.result();
      signal.throwIfAborted();
      if (this.#refusal) return [this.#refusal];
      if (!isError) return result.trim() ? [result, "markdown"] : ["Done."];
      const notices = query.messages().filter((it) => it.type === "system");
      const hasStarted = notices.some((it) => it.subtype === "session_start");
      if (errorKind !== "conflict" || hasStarted) {
        const cause = notices.filter((it) => ["error", "hook_blocked"].includes(it.subtype)).at(-1);
        return this.#failure(cause?.content ?? "The agent gave no answer.");
      }
      if (tries === 0) {
        const text = "This conversation is open in the web UI or a terminal. Your message waits.";
        bot.outbox.add(this.#task.place, `${text} /stop drops it.`);
        bot.commit();
      }
      await pause(CONFLICT_MS, undefined, { signal });
    }
  }

  /** Gives the query once it has ended. */
  async #ask() {
    const { agent } = this.#bot;
    await agent.variables.refresh();
    agent.secrets.refresh();
    const work = async () => {
      this.#query = sdk.query(this.#options());
      for await (const message of this.#query) this.#hear(message);
    };
    await (this.#edits ? this.#edits.around(undefined, work) : work());
    return /** @type {Query} */ (this.#query);
  }

  /** @returns {QueryOptions} */
  #options() {
    const [{ agent }, { session, isPrivileged, speaker }] = [this.#bot, this.#task];
    /** @type {import("./files.js").Confirm} */
    const confirm = async (text, signal) => {
      // The core judges the agent's `read` rules only for its own tools.
      const { deny = [], ask = [] } = this.#query?.manifest().permissions ?? {};
      const hasRule = [deny, ask].flat().some((rule) => /^\s*read\b/i.test(rule));
      return !hasRule || this.#question({ text }, signal);
    };
    return {
      ...this.#place,
      ...(!isPrivileged && { sharedMemory: false, allowedTools: USERS_TOOLS }),
      model: agent.model,
      permissionMode: agent.config.permissionMode,
      sessionId: session,
      resume: session,
      prompt: this.#prompt(),
      systemPromptSuffix: speaker ? `${MEDIUM} ${GROUP}` : MEDIUM,
      tools: [this.#files.tool(confirm)],
      abortController: this.#stopper,
      askAbout: "required",
      canUseTool: async (name, args, { signal, change }) => {
        const question = { text: `${name} needs your approval`, args, ...showChange(change, args) };
        try {
          return (await this.#question(question, signal))
            ? { behavior: "allow" }
            : { behavior: "deny", message: "the user said no" };
        } catch (error) {
          if (this.#bot.signal.aborted) return { behavior: "defer" };
          return { behavior: "deny", message: `nobody could be asked. ${messageOf(error)}` };
        }
      },
    };
  }

  /**
   * The core pulls it once the session is open, and so has made a user's folder.
   * @returns {AsyncGenerator<GCUserMessage>}
   */
  async *#prompt() {
    const { id, pieces, speaker } = this.#task;
    const text = pieces.flatMap((it) => it.text || []).join("\n\n");
    try {
      const { content, images } = await this.#files.receive(speaker ? `${speaker}: ${text}` : text);
      yield { type: "user", content, images, promptId: id };
    } catch (error) {
      if (!(error instanceof Failure || error instanceof TelegramError)) throw error;
      this.#refusal = `The file could not be taken, so the message was not run. ${error.message}`;
    }
  }

  /**
   * @param {import("./questions.js").Question} question
   * @param {AbortSignal} signal
   */
  #question(question, signal) {
    const { place, from } = this.#task;
    this.openQuestions++;
    return this.#bot.questions
      .ask(place, from, question, signal)
      .finally(() => this.openQuestions--);
  }

  /** @param {GCMessage} message */
  #hear(message) {
    this.#edits?.hear(message);
    // A user's session warns of each of its tools that this agent lacks.
    if (this.#task.isPrivileged && message.type === "system" && message.subtype === "warning")
      this.#bot.warn(message.content);
  }

  /**
   * The cause may name the owner's files and accounts.
   * @param {string} cause
   * @returns {Answer}
   */
  #failure(cause) {
    const { isPrivileged, place } = this.#task;
    if (isPrivileged) return [`It failed: ${cause}`];
    this.#bot.warn(`A message in chat ${place.chat} failed: ${cause}`);
    return ["It failed. The bot's owner can see why in the server's log."];
  }
}
