// A conversation. It belongs to the server, so it goes on while pages come and go.

import { Failure } from "../failure.js";
import { Approvals } from "./approvals.js";
import { compose } from "./attachments.js";
import { Modes } from "./modes.js";
import { Session } from "./session.js";
import { Transcript } from "./transcript.js";

/**
 * @import { GCImage, GCMessage, GCUserMessage } from "@open-gitagent/gitagent"
 * @import { ChatStatus, Item, Mode, Prompt, ToPage } from "../../protocol.js"
 * @typedef {(message: ToPage) => void} Watcher
 * @typedef {{ message: GCUserMessage, item: Prompt & Item, done: (answer: string) => void }} Task
 */

const MAX_QUEUED = 50;
const STOPPED = "The user stopped this before it was done.";

export class Chat {
  /** Whether the core has a journal of it to resume. */
  isStored = false;
  costUsd = 0;
  usedAt = new Date();
  workedAt = 0;
  /** @type {import("../speech/call.js").Call | undefined} */
  call;
  /** @type {Set<Watcher>} */
  #watchers = new Set();
  /** @type {Task[]} */
  #queue = [];
  /** @type {Promise<void> | undefined} */
  #working;
  /** @type {Session | undefined} */
  #session;
  /** The mode and the agent's revision that the session started with. */
  #sessionTerms = "";
  /** How the task in hand has gone so far. */
  #outcome = { answer: "", isStopped: false };
  /** @type {Mode} */
  #mode;
  #modes;
  #agent;

  /**
   * @param {import("../agent/agent.js").Agent} agent
   * @param {import("./history.js").History} history
   * @param {string} id Also that of its session.
   */
  constructor(agent, history, id) {
    this.id = id;
    this.history = history;
    this.transcript = new Transcript((message) => this.#tell(message));
    this.approvals = new Approvals(agent, this.transcript);
    this.#agent = agent;
    this.#modes = new Modes(agent);
    this.#mode = this.#modes.of(id);
  }

  /** @returns {ChatStatus} */
  get status() {
    return { isBusy: this.#working !== undefined, mode: this.#mode, costUsd: this.costUsd };
  }

  get isInUse() {
    return this.#watchers.size > 0 || this.#working !== undefined;
  }

  /** @param {Watcher} watcher */
  watch(watcher) {
    this.#watchers.add(watcher);
    watcher({ type: "chat", chat: this.id, items: this.transcript.items, status: this.status });
  }

  /** @param {Watcher} watcher */
  unwatch(watcher) {
    this.#watchers.delete(watcher);
    this.usedAt = new Date();
  }

  /**
   * It counts from the next prompt.
   * @param {Mode} mode
   */
  setMode(mode) {
    if (mode !== this.#mode) this.#modes.keep(this.id, mode, { isChosen: true });
    this.#mode = mode;
    this.#tell({ type: "status", status: this.status });
  }

  /**
   * @param {string} text
   * @param {string[]} files
   * @param {GCImage} [frame]
   */
  type(text, files, frame) {
    const { message, unseen } = compose(this.#agent.files, text, files, frame);
    if (!message.content) throw new Failure(400, "The message is empty.");
    this.#enqueue(message, false, () => {});
    for (const path of unseen)
      this.transcript.note(
        "warning",
        `${path} is over 3.75 MB, so the model is told of it but cannot see it.`,
      );
  }

  /**
   * Work that the speech model hands over.
   * @param {string} content
   * @returns {Promise<string>} The answer, or what went wrong.
   */
  delegate(content) {
    return new Promise((done) => this.#enqueue({ type: "user", content }, true, done));
  }

  stop() {
    for (const { item, done } of this.#queue.splice(0)) {
      this.transcript.update(item, { state: "unsent" });
      done(STOPPED);
    }
    if (!this.#working) return;
    this.#outcome.isStopped = true;
    this.#session?.abort();
  }

  async close() {
    this.call?.end();
    this.stop();
    await this.#working;
    await this.#session?.end();
  }

  /**
   * @param {GCUserMessage} message
   * @param {boolean} isSpoken
   * @param {Task["done"]} done
   */
  #enqueue(message, isSpoken, done) {
    if (this.#queue.length >= MAX_QUEUED)
      throw new Failure(429, `${MAX_QUEUED} messages are waiting already. Let the agent catch up.`);
    /** @type {Prompt} */
    const prompt = {
      kind: "prompt",
      text: message.content,
      isSpoken,
      state: this.#working && "queued",
    };
    this.#queue.push({ message, done, item: this.transcript.add(prompt) });
    if (this.#working) return;
    this.#working = this.#work();
    this.#changed();
  }

  async #work() {
    for (let task = this.#queue.shift(); task; task = this.#queue.shift()) {
      task.done(await this.#answer(task));
      this.#agent.announce({ type: "files_changed" });
    }
    this.#working = undefined;
    this.#changed();
  }

  /** @param {Task} task */
  async #answer({ message, item }) {
    this.#outcome = { answer: "", isStopped: false };
    if (item.state === "queued") {
      // Its place is after the answer that it waited for.
      this.transcript.remove(item);
      this.transcript.add({ ...item, state: undefined });
    }
    await this.history.followBranch();
    if (!item.isSpoken) this.history.append({ type: "transcript", role: "user", text: item.text });

    const terms = `${this.#mode} ${this.#agent.revision}`;
    if (terms !== this.#sessionTerms || this.#session?.isOver) await this.#session?.end();
    if (!this.#outcome.isStopped) {
      if (!this.#session || this.#session.isOver) this.#session = this.#startSession();
      this.#sessionTerms = terms;
      await this.#session.ask(message);
    }
    if (this.#outcome.isStopped) this.transcript.note("info", "Stopped.");
    const result = this.#outcome.isStopped ? STOPPED : this.#outcome.answer;
    this.history.append({ type: "agent_done", result });
    return result;
  }

  #startSession() {
    const mode = this.#mode;
    this.#modes.keep(this.id, mode, { isChosen: false });
    return new Session(
      this.#agent,
      {
        ...(this.isStored ? { resume: this.id } : { sessionId: this.id }),
        permissionMode: mode === "auto" || mode === "ask" ? "default" : mode,
        askAbout: mode === "ask" ? "changes" : "required",
        canUseTool: this.approvals.ask,
      },
      (message) => this.#hear(message),
    );
  }

  /** @param {GCMessage} message */
  #hear(message) {
    this.transcript.hear(message);
    if (message.type === "assistant") {
      this.costUsd += message.usage?.costUsd ?? 0;
      if (message.stopReason !== "error") this.#outcome.answer = message.content;
    } else if (message.type === "system") {
      if (message.subtype === "session_start") this.isStored = true;
      if (message.subtype === "error" || message.subtype === "hook_blocked")
        this.#outcome.answer = `It failed: ${message.content}`;
    }
  }

  #changed() {
    this.workedAt = performance.now();
    this.usedAt = new Date();
    this.#tell({ type: "status", status: this.status });
    this.#agent.announce({ type: "chats_changed" });
  }

  /** @param {ToPage} message */
  #tell(message) {
    for (const watcher of this.#watchers) watcher(message);
  }
}
